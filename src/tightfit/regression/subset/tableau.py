"""Kernels that add, drop and swap the columns of a least-squares fit, on a Gram matrix G.

Variable 0 is the target. These only propose subsets, so they may ignore what a Gram cannot resolve.
"""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine

_LEAST_PIVOT = 1e-9
_LEAST_GAIN = 1e-14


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


def empty(gram: FloatArray, room: int) -> Tableau:
    """Return the tableau without members."""
    matrices = np.empty((room, room)), np.empty((room, len(gram)))
    return Tableau(np.empty(room, np.intp), *matrices, gram.diagonal().copy(), gram[0].copy())


def copied(t: Tableau) -> Tableau:
    """Return a tableau that shares nothing with another."""
    return Tableau._make(part.copy() for part in t)


@kernel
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


@kernel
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


@kernel
def entry_gains(t: Tableau, size: int, fixed: int) -> FloatArray:
    """Return for each variable the most that the loss falls if it takes the place of a member.

    The first ``fixed`` members stay. If all do, the gain is that of joining them.
    """
    gains, squares, products = np.full(len(t.squares), -1.0), t.squares, t.products
    for place in range(fixed, max(size, fixed + 1)):
        square, coef, slopes = _vacancy(t, size, place)
        for j in range(len(gains)):
            pivot = squares[j] + square * slopes[j] * slopes[j]
            product = products[j] + square * coef * slopes[j]
            gain = product * product / pivot - square * coef * coef
            gains[j] = gain if (gain > gains[j]) & (pivot > _LEAST_PIVOT) else gains[j]
    return gains


@subroutine
def _vacancy(t: Tableau, size: int, place: int) -> tuple[float, float, FloatArray]:
    """Return a member's square left by the others, its coefficient and its slopes.

    The place ``size`` is a new one, which nothing has to leave.
    """
    if place < size:
        return 1 / t.inverse[place, place], t.slopes[place, 0], t.slopes[place]
    return 0.0, 0.0, t.squares


@subroutine
def _best_move(t: Tableau, size: int, first: int, end: int, barred: BoolArray) -> tuple[int, int]:
    """Return the best of a range of places and the variable to put there, or 0 if none helps."""
    squares, products, start = t.squares, t.products, np.uintp(1)
    chosen, new, most = 0, 0, _LEAST_GAIN + 1e-10 * abs(squares[0])
    for place in range(first, end):
        square, coef, slopes = _vacancy(t, size, place)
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


@kernel
def settle(
    gram: FloatArray,
    t: Tableau,
    size: int,
    fixed: int,
    wanted: int,
    barred: BoolArray,
    most_swaps: int,
) -> tuple[int, int]:
    """Add or drop greedily to reach a size, and swap while it helps. Return the size and swaps.

    The first ``fixed`` members stay, and no ``barred`` variable enters.
    """
    while size > wanted:
        weakest, least = fixed, np.inf
        for i in range(fixed, size):
            cost = t.slopes[i, 0] ** 2 / t.inverse[i, i]
            if cost < least:
                weakest, least = i, cost
        size = drop(t, size, weakest)
    for _ in range(wanted - size):
        new = _best_move(t, size, size, size + 1, barred)[1]
        if new:
            size = add(gram, t, size, new)
    for swaps in range(most_swaps):
        place, new = _best_move(t, size, fixed, size, barred)
        if not new:
            return size, swaps
        size = add(gram, t, drop(t, size, place), new)
    return size, most_swaps
