"""Solve every target of a data matrix along a path, and return it in the user's units."""

import functools

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import total
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.path import Path
from tightfit.regression.setting import Setting
from tightfit.regression.solver.outer import solve
from tightfit.regression.solver.start import Start, start_at


class PathSolver:
    """The problems of one data matrix, one for each target, and how far they have been solved."""

    def __init__(self, setting: Setting, data: DataMatrix, l1_ratio: float) -> None:
        self.setting, self.data, self.l1_ratio = setting, data, l1_ratio
        self.problems = setting.problems(data, l1_ratio)

    @functools.cached_property
    def starts(self) -> list[Start]:
        """Where each target's solve begins."""
        return [grid.null_start(problem) for problem in self.problems]

    def warm_start(self, coefs: FloatArray) -> None:
        """Begin the next solve at coefficients in the user's units, one row for each target."""
        scaled = coefs.reshape(len(self.problems), -1) * self.data.scale
        self.starts = [start_at(*pair) for pair in zip(self.problems, scaled, strict=True)]

    def largest_alpha(self) -> float:
        """Return the least alpha at which no penalised column is used."""
        if self.l1_ratio < grid.LEAST_L1_RATIO:
            return PathSolver(self.setting, self.data, grid.LEAST_L1_RATIO).largest_alpha()
        return max(start.alpha for start in self.starts)

    def solve(
        self, alphas: FloatArray, stop: StoppingRule, flat: bool, advance: Advance = ignore
    ) -> Path:
        """Solve every target at every alpha. ``flat`` leaves out the axis of targets."""
        data, starts = self.data, self.starts
        targets = range(len(starts))
        solutions = [solve(self.problems[t], alphas, starts[t], stop, advance) for t in targets]
        columns = functools.reduce(np.union1d, (each.columns for each in solutions))
        values = np.zeros((len(alphas), len(solutions), len(columns)))
        intercepts = np.empty(values.shape[:2])
        for target, each in enumerate(solutions):
            coefs = self.setting.to_user_units(data, each.columns, each.coefs)
            values[:, target, np.searchsorted(columns, each.columns)] = coefs
            intercepts[:, target] = data.intercepts(target, each.columns, coefs)
        steps = zip(*(each.certificates for each in solutions), strict=True)
        if flat:
            values, intercepts = values[:, 0], intercepts[:, 0]
        certificates = [total(step) for step in steps]
        names = data.rows.names
        return Path(
            alphas, intercepts, certificates, columns, values, names, self.l1_ratio, self.setting
        )
