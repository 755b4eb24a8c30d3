"""A likelihood on a working set, laid out so that its many passes are cheap."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.dense import DenseBlock
from tightfit.core.matrix.sparse import Compressed
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.losses.remembered import Remembered
from tightfit.regression.solver.newton import guides, passes

_FREE_COPY = 4_000_000  # Values that may be copied whatever the size of X.
_TILE = 24_000  # Values that stay in the second level of cache.
_WORTH_SINGLE = 100_000


class Point(NamedTuple):
    """Coefficients, their loss and correlations, and the rows' mean curvature."""

    coef: FloatArray
    loss: float
    correlations: FloatArray
    curvature: float


class Restriction:
    """The loss in some sorted variables, which include every intercept.

    Unless ``exact``, a large dense copy is in float32. That moves the answer by much less than the
    default ``tol``, and halves the time of each pass and each Hessian.
    """

    def __init__(
        self, loss: Likelihood, variables: IndexArray, exact: bool = True, copy: bool = True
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
        self.single = copy and large and not (exact or rows.is_sparse)
        self.single = self.single and guides.fits_single(loss.data, columns)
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
        self._by_columns, self._by_rows = rows.is_sparse and not shared, 8 * len(columns) >= width
        self._height = max(_TILE // width // 32, 1) * 32
        self.may_sample = self._copied and not exact and stored > _WORTH_SINGLE
        """Whether a Hessian gains from reading only a sample of the light rows."""
        self.is_compact = not rows.is_partitioned and len(loss.data.rows.whole.split()) == 1
        """Whether the rows are one block that a kernel can read."""

    def at(self, coef: FloatArray) -> Point:
        """Make one pass."""
        if self.loss.has_free_hessians:
            found = self.loss.expand(self.variables, coef)
            return Point(coef, found.loss, found.correlations, found.curvature)
        sums = self.loss.data.rows.sum(lambda block: self._of_block(block, coef))
        return Point(coef, sums[-2], sums[:-2], sums[-1])

    def layout(self, block: Block) -> passes.Layout | None:
        """Return a block as a kernel reads it, if one can. Each thread needs its own."""
        loss, X = self.loss, block.storage
        offsets = passes.NO_OFFSETS if block.offsets is None else block.offsets
        shared = X, loss.responses(block), offsets, loss.data.scaling
        if self._by_columns:
            return passes.ByColumns(*shared, self._columns, self._edges)
        if self._by_rows and isinstance(block, DenseBlock) and X.column_step == 1:
            scratch = np.empty((loss.n_outputs + 2, min(self._height, len(block.weights))))
            tile = loss.family(scratch[2:], scratch[0], scratch[1])
            return passes.ByRows(*shared, self.variables, tile)
        return None

    def _of_block(self, block: Block, coef: FloatArray) -> FloatArray:
        if (layout := self.layout(block)) is not None:
            return passes.make_pass(layout, coef)
        loss = self.loss
        values = loss.row_values(block, self.variables, coef[None])
        pulls = loss.pulls(block, self.variables, values.residuals[0])
        return np.concatenate([pulls, values.losses, values.bends])

    def hessian(self, coef: FloatArray, light: float) -> tuple[FloatArray, float]:
        """Return the Hessian over the rows' mean curvature, and that curvature."""
        loss, rows = self.loss, self.loss.data.rows
        if not self._copied or (rows.is_sparse and loss.n_outputs > 1):
            if isinstance(loss, Remembered):
                found = loss.roughly(self.variables, coef)
            else:
                found = loss.expand(self.variables, coef, self.variables)
            mean = max(found.curvature, 1e-200)
            return np.divide(found.hessian, mean, order="C"), mean
        values = loss.row_values(rows.whole, self.variables, coef[None])
        mean = max(values.bends[0], 1e-200)
        curvature, weights = values.curvatures[0] / mean, loss.responses(rows.whole).weights / mean
        if rows.is_sparse:
            return guides.sparse_hessian(loss.data, self._rows, curvature[0], light), mean
        return guides.dense_hessian(loss.data, self.variables, curvature, weights, light), mean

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
