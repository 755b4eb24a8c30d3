"""Gather places that are near one another into small groups."""

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine


@kernel
def group(features: FloatArray, largest: int) -> tuple[IndexArray, IndexArray]:
    """Split the rows at the mean of their widest feature until no group has over ``largest``.

    Return the rows in an order that keeps neighbours together, and where each group starts in it.
    """
    n = len(features)
    order, starts, ends = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n + 1, np.intp)
    for i in range(n):
        order[i] = i
    start = groups = pending = 0
    ends[0] = n
    while pending >= 0:
        end = ends[pending]
        if end - start > largest:
            pending += 1
            ends[pending] = _split(features, order, start, end)
        else:
            starts[groups] = start
            start, groups, pending = end, groups + 1, pending - 1
    return order, starts[:groups]


@subroutine
def _split(features: FloatArray, order: IndexArray, start: int, end: int) -> int:
    widest, axis, cut = -1.0, 0, 0.0
    for d in range(features.shape[1]):
        origin, total, squares = features[order[start], d], 0.0, 0.0
        for k in range(start, end):
            step = features[order[k], d] - origin
            total += step
            squares += step * step
        mean = total / (end - start)
        if squares - total * mean > widest:
            widest, axis, cut = squares - total * mean, d, origin + mean
    middle = start
    for k in range(start, end):
        if features[order[k], axis] < cut:
            order[k], order[middle] = order[middle], order[k]
            middle += 1
    return middle if start < middle < end else (start + end) // 2


@kernel
def centres(
    features: FloatArray, masses: AnyArray, order: IndexArray, starts: IndexArray
) -> IndexArray:
    """Return the member of each group that is nearest to its centre of mass."""
    chosen = np.empty(len(starts), np.intp)
    for g in range(len(starts)):
        end = starts[g + 1] if g + 1 < len(starts) else len(order)
        least, chosen[g] = np.inf, order[starts[g]]
        for k in range(starts[g], end):
            distance = 0.0
            for d in range(features.shape[1]):
                pull = 0.0
                for other in range(starts[g], end):
                    step = features[order[other], d] - features[order[k], d]
                    pull += step * (masses[order[other]] * 2.0**-60)
                distance += pull * pull
            if distance < least:
                least, chosen[g] = distance, order[k]
    return chosen
