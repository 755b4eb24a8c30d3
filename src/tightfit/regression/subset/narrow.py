"""Prove every size of a few independent columns in one call of a kernel."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, uncounted
from tightfit.regression.subset import tree
from tightfit.regression.subset.copying import triangularize
from tightfit.regression.subset.fits import Factor
from tightfit.regression.subset.problem import Problem

_MOST_WORK = 3e8  # Some tens of milliseconds, after which the search in rounds takes over.


def search(problem: Problem, factor: Factor, subsets: IndexArray) -> FloatArray | None:
    """Fill in the best subsets, and return a bound for each size. None means that it failed."""
    free, most = problem.free, len(subsets) - 1
    places = factor.columns.searchsorted(np.concatenate([problem.kept, free, factor.columns[:1]]))
    R, bounds = np.zeros((len(places),) * 2), np.zeros(most + 1)
    triangularize(factor.matrix, places, np.empty((len(places), len(factor.matrix))), R)
    stack = tree.empty_stack(most + 1, len(free), len(free), most)
    stack.tally[tree.MARGIN], stack.tally[tree.WORK] = problem.tol / 2, _MOST_WORK
    if not _search(stack, R, free, problem.kept, problem.noise, subsets, bounds):
        return None
    return bounds * (1 - factor.slack) if factor.slack else bounds


@uncounted
@kernel
def _search(
    s: tree.Stack,
    whole: FloatArray,
    free: IndexArray,
    kept: IndexArray,
    noise: FloatArray,
    subsets: IndexArray,
    bounds: FloatArray,
) -> bool:
    """``whole`` is the triangle of the kept columns, the free ones and the target."""
    # No search reaches the last level, so that holds the root.
    count, R, z, facts = len(free), s.triangles[-1], s.targets[-1], s.facts[-1]
    first, least_noise, most_noise = len(kept), 0.0, 0.0
    for column in kept:
        most_noise = least_noise = max(least_noise, noise[column])
    for i in range(count):
        z[i] = whole[first + i, -1]
        facts[tree.COLUMN, i], facts[tree.NOISE, i] = free[i], max(noise[free[i]], least_noise)
        most_noise = max(most_noise, noise[free[i]])
        for j in range(i, count):
            R[i, j] = whole[first + i, first + j]
            facts[tree.SQUARE, j] += R[i, j] ** 2
            facts[tree.PRODUCT, j] += R[i, j] * z[i]
    tree.invert(R, z, facts, count, s.scratch)
    for j in range(count):
        if not facts[tree.VARIANCE, j] * (most_noise * count) ** 2 < 1:
            return False
    for left in range(count, 0, -1):  # The strongest go last, where they close nodes soonest.
        weakest, least = 0, math.inf
        for j in range(left):
            cost = facts[tree.COEF, j] ** 2 / facts[tree.VARIANCE, j]
            if cost < least:
                weakest, least = j, cost
        tree.move_last(R, z, facts, count, weakest)
    s.tally[tree.BEST] = s.tally[tree.CEILING] = math.inf
    for added in range(1, len(subsets)):
        for i in range(count):
            s.targets[0, i] = z[i]
            for j in range(count):
                s.triangles[0, i, j] = R[i, j]
            for fact in range(tree.FACTS):
                s.facts[0, fact, i] = facts[fact, i]
        s.counts[0], s.heights[0], s.outside[0] = count, count, whole[-1, -1] ** 2
        s.noises[0], s.bounds[0], s.tally[tree.FLOOR] = least_noise, 0.0, math.inf
        if tree.search(s, added, count > 0):
            return False
        bounds[added] = min(s.tally[tree.BEST], s.tally[tree.FLOOR])
        for k in range(added):
            subsets[added, first + k] = s.found[k]
    return True
