"""Compiled steps on the dual of a kernel machine. See ``problem.py`` for the terms."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from tightfit.core import cholesky
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import integer, kernel

FAR = 1e100
_TAG = 4095  # The low bits of a number carry its index, so a block holds at most 4,096 rows.


@intrinsic
def _tagged(_typing: Any, value: Any, index: Any) -> Any:
    """Return the value with the index in its lowest bits, which makes an argmax a plain max."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(64))
        marked = builder.or_(builder.and_(bits, ir.IntType(64)(~_TAG)), arguments[1])
        return builder.bitcast(marked, ir.DoubleType())

    return types.float64(types.float64, types.int64), generate


@intrinsic
def _tag(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.and_(builder.bitcast(arguments[0], ir.IntType(64)), ir.IntType(64)(_TAG))

    return types.int64(types.float64), generate


@intrinsic
def larger(_typing: Any, a: Any, b: Any) -> Any:
    """Return the larger of two numbers that are not NaN. A loop over this vectorises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(
            builder.fcmp_ordered(">", *arguments, flags=flags), *arguments, flags=flags
        )

    return types.float64(types.float64, types.float64), generate


@kernel
def exchange_pairs(
    K: FloatArray,
    coef: FloatArray,
    residuals: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    accuracy: float,
    budget: int,
    overshoot: float,
) -> bool:
    """Move weight between pairs, and say whether the violation fell to ``accuracy``.

    Pairs are chosen by their exact gain, as in Fan, Chen and Lin (2005). Each step is the best one
    times ``overshoot``, which is below 2.
    """
    size = len(coef)
    halves, no_rise, no_fall, best = np.empty(size), np.empty(size), np.empty(size), -FAR
    for k in range(size):
        halves[k] = K[k, k] / 2 + 1e-15 * abs(K[k, k])  # Equal rows keep some curvature.
        no_rise[k] = 0.0 if coef[k] < upper[k] else FAR
        no_fall[k] = 0.0 if coef[k] > lower[k] else FAR
        best = larger(best, _tagged(residuals[k] - no_rise[k], k))
    for _ in range(budget):
        i = _tag(best)
        top, half, best, violation = residuals[i] - no_rise[i], halves[i], 0.0, 0.0
        for k in range(size):
            excess = larger(top - residuals[k] - no_fall[k], 0.0)
            gain = excess * excess / larger(half + halves[k] - K[i, k], 1e-200)
            best, violation = larger(best, _tagged(gain + 1e-300, k)), larger(violation, excess)
        j = _tag(best)
        if violation <= accuracy or no_fall[j] or top <= residuals[j]:
            return True
        step = overshoot * (top - residuals[j]) / (2 * max(half + halves[j] - K[i, j], 1e-200))
        rise, fall = upper[i] - coef[i], coef[j] - lower[j]
        step = min(step, rise, fall)
        coef[i] = upper[i] if step >= rise * (1 - 1e-14) else coef[i] + step
        coef[j] = lower[j] if step >= fall * (1 - 1e-14) else coef[j] - step
        no_rise[i], no_fall[i] = 0.0 if coef[i] < upper[i] else FAR, 0.0
        no_rise[j], no_fall[j] = 0.0, 0.0 if coef[j] > lower[j] else FAR
        best = -FAR
        for k in range(size):
            residuals[k] -= step * (K[i, k] - K[j, k])
            best = larger(best, _tagged(residuals[k] - no_rise[k], k))
    return False


@kernel
def walk_to_minimum(
    R: FloatArray,
    free: IndexArray,
    coef: FloatArray,
    residuals: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> None:
    """Take Newton steps on the free coefficients, fixing each that meets its bound on the way.

    ``R'R`` is their kernel matrix, plus any constant. ``R`` and ``free`` are used up.
    """
    size = len(free)
    sides, step, pull = np.empty((2, size)), np.empty(size), np.empty(size)
    for k in range(size):
        pull[k] = residuals[free[k]] - residuals[free[0]]
    fewest = max(size - 300_000_000 // size**2, 1)  # This keeps a call well under a second.
    while size > fewest:
        for k in range(size):
            sides[0, k], sides[1, k] = pull[k], 1.0
        cholesky.forward(R, size, sides, integer(2))
        across, along, drift = 0.0, 0.0, 0.0
        for k in range(size):
            across, along = across + sides[0, k] * sides[1, k], along + sides[1, k] * sides[1, k]
        for k in range(size):
            sides[0, k] -= across / along * sides[1, k]
        cholesky.backward(R, size, sides[0], step)
        for k in range(size):
            drift += step[k] / size
        length, blocking = 1.0, -1
        for k in range(size):
            step[k] -= drift
            room = (upper[free[k]] if step[k] > 0 else lower[free[k]]) - coef[free[k]]
            if abs(room) < length * abs(step[k]):
                length, blocking = room / step[k], k
        for k in range(size):
            i = free[k]
            coef[i] = min(max(coef[i] + length * step[k], lower[i]), upper[i])
            pull[k] *= 1 - length
        if blocking < 0:
            return
        i = free[blocking]
        coef[i] = upper[i] if step[blocking] > 0 else lower[i]
        cholesky.remove(R, size, blocking, step)
        size -= 1
        for k in range(blocking, size):
            free[k], pull[k] = free[k + 1], pull[k + 1]
