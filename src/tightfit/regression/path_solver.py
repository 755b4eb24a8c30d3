"""Solve every problem of a data matrix along a path, and return it in the user's units."""

import functools
from collections.abc import Iterator

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import total
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression import grid
from tightfit.regression.path import Path
from tightfit.regression.penalties.base import clip, paid
from tightfit.regression.penalties.curved import Curved
from tightfit.regression.problem import Problem
from tightfit.regression.sample import Sample
from tightfit.regression.setting import Setting, to_outputs
from tightfit.regression.solver.record import Solution
from tightfit.regression.solver.route import null_start, solve_path
from tightfit.regression.solver.start import Start, start_at


class PathSolver:
    """The problems of one data matrix, and where their next solve begins.

    Under squared loss each target is a problem. Any other loss has one, whatever its classes.
    """

    def __init__(self, setting: Setting, data: DataMatrix, l1_ratio: float) -> None:
        self.setting, self.data, self.l1_ratio = setting, data, l1_ratio
        self.problems = setting.problems(data, l1_ratio)
        self._starts: dict[int, Start] = {}

    def _start(self, index: int) -> Start:
        if index not in self._starts:
            self._starts[index] = null_start(self.problems[index])
        return self._starts[index]

    def candidates(
        self, columns: IndexArray, values: FloatArray, intercepts: FloatArray
    ) -> Iterator[tuple[Problem, IndexArray, FloatArray]]:
        """Yield each problem, and its variables and their rows for steps in the user's units."""
        outputs = to_outputs(self.data, columns, values, intercepts)
        for index, problem in enumerate(self.problems):
            own = outputs[index : index + problem.loss.n_outputs]
            yield problem, *problem.loss.variables(own)

    def warm_start(self, columns: IndexArray, values: FloatArray, intercepts: FloatArray) -> None:
        """Begin the next solve at one model in the user's units."""
        found = self.candidates(columns, values[None], np.asarray(intercepts)[None])
        for index, (problem, variables, coefs) in enumerate(found):
            coef = np.zeros(len(problem.loss.columns))
            coef[variables] = coefs[0]
            self._starts[index] = start_at(problem, coef)

    def drop_poor_starts(self, alpha: float) -> None:
        """Forget each warm start whose objective at ``alpha`` is worse than the null model's.

        A fit to other data may be so far out that the loss has no curvature to lead a solver back.
        """
        level = np.array([alpha ** (1 / self.setting.form.exponent)])
        for index, start in list(self._starts.items()):
            problem = self.problems[index]
            null = clip(problem.penalty, problem.loss.origin)
            if not _objective(problem, level, start.coef) <= _objective(problem, level, null):
                del self._starts[index]

    def largest_alpha(self) -> float:
        """Return the least alpha at which no penalised column is used, or next to none."""
        if self.l1_ratio == 0:  # The trace of the Hessian bounds its largest eigenvalue.
            loss, ridge = self.problems[0].loss, self.problems[0].entry.l2
            curvature = loss.spread**2 / (2 * loss.null_loss) if loss.null_loss else 1.0
            return 100 * curvature * float((1 / ridge[ridge > 0]).sum()) / loss.n_outputs
        if self.l1_ratio < grid.LEAST_L1_RATIO:
            return PathSolver(self.setting, self.data, grid.LEAST_L1_RATIO).largest_alpha()
        starts = [self._start(index) for index in range(len(self.problems))]
        if isinstance(penalty := self.problems[0].penalty, Curved) and penalty.is_convex:
            return max(penalty.stiff_alpha(start.correlations) for start in starts)
        # Rounding must not decide the tie at which a nonconvex penalty lets a column jump in.
        margin = 1.0 if penalty.is_convex else 1 + 1e-9
        return margin * max(start.alpha for start in starts) ** self.setting.form.exponent

    def solve(
        self, alphas: FloatArray, stop: StoppingRule, sample: Sample, advance: Advance = ignore
    ) -> Path:
        """Solve every problem at every alpha, or at those before the fit saturates."""
        levels = alphas ** (1 / self.setting.form.exponent)
        solutions = [
            solve_path(problem, levels, functools.partial(self._start, index), stop, advance)
            for index, problem in enumerate(self.problems)
        ]
        if not len(solutions[0].coefs) and solutions[0].ended_by:
            raise solutions[0].ended_by
        return self.path(alphas[: len(solutions[0].coefs)], solutions, sample)

    def path(self, alphas: FloatArray, solutions: list[Solution], sample: Sample) -> Path:
        """Return the problems' solutions together, in the user's units."""
        data, setting = self.data, self.setting
        outputs = [
            output
            for problem, each in zip(self.problems, solutions, strict=True)
            for output in problem.loss.outputs(each.variables, each.coefs)
        ]
        columns = functools.reduce(np.union1d, (each.columns for each in outputs))
        values = np.zeros((len(alphas), len(outputs), len(columns)))
        intercepts = np.empty(values.shape[:2])
        for k, each in enumerate(outputs):
            coefs = setting.to_user_units(data, each.columns, each.coefs)
            values[:, k, np.searchsorted(columns, each.columns)] = coefs
            intercepts[:, k] = each.levels - coefs @ data.means[each.columns]
        if len(outputs) > len(solutions):  # The classes' intercepts total zero.
            intercepts -= intercepts.mean(axis=1, keepdims=True)
        if sample.flat:
            values, intercepts = values[:, 0], intercepts[:, 0]
        steps = zip(*(each.certificates for each in solutions), strict=True)
        certificates = [total(step) for step in steps]
        if setting.form.summed:
            units = setting.objective_units(data, alphas).tolist()
            certificates = [each.scaled(u) for each, u in zip(certificates, units, strict=True)]
        fitted = alphas, intercepts, certificates, columns, values
        stated = self.l1_ratio, setting, sample.classes, sample.has_offset
        return Path(*fitted, data.rows.names, *stated)


def _objective(problem: Problem, level: FloatArray, coef: FloatArray) -> float:
    used = coef.nonzero()[0]
    coefs = coef[None, used]
    loss = problem.loss.evaluate(used, coefs).losses[0]
    return float(loss + paid(problem.penalty, level, used, np.ascontiguousarray(coefs))[0])
