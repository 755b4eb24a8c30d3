"""A likelihood on a working set, laid out so that its many passes are cheap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.block import Block, Scaling
from tightfit.core.matrix.vectors import accumulate, correlate
from tightfit.regression.losses.family import Family, bends, derivatives
from tightfit.regression.losses.likelihood import Likelihood

_FREE_COPY = 4_000_000  # Values that may be copied whatever the size of X.
_NO_OFFSETS = np.zeros((0, 0))


class Point(NamedTuple):
    """Coefficients, their loss and correlations, and the rows' mean curvature."""

    coef: FloatArray
    loss: float
    correlations: FloatArray
    curvature: float


class Restriction:
    """The loss in some sorted variables, which include every intercept."""

    def __init__(self, loss: Likelihood, variables: IndexArray) -> None:
        rows, outputs = loss.data.rows, loss.n_outputs
        columns, places = loss.distinct(variables)
        if rows.is_sparse:
            copies = len(columns) < rows.n_columns
        else:
            copies = rows.n_rows * len(columns) <= max(rows.whole.n_values // 3, _FREE_COPY)
        if copies and len(columns):
            loss, variables = Likelihood(loss.data.narrowed(columns), loss.family), places
        self.loss, self.variables = loss, variables
        self._columns = loss.columns[variables]
        self._edges = np.append(0, np.searchsorted(variables, loss.intercepts) + 1)
        stored = loss.data.rows.whole.n_values
        self.n_values = stored * len(variables) // (loss.data.n_columns + 1)
        """The products in one pass."""
        # Outputs that use the same columns gain more from sharing a read than from one call.
        shared = outputs > 2 and 2 * len(variables) > outputs * len(columns) and stored > 100_000
        self._fused = (copies or rows.is_sparse) and not shared

    def at(self, coef: FloatArray) -> Point:
        """Make one pass."""
        if not self._fused:
            found = self.loss.expand(self.variables, coef)
            return Point(coef, found.loss, found.correlations, found.curvature)
        loss = self.loss

        def of_block(block: Block) -> FloatArray:
            offsets = _NO_OFFSETS if block.offsets is None else block.offsets
            layout = loss.data.scaling, self._columns, self._edges
            return _expand(block.storage, loss.responses(block), offsets, *layout, coef)

        sums = loss.data.rows.sum(of_block)
        return Point(coef, sums[-2], sums[:-2], sums[-1])

    def hessian(self, coef: FloatArray) -> tuple[FloatArray, float]:
        """Return the Hessian and the rows' mean curvature."""
        found = self.loss.expand(self.variables, coef, self.variables)
        return found.hessian, found.curvature

    def operator(self, coef: FloatArray) -> tuple[Callable[[FloatArray], FloatArray], FloatArray]:
        """Return a function that multiplies by the Hessian, and the Hessian's diagonal."""
        loss, variables, data = self.loss, self.variables, self.loss.data
        kept: dict[Block, tuple[FloatArray, FloatArray | None]] = {}

        def diagonal(block: Block) -> FloatArray:
            c = loss.row_values(block, variables, coef[None]).curvatures[0]
            shares = c / np.maximum(loss.responses(block).weights, 1e-300) if len(c) > 1 else None
            kept[block], table = (c, shares), np.empty((len(c), data.n_columns + 1))
            shift, remainder, factor = data.scaling
            for k, own in enumerate(c if shares is None else c * (1 - shares)):
                (first, second), total = block.reweighted(own).sums(shift), own.sum()
                table[k, :-1] = (second - remainder * (2 * first - remainder * total)) * factor**2
                table[k, -1] = total
            return table.ravel()[variables]

        def product(block: Block, vector: FloatArray) -> FloatArray:
            (c, shares), moves = kept[block], loss.predictors(block, variables, vector[None])[0]
            if shares is not None:
                moves -= (shares * moves).sum(axis=0)
            moves *= c
            return loss.pulls(block, variables, moves)

        squares = np.maximum(data.rows.sum(diagonal), 0.0)
        return lambda vector: data.rows.sum(lambda block: product(block, vector)), squares


@kernel
def _expand(
    X: Any,
    rows: Family,
    offsets: FloatArray,
    scaling: Scaling,
    columns: IndexArray,
    edges: IndexArray,
    coef: FloatArray,
) -> FloatArray:
    """Return a block's correlations, loss and curvature. Each output ends on its intercept."""
    (outputs, n), (shift, remainder, factor) = rows.y.shape, scaling
    out, values = np.empty(len(coef) + 2), np.empty((3, outputs, n))
    predictor, residual, curvature = values[0], values[1], values[2]
    for k in range(outputs):
        first, last = edges[k], edges[k + 1] - 1
        level = coef[last]
        for v in range(first, last):
            out[v] = coef[v] * factor[columns[v]]
            level -= out[v] * remainder[columns[v]]
        for i in range(n):
            predictor[k, i] = level
        for i in range(len(offsets)):
            predictor[k, i] += offsets[i, k]
        accumulate(X, columns[first:last], shift, out[first:last], predictor[k])
    out[-2] = max(derivatives(rows, predictor, residual, curvature), 0.0)
    out[-1] = bends(rows, curvature)[0]
    for k in range(outputs):
        first, last = edges[k], edges[k + 1] - 1
        total = 0.0
        for i in range(n):
            total += residual[k, i]
        correlate(X, columns[first:last], shift, residual[k], out[first:last])
        for v in range(first, last):
            out[v] = (out[v] - total * remainder[columns[v]]) * factor[columns[v]]
        out[last] = total
    return out
