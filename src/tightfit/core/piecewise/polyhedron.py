"""The nearest point of a polyhedron whose rows arrive in batches."""

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.piecewise import normal, pivoting
from tightfit.core.piecewise.program import Answer
from tightfit.core.stopping import StoppingRule

WIDEST = 4000
FREE = 1e8
"""Moving along an axis this long costs nothing in float64, and still breaks ties."""
_SLICE = 50_000_000  # Multiplications between two looks at the clock.


def refuse_too_wide(width: int, what: str) -> None:
    """Refuse a problem whose square factors would not be small."""
    if width > WIDEST:
        raise InputError(f"{what} can take up to {WIDEST:,} columns, and this has {width:,}.")


class Polyhedron:
    """Minimises ``|z|^2 / 2`` over the points ``origin + z @ axes`` that meet all rows so far.

    If the rows are known to be ``consistent``, a conflict among them is put down to rounding.
    """

    def __init__(
        self, origin: FloatArray, axes: FloatArray, stop: StoppingRule, consistent: bool = False
    ) -> None:
        width, self.consistent = len(origin), consistent
        self.origin, self.stop, self.x = origin, stop, origin.copy()
        self.J = axes[np.argsort(-normal.squared_lengths(axes, 1), kind="stable")]
        self.J, self.R = np.ascontiguousarray(self.J), np.zeros((width, width))
        self.G, self.h, self.lengths = np.empty((0, width)), np.empty(0), np.empty(0)
        self.active, self.u, self.size = np.zeros(width, np.intp), np.zeros(width), 0

    def restrict(self, G: FloatArray, h: FloatArray) -> Answer:
        """Add the rows ``G x >= h`` and solve on. The answer has no bound of its own.

        Its multipliers are for all the rows so far. So are those in the ``proof`` of an
        ``InfeasibleError``, which combine the rows into ``0 >= something positive``.
        """
        lengths = np.sqrt(normal.squared_lengths(G, 1))
        lengths[lengths == 0] = 1.0
        self.G = np.ascontiguousarray(np.vstack([self.G, G / lengths[:, None]]))
        self.h, self.lengths = np.append(self.h, h / lengths), np.append(self.lengths, lengths)
        r, width = np.empty(len(self.x)), len(self.x)
        most, left = _SLICE // (self.G.size + 6 * width**2 + 1) + 1, 50 * (len(self.h) + width)
        finished = fresh = True
        while left > 0 and finished:  # Rounding could make the pivots cycle.
            state = self.J, self.R, self.active, self.size, self.u, self.x
            outcome, self.size, count = pivoting.pivot(self.G, self.h, *state, r, min(most, left))
            if outcome >= 0 and self.consistent:
                self.h[outcome], count = self.G[outcome] @ self.x, count + 1
            elif outcome >= 0:
                proof = self._spread(-r[: self.size])
                proof[outcome] += 1 / self.lengths[outcome]
                raise InfeasibleError("No answer meets the constraints.", proof)
            if count == 0 and not fresh:
                break
            self.x += self._coordinates(self.x) @ self.J[: self.size]  # Undo the drift.
            left, fresh = left - count, False
            finished = outcome == pivoting.SOLVED or not self.stop.out_of_time()
        u = self._solve(self._coordinates(self.origin), transposed=False)
        return Answer(self.x.copy(), self._spread(u), -np.inf, finished)

    def multipliers_of(self, cost: FloatArray) -> FloatArray | None:
        """Return multipliers that prove that the point minimises a linear cost, if it does."""
        N = self.G[self.active[: self.size]]
        u = np.maximum(self._solve(self.J[: self.size] @ cost, transposed=False), 0.0)
        if self.size and np.abs(u @ N - cost).max() > 1e-3 * normal.BALANCE * u.sum():
            u = optimize.nnls(N.T, cost, maxiter=30 * self.size)[0]
        return self._spread(u) if np.abs(u @ N - cost).max() <= normal.BALANCE * u.sum() else None

    def _coordinates(self, point: FloatArray) -> FloatArray:
        """Return the shortest move from a point onto the active rows, along the first axes."""
        rows = self.active[: self.size]
        return self._solve(self.h[rows] - self.G[rows] @ point, transposed=True)

    def _solve(self, vector: FloatArray, transposed: bool) -> FloatArray:
        if not self.size:
            return vector
        return lapack.dtrtrs(self.R[: self.size, : self.size], vector, trans=int(transposed))[0]

    def _spread(self, of_active: FloatArray) -> FloatArray:
        multipliers = np.zeros(len(self.h))
        multipliers[self.active[: self.size]] = np.maximum(of_active, 0.0)
        return multipliers / self.lengths
