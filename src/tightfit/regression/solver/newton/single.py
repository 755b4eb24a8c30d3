"""A working set's Hessian in float32, which is good enough to guide Newton steps."""

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses.hessian import add_rows

ROUNDING = 2e-5  # What the diagonal needs for the rounded Hessian to stay positive definite.
_LIGHT = 0.004  # The lightest rows, which together hold this share of the curvature, are skipped.


def fits_single(data: DataMatrix, columns: IndexArray) -> bool:
    """Say whether float32 holds some shifted columns to about 1e-6 of their spread."""
    scale = data.scale[columns]
    centred = (np.abs(data.remainder[columns]) < 16 * scale).all()
    return bool(centred and scale.min() > 1e-15 and scale.max() < 1e15)


def single_hessian(
    data: DataMatrix, variables: IndexArray, curvature: FloatArray, weights: FloatArray, mean: float
) -> FloatArray:
    """Return the Hessian of a float32 matrix in memory. ``mean`` is the rows' mean curvature."""
    X, p, outputs = data.rows.whole.X, data.n_columns, len(curvature)
    owners, own = np.divmod(variables, p + 1)
    edges = np.searchsorted(owners, np.arange(outputs + 1)).tolist()
    remainder, factor = (values[:p].astype(np.float32) for values in (data.remainder, data.factor))
    sizes = (curvature * (1 - curvature / weights) if outputs > 1 else curvature).sum(axis=0)
    order = np.argsort(sizes)
    kept = np.sort(order[np.cumsum(sizes[order]) >= _LIGHT * sizes.sum()])
    mean = max(mean, 1e-200)

    def of_rows(rows: IndexArray) -> AnyArray:
        out = np.zeros((len(variables),) * 2, np.float32)
        for some in np.array_split(rows, len(rows) * len(variables) // 1_200_000 + 1):
            threads.checkpoint()
            tile = np.ones((len(some), p + 1), np.float32)
            np.subtract(X[some], remainder, out=tile[:, :p])
            tile[:, :p] *= factor
            values = tile.T if outputs == 1 else np.ascontiguousarray(tile.T)[own]
            add_rows(out, values, edges, curvature[:, some] / mean, weights[some] / mean)
        return out

    parts = threads.run(of_rows, np.array_split(kept, 2 if len(kept) > 1 else 1))
    return np.multiply(sum(parts[1:], parts[0]), mean, dtype=np.float64)
