"""The minimax concave penalty of Zhang (2010)."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import method
from tightfit.regression.penalties.base import kink, proximal, value
from tightfit.regression.penalties.curved import Curved, best_of, stationary


class MCP(Curved):
    """``a t - t^2 / (2 gamma)`` up to ``t = gamma a``, and flat beyond."""

    __slots__ = ()
    default, least = 3.0, 1.0

    def thresholds(self) -> FloatArray:
        return self.l1 * np.sqrt(np.minimum(self.shape * self.reach, 1.0))


@method(value, MCP)
def _value(penalty: MCP, j: int, alpha: float, w: float) -> float:
    slope, width = alpha * penalty.l1[j], penalty.shape[j] * penalty.reach[j]
    v = min(abs(w), slope * width)
    return v * (slope - v / (2 * width)) + alpha * penalty.l2[j] * w * w / 2


@method(kink, MCP)
def _kink(penalty: MCP, j: int, alpha: float, w: float) -> float:
    bend = abs(w) / (penalty.shape[j] * penalty.reach[j])
    return penalty.l1[j] - bend / alpha if bend < alpha * penalty.l1[j] else 0.0


@method(proximal, MCP)
def _proximal(penalty: MCP, j: int, alpha: float, z: float, h: float) -> float:
    slope, width = alpha * penalty.l1[j], penalty.shape[j] * penalty.reach[j]
    curvature = h + alpha * penalty.l2[j]
    if abs(z) <= slope and curvature * width >= 1:
        return min(max(0.0, penalty.lower[j]), penalty.upper[j])
    bent = stationary(abs(z) - slope, curvature - 1 / width, 0.0, slope * width)
    flat = stationary(abs(z), curvature, slope * width, math.inf)
    return best_of(penalty, j, alpha, z, h, (bent, flat))
