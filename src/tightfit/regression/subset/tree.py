"""Kernels that search the subsets of one size, depth first.

A node has some columns included and others still free. It holds the triangle R of the free columns
and the target z, both with the included columns projected out. No subset below a node has less
loss than all its free columns together, which is the part of the target outside R's rows.

Triangles change by rotations alone, so that bound holds however collinear the columns are. What
comes from an inverse only chooses the column to branch on, unless R is well conditioned.
"""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cholesky import backward
from tightfit.core.jit import kernel, subroutine, uncounted
from tightfit.core.lanes import LANES, load, multiply_add, spread, store

# The rows of ``Stack.facts``: what is known of each free column.
COLUMN = 0  # Its number.
NOISE = 1  # The length up to which its residual is rounding.
CURVATURE = 2  # Its entry in a diagonal matrix that R'R exceeds.
SQUARE = 3  # Its diagonal entry in R'R.
PRODUCT = 4  # Its entry in R'z.
COEF = 5  # Its coefficient in the fit by all free columns.
VARIANCE = 6  # Its diagonal entry in the inverse of R'R.
FACTS = 7

# The entries of ``Stack.tally``.
BEST = 0  # The least loss yet.
CEILING = 1  # A node with at least this bound is closed.
MARGIN = 2  # How far the ceiling is below a new best loss, as a share of that.
FLOOR = 3  # The least bound of a closed node.
WORK = 4  # The multiplications that are left.

_ROUNDING = 1e-13  # The most error in SQUARE, and in the product of two columns.
_NODE_WORK = 2000
_DEPENDENT = 1e14
_SHARE_ALONE = 0.15


class Stack(NamedTuple):
    """The open nodes. That at level i includes ``path[:i]``, and has ``counts[i]`` free columns."""

    triangles: FloatArray
    targets: FloatArray
    facts: FloatArray
    counts: IndexArray
    heights: IndexArray
    outside: FloatArray
    """The loss with all free columns."""
    noises: FloatArray
    """The largest NOISE of an included column."""
    bounds: FloatArray
    path: IndexArray
    found: IndexArray
    """The columns added in the best subset yet, then -1."""
    tally: FloatArray
    scratch: FloatArray


