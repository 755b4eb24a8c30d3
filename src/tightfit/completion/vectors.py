"""A cache line of a factor row, in the array's own precision, held in vector registers.

Factor rows are too short for the compiler's own vector loops to pay. ``core.lanes`` widens to
float64, which would halve the speed of the float32 sweeps.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LINE = 64  # Bytes. LLVM splits the vector to fit the processor.


def _count(dtype: Any) -> int:
    return int(8 * LINE // dtype.bitwidth)


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"tightfit.FactorVector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        element = manager.lookup(front_type.dtype).get_value_type()
        super().__init__(manager, front_type, ir.VectorType(element, _count(front_type.dtype)))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    data = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, data, list(index))
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(pointer, vector.as_pointer())


def _shuffle(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(first, second, mask)


@intrinsic
def lanes(_typing: Any, matrix: Any) -> Any:
    """Return the number of values in one of this array's vectors, as a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant(types.intp, _count(matrix.dtype))

    return types.intp(matrix), generate


@intrinsic
def load(_typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return the vector that starts at ``matrix[row, column]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(
            context, builder, matrix, arguments[0], arguments[1:], _count(matrix.dtype)
        )
        return builder.load(pointer, align=1, typ=context.get_value_type(signature.return_type))

    return _VectorType(matrix.dtype)(matrix, types.intp, types.intp), generate


@intrinsic
def add_to(_typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Add a vector to the one that starts at ``matrix[row, column]``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(
            context, builder, matrix, arguments[0], arguments[1:3], _count(matrix.dtype)
        )
        before = builder.load(pointer, align=1, typ=arguments[3].type)
        builder.store(builder.fadd(before, arguments[3], flags=("nsz",)), pointer, align=1)
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, vector), generate


@intrinsic
def spread(_typing: Any, like: Any, number: Any) -> Any:
    """Return a number in every lane, in the precision of the array ``like``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(empty, arguments[1], ir.IntType(32)(0))
        return _shuffle(builder, first, first, [0] * _count(like.dtype))

    return _VectorType(like.dtype)(like, like.dtype), generate


@intrinsic
def multiply_add(_typing: Any, first: Any, second: Any, total: Any) -> Any:
    """Return ``first * second + total``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=("contract", "nsz"))
        return builder.fadd(product, arguments[2], flags=("contract", "nsz"))

    return total(first, second, total), generate


@intrinsic
def store_sums(_typing: Any, out: Any, place: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Set ``out[place : place + 4]`` to the sums of the lanes of four vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def fold(first: Any, second: Any, width: int, count: int) -> Any:
            """Of two vectors joined, add the halves of each run of ``2 width`` lanes."""
            low = [lane // width * 2 * width + lane % width for lane in range(count)]
            halves = (_shuffle(builder, first, second, [x + s for x in low]) for s in (0, width))
            return builder.fadd(*halves, flags=("nsz",))

        count = _count(out.dtype)
        left = fold(arguments[2], arguments[3], count // 2, count)
        right = fold(arguments[4], arguments[5], count // 2, count)
        sums = fold(left, right, count // 4, count)
        while count > 4:
            count //= 2
            sums = fold(sums, sums, count // 4, count)
        builder.store(
            sums, _pointer(context, builder, out, arguments[0], arguments[1:2], 4), align=1
        )
        return context.get_dummy_value()

    return types.none(out, types.intp, a, b, c, d), generate
