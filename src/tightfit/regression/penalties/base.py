"""What kernels may ask of any penalty: a named tuple of arrays with an entry for each variable.

Every penalty has ``l1``, the slope per unit of alpha at zero; ``l2``, a ridge term; and the bounds
``lower`` and ``upper``.
"""

from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel

AnyPenalty = Any


def value(penalty: AnyPenalty, j: int, alpha: float, w: float) -> float:
    """Return the penalty on variable j."""
    raise NotImplementedError("Only kernels can call this.")


def proximal(penalty: AnyPenalty, j: int, alpha: float, z: float, h: float) -> float:
    """Return the v that minimises ``h v^2 / 2 - z v`` plus its penalty, for h > 0."""
    raise NotImplementedError("Only kernels can call this.")


def kink(penalty: AnyPenalty, j: int, alpha: float, w: float) -> float:
    """Return the ``l1`` of the elastic net that touches the penalty at w, and lies above it."""
    raise NotImplementedError("Only kernels can call this.")


@inlined
def downhill(penalty: AnyPenalty, j: int, alpha: float, w: float, c: float) -> float:
    """Return the objective's steepest fall at correlation c, signed by the way that w must go."""
    smooth, corner = c - alpha * penalty.l2[j] * w, alpha * kink(penalty, j, alpha, w)
    up = smooth - (corner if w >= 0 else -corner) if w < penalty.upper[j] else 0.0
    down = -smooth - (corner if w <= 0 else -corner) if w > penalty.lower[j] else 0.0
    return up if up > 0 else (-down if down > 0 else 0.0)


def restricted(penalty: AnyPenalty, variables: IndexArray) -> AnyPenalty:
    """Return the penalty on some of the variables."""
    return type(penalty)(*(values[variables] for values in penalty))


def clip(penalty: AnyPenalty, coef: FloatArray | float) -> FloatArray:
    """Return the nearest coefficients that the bounds allow."""
    return np.minimum(np.maximum(coef, penalty.lower), penalty.upper)


@kernel
def paid(
    penalty: AnyPenalty, alphas: FloatArray, variables: IndexArray, coefs: FloatArray
) -> FloatArray:
    """Return the penalty on each row of ``coefs``."""
    out = np.zeros(len(alphas))
    for step in range(len(alphas)):
        for k in range(len(variables)):
            if coefs[step, k] != 0:
                out[step] += value(penalty, variables[k], alphas[step], coefs[step, k])
    return out
