"""One sweep over the columns of the dual matrix W.

With the rest of W fixed, the best column j is ``W b``, where b solves a lasso whose Gram matrix is
W without row and column j (Banerjee, El Ghaoui and d'Aspremont, 2008). Column j of the inverse is
then ``-b / rest`` with ``1 / rest`` on the diagonal, where ``rest = W[j, j] - b'Wb``.
"""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.lanes import LANES
from tightfit.graphical.linear_algebra import Compressed, combine
from tightfit.graphical.penalty import Penalty, levels_of
from tightfit.graphical.solver.column import Lasso, descend, pivot

PAUSED, CRAMPED, INDEFINITE = range(3)
_SLICE = 2e8  # Multiplications after which the kernel returns, to let Ctrl-C through.
_STRIP = 16  # Rows that are copied to their columns together, a whole line of the cache at a time.
_NEGLIGIBLE = 1e-40  # Correlations decay along a chain, and subnormal numbers are slow.


class Dual(NamedTuple):
    """The dual matrix, and what the last visit to each column found."""

    W: FloatArray
    scale: FloatArray
    """One over the root of W's diagonal."""
    sharpness: FloatArray
    """The root of the precision's diagonal. Errors in W count in these units."""
    hard: BoolArray
    """Whether coordinate descent was too slow."""
    change: FloatArray
    """The squared length of the column's last move."""


class _Work(NamedTuple):
    members: IndexArray
    applied: FloatArray
    """The members' b, as far as ``column`` reflects it."""
    column: FloatArray
    excess: FloatArray
    near: IndexArray
    moved: IndexArray
    moves: FloatArray


@kernel
def sweep(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    old: Compressed,
    new: Compressed,
    lasso: Lasso,
    accuracy: float,
    overshoot: float,
    first: int,
) -> tuple[int, int]:
    """Update columns from ``first`` on. Return the next column, and why it has to wait.

    ``old`` and ``new`` hold each column's b, with a stored zero for a variable about to enter.
    ``accuracy`` is the length, in units of sharpness, of the error that a column may keep. Each
    move is longer by the share ``overshoot``, as in successive over-relaxation.
    """
    d, W = len(S), dual.W
    places, numbers = np.empty((3, d), np.intp), np.empty((4, d))
    work = _Work(places[0], numbers[0], numbers[1], numbers[2], places[1], places[2], numbers[3])
    spent, reason, j, fresh = 0.0, PAUSED, first, first
    while j < d and spent < _SLICE:
        if new.starts[j] + d > len(new.values):
            reason = CRAMPED
            break
        reason, cost = _update(
            S, penalty, dual, old, new, lasso, work, accuracy, overshoot, fresh, j
        )
        if reason != PAUSED:
            break
        spent += cost
        j += 1
        if j - fresh == _STRIP:
            _mirror(W, fresh, j)
            fresh = j
    _mirror(W, fresh, j)
    return j, reason


@subroutine
def _update(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    old: Compressed,
    new: Compressed,
    lasso: Lasso,
    work: _Work,
    accuracy: float,
    overshoot: float,
    fresh: int,
    j: int,
) -> tuple[int, float]:
    """Replace row j of W. Rows ``fresh`` to j are newer than their columns."""
    d, W, scale, sharpness = len(S), dual.W, dual.scale, dual.sharpness
    members, column, coef = work.members, work.column, lasso.coef
    size, known, cost = old.starts[j + 1] - old.starts[j], integer(0), 0.0
    if size >= len(coef):
        return CRAMPED, cost
    for a in range(size):
        members[a] = old.indices[old.starts[j] + a]
        coef[a] = old.values[old.starts[j] + a] / scale[members[a]]
    for i in range(d):
        column[i] = 0.0
    while True:
        slack = accuracy / (sharpness[j] * math.sqrt(size + 4.0))
        _admit(S, penalty, dual, lasso, work, known, size, slack, fresh, j)
        passes = 8 + size // 4
        if not dual.hard[j]:
            used = descend(lasso, size, passes)
            dual.hard[j], passes = used > passes, used
        if dual.hard[j] and not pivot(lasso, size):
            return INDEFINITE, cost
        _apply(dual, coef, work, size)
        cost += (size + 4) * (d + passes * size)
        near, entering = _price(S, penalty, dual, work, size, slack, j)
        if entering == 0:
            break
        if size + entering >= len(coef):
            return CRAMPED, cost
        for a in range(entering):
            members[size + a], coef[size + a] = work.near[a], 0.0
        known, size = size, size + entering

    rest = W[j, j]
    for a in range(size):
        rest -= work.applied[a] * column[members[a]]
    if not rest > 0:
        return INDEFINITE, cost
    sharpness[j] = 1 / math.sqrt(rest)
    _write(S, penalty, dual, work, size, overshoot, fresh, j)

    end = new.starts[j]
    for a in range(size):
        if coef[a] != 0 or abs(lasso.residual[a]) > 0.9 * lasso.limit[a]:
            new.indices[end], new.values[end] = members[a], work.applied[a]
            end += 1
    for a in range(near):
        new.indices[end], new.values[end] = work.near[a], 0.0
        end += 1
    new.starts[j + 1] = end
    return PAUSED, cost


