"""Squared loss, whose best intercept is known, so that its variables are the columns."""

import functools
import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import FEW_VECTORS, Block
from tightfit.core.matrix.projection import whitener
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses.base import Evaluation, Loss, Output, Projection


class Gaussian(Loss):
    """Half the weighted mean squared residual of one target, at the best intercept."""

    n_outputs = 1

    def __init__(self, data: DataMatrix, target: int) -> None:
        self.data = data
        self.target = target
        self.columns = np.arange(data.n_columns)
        self.intercepts = np.arange(0)
        self.origin = np.zeros(data.n_columns)
        self.null_loss = float(data.mean_squares[data.n_columns + target]) / 2
        self.spread = math.sqrt(2 * self.null_loss)

    def evaluate(
        self, variables: IndexArray, coefs: FloatArray, by_rows: bool = False
    ) -> Evaluation:
        zeros, ones = np.zeros(len(coefs)), np.ones(len(coefs))
        if self.data.has_gram and not by_rows:
            found = self._from_gram(variables, coefs)
            return Evaluation(*found, zeros, ones, np.sqrt(2 * found[0]))
        sums = self.data.rows.sum(lambda block: self._from_block(block, variables, coefs))
        lengths = np.sqrt(2 * sums.losses)
        return Evaluation(sums.losses, sums.correlations, zeros, zeros, zeros, ones, lengths)

    def _from_block(self, block: Block, columns: IndexArray, coefs: FloatArray) -> Evaluation:
        data, steps = self.data, len(coefs)
        none = [np.zeros(steps)] * 5
        if steps <= FEW_VECTORS:
            missed = data.predictors(block, columns, coefs)
            np.subtract(data.target(block, self.target), missed, out=missed)
            weighted = missed * (block.weights / data.weight)
            losses = np.einsum("si,si->s", missed, weighted) / 2
            return Evaluation(losses, data.pulls(block, self.columns, weighted), *none)
        residuals = data.times(block, columns, coefs)
        np.subtract(data.target(block, self.target)[:, None], residuals, out=residuals)
        losses = block.weights @ np.square(residuals[:, :steps]) / (2 * data.weight)
        return Evaluation(losses, data.correlations(block, residuals, steps), *none)

    @functools.cached_property
    def _at_zero(self) -> FloatArray:
        return self.data.target_correlations(self.target)

    def _from_gram(
        self, columns: IndexArray, coefs: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        data, p = self.data, self.data.n_columns
        at_zero = self._at_zero
        everywhere = np.zeros((len(coefs), p))
        everywhere[:, columns] = coefs
        correlations = at_zero - everywhere @ data.gram
        losses = self.null_loss - (everywhere * (at_zero + correlations)).sum(axis=1) / 2
        reach = data.rounding[p + self.target] + np.abs(coefs) @ data.rounding[columns]
        return np.maximum(losses, 0.0), correlations, reach**2 / 2, reach * data.rounding[:p].max()

    def gap(self, losses: FloatArray, t: FloatArray, moved: FloatArray | float) -> FloatArray:
        """Bound ``|r - t u|^2 / 2``, where u is the residual r after a move of length ``moved``."""
        return ((1 - t) * np.sqrt(2 * losses) + t * moved) ** 2 / 2

    def projection(self, free: IndexArray, coef: FloatArray) -> Projection | None:
        white = whitener(self.data, free)
        return None if white is None else Projection(white, 1.0, math.inf)

    def outputs(self, variables: IndexArray, coefs: FloatArray) -> list[Output]:
        level = self.data.means[self.data.n_columns + self.target]
        return [Output(variables, coefs, np.full(len(coefs), level))]

    def variables(self, outputs: list[Output]) -> tuple[IndexArray, FloatArray]:
        return outputs[0].columns, outputs[0].coefs

    def losses(self, outputs: list[Output]) -> FloatArray:
        data, ((columns, coefs, levels),) = self.data, outputs
        variable = data.n_columns + self.target
        missed = levels - data.means[variable]

        def of_block(block: Block) -> FloatArray:
            residuals = data.predictors(block, columns, coefs) - data.target(block, self.target)
            return np.square(residuals + missed[:, None]) @ block.weights

        return data.rows.sum(of_block) / (2 * data.weight)
