"""Log-determinants, and the products of sparse rows with a dense matrix."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.lapack import factor_in_place

_SMALL = 200  # Up to this size LAPACK is faster than any use of sparsity.
_TINY = 48  # And up to this, calling LAPACK takes longer than the work.
_MOST_NEIGHBOURS = 120


class Compressed(NamedTuple):
    """A square matrix by compressed rows, as kernels read it."""

    starts: IndexArray
    indices: IndexArray
    values: FloatArray

    @classmethod
    def of(cls, matrix: Any) -> "Compressed":
        """Take a SciPy CSR array."""
        return cls(matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data)

    @classmethod
    def of_dense(cls, matrix: FloatArray) -> "Compressed":
        """Take the entries of an array that are not zero."""
        rows, columns = np.divmod(np.flatnonzero(matrix != 0), len(matrix))
        return cls(rows.searchsorted(np.arange(len(matrix) + 1)), columns, matrix[rows, columns])

    def to_csr(self) -> Any:
        """Return a SciPy CSR array."""
        d = len(self.starts) - 1
        return sparse.csr_array((self.values, self.indices, self.starts), shape=(d, d))

    def to_dense(self) -> FloatArray:
        """Return an array with exact zeros."""
        dense = np.zeros((len(self.starts) - 1,) * 2)
        dense[self.rows(), self.indices] = self.values
        return dense

    def rows(self) -> IndexArray:
        """Return the row of each entry."""
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])


def log_det(matrix: FloatArray) -> float:
    """Destroy a symmetric C-ordered matrix for its log-determinant: -inf if it is not definite."""
    if len(matrix) <= _TINY:
        value = _eliminate_all(matrix)
    else:
        value = 2 * float(np.log(matrix.diagonal()).sum()) if factor_in_place(matrix) else -math.inf
    return value if math.isfinite(value) else -math.inf


def sparse_log_det(matrix: Compressed) -> float:
    """Return ``log_det`` of a symmetric sparse matrix, which is left as it is."""
    d = len(matrix.starts) - 1
    dense = np.zeros((d, d))
    known, left = _eliminate(matrix, dense, _SMALL)
    return known + log_det(dense.ravel()[: left * left].reshape(left, left))


@kernel
def _eliminate_all(matrix: FloatArray) -> float:
    """Return the sum of the pivots' logarithms, from the upper triangle."""
    total = 0.0
    for j in range(len(matrix)):
        total += math.log(matrix[j, j]) if matrix[j, j] > 0 else -math.inf
        for i in range(j + 1, len(matrix)):
            share = matrix[j, i] / matrix[j, j]
            for k in range(np.uintp(i), np.uintp(len(matrix))):
                matrix[i, k] -= share * matrix[j, k]
    return total


@kernel
def _eliminate(matrix: Compressed, dense: FloatArray, fewest: int) -> tuple[float, int]:
    """Eliminate the variables of least degree, while that is cheaper than a dense factorisation.

    Return the sum of the pivots' logarithms and the size of the Schur complement that is left,
    which fills the start of ``dense``.
    """
    d = left = len(dense)
    degrees, neighbours, total = np.empty(d, np.intp), np.empty(d, np.intp), 0.0
    gone = 2 * d
    for j in range(d):
        degrees[j] = matrix.starts[j + 1] - matrix.starts[j] - 1
        for entry in range(matrix.starts[j], matrix.starts[j + 1]):
            dense[j, matrix.indices[entry]] = matrix.values[entry]
    most = 0
    while left > fewest and most <= min(left // 10, _MOST_NEIGHBOURS):
        for j in range(d):
            if degrees[j] > most or left <= fewest:
                continue
            row, count = dense[j], 0
            if not row[j] > 0:
                return -math.inf, 1
            total += math.log(row[j])
            degrees[j], left = gone, left - 1
            for i in range(d):
                if row[i] != 0 and degrees[i] != gone:
                    neighbours[count] = i
                    count += 1
            for a in range(count):
                other, share, new = dense[neighbours[a]], row[neighbours[a]] / row[j], -1
                for b in range(count):
                    k = np.uintp(neighbours[b])
                    new += other[k] == 0
                    other[k] -= share * row[k]
                degrees[neighbours[a]] = min(degrees[neighbours[a]] + new, d)
        most += 1 + most // 8
    if left < d:
        count, flat = 0, dense.reshape(d * d)
        for j in range(d):
            neighbours[count] = j
            count += degrees[j] != gone
            if count == left:
                break
        for a in range(left):
            row, packed = dense[neighbours[a]], flat[a * left :]
            for b in range(np.uintp(a), np.uintp(left)):  # LAPACK reads only this triangle.
                packed[b] = row[np.uintp(neighbours[b])]
    return total, left


def least_eigenpair(matrix: FloatArray, variances: FloatArray) -> tuple[float, FloatArray]:
    """Return the least eigenvalue and its vector, with each variable scaled by its variance."""
    scale = variances**-0.5
    values, vectors = linalg.eigh(
        matrix * scale * scale[:, None], subset_by_index=(0, 0), overwrite_a=True
    )
    return float(values[0]), vectors[:, 0]


def is_definite(matrix: FloatArray, shift: FloatArray) -> bool:
    """Say whether a matrix is positive definite once ``shift`` is added to its diagonal."""
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() + shift)
    return math.isfinite(log_det(shifted))


@subroutine
def combine(
    matrix: FloatArray, rows: IndexArray, weights: FloatArray, count: int, out: FloatArray
) -> None:
    """Add ``weights[:count] @ matrix[rows[:count]]`` to ``out``, four rows at a time."""
    last = count - 1
    for a in range(0, count, 4):
        b, c, e = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        r0, r1, r2, r3 = matrix[rows[a]], matrix[rows[b]], matrix[rows[c]], matrix[rows[e]]
        w0, w1, w2, w3 = (
            weights[a],
            weights[b] * (b > a),
            weights[c] * (c > b),
            weights[e] * (e > c),
        )
        for i in range(len(out)):
            out[i] += w0 * r0[i] + w1 * r1[i] + w2 * r2[i] + w3 * r3[i]
