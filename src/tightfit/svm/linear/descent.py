"""Dual coordinate descent for a linear machine with many columns (Hsieh and others, 2008).

The intercept is the multiplier of an augmented Lagrangian for the coefficients' total.
"""

from collections.abc import Iterator

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule
from tightfit.svm.linear.problem import Plane, Problem, Round
from tightfit.svm.points import Points, add, dot, fetch

_MOST_PASSES = 40.0


def rounds(
    problem: Problem, stop: StoppingRule, start: Plane | None, tol: float
) -> Iterator[Round]:
    """Yield ever better answers with estimates of their gaps, until progress is too slow."""
    design, size = problem.design, len(problem.rows)
    coef, weights = np.zeros(size), np.zeros(design.width + 1)
    if start is not None:
        coef = start.coef.copy()
        weights = np.append(design.combine(problem.rows, coef)[:-1], start.weights[-1])
    lengths = design.lengths[problem.rows]
    stiffness = design.one * (lengths.mean() or 1.0) / 100
    ridges = 0.5 / problem.costs if problem.squared else np.zeros(size)
    steps = 1 / np.maximum(lengths + stiffness + ridges, 1e-300)
    urges, shuffler = np.zeros(size), np.random.default_rng(0)
    terms = problem.rows, problem.signs, problem.costs, problem.limits, ridges, steps

    def sweep(rows: IndexArray, reach: float) -> tuple[int, float, float]:
        shuffler.shuffle(rows)
        return _sweep(design.points, rows, *terms, urges, coef, weights, stiffness, reach)

    # A third of the rows show which of all are worth a visit, and that check runs in threads.
    active = shuffler.permutation(size)[: size // 3 + 1] if start is None else np.arange(size)
    # Newton's method would take over, whose factors of dense rows cost as much as many passes.
    passes = max(_MOST_PASSES, design.points.dense * min(size, design.width, 2500) / 4)
    budget, aim = passes * size, np.inf
    while budget > 0:
        typical = np.inf
        while budget > 0 and not stop.out_of_time():
            budget -= len(active) + size / 100
            count, gap, typical = sweep(active, typical / 3)
            active, excess = active[:count], design.one * coef.sum()
            weights[-1] += stiffness * excess
            if aim == np.inf or gap + abs(excess) <= aim * (coef @ problem.signs) / 2:
                break
            # A few rows, such as near copies of each other, hold most of the violation.
            worst = active[urges[active] > 1.8 * typical]
            for _ in range(3):
                sweep(worst, np.inf)
        shortfalls, excess = problem.shortfalls(weights), design.one * coef.sum()
        objective = problem.objective(weights, shortfalls)
        gap = problem.terms(objective, coef, weights).estimate(weights[-1], excess)
        yield Round(Plane(weights, coef), gap, shortfalls)
        aim = min(aim / 2, max(0.8 * tol, gap / 30))
        settled = np.where(coef == 0, -shortfalls, shortfalls * (np.abs(coef) >= problem.limits))
        active = (settled <= min(1.2 * typical, 0.1)).nonzero()[0]


@kernel
def _sweep(
    X: Points,
    active: IndexArray,
    rows: IndexArray,
    signs: FloatArray,
    costs: FloatArray,
    limits: FloatArray,
    ridges: FloatArray,
    steps: FloatArray,
    urges: FloatArray,
    coef: FloatArray,
    weights: FloatArray,
    stiffness: float,
    reach: float,
) -> tuple[int, float, float]:
    """Step on each active row, and drop those that rest on a bound by more than ``reach``.

    Return how many are kept, the gap that was met on the way, and the typical violation. ``urges``
    receives each row's violation.
    """
    kept, moved, gap, squares = 0, 0, 0.0, 0.0
    for k in range(len(active)):
        fetch(X, rows[active[min(k + 2, len(active) - 1)]])
        i = active[k]
        alpha = abs(coef[i])
        shortfall = 1 - signs[i] * (dot(X, rows[i], weights) + weights[X.width])
        urge = shortfall - ridges[i] * alpha
        if (alpha == 0 and urge < -reach) or (alpha == limits[i] and urge > reach):
            continue
        active[kept], kept = i, kept + 1
        new = min(max(alpha + urge * steps[i], 0.0), limits[i])
        urges[i] = abs(urge) if new != alpha else 0.0
        if new != alpha:
            loss = max(shortfall, 0.0)
            gap += costs[i] * loss * (loss if ridges[i] else 1.0)
            gap += alpha * (ridges[i] * alpha / 2 - shortfall)
            moved, squares = moved + 1, squares + urge * urge
            coef[i] = signs[i] * new
            add(X, rows[i], signs[i] * (new - alpha), weights)
            weights[X.width] += stiffness * signs[i] * (new - alpha)
    return kept, gap, np.sqrt(squares / max(moved, 1))
