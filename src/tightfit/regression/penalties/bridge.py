"""The bridge penalty of Frank and Friedman (1993), a power of the coefficient's size."""

from typing import Any, Self

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.jit import inlined, kernel, method
from tightfit.regression.penalties.base import proximal, value
from tightfit.regression.penalties.curved import Curved, best_of
from tightfit.regression.penalties.elastic_net import Penalty


class Bridge(Curved):
    """``alpha^e l1 |w|^q`` for the power q, without a ridge term.

    Below a power of 1 the exponent e is ``2 - q``, which makes the correlation at which a column
    enters proportional to alpha, as the working set expects.
    """

    __slots__ = ()

    @classmethod
    def check_shape(cls, shape: Any) -> float:
        return checks.check_number("power", 0.5 if shape is None else shape, 0, 2)

    @classmethod
    def bending(cls, straight: Penalty, units: FloatArray, shape: float) -> Self:
        scaled = straight.l1 * np.where(units > 0, units, 1.0) ** (shape - 1)
        return super().bending(straight._replace(l1=scaled), units, shape)

    @staticmethod
    def exponent(shape: float) -> float:
        return max(2 - shape, 1.0)

    @property
    def is_convex(self) -> bool:
        return bool(self.shape[0] > 1)

    def thresholds(self) -> FloatArray:
        if (q := self.shape[0]) > 1:
            return np.zeros(len(self.l1))
        return (2 - q) * (2 - 2 * q) ** ((q - 1) / (2 - q)) * self.l1 ** (1 / (2 - q))

    def dual_terms(self, *candidates: Any) -> FloatArray:
        return _dual_terms(self, *candidates)

    def tangent(self, coef: FloatArray) -> Penalty:
        q, sizes = self.shape[0], np.abs(coef)
        sizes = np.maximum(sizes, max(1e-30 * sizes.max(), 1e-250))
        slopes = q * self.l1 * sizes ** (q - 1)
        return Penalty((2 - q) * slopes, (q - 1) * slopes / sizes, self.lower, self.upper)

    def stiff_alpha(self, correlations: FloatArray) -> float:
        q, penalised = self.shape[0], self.l1 > 0
        pulls = np.abs(correlations[penalised]) ** (2 - q) / (q * 0.01 ** (q - 1))
        return float((pulls / self.l1[penalised]).max(initial=0.0))

    def allowance(self, alpha: float, coef: FloatArray, precision: float) -> FloatArray:
        if not self.is_convex:
            return super().allowance(alpha, coef, precision)
        # A violation of the share s of the slope adds about s^2 / (q - 1) of the penalty.
        bend, sizes = self.shape[0] - 1, np.abs(coef)
        slopes = alpha * self.l1 * np.maximum(sizes, sizes.mean() / 10) ** bend
        return max(np.sqrt(precision * bend) / 10, precision) * slopes


@inlined
def _strength(penalty: Bridge, j: int, alpha: float) -> float:
    return penalty.l1[j] * alpha ** max(2 - penalty.shape[j], 1.0)


@method(value, Bridge)
def _value(penalty: Bridge, j: int, alpha: float, w: float) -> float:
    return _strength(penalty, j, alpha) * abs(w) ** penalty.shape[j] if w != 0 else 0.0


@method(proximal, Bridge)
def _proximal(penalty: Bridge, j: int, alpha: float, z: float, h: float) -> float:
    """Find the largest root of ``h v + a q v^(q - 1) = |z|``, and compare it with zero."""
    q, pull = penalty.shape[j], abs(z)
    slope, v = q * _strength(penalty, j, alpha), pull / h
    if slope > 0 and v > 0:
        if q > 1:
            v = min(v, (pull / slope) ** (1 / (q - 1)))
        # The left side is convex in log v, so Newton's method falls to the root from above.
        for _ in range(100):
            if v < 1e-300:
                v = 0.0
                break
            bend = slope * v ** (q - 1)
            rise = h * v + (q - 1) * bend
            if rise <= 0:  # There is no root.
                v = 0.0
                break
            step = (h * v + bend - pull) / rise
            v *= np.exp(-step)
            if abs(step) < 1e-9:
                break
    return best_of(penalty, j, alpha, z, h, (v,)) if q <= 1 else _inside(penalty, j, v, z)


@inlined
def _inside(penalty: Bridge, j: int, size: float, sign: float) -> float:
    return min(max(np.copysign(size, sign), penalty.lower[j]), penalty.upper[j])


@kernel
def _dual_terms(
    penalty: Bridge,
    alphas: FloatArray,
    columns: Any,
    coefs: FloatArray,
    correlations: FloatArray,
    slop: FloatArray,
) -> FloatArray:
    out, coef = np.zeros((5, len(alphas))), np.zeros(len(penalty.l1))
    for step in range(len(alphas)):
        alpha, c, margin = alphas[step], correlations[step], slop[step]
        finite = inside = 1.0
        for k in range(len(columns)):
            coef[columns[k]] = coefs[step, k]
        for j in range(len(coef)):
            out[0, step] += value(penalty, j, alpha, coef[j])
            q, pull = penalty.shape[j], abs(c[j]) + margin
            if penalty.lower[j] < penalty.upper[j] and pull > 0:
                slope = alpha * penalty.l1[j] * q * max(abs(coef[j]), 1e-300) ** (q - 1)
                finite, inside = finite * (slope > 0), min(inside, slope / pull)
        out[1, step], out[2, step] = finite, inside
        for choice in range(2):
            t, share = out[1 + choice, step], out[0, step]
            for j in range(len(coef)):
                share -= t * (c[j] * coef[j] - margin * abs(coef[j]))
                share += max(
                    _conjugate(penalty, j, alpha, t * (c[j] + margin)),
                    _conjugate(penalty, j, alpha, t * (c[j] - margin)),
                )
            out[3 + choice, step] = share
    return out


@inlined
def _conjugate(penalty: Bridge, j: int, alpha: float, u: float) -> float:
    q = penalty.shape[j]
    size = (abs(u) / (alpha * penalty.l1[j] * q)) ** (1 / (q - 1)) if u != 0 else 0.0
    v = _inside(penalty, j, size, u)
    return u * v - value(penalty, j, alpha, v) if abs(v) < 1e150 else np.inf
