"""Positive amounts whose spread grows with their mean, with the log link."""

from typing import Any

import numpy as np
from scipy import special

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.elementary import exponential
from tightfit.core.jit import method
from tightfit.regression.losses.family import Family, derivatives, refuse_outside


class Gamma(Family):
    """y is above 0. The scale is the squared coefficient of variation."""

    __slots__ = ()
    has_scale = True

    @staticmethod
    def read(y: Any, weights: FloatArray) -> tuple[FloatArray, None]:
        amounts = checks.check_per_row("y", y, len(weights))
        refuse_outside(amounts, (amounts <= 0) & (weights > 0), "A gamma response must be above 0")
        return np.where(amounts > 0, amounts, 1.0)[:, None], None

    @staticmethod
    def precompute(y: FloatArray) -> FloatArray:
        return np.log(y[0])

    @staticmethod
    def margins(y: FloatArray) -> FloatArray:
        return np.stack([np.ones_like(y), -np.ones_like(y)], axis=1)

    @staticmethod
    def variance(mean: FloatArray) -> FloatArray:
        return mean**2

    @staticmethod
    def saturated_log_likelihood(y: FloatArray, weights: FloatArray, scale: float) -> float:
        shape = 1 / scale
        each = shape * np.log(shape) - shape - special.gammaln(shape)
        return float(weights @ (each - np.log(y[0])))

    @staticmethod
    def interval(mean: FloatArray, scale: float, tail: float) -> tuple[FloatArray, FloatArray]:
        low, high = special.gammaincinv(1 / scale, [tail, 1 - tail]) * scale
        return mean * low, mean * high


@method(derivatives, Gamma)
def _derivatives(
    rows: Gamma, predictor: FloatArray, residual: FloatArray, curvature: FloatArray
) -> float:
    loss = 0.0
    for i in range(len(rows.weights)):
        weight, d = rows.weights[i], rows.constants[i] - predictor[0, i]
        ratio, excess = exponential(d)
        loss += weight * excess
        residual[0, i] = weight * (excess + d)
        curvature[0, i] = weight * ratio
    return loss
