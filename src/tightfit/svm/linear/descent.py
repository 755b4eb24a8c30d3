"""Dual coordinate descent for a linear machine with many columns (Hsieh and others, 2008).

The intercept is the multiplier of an augmented Lagrangian for the coefficients' total.
"""

from collections.abc import Iterator

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule
from tightfit.svm.linear.problem import Plane, Problem
from tightfit.svm.points import Points, add, dot, fetch

_MOST_PASSES = 40.0


def rounds(
    problem: Problem, stop: StoppingRule, start: Plane | None, tol: float
) -> Iterator[tuple[Plane, float]]:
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
    fixed = problem.rows, problem.signs, problem.costs, problem.limits, ridges, steps
    budget, shuffler = _MOST_PASSES * size, np.random.default_rng(0)
    aim, active, reach = 300 * tol, np.arange(size), np.inf
    while budget > 0:
        while budget > 0 and not stop.out_of_time():
            shuffler.shuffle(active)
            budget -= len(active) + size / 100
            count, gap, typical = _sweep(
                design.points, active, *fixed, coef, weights, stiffness, reach
            )
            active, reach, excess = active[:count], typical, design.one * coef.sum()
            weights[-1] += stiffness * excess
            if gap + abs(excess) <= aim * (coef @ problem.signs) / 2:
                break
        shortfalls = problem.shortfalls(weights)
        objective = problem.objective(weights, shortfalls)
        linear, curvature = problem.dual_terms(coef, weights)
        gap = (objective - linear + curvature / 2 + weights[-1] * coef.sum()) / objective
        yield Plane(weights.copy(), coef.copy()), gap
        aim = min(aim / 2, max(0.8 * tol, gap / 1000))
        settled = np.where(coef == 0, -shortfalls, shortfalls * (np.abs(coef) >= problem.limits))
        active, reach = (settled <= 4 * reach).nonzero()[0], np.inf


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
    coef: FloatArray,
    weights: FloatArray,
    stiffness: float,
    reach: float,
) -> tuple[int, float, float]:
    """Step on each active row, and drop those that rest on a bound by more than ``reach``.

    Return how many are kept, the gap that was met on the way, and the typical violation.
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
        if new != alpha:
            loss = max(shortfall, 0.0)
            gap += costs[i] * loss * (loss if ridges[i] else 1.0)
            gap += alpha * (ridges[i] * alpha / 2 - shortfall)
            moved, squares = moved + 1, squares + urge * urge
            coef[i] = signs[i] * new
            add(X, rows[i], signs[i] * (new - alpha), weights)
            weights[X.width] += stiffness * signs[i] * (new - alpha)
    return kept, gap, 0.6 * np.sqrt(squares / max(moved, 1))
