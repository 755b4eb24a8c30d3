"""The pivots of Goldfarb and Idnani's dual method for the nearest point of a polyhedron.

The rows of J are directions that are orthonormal in the metric. With N the active rows of G,
``J N'`` is the triangle R on top of zeros, so the later rows of J keep the active rows tight.
Givens rotations keep each direction's own relative accuracy, so the lengths of the directions may
differ by many orders.
"""

import math

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.matrix.quadratic import dot
from tightfit.core.orthogonal import rotate

SOLVED, UNFINISHED = -1, -2


@kernel
def pivot(
    G: FloatArray,
    h: FloatArray,
    J: FloatArray,
    R: FloatArray,
    active: IndexArray,
    size: int,
    u: FloatArray,
    x: FloatArray,
    r: FloatArray,
    most: int,
) -> tuple[int, int, int]:
    """Bring in up to ``most`` broken rows of ``G x >= h``, whose lengths are at most 1.

    Return an outcome, the number of active rows and the number brought in. An outcome that is not
    negative is a row that cannot be met: it equals ``r`` times the active rows, with ``r <= 0``.
    """
    d, implied, count = np.empty(len(x)), np.zeros(len(h), np.bool_), 0
    while count < most:
        noise = 16 * EPSILON * math.sqrt(dot(x, x))
        row, shortfall = SOLVED, 0.0
        for i in range(len(h)):
            short = h[i] - dot(G[i], x)
            if short > shortfall and short > noise + 16 * EPSILON * abs(h[i]) and not implied[i]:
                row, shortfall = i, short
        if row == SOLVED:
            return SOLVED, size, count
        gained = 0.0
        while True:
            free, reach = _directions(G[row], J, R, size, d, r)
            if free == 0 and gained == 0:
                # x drifts, so the limits alone decide whether the active rows imply this one.
                conflict = h[row]
                for k in range(size):
                    conflict -= r[k] * h[active[k]]
                if conflict <= reach * noise:
                    implied[row] = True
                    break
            full = max(shortfall, 0.0) / free if free > 0 else math.inf
            step, leaving = full, size
            for k in range(size):
                if r[k] > 1e-14 * reach and u[k] < step * r[k]:
                    step, leaving = u[k] / r[k], k
            if step == math.inf:
                return row, size, count
            for k in range(size, len(x)):
                for j in range(len(x)):
                    x[j] += step * d[k] * J[k, j]
            for k in range(size):
                u[k] = max(u[k] - step * r[k], 0.0)
            gained, shortfall = gained + step, shortfall - step * free
            if leaving == size:
                _add(J, R, size, d)
                active[size], u[size] = row, gained
                size, count = size + 1, count + 1
                break
            size -= 1
            for k in range(leaving, size):
                active[k], u[k] = active[k + 1], u[k + 1]
            _drop(J, R, size, leaving)
    return UNFINISHED, size, most


@subroutine
def _directions(
    g: FloatArray, J: FloatArray, R: FloatArray, size: int, d: FloatArray, r: FloatArray
) -> tuple[float, float]:
    """Split g into r times the active rows and a free part, with ``d = J g``.

    Return the free part's squared length, and the factor by which the split magnifies rounding.
    """
    for k in range(len(d)):
        d[k] = dot(J[k], g)
    reach = 1.0
    for k in range(size - 1, -1, -1):
        r[k] = (d[k] - dot(R[k, k + 1 : size], r[k + 1 : size])) / R[k, k]
        reach += abs(r[k])
    free = 0.0
    for k in range(size, len(d)):
        if abs(d[k]) <= 32 * EPSILON * reach * math.sqrt(dot(J[k], J[k])):
            d[k] = 0.0
        free += d[k] * d[k]
    return free, reach


@subroutine
def _add(J: FloatArray, R: FloatArray, size: int, d: FloatArray) -> None:
    for k in range(len(d) - 1, size, -1):
        if d[k] != 0:
            length = math.hypot(d[k - 1], d[k])
            rotate(J[k - 1], J[k], d[k - 1] / length, d[k] / length)
            d[k - 1] = length
    for k in range(size + 1):
        R[k, size] = d[k]


@subroutine
def _drop(J: FloatArray, R: FloatArray, size: int, place: int) -> None:
    """Delete a column of R, which leaves ``size`` of them."""
    for k in range(size + 1):
        row = R[k, max(place, k - 1) : size + 1]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for k in range(place, size):
        length = math.hypot(R[k, k], R[k + 1, k])
        c, s = R[k, k] / length, R[k + 1, k] / length
        rotate(R[k, k:size], R[k + 1, k:size], c, s)
        rotate(J[k], J[k + 1], c, s)
