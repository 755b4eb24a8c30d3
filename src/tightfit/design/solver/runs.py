"""Whole runs: round the optimal weights, and improve them by swaps from many starts."""

from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import WorstVariance, inverse_root
from tightfit.design.problem import Problem
from tightfit.design.region import FEASIBLE, largest
from tightfit.design.solver.pool import MOVABLE, Pool
from tightfit.design.solver.rounding import round_weights
from tightfit.design.solver.weights import Solution

_PATIENCE = 24  # Restarts without a gain, after which the search ends.
_MOST_RESTARTS = 96
_WORTHWHILE = 1e-4  # A smaller gain of efficiency is no reason to go on.
_SHAKES = (0.1, 0.25, 0.5, 2.0)  # Random swaps for each run, in the restarts of one batch.
_CONFIRMED = 8  # To find the best design again from afar counts as so many idle restarts.
_BATCH = len(_SHAKES)  # These begin from one design, so threads change no result.
_SWEEP = 4000
_SERIAL = 4000  # With fewer values in a pool, threads would mostly wait for the interpreter.


@dataclass(frozen=True)
class Effort:
    restarts: int | None
    rng: np.random.Generator
    verbose: bool


def solve_runs(
    problem: Problem,
    relaxed: Solution,
    cheapest: FloatArray | None,
    effort: Effort,
    stop: StoppingRule,
) -> FloatArray | None:
    """Return the best whole runs that were found, or None if none identified the model."""
    starts = [] if cheapest is None or problem.region.violation(cheapest) > FEASIBLE else [cheapest]
    pool = _draw_pool(problem, relaxed, sum(starts, relaxed.x), effort.rng)
    if (rounded := round_weights(problem.region, relaxed.x, pool, effort.rng)) is not None:
        starts.append(rounded)
    firsts = [_make_regular(problem, relaxed, start, effort.rng) for start in starts]
    if not (regular := [first for first in firsts if first is not None]):
        return None
    enough = relaxed.proof.ceiling * (1 - stop.tol)
    counts = _restart(problem, relaxed, max(regular, key=problem.value), enough, effort, stop)
    return _sweep(problem, counts, enough, effort.rng, stop)


