"""Rows in a NumPy array, read in place whatever its order, strides or type."""

import functools
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.lanes import LANES, add_shifted, difference, load, spread, store
from tightfit.core.matrix.block import Block, middle_value
from tightfit.core.matrix.quadratic import DensePanel

_TILE = 500_000  # Values in a temporary copy, which should stay in cache.
_MOST_BLOCKS = 16


class Strided(NamedTuple):
    """A matrix as flat memory, so that one compiled kernel serves every layout."""

    flat: AnyArray
    row_step: int
    column_step: int


def readable(X: AnyArray) -> AnyArray:
    """Return X itself if kernels can read it, and otherwise a float64 copy."""
    compiles = X.dtype.isnative and X.dtype.char not in "eg"
    # Each type compiles the kernels again, which a small copy avoids.
    worthwhile = X.dtype == np.float64 or X.size > _TILE
    strided = X.flags.aligned and all(step >= 0 and step % X.itemsize == 0 for step in X.strides)
    return X if compiles and worthwhile and strided else X.astype(np.float64)


class DenseBlock(Block):
    """Rows in an array that ``readable`` has passed."""

    @functools.cached_property
    def _strided(self) -> Strided:
        X = self.X
        row_step, column_step = (step // X.itemsize for step in X.strides)
        span = (X.shape[0] - 1) * row_step + (X.shape[1] - 1) * column_step + 1
        return Strided(as_strided(X, (span,), (X.itemsize,), writeable=False), row_step, column_step)

    @property
    def n_values(self) -> int:
        return self.X.size

    def split(self) -> list[Self]:
        rows, columns = self.X.shape
        # A block returns up to a Gram matrix, which must stay small beside its rows.
        count = min(_MOST_BLOCKS, rows // (6 * columns), self.X.size // _TILE) // 2 * 2
        if count < 2:
            return [self]
        cuts = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
        return [type(self)(self.X[cut], self.targets[cut], self.weights[cut]) for cut in cuts]

    def typical_values(self) -> FloatArray:
        return middle_value(self.X, self.kept)

    def sums(self, shift: FloatArray) -> FloatArray:
        out = np.zeros((2, len(shift)))
        task = functools.partial(_sums, self._strided, shift, self.weights, out)
        threads.run_ranges(task, len(shift), self.n_values)
        return out

    def products(
        self, columns: IndexArray, shift: FloatArray, extra: FloatArray, skip: int = 0
    ) -> FloatArray:
        width = len(columns) + extra.shape[1]
        out = np.zeros((width - skip, width))
        whole = len(columns) == self.X.shape[1] and (np.diff(columns) == 1).all()
        by_rows = whole and self._strided.column_step == 1
        for rows in _chunks(self.kept, max(_TILE // width, min(width, 1024))):
            tile = np.empty((len(rows), width), order="C" if by_rows else "F")
            if by_rows:
                _copy_rows(self._strided, rows, shift, tile)
            else:
                self._gather(rows, columns, shift, tile.T)
            tile[:, len(columns) :] = extra[rows]
            weights = self.weights[rows]
            if (weights != 1).any():
                tile *= np.sqrt(weights)[:, None]
            with threads.lend_to_blas(tile.size * len(out)):
                out += tile[:, skip:].T @ tile
        return out

    def times(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        out = np.zeros((len(self.weights), coefs.shape[1]))
        task = functools.partial(_times, self._strided, self.kept, columns, shift, coefs, out)
        threads.run_ranges(task, len(self.kept), 4 * len(self.kept) * len(columns))
        return out

    def transpose_times(self, shift: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
        out = np.empty((count, len(shift)))
        task = functools.partial(_transpose_times, self._strided, shift, vectors, out)
        threads.run_ranges(task, len(shift), self.n_values * vectors.shape[1] / LANES)
        return out

    def dense(self, rows: IndexArray, columns: IndexArray, shift: FloatArray) -> FloatArray:
        out = np.empty((len(columns), len(rows)))
        self._gather(rows, columns, shift, out)
        return out.T

    def panel(
        self,
        columns: IndexArray,
        shift: FloatArray,
        remainder: FloatArray,
        factor: FloatArray,
        target: FloatArray,
    ) -> DensePanel:
        roots = np.sqrt(self.weights[self.kept] / self.weights.sum())
        out = np.empty((len(columns), len(roots)))
        task = functools.partial(
            _gather, self._strided, self.kept, columns, shift, remainder, factor, roots, out
        )
        threads.run_ranges(task, len(columns), 2 * out.size)
        return DensePanel(out, roots * target[self.kept])

    def _gather(
        self, rows: IndexArray, columns: IndexArray, shift: FloatArray, out: FloatArray
    ) -> None:
        plain = np.zeros(len(shift)), np.ones(len(shift)), np.ones(len(rows))
        task = functools.partial(_gather, self._strided, rows, columns, shift, *plain, out)
        threads.run_ranges(task, len(columns), 2 * out.size)


def _chunks(rows: IndexArray, size: int) -> list[IndexArray]:
    return np.array_split(rows, -(-len(rows) // size)) if len(rows) else []


@kernel
def _sums(
    X: Strided, shift: FloatArray, weights: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    if X.column_step == 1:
        centers, first, second = shift[start:stop], out[0, start:stop], out[1, start:stop]
        for i in range(len(weights)):
            row, weight = X.flat[i * X.row_step + start :], weights[i]
            for j in range(stop - start):
                value = difference(row[j], centers[j])
                first[j] += weight * value
                second[j] += weight * value * value
        return
    for j in range(start, stop):
        total = squares = 0.0
        for i in range(len(weights)):
            value = difference(X.flat[np.uintp(i * X.row_step + j * X.column_step)], shift[j])
            total += weights[i] * value
            squares += weights[i] * value * value
        out[0, j], out[1, j] = total, squares


@kernel
def _copy_rows(X: Strided, rows: IndexArray, shift: FloatArray, out: FloatArray) -> None:
    for i in range(len(rows)):
        row = X.flat[rows[i] * X.row_step :]
        for j in range(len(shift)):
            out[i, j] = difference(row[j], shift[j])


@kernel
def _gather(
    X: Strided,
    rows: IndexArray,
    columns: IndexArray,
    shift: FloatArray,
    remainder: FloatArray,
    factor: FloatArray,
    roots: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[k]`` to ``(S - remainder) * factor * roots`` for ``columns[k]``."""
    height = 16 if X.column_step < X.row_step else len(rows)
    for top in range(0, len(rows), height):
        for k in range(start, stop):
            j = columns[k]
            center, rest, scale, base = shift[j], remainder[j], factor[j], j * X.column_step
            for i in range(np.uintp(top), np.uintp(min(top + height, len(rows)))):
                value = difference(X.flat[np.uintp(rows[i] * X.row_step + base)], center)
                out[k, i] = (value - rest) * scale * roots[i]


@kernel
def _times(
    X: Strided,
    rows: IndexArray,
    columns: IndexArray,
    shift: FloatArray,
    coefs: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Add ``S[:, columns] @ coefs`` to ``out`` for ``rows[start:stop]``, four rows at a time."""
    width = max(len(columns), 1) if X.column_step < X.row_step else 16
    last, flat = stop - 1, X.flat
    for left in range(0, len(columns), width):
        for top in range(start, stop, 4):
            i0, i1 = rows[top], rows[min(top + 1, last)]
            i2, i3 = rows[min(top + 2, last)], rows[min(top + 3, last)]
            for lane in range(0, coefs.shape[1], LANES):
                s0, s1 = load(out, i0, lane), load(out, i1, lane)
                s2, s3 = load(out, i2, lane), load(out, i3, lane)
                for k in range(left, min(left + width, len(columns))):
                    base, c, w = columns[k] * X.column_step, shift[columns[k]], load(coefs, k, lane)
                    s0 = add_shifted(s0, flat[np.uintp(base + i0 * X.row_step)], c, w)
                    s1 = add_shifted(s1, flat[np.uintp(base + i1 * X.row_step)], c, w)
                    s2 = add_shifted(s2, flat[np.uintp(base + i2 * X.row_step)], c, w)
                    s3 = add_shifted(s3, flat[np.uintp(base + i3 * X.row_step)], c, w)
                store(out, i0, lane, s0)
                store(out, i1, lane, s1)
                store(out, i2, lane, s2)
                store(out, i3, lane, s3)


@kernel
def _transpose_times(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors.T @ S``, four columns at a time."""
    n, flat = len(vectors), X.flat
    height, width = (16, 2048) if X.column_step < X.row_step else (2048, 64)
    sums = np.empty((min(width, stop - start) + 3, vectors.shape[1]))
    for left in range(start, stop, width):
        last = min(left + width, stop) - 1
        for k in range(len(sums)):
            for lane in range(0, sums.shape[1], LANES):
                store(sums, k, lane, spread(0.0))
        for top in range(0, n, height):
            for j0 in range(left, last + 1, 4):
                j1, j2, j3, k = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last), j0 - left
                c0, c1, c2, c3 = shift[j0], shift[j1], shift[j2], shift[j3]
                for lane in range(0, sums.shape[1], LANES):
                    s0, s1 = load(sums, k, lane), load(sums, k + 1, lane)
                    s2, s3 = load(sums, k + 2, lane), load(sums, k + 3, lane)
                    for i in range(top, min(top + height, n)):
                        base, v = i * X.row_step, load(vectors, i, lane)
                        s0 = add_shifted(s0, flat[np.uintp(base + j0 * X.column_step)], c0, v)
                        s1 = add_shifted(s1, flat[np.uintp(base + j1 * X.column_step)], c1, v)
                        s2 = add_shifted(s2, flat[np.uintp(base + j2 * X.column_step)], c2, v)
                        s3 = add_shifted(s3, flat[np.uintp(base + j3 * X.column_step)], c3, v)
                    store(sums, k, lane, s0)
                    store(sums, k + 1, lane, s1)
                    store(sums, k + 2, lane, s2)
                    store(sums, k + 3, lane, s3)
        for step in range(len(out)):
            for k in range(last + 1 - left):
                out[step, np.uintp(left + k)] = sums[k, step]
