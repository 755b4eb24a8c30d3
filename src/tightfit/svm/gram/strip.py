"""32 kernel values held in vector registers, with the arithmetic that a kernel's formula needs.

The operators ``+ - * /`` and the functions here take strips and numbers alike. A strip is wider
than the core's lanes so that the long chain of steps in ``exp`` has independent work to overlap.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32
LOG2_E = 1 / math.log(2)
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_FUSE = ("contract",)
# 2^r for r from -1/2 to 1/2, to a few units in the last place, and exactly 1 at 0.
_POWER_OF_TWO: list[Any] = [
    1.0,
    *np.polynomial.Chebyshev.interpolate(lambda r: np.expm1(r * math.log(2)) / r, 9, [-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist(),
]


class _StripType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="tightfit.Strip")


@register_model(_StripType)
class _StripModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


_strip = _StripType()


def _constant(value: float) -> Any:
    return ir.Constant(_VECTOR, [value] * WIDTH)


def _widened(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_constant(0.0), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, arguments, fastmath=flags)


def _unary(build: Callable[..., Any], result: Any = _strip) -> Any:
    def typed(_typing: Any, a: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, _widened(builder, arguments[0]))

        return result(a if a == _strip else types.float64), generate

    return intrinsic(typed)


def _binary(build: Callable[..., Any], symbol: Any = None) -> Any:
    def typed(_typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return build(builder, *(_widened(builder, each) for each in arguments))

        return _strip(*(each if each == _strip else types.float64 for each in (a, b))), generate

    function = intrinsic(typed)
    if symbol is not None:
        choose = overload(symbol, jit_options={"forceinline": True})
        choose(lambda a, b: (lambda a, b: function(a, b)) if _strip in (a, b) else None)
    return function


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _exp2(builder: Any, x: Any) -> Any:
    # The floor keeps products with the result clear of subnormal numbers, which are slow.
    x = _smaller(builder, _larger(builder, x, _constant(-500.0)), _constant(500.0))
    # Adding this rounds x to a whole number n, and leaves n in the lowest bits.
    rounder = _constant(1.5 * 2.0**52)
    whole = builder.fadd(x, rounder, flags=_FUSE)
    rest = builder.fsub(x, builder.fsub(whole, rounder, flags=_FUSE), flags=_FUSE)
    power = _constant(_POWER_OF_TWO[-1])
    for term in _POWER_OF_TWO[-2::-1]:
        power = _call(builder, "fmuladd", _VECTOR, power, rest, _constant(term))
    exponent = builder.shl(builder.bitcast(whole, _BITS), _BITS([52] * WIDTH))
    return builder.bitcast(builder.add(builder.bitcast(power, _BITS), exponent), _VECTOR)


def _total(builder: Any, a: Any) -> Any:
    number = ir.DoubleType()
    return _call(builder, "vector.reduce.fadd", number, number(-0.0), a, flags=("reassoc",))


_binary(lambda builder, a, b: builder.fadd(a, b, flags=_FUSE), operator.add)
_binary(lambda builder, a, b: builder.fsub(a, b, flags=_FUSE), operator.sub)
_binary(lambda builder, a, b: builder.fmul(a, b, flags=_FUSE), operator.mul)
_binary(lambda builder, a, b: builder.fdiv(a, b, flags=_FUSE), operator.truediv)
larger = _binary(_larger)
smaller = _binary(_smaller)
filled = _unary(lambda builder, a: a)
absolute = _unary(lambda builder, a: _call(builder, "fabs", _VECTOR, a))
exp2 = _unary(_exp2)
total = _unary(_total, types.float64)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def read(_typing: Any, array: Any, place: Any) -> Any:
    """Return the strip that begins at ``array.flat[place]``, for a C-ordered float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _strip(array, types.intp), generate


@intrinsic
def write(_typing: Any, array: Any, place: Any, values: Any) -> Any:
    """Set the strip that begins at ``array.flat[place]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, types.intp, _strip), generate
