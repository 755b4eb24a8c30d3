"""Barrodale and Roberts's simplex method, which is the quickest for a program with few columns.

It walks from vertex to vertex, and along each edge passes as many kinks as it pays to. A vertex has
one row with a zero residual in each of its slots. Row k of D is the edge that changes the fit of
slot k's row by 1 and no other's. At the start each slot holds a coordinate instead of a row.
"""

import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine, uncounted
from tightfit.core.lanes import difference
from tightfit.core.matrix.quadratic import dot
from tightfit.core.orthogonal import add_multiple

BALANCE = 1e-11  # A'u counts as zero at this share of the terms that it sums.


def room(rows: int, columns: int) -> tuple[FloatArray, FloatArray, IndexArray]:
    """Return the working memory of ``descend``."""
    return np.zeros((columns + 2, columns)), np.empty((4, rows)), np.empty(rows + columns, np.intp)


@uncounted
@kernel
def descend(
    At: FloatArray,
    y: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    typical: float,
    theta: FloatArray,
    u: FloatArray,
    memory: tuple[FloatArray, FloatArray, IndexArray],
) -> float:
    """Set theta and the multipliers, for orthonormal columns ``At``. Return their bound.

    That is NaN unless they prove optimal. Ties are broken by moving each target by a small share
    of their ``typical`` size, but theta is for the true ones.
    """
    d, m = At.shape
    square, long, places = memory
    D, pull, entries, slots, rows = square[:d], square[d], square[d + 1], places[:d], places[d:]
    r, side, v, times = long[0], long[1], long[2], long[3]
    noise, pace = 0.0, 0.0
    for i in range(m):
        scrambled = ((i + 1) * (i + 1) * 2654435761) & 0xFFFFFFFF
        r[i] = y[i] + 1e-11 * typical * (scrambled / 0xFFFFFFFF - 0.5)
        side[i], u[i] = (1.0, upper[i]) if r[i] > 0 else (-1.0, lower[i])
        noise += (upper[i] - lower[i]) * abs(At[i % d, i])
    for k in range(d):
        D[k, k], slots[k], pull[k], theta[k] = 1.0, -1, dot(At[k], u), 0.0
    for _ in range(100 + 30 * d):
        slot, gain, sign = _steepest_edge(D, slots, pull, lower, upper, 1e-14 * noise)
        if slot < 0:
            break
        for i in range(m):
            v[i] = 0.0
        for j in range(d):
            add_multiple(v, sign * D[slot, j], At[j])
        # The last step's length for its gain is a guess at how far to look for kinks.
        limit = 3 * pace * gain / dot(D[slot], D[slot]) if pace > 0 else math.inf
        count = _kinks_ahead(r, v, side, lower, upper, gain, limit, times, rows)
        if count == 0:
            break
        passed = _select(times, rows, count, v, lower, upper, gain)
        row, step, leaving = rows[passed], times[passed], slots[slot]
        pace = max(step / gain * dot(D[slot], D[slot]), pace / 2)
        add_multiple(r, -step, v)
        if leaving >= 0:
            side[leaving], r[leaving] = -sign, -sign * step
            _set_slope(At, u, pull, leaving, lower[leaving] if sign > 0 else upper[leaving])
        for place in range(passed):
            i = rows[place]
            side[i] = -side[i]
            _set_slope(At, u, pull, i, upper[i] if side[i] > 0 else lower[i])
        _set_slope(At, u, pull, row, 0.0)
        side[row], slots[slot] = 0.0, row
        _exchange(D, At, slot, row, entries)
    for _ in range(2):  # The second pass mends the drift of D.
        for k in range(d):
            pull[k] = dot(At[k], u)
        for k in range(d):
            row = slots[k]
            if row >= 0:
                u[row] -= dot(D[k], pull)
                miss = y[row]
                for j in range(d):
                    miss -= At[j, row] * theta[j]
                add_multiple(theta, miss, D[k])
    for i in range(m):
        u[i], r[i], v[i] = min(max(u[i], lower[i]), upper[i]), y[i], 0.0
    for k in range(d):
        pull[k] = dot(At[k], u)
        for i in range(m):
            r[i] -= theta[k] * At[k, i]
            v[i] += At[k, i] ** 2
    gap = span = terms = 0.0
    for i in range(m):  # Row by row, so that the rounding of one huge loss hides nothing.
        gap += difference(upper[i] if r[i] > 0 else lower[i], u[i]) * r[i]
        span, terms = span + upper[i] - lower[i], terms + abs(u[i]) * math.sqrt(v[i])
    bound, balanced = dot(u, r), math.sqrt(dot(pull, pull)) <= BALANCE * terms
    return bound if balanced and gap <= 1e-12 * span * typical and gap <= 1e-9 * bound else math.nan