@subroutine
def _admit(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    lasso: Lasso,
    work: _Work,
    known: int,
    size: int,
    slack: float,
    fresh: int,
    j: int,
) -> None:
    """Extend column j's lasso from ``known`` members to ``size``, scaled to a unit diagonal."""
    W, gram, members, scales = dual.W, lasso.gram, work.members, lasso.vectors[0]
    levels = levels_of(penalty, j)
    for a in range(size):
        i = members[a]
        scales[a] = dual.scale[i]
        lasso.slack[a] = slack * scales[a] / dual.sharpness[i]
    for a in range(known, size):
        i, own = members[a], scales[a]
        row, out = W[i], gram[a]
        for k in range(np.uintp(fresh), np.uintp(j)):
            row[k] = W[k, np.uintp(i)]
        for b in range(size):
            out[b] = row[np.uintp(members[b])]
        fitted = 0.0
        for b in range(size):
            out[b] *= own * scales[b]
            fitted += out[b] * lasso.coef[b]
        for b in range(known):
            gram[b, a] = out[b]
        lasso.limit[a] = levels[i] * penalty.units[i] * penalty.units[j] * own
        lasso.residual[a] = S[j, i] * own - fitted
        work.applied[a] = 0.0
    for a in range(size, size + -size % LANES):  # Whole lanes are updated, so keep the rest tame.
        lasso.residual[a] = 0.0


@subroutine
def _apply(dual: Dual, coef: FloatArray, work: _Work, size: int) -> None:
    """Bring ``column = W b`` up to date with the members that have moved."""
    moved, moves, count = work.moved, work.moves, integer(0)
    for a in range(size):
        value = coef[a] * dual.scale[work.members[a]]
        moved[count], moves[count] = work.members[a], value - work.applied[a]
        count += value != work.applied[a]
        work.applied[a] = value
    combine(dual.W, moved, moves, count, work.column)


@subroutine
def _price(
    S: FloatArray, penalty: Penalty, dual: Dual, work: _Work, size: int, slack: float, j: int
) -> tuple[int, int]:
    """List in ``work.near`` the variables outside the working set whose limit the column breaks.

    Return how many are listed, and how many of them must enter: none if all are within the slack.
    """
    column, excess, near, sharpness = work.column, work.excess, work.near, dual.sharpness
    target, levels, units, unit = S[j], levels_of(penalty, j), penalty.units, penalty.units[j]
    for i in range(len(column)):
        excess[i] = (abs(column[i] - target[i]) - levels[i] * units[i] * unit) * sharpness[i]
    excess[j] = 0.0
    for a in range(size):
        excess[work.members[a]] = 0.0
    count, worst = 0, 0.0
    for i in range(len(column)):
        if excess[i] > 0:
            near[count], worst = i, max(worst, excess[i])
            count += 1
    most = 8 + size
    if count > most:  # Keep about that many of the worst, by bisection on the excess.
        low, high = 0.0, worst
        for _ in range(12):
            middle, above = (low + high) / 2, 0
            for i in range(len(column)):
                above += excess[i] > middle
            low, high = (middle, high) if 2 * above > most else (low, middle)
            if most < 2 * above <= 2 * most:
                break
        kept = 0
        for a in range(count):
            near[kept] = near[a]
            kept += excess[near[a]] > low
        count = kept
    return count, count if worst > slack else 0


@subroutine
def _write(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    work: _Work,
    size: int,
    overshoot: float,
    fresh: int,
    j: int,
) -> None:
    """Move row j of W to the new column and somewhat beyond, but never out of its limits."""
    W, column, scale, sharpness = dual.W, work.column, dual.scale, dual.sharpness
    target, levels, units, unit = S[j], levels_of(penalty, j), penalty.units, penalty.units[j]
    row, variance, negligible, change = W[j], W[j, j], _NEGLIGIBLE / scale[j], 0.0
    for i in range(fresh, j):
        row[i] = W[i, j]
    column[j] = variance
    for i in range(len(row)):
        move, limit = column[i] - row[i], levels[i] * units[i] * unit
        change += (move * sharpness[i]) ** 2
        value = column[i] + overshoot * move
        value = value if abs(value) * scale[i] > negligible else 0.0
        low, high = target[i] - limit, target[i] + limit
        value = low if value < low else value
        row[i] = high if value > high else value
    for a in range(size):  # The gap is of second order only if these lie exactly on their limits.
        i = work.members[a]
        if work.applied[a] != 0:
            row[i] = target[i] - math.copysign(levels[i] * units[i] * unit, work.applied[a])
    row[j], dual.change[j] = variance, change * sharpness[j] ** 2
    for i in range(fresh, j):
        W[i, j] = row[i]


@subroutine
def _mirror(W: FloatArray, start: int, stop: int) -> None:
    """Copy some rows to their columns."""
    for i in range(len(W)):
        for k in range(np.uintp(start), np.uintp(stop)):
            W[i, k] = W[k, i]
