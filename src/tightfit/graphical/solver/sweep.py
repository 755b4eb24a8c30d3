"""One sweep over the columns of the dual matrix W.

With the rest of W fixed, the best column j is ``W b``, where b solves a lasso whose Gram matrix is
W without row and column j (Banerjee, El Ghaoui and d'Aspremont, 2008). Column j of the inverse is
then ``-b / rest`` with ``1 / rest`` on the diagonal, where ``rest = W[j, j] - b'Wb``.
"""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.lanes import LANES, prefetch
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


class Work(NamedTuple):
    """Room for the visit to one column."""

    members: IndexArray
    applied: FloatArray
    """The members' b, as far as ``column`` reflects it."""
    column: FloatArray
    broken: AnyArray
    """One byte for each variable, which says that the column breaks its limit."""
    broken_words: AnyArray
    near: IndexArray
    excess: FloatArray
    moved: IndexArray
    moves: FloatArray


def make_work(d: int) -> Work:
    """Return room for d variables."""
    members, near, moved = np.empty((3, d + LANES), np.intp)
    applied, column, excess, moves = np.empty((4, d))
    words = np.zeros(-(-d // 8), np.uint64)
    return Work(members, applied, column, words.view(np.uint8), words, near, excess, moved, moves)


@kernel
def sweep(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    old: Compressed,
    new: Compressed,
    lasso: Lasso,
    work: Work,
    accuracy: float,
    overshoot: float,
    first: int,
) -> tuple[int, int]:
    """Update columns from ``first`` on. Return the next column, and why it has to wait.

    ``old`` and ``new`` hold each column's b, with a stored zero for a variable about to enter.
    ``accuracy`` is the length, in units of sharpness, of the error that a column may keep. Each
    move is longer by the share ``overshoot``, as in successive over-relaxation.
    """
    # One function holds this loop: Numba would count a reference to every array on each call.
    d, W, scale, sharpness = len(S), dual.W, dual.scale, dual.sharpness
    members, column, coef, applied = work.members, work.column, lasso.coef, work.applied
    starts, indices, values = old
    hard, listed = dual.hard, work.near
    spent, reason, j = 0.0, PAUSED, first
    fresh = first  # The rows from here to j are newer than their columns.
    while j < d and spent < _SLICE:
        size, known, near = starts[j + 1] - starts[j], integer(0), integer(0)
        if new.starts[j] + d > len(new.values) or size >= len(coef):
            reason = CRAMPED
            break
        for a in range(size):
            members[a] = indices[starts[j] + a]
            coef[a] = values[starts[j] + a] / scale[members[a]]
        for i in range(d):
            column[i] = 0.0
        while True:
            slack = accuracy / (sharpness[j] * math.sqrt(size + 4.0))
            _gather(dual, lasso, members, known, size, fresh, j)
            _admit(S, penalty, dual, lasso, work, known, size, slack, j)
            passes = 8 + size // 4
            if not hard[j]:
                used = descend(lasso, size, passes)
                hard[j], passes = used > passes, used
            if hard[j] and not pivot(lasso, size):
                reason = INDEFINITE
                break
            combine(W, work.moved, work.moves, _list_moves(scale, coef, work, size), column)
            spent += (size + 4) * (d + passes * size)
            near, worst = _price(S, penalty, dual, work, size, j)
            if worst <= slack:
                break
            if size + near >= len(coef):
                reason = CRAMPED
                break
            for a in range(near):
                members[size + a], coef[size + a] = listed[a], 0.0
            known, size = size, size + near
        if reason != PAUSED:
            break
        rest = W[j, j]
        for a in range(size):
            rest -= applied[a] * column[members[a]]
        if not rest > 0:
            reason = INDEFINITE
            break
        sharpness[j] = 1 / math.sqrt(rest)
        _write(S, penalty, dual, work, size, overshoot, fresh, j)
        _remember(lasso, work, size, near, new, j)
        j += 1
        if j - fresh == _STRIP:
            _mirror(W, fresh, j)
            fresh = j
    _mirror(W, fresh, j)
    return j, reason


@subroutine
def _remember(lasso: Lasso, work: Work, size: int, near: int, new: Compressed, j: int) -> None:
    """Store column j's regression, and the variables that are likely to enter it next time."""
    end = new.starts[j]
    for a in range(size):
        if lasso.coef[a] != 0 or abs(lasso.residual[a]) > 0.9 * lasso.limit[a]:
            new.indices[end], new.values[end] = work.members[a], work.applied[a]
            end += 1
    for a in range(near):
        new.indices[end], new.values[end] = work.near[a], 0.0
        end += 1
    new.starts[j + 1] = end


@subroutine
def _gather(
    dual: Dual, lasso: Lasso, members: IndexArray, known: int, size: int, fresh: int, j: int
) -> None:
    """Extend the Gram matrix from ``known`` members to ``size``, scaled to a unit diagonal."""
    W, gram, scales = dual.W, lasso.gram, lasso.vectors
    for a in range(known):
        scales[0, a] = dual.scale[members[a]]
    for a in range(np.uintp(known), np.uintp(size)):
        i = np.uintp(members[a])
        own = dual.scale[i]
        for k in range(np.uintp(fresh), np.uintp(j)):
            W[i, k] = W[k, i]
        for b in range(a):
            gram[a, b] = gram[b, a] = W[i, np.uintp(members[b])] * (own * scales[0, b])
        gram[a, a], scales[0, a] = 1.0, own


@subroutine
def _admit(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    lasso: Lasso,
    work: Work,
    known: int,
    size: int,
    slack: float,
    j: int,
) -> None:
    """Give the members from ``known`` on their limits and residuals, and all their slack."""
    members, own = work.members, min(j, len(penalty.levels) - 1)
    for a in range(size):
        lasso.slack[a] = slack * dual.scale[members[a]] / dual.sharpness[members[a]]
    for a in range(known, size):
        i, fitted = members[a], 0.0
        for b in range(size):
            fitted += lasso.gram[a, b] * lasso.coef[b]
        lasso.limit[a] = (
            penalty.levels[own, i] * penalty.units[i] * penalty.units[j] * dual.scale[i]
        )
        lasso.residual[a] = S[j, i] * dual.scale[i] - fitted
        work.applied[a] = 0.0
    for a in range(size, (size + LANES - 1) & -LANES):  # The last lanes must stay finite.
        lasso.residual[a] = 0.0


@subroutine
def _list_moves(scale: FloatArray, coef: FloatArray, work: Work, size: int) -> int:
    """List the members that have moved since ``column = W b`` held, and return their number."""
    moved, moves, count = work.moved, work.moves, integer(0)
    for a in range(size):
        value = coef[a] * scale[work.members[a]]
        moved[count], moves[count] = work.members[a], value - work.applied[a]
        count += value != work.applied[a]
        work.applied[a] = value
    return count


@subroutine
def _price(
    S: FloatArray, penalty: Penalty, dual: Dual, work: Work, size: int, j: int
) -> tuple[int, float]:
    """List in ``work.near`` the variables outside the working set whose limit the column breaks.

    Return how many are listed, and the largest excess.
    """
    column, excess, near, broken = work.column, work.excess, work.near, work.broken
    levels, units, unit = penalty.levels, penalty.units, penalty.units[j]
    own = min(j, len(levels) - 1)
    for i in range(len(column)):
        broken[i] = abs(column[i] - S[j, i]) > levels[own, i] * units[i] * unit
    broken[j] = 0
    for a in range(size):
        broken[work.members[a]] = 0
    count, worst = integer(0), 0.0
    for word in range(len(work.broken_words)):  # Most words of eight bytes are zero.
        if work.broken_words[word]:
            for i in range(8 * word, 8 * word + 8):
                near[np.uintp(count)] = i
                count += integer(broken[np.uintp(i)])
    for a in range(count):
        i = near[a]
        excess[a] = (abs(column[i] - S[j, i]) - levels[own, i] * units[i] * unit) * dual.sharpness[
            i
        ]
        worst = max(worst, excess[a])
    most = 8 + size
    if count > most:  # Keep about that many of the worst, by bisection on the excess.
        low, high = 0.0, worst
        for _ in range(12):
            middle, above = (low + high) / 2, 0
            for a in range(count):
                above += excess[a] > middle
            low, high = (middle, high) if 2 * above > most else (low, middle)
            if most < 2 * above <= 2 * most:
                break
        kept = integer(0)
        for a in range(count):
            near[kept] = near[a]
            kept += excess[a] > low
        count = kept
    return count, worst


@subroutine
def _write(
    S: FloatArray,
    penalty: Penalty,
    dual: Dual,
    work: Work,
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
        for k in range(start, stop + LANES - 1, LANES):
            prefetch(W, (i + 12, k))
        for k in range(np.uintp(start), np.uintp(stop)):
            W[i, k] = W[k, i]
