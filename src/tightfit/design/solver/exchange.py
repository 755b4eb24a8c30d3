"""The kernel that swaps runs for candidates: a tabu search with rank-one updates.

With ``g_ij = u_i' N^-1 u_j``, swapping run i for candidate j multiplies ``det N`` by
``r = (1 - g_ii)(1 + g_jj) + g_ij^2``. With ``h_ij = u_i' N^-1 B N^-1 u_j``, it lowers
``tr(B N^-1)`` by ``((1 - g_ii) h_jj + 2 g_ij h_ij - (1 + g_jj) h_ii) / r``.

Tables of g and h, which may be float32, only choose a swap. Its gain is computed in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import inlined, integer, kernel, subroutine

_SINGULAR = 1e-4  # A swap may not shrink the determinant below this share.
_BARRED = -1e30
_WORN = 30.0  # Tables are made afresh once their entries have shrunk by this factor.
_TRIES = 64  # Candidates that a random swap may try.


class State(NamedTuple):
    """The first axis of three arrays holds the g, and for a trace also the h, of the formulas."""

    rows: FloatArray  # candidates x terms
    columns: AnyArray  # the same turned, with zeros to fill a multiple of 4 terms
    forms: FloatArray  # N^-1, and N^-1 B N^-1
    own: AnyArray  # g_jj for each candidate
    cross: AnyArray  # g_ij for each run and candidate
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
    runs, (kinds, width) = state.runs, state.own.shape
    returns_at, leaves_at = np.zeros(len(state.room), np.intp), np.zeros(len(runs), np.intp)
    tops, images = np.empty(width, state.own.dtype), np.empty((kinds, 2, width), state.own.dtype)
    turned = np.zeros((kinds, 2, len(state.columns)))
    gained, record, peak = 0.0, -np.inf if kicks else 0.0, np.inf
    for step in range(len(draws)):
        if step < kicks:
            i = int(draws[step, 0] * len(runs))
            j = _random_entrant(state, runs[i], int(draws[step, 1] * len(state.room)), turned)
        else:
            size = 0.0
            for a in range(state.forms.shape[1]):
                size += state.forms[-1, a, a]
            if peak > _WORN * size:
                _tabulate(state)
                peak = size
            peak = max(peak, size)
            i, j = _best_swap(state, tops, returns_at, leaves_at, step)
            if j < 0:
                break
            returns_at[runs[i]] = step + 1 + int(tenure * (0.5 + draws[step, 0]))
            leaves_at[i] = step + 1 + int(tenure * 0.5 * draws[step, 1])
        if j >= 0:
            ratio, fall = _effect(state, runs[i], j, turned)
            if not ratio > _SINGULAR / 2:
                break
            gain = fall if kinds == 2 else math.log(ratio)
            if step >= kicks and tenure == 0 and gain < 1e-10:
                break
            gained += gain
            factors = _swap(state, i, j, turned)
            if step >= kicks:
                _follow(state, i, turned, factors, images)
        if step >= kicks - 1 and gained > record + 1e-11:
            record = gained
            for k in range(len(runs)):
                best[k] = runs[k]


@subroutine
def _tabulate(state: State) -> None:
    """Compute the tables from the forms."""
    columns, own, terms = state.columns, state.own, state.forms.shape[1]
    form = np.zeros((len(columns), len(columns)), own.dtype)
    used = np.empty((len(state.runs), len(columns)), own.dtype)
    for kind in range(len(own)):
        for a in range(len(columns)):
            for b in range(terms if a < terms else 0):
                form[a, b] = state.forms[kind, a, b]
            for i in range(len(used)):
                used[i, a] = columns[a, state.runs[i]]
        images = np.dot(form, columns)
        np.dot(used, images, state.cross[kind])
        for j in range(own.shape[1]):
            own[kind, j] = 0.0
        for a in range(terms):
            for j in range(own.shape[1]):
                own[kind, j] += images[a, j] * columns[a, j]


@subroutine
def _best_swap(
    state: State, tops: AnyArray, returns_at: IndexArray, leaves_at: IndexArray, step: int
) -> tuple[int, int]:
    """Find each candidate's best merit in vectors, and look closer only at those that lead."""
    own, cross, runs, tolls = state.own, state.cross, state.runs, state.tolls
    real, last = own.dtype.type, len(own) - 1
    one, floor = real(1), real(_SINGULAR)
    for j in range(len(tops)):
        tops[j] = _BARRED
    for i in range(len(runs)):
        if leaves_at[i] > step:
            continue
        stay, lost, refund = one - own[0, runs[i]], own[last, runs[i]], real(tolls[runs[i]])
        if last == 0:
            for j in range(len(tops)):
                merit = _ratio(stay, one + own[0, j], cross[0, i, j]) + (refund - one)
                tops[j] = merit if merit > tops[j] else tops[j]
        else:
            for j in range(len(tops)):
                enter, g = one + own[0, j], cross[0, i, j]
                ratio = _ratio(stay, enter, g)
                fall = _fall(stay, enter, g, lost, own[1, j], cross[1, i, j])
                merit = fall / (ratio if ratio > floor else floor) + refund
                tops[j] = merit if merit > tops[j] else tops[j]
    best, place, entrant = _BARRED / 2, -1, -1
    for j in range(len(tolls)):
        if tops[j] - tolls[j] <= best or returns_at[j] > step or state.room[j] < 1:
            continue
        for i in range(len(runs)):
            out = runs[i]
            stay, enter, g = one - own[0, out], one + own[0, j], cross[0, i, j]
            ratio = _ratio(stay, enter, g)
            gain = ratio - one
            if last:
                gain = _fall(stay, enter, g, own[1, out], own[1, j], cross[1, i, j]) / ratio
            net = gain + tolls[out] - tolls[j]
            if net > best and leaves_at[i] <= step and ratio > floor and _fits(state, out, j):
                best, place, entrant = net, i, j
    return place, entrant


