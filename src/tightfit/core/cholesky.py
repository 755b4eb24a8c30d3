"""Kernels that keep ``R'R`` equal to a Gram matrix while columns come and go.

R is upper triangular, in the leading corner of a larger square array.
"""

import math

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import subroutine


@subroutine
def forward(R: FloatArray, size: int, vectors: FloatArray, count: int) -> None:
    """Replace each of the first ``count`` rows v of ``vectors`` by the solution of ``R'x = v``."""
    whole = size - size % 4
    for i in range(0, whole, 4):  # Four rows of R at a time, read once for all the vectors.
        for a in range(count):
            x0 = vectors[a, i] / R[i, i]
            x1 = (vectors[a, i + 1] - x0 * R[i, i + 1]) / R[i + 1, i + 1]
            x2 = (vectors[a, i + 2] - x0 * R[i, i + 2] - x1 * R[i + 1, i + 2]) / R[i + 2, i + 2]
            x3 = vectors[a, i + 3] - x0 * R[i, i + 3] - x1 * R[i + 1, i + 3] - x2 * R[i + 2, i + 3]
            x3 /= R[i + 3, i + 3]
            vectors[a, i], vectors[a, i + 1], vectors[a, i + 2], vectors[a, i + 3] = x0, x1, x2, x3
            for j in range(np.uintp(i + 4), np.uintp(size)):
                vectors[a, j] -= (
                    x0 * R[i, j] + x1 * R[i + 1, j] + x2 * R[i + 2, j] + x3 * R[i + 3, j]
                )
    for a in range(count):
        for i in range(whole, size):
            vectors[a, i] /= R[i, i]
            for k in range(i + 1, size):
                vectors[a, k] -= vectors[a, i] * R[i, k]


@subroutine
def backward(R: FloatArray, size: int, z: FloatArray, x: FloatArray) -> None:
    """Solve ``R x = z``."""
    whole = size - size % 4
    for i in range(size - 1, whole - 1, -1):
        total = z[i]
        for k in range(i + 1, size):
            total -= R[i, k] * x[k]
        x[i] = total / R[i, i]
    for i in range(whole - 4, -1, -4):
        s0, s1, s2, s3 = z[i], z[i + 1], z[i + 2], z[i + 3]
        for j in range(np.uintp(i + 4), np.uintp(size)):
            s0, s1 = s0 - R[i, j] * x[j], s1 - R[i + 1, j] * x[j]
            s2, s3 = s2 - R[i + 2, j] * x[j], s3 - R[i + 3, j] * x[j]
        x3 = s3 / R[i + 3, i + 3]
        x2 = (s2 - R[i + 2, i + 3] * x3) / R[i + 2, i + 2]
        x1 = (s1 - R[i + 1, i + 3] * x3 - R[i + 1, i + 2] * x2) / R[i + 1, i + 1]
        x0 = (s0 - R[i, i + 3] * x3 - R[i, i + 2] * x2 - R[i, i + 1] * x1) / R[i, i]
        x[i], x[i + 1], x[i + 2], x[i + 3] = x0, x1, x2, x3


@subroutine
def remove(R: FloatArray, size: int, place: int, z: FloatArray) -> None:
    """Delete one column by Givens rotations, and turn z so that ``R'z`` only loses that entry."""
    for i in range(place):
        row, later = R[i, place:], R[i, place + 1 :]
        for j in range(size - 1 - place):
            row[j] = later[j]
    # The deleted row, one column to the left, is rotated into each of the rows below it.
    spare = np.empty(size - place)
    for j in range(size - 1 - place):
        spare[j] = R[place, place + 1 + j]
    extra = z[place]
    for i in range(place, size - 1):
        row, below, rest = R[i, i:], R[i + 1, i + 1 :], spare[i - place :]
        length = math.sqrt(rest[0] * rest[0] + below[0] * below[0])
        c, s = below[0] / length, rest[0] / length
        for j in range(size - 1 - i):
            u, v = below[j], rest[j]
            row[j], rest[j] = c * u + s * v, c * v - s * u
        z[i], extra = c * z[i + 1] + s * extra, c * extra - s * z[i + 1]
