"""Plain least squares, to as many digits as the data hold."""

import numpy as np
from scipy import linalg

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import Whitener
from tightfit.core.matrix.standardized import DataMatrix

_WELL_CONDITIONED = 1e4  # Up to here the normal equations keep twelve digits.
_PLAIN_RESIDUALS = 1e7  # Up to here, and on large data, float64 residuals refine far enough.
_MOST_REFINEMENTS = 8
_HEIGHT = 2048
_HEAD_BITS = 19  # Two heads multiply exactly, and 2^15 such products add exactly.


def least_squares(
    data: DataMatrix, target: int, columns: IndexArray, white: Whitener, correlations: FloatArray
) -> FloatArray:
    """Return the coefficients on ``Z[:, columns]``: of all best ones, the shortest in X's units."""
    coef = white.solve(correlations)
    if white.condition > _WELL_CONDITIONED:
        coef = _refined(data, target, columns, white, coef)
    return coef if white.independent else _shortest(coef, white, data.scale[columns])


def _refined(
    data: DataMatrix, target: int, columns: IndexArray, white: Whitener, coef: FloatArray
) -> FloatArray:
    exactly = white.condition > _PLAIN_RESIDUALS or data.rows.n_values < 100_000
    before = np.inf
    for _ in range(_MOST_REFINEMENTS):

        def of_block(block: Block, coef: FloatArray = coef) -> FloatArray:
            if exactly:
                return _exact_correlations(data, block, target, columns, coef)
            residuals = data.target(block, target) - data.predictors(block, columns, coef[None])
            return data.pulls(block, columns, residuals * block.weights)[0]

        step = white.solve(data.rows.sum(of_block) / data.weight)
        if not (size := np.abs(step).max()) < before / 2:
            break
        coef, before = coef + step, size
        if size * min(white.condition * EPSILON, 1.0) <= 1e-15 * np.abs(coef).max():
            break
    return coef


def _exact_correlations(
    data: DataMatrix, block: Block, target: int, columns: IndexArray, coef: FloatArray
) -> FloatArray:
    """Return a block's summed correlations, with six more digits than float64 products keep."""
    p = data.n_columns
    powers = 2.0 ** np.rint(np.log2(data.scale[columns]))  # Scaling by these rounds nothing.
    slopes, remainder = coef / data.scale[columns], data.remainder[columns]
    level = data.remainder[p + target] - slopes @ remainder
    sums, total = np.zeros((2, len(columns))), 0.0
    for top in range(0, len(block.kept), _HEIGHT):
        threads.checkpoint()
        rows = block.kept[top : top + _HEIGHT]
        tile = block.dense(rows, columns, data.scaling.shift) / powers
        head, tail = _product(tile, slopes * powers)
        residuals = ((block.targets[rows, target] - data.shift[p + target] - head) - level) - tail
        residuals *= block.weights[rows]
        sums += _product(tile.T, residuals)
        total += sum(part.sum() for part in _split(residuals))
    return (sums.sum(axis=0) * powers - total * remainder) / data.scale[columns]


def _split(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Split each row into a head, on a coarse grid that the row shares, and the rest."""
    largest = np.abs(values).max(axis=-1, keepdims=True)
    grid = np.ldexp(1.0, np.frexp(largest)[1] + 53 - _HEAD_BITS)
    head = (values + grid) - grid
    return head, values - head


def _product(matrix: FloatArray, vector: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return ``matrix @ vector`` as an exact part and a small rest (Ozaki and others, 2012)."""
    (head, tail), (first, rest) = _split(matrix), _split(vector)
    return head @ first, head @ rest + tail @ vector


def _shortest(coef: FloatArray, white: Whitener, scale: FloatArray) -> FloatArray:
    """Move along the empty directions to the least norm of ``coef / scale``."""
    involved, kept = white.dependence()
    if not len(kept):
        return coef
    order = np.argsort(-scale[involved], kind="stable")  # Then QR keeps the small rows' digits.
    involved, kept = involved[order], kept[:, order]
    basis, triangle, pivots = linalg.qr((kept * scale[involved]).T, mode="economic", pivoting=True)
    held = linalg.solve_triangular(triangle, (kept @ coef[involved])[pivots], trans="T")
    shortest = coef.copy()
    shortest[involved] = basis @ held * scale[involved]
    return shortest
