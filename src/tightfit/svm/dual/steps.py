"""Compiled steps on the dual of a kernel machine. See ``problem.py`` for the terms."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from tightfit.core import cholesky
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel

FAR = 1e100
MOST_ROWS = 4096  # In a block, since the low bits of a number carry its index.
_TAG = MOST_ROWS - 1


@intrinsic
def _tagged(_typing: Any, value: Any, index: Any) -> Any:
    """Return the value with the index in its lowest bits, which makes an argmax a plain max."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(value.bitwidth)
        bits = builder.and_(builder.bitcast(arguments[0], whole), whole(~_TAG))
        marked = builder.or_(bits, builder.trunc(arguments[1], whole))
        return builder.bitcast(marked, arguments[0].type)

    return value(value, types.int64), generate


@intrinsic
def _tag(_typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = ir.IntType(value.bitwidth)
        index = builder.and_(builder.bitcast(arguments[0], whole), whole(_TAG))
        return builder.zext(index, ir.IntType(64))

    return types.int64(value), generate


@intrinsic
def larger(_typing: Any, a: Any, b: Any) -> Any:
    """Return the larger of two numbers that are not NaN. A loop over this vectorises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(
            builder.fcmp_ordered(">", *arguments, flags=flags), *arguments, flags=flags
        )

    return a(a, a), generate


@kernel
def exchange_pairs(
    K: AnyArray,
    coef: FloatArray,
    given: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    accuracy: float,
    budget: int,
    overshoot: float,
) -> bool:
    """Move weight between pairs, and say whether the violation fell to ``accuracy``.

    Pairs are chosen by their exact gain, as in Fan, Chen and Lin (2005). Each step is the best one
    times ``overshoot``, which is below 2. The residuals, ``given``, are updated in K's precision.
    K's rows may be padded with finite values.
    """
    size, width, real, single = len(coef), K.shape[1], K.dtype.type, K.itemsize == 4
    far, least, zero = real(1e30 if single else FAR), real(1e-20 if single else 1e-200), real(0)
    # Vectors that start on a cache line are read at twice the speed.
    stride = (width + 15) // 16 * 16
    room = np.empty(4 * stride + 16, K.dtype)
    room = room[-(np.intp(room.ctypes.data) // K.itemsize) % 16 :]
    residuals, halves = room[:stride], room[stride : 2 * stride]
    no_rise, no_fall, best = room[2 * stride : 3 * stride], room[3 * stride :], -far
    for k in range(size, width):
        residuals[k], halves[k], no_rise[k], no_fall[k] = 0, 0, far, far
    for k in range(size):
        halves[k] = K[k, k] / 2 + 1e-15 * abs(K[k, k])  # Equal rows keep some curvature.
        residuals[k] = given[k]
        no_rise[k] = zero if coef[k] < upper[k] else far
        no_fall[k] = zero if coef[k] > lower[k] else far
        best = larger(best, _tagged(residuals[k] - no_rise[k], k))
    done = False
    for _ in range(budget):
        i = _tag(best)
        top, half, best, violation = residuals[i] - no_rise[i], halves[i], zero, zero
        for k in range(width):
            excess = larger(top - residuals[k] - no_fall[k], zero)
            gain = excess * excess / larger(half + halves[k] - K[i, k], least)
            best = larger(best, _tagged(gain + real(1e-37 if single else 1e-300), k))
            violation = larger(violation, excess)
        j = _tag(best)
        if done := violation <= accuracy or no_fall[j] > 0 or top <= residuals[j]:
            break
        step = overshoot * (top - residuals[j]) / (2 * max(half + halves[j] - K[i, j], least))
        rise, fall = upper[i] - coef[i], coef[j] - lower[j]
        step = min(step, rise, fall)
        coef[i] = upper[i] if step >= rise * (1 - 1e-14) else coef[i] + step
        coef[j] = lower[j] if step >= fall * (1 - 1e-14) else coef[j] - step
        no_rise[i], no_fall[i] = zero if coef[i] < upper[i] else far, zero
        no_rise[j], no_fall[j] = zero, zero if coef[j] > lower[j] else far
        best, length = -far, real(step)
        for k in range(width):
            residuals[k] -= length * (K[i, k] - K[j, k])
            best = larger(best, _tagged(residuals[k] - no_rise[k], k))
    for k in range(size):
        given[k] = residuals[k]
    return done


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
