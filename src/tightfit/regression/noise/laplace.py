"""Laplace noise: the least mean absolute residual."""

import math
from collections.abc import Iterator

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.piecewise import merging
from tightfit.core.piecewise.conic import Conic
from tightfit.core.piecewise.exact import Exact
from tightfit.core.piecewise.program import Answer, Program, Solver
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise import small
from tightfit.regression.noise.problem import Likelihood, Solution


class Laplace(Likelihood):
    """The density is ``exp(-|r| / scale) / (2 scale)``."""

    def loss(self, r: FloatArray) -> float:
        return self.data.mean(np.abs(r))

    def solve(self, stop: StoppingRule, verbose: bool = False) -> Solution:
        free = self.bounds is None and self.others is None
        found = small.pinball(self.data, (-1.0, 1.0), 0.0, False, stop) if free else None
        return found or super().solve(stop, verbose)

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        data = self.data
        solver: Solver
        if self.constraints.functions:
            solver, extra = Conic(self.constraints.terms, stop), Program.empty(len(start))
        else:
            solver, extra = Exact(data.design.coarseness, stop), self.constraints.program()
        fit = merging.Fit(data.design, data.y, data.weighted(-1.0), data.weights, extra)
        return merging.rounds(fit, start, solver)

    def likeliest_scale(self, objective: float) -> float:
        return objective

    def mean_log_density(self, solution: Solution, scale: float) -> float:
        return -solution.certificate.objective / scale - math.log(2 * scale)
