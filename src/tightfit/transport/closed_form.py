"""The earth mover's distance on a line and on a circle, from cumulative sums.

The difference of two sums is the mass that crosses each step. On a circle any amount may also go
all the way round, and the best is the weighted median. There, eight pairs go side by side.
"""

from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.core.lanes import LANES, difference, load, multiply_add, spread, store
from tightfit.transport.intrinsics import if_at_most

# The rows of the search's state. UNDER is the weight below LOW, and THROUGH that up to HIGH.
_LOW, _HIGH, _UNDER, _THROUGH, _GUESS, _TOTAL = range(6)
_RESOLUTION = 2.0**-70  # Of sums that are at most 1.


@kernel
def cumulative(masses: FloatArray, order: IndexArray) -> FloatArray:
    """Return the running totals of each row, with the bins in ``order``."""
    sums = np.empty(masses.shape)
    for i in range(len(masses)):
        total = 0.0
        for k in range(len(order)):
            sums[i, k] = total = total + masses[i, order[k]]
    return sums


@kernel
def interleaved(sums: FloatArray) -> FloatArray:
    """Return the rows in groups of eight, as ``[group, step, lane]``."""
    out = np.zeros((-(-len(sums) // LANES), sums.shape[1], LANES))
    for i in range(len(sums)):
        for k in range(sums.shape[1]):
            out[i // LANES, k, i % LANES] = sums[i, k]
    return out


@kernel
def along_line(
    first: FloatArray,
    second: FloatArray,
    places: FloatArray,
    squared: bool,
    mirrored: bool,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Fill a flat range of ``out``, for the pairs of a row of ``first`` and one of ``second``."""
    bins, one = np.uint64(len(places)), np.uint64(1)
    for row in range(start // len(second), (stop - 1) // len(second) + 1):
        done = row * len(second)
        for column in range(max(start - done, row * mirrored), min(stop - done, len(second))):
            total = moved = 0.0
            if squared:  # Equal quantiles are paired off.
                i = j = np.uint64(0)
                while max(i, j) < bins:
                    have, need = first[row, i], second[column, j]
                    total += difference(min(have, need), moved) * (places[i] - places[j]) ** 2
                    moved = min(have, need)
                    i, j = i + np.uint64(have <= need), j + np.uint64(need <= have)
            else:
                for k in range(bins - one):
                    step = difference(places[k + one], places[k])
                    total += step * abs(first[row, k] - second[column, k])
            out[row, column] = total
            if mirrored:
                out[column, row] = total


@kernel
def round_circle(
    first: FloatArray,
    groups: FloatArray,
    steps: FloatArray,
    mirrored: bool,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Fill ``out`` for a flat range of the pairs of a row of ``first`` and one of ``groups``."""
    state, length = np.zeros((_TOTAL + 1, LANES)), 0.0
    for step in steps:
        length += step
    for pair in range(start, stop):
        i, group = pair // len(groups), pair % len(groups)
        if mirrored and (group + 1) * LANES <= i:
            continue
        _find_medians(first[i], groups[group], steps, length, state)
        circling, total = load(state, (_LOW, 0)), spread(0.0)
        for k in range(len(steps)):
            crossing = difference(spread(first[i, k]), load(groups, (group, k, 0)))
            net = difference(_higher(crossing, circling), _lower(crossing, circling))
            total = multiply_add(steps[k], net, total)
        store(state, (_TOTAL, 0), total)
        for j in range(max(group * LANES, i * mirrored), min((group + 1) * LANES, out.shape[1])):
            out[i, j] = state[_TOTAL, j % LANES]
            if mirrored:
                out[j, i] = out[i, j]


@inlined
def _find_medians(
    row: FloatArray, group: FloatArray, steps: FloatArray, length: float, state: FloatArray
) -> None:
    """Close in on each lane's median from both sides, and leave it in ``state[_LOW]``."""
    bottom, top, zero, one = spread(-np.inf), spread(np.inf), spread(0.0), spread(1.0)
    low, high = top, bottom
    for k in range(len(steps)):
        crossing = difference(spread(row[k]), load(group, (k, 0)))
        low, high = _lower(low, crossing), _higher(high, crossing)
    store(state, (_LOW, 0), low)
    store(state, (_HIGH, 0), high)
    store(state, (_UNDER, 0), zero)
    store(state, (_THROUGH, 0), spread(length))
    turn = 1
    while _guess(state, length / 2, turn % 4 == 0):
        guess, weight, below, above = load(state, (_GUESS, 0)), zero, bottom, top
        for k in range(len(steps)):
            crossing = difference(spread(row[k]), load(group, (k, 0)))
            weight = multiply_add(steps[k], if_at_most(crossing, guess, one, zero), weight)
            below = _higher(below, if_at_most(crossing, guess, crossing, bottom))
            above = _lower(above, if_at_most(crossing, guess, top, crossing))
        half, high = spread(length / 2), load(state, (_HIGH, 0))
        store(state, (_HIGH, 0), if_at_most(half, weight, below, high))
        store(
            state, (_LOW, 0), if_at_most(half, weight, load(state, (_LOW, 0)), _lower(above, high))
        )
        store(state, (_THROUGH, 0), if_at_most(half, weight, weight, load(state, (_THROUGH, 0))))
        store(state, (_UNDER, 0), if_at_most(half, weight, load(state, (_UNDER, 0)), weight))
        turn += 1


@inlined
def _guess(state: FloatArray, half: float, bisect: bool) -> bool:
    """Interpolate where the weight reaches ``half``. Say whether any lane is still open."""
    unfinished = 0
    for lane in range(LANES):
        low, high, under = state[_LOW, lane], state[_HIGH, lane], state[_UNDER, lane]
        share = 0.5 if bisect else (half - under) / (state[_THROUGH, lane] - under)
        guess = low + share * (high - low)
        state[_GUESS, lane] = guess if (low <= guess) & (guess < high) else low
        unfinished += high - low > _RESOLUTION
    return unfinished > 0


@inlined
def _lower(a: Any, b: Any) -> Any:
    return if_at_most(b, a, b, a)


@inlined
def _higher(a: Any, b: Any) -> Any:
    return if_at_most(a, b, b, a)
