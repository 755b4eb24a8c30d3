"""A likelihood on a working set, laid out so that its many passes are cheap."""

import functools
import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.dense import DenseBlock
from tightfit.core.matrix.sparse import Compressed
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.losses.remembered import Remembered
from tightfit.regression.solver.newton import guides, passes

_FREE_COPY = 4_000_000  # Values that may be copied whatever the size of X.
_TILE = 24_000  # Values that stay in the second level of cache.
_WORTH_SINGLE = 100_000
_WORTH_THREADS = 400_000
_WORTH_TRANSPOSING = 1_000_000
_LIGHT = 0.2  # Rows below this share of the mean curvature are sampled, however few the rows.


class Point(NamedTuple):
    """Coefficients, their loss and correlations, and the rows' mean curvature."""

    coef: FloatArray
    loss: float
    correlations: FloatArray
    curvature: float


class Restriction:
    """The loss in some sorted variables, which include every intercept.

    Unless ``exact``, a large dense copy that ``may_round`` is in float32. That moves the answer by
    much less than the default ``tol``, and halves the time of each pass and each Hessian.
    """

    def __init__(
        self,
        loss: Likelihood,
        variables: IndexArray,
        exact: bool = True,
        copy: bool = True,
        may_round: bool = True,
    ) -> None:
        rows, outputs = loss.data.rows, loss.n_outputs
        columns, places = loss.distinct(variables)
        size = rows.n_rows * len(columns)
        copy &= not rows.is_partitioned
        if rows.is_sparse:
            copy &= len(columns) < rows.n_columns
        else:
            copy &= size <= max(rows.n_values // 3, _FREE_COPY)
        # The first, small sets of a large matrix follow suit, which spares compiling both types.
        large = size > _WORTH_SINGLE or (rows.n_values > _FREE_COPY and size > 0)
        self.single = copy and large and may_round and not (exact or rows.is_sparse)
        self.single = self.single and guides.fits_single(loss.data, columns)
        if copy and not (self.single or rows.is_sparse) and size == rows.n_values:
            copy = not (rows.whole.X.flags.c_contiguous and rows.whole.X.dtype == np.float64)
        self._copied = copy and len(columns) > 0
        if self._copied:
            data = loss.data.narrowed(columns, np.float32 if self.single else np.float64)
            loss, variables = Likelihood(data, loss.family), places
        self.loss, self.variables = loss, variables
        self._columns = loss.columns[variables]
        self._edges = np.append(0, np.searchsorted(variables, loss.intercepts) + 1)
        stored, width = loss.data.rows.n_values, loss.data.n_columns
        self.n_values = stored * len(variables) // (width + 1)
        """The products in one pass."""
        # Outputs that use the same columns gain more from sharing a read than from one call.
        shared = outputs > 2 and 2 * len(variables) > outputs * len(columns) and stored > 100_000
        self._by_rows = 8 * len(columns) >= width
        if rows.is_sparse:  # Rows are read once, and by several threads, but must be laid out.
            whole = not (self._copied or rows.is_partitioned or shared)
            self._by_rows = whole and stored > _WORTH_TRANSPOSING
        self._by_columns = rows.is_sparse and not (shared or self._by_rows)
        self._height = max(_TILE * rows.n_rows // max(stored, 1) // 32, 1) * 32
        self.may_be_rough = not (exact or rows.is_partitioned) and self.n_values > _WORTH_SINGLE
        """Whether a Hessian gains from float32, or from reading only a sample of the rows."""
        dense = self.may_be_rough and not rows.is_sparse
        self.may_be_single = self.single or (
            dense and guides.fits_single(loss.data, loss.distinct(variables)[0])
        )
        """Whether a Hessian may be in float32."""

    @property
    def dense_cost(self) -> float:
        """The nanoseconds of an exact Hessian from dense tiles."""
        m = len(self.variables)
        return self.loss.data.rows.n_rows * m * (m / 50 + 2)

    @property
    def sparse_cost(self) -> float:
        """The nanoseconds of a Hessian from sparse products, one for each pair of classes."""
        rows, outputs = self.loss.data.rows, self.loss.n_outputs
        if not rows.is_sparse or (rows.is_partitioned and outputs > 1):
            return math.inf
        values = rows.n_values if outputs > 1 else self.n_values
        each = values * (4 + values / rows.n_rows / 2) + (outputs > 1) * 8 * rows.n_columns**2
        return max(math.comb(outputs, 2), 1) * each

    @property
    def sampled_rows(self) -> int:
        """The most rows that a rough Hessian reads: as many as cost two dense passes, if enough."""
        m, rows = len(self.variables), self.loss.data.rows
        enough = min(max(50 * self.n_values // m**2, 15 * m), 200 * m)
        return rows.n_rows if rows.is_sparse else min(rows.n_rows, enough)

    def at(self, coef: FloatArray) -> Point:
        """Make one pass."""
        if self.loss.has_free_hessians:
            found = self.loss.expand(self.variables, coef)
            return Point(coef, found.loss, found.correlations, found.curvature)
        sums = self.loss.data.rows.sum(lambda block: self._of_block(block, coef))
        return Point(coef, sums[-2], sums[:-2], sums[-1])

    def layout(self, block: Block) -> passes.Layout | None:
        """Return a block as a kernel reads it, if one can. Each thread needs its own."""
        loss, X, n = self.loss, block.storage, len(block.weights)
        offsets = passes.NO_OFFSETS if block.offsets is None else block.offsets
        shared = loss.responses(block), offsets, loss.data.scaling
        if self._by_columns:
            return passes.ByColumns(X, *shared, self._columns, self._edges)
        if not self._by_rows or (isinstance(block, DenseBlock) and X.column_step != 1):
            return None
        scratch = np.empty((loss.n_outputs + 2, min(self._height, n)))
        tile = loss.family(scratch[2:], scratch[0], scratch[1])
        X = X if isinstance(block, DenseBlock) else self._rows
        return passes.ByRows(X, *shared, self.variables, tile, 0, n)

    def _of_block(self, block: Block, coef: FloatArray) -> FloatArray:
        loss, layout = self.loss, self.layout(block)
        if layout is None:
            values = loss.row_values(block, self.variables, coef[None])
            pulls = loss.pulls(block, self.variables, values.residuals[0])
            return np.concatenate([pulls, values.losses, values.bends])
        n, work = len(block.weights), self.n_values + 8 * block.targets.size
        alone = not loss.data.rows.is_partitioned and block is loss.data.rows.whole
        count = min(work // _WORTH_THREADS, 2 + work // 20_000_000 * 2, n // self._height)
        if count < 2 or not (alone and isinstance(layout, passes.ByRows)):
            return passes.make_pass(layout, coef)

        def of_rows(span: tuple[int, int]) -> FloatArray:
            own = self.layout(block)
            assert isinstance(own, passes.ByRows)
            return passes.make_pass(own._replace(first=span[0], last=span[1]), coef)

        parts = threads.run(of_rows, list(pairwise(n * k // count for k in range(count + 1))))
        return sum(parts[1:], parts[0])

    def hessian(self, coef: FloatArray, single: bool, sampled: bool) -> tuple[AnyArray, float]:
        """Return the Hessian over the rows' mean curvature, and that curvature.

        Where that saves time, it is in float32 if ``single``, and of some rows if ``sampled``.
        """
        loss, rows = self.loss, self.loss.data.rows
        if rows.is_partitioned or (rows.is_sparse and self.dense_cost < self.sparse_cost):
            if isinstance(loss, Remembered):
                found = loss.roughly(self.variables, coef)
            else:
                found = loss.expand(self.variables, coef, self.variables)
            mean = max(found.curvature, 1e-200)
            return np.divide(found.hessian, mean, order="C"), mean
        values = loss.row_values(rows.whole, self.variables, coef[None])
        mean, share = max(values.bends[0], 1e-200), rows.n_rows / self.sampled_rows
        curvature, weights = values.curvatures[0] / mean, loss.responses(rows.whole).weights / mean
        terms = self.variables, curvature, weights, (share if share > 1 else _LIGHT) * sampled
        if rows.is_sparse:
            return guides.sparse_hessian(loss.data, self._rows, *terms), mean
        return guides.dense_hessian(loss.data, *terms, np.float32 if single else np.float64), mean

    @functools.cached_property
    def _rows(self) -> Compressed:
        return guides.by_rows(self.loss.data)

    def operator(self, coef: FloatArray) -> tuple[Callable[[FloatArray], FloatArray], FloatArray]:
        """Return a function that multiplies by the Hessian, and the Hessian's diagonal."""
        loss, variables, data = self.loss, self.variables, self.loss.data
        kept: dict[Block, tuple[FloatArray, FloatArray | None]] = {}

        def curvatures(block: Block) -> tuple[FloatArray, FloatArray | None]:
            c = loss.row_values(block, variables, coef[None]).curvatures[0]
            shares = c / np.maximum(loss.responses(block).weights, 1e-300) if len(c) > 1 else None
            return c, shares

        def diagonal(block: Block) -> FloatArray:
            c, shares = kept[block] = curvatures(block)
            table = np.empty((len(c), data.n_columns + 1))
            shift, remainder, factor = data.scaling
            for k, own in enumerate(c if shares is None else c * (1 - shares)):
                (first, second), total = block.reweighted(own).sums(shift), own.sum()
                table[k, :-1] = (second - remainder * (2 * first - remainder * total)) * factor**2
                table[k, -1] = total
            return table.ravel()[variables]

        def product(block: Block, vector: FloatArray) -> FloatArray:
            c, shares = kept.get(block) or curvatures(block)  # A worker keeps nothing.
            moves = loss.predictors(block, variables, vector[None])[0]
            if shares is not None:
                moves -= (shares * moves).sum(axis=0)
            moves *= c
            return loss.pulls(block, variables, moves)

        squares = np.maximum(data.rows.sum(diagonal), 0.0)
        return lambda vector: data.rows.sum(lambda block: product(block, vector)), squares
