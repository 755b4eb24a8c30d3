"""Solve the dual on a block of rows whose kernel matrix is at hand."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.lapack import factor_in_place
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge
from tightfit.svm.dual import steps
from tightfit.svm.gram import tiles

_MOST_ROUNDS = 50


class Part(NamedTuple):
    """Some rows' share of the dual. ``coef`` and ``residuals`` are changed in place."""

    coef: FloatArray
    residuals: FloatArray
    lower: FloatArray
    upper: FloatArray

    def take(self, chosen: IndexArray) -> "Part":
        """Return a copy of some of the rows."""
        coef, residuals, lower, upper = self
        return Part(coef[chosen], residuals[chosen], lower[chosen], upper[chosen])

    def free(self) -> IndexArray:
        """Return the rows whose coefficient is at neither bound."""
        return ((self.coef > self.lower) & (self.coef < self.upper)).nonzero()[0]


def solve_block(K: FloatArray, part: Part, accuracy: float, stop: StoppingRule) -> None:
    """Bring the largest violation down to ``accuracy``, or as far as a fair effort goes.

    Exchanges between pairs find the free coefficients quickly, but crawl where their matrix is
    ill-conditioned. Newton's method does not, so the two take turns of about equal cost.
    """
    size = len(K)
    overshoot = 1.5 if size > hinge.SMALL else 1.0  # This saves about a third of the steps.
    budget = 200 + 2 * size
    for _ in range(_MOST_ROUNDS):
        if steps.exchange_pairs(K, *part, accuracy, budget, overshoot) or stop.out_of_time():
            return
        free = part.free()
        budget = 200 + size + len(free) ** 3 // (50 * size)
        if steps.exchange_pairs(K, *part, accuracy, budget - 200 - size, overshoot):
            return
        _newton(K, part)
        budget = 200 + size // 2


def factor(K: FloatArray, chosen: IndexArray) -> FloatArray | None:
    """Return the Cholesky factor of some rows' matrix for steps that total 0, if it has one."""
    H = np.empty((len(chosen), len(chosen)))
    tiles.gather(K, chosen, chosen, H)
    diagonal = H.reshape(-1)[:: len(H) + 1]
    H += diagonal.mean()  # Such steps do not see a constant.
    diagonal *= 1 + 1e-15 * (10 + len(H))  # Along a flat direction, the step runs to a bound.
    return H if factor_in_place(H) else None


def _newton(K: FloatArray, part: Part) -> None:
    free = part.free()
    if len(free) < 2 or (R := factor(K, free)) is None:
        return
    coef, effect = part.coef.copy(), np.empty(len(K))
    steps.walk_to_minimum(R, free.copy(), coef, *part[1:])
    change = coef[free] - part.coef[free]
    tiles.combine(K, free, np.arange(len(K)), change, effect)
    if change @ (part.residuals[free] - part.residuals[free[0]] - effect[free] / 2) > 0:
        part.coef[:] = coef
        part.residuals[:] -= effect