def empty_stack(levels: int, height: int, count: int, wanted: int) -> Stack:
    """Return a stack of zeros, for adding up to ``wanted`` of ``count`` free columns."""
    width, zeros = (count // LANES + 2) * LANES, np.zeros
    return Stack(
        triangles=zeros((levels, height, width)),
        targets=zeros((levels, height)),
        facts=zeros((levels, FACTS, width)),
        counts=zeros(levels, np.intp),
        heights=zeros(levels, np.intp),
        outside=zeros(levels),
        noises=zeros(levels),
        bounds=zeros(levels),
        path=zeros(wanted + 1, np.intp),
        found=zeros(wanted, np.intp),
        tally=zeros(5),
        scratch=zeros((7, width)),
    )


@uncounted
@kernel
def search(s: Stack, wanted: int, invertible: bool) -> int:
    """Add up to ``wanted`` columns to level 0. Return the open nodes when work or levels end."""
    R, z, facts = s.triangles, s.targets, s.facts
    s.bounds[0] = max(s.bounds[0], _bound(facts[0], s.counts[0], wanted, s.outside[0], s.scratch))
    level = 0
    while level >= 0:
        count, height, left = s.counts[level], s.heights[level], wanted - level
        if s.bounds[level] >= s.tally[CEILING]:
            s.tally[FLOOR] = min(s.tally[FLOOR], s.bounds[level])
            level -= 1
        elif s.tally[WORK] < 0:
            break
        elif left <= 2 or count <= 1 or height == 0:
            level -= _finish(s, level, left)
        elif level + 1 == len(R):
            break
        else:
            s.tally[WORK] -= _NODE_WORK + 3 * count * height
            if invertible:
                strongest = _strongest(facts[level], count)
                move_last(R[level], z[level], facts[level], count, strongest)
            included = _include_last(s, level, left)
            _exclude_last(s, level, left, invertible)
            level += included
    return level + 1


@subroutine
def _bound(facts: FloatArray, count: int, left: int, outside: float, scratch: FloatArray) -> float:
    """All but ``left`` columns must go, and each costs at least CURVATURE times COEF squared."""
    largest, bound = scratch[0], outside
    for i in range(min(left, count)):
        largest[i] = 0.0
    if left >= count:
        return bound
    for j in range(count - 1, -1, -1):
        cost = facts[CURVATURE, j] * facts[COEF, j] ** 2
        if cost > largest[left - 1]:
            bound += largest[left - 1]
            i = left - 1
            while i > 0 and largest[i - 1] < cost:
                largest[i] = largest[i - 1]
                i -= 1
            largest[i] = cost
        else:
            bound += cost
    return bound


@subroutine
def _strongest(facts: FloatArray, count: int) -> int:
    """Return the column whose absence hurts most, with some credit for what it does alone.

    The credit finds a useful column that others can stand in for, as they can for a dependent one.
    """
    strongest, most = count - 1, 0.0
    for j in range(count):
        alone = facts[PRODUCT, j] ** 2 / (facts[SQUARE, j] + _ROUNDING)
        score = facts[COEF, j] ** 2 / facts[VARIANCE, j] + _SHARE_ALONE * alone
        if facts[VARIANCE, j] > _DEPENDENT:
            score = alone
        if score > most:
            strongest, most = j, score
    return strongest


@subroutine
def move_last(R: FloatArray, z: FloatArray, facts: FloatArray, count: int, place: int) -> None:
    """Move one column behind the others, and rotate R back into a triangle."""
    if place == count - 1:
        return
    _rotate_columns(R, count, place, count)
    _rotate_columns(facts, len(facts), place, count)
    for i in range(place, count - 1):
        scale = 1 / math.sqrt(R[i, i] ** 2 + R[i + 1, i] ** 2)
        cos, sin = R[i, i] * scale, R[i + 1, i] * scale
        for j in range(i // LANES * LANES, count, LANES):
            u, v = load(R, (i, j)), load(R, (i + 1, j))
            store(R, (i, j), multiply_add(cos, u, multiply_add(sin, v, spread(0.0))))
            store(R, (i + 1, j), multiply_add(cos, v, multiply_add(-sin, u, spread(0.0))))
        R[i + 1, i] = 0.0
        z[i], z[i + 1] = cos * z[i] + sin * z[i + 1], cos * z[i + 1] - sin * z[i]


@subroutine
def _rotate_columns(matrix: FloatArray, rows: int, place: int, count: int) -> None:
    for i in range(rows):
        moved = matrix[i, place]
        for j in range(place, count - 1, LANES):
            store(matrix, (i, j), load(matrix, (i, j + 1)))
        matrix[i, count - 1] = moved


@subroutine
def _include_last(s: Stack, level: int, left: int) -> int:
    """Make the next level the node with the last column included. Return 0 if that is dependent.

    The rotations that fold the column into one row are known in advance (Gill, Golub, Murray and
    Saunders, 1974), so each new row is a mix of an old row and a running sum of those below it.
    """
    R, z, facts = s.triangles[level], s.targets[level], s.facts[level]
    child, new_z, new_facts = s.triangles[level + 1], s.targets[level + 1], s.facts[level + 1]
    last, bottom = s.counts[level] - 1, s.heights[level] - 1
    column, own, below = s.scratch[0], s.scratch[1], s.scratch[2]
    column[bottom] = R[bottom, last] if abs(R[bottom, last]) > 1e-100 else 1e-100
    squares, running = column[bottom] ** 2, column[bottom] * z[bottom]
    length = abs(column[bottom])
    for i in range(bottom - 1, -1, -1):
        column[i] = R[i, last]
        squares += column[i] ** 2
        longer = math.sqrt(squares)
        scale = 1 / (length * longer)
        own[i], below[i] = length * length * scale, -column[i] * scale
        new_z[i] = own[i] * z[i] + below[i] * running
        running, length = running + column[i] * z[i], longer
    noise = max(s.noises[level], facts[NOISE, last])
    if length <= noise:
        return 0
    for j in range(0, last, LANES):
        for fact in range(FACTS):
            store(new_facts, (fact, j), load(facts, (fact, j)))
        total = product = spread(0.0)
        if bottom < j + LANES:
            total = multiply_add(column[bottom], load(R, (bottom, j)), total)
        for i in range(min(bottom, j + LANES) - 1, -1, -1):
            old = load(R, (i, j))
            new = multiply_add(own[i], old, multiply_add(below[i], total, spread(0.0)))
            store(child, (i, j), new)
            total, product = (
                multiply_add(column[i], old, total),
                multiply_add(new_z[i], new, product),
            )
        store(new_facts, (PRODUCT, j), product)
        store(s.scratch, (3, j), total)
    scale = 1 / squares
    for j in range(last):
        new_facts[SQUARE, j] -= s.scratch[3, j] ** 2 * scale
    s.path[level], s.noises[level + 1] = facts[COLUMN, last], noise
    s.counts[level + 1], s.heights[level + 1] = last, bottom
    s.outside[level + 1] = outside = s.outside[level]
    s.bounds[level + 1] = max(
        s.bounds[level], _bound(new_facts, last, left - 1, outside, s.scratch)
    )
    return 1


@subroutine
def _exclude_last(s: Stack, level: int, left: int, invertible: bool) -> None:
    """Take the last column from a node."""
    R, z, facts = s.triangles[level], s.targets[level], s.facts[level]
    _shorten(s, level)
    last, bound = s.counts[level], s.outside[level]
    if invertible and bound < s.tally[CEILING]:
        column, accurate = s.scratch[1], True
        _inverse_column(R, last, s.scratch[0], column)
        for j in range(last):
            facts[COEF, j] -= column[j] * z[last]
            rest = facts[VARIANCE, j] - column[j] ** 2
            accurate &= rest > 1e-7 * facts[VARIANCE, j]
            facts[VARIANCE, j] = rest
        if not accurate:
            invert(R, z, facts, last, s.scratch)
            s.tally[WORK] -= last**3 / 2
        bound = _bound(facts, last, left, bound, s.scratch)
    s.bounds[level] = max(s.bounds[level], bound)


@subroutine
def _shorten(s: Stack, level: int) -> None:
    """Forget the last column, and the last row too unless the columns outnumber the rows."""
    s.counts[level] -= 1
    if s.counts[level] < s.heights[level]:
        s.heights[level] -= 1
        s.outside[level] += s.targets[level, s.heights[level]] ** 2


@subroutine
def _inverse_column(R: FloatArray, place: int, unit: FloatArray, column: FloatArray) -> None:
    for i in range(place):
        unit[i] = 0.0
    unit[place] = 1.0
    backward(R, place + 1, unit, column)


@subroutine
def invert(
    R: FloatArray, z: FloatArray, facts: FloatArray, count: int, scratch: FloatArray
) -> None:
    """Compute COEF and VARIANCE afresh."""
    backward(R, count, z, facts[COEF])
    column = scratch[1]
    for place in range(count):
        facts[VARIANCE, place] = 0.0
        _inverse_column(R, place, scratch[0], column)
        for j in range(place + 1):
            facts[VARIANCE, j] += column[j] ** 2


@subroutine
def _finish(s: Stack, level: int, left: int) -> int:
    """Try the last column, or the last two, in closed form. Return 0 if the work ran out first.

    A formula with a margin for rounding passes on the few that could be the best yet.
    """
    R, z, facts = s.triangles[level], s.targets[level], s.facts[level]
    squares, products, loss = facts[SQUARE], facts[PRODUCT], s.outside[level]
    for i in range(s.heights[level]):
        loss += z[i] ** 2
    slack = _ROUNDING * loss
    if loss < s.tally[BEST]:
        _record(s, level, loss)
    if left == 1 or s.counts[level] == 1:
        for j in range(s.counts[level]):
            if products[j] ** 2 - (loss - s.tally[BEST]) * squares[j] + slack > 0:
                _try_pair(s, level, j, j)
        return 1
    while s.counts[level] > 1 and s.heights[level] > 0:
        if s.outside[level] >= s.tally[CEILING]:
            s.tally[FLOOR] = min(s.tally[FLOOR], s.outside[level])
            return 1
        if s.tally[WORK] < 0:
            return 0
        s.tally[WORK] -= _NODE_WORK // 2 + 2 * s.counts[level] * s.heights[level]
        first = max(s.counts[level] - 4, 0)
        _four_products(R, first, s.counts[level], s.heights[level], s.scratch)
        for i in range(s.counts[level] - 1, first - 1, -1):
            # The pair gains more than is needed if a n_j + b c_j^2 + c c_j g + need g^2 > 0.
            need, dots = loss - s.tally[BEST], s.scratch[i - first]
            a, b, c = products[i] ** 2 - need * squares[i] + slack, squares[i], -2 * products[i]
            margin, passed = slack * (abs(b) + _ROUNDING), 0
            for j in range(i):
                value = a * squares[j] + products[j] * (b * products[j] + c * dots[j])
                dots[j] = value + need * dots[j] ** 2 + margin
                passed += dots[j] > 0
            for j in range(i if passed else 0):
                if dots[j] > 0:
                    _try_pair(s, level, i, j)
            _shorten(s, level)
    return 1


@subroutine
def _four_products(R: FloatArray, first: int, count: int, height: int, out: FloatArray) -> None:
    """Set four rows of ``out`` to those of ``R'R`` from ``first`` on."""
    for j in range(0, count - 1, LANES):
        s0 = s1 = s2 = s3 = spread(0.0)
        for i in range(min(height, j + LANES)):
            row, at = load(R, (i, j)), np.uintp(first)
            s0 = multiply_add(R[i, at], row, s0)
            s1 = multiply_add(R[i, at + np.uintp(1)], row, s1)
            s2 = multiply_add(R[i, at + np.uintp(2)], row, s2)
            s3 = multiply_add(R[i, at + np.uintp(3)], row, s3)
        store(out, (0, j), s0)
        store(out, (1, j), s1)
        store(out, (2, j), s2)
        store(out, (3, j), s3)


@subroutine
def _try_pair(s: Stack, level: int, first: int, second: int) -> None:
    """Fit two columns by Gram-Schmidt, without one that is dependent, and record a new best."""
    R, facts, height = s.triangles[level], s.facts[level], s.heights[level]
    u, v, residual = s.scratch[4], s.scratch[5], s.scratch[6]
    for i in range(height):
        u[i], v[i], residual[i] = R[i, first], R[i, second], s.targets[level, i]
    s.tally[WORK] -= 40 * height
    used, noise = level, s.noises[level]
    for place, column in (first, u), (second, v):
        square = along = across = 0.0
        for i in range(height):
            square += column[i] ** 2
            along += column[i] * residual[i]
            across += column[i] * v[i]
        if square > max(noise, facts[NOISE, place]) ** 2:
            s.path[used], noise = facts[COLUMN, place], max(noise, facts[NOISE, place])
            used += 1
            for i in range(height):
                residual[i] -= along / square * column[i]
                v[i] -= across / square * column[i]
    loss = s.outside[level]
    for i in range(height):
        loss += residual[i] ** 2
    if loss < s.tally[BEST]:
        _record(s, used, loss)


@subroutine
def _record(s: Stack, used: int, loss: float) -> None:
    for i in range(len(s.found)):
        s.found[i] = s.path[i] if i < used else -1
    s.tally[BEST] = loss
    s.tally[CEILING] = min(s.tally[CEILING], loss * (1 - s.tally[MARGIN]))
