"""Gram matrices of dense rows, which are shifted and weighted while they are copied into cache.

The copy is a stack of panels, each one vector register wide, as in Goto and van de Geijn (2008).
With AVX-512, a tile of 8 x 3 registers sums their products. Elsewhere BLAS multiplies the copy.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.lanes import LANES, difference, fetch, load, multiply_add, spread, store
from tightfit.core.matrix.strided import Strided

_REGISTER = 64  # Bytes.
_STRIP = 8  # Rows of the result in one tile.
_DEPTH = 192  # Rows of X in one copy.
_IN_CACHE = 360  # Columns of a copy that stay in the second-level cache.
_SLICE = 2e10  # Multiplications between two looks for Ctrl-C.
_BLAS_TILE = 500_000


class Source(NamedTuple):
    """The matrix ``[S[:, columns], extra]``, each row times the root of its weight."""

    X: Strided
    columns: IndexArray
    shift: FloatArray
    extra: FloatArray
    weights: FloatArray


def products(source: Source, rows: IndexArray, skip: int = 0, kind: Any = np.float64) -> FloatArray:
    """Return the Gram matrix of some rows, from its row ``skip`` on, with products in ``kind``."""
    width = len(source.columns) + source.extra.shape[1]
    if not has_wide_registers():
        return _by_blas(source, rows, width, skip, kind)
    lanes, top = _REGISTER // np.dtype(kind).itemsize, skip - skip % _STRIP
    count, depth = -(-width // lanes), min(_DEPTH, len(rows))
    out = np.zeros((-(-(width - top) // _STRIP) * _STRIP, count * lanes))
    work = len(rows) * out.size / 2
    # Each thread copies all columns for itself, and sums its own strips.
    parts = max(min(threads.available(), len(out) // 32), 1) if work > 4e6 else 1

    def add(part: int) -> None:
        panels = _aligned((count, depth, lanes), kind)
        height = depth * math.ceil(_SLICE / (depth * out.size))
        for first in range(0, len(rows), height):
            threads.checkpoint()
            _add_products(source, rows[first : first + height], panels, out, top, part, parts)

    if out.size and depth:
        threads.run(add, range(parts))
        _mirror(out, top)
    return out[skip - top : width - top, :width]


@functools.cache
def has_wide_registers() -> bool:
    """Say whether Numba compiles for AVX-512, whose 32 registers hold the tile."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]


