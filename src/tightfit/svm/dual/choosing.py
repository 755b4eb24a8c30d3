"""Compiled passes that judge a set of rows, and choose those to work on next.

At the optimum no coefficient that can rise has a larger residual than one that can fall. The
violation is the ``top`` residual of the first kind less the ``bottom`` one of the second.
"""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.svm.dual.steps import FAR, larger


@kernel
def survey(
    coef: FloatArray,
    residuals: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    active: np.ndarray,
) -> tuple[float, float, int, int]:
    """Return the violation, the gap, and how many rows are free and how many active.

    A row is marked ``active`` if it is free or takes part in some violation.
    """
    top, bottom, middle, free = -FAR, -FAR, 0.0, 0
    for i in range(len(coef)):
        rises, falls = coef[i] < upper[i], coef[i] > lower[i]
        top = larger(top, residuals[i] if rises else -FAR)
        bottom = larger(bottom, -residuals[i] if falls else -FAR)
        middle += residuals[i] if rises & falls else 0.0
        free += rises & falls
    bottom = -bottom
    if top <= bottom:
        return 0.0, 0.0, free, free
    middle, gap, count = middle / free if free else (top + bottom) / 2, 0.0, 0
    for i in range(len(coef)):
        rise, fall, r = upper[i] - coef[i], coef[i] - lower[i], residuals[i]
        gap += rise * larger(r - middle, 0.0) + fall * larger(middle - r, 0.0)
        active[i] = ((rise > 0) & (r >= bottom)) | ((fall > 0) & (r <= top))
        count += active[i]
    return top - bottom, gap, free, count


@inlined
def _enter(keys: FloatArray, places: IndexArray, key: float, place: int) -> None:
    """Replace the least entry of a heap."""
    at = 0
    while 2 * at + 1 < len(keys):
        left = 2 * at + 1
        child = left + (keys[min(left + 1, len(keys) - 1)] < keys[left])
        if keys[child] >= key:
            break
        keys[at], places[at], at = keys[child], places[child], child
    keys[at], places[at] = key, place


@kernel
def working_set(
    coef: FloatArray,
    residuals: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    entered: FloatArray,
    turn: float,
    fresh: int,
    kept: int,
) -> IndexArray:
    """Return the worst violators on both sides, and the free rows that ``entered`` last."""
    half, size = fresh // 2, len(coef)
    keys, places = np.empty(2 * half + kept), np.empty(2 * half + kept, np.intp)
    for k in range(len(keys)):
        keys[k], places[k] = -FAR, -1
    urge, picked = np.empty(size), np.zeros(size, np.bool_)
    for side in range(3):
        for i in range(size):
            rises, falls = coef[i] < upper[i], coef[i] > lower[i]
            if side == 0:
                urge[i] = residuals[i] if rises else -FAR
            elif side == 1:
                urge[i] = -residuals[i] if falls else -FAR
            else:
                urge[i] = entered[i] if rises & falls else -FAR
        stop = len(keys) if side == 2 else (side + 1) * half
        heap, owners = keys[side * half : stop], places[side * half : stop]
        for i in range(size):
            if urge[i] > heap[0]:
                _enter(heap, owners, urge[i], i)
    for k in range(len(places)):
        if places[k] >= 0:
            picked[places[k]] = True
            entered[places[k]] = turn if k < 2 * half else entered[places[k]]
    chosen, count = np.empty(len(places) + 1, np.intp), 0
    for i in range(size):
        chosen[count] = i
        count += picked[i]
    return chosen[:count]


@kernel
def absorb(
    coef: FloatArray,
    residuals: FloatArray,
    rows: IndexArray,
    chosen: IndexArray,
    new_coef: FloatArray,
    new_residuals: FloatArray,
) -> tuple[IndexArray, IndexArray, IndexArray, FloatArray]:
    """Take over the result at the places ``chosen``.

    Return the other places and their rows, and the rows that moved with their changes.
    """
    others, other_rows = np.empty(len(coef), np.intp), np.empty(len(coef), np.intp)
    moved, changes = np.empty(len(chosen), np.intp), np.empty(len(chosen))
    count, start = 0, 0
    for k in range(len(chosen) + 1):
        stop = chosen[k] if k < len(chosen) else len(coef)
        for i in range(np.uintp(start), np.uintp(stop)):
            others[np.uintp(i - k)], other_rows[np.uintp(i - k)] = i, rows[i]
        if k < len(chosen):
            moved[count], changes[count] = rows[stop], new_coef[k] - coef[stop]
            count += new_coef[k] != coef[stop]
            coef[stop], residuals[stop], start = new_coef[k], new_residuals[k], stop + 1
    rest = len(coef) - len(chosen)
    return others[:rest], other_rows[:rest], moved[:count], changes[:count]
