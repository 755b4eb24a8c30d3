"""Hessians of rows in memory. They only guide Newton steps, so they may be rough."""

import functools
import math
from itertools import combinations, pairwise
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.lanes import difference
from tightfit.core.matrix import gram
from tightfit.core.matrix.block import Scaling
from tightfit.core.matrix.sparse import Compressed
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.matrix.strided import Strided
from tightfit.regression.losses.hessian import diagonals, rounded

_WORTH_THREADS = 100_000
_LEAST_TILE, _MOST_TILE = 500_000, 4_000_000


def fits_single(data: DataMatrix, columns: IndexArray) -> bool:
    """Say whether float32 holds some shifted columns to about 1e-6 of their spread."""
    scale = data.scale[columns]
    centred = (np.abs(data.remainder[columns]) < 16 * scale).all()
    return bool(centred and scale.min() > 1e-10 and scale.max() < 1e10)


def _sample(sizes: FloatArray, light: float) -> tuple[IndexArray, FloatArray]:
    """Return the heavy rows and evenly spread light ones, and how many rows each stands for."""
    chances = np.minimum(sizes / max(light * sizes.mean(), 1e-300), 1.0)
    rows = np.diff((chances.cumsum() + 0.5).astype(np.intp), prepend=0).nonzero()[0]
    return rows, 1 / chances[rows]


def dense_hessian(
    data: DataMatrix,
    variables: IndexArray,
    curvature: FloatArray,
    weights: FloatArray,
    light: float,
    kind: type,
) -> AnyArray:
    """Return the Hessian in sorted variables with every intercept, in the type ``kind``.

    Rows below ``light`` times the mean curvature are sampled.
    """
    whole, p, m = data.rows.whole, data.n_columns, len(variables)
    owners, own = np.divmod(variables, p + 1)
    edges, n = np.searchsorted(owners, np.arange(len(curvature) + 1)), len(weights)
    kept, counts = whole.kept, np.ones(len(whole.kept))
    if light and len(curvature) == 1:
        kept, counts = _sample(curvature[0], light)
    elif light:
        squares = np.einsum("ki,ki->i", curvature, curvature) / np.maximum(weights, 1e-300)
        kept, counts = _sample(np.maximum(weights - squares, 0.0), light)
    curvature, weights = curvature.take(kept, axis=1) * counts, weights[kept] * counts
    out: AnyArray = np.empty((m, m), kind)
    if len(curvature) > 1:
        _between_classes(data, own, edges, kept, rounded(curvature / np.sqrt(weights), kind), out)
    # A class's own block as a difference would lose every digit on rows that are predicted well.
    sizes, means, ones = np.zeros(n), data.means[:p], np.ones((n, 1))
    for k, diagonal in enumerate(diagonals(curvature, weights)):
        columns = own[edges[k] : edges[k + 1] - 1]
        sizes[kept] = np.square(rounded(np.sqrt(n * diagonal), kind))
        raw = gram.products(
            gram.Source(whole.storage, columns, means, ones, sizes), kept, kind=kind
        )
        factors = np.append(data.factor[columns], 1.0) / math.sqrt(n)
        task = functools.partial(_place, raw, factors, out, edges[k])
        threads.run_ranges(task, len(raw), raw.size)
    return out


