"""Exponentials and logarithms that vectorise inside a kernel, where the C library's do not."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from tightfit.core.jit import inlined
from tightfit.core.lanes import difference

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, 1, -1))
_ODD = tuple(2 / n for n in range(33, 0, -2))


@intrinsic
def _power_of_two(_typing: Any, exponent: Any) -> Any:
    """Return 2 to a whole power, given as a float, by writing it into the exponent's bits."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        biased = builder.fadd(arguments[0], ir.DoubleType()(2.0**52 + 1023), flags=("nsz",))
        bits = builder.shl(builder.bitcast(biased, ir.IntType(64)), ir.IntType(64)(52))
        return builder.bitcast(bits, ir.DoubleType())

    return types.float64(types.float64), generate


@inlined
def exponential(x: float) -> tuple[float, float]:
    """Return ``exp(x)`` and ``exp(x) - 1 - x``, each to a few roundings, for x within 700."""
    x = 700.0 if x > 700.0 else (-700.0 if x < -700.0 else x)
    k = np.rint(x * (1 / math.log(2)))
    r = difference(difference(x, k * _LN2_HIGH), k * _LN2_LOW)
    c, square = _TAYLOR, r * r
    even = ((((c[1] * square + c[3]) * square + c[5]) * square + c[7]) * square + c[9]) * square
    odd = ((((c[0] * square + c[2]) * square + c[4]) * square + c[6]) * square + c[8]) * square
    rest = square * (even + c[11] + r * (odd + c[10]))
    value = _power_of_two(k) * (1 + r + rest)
    return value, rest if k == 0 else value - 1 - x


@inlined
def log1p_unit(x: float) -> float:
    """Return ``log(1 + x)`` for x from 0 to 1, as twice the inverse tanh of ``x / (2 + x)``."""
    s = x / (2 + x)
    c, u = _ODD, s * s
    v = u * u
    even = (((c[0] * v + c[2]) * v + c[4]) * v + c[6]) * v + c[8]
    even = (((even * v + c[10]) * v + c[12]) * v + c[14]) * v + c[16]
    odd = (((c[1] * v + c[3]) * v + c[5]) * v + c[7]) * v + c[9]
    odd = ((odd * v + c[11]) * v + c[13]) * v + c[15]
    return s * (even + u * odd)
