"""Barrodale and Roberts's simplex method, which is the quickest for a program with few columns.

It walks from vertex to vertex, and along each edge passes as many kinks as it pays to. A vertex has
one row with a zero residual in each of its slots. Row k of D is the edge that changes the fit of
slot k's row by 1 and no other's. At the start each slot holds a coordinate instead of a row.
"""

import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.matrix.quadratic import dot


@kernel
def descend(
    At: FloatArray,
    y: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    jitter: float,
    theta: FloatArray,
    u: FloatArray,
) -> None:
    """Set theta and the multipliers, for orthonormal columns ``At``. The caller must check them.

    Ties are broken by moving each target by up to ``jitter``, but theta is for the true ones.
    """
    d, m = At.shape
    D, slots, pull = np.zeros((d, d)), np.empty(d, np.intp), np.empty(d)
    r, side, v = np.empty(m), np.empty(m), np.empty(m)
    times, rows = np.empty(m), np.empty(m, np.intp)
    noise, pace = 0.0, 0.0
    for i in range(m):
        scrambled = ((i + 1) * (i + 1) * 2654435761) & 0xFFFFFFFF
        r[i] = y[i] + jitter * (scrambled / 0xFFFFFFFF - 0.5)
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
            factor, column = sign * D[slot, j], At[j]
            for i in range(m):
                v[i] += factor * column[i]
        # The last step's length for its gain is a guess at how far to look for kinks.
        limit = 3 * pace * gain / dot(D[slot], D[slot]) if pace > 0 else math.inf
        count = _kinks_ahead(r, v, side, lower, upper, gain, limit, times, rows)
        if count == 0:
            break
        passed = _select(times, rows, count, v, lower, upper, gain)
        row, step, leaving = rows[passed], times[passed], slots[slot]
        pace = max(step / gain * dot(D[slot], D[slot]), pace / 2)
        for i in range(m):
            r[i] -= step * v[i]
        if leaving >= 0:
            side[leaving], r[leaving] = -sign, -sign * step
            _set_slope(At, u, pull, leaving, lower[leaving] if sign > 0 else upper[leaving])
        for place in range(passed):
            i = rows[place]
            side[i] = -side[i]
            _set_slope(At, u, pull, i, upper[i] if side[i] > 0 else lower[i])
        _set_slope(At, u, pull, row, 0.0)
        side[row], slots[slot] = 0.0, row
        _exchange(D, At, slot, row)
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
                for j in range(d):
                    theta[j] += miss * D[k, j]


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
def _exchange(D: FloatArray, At: FloatArray, slot: int, row: int) -> None:
    """Update the edges for a new row in a slot."""
    entries = np.empty(len(D))
    for j in range(len(D)):
        entries[j] = At[j, row]
    factor = 1 / dot(D[slot], entries)
    for j in range(len(D)):
        D[slot, j] *= factor
    for k in range(len(D)):
        if k != slot:
            factor = dot(D[k], entries)
            for j in range(len(D)):
                D[k, j] -= factor * D[slot, j]
