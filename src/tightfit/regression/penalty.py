"""The elastic-net penalty with bounds: its value, its proximal step and its conjugate."""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine


class Penalty(NamedTuple):
    """``alpha * sum(l1 |w| + l2 w^2 / 2)`` for ``lower <= w <= upper``, on the columns of Z."""

    l1: FloatArray
    l2: FloatArray
    lower: FloatArray
    upper: FloatArray

    def restricted(self, columns: IndexArray) -> "Penalty":
        """Return the penalty on some of the columns."""
        return Penalty(*(values[columns] for values in self))

    def clip(self, coef: FloatArray | float) -> FloatArray:
        """Return the nearest coefficients that the bounds allow."""
        return np.minimum(np.maximum(coef, self.lower), self.upper)


@subroutine
def value(penalty: Penalty, j: int, w: float) -> float:
    """Return the penalty on coefficient j at an alpha of 1."""
    return penalty.l1[j] * abs(w) + penalty.l2[j] * w * w / 2


@subroutine
def proximal(penalty: Penalty, j: int, alpha: float, z: float, h: float) -> float:
    """Return the v that minimises ``h v^2 / 2 - z v`` plus its penalty, for h > 0."""
    v = math.copysign(max(abs(z) - alpha * penalty.l1[j], 0.0), z) / (h + alpha * penalty.l2[j])
    return min(max(v, penalty.lower[j]), penalty.upper[j])


@subroutine
def gains(penalty: Penalty, j: int, alpha: float, w: float, c: float) -> tuple[float, float]:
    """Return how fast the objective falls as w rises and as it drops, at correlation c."""
    smooth, kink = c - alpha * penalty.l2[j] * w, alpha * penalty.l1[j]
    up = smooth - (kink if w >= 0 else -kink) if w < penalty.upper[j] else -math.inf
    down = -smooth - (kink if w <= 0 else -kink) if w > penalty.lower[j] else -math.inf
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
    return u * v - alpha * value(penalty, j, v)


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
                paid += alpha * value(penalty, columns[k], w)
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
                pull, kink = side * c[j] + margin, alpha * penalty.l1[j]
                room = penalty.upper[j] if side > 0 else -penalty.lower[j]
                if pull > kink and room > 0:
                    if math.isinf(room) and alpha * penalty.l2[j] == 0:
                        finite = min(finite, kink / pull)
                    slope = kink + alpha * penalty.l2[j] * max(side * coef[j], 0.0)
                    if slope > 0 and side * coef[j] < room:
                        inside = min(inside, slope / pull * (1 - 4 * EPSILON))
        out[0, step], out[1, step], out[2, step] = paid, finite, min(finite, inside)
        for choice in range(2):
            t = out[1 + choice, step]
            share = paid - t * aligned
            for j in suspects[:count]:
                share += max(
                    _conjugate(penalty, j, alpha, t * (c[j] + margin)),
                    _conjugate(penalty, j, alpha, t * (c[j] - margin)),
                )
            out[3 + choice, step] = share
    return out