@inlined
def _ratio(stay: Any, enter: Any, g: Any) -> Any:
    return stay * enter + g * g


@inlined
def _fall(stay: Any, enter: Any, g: Any, lost: Any, won: Any, h: Any) -> Any:
    return stay * won + (g + g) * h - enter * lost


@subroutine
def _random_entrant(state: State, out: int, first: int, turned: FloatArray) -> int:
    count, tries = len(state.room), 0
    for offset in range(count):
        j = (first + offset) % count
        if state.room[j] >= 1 and _fits(state, out, j):
            if _effect(state, out, j, turned)[0] > 0.05:
                return j
            tries += 1
            if tries == _TRIES:
                break
    return -1


@inlined
def _fits(state: State, out: int, j: int) -> bool:
    for k in range(len(state.spare)):
        if state.loads[j, k] - state.loads[out, k] > state.spare[k]:
            return False
    return j != out


@subroutine
def _effect(state: State, out: int, j: int, turned: FloatArray) -> tuple[float, float]:
    """Return a swap's r and fall. Leave each form times the two rows, j's first, in ``turned``."""
    forms, rows = state.forms, state.rows
    for kind in range(len(forms)):
        for a in range(rows.shape[1]):
            first = second = 0.0
            for b in range(rows.shape[1]):
                first += forms[kind, a, b] * rows[j, b]
                second += forms[kind, a, b] * rows[out, b]
            turned[kind, 0, a], turned[kind, 1, a] = first, second
    g_in, g, g_out = _products(rows, out, j, turned, integer(0))
    h_in, h, h_out = _products(rows, out, j, turned, len(forms) - 1)
    ratio = _ratio(1 - g_out, 1 + g_in, g)
    return ratio, _fall(1 - g_out, 1 + g_in, g, h_out, h_in, h) / ratio


@subroutine
def _products(
    rows: FloatArray, out: int, j: int, turned: FloatArray, kind: int
) -> tuple[float, float, float]:
    entering = both = leaving = 0.0
    for a in range(rows.shape[1]):
        entering += turned[kind, 0, a] * rows[j, a]
        both += turned[kind, 0, a] * rows[out, a]
        leaving += turned[kind, 1, a] * rows[out, a]
    return entering, both, leaving


