"""Counts, with the log link."""

from typing import Any

import numpy as np
from scipy import special

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.elementary import exponential
from tightfit.core.errors import SeparationError
from tightfit.core.jit import method
from tightfit.regression.losses.family import Family, derivatives, refuse_outside


class Poisson(Family):
    """y is at least 0, and need not be whole."""

    __slots__ = ()

    @staticmethod
    def read(y: Any, weights: FloatArray) -> tuple[FloatArray, None]:
        counts = checks.check_per_row("y", y, len(weights))
        refuse_outside(counts, counts < 0, "A Poisson response cannot be negative")
        if not weights @ counts:
            raise SeparationError(
                "Every count is zero, so the likelihood keeps rising as the intercept falls.",
                proof={"direction": {"Intercept": -1.0}},
            )
        return counts[:, None], None

    @staticmethod
    def precompute(y: FloatArray) -> FloatArray:
        return np.log(np.where(y[0] > 0, y[0], 1.0))

    @staticmethod
    def margins(y: FloatArray) -> FloatArray:
        return np.stack([1.0 * (y > 0), -np.ones_like(y)], axis=1)

    @staticmethod
    def variance(mean: FloatArray) -> FloatArray:
        return mean

    @staticmethod
    def skewness(mean: FloatArray) -> FloatArray:
        return np.ones_like(mean)

    @staticmethod
    def saturated_log_likelihood(y: FloatArray, weights: FloatArray, scale: float) -> float:
        return float(weights @ (special.xlogy(y[0], y[0]) - y[0] - special.gammaln(y[0] + 1)))

    @staticmethod
    def interval(mean: FloatArray, scale: float, tail: float) -> tuple[FloatArray, FloatArray]:
        from scipy.stats import poisson

        return poisson.ppf(tail, mean), poisson.isf(tail, mean)


@method(derivatives, Poisson)
def _derivatives(
    rows: Poisson, predictor: FloatArray, residual: FloatArray, curvature: FloatArray
) -> float:
    loss = 0.0
    for i in range(len(rows.weights)):
        # Working with the mean over the count keeps the digits of large counts.
        y, weight, d = rows.y[0, i], rows.weights[i], predictor[0, i] - rows.constants[i]
        ratio, excess = exponential(d)
        size = weight * y if y > 0 else weight
        loss += size * (excess if y > 0 else ratio)
        residual[0, i] = -size * (excess + d if y > 0 else ratio)
        curvature[0, i] = size * ratio
    return loss
