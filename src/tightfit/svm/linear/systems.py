"""Newton's equations for a linear machine, solved in the smaller of their two forms.

The matrix is the identity on the weights, plus ``slope * sum c_i x_i x_i'`` over the curved rows.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import LinearOperator, cg

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.svm import points
from tightfit.svm.linear import passes
from tightfit.svm.linear.design import Design

FEW_COLUMNS = 500
_MOST_FACTORED = 2500
_CHUNK = 512


def flat_step(gradient: FloatArray, cost: float) -> FloatArray:
    """Return the step where no row is curved. The intercept then first moves on its own."""
    if abs(gradient[-1]) > 1e-9 * cost:
        return np.append(np.zeros(len(gradient) - 1), -np.sign(gradient[-1]))
    return np.append(-gradient[:-1], 0.0)


def step_by_moments(
    moments: FloatArray, slope: float, one: float, gradient: FloatArray, room: Any = None
) -> FloatArray:
    """Return Newton's step from the lower triangle of ``sum c_i x_i x_i'`` over the curved rows."""

    def matrix() -> FloatArray:
        H = np.multiply(moments, slope, out=room, order="C")
        H.reshape(-1)[: -1 : len(H) + 1] += 1.0
        H[-1, -1] += 1.0 - one
        return H

    return -_solve(matrix, gradient)


class Equations:
    """The equations of rows in memory, whose curved ones change little from step to step."""

    def __init__(self, design: Design, rows: IndexArray, costs: FloatArray) -> None:
        self.design, self.rows, self.costs = design, rows, costs
        self._curved, self._is_curved = np.empty(0, np.intp), np.zeros(len(rows), bool)
        self._moments, self._spare, self._changes = np.empty(0), np.empty(0), np.inf
        self._products: tuple[IndexArray, FloatArray] = self._curved, self._moments

    def step(self, curved: IndexArray, slope: float, gradient: FloatArray) -> FloatArray:
        """Return Newton's step, given the places of the curved rows."""
        width = self.design.width
        if not len(curved):
            return flat_step(gradient, self.costs.max())
        if width <= FEW_COLUMNS or width <= min(len(curved), _MOST_FACTORED):
            self._update_moments(curved)
            return step_by_moments(self._moments, slope, self.design.one, gradient, self._spare)
        # Centring the rows at their weighted mean eliminates the intercept.
        rows, weights = self.rows[curved], slope * self.costs[curved]
        shares = weights / weights.sum()
        mean = self.design.one * self.design.combine(rows, shares)[:-1]
        side = mean * gradient[-1] - gradient[:-1]
        by = self._by_rows if len(rows) <= _MOST_FACTORED else self._by_iteration
        step = by(rows, weights, mean, side)
        return np.append(step, -gradient[-1] / weights.sum() - mean @ step)

    def _update_moments(self, curved: IndexArray) -> None:
        """Keep the lower triangle of ``sum c_i x_i x_i'`` over the curved rows."""
        entering = curved[~self._is_curved[curved]]
        self._is_curved[self._curved] = False
        self._is_curved[curved] = True
        leaving = self._curved[~self._is_curved[self._curved]]
        self._curved = curved
        self._changes += len(entering) + len(leaving)
        if not self._moments.size:
            self._moments, self._spare = np.empty((2, self.design.width + 1, self.design.width + 1))
        if self._changes >= len(curved) or len(curved) < 100:  # This also clears the rounding.
            self._moments[:], self._changes = 0.0, 0
            self._add_moments(curved, 1.0)
        else:
            self._add_moments(entering, 1.0)
            self._add_moments(leaving, -1.0)

    def _add_moments(self, places: IndexArray, sign: float) -> None:
        design, rows, costs = self.design, self.rows[places], self.costs[places]

        def add(task: tuple[int, int, FloatArray]) -> None:
            start, stop, out = task
            step = _CHUNK if design.points.dense else 64 * _CHUNK
            for few in (slice(top, min(top + step, stop)) for top in range(start, stop, step)):
                threads.checkpoint()
                if design.points.dense:
                    scaled = passes.scale_rows(design.points, design.one, rows[few], costs[few])
                    (np.add if sign > 0 else np.subtract)(out, scaled.T @ scaled, out=out)
                else:
                    passes.add_outer(design.points, design.one, rows[few], sign * costs[few], out)

        if len(rows) * design.row_size**2 < (8e6 if design.points.dense else 1e6):
            return add((0, len(rows), self._moments))
        half, self._spare[:] = len(rows) // 2, 0.0
        threads.run(add, [(0, half, self._moments), (half, len(rows), self._spare)])
        self._moments += self._spare
        return None

    def _centred(self, rows: IndexArray, mean: FloatArray) -> tuple[Any, Any]:
        """Return the products with the centred rows, and with their transpose."""

        def forward(v: FloatArray) -> FloatArray:
            return self.design.times(rows, np.append(v, -mean @ v))

        def backward(u: FloatArray) -> FloatArray:
            return self.design.combine(rows, u)[:-1] - mean * u.sum()

        return forward, backward

    def _by_rows(
        self, rows: IndexArray, weights: FloatArray, mean: FloatArray, side: FloatArray
    ) -> FloatArray:
        """Use Woodbury's identity."""
        forward, backward = self._centred(rows, mean)
        towards = forward(mean)
        K = self._products_of(rows) - towards[:, None]
        K -= towards + mean @ mean
        K.reshape(-1)[:: len(K) + 1] += 1 / weights
        return side - backward(_solve(K.copy, forward(side)))

    def _products_of(self, rows: IndexArray) -> FloatArray:
        """Return the inner products of some rows, most of which the last step had too."""
        last, K = self._products
        new = ~np.isin(rows, last)
        chosen = self.design.X[rows].astype(np.float64, copy=False)
        with threads.lend_to_blas(new.sum() * chosen.size):
            if 2 * new.sum() > len(rows):
                K = points.dense(chosen @ chosen.T)
            else:
                places = last.searchsorted(rows).clip(max=len(last) - 1)
                K, fresh = K[places].take(places, 1), points.dense(chosen[new] @ chosen.T)
                K[new], K[:, new] = fresh, fresh.T
        self._products = rows, K
        return K

    def _by_iteration(
        self, rows: IndexArray, weights: FloatArray, mean: FloatArray, side: FloatArray
    ) -> FloatArray:
        """Use conjugate gradients. Cut short, they still give a direction of descent."""
        forward, backward = self._centred(rows, mean)
        X, shape = self.design.points, (len(side), len(side))
        squares = points.column_squares(X, rows, weights) - weights.sum() * mean**2
        diagonal = 1 + np.maximum(squares, 0)
        diagonal = np.maximum(diagonal, np.median(diagonal[diagonal > 1]) if squares.any() else 1)
        H = LinearOperator(shape, lambda v: v + backward(weights * forward(v)), dtype=float)
        scaling = LinearOperator(shape, lambda v: v / diagonal, dtype=float)
        most = int(np.clip(2e8 / (len(rows) * self.design.row_size), 20, 200))
        return cg(H, side, rtol=1e-2, maxiter=most, M=scaling)[0]


def _solve(matrix: Callable[[], FloatArray], side: FloatArray) -> FloatArray:
    """Solve with a lower triangle, whose diagonal is raised if rounding made it indefinite."""
    for lift in 0.0, 1e-14, 1e-11, 1e-8, 1e-4, 1.0:
        H = matrix()
        if lift:
            np.fill_diagonal(H, np.abs(H.diagonal()) * (1 + lift * len(H)))
        with threads.lend_to_blas(len(H) ** 3 / 6):
            _, solution, failed = lapack.dposv(H.T, side, overwrite_a=True)
        if not failed:
            return solution
    return side
