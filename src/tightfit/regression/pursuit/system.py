"""The equations ``A w = b``, each scaled to a largest entry of 1, and the bound that they prove."""

import functools
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.labels import Labels
from tightfit.core.matrix.dense import DenseBlock, readable
from tightfit.regression.prediction import product

ACCURACY = 1e-9  # The relative residual up to which the equations hold.
_MOST_COPIED = 5_000_000  # A larger array that BLAS cannot take is read in place.
_TILE = 200_000


class System:
    """A view of the user's A, dense or sparse, and a right side of length 1 or 0.

    ``precision`` is the machine epsilon of the coarser of the types that A and b came in.
    """

    def __init__(self, A: Any, b: FloatArray, precision: float, labels: Labels) -> None:
        self.precision, self.labels = precision, labels
        self.shape, self._block = A.shape, None
        if sparse.issparse(A):
            self._A = sparse.csc_array(A, dtype=np.float64, copy=True)
            self._A.sum_duplicates()
            largest = abs(self._A).max(axis=1).toarray().ravel()
        else:
            ready = A.dtype == np.float64 and A.flags.forc
            self._A = A if ready or A.size > _MOST_COPIED else A.astype(np.float64)
            if not ready and A.size > _MOST_COPIED:
                self._block = DenseBlock(readable(A), b[:, None], np.ones(len(b)))
            ends = self._A.max(axis=1), self._A.min(axis=1)
            largest = np.abs(np.array(ends, np.float64)).max(axis=0)
        self.is_finite = bool(np.isfinite(largest).all())
        self._transposed = self._A.T
        # An empty equation is measured against the right side, in the units of the others.
        self.row_factors = 1 / np.where(largest > 0, largest, largest.max() or 1.0)
        self.b = b * self.row_factors
        self.unit = float(np.hypot.reduce(self.b, initial=0.0)) or 1.0
        self.b /= self.unit

    def column(self, j: int) -> FloatArray:
        """Return one column."""
        if isinstance(self._A, np.ndarray):
            return self._A[:, j] * self.row_factors
        out, entries = np.zeros(self.shape[0]), slice(*self._A.indptr[j : j + 2])
        out[self._A.indices[entries]] = self._A.data[entries]
        return out * self.row_factors

    @functools.cached_property
    def column_lengths(self) -> FloatArray:
        """The Euclidean length of each column."""
        if sparse.issparse(self._A):
            return np.sqrt((sparse.diags_array(self.row_factors) @ self._A).power(2).sum(axis=0))
        squares, height = np.zeros(self.shape[1]), _TILE // self.shape[1] + 1
        for top in range(0, self.shape[0], height):
            tile = self._A[top : top + height] * self.row_factors[top : top + height, None]
            squares += np.einsum("ij,ij->j", tile, tile)
        return np.sqrt(squares)

    def times(self, w: FloatArray) -> FloatArray:
        """Return ``A w``."""
        return product(self._A, w, None) * self.row_factors

    def transpose_times(self, u: FloatArray) -> FloatArray:
        """Return ``A'u``."""
        scaled, n = u * self.row_factors, self.shape[1]
        if self._block is None:
            return self._transposed @ scaled
        return self._block.apply_transposed(np.arange(n), np.zeros(n), scaled[None])[0]

    def operator(self) -> LinearOperator:
        """Return A for SciPy's iterative solvers."""
        return LinearOperator(self.shape, self.times, self.transpose_times, dtype=np.float64)

    def is_solved_by(self, w: FloatArray) -> bool:
        """Say whether the equations hold."""
        return bool(np.linalg.norm(self.b - self.times(w)) <= max(ACCURACY, self.rounding(w)))

    def rounding(self, w: FloatArray) -> float:
        """Return the residual that a type coarser than float64 can leave at a true solution."""
        if self.precision == EPSILON:
            return 0.0
        # Where the terms cancel almost wholly, their rounding would excuse anything.
        return 2 * self.precision * min(1 + float(np.abs(w) @ self.column_lengths), 100.0)

    def feasible_dual(self, u: FloatArray) -> FloatArray:
        """Shrink u until ``|A'u| <= 1``. Then no solution has a norm below ``b'u``."""
        rounding = EPSILON * np.linalg.norm(u) * self.column_lengths
        return u / max(1.0, (np.abs(self.transpose_times(u)) + rounding).max())
