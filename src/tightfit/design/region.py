"""The allocations that are allowed: a polytope."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray

FEASIBLE = 1e-11  # A row may be off by this share of the total.


@dataclass(frozen=True)
class Region:
    """The x with ``0 <= x <= upper``, ``sum(x) = total`` and ``matrix @ x <= limits``.

    The rows marked ``equal`` hold as equations. ``matrix`` is a sparse array stored by columns or,
    without rows, a plain one, which is far quicker to make.
    """

    total: float
    upper: FloatArray
    matrix: Any
    limits: FloatArray
    equal: BoolArray

    @classmethod
    def simplex(cls, total: float, upper: FloatArray) -> Self:
        """Return a region without rows."""
        return cls(total, upper, np.zeros((0, len(upper))), np.zeros(0), np.zeros(0, bool))

    @property
    def has_rows(self) -> bool:
        return len(self.limits) > 0

    def with_rows(self, matrix: Any, limits: FloatArray, equal: bool = False) -> Self:
        """Add rows, scaled so that one tolerance suits them all."""
        if not len(limits):
            return self
        rows = sparse.csr_array(matrix)
        parts = np.split(np.abs(rows.data), rows.indptr[1:-1])
        typical = [np.median(part[part > 0]) if part.any() else 1.0 for part in parts]
        scales = np.maximum(typical, np.abs(limits) / (self.total or 1.0))
        return replace(
            self,
            matrix=sparse.vstack(
                [sparse.csc_array(self.matrix), sparse.diags_array(1 / scales) @ rows], "csc"
            ),
            limits=np.append(self.limits, limits / scales),
            equal=np.append(self.equal, np.full(len(limits), equal)),
        )

    def restrict(self, indices: IndexArray) -> Self:
        """Return the part where only these candidates are used."""
        matrix = self.matrix[:, indices] if self.has_rows else np.zeros((0, len(indices)))
        return replace(self, upper=self.upper[indices], matrix=matrix)

    def violation(self, x: FloatArray) -> float:
        """Return the most by which an x that is not negative breaks a constraint, relatively."""
        worst = max(abs(x.sum() - self.total), (x - self.upper).max())
        if self.has_rows:
            excess = self.matrix @ x - self.limits
            worst = max(worst, np.where(self.equal, np.abs(excess), excess).max())
        return float(worst) / (self.total or 1.0)

    def fill(self, scores: FloatArray) -> tuple[IndexArray, FloatArray]:
        """Maximise ``scores @ x`` without the rows. Return the places used, best first, and x."""
        best = np.argmax(scores, keepdims=True)
        if self.upper[best[0]] >= self.total:
            return best, np.array([self.total])
        count = 256
        while True:
            order = largest(scores, count)
            held = np.cumsum(self.upper[order])
            if held[-1] >= self.total or count >= len(scores):
                break
            count *= 8
        order = order[: np.searchsorted(held, self.total) + 1]
        amounts = self.upper[order]
        amounts[-1] = min(amounts[-1], max(self.total - amounts[:-1].sum(), 0))
        return order, amounts

    def ceiling(self, scores: FloatArray, prices: FloatArray) -> tuple[float, FloatArray]:
        """Bound ``scores @ x`` over the region, given a price for each row.

        Also return the scores net of the prices. The price of an inequality must not be negative.
        """
        net = scores - self.matrix.T @ prices if self.has_rows else scores
        order, amounts = self.fill(net)
        return float(net[order] @ amounts + prices @ self.limits), net


def largest(scores: FloatArray, count: int) -> IndexArray:
    """Return the places of the ``count`` largest scores, largest first."""
    if count >= len(scores):
        return np.argsort(-scores)
    places = np.argpartition(scores, -count)[-count:]
    return places[np.argsort(-scores[places])]