@subroutine
def _swap(state: State, i: int, j: int, turned: FloatArray) -> tuple[float, float, float, float]:
    """Add candidate j and then remove run i, each by the Sherman-Morrison formula.

    With z and q the two forms times a row, the first form loses ``s z z'`` and the second gains
    ``t z z' - s (z q' + q z')``. Return s and t for each row, whose z and q stay in ``turned``.
    """
    forms, rows, out, last = state.forms, state.rows, state.runs[i], len(state.forms) - 1
    state.runs[i] = j
    state.room[j] -= 1
    state.room[out] += 1
    for k in range(len(state.spare)):
        state.spare[k] -= state.loads[j, k] - state.loads[out, k]
    g_in, g, g_out = _products(rows, out, j, turned, integer(0))
    h_in, h, h_out = _products(rows, out, j, turned, last)
    s = 1 / (1 + g_in)
    t, u = s * s * h_in, -1 / (1 - g_out + s * g * g)
    v = u * u * (h_out + g * (t * g - 2 * s * h))
    for a in range(rows.shape[1]):
        turned[0, 1, a] -= s * g * turned[0, 0, a]
        if last:
            turned[1, 1, a] += (t * g - s * h) * turned[0, 0, a] - s * g * turned[1, 0, a]
    for a in range(rows.shape[1]):
        z, y, q, p = turned[0, 0, a], turned[0, 1, a], turned[last, 0, a], turned[last, 1, a]
        for b in range(rows.shape[1]):
            forms[0, a, b] -= s * z * turned[0, 0, b] + u * y * turned[0, 1, b]
        for b in range(rows.shape[1] * last):
            forms[1, a, b] += (t * z - s * q) * turned[0, 0, b] - s * z * turned[1, 0, b]
            forms[1, a, b] += (v * y - u * p) * turned[0, 1, b] - u * y * turned[1, 1, b]
    return s, t, u, v


@subroutine
def _follow(
    state: State, i: int, turned: FloatArray, factors: tuple[float, ...], images: AnyArray
) -> None:
    """Make the same two changes in the tables, after a swap at run i."""
    own, cross, real, last = state.own, state.cross, state.own.dtype.type, len(state.own) - 1
    s, t, u, v = real(factors[0]), real(factors[1]), real(factors[2]), real(factors[3])
    for kind in range(len(own)):
        _project(turned, state.columns, images, kind)
        for k in range(own.shape[1]):
            cross[kind, i, k] = images[kind, 0, k]
    for k in range(own.shape[1]):
        own[0, k] -= s * images[0, 0, k] * images[0, 0, k] + u * images[0, 1, k] * images[0, 1, k]
    for k in range(own.shape[1] * last):
        z, y = images[0, 0, k], images[0, 1, k]
        own[1, k] += z * (t * z - (s + s) * images[1, 0, k]) + y * (
            v * y - (u + u) * images[1, 1, k]
        )
    for row in range(len(state.runs)):
        run = state.runs[row]
        z, y = s * images[0, 0, run], u * images[0, 1, run]
        q = t * images[0, 0, run] - s * images[last, 0, run]
        p = v * images[0, 1, run] - u * images[last, 1, run]
        for k in range(own.shape[1]):
            cross[0, row, k] -= z * images[0, 0, k] + y * images[0, 1, k]
        for k in range(own.shape[1] * last):
            change = q * images[0, 0, k] - z * images[1, 0, k]
            cross[1, row, k] += change + p * images[0, 1, k] - y * images[1, 1, k]


@subroutine
def _project(turned: FloatArray, columns: AnyArray, images: AnyArray, kind: int) -> None:
    """Set ``images[kind] = turned[kind] @ columns``, four terms at a time."""
    real = columns.dtype.type
    first, second = images[kind, 0], images[kind, 1]
    for k in range(len(first)):
        first[k] = second[k] = 0.0
    for a in range(0, len(columns), 4):
        z0, z1 = real(turned[kind, 0, a]), real(turned[kind, 0, a + 1])
        z2, z3 = real(turned[kind, 0, a + 2]), real(turned[kind, 0, a + 3])
        y0, y1 = real(turned[kind, 1, a]), real(turned[kind, 1, a + 1])
        y2, y3 = real(turned[kind, 1, a + 2]), real(turned[kind, 1, a + 3])
        for k in range(len(first)):
            c0, c1, c2, c3 = columns[a, k], columns[a + 1, k], columns[a + 2, k], columns[a + 3, k]
            first[k] += z0 * c0 + z1 * c1 + z2 * c2 + z3 * c3
            second[k] += y0 * c0 + y1 * c1 + y2 * c2 + y3 * c3
