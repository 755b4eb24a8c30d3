"""How far a vector must move to change its correlations with some columns."""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix

_MOST_ENTRIES = 50_000_000
_GRAM_RESOLVES = 1e-8  # Eigenvalues below this share of the largest need the rows themselves.


@dataclass(frozen=True)
class Whitener:
    """A matrix B such that changing the correlations by c takes a move of length ``|B c|``."""

    matrix: FloatArray
    independent: bool
    """Whether the columns are independent, so that any change at all can be made."""


def whitener(data: DataMatrix, columns: IndexArray) -> Whitener | None:
    """Return the whitener of some columns of Z, or None if they are too many to decompose."""
    count = len(columns)
    if count * min(count, data.rows.n_rows) > _MOST_ENTRIES:
        return None
    if count < data.rows.n_rows:
        squares, vectors = np.linalg.eigh(data.gram_of(columns))
        if squares[0] > _GRAM_RESOLVES * squares[-1]:
            return Whitener((vectors / np.sqrt(squares)).T, independent=True)
    triangles = data.rows.sum(lambda block: [_triangle(data, block, columns)])
    _, lengths, directions = np.linalg.svd(np.vstack(triangles), full_matrices=False)
    # A direction is empty if it is no longer than the rounding of the values that form it.
    sizes = 1 + np.abs(data.shift[columns] + data.remainder[columns]) * data.factor[columns]
    real = lengths > 8 * EPSILON * (np.abs(directions) @ sizes + lengths[0])
    return Whitener(directions[real] / lengths[real, None], independent=real.sum() == count)


def _triangle(data: DataMatrix, block: Block, columns: IndexArray) -> FloatArray:
    """Return the R of the QR decomposition of one block's weighted part of ``Z[:, columns]``."""
    triangle: FloatArray = np.empty((0, len(columns)))
    height = max(2 * len(columns), 4096)
    for top in range(0, len(block.kept), height):
        rows = block.kept[top : top + height]
        tile = block.dense(rows, columns, data.shift[: data.n_columns]) - data.remainder[columns]
        tile *= np.sqrt(block.weights[rows] / data.weight)[:, None] * data.factor[columns]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, tile]), mode="r"))
    return triangle
