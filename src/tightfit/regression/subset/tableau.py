"""Kernels that add, drop and score the columns of a least-squares fit, on a Gram matrix G.

Variable 0 is the target. These only propose subsets, so they may ignore what a Gram cannot resolve.
"""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine, uncounted

_LEAST_PIVOT = 1e-9
_LEAST_GAIN = 1e-14


class Products(NamedTuple):
    """G, whose rows that are not ``known`` are worked out from ``vectors`` when first needed."""

    gram: FloatArray
    diagonal: FloatArray
    known: BoolArray
    vectors: FloatArray


class Tableau(NamedTuple):
    """Every variable regressed on the members S, which fill the first ``size`` places."""

    members: IndexArray
    inverse: FloatArray
    """The inverse of ``G[S, S]``."""
    slopes: FloatArray
    """``inverse @ G[S]``. Column 0 holds the coefficients of the fit."""
    squares: FloatArray
    """The square of each variable's residual. Entry 0 is the loss."""
    products: FloatArray
    """The product of each variable's residual with the target's."""


def empty(width: int, room: int) -> Tableau:
    """Return a tableau that is still to be cleared."""
    matrices = np.empty((room, room)), np.empty((room, width))
    return Tableau(np.empty(room, np.intp), *matrices, np.empty(width), np.empty(width))


@subroutine
def clear(g: Products, t: Tableau) -> None:
    """Make a tableau that without members."""
    learn(g, integer(0))
    for j in range(len(g.gram)):
        t.squares[j], t.products[j] = g.diagonal[j], g.gram[0, j]


@subroutine
def learn(g: Products, variable: int) -> int:
    """Make sure of one row of G, and return the multiplications that this took."""
    if g.known[variable]:
        return 0
    row, Z, last = g.gram[variable], g.vectors, len(g.vectors) - 1
    for j in range(len(row)):
        row[j] = 0.0
    for i0 in range(0, len(Z), 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        z0, z1, z2, z3 = Z[i0], Z[i1], Z[i2], Z[i3]
        w0, w1 = z0[variable], z1[variable] * (i1 > i0)
        w2, w3 = z2[variable] * (i2 > i1), z3[variable] * (i3 > i2)
        for j in range(len(row)):
            row[j] += w0 * z0[j] + w1 * z1[j] + w2 * z2[j] + w3 * z3[j]
    g.known[variable] = True
    return Z.size


@subroutine
def add(gram: FloatArray, t: Tableau, size: int, new: int) -> int:
    """Add a variable unless the members explain it, and return the size."""
    pivot, width = t.squares[new], len(gram)
    if pivot <= _LEAST_PIVOT:
        return size
    row, product = t.slopes[size], t.products[new]
    for j in range(width):
        row[j] = gram[new, j]
    for i in range(size):
        weight = gram[new, t.members[i]]
        for j in range(width):
            row[j] -= weight * t.slopes[i, j]
    for j in range(width):
        slope = row[j] / pivot
        t.squares[j] -= row[j] * slope
        t.products[j] -= product * slope
        row[j] = slope
    t.squares[new], t.inverse[size, size], t.members[size] = 0.0, 1 / pivot, new
    for i in range(size):
        t.inverse[i, size] = t.inverse[size, i] = -t.slopes[i, new] / pivot
    for i in range(size):
        weight = t.slopes[i, new]
        for j in range(size):
            t.inverse[i, j] -= weight * t.inverse[size, j]
        for j in range(width):
            t.slopes[i, j] -= weight * row[j]
    return size + 1


@subroutine
def drop(t: Tableau, size: int, place: int) -> int:
    """Drop the member at a place, which the last member takes, and return the size."""
    row, last = t.slopes[place], size - 1
    square, coef = 1 / t.inverse[place, place], row[0]
    for j in range(len(row)):
        t.squares[j] += square * row[j] * row[j]
        t.products[j] += square * coef * row[j]
    for i in range(size):
        if i != place:
            weight = t.inverse[i, place] * square
            for j in range(size):
                t.inverse[i, j] -= weight * t.inverse[place, j]
            for j in range(len(row)):
                t.slopes[i, j] -= weight * row[j]
    for j in range(len(row)):
        row[j] = t.slopes[last, j]
    for i in range(size):
        t.inverse[place, i] = t.inverse[last, i]
    for i in range(size):
        t.inverse[i, place] = t.inverse[i, last]
    t.members[place] = t.members[last]
    return last


@uncounted
@kernel
def entry_gains(t: Tableau, size: int, fixed: int, gains: FloatArray) -> None:
    """Raise ``gains``, for each variable, to what the loss falls if it takes a member's place.

    The first ``fixed`` members stay. If all do, the gain is that of joining them.
    """
    squares, products = t.squares, t.products
    for place in range(fixed, max(size, fixed + 1)):
        square, coef = _vacancy(t, size, place)
        slopes = t.slopes[place] if place < size else squares
        for j in range(len(gains)):
            pivot = squares[j] + square * slopes[j] * slopes[j]
            product = products[j] + square * coef * slopes[j]
            gain = product * product / pivot - square * coef * coef
            gains[j] = gain if (gain > gains[j]) & (pivot > _LEAST_PIVOT) else gains[j]


@subroutine
def _vacancy(t: Tableau, size: int, place: int) -> tuple[float, float]:
    """Return a member's square left by the others, and its coefficient.

    The place ``size`` is a new one, which nothing has to leave.
    """
    if place < size:
        return 1 / t.inverse[place, place], t.slopes[place, 0]
    return 0.0, 0.0


@subroutine
def best_move(t: Tableau, size: int, first: int, end: int, barred: BoolArray) -> tuple[int, int]:
    """Return the best of a range of places and the variable to put there, or 0 if none helps."""
    squares, products, start = t.squares, t.products, np.uintp(1)
    chosen, new, most = 0, 0, _LEAST_GAIN + 1e-10 * abs(squares[0])
    for place in range(first, end):
        square, coef = _vacancy(t, size, place)
        slopes = t.slopes[place] if place < size else squares
        cost, passed = square * coef * coef, 0
        for j in range(start, np.uintp(len(slopes))):  # This vectorises, and clears most places.
            pivot = squares[j] + square * slopes[j] * slopes[j]
            product = products[j] + square * coef * slopes[j]
            passed += (product * product > (most + cost) * pivot) & (pivot > _LEAST_PIVOT)
        for j in range(start, np.uintp(len(slopes) if passed else 0)):
            pivot = squares[j] + square * slopes[j] * slopes[j]
            product = products[j] + square * coef * slopes[j]
            if product * product > (most + cost) * pivot and pivot > _LEAST_PIVOT:
                allowed = not barred[j]
                for i in range(size):
                    allowed &= t.members[i] != integer(j)
                if allowed:
                    chosen, new, most = place, integer(j), product * product / pivot - cost
    return chosen, new
