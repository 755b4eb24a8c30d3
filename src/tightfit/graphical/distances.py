"""Each row's squared Mahalanobis distance, at a cost that follows the number of edges."""

from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.jit import kernel
from tightfit.graphical.linear_algebra import Compressed, combine

_HEIGHT = 64  # Rows that share one read of P.
_TILE = 200_000  # Values in a copy, which should stay in cache.


def squared_distances(X: Any, location: FloatArray, precision: FloatArray) -> FloatArray:
    """Return ``(x - location)' P (x - location)`` for each row x of a checked matrix."""
    X, (n, d) = sparse.csr_array(X) if sparse.issparse(X) else X, X.shape
    half = np.tril(precision + precision.T)
    np.fill_diagonal(half, precision.diagonal())
    lower, out, height = Compressed.of_dense(half), np.empty(n), max(_TILE // d, _HEIGHT)

    def measure(top: int) -> None:
        part = X[top : top + height]
        rows = np.require(part.toarray() if sparse.issparse(part) else part, float, ["C", "W"])
        _distances(rows, location, lower, out[top : top + height])

    threads.run(measure, range(0, n, height))
    return out


@kernel
def _distances(X: FloatArray, location: FloatArray, lower: Compressed, out: FloatArray) -> None:
    d = len(location)
    tile, product, total = np.zeros((d, _HEIGHT)), np.empty(_HEIGHT), np.empty(_HEIGHT)
    for top in range(0, len(X), _HEIGHT):
        count = min(_HEIGHT, len(X) - top)
        for j in range(d):
            for i in range(count):
                tile[j, i] = X[np.uintp(top + i), j] - location[j]
        for i in range(_HEIGHT):
            total[i] = product[i] = 0.0
        for j in range(d):
            first = lower.starts[j]
            size = lower.starts[j + 1] - first
            combine(tile, lower.indices[first:], lower.values[first:], size, product)
            for i in range(len(total)):
                total[i] += tile[j, i] * product[i]
                product[i] = 0.0
        for i in range(count):
            out[top + i] = total[i]
