"""The work on each row in a step of the interior-point method.

A row's multiplier lies s above its lower slope and t below its upper slope, and its residual is
``w - z``. The path keeps ``s z = t w = mu`` while mu falls to 0. ``point`` holds s, t, z and w;
``du`` is the step of the multipliers, and ``step`` holds those of z and w.
"""

import math

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import kernel


@kernel
def center(r: FloatArray, span: FloatArray, mu: float, point: FloatArray) -> None:
    """Put each row on the path, given its residual and ``span = s + t``."""
    for i in range(len(span)):
        c, k = span[i], span[i] * abs(r[i]) / mu
        near = 2 * c / (2 + k + math.sqrt(4 + k * k))
        s, t = (c - near, near) if r[i] > 0 else (near, c - near)
        point[0, i], point[1, i], point[2, i], point[3, i] = s, t, mu / s, mu / t


@kernel
def weigh(point: FloatArray, weights: FloatArray) -> float:
    """Set the weights of the least-squares problem that gives Newton's step. Return the gap."""
    gap = 0.0
    for i in range(point.shape[1]):
        s, t, z, w = point[0, i], point[1, i], point[2, i], point[3, i]
        weights[i] = s * t / (w * s + z * t)
        gap += s * z + t * w
    return gap


@kernel
def complete(point: FloatArray, du: FloatArray, step: FloatArray) -> tuple[float, float]:
    """Turn ``step`` from the aims for ``z`` and ``w`` into the steps that go with ``du``.

    Return the largest share of their room that the multipliers, and that z and w, would use.
    """
    dual = primal = 0.0
    for i in range(point.shape[1]):
        z, w = point[2, i], point[3, i]
        down, up = -du[i] / point[0, i], du[i] / point[1, i]
        dz, dw = step[0, i] + z * (down - 1), step[1, i] + w * (up - 1)
        step[0, i], step[1, i] = dz, dw
        dual, primal = max(dual, max(down, up)), max(primal, max(-dz / z, -dw / w))
    return dual, primal


@kernel
def gap_after(
    point: FloatArray, du: FloatArray, step: FloatArray, dual: float, primal: float
) -> float:
    """Return the gap after steps of the given lengths."""
    gap = 0.0
    for i in range(point.shape[1]):
        gap += (point[0, i] + dual * du[i]) * (point[2, i] + primal * step[0, i])
        gap += (point[1, i] - dual * du[i]) * (point[3, i] + primal * step[1, i])
    return gap


@kernel
def correct(
    point: FloatArray, du: FloatArray, step: FloatArray, mu: float, share: float, aims: FloatArray
) -> None:
    """Aim at ``mu`` instead, allowing for a share of the first step's second-order error."""
    for i in range(point.shape[1]):
        z = (mu - share * du[i] * step[0, i]) / point[0, i]
        w = (mu + share * du[i] * step[1, i]) / point[1, i]
        step[0, i], step[1, i] = z, w
        aims[i] += z - w


@kernel
def advance(
    point: FloatArray, du: FloatArray, step: FloatArray, dual: float, primal: float
) -> None:
    """Take steps of the given lengths."""
    for i in range(point.shape[1]):
        point[0, i] += dual * du[i]
        point[1, i] -= dual * du[i]
        point[2, i] += primal * step[0, i]
        point[3, i] += primal * step[1, i]
