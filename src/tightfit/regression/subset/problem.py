"""Least squares on a few columns. A *loss* is the residual sum of squares over that of none."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.lanes import padded
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix

_LEAST_NOISE = 2e-11
_SMALL = 1e6  # Up to this many multiplications, reflecting the rows costs no more than a Gram.


@dataclass(frozen=True)
class Fit:
    """Independent columns, their coefficients when all is standardised, and the loss."""

    columns: IndexArray
    coef: FloatArray
    loss: float


class Triangle(NamedTuple):
    """The R of some columns and then the target. ``slack`` is its relative error in any loss."""

    matrix: FloatArray
    slack: float


def reflect(matrix: FloatArray) -> FloatArray:
    """Return the R of a QR decomposition."""
    packed = lapack.dgeqrf(matrix, lwork=64 * matrix.shape[1])[0]
    return np.triu(packed[: matrix.shape[1]])


class Problem:
    """Standardised columns Z, a target y of mean square 1, and the columns that must be kept."""

    def __init__(self, data: DataMatrix, keep: IndexArray, tol: float) -> None:
        p = data.n_columns
        self.data, self.keep, self.tol = data, keep, tol
        self.null_loss = float(data.mean_squares[p] > 0)
        self.unit = float(np.sqrt(data.mean_squares[p])) or 1.0
        means = np.abs(data.means[:p]) * data.factor
        # A column that others explain up to this much is dependent: the rest is its rounding.
        self.noise = np.maximum(_LEAST_NOISE, 16 * EPSILON * means)
        free = data.varies.copy()
        free[keep] = False
        self.free = np.flatnonzero(free)

    @functools.cached_property
    def base(self) -> Fit:
        """The fit by the kept columns alone."""
        if not len(self.keep):
            return Fit(self.keep, np.empty(0), self.null_loss)
        return self.fit([self.keep])[0]

    def margin(self, loss: float) -> float:
        """Return the gap that ``tol`` allows at a loss."""
        return self.tol * max(loss, EPSILON)

    def correlations(self, columns: IndexArray, mixes: FloatArray) -> FloatArray:
        """Return the products of Z with each ``[y, Z[:, columns]] @ mix``, from one pass."""
        data = self.data

        def of_block(block: Block) -> FloatArray:
            vectors = data.times(block, columns, mixes[:, 1:])
            vectors += padded(np.outer(data.target(block, 0), mixes[:, 0] / self.unit))
            return data.correlations(block, vectors, len(mixes))

        return data.rows.sum(of_block)

    @functools.cached_property
    def target_correlations(self) -> FloatArray:
        """``Z'y``."""
        if self.data.has_gram:
            return self.data.target_correlations(0) / self.unit
        return self.correlations(self.keep[:0], np.ones((1, 1)))[0]

    def loss(self, columns: IndexArray, coef: FloatArray) -> float:
        """Return the loss of any coefficients of Z, from the rows."""
        data = self.data

        def of_block(block: Block) -> float:
            fitted = data.times(block, columns, coef[None])[:, 0]
            residual = (data.target(block, 0) / self.unit - fitted)[block.kept]
            return float(block.weights[block.kept] @ residual**2 / data.weight)

        return data.rows.sum(of_block)

    def gram(self, columns: IndexArray, known: FloatArray | None = None) -> FloatArray:
        """Return the Gram matrix of y and then some columns. ``known`` is its leading corner."""
        out = np.empty((len(columns) + 1,) * 2)
        done = 1 if known is None else len(known)
        out[:done, :done] = self.null_loss if known is None else known
        if done < len(out):
            out[done:, 0] = self.target_correlations[columns[done - 1 :]]
            out[done:, 1:] = self.data.gram_of(columns, done - 1)
            out[:done, done:] = out[done:, :done].T
        return out

    def triangle(self, columns: IndexArray) -> Triangle:
        """Factor the Gram matrix if that is accurate enough, and otherwise the rows."""
        data, count = self.data, len(columns)
        if count < data.rows.n_rows and data.rows.n_rows * count**2 > _SMALL:
            factor, failed = lapack.dpotrf(np.roll(self.gram(columns), -1, axis=(0, 1)))
            least = 0.0 if failed else lapack.dpocon(factor, 1.0)[0]
            rounding = (data.rounding[columns] ** 2).sum() + (data.rounding[-1] / self.unit) ** 2
            if rounding < least * min(self.tol, 1e-6) / 10:
                return Triangle(factor, rounding / least)
        parts = data.rows.sum(lambda block: [self._reflected(block, columns)])
        return Triangle(parts[0] if len(parts) == 1 else reflect(np.vstack(parts)), 0.0)

    def _reflected(self, block: Block, columns: IndexArray) -> FloatArray:
        data, target = self.data, self.data.target(block, 0) / self.unit
        out: FloatArray = np.empty((0, len(columns) + 1))
        for rows, values in data.tiles(block, columns, max(2 * len(columns), 2048)):
            threads.checkpoint()
            tile = np.column_stack([values, target[rows]])
            tile *= np.sqrt(block.weights[rows] / data.weight)[:, None]
            out = reflect(np.vstack([out, tile]))
        return out

    def fit(self, subsets: list[IndexArray]) -> list[Fit]:
        """Fit each subset, less any column that depends on those before it."""
        used = np.unique(np.concatenate(subsets))
        matrix = self.triangle(used).matrix
        return [self._fit(matrix, used, columns) for columns in subsets]

    def _fit(self, matrix: FloatArray, used: IndexArray, columns: IndexArray) -> Fit:
        while count := len(columns):
            part = matrix[:, np.append(used.searchsorted(columns), -1)]
            packed = lapack.dgeqrf(part)[0]
            pivots = np.zeros(count)
            pivots[: len(packed)] = np.abs(packed.diagonal()[:count])
            dependent = pivots <= np.maximum.accumulate(self.noise[columns])
            if not dependent.any():
                coef = lapack.dtrtrs(packed[:count, :count], packed[:count, -1])[0]
                residual = part[:, -1] - part[:, :-1] @ coef
                return Fit(columns, coef, float(residual @ residual))
            columns = np.delete(columns, dependent.argmax())
        return Fit(columns, np.empty(0), self.null_loss)
