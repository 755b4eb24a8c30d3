"""How far a vector must move to change its correlations with some columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix

MOST_ENTRIES = 50_000_000
_GRAM_RESOLVES = 1e-9  # A reciprocal condition number below this needs the rows themselves.
_REMEMBERED = 8
_TILE_ROWS = 4096


@dataclass(frozen=True)
class Whitener:
    """A matrix B such that changing the correlations by c takes a move of length ``|B c|``.

    For the Gram matrix G, ``B G B'`` is the identity.
    """

    matrix: FloatArray
    independent: bool
    """Whether the columns are independent, so that any change at all can be made."""
    condition: float
    """Roughly, the condition number of G without its empty directions."""

    def solve(self, correlations: FloatArray) -> FloatArray:
        """Return the shortest solution of ``G w = correlations``."""
        return (self.matrix @ correlations) @ self.matrix

    def root(self) -> FloatArray:
        """Return a matrix R, as wide as B and as high, with ``R'R = G``."""
        if self.independent:
            return np.asarray(np.linalg.inv(self.matrix).T, np.float64)
        return self.matrix / np.square(self.matrix).sum(axis=1)[:, None]  # Its rows are orthogonal.

    def dependence(self) -> tuple[IndexArray, FloatArray]:
        """Return the columns that depend on others, and orthonormal rows for what they do span."""
        if self.independent:
            return np.arange(0), np.zeros((0, 0))
        directions = self.matrix / np.linalg.norm(self.matrix, axis=1, keepdims=True)
        involved = np.flatnonzero(np.square(directions).sum(axis=0) < 1 - 1e-12)
        _, lengths, spanned = np.linalg.svd(directions[:, involved], full_matrices=False)
        return involved, spanned[lengths > 0.5]


def whiten_gram(gram: FloatArray, resolves: float = _GRAM_RESOLVES) -> Whitener | None:
    """Return the whitener of a Gram matrix, or None if its rounding hides some direction."""
    if not len(gram):
        return Whitener(gram, True, 1.0)
    if not (squares := gram.diagonal()).min() > 0:
        return None
    lengths = np.sqrt(squares)
    scaled = gram / lengths / lengths[:, None]
    norm = np.abs(scaled).sum(axis=0).max()
    with threads.lend_to_blas(len(gram) ** 3 / 3):
        lower, failed = lapack.dpotrf(scaled.T, lower=True, overwrite_a=True)
        if failed or not (reciprocal := lapack.dpocon(lower, norm, uplo="L")[0]) > resolves:
            return None
        inverse = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    inverse /= lengths
    return Whitener(inverse, True, 1 / reciprocal)


def whitener(data: DataMatrix, columns: IndexArray) -> Whitener | None:
    """Return the whitener of some columns of Z, or None if they are too many to decompose."""
    known = data.memo.setdefault("whiteners", {})
    if (key := columns.tobytes()) not in known:
        if len(known) >= _REMEMBERED:
            known.clear()
        known[key] = _decompose(data, columns)
    return known[key]


def _decompose(data: DataMatrix, columns: IndexArray) -> Whitener | None:
    count, n = len(columns), data.rows.n_rows
    if count * min(count, n) > MOST_ENTRIES:
        return None
    if count <= n - data.centered and (white := whiten_gram(data.gram_of(columns))):
        return white
    triangles = data.rows.sum(lambda block: _Stack(_triangle(data, block, columns))).rows
    with threads.lend_to_blas(triangles.size * min(triangles.shape)):
        _, lengths, directions = np.linalg.svd(triangles, full_matrices=False)
    # A direction is empty if it is no longer than the rounding of the values that form it.
    sizes = 1 + np.abs(data.means[columns]) * data.factor[columns]
    # On repeated values, such as indicators, the rounding of QR grows with a tile's rows.
    of_tiles = max(min(n, 4 * _TILE_ROWS) / 32, 1.0) * lengths[0]
    real = lengths > 8 * EPSILON * (np.abs(directions) @ sizes + of_tiles)
    condition = (lengths[0] / lengths[real][-1]) ** 2 if real.any() else 1.0
    return Whitener(directions[real] / lengths[real, None], bool(real.sum() == count), condition)


@dataclass(frozen=True)
class _Stack:
    """Triangles on top of each other. They become one again before they take much memory."""

    rows: FloatArray

    def __add__(self, other: "_Stack") -> "_Stack":
        rows = np.vstack([self.rows, other.rows])
        many = len(rows) > 16 * rows.shape[1]
        return _Stack(np.asarray(np.linalg.qr(rows, mode="r")) if many else rows)


def _triangle(data: DataMatrix, block: Block, columns: IndexArray) -> FloatArray:
    """Return the R of the QR decomposition of one block's weighted part of ``Z[:, columns]``."""
    triangle: FloatArray = np.empty((0, len(columns)))
    for rows, tile in data.tiles(block, columns, max(2 * len(columns), _TILE_ROWS)):
        threads.checkpoint()
        tile *= np.sqrt(block.weights[rows] / data.weight)[:, None]
        triangle = np.vstack([triangle, tile])
        if len(triangle) > len(columns):
            with threads.lend_to_blas(triangle.size * len(columns)):
                triangle = np.asarray(np.linalg.qr(triangle, mode="r"))
    return triangle