def _draw_pool(
    problem: Problem, relaxed: Solution, counts: FloatArray, rng: np.random.Generator
) -> IndexArray:
    """Return the candidates in use, those that score best, and a sample of the others."""
    allowed, scores = np.flatnonzero(problem.region.upper), relaxed.proof.scores
    size, tie = max(28 * problem.space.dimension, 400), 1e-3 * np.abs(scores[relaxed.x > 0]).max()
    if len(allowed) <= size:
        return allowed
    best = allowed[largest(scores[allowed] + tie * rng.random(len(allowed)), 8 * size)]
    # A symmetric grid has many ties. They go to the extreme runs, and to those now predicted worst.
    merits, root = scores[best], inverse_root(problem.information(counts))
    extremes = problem.space.leverages[best]
    for lengths in (extremes,) if root is None else (extremes, problem.space.scores(root, best)):
        merits += tie * lengths / (lengths.max() or 1.0)
    best = best[largest(merits, 4 * size)]
    others = rng.choice(best, min(size // 4, len(best)), replace=False)
    return np.unique(np.concatenate([best[:size], others, np.flatnonzero(counts)]))


def _make_regular(
    problem: Problem, relaxed: Solution, start: FloatArray, rng: np.random.Generator
) -> FloatArray | None:
    """Swap runs until they identify the model. A small ridge rewards each gain of rank."""
    counts = start.copy()
    for attempt in range(30):
        sizes = np.linalg.eigvalsh(problem.information(counts))
        if sizes[0] > 1e-14 * sizes[-1]:
            return counts
        pool = _draw_pool(problem, relaxed, counts + relaxed.x if attempt else counts, rng)
        ridge = 1e-3 / 10 ** (attempt % 4) * np.eye(len(sizes))
        counts[pool] = Pool(problem, pool).search(counts[pool], rng, None, ridge, attempt // 2)
    return None


def _restart(
    problem: Problem,
    relaxed: Solution,
    counts: FloatArray,
    enough: float,
    effort: Effort,
    stop: StoppingRule,
) -> FloatArray:
    """Shake the best design and search from there, until that has long been of no use."""
    dual, value = relaxed.proof.dual, problem.value(counts)
    prices = dual.prices / (problem.criterion.polar(dual.factor) * relaxed.proof.ceiling)
    most = _MOST_RESTARTS if effort.restarts is None else effort.restarts
    # For E, searches follow a stand-in, so their agreement says little.
    idle, direct = 0, not isinstance(problem.criterion, WorstVariance)
    with progress("Exchanging runs", most, effort.verbose) as advance:
        for done in range(0, most, _BATCH):
            if value >= enough or stop.out_of_time():
                break
            patience = _PATIENCE if value < enough * (1 - 10 * _WORTHWHILE) else _BATCH
            if effort.restarts is None and idle >= patience:
                break
            places = _draw_pool(problem, relaxed, counts, effort.rng)
            pool = Pool(problem, places)
            # A swap's gain is relative to the value, and so is its toll.
            tolls = pool.loads[:, : len(prices)] @ prices
            shakes = list(zip(_SHAKES[::-1], effort.rng.spawn(_BATCH), strict=True))[: most - done]
            attempt = partial(_attempt, pool, counts[places], value, tolls, stop)
            found = threads.run(attempt, shakes, serial=pool.part.rows.size < _SERIAL)
            before, (value, counts[places]) = (
                value,
                max([(value, counts[places]), *found], key=itemgetter(0)),
            )
            confirmed = direct and found[0][0] >= value * (1 - 1e-9)
            idle += len(shakes) + _CONFIRMED * confirmed
            idle *= value <= before * (1 + _WORTHWHILE)
            advance(len(shakes))
    return counts


def _attempt(
    pool: Pool,
    start: FloatArray,
    value: float,
    tolls: FloatArray,
    stop: StoppingRule,
    shake: tuple[float, np.random.Generator],
) -> tuple[float, FloatArray]:
    """Shake a design and search from there. Return the best value that is found, and its counts."""
    if stop.out_of_time():
        return value, start
    (strength, rng), movable = shake, min(int(pool.part.region.total), MOVABLE)
    draws = rng.random(3)
    kicks = int(movable * strength) + int(3 * draws[0])
    tenure = 2 + int(draws[1] * (3 + min(movable, len(start)) // 4))
    charged = tolls * (0.0, 0.7, 1.0)[int(3 * draws[2])]
    counts = pool.search(start, rng, pool.contrasts, 0.0, kicks, tenure, charged)
    # The search ends at a local optimum, unless it followed tolls or a stand-in for E.
    if charged.any() or isinstance(pool.part.criterion, WorstVariance):
        counts = pool.descend(counts, rng, stop)
    return pool.value(counts), counts


def _sweep(
    problem: Problem,
    counts: FloatArray,
    enough: float,
    rng: np.random.Generator,
    stop: StoppingRule,
) -> FloatArray:
    """Offer every candidate, a slice at a time, until no swap helps."""
    allowed = np.flatnonzero(problem.region.upper)
    slices = -(-len(allowed) // _SWEEP)
    used, value, idle, turn = np.flatnonzero(counts), problem.value(counts), 0, 0
    while idle < slices and value < enough and not stop.out_of_time():
        offered: IndexArray = np.union1d(allowed[turn % slices :: slices], used)
        pool = Pool(problem, offered)
        counts[offered] = pool.descend(counts[offered], rng, stop)
        used, before, value = offered[counts[offered] > 0], value, pool.value(counts[offered])
        idle, turn = 0 if value > before * (1 + stop.tol + 1e-10) else idle + 1, turn + 1
    return counts
