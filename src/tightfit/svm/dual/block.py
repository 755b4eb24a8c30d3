"""Solve the dual on a block of rows whose kernel matrix is at hand."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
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


class Block:
    """The kernel matrix of some rows."""

    pace = 50
    """A Newton step on f free rows costs about as much as ``f^3 / pace`` values of exchanges."""

    def __init__(self, K: AnyArray) -> None:
        self.K = K

    def solve(self, part: Part, accuracy: float, stop: StoppingRule) -> None:
        """Bring the largest violation down to ``accuracy``, or as far as a fair effort goes.

        Exchanges between pairs find the free coefficients quickly, but crawl where their matrix is
        ill-conditioned. Newton's method does not, so the two take turns of about equal cost.
        """
        budget = 200 + 2 * len(self.K)
        for _ in range(_MOST_ROUNDS):
            if self.exchange(part, accuracy, budget) or stop.out_of_time():
                return
            self._newton(part)
            budget = 200 + len(self.K) // 2

    def exchange(self, part: Part, accuracy: float, budget: int) -> bool:
        """Take some steps on pairs, and then as many as a Newton step would cost.

        Say whether the violation fell to ``accuracy``.
        """
        size = len(self.K)
        overshoot = 1.5 if size > hinge.SMALL else 1.0  # This saves about a third of the steps.
        if steps.exchange_pairs(self.K, *part, accuracy, budget, overshoot):
            return True
        budget = len(part.free()) ** 3 // (self.pace * size)
        return steps.exchange_pairs(self.K, *part, accuracy, budget, overshoot)

    def among(self, chosen: IndexArray) -> FloatArray:
        """Return a copy of the matrix of some rows."""
        H = np.empty((len(chosen), len(chosen)))
        tiles.gather(self.K, chosen, chosen, H)
        return H

    def effect(self, moved: IndexArray, changes: FloatArray) -> FloatArray:
        """Return what some changes of coefficients take from every residual."""
        out = np.empty(len(self.K))
        tiles.combine(self.K, moved, np.arange(len(out)), changes, out)
        return out

    def accept(self, part: Part, coef: FloatArray) -> bool:
        """Take over new coefficients if they raise the dual objective, and say whether they do."""
        if not len(moved := (coef != part.coef).nonzero()[0]):
            return False
        changes, residuals = coef[moved] - part.coef[moved], part.residuals[moved]
        effect = self.effect(moved, changes)
        if better := bool(changes @ (residuals - residuals[0] - effect[moved] / 2) > 0):
            part.coef[:] = coef
            part.residuals[:] -= effect
        return better

    def _newton(self, part: Part) -> None:
        free = part.free()
        if len(free) > 1 and (R := factor(self.among(free))) is not None:
            steps.walk_to_minimum(R, free, coef := part.coef.copy(), *part[1:])
            self.accept(part, coef)


def factor(H: FloatArray) -> FloatArray | None:
    """Turn a kernel matrix into its Cholesky factor for steps that total 0, if it has one."""
    diagonal = H.reshape(-1)[:: len(H) + 1]
    H += diagonal.mean()  # Such steps do not see a constant.
    diagonal *= 1 + 1e-15 * (10 + len(H))  # Along a flat direction, the step runs to a bound.
    return H if factor_in_place(H) else None
