"""What linear and kernel machines share: the constraint on the dual, and the best intercept.

With signs y, a row's dual coefficient is ``y_i alpha_i``. An intercept makes them total 0.
"""

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel

SMALL = 160
"""A problem with so few rows is solved to its last digits, which costs next to nothing."""


@kernel
def balance(coef: FloatArray, limits: FloatArray) -> None:
    """Shrink the coefficients of one sign until all total 0, first those below their limit."""
    for stage in range(2):
        excess, size, room = 0.0, 0.0, 0.0
        for i in range(len(coef)):
            excess, size = excess + coef[i], size + abs(coef[i])
        if abs(excess) <= 8 * EPSILON * size:
            return
        for i in range(len(coef)):
            if coef[i] * np.sign(excess) > 0 and (stage == 1 or abs(coef[i]) < limits[i]):
                room += abs(coef[i])
        kept = 1 - abs(excess) / room if room > abs(excess) else 0.0
        for i in range(len(coef)):
            if coef[i] * np.sign(excess) > 0 and (stage == 1 or abs(coef[i]) < limits[i]):
                coef[i] *= kept


def best_intercept(residuals: FloatArray, signs: FloatArray, costs: FloatArray) -> float:
    """Return the middle of the intercepts with the least hinge loss: a quantile by the costs.

    ``residuals`` are the signs less the decision values without any intercept.
    """
    return _quantile(residuals, residuals.argsort(), signs, costs)


@kernel
def _quantile(
    residuals: FloatArray, order: IndexArray, signs: FloatArray, costs: FloatArray
) -> float:
    positive, below, first, last = 0.0, 0.0, 0.0, 0.0
    for i in range(len(order)):
        positive += costs[i] if signs[i] > 0 else 0.0
    for i in order:
        if costs[i] > 0:
            if below < positive * (1 - 1e-12):
                first = float(residuals[i])
            last, below = float(residuals[i]), below + costs[i]
            if below >= positive * (1 + 1e-12):
                break
    return (first + last) / 2
