"""Any number of classes, each with its own predictor, and the softmax."""

import math
from typing import Any

import numpy as np
from scipy import special

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.elementary import exponential
from tightfit.core.jit import method
from tightfit.regression.losses import labels
from tightfit.regression.losses.family import Family, derivatives


class Multinomial(Family):
    """y marks each row's class with a 1."""

    __slots__ = ()
    has_classes = True

    @staticmethod
    def read(y: Any, weights: FloatArray) -> tuple[FloatArray, AnyArray]:
        codes, classes = labels.encode(y, weights)
        return labels.marks(codes, len(classes)), classes

    @staticmethod
    def link(mean: FloatArray) -> FloatArray:
        return np.log(mean) - np.log(mean).mean(axis=0)

    @staticmethod
    def mean(predictor: FloatArray) -> FloatArray:
        return special.softmax(predictor, axis=0)

    @staticmethod
    def margins(y: FloatArray) -> FloatArray:
        return y[:, None, :] - np.eye(y.shape[1])


@method(derivatives, Multinomial)
def _derivatives(
    rows: Multinomial, predictor: FloatArray, residual: FloatArray, curvature: FloatArray
) -> float:
    classes, n = predictor.shape
    top, others, own = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        top[i], others[i], own[i] = predictor[0, i], 0.0, 0.0
    for k in range(1, classes):
        for i in range(n):
            top[i] = predictor[k, i] if predictor[k, i] > top[i] else top[i]
    loss = 0.0
    for k in range(classes):
        for i in range(n):
            below = top[i] - predictor[k, i]
            share = curvature[k, i] = exponential(-below)[0]
            own[i] += rows.y[k, i] * share
            others[i] += (1 - rows.y[k, i]) * share
            loss += rows.weights[i] * rows.y[k, i] * below
    # The sum of the other classes' shares keeps the digits of a confident, right prediction.
    for i in range(n):
        loss += rows.weights[i] * math.log1p(others[i] if own[i] == 1 else others[i] + own[i] - 1)
        top[i] = rows.weights[i] / (own[i] + others[i])
    for k in range(classes):
        for i in range(n):
            curvature[k, i] *= top[i]
            residual[k, i] = others[i] * top[i] if rows.y[k, i] > 0 else -curvature[k, i]
    return loss
