"""Rows in a NumPy array, read in place whatever its order, strides or type."""

import functools
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.lanes import LANES, difference, load, multiply_add, prefetch, spread, store
from tightfit.core.matrix.block import Block, Scaling, middle_value
from tightfit.core.matrix.quadratic import DensePanel, Quadratic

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
        if X.flags.forc:
            flat = X.ravel(order="K")
        else:
            span = (X.shape[0] - 1) * row_step + (X.shape[1] - 1) * column_step + 1
            flat = as_strided(X, (span,), (X.itemsize,))
        flat.flags.writeable = False  # Writable and read-only input then share one compilation.
        return Strided(flat, row_step, column_step)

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
        whole = len(columns) == self.X.shape[1] and (columns[1:] > columns[:-1]).all()
        by_rows = whole and self._strided.column_step == 1
        for rows in _chunks(self.kept, max(_TILE // width, min(width, 1024))):
            tile = np.empty((len(rows), width), order="C" if by_rows else "F")
            if by_rows:
                _copy_rows(self._strided, rows, shift, tile)
            else:
                self._copy(rows, columns, shift, tile.T)
            tile[:, len(columns) :] = extra[rows]
            weights = self.weights[rows]
            if (weights != 1).any():
                tile *= np.sqrt(weights)[:, None]
            with threads.lend_to_blas(tile.size * len(out)):
                new = tile[:, skip:]
                out[:, skip:] += new.T @ new  # NumPy sees the symmetry, and does half the work.
                if skip:
                    out[:, :skip] += new.T @ tile[:, :skip]
        return out

    def times(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        out = np.zeros((len(self.weights), coefs.shape[1]))
        task = functools.partial(_times, self._strided, self.kept, columns, shift, coefs, out)
        threads.run_ranges(task, len(self.kept), 4 * len(self.kept) * len(columns))
        return out

    def transpose_times(self, shift: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
        out = np.empty((-(-count // 4) * 4, len(shift)))
        X, work = self._strided, self.n_values * len(out) / 4
        groups = len(shift) // LANES if X.column_step == 1 else 0
        if groups:
            task = functools.partial(_transpose_times_by_rows, X, shift, vectors, out)
            threads.run_ranges(lambda a, b: task(a * LANES, b * LANES), groups, work)
        if left := len(shift) - (done := groups * LANES):
            task = functools.partial(_transpose_times, X, shift, vectors.T.copy(), out)
            threads.run_ranges(
                lambda a, b: task(done + a, done + b), left, work * left / len(shift)
            )
        return out[:count]

    def dense(self, rows: IndexArray, columns: IndexArray, shift: FloatArray) -> FloatArray:
        out = np.empty((len(columns), len(rows)))
        self._copy(rows, columns, shift, out)
        return out.T

    def panel(self, columns: IndexArray, scaling: Scaling, target: FloatArray) -> DensePanel:
        # The room to grow into costs no memory until it is used.
        room = np.empty((min(3 * len(columns), self.X.shape[1]), len(self.kept)))
        self._gather(self.kept, np.arange(len(columns)), columns, scaling, self._roots, room)
        return DensePanel(room[: len(columns)], self._roots * target[self.kept])

    def renew_panel(
        self, old: Quadratic, places: IndexArray, columns: IndexArray, scaling: Scaling
    ) -> DensePanel | None:
        if not isinstance(old, DensePanel) or (room := old.vectors.base) is None:
            return None
        if len(room) < len(columns):
            return None
        self._gather(self.kept, places, columns, scaling, self._roots, room)
        return DensePanel(room[: len(columns)], old.origin)

    @functools.cached_property
    def _roots(self) -> FloatArray:
        return np.sqrt(self.weights[self.kept] / self.weights.sum())

    def _copy(
        self, rows: IndexArray, columns: IndexArray, shift: FloatArray, out: FloatArray
    ) -> None:
        plain = Scaling(shift, np.zeros(len(shift)), np.ones(len(shift)))
        self._gather(rows, np.arange(len(columns)), columns, plain, np.ones(len(rows)), out)

    def _gather(
        self,
        rows: IndexArray,
        places: IndexArray,
        columns: IndexArray,
        scaling: Scaling,
        roots: FloatArray,
        out: FloatArray,
    ) -> None:
        task = functools.partial(_gather, self._strided, rows, places, columns, scaling, roots, out)
        threads.run_ranges(task, len(places), 4 * len(rows) * len(places))


def _chunks(rows: IndexArray, most: int) -> list[IndexArray]:
    count = -(-len(rows) // most)
    return [rows[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count)]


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
    places: IndexArray,
    columns: IndexArray,
    scaling: Scaling,
    roots: FloatArray,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Set ``out[k]`` to standardised ``columns[k]`` times ``roots``, for k in ``places``."""
    shift, remainder, factor = scaling
    height = 16 if X.column_step < X.row_step else len(rows)
    for top in range(0, len(rows), height):
        for k in places[start:stop]:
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
                s0, s1 = load(out, (i0, lane)), load(out, (i1, lane))
                s2, s3 = load(out, (i2, lane)), load(out, (i3, lane))
                for k in range(left, min(left + width, len(columns))):
                    base, c, w = (
                        columns[k] * X.column_step,
                        shift[columns[k]],
                        load(coefs, (k, lane)),
                    )
                    s0 = multiply_add(difference(flat[np.uintp(base + i0 * X.row_step)], c), w, s0)
                    s1 = multiply_add(difference(flat[np.uintp(base + i1 * X.row_step)], c), w, s1)
                    s2 = multiply_add(difference(flat[np.uintp(base + i2 * X.row_step)], c), w, s2)
                    s3 = multiply_add(difference(flat[np.uintp(base + i3 * X.row_step)], c), w, s3)
                store(out, (i0, lane), s0)
                store(out, (i1, lane), s1)
                store(out, (i2, lane), s2)
                store(out, (i3, lane), s3)


@kernel
def _transpose_times_by_rows(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors.T @ S``, for contiguous rows.

    A tile is one group of lanes of columns by four vectors. ``out`` is padded to whole tiles.
    """
    n = len(vectors)
    for left in range(start, stop, 8192):
        for top in range(0, n, 24):
            for first in range(left, min(left + 8192, stop), LANES):
                for a in range(0, len(out), 4):
                    s0 = s1 = s2 = s3 = spread(0.0)
                    if top > 0:
                        s0, s1 = load(out, (a, first)), load(out, (a + 1, first))
                        s2, s3 = load(out, (a + 2, first)), load(out, (a + 3, first))
                    center = load(shift, (first,))
                    for i in range(np.uintp(top), np.uintp(min(top + 24, n))):
                        at = np.intp(i) * X.row_step + first
                        prefetch(X.flat, (at + 3 * LANES,))
                        x, b = difference(load(X.flat, (at,)), center), np.uintp(a)
                        s0 = multiply_add(vectors[i, b], x, s0)
                        s1 = multiply_add(vectors[i, b + np.uintp(1)], x, s1)
                        s2 = multiply_add(vectors[i, b + np.uintp(2)], x, s2)
                        s3 = multiply_add(vectors[i, b + np.uintp(3)], x, s3)
                    store(out, (a, first), s0)
                    store(out, (a + 1, first), s1)
                    store(out, (a + 2, first), s2)
                    store(out, (a + 3, first), s3)


@kernel
def _transpose_times(
    X: Strided, shift: FloatArray, vectors: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set ``out[:, start:stop]`` to that part of ``vectors @ S``, two columns by four vectors."""
    n, step = vectors.shape[1], X.row_step
    for j0 in range(start, stop, 2):
        j1 = min(j0 + 1, stop - 1)
        x0, x1 = X.flat[j0 * X.column_step :], X.flat[j1 * X.column_step :]
        c0, c1 = shift[j0], shift[j1]
        for a in range(0, len(out), 4):
            s0 = s1 = s2 = s3 = t0 = t1 = t2 = t3 = 0.0
            for i in range(n):
                u, v = (
                    difference(x0[np.uintp(i * step)], c0),
                    difference(x1[np.uintp(i * step)], c1),
                )
                z0, z1 = vectors[a, i], vectors[a + 1, i]
                z2, z3 = vectors[a + 2, i], vectors[a + 3, i]
                s0, s1, s2, s3 = s0 + u * z0, s1 + u * z1, s2 + u * z2, s3 + u * z3
                t0, t1, t2, t3 = t0 + v * z0, t1 + v * z1, t2 + v * z2, t3 + v * z3
            out[a, j0], out[a + 1, j0], out[a + 2, j0], out[a + 3, j0] = s0, s1, s2, s3
            out[a, j1], out[a + 1, j1], out[a + 2, j1], out[a + 3, j1] = t0, t1, t2, t3
