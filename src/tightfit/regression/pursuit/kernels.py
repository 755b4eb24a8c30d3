"""Kernels that fit b by the active columns, each with a fixed sign and a weight of at least 0."""

import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cholesky import backward
from tightfit.core.jit import kernel, subroutine
from tightfit.core.matrix.quadratic import dot
from tightfit.core.matrix.vectors import accumulate, correlate
from tightfit.core.orthogonal import add_multiple, append, rotate

ORTHOGONAL = 1e-12  # A column with a smaller cosine is orthogonal to the residual.


class Active(NamedTuple):
    """The signed active columns as ``Q'R``, in the first ``size`` places, with ``b = Q'z + r``."""

    Q: FloatArray
    R: FloatArray
    z: FloatArray
    residual: FloatArray
    columns: IndexArray
    signs: FloatArray
    weights: FloatArray


@kernel
def run(
    a: Active,
    size: int,
    dual: FloatArray,
    A: Any,
    columns: IndexArray,
    row_factors: FloatArray,
    lengths: FloatArray,
    all_levels: FloatArray,
    most: int,
    enough: float,
) -> tuple[int, int]:
    """Move u along the residual r until a column's level reaches 1 or -1, and let that enter.

    A stores just ``columns``, and a level is an entry of ``A'u``. Go on until ``r'r`` is small
    ``enough`` or no level moves. Return the size and the steps.
    """
    m, count = len(dual), len(columns)
    places, is_active = np.empty(count, np.intp), np.zeros(len(lengths), np.intp)
    table, vector, sign = np.zeros((4, count)), np.empty(m), np.empty(1)
    levels, slopes, floors, zeros = table[0], table[1], table[2], table[3]
    for k in range(count):
        places[k], levels[k], floors[k] = k, all_levels[columns[k]], lengths[columns[k]]
    for steps in range(most):
        square = dot(a.residual, a.residual)
        if size == len(a.z) or (steps and square <= enough):
            return size, steps
        for i in range(m):
            vector[i] = a.residual[i] * row_factors[i]
        correlate(A, places, zeros, vector, slopes)
        for i in range(size):
            is_active[a.columns[i]] = steps + 1
        first, step, noise = -1, np.inf, ORTHOGONAL * math.sqrt(square)
        for k in range(count):
            if is_active[columns[k]] > steps:
                slopes[k] = 0.0
            speed = abs(slopes[k])
            # The constant breaks ties for the fastest, and is too small to spoil the bound.
            room = max(1 - levels[k] * math.copysign(1.0, slopes[k]), 1e-14)
            if room < step * speed and speed > noise * floors[k]:
                first, step = k, room / speed
        if first < 0:
            return size, steps
        add_multiple(levels, step, slopes)
        add_multiple(dual, step, a.residual)
        q, sign[0] = a.Q[size], math.copysign(1.0, slopes[first])
        for i in range(m):
            q[i] = 0.0
        accumulate(A, places[first : first + 1], zeros, sign, q)
        for i in range(m):
            q[i] *= row_factors[i]
        a.columns[size], a.signs[size], a.weights[size] = columns[first], sign[0], 0.0
        size = _enter(a, size, vector)
    return size, most


@subroutine
def _enter(a: Active, size: int, fitted: FloatArray) -> int:
    """Take in the column at ``size``, refit while dropping any whose weight reaches 0, and count.

    This is the inner loop of Lawson and Hanson's non-negative least squares.
    """
    q = a.Q[size]
    append(a.Q, a.R, size)
    before = dot(a.residual, a.residual)
    a.z[size] = dot(q, a.residual)
    add_multiple(a.residual, -a.z[size], q)
    size += 1
    # Rounding leaves a part of the residual among the columns, which grows as the rest shrinks.
    if size % 16 == 0 or dot(a.residual, a.residual) < before / 2:
        for i in range(size):
            part = dot(a.Q[i], a.residual)
            a.z[i] += part
            add_multiple(a.residual, -part, a.Q[i])
    while True:
        backward(a.R, size, a.z, fitted)
        leaving, share = -1, 1.0
        for i in range(size):
            if fitted[i] < 0 and a.weights[i] <= share * (a.weights[i] - fitted[i]):
                leaving, share = i, a.weights[i] / (a.weights[i] - fitted[i])
        for i in range(size):
            a.weights[i] = max(a.weights[i] + share * (fitted[i] - a.weights[i]), 0.0)
        if leaving < 0:
            return size
        size = _leave(a, size, leaving)


@subroutine
def _leave(a: Active, size: int, place: int) -> int:
    """Delete a column, and rotate R back into a triangle."""
    last = size - 1
    for i in range(size):
        start = max(place, i - 1)
        row, later = a.R[i, start:], a.R[i, start + 1 :]
        for j in range(last - start):
            row[j] = later[j]
    for i in range(place, last):
        a.columns[i], a.signs[i], a.weights[i] = a.columns[i + 1], a.signs[i + 1], a.weights[i + 1]
        length = math.hypot(a.R[i, i], a.R[i + 1, i])
        cos, sin = a.R[i, i] / length, a.R[i + 1, i] / length
        rotate(a.R[i, i:last], a.R[i + 1, i:last], cos, sin)
        rotate(a.Q[i], a.Q[i + 1], cos, sin)
        a.z[i], a.z[i + 1] = cos * a.z[i] + sin * a.z[i + 1], cos * a.z[i + 1] - sin * a.z[i]
    add_multiple(a.residual, a.z[last], a.Q[last])
    return last
