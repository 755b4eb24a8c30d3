"""The kernel that swaps runs for candidates: a tabu search with rank-one updates.

With ``g_ij = u_i' N^-1 u_j``, swapping run i for candidate j multiplies ``det N`` by
``r = (1 - g_ii)(1 + g_jj) + g_ij^2``. With ``h_ij = u_i' N^-1 B N^-1 u_j``, it lowers
``tr(B N^-1)`` by ``((1 - g_ii) h_jj + 2 g_ij h_ij - (1 + g_jj) h_ii) / r``.
"""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel, subroutine

_SINGULAR = 1e-4  # A swap may not shrink the determinant below this share.
_BARRED = -1e300


class State(NamedTuple):
    """The first axis of three arrays holds the g, and for a trace also the h, of the formulas."""

    columns: FloatArray  # terms x candidates
    forms: FloatArray  # N^-1, and N^-1 B N^-1
    own: FloatArray  # g_jj for each candidate
    cross: FloatArray  # g_ij for each run and candidate
    runs: IndexArray  # the candidate of each run that may move
    room: FloatArray  # how many more runs each candidate may take
    loads: FloatArray  # candidates x inequalities
    spare: FloatArray  # what is left of each inequality
    tolls: FloatArray  # what using each candidate takes off the merit of a swap


@kernel
def search(state: State, draws: FloatArray, kicks: int, tenure: int, best: IndexArray) -> None:
    """Make a swap for each row of ``draws``, and leave the best runs that were seen in ``best``.

    The first ``kicks`` swaps are random. The rest are the best that undo none of the last
    ``tenure`` or so. With a tenure of 0, the search ends at the first local optimum.
    """
    runs, count = state.runs, len(state.room)
    returns_at, leaves_at = np.zeros(count, np.intp), np.zeros(len(runs), np.intp)
    entry, merits = np.empty(count), np.empty(count)
    images = np.empty((2, len(state.own), count))
    gained = record = 0.0
    for step in range(len(draws)):
        for j in range(count):
            entry[j] = -state.tolls[j] if state.room[j] >= 1 and returns_at[j] <= step else _BARRED
        if step < kicks:
            i = int(draws[step, 0] * len(runs))
            j = _random_entrant(state, i, int(draws[step, 1] * count))
            record = -np.inf
        else:
            i, j = _best_swap(state, entry, merits, leaves_at, step)
            if j < 0 or (tenure == 0 and _gain(state, i, j) < 1e-10):
                break
        if j >= 0:
            gain = _gain(state, i, j)
            gained += gain if len(state.own) == 2 else math.log1p(gain)
            if step >= kicks:
                returns_at[runs[i]] = step + 1 + int(tenure * (0.5 + draws[step, 0]))
                leaves_at[i] = step + 1 + int(tenure * 0.5 * draws[step, 1])
            _swap(state, i, j, images)
        if gained > record + 1e-11:
            record = gained
            for k in range(len(runs)):
                best[k] = runs[k]


@subroutine
def _best_swap(
    state: State, entry: FloatArray, merits: FloatArray, leaves_at: IndexArray, step: int
) -> tuple[int, int]:
    best, place, entrant = _BARRED / 2, -1, -1
    g, h = state.own[0], state.own[-1]
    for i in range(len(state.runs)):
        if leaves_at[i] > step:
            continue
        out = state.runs[i]
        stay, lost, cross_g, cross_h = 1 - g[out], h[out], state.cross[0, i], state.cross[-1, i]
        bar, better = best - state.tolls[out], 0
        if len(state.own) == 1:
            for j in range(len(g)):
                merits[j] = stay * (1 + g[j]) + cross_g[j] * cross_g[j] - 1 + entry[j]
                better += merits[j] > bar
        else:
            for j in range(len(g)):
                ratio = max(stay * (1 + g[j]) + cross_g[j] * cross_g[j], _SINGULAR)
                fall = stay * h[j] + 2 * cross_g[j] * cross_h[j] - (1 + g[j]) * lost
                merits[j] = fall / ratio + entry[j]
                better += merits[j] > bar
        if better:
            for j in range(len(g)):
                if merits[j] > bar and _ratio(state, i, j) > _SINGULAR and _fits(state, out, j):
                    bar, best, place, entrant = merits[j], merits[j] + state.tolls[out], i, j
    return place, entrant


