"""The elastic-net penalty with bounds: its value, its proximal step and its conjugate."""

import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel, method, subroutine
from tightfit.regression.penalties.base import kink, proximal, value


class Penalty(NamedTuple):
    """``alpha * sum(l1 |w| + l2 w^2 / 2)`` for ``lower <= w <= upper``, on the variables."""

    l1: FloatArray
    l2: FloatArray
    lower: FloatArray
    upper: FloatArray

    @property
    def is_convex(self) -> bool:
        """Whether a bound can be proven."""
        return True

    def dual_terms(self, *candidates: Any) -> FloatArray:
        """Return the function ``dual_terms`` of this penalty."""
        return dual_terms(self, *candidates)

    def allowance(self, alpha: float, coef: FloatArray, precision: float) -> FloatArray:
        """Return how far each correlation may be from optimal, for a gap of about ``precision``."""
        # A violation v adds about v |w| to the gap at a kink, and v^2 / 2 over a ridge term.
        kinks = precision * alpha * self.l1
        if not self.l2.any():
            return kinks
        cost = alpha * (self.l1 @ np.abs(coef) + self.l2 @ coef**2 / 2)
        return np.maximum(kinks, np.sqrt(self.l2 * (precision * cost * alpha / len(coef))))


@method(value, Penalty)
def _value(penalty: Penalty, j: int, alpha: float, w: float) -> float:
    return alpha * (penalty.l1[j] * abs(w) + penalty.l2[j] * w * w / 2)


@method(kink, Penalty)
def _kink(penalty: Penalty, j: int, alpha: float, w: float) -> float:
    return penalty.l1[j]


@method(proximal, Penalty)
def _proximal(penalty: Penalty, j: int, alpha: float, z: float, h: float) -> float:
    v = math.copysign(max(abs(z) - alpha * penalty.l1[j], 0.0), z) / (h + alpha * penalty.l2[j])
    return min(max(v, penalty.lower[j]), penalty.upper[j])


@subroutine
def gains(penalty: Penalty, j: int, alpha: float, w: float, c: float) -> tuple[float, float]:
    """Return how fast the objective falls as w rises and as it drops, at correlation c."""
    smooth, corner = c - alpha * penalty.l2[j] * w, alpha * penalty.l1[j]
    up = smooth - (corner if w >= 0 else -corner) if w < penalty.upper[j] else -math.inf
    down = -smooth - (corner if w <= 0 else -corner) if w > penalty.lower[j] else -math.inf
    return up, down


@subroutine
def _conjugate(penalty: Penalty, j: int, alpha: float, u: float) -> float:
    """Return the largest ``u v`` less the penalty on v, for a u at which that is finite."""
    excess, ridge = abs(u) - alpha * penalty.l1[j], alpha * penalty.l2[j]
    v = 0.0
    if excess > 0:
        v = math.copysign(excess / ridge if ridge > 0 else math.inf, u)
    v = min(max(v, penalty.lower[j]), penalty.upper[j])
    if math.isinf(v):
        if ridge > 0:
            return math.inf
        v = min(max(0.0, penalty.lower[j]), penalty.upper[j])  # Only rounding put u past the kink.
    return u * v - value(penalty, j, alpha, v)


@kernel
def dual_terms(
    penalty: Penalty,
    alphas: FloatArray,
    columns: IndexArray,
    coefs: FloatArray,
    correlations: FloatArray,
    slop: FloatArray,
) -> FloatArray:
    """Return the penalty's share of the duality gap at each step, for two dual points.

    A dual point is t times a vector whose correlations c are known to within ``slop``. The share
    is ``sum(g(w) + g*(t c) - t c w)`` over columns, where g is the penalty and g* its conjugate.
    The first t is the largest that keeps g* finite. The second also keeps ``t c`` within the
    penalty's slope at w, since a tiny ridge term or a remote bound magnifies any excess.

    The five rows are the penalty, the two values of t, and the two shares.
    """
    out = np.empty((5, len(alphas)))
    p = len(penalty.l1)
    suspects, coef = np.empty(p + 1, np.intp), np.empty(p)
    for j in range(p):
        coef[j] = 0.0
    for step in range(len(alphas)):
        alpha, c, margin = alphas[step], correlations[step], slop[step]
        paid = aligned = 0.0
        for k in range(len(columns)):
            w = coef[columns[k]] = coefs[step, k]
            if w != 0:
                paid += value(penalty, columns[k], alpha, w)
                aligned += c[columns[k]] * w - margin * abs(w)
        # The conjugate is at most zero inside the kink, and zero unless the bounds exclude zero.
        count = 0
        for left in range(0, p, 64):
            any_outside = False
            for j in range(np.uintp(left), np.uintp(min(left + 64, p))):
                any_outside |= abs(c[j]) + margin > alpha * penalty.l1[j]
            if any_outside:
                for j in range(np.uintp(left), np.uintp(min(left + 64, p))):
                    suspects[count] = j
                    count += abs(c[j]) + margin > alpha * penalty.l1[j]
        for k in range(len(columns)):
            j = columns[k]
            excluded = penalty.lower[j] > 0 or penalty.upper[j] < 0
            if excluded and not abs(c[j]) + margin > alpha * penalty.l1[j]:
                suspects[count] = j
                count += 1
        finite = inside = 1.0
        for j in suspects[:count]:
            for side in (1.0, -1.0):
                pull, corner = side * c[j] + margin, alpha * penalty.l1[j]
                room = penalty.upper[j] if side > 0 else -penalty.lower[j]
                if pull > corner and room > 0:
                    if math.isinf(room) and alpha * penalty.l2[j] == 0:
                        finite = min(finite, corner / pull)
                    slope = corner + alpha * penalty.l2[j] * max(side * coef[j], 0.0)
                    if slope > 0 and side * coef[j] < room:
                        inside = min(inside, slope / pull * (1 - 4 * EPSILON))
        out[0, step], out[1, step], out[2, step] = paid, finite, min(finite, inside)
        for choice in range(2):
            t = out[1 + choice, step]
            share = paid - t * aligned
            for j in suspects[:count]:
                # A column's term is convex in its correlation, so it is worst at one end.
                lean = t * margin * coef[j]
                share += max(
                    _conjugate(penalty, j, alpha, t * (c[j] + margin)) - lean - abs(lean),
                    _conjugate(penalty, j, alpha, t * (c[j] - margin)) + lean - abs(lean),
                )
            out[3 + choice, step] = share
    return out
