"""Fit a subset for each size accurately, and keep the best of each.

A table of subsets has a row of columns for each number added, filled up with -1.
"""

from typing import NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cholesky import backward
from tightfit.core.jit import kernel, uncounted
from tightfit.core.matrix.quadratic import dot
from tightfit.core.orthogonal import add_multiple, append

_SLICE = 1_000_000_000  # The most multiplications in one call of the kernel.


class Fits(NamedTuple):
    """Independent columns in rising order, their coefficients when standardised, and the loss."""

    columns: IndexArray
    coefs: FloatArray
    losses: FloatArray


class Factor(NamedTuple):
    """A matrix with the inner products of the sorted ``columns``. The first, -1, is the target.

    ``slack`` is its relative error in any loss.
    """

    matrix: FloatArray
    columns: IndexArray
    slack: float


def with_room(old: Fits | None, sizes: int, room: int) -> Fits:
    """Return fits that anything improves on, but for those that are known."""
    new = Fits(np.empty((sizes, room), np.intp), np.zeros((sizes, room)), np.empty(sizes))
    new.columns.fill(-1)
    new.losses.fill(np.inf)
    if old is not None:
        for part, known in zip(new, old, strict=True):
            part[tuple(map(slice, known.shape))] = known
    return new


def improve(fits: Fits, subsets: IndexArray, factor: Factor, noise: FloatArray) -> None:
    """Fit each subset, less any dependent column, and keep it if it beats its size and below."""
    (sizes, room), (height, width) = subsets.shape, factor.matrix.shape
    tall, square = np.empty((2 * room + 2, height)), np.zeros((room + 3, room + 1))
    arrays = factor.matrix, factor.columns, noise, factor.columns.searchsorted(subsets), *fits
    step = _SLICE // (height * room**2 + 1) + 1
    for start in range(0, sizes, step):
        threads.checkpoint()
        lists = np.zeros((3, max(width, room)), np.intp)
        _improve(*arrays, tall, square, lists, start, min(start + step, sizes))


@uncounted
@kernel
def _improve(
    matrix: FloatArray,
    names: IndexArray,
    noise: FloatArray,
    subsets: IndexArray,
    columns: IndexArray,
    coefs: FloatArray,
    losses: FloatArray,
    tall: FloatArray,
    R: FloatArray,
    lists: IndexArray,
    start: int,
    stop: int,
) -> None:
    """``subsets`` holds places in ``matrix``, whose ``names`` are the columns of X.

    Columns that many subsets share are factored first, so each size reuses most of the last.
    """
    room, size = subsets.shape[1], 0
    Q, A, target, residual = tall[:room], tall[room : 2 * room], tall[-2], tall[-1]
    z, coef, noises = R[-3], R[-2], R[-1]
    order, uses, wanted = lists[0], lists[1], lists[2]
    for i in range(len(matrix)):
        target[i] = matrix[i, 0]
    for added in range(len(subsets)):
        for k in range(room):
            uses[subsets[added, k]] += 1
    uses[0] = 0
    for added in range(start, stop):
        for k in range(room):
            wanted[subsets[added, k]] = 1
        known, size = size, 0
        while size < known and wanted[order[size]]:
            wanted[order[size]] = 0
            size += 1
        while True:
            new = 0
            for k in range(room):
                if wanted[subsets[added, k]] and uses[subsets[added, k]] > uses[new]:
                    new = subsets[added, k]
            if not new:
                break
            wanted[new], noises[size + 1] = 0, max(noises[size], noise[names[new]])
            for i in range(len(matrix)):
                A[size, i] = Q[size, i] = matrix[i, np.uintp(new)]
            if append(Q, R, size) > noises[size + 1]:
                order[size], z[size] = new, dot(Q[size], target)
                size += 1
        backward(R, size, z, coef)
        for i in range(len(matrix)):
            residual[i] = target[i]
        for k in range(size):
            add_multiple(residual, -coef[k], A[k])
        loss = dot(residual, residual)
        if loss < losses[added]:
            losses[added] = loss
            for k in range(room):
                rank = k if k >= size else 0
                for other in range(size if k < size else 0):
                    rank += order[other] < order[k]
                columns[added, rank] = names[order[k]] if k < size else -1
                coefs[added, rank] = coef[k] if k < size else 0.0
        if added and losses[added - 1] <= losses[added] + 1e-28:
            losses[added] = losses[added - 1]
            for k in range(room):
                columns[added, k], coefs[added, k] = columns[added - 1, k], coefs[added - 1, k]
