"""Rows in a NumPy array, read in place whatever its order, strides or type."""

import functools
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.lanes import LANES
from tightfit.core.matrix import gram, strided
from tightfit.core.matrix.block import FEW_VECTORS, Block, Scaling, middle_value
from tightfit.core.matrix.quadratic import DensePanel, Quadratic
from tightfit.core.matrix.strided import Strided

_TILE = 500_000  # Values in a temporary copy, which should stay in cache.
_MOST_BLOCKS = 16


def readable(X: AnyArray) -> AnyArray:
    """Return X itself if kernels can read it, and otherwise a float64 copy."""
    compiles = X.dtype.isnative and X.dtype.char not in "eg"
    # Each type compiles the kernels again, which a small copy avoids.
    worthwhile = X.dtype == np.float64 or X.size > _TILE
    regular = X.flags.aligned and all(step >= 0 and step % X.itemsize == 0 for step in X.strides)
    return X if compiles and worthwhile and regular else X.astype(np.float64)


class DenseBlock(Block):
    """Rows in an array that ``readable`` has passed."""

    @functools.cached_property
    def storage(self) -> Strided:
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
        return [self._part(self.X[cut], cut) for cut in cuts]

    def thinned(self, step: int) -> Self:
        """Return a view of one row in ``step``."""
        return self._part(self.X[::step], slice(None, None, step))

    def narrowed(self, columns: IndexArray, shift: FloatArray, kind: type) -> Self:
        out: AnyArray = np.empty((len(self.kept), len(columns)), kind)
        task = functools.partial(strided.pick, self.storage, self.kept, columns, shift, out)
        threads.run_ranges(task, len(out), 4 * out.size)
        return self._part(out, self.kept)

    def _part(self, X: AnyArray, rows: slice | IndexArray) -> Self:
        offsets = None if self.offsets is None else self.offsets[rows]
        return type(self)(X, self.targets[rows], np.ascontiguousarray(self.weights[rows]), offsets)

    def typical_values(self) -> FloatArray:
        return middle_value(self.X, self.kept)

    def sums(self, shift: FloatArray) -> FloatArray:
        out = np.zeros((2, len(shift)))
        task = functools.partial(strided.sums, self.storage, shift, self.weights, out)
        threads.run_ranges(task, len(shift), self.n_values)
        return out

    def products(
        self,
        columns: IndexArray,
        shift: FloatArray,
        extra: FloatArray,
        skip: int = 0,
        kind: type = np.float64,
    ) -> FloatArray:
        if not (extra.flags.c_contiguous and extra.flags.writeable):
            extra = extra.copy()  # Each layout would compile the kernel again.
        source = gram.Source(
            self.storage, np.ascontiguousarray(columns), shift, extra, self.weights
        )
        return gram.products(source, self.kept, skip, kind)

    def times(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        out = np.zeros((len(self.weights), coefs.shape[1]))
        task = functools.partial(strided.times, self.storage, self.kept, columns, shift, coefs, out)
        threads.run_ranges(task, len(self.kept), 4 * len(self.kept) * len(columns))
        return out

    def transpose_times(self, shift: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
        out = np.empty((-(-count // 4) * 4, len(shift)))
        X, work = self.storage, self.n_values * len(out) / 4
        groups = len(shift) // LANES if X.column_step == 1 else 0
        if groups:
            task = functools.partial(strided.transpose_times_by_rows, X, shift, vectors, out)
            threads.run_ranges(lambda a, b: task(a * LANES, b * LANES), groups, work)
        if left := len(shift) - (done := groups * LANES):
            task = functools.partial(strided.transpose_times, X, shift, vectors.T.copy(), out)
            threads.run_ranges(
                lambda a, b: task(done + a, done + b), left, work * left / len(shift)
            )
        return out[:count]

    def apply(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        if not self._goes_by_rows(columns, coefs):
            return super().apply(columns, shift, coefs)
        everywhere = np.zeros((len(coefs), len(shift)))
        everywhere[:, columns] = coefs
        out = np.empty((len(coefs), len(self.weights)))
        task = functools.partial(strided.apply_by_rows, self.storage, shift, everywhere, out)
        threads.run_ranges(task, len(self.weights), self.n_values)
        return out

    def apply_transposed(
        self, columns: IndexArray, shift: FloatArray, vectors: FloatArray
    ) -> FloatArray:
        if not self._goes_by_rows(columns, vectors):
            return super().apply_transposed(columns, shift, vectors)
        out = np.zeros((len(vectors), len(shift)))
        task = functools.partial(
            strided.apply_transposed_by_rows, self.storage, shift, vectors, out
        )
        threads.run_ranges(task, len(shift), self.n_values)
        return out.take(columns, axis=1)

    def _goes_by_rows(self, columns: IndexArray, vectors: FloatArray) -> bool:
        """Say whether reading whole rows beats picking out the columns."""
        many = 16 * len(columns) > self.X.shape[1]
        return many and self.storage.column_step == 1 and len(vectors) <= FEW_VECTORS

    def row_products(self, shift: FloatArray, factor: FloatArray) -> FloatArray:
        count = len(self.kept)
        out = np.zeros((count, count))
        for columns in _chunks(np.arange(len(shift)), max(_TILE // count, count // 2)):
            tile = self.dense(self.kept, columns, shift)
            tile *= factor[columns]
            turned = DenseBlock(tile.T, np.empty((len(columns), 0)), np.ones(len(columns)))
            out += turned.products(np.arange(count), np.zeros(count), turned.targets)
        return out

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
        task = functools.partial(
            strided.gather, self.storage, rows, places, columns, scaling, roots, out
        )
        threads.run_ranges(task, len(places), 4 * len(rows) * len(places))


def _chunks(rows: IndexArray, most: int) -> list[IndexArray]:
    count = -(-len(rows) // most)
    return [rows[len(rows) * i // count : len(rows) * (i + 1) // count] for i in range(count)]