@subroutine
def _random_entrant(state: State, i: int, first: int) -> int:
    count = len(state.room)
    for offset in range(count):
        j = (first + offset) % count
        if state.room[j] >= 1 and _ratio(state, i, j) > 0.05 and _fits(state, state.runs[i], j):
            return j
    return -1


@inlined
def _fits(state: State, out: int, j: int) -> bool:
    for k in range(len(state.spare)):
        if state.loads[j, k] - state.loads[out, k] > state.spare[k]:
            return False
    return j != out


@inlined
def _ratio(state: State, i: int, j: int) -> float:
    return (1 - state.own[0, state.runs[i]]) * (1 + state.own[0, j]) + state.cross[0, i, j] ** 2


@subroutine
def _gain(state: State, i: int, j: int) -> float:
    if len(state.own) == 1:
        return _ratio(state, i, j) - 1
    own, cross, out = state.own, state.cross, state.runs[i]
    fall = (1 - own[0, out]) * own[1, j] - (1 + own[0, j]) * own[1, out]
    return (fall + 2 * cross[0, i, j] * cross[1, i, j]) / _ratio(state, i, j)


@subroutine
def _swap(state: State, i: int, j: int, images: FloatArray) -> None:
    """Add candidate j and then remove run i, with one pass over ``cross`` for both."""
    out, enter, leave = state.runs[i], images[0], images[1]
    state.runs[i] = j
    state.room[j] -= 1
    state.room[out] += 1
    for k in range(len(state.spare)):
        state.spare[k] -= state.loads[j, k] - state.loads[out, k]
    s, t = _update(state, j, 1.0, enter)
    u, v = _update(state, out, -1.0, leave)
    for kind in range(len(enter)):
        for k in range(enter.shape[1]):
            state.cross[kind, i, k] = enter[kind, k]
    for row, run in enumerate(state.runs):
        g, f = enter[0, run], leave[0, run]
        _add(state.cross[0, row], -s * g, enter[0], -u * f, leave[0])
        if len(enter) == 2:
            _add(state.cross[1, row], t * g - s * enter[1, run], enter[0], -s * g, enter[1])
            _add(state.cross[1, row], v * f - u * leave[1, run], leave[0], -u * f, leave[1])


@subroutine
def _update(state: State, j: int, sign: float, images: FloatArray) -> tuple[float, float]:
    """Add ``sign u_j u_j'`` to N in ``forms`` and ``own``, by the Sherman-Morrison formula.

    With ``z = N^-1 u_j`` and ``q = N^-1 B z``, the first form loses ``s z z'`` and the second gains
    ``t z z' - s (z q' + q z')``. Return s and t, and leave the old g and h of j in ``images``.
    """
    directions = np.zeros((len(images), len(state.columns)))
    for kind in range(len(images)):
        for a in range(len(state.columns)):
            for b in range(len(state.columns)):
                directions[kind, a] += state.forms[kind, a, b] * state.columns[b, j]
        _combine(directions[kind], state.columns, images[kind])
    g, h, z, q = images[0], images[-1], directions[0], directions[-1]
    s = sign / (1 + sign * g[j])
    t = s * s * h[j]
    for kind in range(len(images)):
        alone, both = (-s, 0.0) if kind == 0 else (t, -s)
        for a in range(len(z)):
            _add(state.forms[kind, a], alone * z[a] + both * q[a], z, both * z[a], q)
        for k in range(len(g)):
            state.own[kind, k] += g[k] * (alone * g[k] + 2 * both * h[k])
    return s, t


@subroutine
def _combine(c: FloatArray, rows: FloatArray, total: FloatArray) -> None:
    """Set ``total = c @ rows``, four rows at a time."""
    whole = len(c) - len(c) % 4
    for k in range(len(total)):
        total[k] = 0.0
    for a in range(0, whole, 4):
        c0, c1, c2, c3 = c[a], c[a + 1], c[a + 2], c[a + 3]
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        for k in range(len(total)):
            total[k] += c0 * r0[k] + c1 * r1[k] + c2 * r2[k] + c3 * r3[k]
    for a in range(whole, len(c)):
        _add(total, c[a], rows[a], 0.0, rows[a])


@inlined
def _add(total: FloatArray, a: float, x: FloatArray, b: float, y: FloatArray) -> None:
    for k in range(len(total)):
        total[k] += a * x[k] + b * y[k]
