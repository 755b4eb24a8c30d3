"""The lasso that gives one column of the precision matrix, on a small working set.

It minimises ``b'Gb / 2 - target . b + limit . |b|`` for a G with a unit diagonal.
"""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core import cholesky
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import integer, subroutine
from tightfit.core.lanes import LANES, load, multiply_add, store


class Lasso(NamedTuple):
    """Room for one lasso. Its members fill the start of each array."""

    gram: FloatArray
    factor: FloatArray
    limit: FloatArray
    slack: FloatArray
    """By how much each member's optimality condition may be missed."""
    coef: FloatArray
    residual: FloatArray
    """``target - G b``."""
    order: IndexArray
    vectors: FloatArray


def make_room(members: int) -> Lasso:
    """Return room for at least this many members, in rows that fill whole groups of lanes."""
    # An odd number of groups keeps the rows from competing for the same lines of the cache.
    size = (members // LANES + 1 | 1) * LANES
    gram, factor = np.zeros((size, size)), np.empty((size, size))
    limit, slack, coef, residual = np.zeros((4, size))
    order, vectors = np.empty(size, np.intp), np.empty((4, size))
    return Lasso(gram, factor, limit, slack, coef, residual, order, vectors)


@subroutine
def descend(lasso: Lasso, size: int, most_passes: int) -> int:
    """Run coordinate descent until no member moves. Return the number of passes.

    Each pass takes a new random order: where one factor moves all the variables, as in stock
    returns, any fixed order is slower by a multiple of ``size``.
    """
    gram, limit, slack = lasso.gram, lasso.limit, lasso.slack
    coef, residual, order = lasso.coef, lasso.residual, lasso.order
    state = np.uint64(size)
    for passes in range(1, most_passes + 1):
        for a in range(size):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = ((state >> np.uint64(32)) * np.uint64(a + 1)) >> np.uint64(32)
            order[a] = order[other]
            order[other] = a
        settled = True
        for place in range(size):
            a = order[place]
            at = np.uintp(a)
            z = coef[at] + residual[at]
            new = z - min(max(z, -limit[at]), limit[at])
            step = coef[at] - new
            if abs(step) > 0.3 * slack[at] or (new == 0 and step != 0):
                settled &= abs(step) <= slack[at]
                coef[at] = new
                for b in range(0, size, LANES):
                    moved = multiply_add(step, load(gram, (a, b)), load(residual, (b,)))
                    store(residual, (b,), moved)
        if settled:
            return passes
    return most_passes + 1


@subroutine
def pivot(lasso: Lasso, size: int) -> bool:
    """Solve exactly by an active-set method, at a cost that does not depend on the conditioning.

    Return False if G is not positive definite.
    """
    gram, R, limit, active = lasso.gram, lasso.factor, lasso.limit, lasso.order
    coef, residual = lasso.coef, lasso.residual
    signs, z, step = lasso.vectors[1], lasso.vectors[2], lasso.vectors[3]
    count = integer(0)
    for a in range(size):
        signs[a] = np.sign(coef[a])
        if coef[a] != 0:
            if not _append(lasso, count, a):
                return False
            count += 1
    for _ in range(20 * size + 20):  # Only rounding can make it cycle.
        for i in range(count):
            z[i] = residual[active[i]] - signs[active[i]] * limit[active[i]]
        cholesky.forward(R, count, lasso.vectors[2:], integer(1))
        cholesky.backward(R, count, z, step)
        length, blocking = 1.0, -1
        for i in range(count):
            a = active[i]
            if (coef[a] + length * step[i]) * signs[a] < 0 and limit[a] > 0:
                length, blocking = -coef[a] / step[i], i
        for i in range(count):
            a, move = active[i], length * step[i]
            coef[a] += move
            for b in range(0, size, LANES):
                store(residual, (b,), multiply_add(-move, load(gram, (a, b)), load(residual, (b,))))
        if blocking >= 0:
            coef[active[blocking]] = signs[active[blocking]] = 0.0
            cholesky.remove(R, count, blocking, z)
            count -= 1
            for i in range(blocking, count):
                active[i] = active[i + 1]
            continue
        worst, entering = 1.0, -1
        for a in range(size):
            if signs[a] == 0 and abs(residual[a]) - limit[a] > worst * lasso.slack[a]:
                worst, entering = (abs(residual[a]) - limit[a]) / lasso.slack[a], a
        if entering < 0:
            break
        if not _append(lasso, count, entering):
            return False
        signs[entering] = np.sign(residual[entering])
        count += 1
    return True


@subroutine
def _append(lasso: Lasso, count: int, member: int) -> bool:
    """Extend the Cholesky factor of the ``count`` active members by one more."""
    R, column = lasso.factor, lasso.vectors[0]
    for i in range(count):
        column[i] = lasso.gram[member, np.uintp(lasso.order[i])]
    cholesky.forward(R, count, lasso.vectors[0:], integer(1))
    rest = 1.0
    for i in range(count):
        R[i, count] = column[i]
        rest -= column[i] * column[i]
    R[count, count] = math.sqrt(abs(rest))
    lasso.order[count] = member
    return rest > 0
