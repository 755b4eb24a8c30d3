"""Rows of data as compiled code reads them: one layout for dense and sparse storage."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.jit import inlined, kernel
from tightfit.core.lanes import difference, prefetch

_SAMPLED = 32
_WORTH_COMPILING = 2_000_000  # Fewer values are copied, as each type compiles the kernels again.
_REPEATED, _OUTSIDE = 1, 2
_MOSTLY_ZERO = 0.4  # Below this share of nonzeros, skipping the zeros is faster.


class Points(NamedTuple):
    """Row i holds ``values[starts[i]:starts[i + 1]]``. Dense rows share one list of ``columns``."""

    values: FloatArray
    starts: IndexArray
    columns: AnyArray
    width: int
    dense: bool


def pack(X: Any, single: bool = False) -> Points:
    """Lay out an array or a CSR matrix, without a copy where it is already so.

    ``single`` keeps a large float32 array as it is, for kernels that widen each value they read.
    """
    rows, width = X.shape
    if sparse.issparse(X):
        columns = plain(X.indices, np.int32).view(np.uint32)
        return Points(plain(X.data), plain(X.indptr, np.intp), columns, width, False)
    thin = mostly_zero(X)
    single = single and not thin and X.dtype == np.float32 and X.size > _WORTH_COMPILING
    values = plain(X, np.float32 if single else np.float64).ravel()
    if thin:
        size = np.count_nonzero(values != 0) + 1
        starts, columns = np.zeros(rows + 1, np.intp), np.empty(size, np.uint32)
        points = Points(np.empty(size), starts, columns, width, False)
        _drop_zeros(values, points)
        return points
    return Points(values, np.arange(rows + 1) * width, np.arange(width, dtype="u4"), width, True)


def by_rows(X: Any) -> Any:
    """Return a sparse matrix as float64 CSR without repeated entries, and leave X as it is."""
    if X.shape[1] >= 2**31:
        raise InputError(f"X has {X.shape[1]:,} columns, more than the limit of {2**31 - 1:,}.")
    X = X.tocsr()
    X = sparse.csr_array((plain(X.data), X.indices, X.indptr), shape=X.shape)
    if (fault := _find_fault(pack(X))) == _OUTSIDE:
        raise InputError("X is a damaged sparse matrix: its indices lie outside its shape.")
    if fault == _REPEATED:
        X = X.copy()
        X.sum_duplicates()
    return X


def plain(array: Any, dtype: Any = np.float64) -> AnyArray:
    """Return a C-ordered, writable array, since any other kind would be compiled for again."""
    if type(array) is np.ndarray and array.dtype == dtype and array.flags.carray:
        return array
    return np.require(array, dtype, ["C", "W", "A", "E"])


def sampled(X: Any) -> Any:
    """Return a few rows from all over X."""
    rows = X.shape[0]
    return X if rows <= _SAMPLED else X[:: (rows - 1) // _SAMPLED + 1]


def mostly_zero(X: Any) -> bool:
    """Say whether X is best read by its nonzeros."""
    if sparse.issparse(X):
        return True
    return X.shape[1] > 16 and np.count_nonzero(few := sampled(X)) < _MOSTLY_ZERO * few.size


def far_centre(X: Any) -> FloatArray:
    """Return a value of each column that lies far from zero for its spread, and 0 for the others.

    Products of such columns lose their digits unless this value is subtracted first.
    """
    few, centre = sampled(X), np.zeros(X.shape[1])
    columns: Any = slice(None)
    if sparse.issparse(X):
        columns, counts = np.unique(few.indices, return_counts=True)
        columns = columns[counts == few.shape[0]]
        if not len(columns):
            return centre
        few = few[:, columns].toarray()
    odd = len(few) // 10  # A few rows, such as some without weight, may lie elsewhere.
    low, high = np.sort(few, axis=0)[[odd, -1 - odd]].astype(float)
    spread = np.where(high > low, high - low, (high - low).max())
    centre[columns] = np.where(np.abs(low) > 10 * spread, low, 0)
    return centre


def shifted(X: Any, centre: FloatArray) -> Any:
    """Return ``X - centre``. A sparse matrix gains entries only in the columns that move."""
    if not centre.any():
        return X
    if not sparse.issparse(X):
        return X - centre
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None])


def dense(X: Any) -> FloatArray:
    """Return a small matrix as a float64 array."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


