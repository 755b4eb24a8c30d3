"""Rows in a sparse matrix, stored by columns and never made dense.

Only a column that is stored in every weighted row can be shifted. Any other holds a zero, which
keeps its mean within reach of its spread, so it loses few digits without a shift.
"""

import functools
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel, method
from tightfit.core.lanes import LANES, difference, load, multiply_add, padded, spread, store
from tightfit.core.matrix.block import Block, Scaling
from tightfit.core.matrix.quadratic import SparsePanel
from tightfit.core.matrix.vectors import accumulate, correlate


class Compressed(NamedTuple):
    """Compressed columns. Unsigned indices spare the kernels a test for negative ones."""

    starts: AnyArray
    rows: AnyArray
    values: FloatArray


def compress(X: Any) -> Compressed:
    """Lay any SciPy sparse matrix out by columns, without changing it."""
    by_columns = sparse.csc_array(X)
    if not by_columns.has_canonical_format:
        by_columns = by_columns.astype(np.float64)
        by_columns.sum_duplicates()
    return _frozen(
        by_columns.indptr.astype(np.uint64),
        np.ascontiguousarray(by_columns.indices, np.int32).view(np.uint32),
        np.ascontiguousarray(by_columns.data, np.float64).view(),
    )


def _frozen(*parts: AnyArray) -> Compressed:
    for part in parts:
        part.flags.writeable = False  # Writable and read-only input then share one compilation.
    return Compressed(*parts)


