"""A kernel that walks a tableau from size to size by greedy moves, and records the best of each."""

import math
from typing import NamedTuple

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine, uncounted
from tightfit.regression.subset import tableau
from tightfit.regression.subset.tableau import Products, Tableau

# The entries of ``Walker.tally``.
SIZE = 0  # The members in the tableau, or -1 if it is still to be cleared.
FIXED = 1  # The first members, which never leave.
WORK = 2  # The multiplications so far.
SHAKES = 3  # How many are still to do.
SEED = 4

_MOVE_WORK = 60  # What a row of the tableau costs beside its width.


class Walker(NamedTuple):
    """For each number added, the best members yet, filled up with 0, and their loss."""

    members: IndexArray
    losses: FloatArray
    tally: IndexArray


@uncounted
@kernel
def walk(
    g: Products,
    t: Tableau,
    w: Walker,
    barred: BoolArray,
    start: int,
    steps: IndexArray,
    allowed: int,
) -> None:
    """Go from the best of one size through others, with ``allowed`` work for swaps at each.

    Then, for as much work again, force a few random members out of that best and refill it.
    """
    _restore(g, t, w, start)
    for added in steps:
        _settle(g, t, w, barred, added, allowed)
    fixed, end = w.tally[FIXED], w.tally[WORK] + allowed
    while w.tally[SHAKES] > 0 and w.tally[WORK] < end:
        w.tally[SHAKES] -= 1
        _restore(g, t, w, start)
        for _ in range(min(2 + _random(w, 3 + start // 4), w.tally[SIZE] - fixed)):
            place = fixed + _random(w, w.tally[SIZE] - fixed)
            barred[t.members[place]] = True
            _drop(t, w, place)
        for _ in range(2):
            _settle(g, t, w, barred, start, allowed)
            for j in range(len(barred)):
                barred[j] = False


@subroutine
def _random(w: Walker, count: int) -> int:
    w.tally[SEED] = (w.tally[SEED] * 1103515245 + 12345) & 0x7FFFFFFF
    return (w.tally[SEED] * count) >> 31


@subroutine
def _restore(g: Products, t: Tableau, w: Walker, added: int) -> None:
    """Make the tableau that of the best members of one size, unless it is as good."""
    if 0 <= w.tally[SIZE] <= w.tally[FIXED] + added and t.squares[0] <= w.losses[added] * (
        1 + 1e-9
    ):
        return
    tableau.clear(g, t)
    w.tally[SIZE] = 0
    for member in w.members[added]:
        if member:
            _add(g, t, w, member)


@subroutine
def _settle(
    g: Products, t: Tableau, w: Walker, barred: BoolArray, added: int, allowed: int
) -> None:
    """Add or drop greedily to reach a size, and swap while it helps and is allowed."""
    fixed = w.tally[FIXED]
    while w.tally[SIZE] > fixed + added:
        weakest, least = fixed, math.inf
        for i in range(fixed, w.tally[SIZE]):
            cost = t.slopes[i, 0] ** 2 / t.inverse[i, i]
            if cost < least:
                weakest, least = i, cost
        _drop(t, w, weakest)
    for _ in range(fixed + added - w.tally[SIZE]):
        _record(t, w, w.tally[SIZE] - fixed)
        new = tableau.best_move(t, w.tally[SIZE], w.tally[SIZE], w.tally[SIZE] + 1, barred)[1]
        if not new:
            break
        _add(g, t, w, new)
    end = w.tally[WORK] + allowed
    for _ in range(10 * added):
        if w.tally[WORK] >= end:
            break
        _charge(t, w, integer(2))
        place, new = tableau.best_move(t, w.tally[SIZE], fixed, w.tally[SIZE], barred)
        if not new:
            break
        _drop(t, w, place)
        _add(g, t, w, new)
    _record(t, w, added)


@subroutine
def _add(g: Products, t: Tableau, w: Walker, new: int) -> None:
    w.tally[WORK] += tableau.learn(g, new) // 2
    w.tally[SIZE] = tableau.add(g.gram, t, w.tally[SIZE], new)
    _charge(t, w, integer(2))


@subroutine
def _drop(t: Tableau, w: Walker, place: int) -> None:
    _charge(t, w, integer(1))
    w.tally[SIZE] = tableau.drop(t, w.tally[SIZE], place)


@subroutine
def _charge(t: Tableau, w: Walker, passes: int) -> None:
    w.tally[WORK] += passes * (w.tally[SIZE] + 2) * (len(t.squares) + _MOVE_WORK)


@subroutine
def _record(t: Tableau, w: Walker, added: int) -> None:
    loss = t.squares[0]
    if loss + 1e-9 * abs(loss) + 1e-14 < w.losses[added]:
        w.losses[added] = loss
        for i in range(w.members.shape[1]):
            w.members[added, i] = t.members[i] if i < w.tally[SIZE] else 0
