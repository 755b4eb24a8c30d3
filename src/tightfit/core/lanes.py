"""Eight float64 values that a kernel holds in vector registers.

The compiler vectorises a plain loop, but it does not keep a tile of sums in registers. With lanes
a kernel does so itself, and one read of the data serves eight right-hand sides. LLVM splits the
vector to fit the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic, models, register_model

from tightfit.core.arrays import FloatArray

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="tightfit.Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)


_lanes = _LanesType()


def padded(columns: FloatArray) -> FloatArray:
    """Return a C-ordered copy, with zero columns added to fill the last group of lanes."""
    out = np.zeros((columns.shape[0], -(-columns.shape[1] // LANES) * LANES))
    out[:, : columns.shape[1]] = columns
    return out


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Return a pointer to the lanes that start at an index of an array, and their LLVM type."""
    kind, index = signature.args[:2]
    array = context.make_array(kind)(context, builder, arguments[0])
    place = cgutils.unpack_tuple(builder, arguments[1], len(index))
    pointer = cgutils.get_item_pointer(context, builder, kind, array, place)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(pointer, vector.as_pointer()), vector


def _spread(builder: Any, value: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, index(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, LANES), None))


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """Return, as float64, the values that follow one another in memory from ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = _address(context, builder, signature, arguments)
        values = builder.load(pointer, align=1, typ=vector)
        if isinstance(array.dtype, types.Float):
            return values if vector == _VECTOR else builder.fpext(values, _VECTOR)
        convert = builder.sitofp if getattr(array.dtype, "signed", False) else builder.uitofp
        return convert(values, _VECTOR)

    return _lanes(array, UniTuple(types.intp, array.ndim)), generate


@intrinsic
def store(_typing: Any, array: Any, index: Any, values: Any) -> Any:
    """Set the floats that follow one another in memory from ``array[index]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, vector = _address(context, builder, signature, arguments)
        stored = arguments[2] if vector == _VECTOR else builder.fptrunc(arguments[2], vector)
        builder.store(stored, pointer, align=1)
        return context.get_dummy_value()

    return types.none(array, UniTuple(types.intp, array.ndim), _lanes), generate


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """Return one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return _lanes(types.float64), generate


@intrinsic
def difference(_typing: Any, value: Any, shift: Any) -> Any:
    """Return ``value - shift`` for numbers or lanes, never reordered with what surrounds it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # Numba marks an operation without flags as free to reorder, which would undo the shift.
        return builder.fsub(*arguments, flags=("nsz",))

    kind = _lanes if value == _lanes else types.float64
    return kind(kind, kind), generate


@intrinsic
def multiply_add(_typing: Any, number: Any, vector: Any, total: Any) -> Any:
    """Return ``number * vector + total``. The number may differ from lane to lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = arguments[0] if number == _lanes else _spread(builder, arguments[0])
        product = builder.fmul(first, arguments[1], flags=("contract",))
        return builder.fadd(product, arguments[2], flags=("contract",))

    return _lanes(_lanes if number == _lanes else types.float64, _lanes, _lanes), generate


@intrinsic
def add_up(_typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, index = arguments[0], ir.IntType(32)
        while (half := values.type.count // 2) > 0:
            picks = (ir.VectorType(index, half)(list(range(k, k + half))) for k in (0, half))
            values = builder.fadd(*[builder.shuffle_vector(values, values, pick) for pick in picks])
        return builder.extract_element(values, index(0))

    return types.float64(_lanes), generate


def fetch(builder: Any, pointer: Any, level: int) -> None:
    """Emit the instruction that starts to load an address into the cache of some level."""
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, locality, data = flag(0), flag(4 - level), flag(1)
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), read, locality, data])


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start fetching ``array[index]`` into cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fetch(builder, _address(context, builder, signature, arguments)[0], level=1)
        return context.get_dummy_value()

    return types.none(array, UniTuple(types.intp, array.ndim)), generate
