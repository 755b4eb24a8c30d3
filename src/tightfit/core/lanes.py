"""Eight float64 values that a kernel holds in vector registers.

The compiler vectorises a plain loop, but it does not keep a tile of sums in registers. With lanes
a kernel does so itself, and one read of the data serves eight right-hand sides. LLVM splits the
vector to fit the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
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


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    place = [context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, place)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, row: Any, start: Any) -> Any:
    """Return ``array[row, start : start + LANES]`` of a C-ordered float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _lanes(array, row, start), generate


@intrinsic
def store(_typing: Any, array: Any, row: Any, start: Any, values: Any) -> Any:
    """Set ``array[row, start : start + LANES]`` of a C-ordered float64 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, row, start, _lanes), generate


def _spread(builder: Any, value: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), value, index(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(index, LANES), None))


def _strictly(builder: Any, value: Any, shift: Any) -> Any:
    # Numba marks an operation that has no flags as free to reorder, which would undo the shift.
    return builder.fsub(value, shift, flags=("nsz",))


@intrinsic
def spread(_typing: Any, value: Any) -> Any:
    """Return one number in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0])

    return _lanes(types.float64), generate


@intrinsic
def difference(_typing: Any, value: Any, shift: Any) -> Any:
    """Return ``value - shift`` in float64, never reordered with the arithmetic around it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _strictly(builder, *arguments)

    return types.float64(types.float64, types.float64), generate


@intrinsic
def add_shifted(_typing: Any, total: Any, value: Any, shift: Any, vector: Any) -> Any:
    """Return ``total + (value - shift) * vector``, for two numbers and two groups of lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, value, shift, vector = arguments
        shifted = _strictly(builder, _spread(builder, value), _spread(builder, shift))
        product = builder.fmul(shifted, vector, flags=("contract",))
        return builder.fadd(product, total, flags=("contract",))

    return _lanes(_lanes, types.float64, types.float64, _lanes), generate