@subroutine
def _set_slope(At: FloatArray, u: FloatArray, pull: FloatArray, row: int, slope: float) -> None:
    for j in range(len(pull)):
        pull[j] += (slope - u[row]) * At[j, row]
    u[row] = slope


@subroutine
def _steepest_edge(
    D: FloatArray,
    slots: IndexArray,
    pull: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    noise: float,
) -> tuple[int, float, float]:
    """Return the slot to leave, or -1; the rate at which the loss then falls; and the direction."""
    slot, gain, sign, steepest = -1, 0.0, 0.0, noise
    for k in range(len(slots)):
        along, row = dot(D[k], pull), slots[k]
        rate = abs(along) - (0.0 if row < 0 else -lower[row] if along > 0 else upper[row])
        slope = rate / math.sqrt(dot(D[k], D[k]))
        if slope > steepest:
            slot, gain, sign, steepest = k, rate, math.copysign(1.0, along), slope
    return slot, gain, sign


@subroutine
def _kinks_ahead(
    r: FloatArray,
    v: FloatArray,
    side: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    gain: float,
    limit: float,
    times: FloatArray,
    rows: IndexArray,
) -> int:
    """List the rows whose residual reaches 0 within a limit, which grows until the loss turns."""
    for attempt in range(4):
        limit = 1e300 if attempt == 3 else min(limit, 1e300)
        count, rise = 0, 0.0
        for i in range(len(r)):
            if abs(r[i]) < limit * (side[i] * v[i]):
                times[count], rows[count] = max(r[i] / v[i], 0.0), i
                count, rise = count + 1, rise + (upper[i] - lower[i]) * abs(v[i])
        if rise >= gain or limit == 1e300:
            break
        limit *= 8
    return count


@subroutine
def _select(
    times: FloatArray,
    rows: IndexArray,
    count: int,
    v: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    gain: float,
) -> int:
    """Return the place of the kink at which the loss turns, and put the earlier ones before it."""
    low, high, gain = 0, count - 1, gain * (1 - 1e-12)
    while low < high:
        pivot, left, right = times[(low + high) // 2], low - 1, high + 1
        while True:  # Hoare's partition.
            left, right = left + 1, right - 1
            while times[left] < pivot:
                left += 1
            while times[right] > pivot:
                right -= 1
            if left >= right:
                break
            times[left], times[right] = times[right], times[left]
            rows[left], rows[right] = rows[right], rows[left]
        rise = 0.0
        for place in range(low, right + 1):
            rise += (upper[rows[place]] - lower[rows[place]]) * abs(v[rows[place]])
        if rise >= gain:
            high = right
        else:
            low, gain = right + 1, gain - rise
    return low


@subroutine
def _exchange(D: FloatArray, At: FloatArray, slot: int, row: int, entries: FloatArray) -> None:
    """Update the edges for a new row in a slot."""
    for j in range(len(D)):
        entries[j] = At[j, row]
    factor = 1 / dot(D[slot], entries)
    for j in range(len(D)):
        D[slot, j] *= factor
    for k in range(len(D)):
        if k != slot:
            add_multiple(D[k], -dot(D[k], entries), D[slot])
