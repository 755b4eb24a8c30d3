"""Two classes, or proportions, with the logit link."""

from typing import Any

import numpy as np
from scipy import special

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.elementary import exponential, log1p_unit
from tightfit.core.errors import InputError
from tightfit.core.jit import method
from tightfit.regression.losses import labels
from tightfit.regression.losses.family import Family, derivatives, refuse_outside


class Binomial(Family):
    """y is 1 for the second class and 0 for the first, or a share of trials."""

    __slots__ = ()
    has_classes = True

    @staticmethod
    def read(y: Any, weights: FloatArray) -> tuple[FloatArray, AnyArray | None]:
        if (array := np.asarray(y)).dtype.kind == "f" and (array != np.rint(array)).any():
            shares = checks.check_per_row("y", array, len(weights))
            refuse_outside(shares, (shares < 0) | (shares > 1), "A share must lie from 0 to 1")
            return shares[:, None], None
        codes, classes = labels.encode(array, weights)
        if len(classes) > 2:
            raise InputError(
                f"y has {len(classes)} classes, but the binomial family takes two, or shares from "
                "0 to 1 with the trials as weights. For more classes use the multinomial family."
            )
        return labels.marks(codes, 1), classes

    @staticmethod
    def precompute(y: FloatArray) -> FloatArray:
        out, shares = np.zeros(y.shape[1]), np.flatnonzero(y[0] * (1 - y[0]))
        out[shares] = -special.entr(y[0, shares]) - special.entr(1 - y[0, shares])
        return out

    @staticmethod
    def link(mean: FloatArray) -> FloatArray:
        return special.logit(mean)

    @staticmethod
    def mean(predictor: FloatArray) -> FloatArray:
        return special.expit(predictor)

    @staticmethod
    def margins(y: FloatArray) -> FloatArray:
        return np.stack([1.0 * (y > 0), -1.0 * (y < 1)], axis=1)

    @staticmethod
    def variance(mean: FloatArray) -> FloatArray:
        return mean * (1 - mean)

    @staticmethod
    def skewness(mean: FloatArray) -> FloatArray:
        return 1 - 2 * mean

    @staticmethod
    def saturated_log_likelihood(y: FloatArray, weights: FloatArray, scale: float) -> float:
        shares = np.flatnonzero(y[0] * (1 - y[0]))
        n, k = weights[shares], weights[shares] * y[0, shares]
        ways = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
        return float(ways.sum() + weights @ Binomial.precompute(y))


@method(derivatives, Binomial)
def _derivatives(
    rows: Binomial, predictor: FloatArray, residual: FloatArray, curvature: FloatArray
) -> float:
    loss = 0.0
    for i in range(len(rows.weights)):
        eta, y, weight = predictor[0, i], rows.y[0, i], rows.weights[i]
        odds = exponential(-abs(eta))[0]  # Of the less likely class, whose share of y is `other`.
        rare, other = odds / (1 + odds), 1 - y if eta > 0 else y
        loss += weight * (log1p_unit(odds) + other * abs(eta) + rows.constants[i])
        residual[0, i] = weight * (rare - other if eta > 0 else other - rare)
        curvature[0, i] = weight * rare * (1 - rare)
    return loss
