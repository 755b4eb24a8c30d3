"""Gaussian noise under constraints: half the least mean squared residual."""

import math
from collections.abc import Iterator

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.piecewise.conic import Conic
from tightfit.core.piecewise.exact import Exact
from tightfit.core.piecewise.polyhedron import Polyhedron
from tightfit.core.piecewise.program import Answer, Program, Solver
from tightfit.core.piecewise.whitening import Whitening, whiten
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise import small
from tightfit.regression.noise.problem import Likelihood, Solution


class Gaussian(Likelihood):
    """The scale is the standard deviation."""

    def loss(self, r: FloatArray) -> float:
        return self.data.mean(r * r) / 2

    def floor(self, intercept: float) -> float:
        return EPSILON * self.null + min((1e-12 * intercept) ** 2, self.null)

    def solve(self, stop: StoppingRule, verbose: bool = False) -> Solution:
        data, found = self.data, None
        if self.others is None:
            limits = checks.check_bounds(self.bounds, data.X.shape[1], data.names)
            found = small.squares(data, *limits, stop)
        return found or super().solve(stop, verbose)

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        whitening = whiten(self.data.design)
        strict = not (self.constraints.functions or whitening.unseen.size)
        method = self._project if strict else self._solve_on_root
        return method(whitening, start, stop)

    def likeliest_scale(self, objective: float) -> float:
        return math.sqrt(2 * objective)

    def mean_log_density(self, solution: Solution, scale: float) -> float:
        return log_density(solution.certificate.objective, scale)

    def _at(self, theta: FloatArray) -> tuple[float, FloatArray]:
        """Return the loss and its gradient, from the rows."""
        r = self.data.design.residuals(self.data.y, theta)
        return self.loss(r), -self.data.design.combine(self.data.weights * r)

    def _project(self, white: Whitening, theta: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        """Take projected Newton steps. The first is exact, and the others mend its rounding."""
        G, h = self.constraints.halfspaces()
        axes, gradient = white.seen.T, self._at(theta)[1]
        for _ in range(6):
            free = theta - white.seen @ (gradient @ white.seen)
            found = Polyhedron(free, axes, stop, consistent=True).restrict(G, h)
            theta, multipliers = found.theta, found.dual
            loss, gradient = self._at(theta)
            # The least value of the Lagrangian, which is a quadratic.
            slope = axes @ (gradient - multipliers @ G)
            bound = float(loss - multipliers @ (G @ theta - h) - slope @ slope / 2)
            yield Answer(theta, np.empty(0), bound, found.finished)
            if slope @ slope <= 1e-18 * loss:
                return

    def _solve_on_root(
        self, white: Whitening, start: FloatArray, stop: StoppingRule
    ) -> Iterator[Answer]:
        """Hand a general solver a square root of the Gram matrix instead of the rows."""
        theta, (loss, gradient) = start, self._at(start)
        for _ in range(2):
            free = theta - white.seen @ (gradient @ white.seen)
            theta, (loss, gradient) = free, self._at(free)
        root, rest = np.linalg.pinv(white.seen, rtol=0.0), gradient @ white.seen
        program = Program.of_squares(root, root @ theta - rest)
        least = loss - float(rest @ rest) / 2
        solver: Solver = Conic(self.constraints.terms, stop)
        if not self.constraints.functions:
            solver = Exact(np.ones(len(start)), stop)
            program = self.constraints.program().then(program)
        for _ in range(3):  # A long way from the start leaves rounding, which a short one mends.
            answer = solver(program, start)
            start, bound = self.constraints.shortest(answer.theta), least + answer.bound
            yield Answer(start, np.empty(0), bound, answer.finished)
            if self._at(start)[0] - bound <= 1e-8 * max(bound, self.floor(0.0)):
                return


def log_density(objective: float, scale: float) -> float:
    """Return the mean log-density of residuals whose half mean square is ``objective``."""
    return -objective / scale / scale - math.log(math.sqrt(2 * math.pi) * scale)
