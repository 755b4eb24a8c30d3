"""Kernels that fit b by the active columns, each with a fixed sign and a weight of at least 0."""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cholesky import backward
from tightfit.core.jit import kernel, subroutine
from tightfit.core.matrix.quadratic import dot

_ORTHOGONAL = 1e-12  # A column with a smaller cosine is orthogonal to the residual.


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
def ascend(
    a: Active,
    size: int,
    dual: FloatArray,
    levels: FloatArray,
    slopes: FloatArray,
    lengths: FloatArray,
) -> int:
    """Move u along the residual r until a column's level reaches 1 or -1, and return that column.

    ``levels`` is ``A'u`` and ``slopes`` is ``A'r``. Return -1 if no level moves.
    """
    for i in range(size):
        slopes[a.columns[i]] = 0.0
    noise = _ORTHOGONAL * math.sqrt(dot(a.residual, a.residual))
    first, step = -1, np.inf
    for j in range(len(levels)):
        speed = abs(slopes[j])
        # The constant breaks ties for the fastest, and is too small to spoil the bound.
        room = max(1 - levels[j] * math.copysign(1.0, slopes[j]), 1e-14)
        if room < step * speed and speed > noise * lengths[j]:
            first, step = j, room / speed
    if first >= 0:
        _add(levels, step, slopes)
        _add(dual, step, a.residual)
    return first


@kernel
def enter(a: Active, size: int, new: int, sign: float, column: FloatArray) -> int:
    """Add a column, refit while dropping those whose weight reaches 0, and return the size.

    This is the inner loop of Lawson and Hanson's non-negative least squares.
    """
    q, parts = a.Q[size], np.zeros(size + 1)
    for i in range(len(q)):
        q[i] = sign * column[i]
    length = _project_out(a.Q, size, q, parts)
    for i in range(len(q)):
        q[i] /= length
    parts[size] = length
    for i in range(size + 1):
        a.R[i, size] = parts[i]
    a.columns[size], a.signs[size], a.weights[size] = new, sign, 0.0
    before = dot(a.residual, a.residual)
    a.z[size] = dot(q, a.residual)
    _add(a.residual, -a.z[size], q)
    size += 1
    # Rounding leaves a part of the residual among the columns, which grows as the rest shrinks.
    if size % 16 == 0 or dot(a.residual, a.residual) < before / 2:
        _project_out(a.Q, size, a.residual, a.z)
    fitted = parts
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
        _rotate(a.R[i, i:last], a.R[i + 1, i:last], cos, sin)
        _rotate(a.Q[i], a.Q[i + 1], cos, sin)
        a.z[i], a.z[i + 1] = cos * a.z[i] + sin * a.z[i + 1], cos * a.z[i + 1] - sin * a.z[i]
    _add(a.residual, a.z[last], a.Q[last])
    return last


@subroutine
def _project_out(Q: FloatArray, size: int, vector: FloatArray, parts: FloatArray) -> float:
    """Move a vector's parts along Q's rows into ``parts``, and return the length that is left."""
    square = dot(vector, vector)
    for _ in range(2):  # Once more after much cancellation, which is enough (Kahan, Parlett).
        before = square
        for i in range(size):
            part = dot(Q[i], vector)
            parts[i] += part
            _add(vector, -part, Q[i])
        square = dot(vector, vector)
        if square > before / 4:
            break
    return math.sqrt(square)


@subroutine
def _add(u: FloatArray, share: float, v: FloatArray) -> None:
    for i in range(len(u)):
        u[i] += share * v[i]


@subroutine
def _rotate(u: FloatArray, v: FloatArray, cos: float, sin: float) -> None:
    for i in range(len(u)):
        u[i], v[i] = cos * u[i] + sin * v[i], cos * v[i] - sin * u[i]