def _between_classes(
    data: DataMatrix,
    own: IndexArray,
    edges: IndexArray,
    rows: IndexArray,
    roots: AnyArray,
    out: AnyArray,
) -> None:
    """Set ``out`` to minus the Gram matrix of the columns ``own``, each times its class's roots."""
    m, real, (shift, remainder, factor) = len(out), own < data.n_columns, data.scaling
    columns = own * real
    factors = factor[columns] * real  # An intercept is any column times 0, plus 1.
    scaling = Scaling(shift[columns], remainder[columns] * factors - ~real, factors)
    height = max(min(max(min(4 * m, _MOST_TILE // m), _LEAST_TILE // m), len(rows)), 1)
    tile = np.empty((height, m), out.dtype)
    flat = tile.reshape(-1)
    flat.flags.writeable = False  # As the rows of X are, so that both share their kernels.
    plain = np.arange(m), np.zeros(m), np.empty((height, 0)), np.ones(height)
    source, X = gram.Source(Strided(flat, m, 1), *plain), data.rows.whole.storage
    out[:] = 0.0
    for top in range(0, len(rows), height):
        count = min(height, len(rows) - top)
        task = functools.partial(_fill, X, columns, scaling, edges, roots, tile, rows, top)
        threads.run_ranges(task, count, 2 * count * m)
        out -= gram.products(source, np.arange(count), kind=out.dtype.type)


@kernel
def _place(
    raw: FloatArray, factors: FloatArray, out: AnyArray, corner: int, start: int, stop: int
) -> None:
    """Copy some rows of ``raw``, times the factors on both sides, to a block on the diagonal."""
    for i in range(start, stop):
        row = out[corner + i, corner:]
        for j in range(len(factors)):
            row[j] = raw[i, j] * factors[i] * factors[j]


@kernel
def _fill(
    X: Strided,
    columns: IndexArray,
    scaling: Scaling,
    edges: IndexArray,
    roots: AnyArray,
    out: AnyArray,
    rows: IndexArray,
    top: int,
    start: int,
    stop: int,
) -> None:
    """Set ``out`` to ``(x - shift) * factor - remainder`` times roots, for ``rows[top:]``."""
    shift, remainder, factor = scaling
    for i in range(start, stop):
        base = rows[top + i] * X.row_step
        for k in range(len(roots)):
            root = roots[k, top + i]
            for v in range(np.uintp(edges[k]), np.uintp(edges[k + 1])):
                x = X.flat[np.uintp(base + columns[v] * X.column_step)]
                out[i, v] = (difference(x, shift[v]) * factor[v] - remainder[v]) * root


def by_rows(data: DataMatrix) -> Compressed:
    """Return the transpose of sparse columns, less their shifts."""
    X, shape = data.rows.whole.X, (len(data.rows.whole.weights), data.n_columns)
    kind: Any = np.int32 if len(X.rows) < 2**31 else np.int64
    rows = sparse.csc_array((X.values, X.rows.view(np.int32), X.starts.astype(kind)), shape).tocsr()
    if data.scaling.shift.any():
        rows.data -= data.scaling.shift[rows.indices]
    places = rows.indices.astype(np.int32, copy=False).view(np.uint32)
    return Compressed(rows.indptr.astype(np.uint64), places, rows.data)


def sparse_hessian(
    data: DataMatrix,
    rows: Compressed,
    variables: IndexArray,
    curvature: FloatArray,
    weights: FloatArray,
    light: float,
) -> FloatArray:
    """Return the Hessian in sorted variables that use every column.

    A softmax's is a sum over the pairs of classes, in which nothing cancels.
    """
    if len(curvature) == 1:
        return _sparse_gram(data, rows, curvature[0], light)
    owners, own = np.divmod(variables, data.n_columns + 1)
    edges = np.searchsorted(owners, np.arange(len(curvature) + 1)).tolist()
    out, places = np.zeros((len(own),) * 2), [slice(*pair) for pair in pairwise(edges)]
    for (a, first), (b, second) in combinations(zip(places, curvature, strict=True), 2):
        products = _sparse_gram(data, rows, first * second / np.maximum(weights, 1e-300), light)
        for one, other, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
            out[one, other] += sign * products[own[one]].take(own[other], axis=1)
    return out


def _sparse_gram(
    data: DataMatrix, rows: Compressed, curvature: FloatArray, light: float
) -> FloatArray:
    """Return the weighted Gram matrix of all columns and the intercept."""

    def of_rows(span: tuple[int, int]) -> FloatArray:
        out = np.zeros((data.n_columns + 1,) * 2)
        _add_products(rows, curvature, least, out, *span)
        return out

    least, n = light * curvature.mean(), len(curvature)
    edges = (
        [0, n // 2, n] if len(rows.values) > max(_WORTH_THREADS, data.n_columns**2 / 8) else [0, n]
    )
    parts = threads.run(of_rows, list(pairwise(edges)))
    _join(parts[0], parts[-1], len(parts) - 1.0, data.remainder[: data.n_columns], data.factor)
    return parts[0]


@kernel
def _join(
    out: FloatArray, other: FloatArray, share: float, remainder: FloatArray, factor: FloatArray
) -> None:
    """Add a share of another upper triangle, standardise the sum, and make it symmetric."""
    p = len(factor)
    total = out[p, p] + share * other[p, p]
    half = np.empty(p)
    for j in range(p):
        half[j] = out[j, p] + share * other[j, p] - remainder[j] * total / 2
    for i in range(p):
        for j in range(np.uintp(i), np.uintp(p)):
            centring = remainder[i] * half[j] + half[i] * remainder[j]
            out[i, j] = (out[i, j] + share * other[i, j] - centring) * factor[i] * factor[j]
        out[i, p] = (half[i] - remainder[i] * total / 2) * factor[i]
    out[p, p] = total
    for top in range(0, p, 8):
        for j in range(top, p + 1):
            for i in range(np.uintp(top), np.uintp(min(top + 8, j))):
                out[j, i] = out[i, j]


@kernel
def _add_products(
    rows: Compressed, curvature: FloatArray, least: float, out: FloatArray, start: int, stop: int
) -> None:
    """Add to an upper triangle. Rows lighter than ``least`` are pooled until they weigh as much."""
    last, pooled = len(out) - 1, least / 2
    for i in range(start, stop):
        weight = curvature[i]
        if weight < least:
            pooled += weight
            if pooled < least:
                continue
            weight, pooled = least, pooled - least
        out[last, last] += weight
        for a in range(rows.starts[i], rows.starts[i + 1]):
            j, value = rows.rows[a], weight * rows.values[a]
            out[j, last] += value
            for b in range(np.uint64(a), rows.starts[i + 1]):
                out[j, rows.rows[b]] += value * rows.values[b]
