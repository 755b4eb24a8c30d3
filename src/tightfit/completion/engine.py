"""The factor engine that all three estimators share: over-relaxed alternating least squares."""

from typing import Any

import numpy as np

from tightfit.completion.effects import Effects, level
from tightfit.completion.entries import Entries, aligned
from tightfit.completion.factors import Factors, balancing, transformed
from tightfit.completion.row_descent import Rule
from tightfit.core.arrays import AnyArray


class Side:
    """The rows or the columns: their targets, factors and effects, in the working precision."""

    def __init__(self, targets: Entries) -> None:
        self.targets = targets
        dtype = targets.values.dtype
        self.shares = (targets.counts / len(targets)).astype(dtype)
        self.effects = np.zeros(targets.shape[0], dtype)
        self.factors: AnyArray
        self.squares: AnyArray
        self.shrinkage = np.inf

    def measure(self) -> None:
        """Note the factors' mean squares over the entries, which precondition the other side."""
        self.squares = self.shares @ np.square(self.factors)

    def improve(self, other: "Side", rule: Rule) -> list[float]:
        """Take half a sweep. Return what ``improve_rows`` does, summed over all rows."""
        still, rule = (
            (other.factors, other.effects, other.squares),
            rule._replace(shrinkage=self.shrinkage),
        )
        return self.targets.improve(self.factors, self.effects, still, rule)


class Engine:
    """Lowers ``sum(loss(target - x)) + alpha (|P|^2 + |Q|^2) / 2`` over X = PQ'.

    In the basis of X's singular vectors, each row's normal equations are nearly diagonal. So one
    or two conjugate-gradient steps solve them well enough, at a cost linear in the rank. If it is
    given effects, the engine improves them along with the factors.
    """

    def __init__(
        self, entries: Entries, dtype: Any, factors: Factors, effects: Effects | None = None
    ) -> None:
        self.dtype = dtype
        targets = entries.in_precision(dtype)
        self.rows, self.columns = Side(targets), Side(targets.transposed())
        self.shrinkage = None if effects is None else effects.shrinkage
        if effects is not None:
            self.rows.effects[:], self.columns.effects[:] = effects.rows, effects.columns
            self.rows.shrinkage, self.columns.shrinkage = effects.shrinkage
        self._order: AnyArray | None = None
        self.load(factors)

    def load(self, factors: Factors) -> None:
        """Continue from balanced factors."""
        self.rank = factors.rank
        for side, matrix in ((self.rows, factors.P), (self.columns, factors.Q)):
            side.factors = aligned(matrix, self.dtype)
            side.measure()

    def factors(self) -> Factors:
        """Return the current matrix in float64."""
        P, Q = (side.factors[:, : self.rank].astype(float) for side in (self.rows, self.columns))
        return Factors(P, Q)

    def effects(self) -> Effects | None:
        """Return the current effects in float64, if there are any."""
        if self.shrinkage is None:
            return None
        rows, columns = self.rows.effects.astype(float), self.columns.effects.astype(float)
        return Effects(rows, columns, self.shrinkage)

    def predictions(self, entries: Entries) -> AnyArray:
        """Return X plus the effects, at the cells of ``entries``."""
        effects = () if self.shrinkage is None else (self.rows.effects, self.columns.effects)
        return entries.predictions(self.rows.factors, self.columns.factors, *effects)

    def residual(self) -> Entries:
        """Return what the predictions leave of the targets."""
        return self.rows.targets.minus(self.predictions(self.rows.targets))

    def aim_at(self, targets: AnyArray) -> None:
        """Replace the targets."""
        by_row = self.rows.targets
        if self._order is None:
            places = by_row.holding(np.arange(len(by_row), dtype=float))
            self._order = places.transposed().values.astype(np.intp)
        self.rows.targets = by_row.holding(targets)
        targets.take(self._order, out=self.columns.targets.values, mode="clip")

    def sweep(
        self, alpha: float, relaxation: float, steps: int, cap: float = np.inf
    ) -> tuple[float, float]:
        """Improve the rows and then the columns.

        For the squared loss, return the share of the objective that this would have gained without
        over-relaxation, and the objective less the columns' penalty.
        """
        rule = Rule(float(alpha), np.inf, float(cap), float(relaxation), steps)
        objective, gain = self.rows.improve(self.columns, rule)
        gain += self.columns.improve(self.rows, rule)[1]
        return gain / max(objective, 1e-300), objective / 2

    def wake(self, random: np.random.Generator) -> bool:
        """Give the columns whose factors are about zero random ones, and say if there were any.

        A spectral start leaves out ratings that no user or item links to the rest. Zero is a
        saddle for them, which sweeps cannot leave.
        """
        Q = self.columns.factors[:, : self.rank]
        squares = np.einsum("ij,ij->i", Q, Q)
        if len(faint := np.flatnonzero(squares < 1e-6 * squares.mean())):
            sizes = np.sqrt(self.columns.squares[: self.rank])
            Q[faint] = random.choice([-0.3, 0.3], (len(faint), self.rank)) * sizes
        return bool(len(faint))

    def balance(self) -> None:
        """Return to the basis of the singular vectors, which also lowers the penalty."""
        P, Q = self.rows.factors[:, : self.rank], self.columns.factors[:, : self.rank]
        for side, small in zip((self.rows, self.columns), balancing(P, Q), strict=True):
            square = np.zeros((side.factors.shape[1],) * 2)
            square[: small.shape[0], : small.shape[1]] = small
            transformed(side.factors, square, out=side.factors)
            side.measure()
        self.rank = small.shape[1]
        if self.shrinkage is not None:
            level(self.rows.effects, self.columns.effects, self.shrinkage)
