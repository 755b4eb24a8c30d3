"""Squared loss: its value and correlations at some coefficients, and its share of the gap."""

import functools
import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix


@dataclass(frozen=True)
class Evaluation:
    """The loss and every column's correlation with the residual, with one row for each step.

    The slops are margins for rounding. They are zero when the rows themselves were read.
    """

    losses: FloatArray
    correlations: FloatArray
    loss_slop: FloatArray
    correlation_slop: FloatArray

    def __add__(self, other: Self) -> "Evaluation":
        return Evaluation(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def last(self) -> "Evaluation":
        """Return the last step alone."""
        return Evaluation(*(values[-1:] for values in vars(self).values()))


class Gaussian:
    """Half the weighted mean squared residual of one target, at the best intercept."""

    def __init__(self, data: DataMatrix, target: int) -> None:
        self.data = data
        self.target = target
        self.null_loss = float(data.mean_squares[data.n_columns + target]) / 2
        self.spread = math.sqrt(2 * self.null_loss)

    def evaluate(self, columns: IndexArray, coefs: FloatArray, by_rows: bool = False) -> Evaluation:
        """Evaluate each row of ``coefs``: from the Gram matrix if there is one, or by a pass."""
        if self.data.has_gram and not by_rows:
            return self._from_gram(columns, coefs)
        return self.data.rows.sum(lambda block: self._from_block(block, columns, coefs))

    def _from_block(self, block: Block, columns: IndexArray, coefs: FloatArray) -> Evaluation:
        data, steps = self.data, len(coefs)
        residuals = data.times(block, columns, coefs)
        np.subtract(data.target(block, self.target)[:, None], residuals, out=residuals)
        losses = block.weights @ np.square(residuals[:, :steps]) / (2 * data.weight)
        exact = np.zeros(steps)
        return Evaluation(losses, data.correlations(block, residuals, steps), exact, exact)

    @functools.cached_property
    def _at_zero(self) -> FloatArray:
        return self.data.target_correlations(self.target)

    def _from_gram(self, columns: IndexArray, coefs: FloatArray) -> Evaluation:
        data, p = self.data, self.data.n_columns
        at_zero = self._at_zero
        everywhere = np.zeros((len(coefs), p))
        everywhere[:, columns] = coefs
        correlations = at_zero - everywhere @ data.gram
        losses = self.null_loss - (everywhere * (at_zero + correlations)).sum(axis=1) / 2
        reach = data.rounding[p + self.target] + np.abs(coefs) @ data.rounding[columns]
        return Evaluation(
            np.maximum(losses, 0.0), correlations, reach**2 / 2, reach * data.rounding[:p].max()
        )

    @staticmethod
    def gap(losses: FloatArray, t: FloatArray, moved: FloatArray | float) -> FloatArray:
        """Bound ``|r - t u|^2 / 2``, where u is the residual r after a move of length ``moved``."""
        return ((1 - t) * np.sqrt(2 * losses) + t * moved) ** 2 / 2