class SparseBlock(Block):
    """Rows in the form that ``compress`` gives. Threads share its columns, not its rows."""

    X: Compressed

    @property
    def n_values(self) -> int:
        return len(self.X.values)

    @property
    def storage(self) -> Compressed:
        return self.X

    def narrowed(self, columns: IndexArray, shift: FloatArray, kind: type) -> Self:
        X = _frozen(*self._select(columns, shift, np.ones(len(shift)), self.weights > 0))
        return type(self)(X, self.targets, self.weights, self.offsets)

    def split(self) -> list[Self]:
        return [self]

    def typical_values(self) -> FloatArray:
        out = np.full(len(self.X.starts) - 1, np.nan)
        for j in np.flatnonzero(np.diff(self.X.starts) >= len(self.kept)):
            entries = slice(self.X.starts[j], self.X.starts[j + 1])
            values = self.X.values[entries][self.weights[self.X.rows[entries]] > 0]
            if len(values) == len(self.kept):
                out[j] = values[len(values) // 2]
        return out

    def sums(self, shift: FloatArray) -> FloatArray:
        out = np.empty((2, len(shift)))
        self._over_columns(functools.partial(_sums, self.X, shift, self.weights, out))
        return out

    def products(
        self,
        columns: IndexArray,
        shift: FloatArray,
        extra: FloatArray,
        skip: int = 0,
        kind: type = np.float64,
    ) -> FloatArray:
        count = len(columns)
        out = np.zeros((count + extra.shape[1],) * 2)
        chosen = self._select(columns, shift, np.ones(len(shift)), np.sqrt(self.weights))
        task = functools.partial(_products, chosen, _by_rows(chosen, len(self.weights)), out)
        work = len(chosen.values) ** 2 / len(self.weights)
        # A later column meets more of the earlier ones, so the ranges shrink.
        edges = np.sqrt(np.linspace(skip**2, count**2, 9 + int(work / 1e8))).round().astype(np.intp)
        threads.run(lambda pair: task(*pair), list(pairwise(edges.tolist())), serial=work < 4e5)
        weighted = extra * self.weights[:, None]
        _transpose_times(self.X, columns, shift, padded(weighted), out[count:], 0, count)
        out[count:, count:] = weighted.T @ extra
        return np.where(np.tri(len(out), dtype=bool), out, out.T)[skip:]

    def times(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        out = np.zeros((len(self.weights), coefs.shape[1]))
        _times(self.X, columns, shift, coefs, out)
        return out

    def transpose_times(self, shift: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
        out, columns = np.empty((count, len(shift))), np.arange(len(shift))
        self._over_columns(
            functools.partial(_transpose_times, self.X, columns, shift, vectors, out)
        )
        return out

    def dense(self, rows: IndexArray, columns: IndexArray, shift: FloatArray) -> FloatArray:
        out = np.zeros((len(columns), len(rows)))
        if len(rows):
            top, order = rows.min(), np.full(np.ptp(rows) + 1, -1)
            distinct, again = np.unique(rows, return_inverse=True)
            order[distinct - top] = np.arange(len(distinct))
            _copy(self.X, top, order, columns, shift, out)
            if (again != np.arange(len(rows))).any():
                out = out.take(again, axis=1)
        return out.T

    def row_products(self, shift: FloatArray, factor: FloatArray) -> FloatArray:
        starts, places, values = self._select(
            np.arange(len(shift)), shift, factor, self.weights > 0
        )
        shape = len(self.weights), len(shift)
        rows = sparse.csc_array((values, places, starts.astype(np.intp)), shape).tocsr()[self.kept]
        across, out = rows.T.tocsr(), np.empty((len(self.kept),) * 2)

        def fill(top: int) -> None:
            out[top : top + 256] = (rows[top : top + 256] @ across).toarray()

        threads.run(fill, range(0, len(out), 256))
        return out

    def panel(self, columns: IndexArray, scaling: Scaling, target: FloatArray) -> SparsePanel:
        shift, remainder, factor = scaling
        roots = np.sqrt(self.weights / self.weights.sum())
        means, origin = remainder[columns] * factor[columns], np.append(roots * target, 0.0)
        return SparsePanel(*self._select(columns, shift, factor, roots), means, origin)

    def _select(
        self, columns: IndexArray, shift: FloatArray, factor: FloatArray, roots: AnyArray
    ) -> Compressed:
        most = int((self.X.starts[columns + 1] - self.X.starts[columns]).sum())
        starts = np.zeros(len(columns) + 1, np.uint64)
        out = Compressed(starts, np.empty(most, np.uint32), np.empty(most))
        _select(self.X, columns, shift, factor, np.asarray(roots, np.float64), out)
        return Compressed(starts, out.rows[: starts[-1]], out.values[: starts[-1]])

    def _over_columns(self, task: Callable[[int, int], None]) -> None:
        """Run ``task(start, stop)`` over ranges of columns that hold equally many values."""
        before = self.X.starts + np.arange(len(self.X.starts), dtype=np.uint64)
        threads.run_ranges(
            lambda *ends: task(*np.searchsorted(before, np.array(ends, np.uint64)).tolist()),
            int(before[-1]),
            2 * self.n_values,
        )


@kernel
def _sums(
    X: Compressed, shift: FloatArray, weights: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    for j in range(start, stop):
        total = squares = 0.0
        for entry in range(X.starts[j], X.starts[j + 1]):
            value, weight = difference(X.values[entry], shift[j]), weights[X.rows[entry]]
            total += weight * value
            squares += weight * value * value
        out[0, j], out[1, j] = total, squares


@kernel
def _select(
    X: Compressed,
    columns: IndexArray,
    shift: FloatArray,
    factor: FloatArray,
    roots: FloatArray,
    out: Compressed,
) -> None:
    """Copy ``S * factor * roots`` for ``columns``, without the rows whose root is zero."""
    count = 0
    for k in range(len(columns)):
        j = columns[k]
        for entry in range(X.starts[j], X.starts[j + 1]):
            i = X.rows[entry]
            out.rows[count] = i
            out.values[count] = difference(X.values[entry], shift[j]) * factor[j] * roots[i]
            count += roots[i] != 0
        out.starts[k + 1] = count


@kernel
def _by_rows(X: Compressed, n_rows: int) -> Compressed:
    """Return the transpose, whose entries are in the order of the columns."""
    starts = np.empty(n_rows + 2, np.uint64)
    for i in range(len(starts)):
        starts[i] = 0
    for entry in range(len(X.rows)):
        starts[X.rows[entry] + 2] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    out = Compressed(starts[:-1], np.empty(len(X.rows), np.uint32), np.empty(len(X.rows)))
    for j in range(len(X.starts) - 1):
        for entry in range(X.starts[j], X.starts[j + 1]):
            place = starts[X.rows[entry] + 1]
            out.rows[place], out.values[place] = j, X.values[entry]
            starts[X.rows[entry] + 1] += 1
    return out


@kernel
def _products(X: Compressed, rows: Compressed, out: FloatArray, start: int, stop: int) -> None:
    """Add the rows ``start`` to ``stop`` of the lower triangle of ``X'X`` to ``out``."""
    for j in range(start, stop):
        for entry in range(X.starts[j], X.starts[j + 1]):
            value, other = X.values[entry], rows.starts[X.rows[entry]]
            while rows.rows[other] < j:  # The row holds column j itself, which ends the loop.
                out[j, rows.rows[other]] += value * rows.values[other]
                other += np.uint64(1)
            out[j, j] += value * value


@kernel
def _times(
    X: Compressed, columns: IndexArray, shift: FloatArray, coefs: FloatArray, out: FloatArray
) -> None:
    for lane in range(0, coefs.shape[1], LANES):
        for k in range(len(columns)):
            j, w, center = columns[k], load(coefs, (k, lane)), shift[columns[k]]
            for entry in range(X.starts[j], X.starts[j + 1]):
                i, value = np.intp(X.rows[entry]), difference(X.values[entry], center)
                store(out, (i, lane), multiply_add(value, w, load(out, (i, lane))))


@kernel
def _transpose_times(
    X: Compressed,
    columns: IndexArray,
    shift: FloatArray,
    vectors: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[:, k]`` to ``vectors.T @ S[:, columns[k]]`` for k from ``start`` to ``stop``."""
    sums = np.empty((64, vectors.shape[1]))
    for left in range(start, stop, len(sums)):
        width = min(len(sums), stop - left)
        for k in range(width):
            j = columns[left + k]
            for lane in range(0, vectors.shape[1], LANES):
                total = spread(0.0)
                for entry in range(X.starts[j], X.starts[j + 1]):
                    v = load(vectors, (np.intp(X.rows[entry]), lane))
                    total = multiply_add(difference(X.values[entry], shift[j]), v, total)
                store(sums, (k, lane), total)
        for step in range(len(out)):
            for k in range(width):
                out[step, np.uintp(left + k)] = sums[k, step]


@kernel
def _copy(
    X: Compressed,
    top: int,
    places: IndexArray,
    columns: IndexArray,
    shift: FloatArray,
    out: FloatArray,
) -> None:
    """Put row ``top + i`` of ``S[:, columns[k]]`` in ``out[k, places[i]]``, unless that is -1."""
    for k in range(len(columns)):
        j = columns[k]
        low, end = np.intp(X.starts[j]), np.intp(X.starts[j + 1])
        high = end
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if X.rows[middle] < top else (low, middle)
        for entry in range(low, end):
            i = X.rows[entry] - top
            if i >= len(places):
                break
            if places[i] >= 0:
                out[k, places[i]] = difference(X.values[entry], shift[j])


@method(accumulate, Compressed)
def _accumulate(
    X: Compressed, columns: IndexArray, shift: FloatArray, coefs: FloatArray, out: FloatArray
) -> None:
    for k in range(len(columns)):
        j, w, center = columns[k], coefs[k], shift[columns[k]]
        if w != 0:
            for entry in range(X.starts[j], X.starts[j + 1]):
                out[X.rows[entry]] += w * difference(X.values[entry], center)


@method(correlate, Compressed)
def _correlate(
    X: Compressed, columns: IndexArray, shift: FloatArray, vector: FloatArray, out: FloatArray
) -> None:
    for k in range(len(columns)):
        j, total, center = columns[k], 0.0, shift[columns[k]]
        for entry in range(X.starts[j], X.starts[j + 1]):
            total += vector[X.rows[entry]] * difference(X.values[entry], center)
        out[k] = total