@kernel
def _drop_zeros(values: FloatArray, out: Points) -> None:
    kept = 0
    for i in range(len(out.starts) - 1):
        for j in range(out.width):
            value = values[np.uintp(i * out.width + j)]
            out.values[np.uintp(kept)], out.columns[np.uintp(kept)] = value, j
            kept += value != 0
        out.starts[i + 1] = kept


@inlined
def dot(X: Points, row: int, w: FloatArray) -> float:
    """Return ``X[row] @ w``."""
    start, stop, total = np.uintp(X.starts[row]), np.uintp(X.starts[row + 1]), 0.0
    if X.dense:
        for j in range(stop - start):
            total += X.values[start + np.uintp(j)] * w[j]
    else:
        # Two chains of sums that cannot be reordered beat the gathers of a vectorised loop.
        k, one, other = start, np.uintp(1), 0.0
        while k + one < stop:
            total = difference(total, -X.values[k] * w[X.columns[k]])
            other = difference(other, X.values[k + one] * w[X.columns[k + one]])
            k += one + one
        total += (X.values[k] * w[X.columns[k]] if k < stop else 0.0) - other
    return total


@inlined
def add(X: Points, row: int, factor: float, w: FloatArray) -> None:
    """Add ``factor * X[row]`` to w."""
    start, stop = np.uintp(X.starts[row]), np.uintp(X.starts[row + 1])
    if X.dense:
        for j in range(stop - start):
            w[j] += factor * X.values[start + np.uintp(j)]
    else:
        for k in range(start, stop):
            w[X.columns[k]] += factor * X.values[k]


@inlined
def fetch(X: Points, row: int) -> None:
    """Start bringing a row into the cache."""
    start, long = X.starts[row], X.starts[-1] > 32 * len(X.starts)
    for k in range(start, min(X.starts[row + 1], start + 256) if long else start + 16, 16):
        prefetch(X.values, (k,))
        prefetch(X.values, (k + 8,))
        prefetch(X.columns, (0 if X.dense else k,))


@kernel
def squared_norms(X: Points, rows: IndexArray) -> FloatArray:
    """Return the squared lengths of some rows."""
    out = np.empty(len(rows))
    for i in range(len(rows)):
        total = 0.0
        for k in range(np.uintp(X.starts[rows[i]]), np.uintp(X.starts[rows[i] + 1])):
            total += np.float64(X.values[k]) * X.values[k]
        out[i] = total
    return out


@kernel
def column_squares(X: Points, rows: IndexArray, weights: FloatArray) -> FloatArray:
    """Return each column's weighted sum of squares over some rows."""
    out = np.zeros(X.width)
    for i in range(len(rows)):
        start = X.starts[rows[i]]
        for k in range(start, X.starts[rows[i] + 1]):
            out[X.columns[k - start if X.dense else k]] += weights[i] * np.float64(X.values[k]) ** 2
    return out


@kernel
def _find_fault(X: Points) -> int:
    """Look for what would mislead a pass over sparse rows. Their columns need not be sorted."""
    highest, unsorted = np.uint32(0), 0
    for i in range(len(X.starts) - 1):
        if not 0 <= X.starts[i] <= X.starts[i + 1] <= len(X.columns):
            return _OUTSIDE
        if X.starts[i] < X.starts[i + 1]:
            highest = max(highest, X.columns[X.starts[i]])
        for k in range(np.uintp(X.starts[i] + 1), np.uintp(X.starts[i + 1])):
            highest = max(highest, X.columns[k])
            unsorted += X.columns[k] <= X.columns[np.uintp(k) - np.uintp(1)]
    if highest >= X.width:
        return _OUTSIDE
    if not unsorted:
        return 0
    last_row, repeats = np.zeros(X.width, np.uint32), 0
    for i in range(1, len(X.starts)):
        for k in range(np.uintp(X.starts[i - 1]), np.uintp(X.starts[i])):
            repeats += last_row[X.columns[k]] == i
            last_row[X.columns[k]] = i
    return _REPEATED if repeats else 0
