"""A projected quasi-Newton method, for working sets too large for Newton's system.

A step costs two products with the rows, where a Newton step is cubic in their number. Large sets
come from many terms or many ties, and both tend to make the problem well conditioned.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import Variance, WorstVariance, inverse_root
from tightfit.design.problem import Dual, Subproblem
from tightfit.design.region import FEASIBLE
from tightfit.design.solver.interior import Point
from tightfit.design.space import squared_lengths

_FEWEST = 400  # For fewer candidates, Newton's method is as quick.
_MEMORY = 10


def suits(problem: Subproblem, warm: FloatArray) -> bool:
    """Say whether a working set is large, its criterion smooth, and no limit likely to bind."""
    if len(problem.rows) < _FEWEST or isinstance(problem.criterion, WorstVariance):
        return False
    return problem.region.violation(warm * (problem.region.total / warm.sum())) <= FEASIBLE


class _Trial(NamedTuple):
    """``loss`` is minus the logarithm of the value when the ``shares`` are scaled to total 1."""

    shares: FloatArray
    loss: float
    gradient: FloatArray
    factor: FloatArray


class Descent:
    """The state of the method: limited-memory BFGS on the shares that are not held at 0.

    It ignores all limits but the total, and gives up if it breaks one.
    """

    frugal = True  # Its zeros are exact, so they need no second solve.

    def __init__(self, problem: Subproblem, warm: FloatArray) -> None:
        self.problem, (count, dimension) = problem, problem.rows.shape
        self.rows = problem.rows * math.sqrt(problem.region.total)
        shares = 0.01 / count + 0.99 * warm / warm.sum()
        self.at = self._try(shares)
        root = inverse_root(problem.prior + (self.rows.T * shares) @ self.rows)
        if root is None or self.at.loss == np.inf:
            raise np.linalg.LinAlgError("The information is not positive definite.")
        # The Hessian's diagonal, up to a factor.
        curvature = squared_lengths(self.rows @ root) * squared_lengths(self.rows @ self.at.factor)
        self.scales = 1 / np.maximum(curvature, 1e-3 * curvature.mean())
        self.moves, self.changes = np.zeros((2, 0, count))
        # Beyond about so many steps, Newton's method would have been the cheaper.
        self.steps_left = 100 + (count / dimension) ** 2 // 2

    @property
    def stalled(self) -> bool:
        return self.steps_left <= 0

    def advance(self, accuracy: float, stop: StoppingRule) -> Point:
        """Step until the relative gap is at most ``accuracy``, or well within the tolerance."""
        accuracy = max(accuracy, min(stop.tol, 1e-6) / 10)
        while self._gap() > accuracy and not self.stalled and not stop.out_of_time():
            self._step()
        region = self.problem.region
        x = self.at.shares * (region.total / self.at.shares.sum())
        dual, value = Dual(self.at.factor, np.zeros(len(region.limits))), self.problem.value(x)
        gap = 1 - value / self.problem.prove(dual).ceiling
        if region.violation(x) > FEASIBLE:
            gap, self.steps_left = np.inf, 0
        return Point(x, dual, value, gap, np.where(x > 0, np.inf, 0.0), np.full(len(x), np.inf))

    def _gap(self) -> float:
        return -float(self.at.gradient.min() * self.at.shares.sum())

    def _try(self, shares: FloatArray) -> _Trial:
        total, criterion = shares.sum(), self.problem.criterion
        used = self.rows * np.sqrt(shares / (total or 1.0))[:, None]
        root = inverse_root(self.problem.prior + used.T @ used)
        if root is None or not total:
            return _Trial(shares, np.inf, shares, np.zeros(0))
        if isinstance(criterion, Variance):
            turned = root.T @ criterion.contrasts
            variance = float(np.vdot(turned, turned))
            loss, factor = math.log(variance), root @ turned / math.sqrt(variance)
        else:
            loss, factor = 2 * np.log(root.diagonal()).mean(), root / math.sqrt(len(root))
        scores = squared_lengths(self.rows @ factor)
        return _Trial(shares, loss, (scores @ shares / total - scores) / total, factor)

    def _step(self) -> None:
        at, direction = self.at, self._direction()
        for step in (1, 0.3, 0.1, 1e-2, 1e-3):
            self.steps_left -= 1
            trial = self._try(np.maximum(at.shares - step * direction, 0))
            if trial.loss <= at.loss + 1e-14:  # The last digits of the gap do not show in the loss.
                self.moves = np.vstack([self.moves[1 - _MEMORY :], trial.shares - at.shares])
                self.changes = np.vstack(
                    [self.changes[1 - _MEMORY :], trial.gradient - at.gradient]
                )
                self.at = trial
                return
        if not len(self.moves):
            self.steps_left = 0
        self.moves, self.changes = self.moves[:0], self.changes[:0]

    def _direction(self) -> FloatArray:
        """Apply the inverse Hessian's estimate, with each of its two loops as one solve."""
        free = (self.at.shares > 0) | (self.at.gradient < 0)
        gradient, scales, moves = self.at.gradient * free, self.scales * free, self.moves * free
        products = moves @ self.changes.T
        kept = np.flatnonzero(products.diagonal() > 0)
        if not len(kept):
            return 0.2 * scales * gradient
        moves, changes, products = moves[kept], self.changes[kept], products[kept][:, kept]
        first = lapack.dtrtrs(products, moves @ gradient)[0]
        scales *= products[-1, -1] / (changes[-1] @ (scales * changes[-1]))
        direction = scales * (gradient - first @ changes)
        rest = products.diagonal() * first - changes @ direction
        return direction + lapack.dtrtrs(products, rest, trans=1)[0] @ moves
