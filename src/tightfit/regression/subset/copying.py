"""A standardised copy of a small table, which spares it the fixed costs of passes over blocks."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, uncounted
from tightfit.core.lanes import difference
from tightfit.core.orthogonal import append
from tightfit.regression.subset.sample import Sample

NARROW = 30  # Up to this many columns, one call of a kernel can prove every size.
_MOST_VALUES = 120_000
_WIDEST = 1200


class Copy(NamedTuple):
    """The target and then the columns. ``matrix`` has the inner products of the standardised ones.

    A variable without spread has a scale of 0.
    """

    matrix: FloatArray
    means: FloatArray
    scales: FloatArray


def copy_of(sample: Sample) -> Copy | None:
    """Return None unless the table is small, narrow or wide, and has only ordinary numbers."""
    X, weights, (n, p) = sample.X, sample.weights, sample.X.shape
    if n * p > _MOST_VALUES or p > _WIDEST or NARROW < p <= sample.n_rows:
        return None
    Z = np.empty((n, p + 1))
    Z[:, 0], Z[:, 1:] = sample.y, X.toarray() if sparse.issparse(X) else X
    if sample.n_rows < n:
        Z, weights = Z[weights > 0], weights[weights > 0]
    facts = np.zeros((4, p + 1))
    if not _standardize(Z, weights.copy(), sample.centered, facts):
        return None
    if p < len(Z):
        R = np.zeros((p + 1, p + 1))
        triangularize(Z, np.arange(p + 1), np.empty((p + 1, len(Z))), R)
        Z = R
    return Copy(Z, facts[0], facts[1])


@uncounted
@kernel
def triangularize(matrix: FloatArray, places: IndexArray, Q: FloatArray, R: FloatArray) -> None:
    """Factor ``matrix[:, places]`` as ``Q'R``."""
    for size in range(len(places)):
        for i in range(len(matrix)):
            Q[size, i] = matrix[i, np.uintp(places[size])]
        append(Q, R, size)


@uncounted
@kernel
def _standardize(Z: FloatArray, weights: FloatArray, centered: bool, facts: FloatArray) -> bool:
    """Centre, scale and weigh Z in place, and put the means and the scales first in ``facts``."""
    (n, width), heaviest, total = Z.shape, 0, 0.0
    shift, scales, remainder, sizes = facts[0], facts[1], facts[2], facts[3]
    for i in range(n):
        heaviest = i if weights[i] > weights[heaviest] else heaviest
        total += weights[i]
    for j in range(width):
        shift[j] = Z[heaviest, j] if centered else 0.0  # A constant column becomes exactly zero.
    for i in range(n):
        row, weight = Z[i], weights[i] / total
        for j in range(width):
            row[j] = value = difference(row[j], shift[j])
            remainder[j] += centered * weight * value
            sizes[j] += abs(value)
    for i in range(n):
        row, root = Z[i], math.sqrt(weights[i] / total)
        for j in range(width):
            row[j] = value = difference(row[j], remainder[j]) * root
            scales[j] += value * value
    for j in range(width):
        if not (sizes[j] == 0 or 1e-180 < scales[j] < 1e180):
            return False
        shift[j], scales[j] = shift[j] + remainder[j], math.sqrt(scales[j])
        sizes[j] = 1 / scales[j] if sizes[j] else 0.0
    for i in range(n):
        row = Z[i]
        for j in range(width):
            row[j] *= sizes[j]
    return total < math.inf
