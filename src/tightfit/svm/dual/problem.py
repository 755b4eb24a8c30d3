"""The objective of a kernel machine, and the bound that any feasible coefficients prove.

With signs y and costs c, the coefficient of row i is ``y_i alpha_i`` for ``0 <= alpha_i <= c_i``,
and the coefficients total 0. The residuals are ``y - K @ coef``.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.svm import hinge
from tightfit.svm.gram.matrices import Gram

_DRIFT = 1e6 * EPSILON


class Candidate(NamedTuple):
    """Coefficients with their residuals, their best intercept and what they prove."""

    coef: FloatArray
    residuals: FloatArray
    intercept: float
    objective: float
    bound: float

    @property
    def gap(self) -> float:
        """The relative gap."""
        return (self.objective - self.bound) / max(abs(self.objective), 1e-300)


@dataclass(frozen=True)
class Machine:
    """A solved problem. ``values`` holds its rows' decision values.

    A linear kernel's machine has ``weights`` of the columns if ``coef`` could not hold its answer.
    """

    coef: FloatArray
    residuals: FloatArray
    values: FloatArray
    intercept: float
    certificate: Certificate
    weights: FloatArray | None = None


class Problem:
    """``coef' K coef / 2 + sum_i c_i max(0, 1 - y_i f_i)`` on some rows of a kernel matrix.

    A row without cost takes no part, but its residual is kept, which gives its prediction.
    """

    def __init__(self, gram: Gram, rows: IndexArray, signs: FloatArray, costs: FloatArray) -> None:
        self.gram, self.rows, self.signs, self.costs = gram, rows, signs, costs
        self.upper = costs * (signs > 0)
        self.lower = self.upper - costs
        self._lengths = np.sqrt(np.abs(gram.diagonal[rows]))
        self._reach = self._lengths.max() ** 2 * costs.sum()

    def with_costs(self, costs: FloatArray) -> "Problem":
        """Return the problem of the same rows with other costs."""
        return Problem(self.gram, self.rows, self.signs, costs)

    def fitted(self, coef: FloatArray) -> FloatArray:
        """Return ``K @ coef``."""
        support = (coef != 0).nonzero()[0]
        return self.gram.times(self.rows, self.rows[support], coef[support])

    def feasible(self, coef: FloatArray) -> FloatArray:
        """Return coefficients nearby that meet the constraints, changing few of them."""
        # A coefficient that was scaled along with its bound should stay on it.
        coef = np.where(np.abs(coef) > self.costs * (1 - 1e-14), 2 * coef, coef)
        coef = np.minimum(np.maximum(coef, self.lower), self.upper)
        hinge.balance(coef, self.costs)
        return coef

    def objective(self, coef: FloatArray, residuals: FloatArray, intercept: float) -> float:
        """Return the objective of any coefficients and intercept."""
        slack = np.maximum(self.signs * (residuals - intercept), 0)
        return float(coef @ (self.signs - residuals) / 2 + self.costs @ slack)

    def rounding(self, coef: FloatArray) -> float:
        """Estimate the rounding error of ``coef' K coef``, whose terms may be huge and cancel."""
        terms = np.abs(coef) * self._lengths
        return 2 * EPSILON * float(terms.sum()) * math.sqrt(terms @ terms)

    def may_have_drifted(self, coef: FloatArray, tol: float) -> bool:
        """Say whether the rounding of many updates of the residuals could show in the gap."""
        sizes = np.abs(coef)
        return bool(_DRIFT * sizes.max() * self._reach > tol * sizes.sum())

    def score(self, coef: FloatArray, residuals: FloatArray, tol: float) -> Candidate:
        """Return what feasible coefficients prove."""
        plain = self._candidate(
            coef, residuals, hinge.best_intercept(residuals, self.signs, self.costs)
        )
        if plain.gap <= tol:
            return plain
        # Under a huge C the least shortfall is dear, and stretching the machine removes it.
        fitted = self.signs - residuals
        low, high = fitted[self.upper > 0].min(), fitted[self.lower < 0].max()
        if low - high < 1:
            return plain
        stretch = (2 + 1e-10) / (low - high)
        if (stretch * np.abs(coef) > self.costs).any():
            return plain
        middle = -stretch * (low + high) / 2
        stretched = self._candidate(stretch * coef, self.signs - stretch * fitted, middle)
        return min(plain, stretched, key=lambda each: each.objective - each.bound)

    def _candidate(self, coef: FloatArray, residuals: FloatArray, intercept: float) -> Candidate:
        objective = self.objective(coef, residuals, intercept)
        bound = float(coef @ (self.signs + residuals)) / 2
        return Candidate(
            coef, residuals, intercept, objective, min(bound, objective) - self.rounding(coef)
        )
