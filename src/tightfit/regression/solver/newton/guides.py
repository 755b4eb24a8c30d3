"""Hessians of a working set's copy. They only guide Newton steps, so they may be rough."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.sparse import Compressed
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses.hessian import add_rows, diagonals, standardised

ROUNDING = 2e-5  # What the diagonal needs for a float32 Hessian to stay positive definite.
LIGHT = 0.2  # Rows below this share of the mean curvature are sampled.
_WORTH_THREADS = 100_000


def fits_single(data: DataMatrix, columns: IndexArray) -> bool:
    """Say whether float32 holds some shifted columns to about 1e-6 of their spread."""
    scale = data.scale[columns]
    centred = (np.abs(data.remainder[columns]) < 16 * scale).all()
    return bool(centred and scale.min() > 1e-15 and scale.max() < 1e15)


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
) -> FloatArray:
    """Return the Hessian of a dense copy, computed in that copy's type."""
    X, p, outputs = data.rows.whole.X, data.n_columns, len(curvature)
    owners, own = np.divmod(variables, p + 1)
    edges = np.searchsorted(owners, np.arange(outputs + 1)).tolist()
    remainder, factor = data.remainder[:p].astype(X.dtype), data.factor.astype(X.dtype)
    kept = np.arange(len(X))
    if light:
        kept, counts = _sample(diagonals(curvature, weights).sum(axis=0), light)
        curvature, weights = curvature[:, kept] * counts, weights[kept] * counts

    def of_rows(span: tuple[int, int]) -> AnyArray:
        out, height = np.zeros((len(variables),) * 2, X.dtype), 1_600_000 // len(variables) + 1
        for top in range(*span, height):
            threads.checkpoint()
            some = slice(top, min(top + height, span[1]))
            tile = np.ones((some.stop - top, p + 1), X.dtype)
            np.subtract(X[kept[some]], remainder, out=tile[:, :p])
            tile[:, :p] *= factor
            values = tile.T if outputs == 1 else np.ascontiguousarray(tile.T)[own]
            add_rows(out, values, edges, curvature[:, some], weights[some])
        return out

    if X.size <= _WORTH_THREADS:
        return of_rows((0, len(kept))).astype(np.float64, copy=False)
    first, second = threads.run(of_rows, [(0, len(kept) // 2), (len(kept) // 2, len(kept))])
    return np.add(first, second, dtype=np.float64)


def by_rows(data: DataMatrix) -> Compressed:
    """Return the transpose of a sparse copy."""
    X, shape = data.rows.whole.X, (len(data.rows.whole.weights), data.n_columns)
    kind: Any = np.int32 if len(X.rows) < 2**31 else np.int64
    rows = sparse.csc_array((X.values, X.rows.view(np.int32), X.starts.astype(kind)), shape).tocsr()
    places = rows.indices.astype(np.int32, copy=False).view(np.uint32)
    return Compressed(rows.indptr.astype(np.uint64), places, rows.data)


def sparse_hessian(
    data: DataMatrix, rows: Compressed, curvature: FloatArray, light: float
) -> FloatArray:
    """Return one output's Hessian in all columns of a sparse copy and the intercept."""

    def of_rows(span: tuple[int, int]) -> FloatArray:
        out = np.zeros((data.n_columns + 1,) * 2)
        _add_products(rows, curvature, least, out, *span)
        return out

    least, n = light * curvature.mean(), len(curvature)
    edges = (
        [0, n // 2, n] if len(rows.values) > max(_WORTH_THREADS, data.n_columns**2 / 8) else [0, n]
    )
    lower, *others = threads.run(of_rows, list(pairwise(edges)))
    for other in others:
        lower += other
    gram = lower + lower.T
    np.fill_diagonal(gram, lower.diagonal())
    return standardised(data, np.arange(data.n_columns), gram)


@kernel
def _add_products(
    rows: Compressed, curvature: FloatArray, least: float, out: FloatArray, start: int, stop: int
) -> None:
    """Add to a lower triangle. Rows lighter than ``least`` are pooled until they weigh as much."""
    last, pooled, one = len(out) - 1, least / 2, np.uint64(1)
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
            out[last, j] += value
            for b in range(rows.starts[i], np.uint64(a) + one):
                out[j, rows.rows[b]] += value * rows.values[b]
