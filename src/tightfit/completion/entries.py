"""The known entries of a matrix, and the products that the solvers need of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from scipy import sparse

from tightfit.completion import kernels
from tightfit.completion.row_descent import Rule, improve_rows
from tightfit.completion.vectors import LINE
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, BoolArray, FloatArray, IndexArray

Result = TypeVar("Result")

CHUNK = 1 << 20  # Entries that NumPy handles at once, where a whole temporary would be large.
_SERIAL_WORK, _TASK_WORK = 7e6, 3e7  # In entries times factor columns.
_FETCH = 24  # Reaching an entry costs as much as so many factor columns.
_MOST_SUMS = 16


def aligned(matrix: AnyArray, dtype: Any) -> AnyArray:
    """Return a copy that kernels can read: padded with zero columns, and on a cache line."""
    lanes = LINE // np.dtype(dtype).itemsize
    rows, width = len(matrix), max(-(-matrix.shape[1] // lanes), 1) * lanes
    memory = np.zeros(rows * width + lanes, dtype)
    skip = -memory.ctypes.data % LINE // memory.itemsize
    out = memory[skip : skip + rows * width].reshape(rows, width)
    out[:, : matrix.shape[1]] = matrix
    return out


def dot(first: AnyArray, second: AnyArray) -> float:
    """Return the inner product of two vectors. In float32, only short runs are summed as such."""
    if not isinstance(first, np.ndarray):  # They are on a cluster.
        return first.dot(second)
    run = CHUNK if first.dtype == second.dtype == np.float64 else 1 << 15
    parts = (slice(start, start + run) for start in range(0, len(first), run))
    return sum(float(first[part] @ second[part]) for part in parts)


@dataclass(frozen=True)
class Entries:
    """Entries by rows. A cell may occur several times; as a matrix R, it then holds their sum."""

    starts: IndexArray
    columns: AnyArray
    values: AnyArray
    n_columns: int
    _known_ranges: dict[int, list[tuple[int, int]]] = field(default_factory=dict, repr=False)

    @classmethod
    def gather(
        cls, rows: AnyArray, columns: AnyArray, values: AnyArray, shape: tuple[int, int]
    ) -> Self:
        """Sort entries by row, stably, into float64. ``rows`` and ``columns`` are uint32."""
        self = cls._empty(rows, shape, np.float64)
        places = self.starts.copy()
        for start in range(0, len(rows), CHUNK):
            part = slice(start, start + CHUNK)
            numbers = values[part].astype(float)
            kernels.deal(rows[part], columns[part], numbers, places, self.columns, self.values)
        return self

    @classmethod
    def of_sparse(cls, matrix: Any) -> Self:
        """Take any of SciPy's sparse matrices, with each cell once, and leave it as it is."""
        rows = sparse.csr_array(matrix, dtype=float)
        if not rows.has_canonical_format:
            (rows := rows.copy()).sum_duplicates()
        columns = np.require(rows.indices, np.int32, ["C", "W"]).view(np.uint32)
        values = np.require(rows.data, float, ["C", "W"])
        return cls(rows.indptr.astype(np.intp), columns, values, rows.shape[1])

    @classmethod
    def _empty(cls, rows: AnyArray, shape: tuple[int, int], dtype: Any) -> Self:
        starts = np.zeros(shape[0] + 1, np.intp)
        kernels.count_keys(rows, starts[1:])
        return cls(starts.cumsum(), np.empty_like(rows), np.empty(len(rows), dtype), shape[1])

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.n_columns

    @cached_property
    def counts(self) -> IndexArray:
        """The number of entries in each row."""
        return np.diff(self.starts)

    def column_counts(self) -> IndexArray:
        """Return the number of entries in each column."""
        counts = np.zeros(self.n_columns, np.intp)
        kernels.count_keys(self.columns, counts)
        return counts

    def squares(self) -> float:
        """Return the sum of the squared values."""
        return dot(self.values, self.values)

    def holding(self, values: AnyArray) -> Self:
        """Return the same cells with other values."""
        return replace(self, values=values)

    def in_precision(self, dtype: Any) -> Self:
        """Return the same entries as float32 or float64, without a copy if they already are."""
        return self.holding(self.values.astype(dtype, copy=False))

    def compacted(self) -> Self:
        """Return the same entries as float32, if that loses nothing."""
        narrow = self.in_precision(np.float32)
        same = all((narrow.values[part] == self.values[part]).all() for *_, part in self.chunks())
        return narrow if same else self

    def rows(self, first: int = 0, last: int | None = None) -> AnyArray:
        """Return the row of each entry, for the rows from ``first`` up to ``last``."""
        counts = self.counts[first:last]
        return np.repeat(np.arange(first, first + len(counts), dtype=np.uint32), counts)

    def chunks(self) -> list[tuple[int, int, slice]]:
        """Return ranges of rows that hold about ``CHUNK`` entries, with the slice of those."""
        ranges = self._ranges(len(self) // CHUNK + 1)
        return [(a, b, slice(self.starts[a], self.starts[b])) for a, b in ranges]

    def select(self, chosen: BoolArray) -> Self:
        """Return some of the entries, in a matrix of the same shape."""
        starts = np.zeros_like(self.starts)
        for first, last, part in self.chunks():
            kernels.count_keys(self.rows(first, last)[chosen[part]], starts[1:])
        return type(self)(
            starts.cumsum(), self.columns[chosen], self.values[chosen], self.n_columns
        )

    def divided(self, choose: Callable[["Entries"], BoolArray]) -> tuple[Self, Self] | None:
        """Return the entries that ``choose`` leaves and those that it marks, if both have some."""
        chosen = choose(self)
        return (self.select(~chosen), self.select(chosen)) if 0 < chosen.sum() < len(self) else None

    def transposed(self) -> Self:
        """Return the same entries by columns."""
        out = self._empty(self.columns, self.shape[::-1], self.values.dtype)
        places = out.starts.copy()
        for first, last, part in self.chunks():
            rows, values = self.rows(first, last), self.values[part]
            kernels.deal(self.columns[part], rows, values, places, out.columns, out.values)
        return out

    def to_sparse(self) -> Any:
        """Return R as SciPy's CSR, which shares the memory."""
        starts = self.starts.astype(np.int32)
        return sparse.csr_array((self.values, self.columns.view(np.int32), starts), self.shape)

    def _ranges(self, parts: int) -> list[tuple[int, int]]:
        if parts == 1:
            return [(0, self.shape[0])]
        if parts not in self._known_ranges:
            cost = self.starts + 8 * np.arange(len(self.starts))  # A row costs some entries' work.
            cuts = np.unique(np.searchsorted(cost, np.linspace(0, cost[-1], parts + 1))).tolist()
            self._known_ranges[parts] = list(pairwise(cuts))
        return self._known_ranges[parts]

    def over_rows(
        self, function: Callable[[int, int], Result], width: float, most: int = 4096
    ) -> list[Result]:
        """Return ``function(first, last)`` for ranges of rows of equal work, run in threads.

        The ranges do not depend on the number of threads, so neither does a sum over them.
        """
        work = (len(self) + 8 * self.shape[0]) * (width + _FETCH)
        parts = 1 if work < _SERIAL_WORK else min(2 * int(work / _TASK_WORK + 1), most)
        return threads.run(lambda each: function(*each), self._ranges(parts))

    def sum_over_rows(
        self, add: Callable[[AnyArray, int, int], None], zeros: Callable[[], AnyArray], width: float
    ) -> AnyArray:
        """Return the total that ``add(total, first, last)`` builds up over all rows."""

        def part(first: int, last: int) -> AnyArray:
            add(total := zeros(), first, last)
            return total

        total, *others = self.over_rows(part, width, min(_MOST_SUMS, 2 + len(self) // CHUNK * 2))
        for other in others:
            total += other
        return total

    def predictions(self, P: AnyArray, Q: AnyArray, *effects: AnyArray) -> AnyArray:
        """Return PQ' at these cells for aligned P and Q, plus the rows' and columns' effects."""
        out = np.empty(len(self), P.dtype)
        by_row, by_column = effects or (out[:0], out[:0])
        arrays = self.starts, self.columns, P, Q, by_row, by_column, out
        self.over_rows(lambda *rows: kernels.predict_entries(*arrays, *rows), P.shape[1])
        return out

    def sum_of_squares(self, P: AnyArray, Q: AnyArray) -> float:
        """Return the sum of the squared predictions, without holding them all at once."""
        total = 0.0
        for first, last in self._ranges(len(self) // (8 * CHUNK) + 1):
            starts = self.starts[first : last + 1]
            part = slice(starts[0], starts[-1])
            block = Entries(
                starts - starts[0], self.columns[part], self.values[part], self.n_columns
            )
            predictions = block.predictions(P[first:last], Q)
            total += dot(predictions, predictions)
        return total

    def minus(self, predictions: AnyArray) -> Self:
        """Return the residual, which takes over the memory of ``predictions``."""
        return self.holding(np.subtract(self.values, predictions, out=predictions))

    def improve(
        self, factors: AnyArray, effects: AnyArray, other: tuple[AnyArray, ...], rule: Rule
    ) -> list[float]:
        """Do ``improve_rows`` for all rows, given the other side's factors, effects and squares."""
        theirs, levels, squares = other
        arrays = self.starts, self.columns, self.values, factors, theirs, effects, levels, squares
        width = factors.shape[1] * (1 + 2 * rule.steps)
        parts = self.over_rows(lambda *rows: improve_rows(*arrays, rule, *rows), width)
        return [sum(each) for each in zip(*parts, strict=True)]

    def row_sums(self, column_effects: FloatArray) -> FloatArray:
        """Return each row's sum and sum of squares, after taking off the columns' effects."""
        out = np.empty((self.shape[0], 2))
        arrays = self.starts, self.columns, self.values, column_effects, out
        self.over_rows(lambda *rows: kernels.sum_rows(*arrays, *rows), 6)
        return out

    def column_sums(self, row_effects: FloatArray) -> FloatArray:
        """Return each column's sum and sum of squares, after taking off the rows' effects."""
        arrays = self.starts, self.columns, self.values, row_effects
        return self.sum_over_rows(
            lambda *rest: kernels.sum_columns(*arrays, *rest),
            lambda: np.zeros((self.n_columns, 2)),
            6,
        )

    def times(self, block: AnyArray) -> FloatArray:
        """Return ``R @ block``, computed in the precision of the values."""
        Q = aligned(block, self.values.dtype)
        out = np.zeros((self.shape[0], Q.shape[1]), Q.dtype)
        arrays = self.starts, self.columns, self.values, Q, out, False
        self.over_rows(lambda *rows: kernels.multiply(*arrays, *rows), Q.shape[1])
        return out[:, : block.shape[1]].astype(np.float64, copy=False)

    def normal_times(self, block: AnyArray) -> FloatArray:
        """Return ``R.T @ R @ block``, computed in the precision of the values."""
        Q = aligned(block, self.values.dtype)
        arrays = self.starts, self.columns, self.values, Q
        total = self.sum_over_rows(
            lambda out, *rows: kernels.multiply(*arrays, out, True, *rows),
            lambda: aligned(np.broadcast_to(0.0, Q.shape), Q.dtype),
            2 * Q.shape[1],
        )
        return total[:, : block.shape[1]].astype(np.float64, copy=False)

    def gram(self) -> FloatArray:
        """Return ``R.T @ R`` as a dense matrix."""
        (m, n), products = self.shape, float(np.square(self.counts, dtype=float).sum())
        out = np.zeros((n, n))
        if m * n * n < 30 * products:  # BLAS on blocks of dense rows is then the faster.
            matrix, height = self.to_sparse(), max(CHUNK // n, 512)
            for start in range(0, m, height):
                block = matrix[start : start + height].toarray()
                with threads.lend_to_blas(block.size * n):
                    out += block.T @ block
            return out
        other = self.transposed()
        both = [(each.starts, each.columns, each.values) for each in (self, other)]
        width = 4 * products / len(self)
        other.over_rows(lambda *rows: kernels.gram_rows(both[0], both[1], out, *rows), width)
        return out
