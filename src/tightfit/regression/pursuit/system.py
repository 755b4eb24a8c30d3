"""The equations ``A w = b``, each scaled to a largest entry of 1, and the bound that they prove."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.jit import kernel
from tightfit.core.labels import Labels
from tightfit.core.matrix.rows import block_of
from tightfit.core.matrix.strided import Strided

ACCURACY = 1e-9  # The relative residual up to which the equations hold.


class System:
    """A view of the user's A, dense or sparse, and a right side of length 1 or 0.

    ``precision`` is the machine epsilon of the coarser of the types that A and b came in.
    """

    def __init__(self, A: Any, b: FloatArray, precision: float, labels: Labels) -> None:
        self.shape, self.precision, self.labels = A.shape, precision, labels
        m, n = A.shape
        self.block = block_of(A, b[:, None], np.ones(m), None)
        self.columns, self.zeros = np.arange(n), np.zeros(n)
        largest, squares, stored = np.zeros(m), np.zeros(n), self.block.storage
        if isinstance(stored, Strided):
            _measure(stored, largest, squares)
        else:
            parts = np.abs(stored.values), stored.rows, stored.starts.astype(np.intp)
            sizes = sparse.csc_array(parts, A.shape)
            largest = sizes.max(axis=1).toarray().ravel()
            with np.errstate(invalid="ignore"):
                sizes.data = np.square(sizes.data / np.where(largest, largest, 1.0)[stored.rows])
            squares = sizes.sum(axis=0)
        self.column_lengths = np.sqrt(squares)
        self.is_finite = math.isfinite(squares.sum())
        # An empty equation is measured against the right side, in the units of the others.
        self.row_factors = 1 / np.where(largest > 0, largest, largest.max() or 1.0)
        self.b = b * self.row_factors
        self.unit = float(np.hypot.reduce(self.b, initial=0.0)) or 1.0
        self.b /= self.unit

    def times(self, w: FloatArray) -> FloatArray:
        """Return ``A w``."""
        used = w.nonzero()[0]
        return self.block.apply(used, self.zeros, w[None, used])[0] * self.row_factors

    def transpose_times(self, vectors: FloatArray) -> FloatArray:
        """Return ``vectors @ A``, for a row or two."""
        return self.block.apply_transposed(self.columns, self.zeros, vectors * self.row_factors)

    def operator(self) -> LinearOperator:
        """Return A for SciPy's iterative solvers."""
        return LinearOperator(
            self.shape, self.times, lambda u: self.transpose_times(u[None])[0], dtype=np.float64
        )

    def is_solved_by(self, w: FloatArray) -> bool:
        """Say whether the equations hold."""
        residual = self.b - self.times(w)
        return math.sqrt(residual @ residual) <= max(ACCURACY, self.rounding(w))

    def rounding(self, w: FloatArray) -> float:
        """Return the residual that a type coarser than float64 can leave at a true solution."""
        if self.precision == EPSILON:
            return 0.0
        # Where the terms cancel almost wholly, their rounding would excuse anything.
        return 2 * self.precision * min(1 + float(np.abs(w) @ self.column_lengths), 100.0)

    def cancels(self, u: FloatArray, levels: FloatArray) -> bool:
        """Say whether ``A'u``, which is ``levels``, is no more than the rounding of A's type."""
        lengths = self.column_lengths
        return bool(levels @ levels <= self.precision**2 * (lengths @ lengths) * (u @ u))

    def feasible_dual(self, u: FloatArray, levels: FloatArray) -> FloatArray:
        """Shrink u until the levels ``A'u`` are within 1. Then no solution is below ``b'u``."""
        rounding = EPSILON * math.sqrt(u @ u) * self.column_lengths
        return u / max(1.0, (np.abs(levels) + rounding).max())


@kernel
def _measure(A: Strided, largest: FloatArray, squares: FloatArray) -> None:
    """Find each row's largest entry, and each column's sum of squares once that is made 1."""
    m, n, by_rows = len(largest), len(squares), A.column_step == 1
    for i in range(m * by_rows):
        row = A.flat[i * A.row_step :]
        a = b = c = d = 0.0  # A single running maximum would wait on itself.
        for j in range(0, n - 3, 4):
            a, b = max(a, abs(float(row[j]))), max(b, abs(float(row[j + 1])))
            c, d = max(c, abs(float(row[j + 2]))), max(d, abs(float(row[j + 3])))
        for j in range(n - n % 4, n):
            a = max(a, abs(float(row[j])))
        largest[i] = max(max(a, b), max(c, d))
        factor = 1 / largest[i] if largest[i] else 0.0
        for j in range(n):
            value = row[j] * factor
            squares[j] += value * value
    if by_rows:
        return
    for j in range(n):
        for i in range(m):
            value = abs(float(A.flat[np.uintp(i * A.row_step + j * A.column_step)]))
            largest[i] = value if value > largest[i] else largest[i]
    factors = np.empty(m)
    for i in range(m):
        factors[i] = 1 / largest[i] if largest[i] else 0.0
    for j in range(n):
        total = 0.0
        for i in range(m):
            value = A.flat[np.uintp(i * A.row_step + j * A.column_step)] * factors[i]
            total += value * value
        squares[j] = total
