"""Kernels that return a block's correlations, then its loss and its mean curvature."""

from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, method
from tightfit.core.matrix.block import Scaling
from tightfit.core.matrix.sparse import Compressed
from tightfit.core.matrix.strided import Strided, apply_by_rows, apply_transposed_by_rows
from tightfit.core.matrix.vectors import accumulate, correlate
from tightfit.regression.losses.family import Family, bends, derivatives

NO_OFFSETS = np.zeros((0, 0))


class ByColumns(NamedTuple):
    """Each variable's column is read twice. Each output's variables end on its intercept."""

    X: Any
    rows: Family
    offsets: FloatArray
    scaling: Scaling
    columns: IndexArray
    edges: IndexArray


class ByRows(NamedTuple):
    """Contiguous rows are read once: a tile of them is still in cache for its second product.

    ``places`` are the variables' in a table of outputs x terms. ``tile`` is scratch space. A sparse
    X is transposed, and already shifted. The rows from ``first`` to ``last`` are read.
    """

    X: Strided | Compressed
    rows: Family
    offsets: FloatArray
    scaling: Scaling
    places: IndexArray
    tile: Family
    first: int
    last: int


Layout = ByColumns | ByRows


@kernel
def make_pass(layout: Layout, coef: FloatArray) -> FloatArray:
    """Read the block once."""
    return _read(layout, coef)


def _read(layout: Layout, coef: FloatArray) -> FloatArray:
    raise NotImplementedError("Only kernels can call this.")


@method(_read, ByColumns)
def _by_columns(layout: ByColumns, coef: FloatArray) -> FloatArray:
    X, rows, offsets, scaling, columns, edges = layout
    (outputs, n), (shift, remainder, factor) = rows.y.shape, scaling
    out, values = np.empty(len(coef) + 2), np.empty((3, outputs, n))
    predictor, residual, curvature = values[0], values[1], values[2]
    for k in range(outputs):
        first, last = edges[k], edges[k + 1] - 1
        level = coef[last]
        for v in range(first, last):
            out[v] = coef[v] * factor[columns[v]]
            level -= out[v] * remainder[columns[v]]
        for i in range(n):
            predictor[k, i] = level
        for i in range(len(offsets)):
            predictor[k, i] += offsets[i, k]
        accumulate(X, columns[first:last], shift, out[first:last], predictor[k])
    out[-2] = max(derivatives(rows, predictor, residual, curvature), 0.0)
    out[-1] = bends(rows, curvature)[0]
    for k in range(outputs):
        first, last = edges[k], edges[k + 1] - 1
        total = 0.0
        for i in range(n):
            total += residual[k, i]
        correlate(X, columns[first:last], shift, residual[k], out[first:last])
        for v in range(first, last):
            out[v] = (out[v] - total * remainder[columns[v]]) * factor[columns[v]]
        out[last] = total
    return out


@method(_read, ByRows)
def _by_rows(layout: ByRows, coef: FloatArray) -> FloatArray:
    X, rows, offsets, scaling, places, tile, first, n = layout
    outputs, (shift, remainder, factor) = len(rows.y), scaling
    p, height = len(shift), len(tile.weights)
    tables, levels = np.empty((2, outputs, p)), np.empty((2, outputs))
    slopes, pulls, values = tables[0], tables[1], np.empty((3, outputs, height))
    for k in range(outputs):
        levels[0, k] = levels[1, k] = 0.0
        for j in range(p):
            slopes[k, j] = pulls[k, j] = 0.0
    k = integer(0)
    for v in range(len(places)):
        while places[v] - k * (p + 1) > p:
            k += 1
        j = places[v] - k * (p + 1)
        if j < p:
            slopes[k, j] = coef[v] * factor[j]
        levels[0, k] += coef[v] if j == p else -slopes[k, j] * remainder[j]
    loss = bend = 0.0
    for start in range(first, n, height):
        top = min(start, n - height)  # The last tile overlaps, and gives those rows no weight.
        _predict(X, top, shift, slopes, values[0])
        for i in range(height):
            tile.weights[i] = rows.weights[top + i] * (top + i >= start)
            tile.constants[i] = rows.constants[top + i]
        for k in range(outputs):
            for i in range(height):
                tile.y[k, i] = rows.y[k, top + i]
                values[0, k, i] += levels[0, k]
            for i in range(height if len(offsets) else 0):
                values[0, k, i] += offsets[top + i, k]
        loss += derivatives(tile, values[0], values[1], values[2])
        bend += bends(tile, values[2])[0]
        _pull(X, top, shift, values[1], pulls)
        for k in range(outputs):
            for i in range(height):
                levels[1, k] += values[1, k, i]
    out, k = np.empty(len(coef) + 2), integer(0)
    for v in range(len(places)):
        while places[v] - k * (p + 1) > p:
            k += 1
        j = places[v] - k * (p + 1)
        out[v] = levels[1, k] if j == p else (pulls[k, j] - levels[1, k] * remainder[j]) * factor[j]
    out[-2], out[-1] = max(loss, 0.0), bend
    return out


def _predict(X: Any, top: int, shift: FloatArray, slopes: FloatArray, out: FloatArray) -> None:
    """Set ``out`` to the products of the slopes with the rows from ``top`` on."""
    raise NotImplementedError("Only kernels can call this.")


def _pull(X: Any, top: int, shift: FloatArray, vectors: FloatArray, out: FloatArray) -> None:
    """Add to ``out`` the rows from ``top`` on, times the vectors."""
    raise NotImplementedError("Only kernels can call this.")


@method(_predict, Strided)
def _predict_dense(
    X: Strided, top: int, shift: FloatArray, slopes: FloatArray, out: FloatArray
) -> None:
    tile = Strided(X.flat[top * X.row_step :], X.row_step, X.column_step)
    apply_by_rows(tile, shift, slopes, out, integer(0), out.shape[1])


@method(_pull, Strided)
def _pull_dense(
    X: Strided, top: int, shift: FloatArray, vectors: FloatArray, out: FloatArray
) -> None:
    tile = Strided(X.flat[top * X.row_step :], X.row_step, X.column_step)
    apply_transposed_by_rows(tile, shift, vectors, out, integer(0), len(shift))


@method(_predict, Compressed)
def _predict_sparse(
    X: Compressed, top: int, shift: FloatArray, slopes: FloatArray, out: FloatArray
) -> None:
    for k in range(len(slopes)):
        for i in range(out.shape[1]):
            total = 0.0
            for entry in range(X.starts[top + i], X.starts[top + i + 1]):
                total += X.values[entry] * slopes[k, X.rows[entry]]
            out[k, i] = total


@method(_pull, Compressed)
def _pull_sparse(
    X: Compressed, top: int, shift: FloatArray, vectors: FloatArray, out: FloatArray
) -> None:
    for k in range(len(vectors)):
        for i in range(vectors.shape[1]):
            value = vectors[k, i]
            for entry in range(X.starts[top + i], X.starts[top + i + 1]):
                out[k, X.rows[entry]] += value * X.values[entry]
