"""The smoothly clipped absolute deviation of Fan and Li (2001)."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import method
from tightfit.regression.penalties.base import kink, proximal, value
from tightfit.regression.penalties.curved import Curved, best_of, stationary


class SCAD(Curved):
    """``a t`` up to ``t = a``; its slope then falls evenly to zero at ``t = gamma a``."""

    __slots__ = ()
    default, least = 3.7, 2.0

    def thresholds(self) -> FloatArray:
        return self.l1 * np.sqrt(np.minimum((self.shape + 1) * self.reach, 1.0))


@method(value, SCAD)
def _value(penalty: SCAD, j: int, alpha: float, w: float) -> float:
    slope, reach, gamma = alpha * penalty.l1[j], penalty.reach[j], penalty.shape[j]
    v = min(abs(w), gamma * slope * reach)
    bent = max(v - slope * reach, 0.0)
    return slope * v - bent * bent / (2 * (gamma - 1) * reach) + alpha * penalty.l2[j] * w * w / 2


@method(kink, SCAD)
def _kink(penalty: SCAD, j: int, alpha: float, w: float) -> float:
    slope = alpha * penalty.l1[j]
    bend = max(abs(w) / penalty.reach[j] - slope, 0.0) / (penalty.shape[j] - 1)
    return penalty.l1[j] - bend / alpha if bend < slope else 0.0


@method(proximal, SCAD)
def _proximal(penalty: SCAD, j: int, alpha: float, z: float, h: float) -> float:
    slope, reach, gamma = alpha * penalty.l1[j], penalty.reach[j], penalty.shape[j]
    curvature, corner = h + alpha * penalty.l2[j], slope * reach
    if abs(z) <= slope and curvature * (gamma + 1) * reach >= 1:
        return min(max(0.0, penalty.lower[j]), penalty.upper[j])
    straight = stationary(abs(z) - slope, curvature, 0.0, corner)
    pull, bend = abs(z) - slope * gamma / (gamma - 1), 1 / ((gamma - 1) * reach)
    bent = stationary(pull, curvature - bend, corner, gamma * corner)
    flat = stationary(abs(z), curvature, gamma * corner, math.inf)
    return best_of(penalty, j, alpha, z, h, (straight, bent, flat))
