"""Operations that kernels cannot express in plain Python."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic


def _assuming_numbers(name: str) -> Any:
    """The compiler leaves a loop over ``min`` scalar unless it may assume that nothing is NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.f64")
        return builder.call(function, arguments, fastmath=("nnan", "nsz", "reassoc"))

    @intrinsic
    def choose(_typing: Any, first: Any, second: Any) -> Any:
        return types.float64(types.float64, types.float64), generate

    return choose


lesser = _assuming_numbers("minnum")
greater = _assuming_numbers("maxnum")


@intrinsic
def read_only(_typing: Any, array: Any) -> Any:
    """Return an array under the type of a ``Matrix``'s, so that a callee compiles only once."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=True)(array), generate


@intrinsic
def if_at_most(_typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """Return ``then if value <= limit else otherwise``, lane by lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        test = builder.fcmp_ordered("<=", *arguments[:2], flags=("nnan", "nsz"))
        return builder.select(test, *arguments[2:], flags=("nnan", "nsz"))

    return value(value, value, value, value), generate


@intrinsic
def lowest_bit(_typing: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.uint64(types.uint64), generate
