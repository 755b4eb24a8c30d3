"""Kernels that keep the rows of Q orthonormal, with some vectors as the columns of ``Q'R``."""

import math

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import subroutine
from tightfit.core.matrix.quadratic import dot


@subroutine
def append(Q: FloatArray, R: FloatArray, size: int) -> float:
    """Take in the vector at ``Q[size]``, and return the length that the earlier rows leave of it.

    If that is mere rounding, it is 0 and so is the row.
    """
    vector = Q[size]
    for i in range(size):
        R[i, size] = 0.0
    square = dot(vector, vector)
    for attempt in range(2):  # Once more after much cancellation, which is enough (Kahan, Parlett).
        before = square
        for i in range(size):
            part = dot(Q[i], vector)
            R[i, size] += part
            add_multiple(vector, -part, Q[i])
        square = dot(vector, vector)
        if square > before / 4:
            break
        square *= 1 - attempt
    R[size, size] = length = math.sqrt(square)
    factor = 1 / length if length > 0 else 0.0
    for j in range(len(vector)):
        vector[j] *= factor
    return length


@subroutine
def add_multiple(u: FloatArray, share: float, v: FloatArray) -> None:
    """Add a multiple of v to u."""
    for i in range(len(u)):
        u[i] += share * v[i]


@subroutine
def rotate(u: FloatArray, v: FloatArray, cos: float, sin: float) -> None:
    """Turn two vectors in their plane."""
    for i in range(len(u)):
        u[i], v[i] = cos * u[i] + sin * v[i], cos * v[i] - sin * u[i]