def _aligned(shape: tuple[int, ...], kind: Any) -> AnyArray:
    """Return zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    memory = np.zeros(size + _REGISTER, np.uint8)
    start = -memory.__array_interface__["data"][0] % _REGISTER
    return memory[start : start + size].view(kind).reshape(shape)


def _by_blas(source: Source, rows: IndexArray, width: int, skip: int, kind: Any) -> FloatArray:
    out, height = np.zeros((width - skip, width)), max(_BLAS_TILE // (width + 1), min(width, 1024))
    panel: AnyArray = np.empty((1, min(height, len(rows)), -(-width // LANES) * LANES), kind)
    for top in range(0, len(rows), height):
        _copy_for_blas(source, some := rows[top : top + height], panel)
        old, new = panel[0, : len(some), :skip], panel[0, : len(some), skip:width]
        with threads.lend_to_blas(len(some) * out.size):
            out[:, skip:] += new.T @ new  # NumPy sees the symmetry, and does half the work.
            out[:, :skip] += new.T @ old
    return out


@subroutine
def _copy(source: Source, rows: IndexArray, panels: AnyArray) -> None:
    """Set ``panels[k // w, i, k % w]`` to row ``rows[i]`` of column k, for panels w wide."""
    X, columns, shift, extra, weights = source
    count, lanes, flat, step = len(columns), panels.shape[2], X.flat, X.row_step
    height = 32 if X.column_step < step else _DEPTH
    roots = np.empty(height)
    for top in range(0, len(rows), height):
        size = min(height, len(rows) - top)
        for i in range(size):
            roots[i] = math.sqrt(weights[rows[top + i]])
        k = 0
        while k < count:
            panel, lane, j = np.uintp(k // lanes), k % lanes, columns[k]
            run = X.column_step == 1 and k % LANES == 0 and k + LANES <= count
            for other in range(1, LANES if run else 0):
                run &= columns[k + other] == j + other
            if run:
                center = load(shift, (j,))
                for i in range(size):
                    values = difference(load(flat, (rows[top + i] * step + j,)), center)
                    values = multiply_add(roots[i], values, spread(0.0))
                    store(panels, (k // lanes, top + i, lane), values)
            else:
                middle, base = shift[j], j * X.column_step
                for i in range(np.uintp(size)):
                    at = np.uintp(top) + i
                    value = difference(flat[np.uintp(rows[at] * step + base)], middle)
                    panels[panel, at, np.uintp(lane)] = value * roots[i]
            k += LANES if run else 1
        for e in range(extra.shape[1]):
            panel, lane = np.uintp((count + e) // lanes), (count + e) % lanes
            for i in range(np.uintp(size)):
                at = np.uintp(top) + i
                panels[panel, at, np.uintp(lane)] = extra[np.uintp(rows[at]), e] * roots[i]


@kernel
def _copy_for_blas(source: Source, rows: IndexArray, panels: AnyArray) -> None:
    _copy(source, rows, panels)


@kernel
def _add_products(
    source: Source,
    rows: IndexArray,
    panels: AnyArray,
    out: FloatArray,
    top: int,
    part: int,
    parts: int,
) -> None:
    """Add one in ``parts`` strips of the lower triangle, from row ``top`` on, to ``out``."""
    count, depth, lanes = panels.shape
    group, (flat, row_step, column_step) = _IN_CACHE // LANES, source.X
    for first in range(0, len(rows), depth):
        some = rows[first : first + depth]
        _copy(source, some, panels)
        # Each tile fetches eight columns of the next rows meanwhile, until all are in cache.
        next_row, fetched, column = rows[min(first + depth, len(rows) - 1)], 0, 0
        for left in range(0, count, group):
            for row in range(part * _STRIP, len(out), parts * _STRIP):
                own, lane = divmod(top + row, lanes)
                end = min(left + group, own + 1)
                for panel in range(left, end, 3):
                    wanted = fetched < len(source.columns)
                    column = source.columns[fetched] if wanted else column
                    ahead = next_row * row_step + column * column_step, row_step, column_step
                    fetched += _STRIP
                    where = own, lane, panel, end - panel, len(some), row
                    _add_tile(panels, out, where, flat, ahead)


@kernel
def _mirror(out: FloatArray, top: int) -> None:
    size = min(len(out), out.shape[1] - top)
    for first in range(0, size, 16):
        for j in range(first + 1, size):
            for i in range(first, min(first + 16, j)):
                out[i, top + j] = out[j, top + i]


@intrinsic
def _add_tile(_typing: Any, panels: Any, out: Any, where: Any, flat: Any, ahead: Any) -> Any:
    """Add the products of 8 columns of one panel with up to 3 panels to 8 rows of ``out``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own, lane, first, count, depth, row = cgutils.unpack_tuple(builder, arguments[2])
        start, row_step, column_step = cgutils.unpack_tuple(builder, arguments[4])
        number, lanes = context.get_data_type(panels.dtype), 8 * _REGISTER // panels.dtype.bitwidth
        vector, wide = ir.VectorType(number, lanes), ir.VectorType(ir.DoubleType(), lanes)
        index, contract = own.type, ("contract",)
        everywhere = ir.Constant(ir.VectorType(ir.IntType(32), lanes), None)

        def address(argument: int, place: list[Any], kind: Any) -> Any:
            array_type = signature.args[argument]
            array = context.make_array(array_type)(context, builder, arguments[argument])
            pointer = cgutils.get_item_pointer(context, builder, array_type, array, place)
            return builder.bitcast(pointer, kind.as_pointer())

        def tile(width: int) -> None:
            places = [(a, b) for a in range(_STRIP) for b in range(width)]
            sums = {place: cgutils.alloca_once_value(builder, vector(None)) for place in places}
            others = [builder.add(first, index(b)) for b in range(width)]
            with cgutils.for_range(builder, depth) as loop:
                across = builder.mul(builder.and_(loop.index, index(_STRIP - 1)), column_step)
                offset = builder.add(builder.mul(loop.index, row_step), across)
                fetch(builder, address(3, [builder.add(start, offset)], number), level=2)
                at = [address(0, [other, loop.index, index(0)], vector) for other in others]
                right = [builder.load(each, align=1, typ=vector) for each in at]
                for a in range(_STRIP):
                    place = [own, loop.index, builder.add(lane, index(a))]
                    left = builder.load(address(0, place, number), typ=number)
                    left = builder.insert_element(vector(None), left, ir.IntType(32)(0))
                    left = builder.shuffle_vector(left, left, everywhere)
                    for b in range(width):
                        product = builder.fmul(left, right[b], flags=contract)
                        total = builder.fadd(product, builder.load(sums[a, b]), flags=contract)
                        builder.store(total, sums[a, b])
            for a, b in places:
                column, total = builder.mul(others[b], index(lanes)), builder.load(sums[a, b])
                target = address(1, [builder.add(row, index(a)), column], wide)
                total = total if vector == wide else builder.fpext(total, wide)
                before = builder.load(target, align=1, typ=wide)
                builder.store(builder.fadd(before, total), target, align=1)

        for width, comparison in ((1, "=="), (2, "=="), (3, ">=")):
            with builder.if_then(builder.icmp_signed(comparison, count, index(width))):
                tile(width)
        return context.get_dummy_value()

    return types.none(panels, out, where, flat, ahead), generate
