"""Least squares on a few columns. A *loss* is the residual sum of squares over that of none."""

import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.lanes import padded
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import NotFiniteError, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.subset import fits
from tightfit.regression.subset.copying import copy_of
from tightfit.regression.subset.fits import Factor, Fits
from tightfit.regression.subset.sample import Sample

_LEAST_NOISE = 2e-11
_GRAM_COLUMNS = 128, 500  # The most for a whole Gram matrix: of wide data, and of tall.
_SMALL = 1e6  # Up to this many multiplications, reflecting the rows costs no more than a Gram.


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

    def __init__(self, sample: Sample, tol: float) -> None:
        self.sample, self.keep, self.tol = sample, sample.keep, tol
        self.copy = copy_of(sample)
        if self.copy is None:
            means, scales = self.data.means, np.sqrt(self.data.mean_squares)
            self.means, self.scales, level, unit = means[:-1], scales[:-1], means[-1], scales[-1]
        else:
            _, means, scales = self.copy
            self.means, self.scales, level, unit = means[1:], scales[1:], means[0], scales[0]
        self.level, self.unit, self.null_loss = float(level), float(unit) or 1.0, float(unit > 0)
        free = self.scales > 0
        self.scales = np.where(free, self.scales, 1.0)
        # A column that others explain up to this much is dependent: the rest is its rounding.
        self.noise = np.maximum(np.abs(self.means / self.scales) * (16 * EPSILON), _LEAST_NOISE)
        self.kept = self.keep
        """Those of ``keep`` that do not depend on the ones before them."""
        if len(self.keep):
            free[self.keep], base = False, fits.with_room(None, 1, len(self.keep))
            fits.improve(base, self.keep[None], self.factor(self.keep), self.noise)
            self.kept = base.columns[base.columns >= 0]
        self.free = free.nonzero()[0]

    @functools.cached_property
    def data(self) -> DataMatrix:
        """The rows in place. Their first pass also finds values of X that are not finite."""
        sample = self.sample
        rows = Rows.of(sample.X, sample.y[:, None], sample.weights, sample.names)
        has_gram = rows.n_columns <= min(max(rows.n_rows, _GRAM_COLUMNS[0]), _GRAM_COLUMNS[1])
        try:
            return DataMatrix(rows, sample.centered, measure(rows, sample.centered, has_gram))
        except NotFiniteError:
            checks.check_finite("X", sample.X, sample.names)
            raise

    @property
    def n_values(self) -> int:
        """The number of values that one pass reads."""
        return self.data.rows.n_values if self.copy is None else self.copy.matrix.size

    def in_user_units(self, found: Fits) -> tuple[FloatArray, FloatArray]:
        """Return the coefficients and the intercept of each fit."""
        coefs = found.coefs * self.unit / self.scales[found.columns]
        return coefs, self.level - np.add.reduce(coefs * self.means[found.columns], 1)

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
        if self.copy is not None:
            return self.copy.matrix[:, 0] @ self.copy.matrix[:, 1:]
        if self.data.has_gram:
            return self.data.target_correlations(0) / self.unit
        return self.correlations(self.keep[:0], np.ones((1, 1)))[0]

    def most_gain(self) -> float:
        """Return the most that a single column can take off the loss, if none is kept."""
        rounding = 2e-7
        if self.copy is None:
            rounding = self.data.rounding[:-1].max() + self.data.rounding[-1] / self.unit
        return float(np.abs(self.target_correlations).max() ** 2 + 2 * rounding**2)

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

    def factor(self, columns: IndexArray) -> Factor:
        """Return a factor for the target and at least the columns of a list or table."""
        if self.copy is not None:
            return Factor(self.copy.matrix, np.arange(-1, len(self.scales)), 0.0)
        used = np.unique(np.append(columns, -1))
        matrix, slack = self.triangle(used[1:])
        return Factor(np.ascontiguousarray(np.roll(matrix, 1, axis=1)), used, slack)
