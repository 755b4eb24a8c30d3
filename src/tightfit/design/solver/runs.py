"""Whole runs: round the optimal weights, and improve them by swaps from many starts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import Variance, WorstVariance, inverse_root
from tightfit.design.problem import Problem, Subproblem
from tightfit.design.region import FEASIBLE, largest
from tightfit.design.solver import exchange
from tightfit.design.solver.rounding import round_weights
from tightfit.design.solver.weights import Solution

_PATIENCE = 24  # Restarts without a gain, after which the search ends.
_MOST_RESTARTS = 96
_WORTHWHILE = 1e-4  # A smaller gain of efficiency is no reason to go on.
_MOVABLE = 192  # One search moves at most this many runs.
_WORK = 1e8  # One search scores at most this many swaps, so that Ctrl-C gets through.
_BATCH = 4  # Restarts that begin from one design. It is fixed, so threads change no result.
_SWEEP = 4000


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
    best = allowed[largest(scores[allowed] + tie * rng.random(len(allowed)), 8 * size)]
    # A symmetric grid has many ties. They go to the extreme runs, and to those now predicted worst.
    rows, root = problem.space.rows(best), inverse_root(problem.information(counts))
    merits = scores[best]
    for images in (rows,) if root is None else (rows, rows @ root):
        lengths = np.einsum("ij,ij->i", images, images)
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
        counts[pool] = _search(problem.restrict(pool), counts[pool], rng, ridge, None, attempt // 2)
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
    most = _MOST_RESTARTS if effort.restarts is None else effort.restarts
    idle = 0
    with progress("Exchanging runs", most, effort.verbose) as advance:
        for done in range(0, most, _BATCH):
            if value >= enough or stop.out_of_time():
                break
            patience = _PATIENCE if value < enough * (1 - 10 * _WORTHWHILE) else _BATCH
            if effort.restarts is None and idle >= patience:
                break
            pool = _draw_pool(problem, relaxed, counts, effort.rng)
            part = problem.restrict(pool)
            # A swap's gain is relative to the value, and so is its toll.
            tolls = part.region.matrix.T @ dual.prices
            tolls /= problem.criterion.polar(dual.factor) * relaxed.proof.ceiling
            streams = effort.rng.spawn(min(_BATCH, most - done))
            found = threads.run(partial(_attempt, part, counts[pool], tolls, stop), streams)
            counts[pool], before = max([counts[pool], *found], key=part.value), value
            value = part.value(counts[pool])
            idle = 0 if value > before * (1 + _WORTHWHILE) else idle + len(streams)
            advance(len(streams))
    return counts


def _attempt(
    part: Subproblem,
    start: FloatArray,
    tolls: FloatArray,
    stop: StoppingRule,
    rng: np.random.Generator,
) -> FloatArray:
    """Shake a design, gently or thoroughly, and return the best that a search from there finds."""
    if stop.out_of_time():
        return start
    movable = min(int(part.region.total), _MOVABLE)
    kicks = int(movable * rng.choice([0.1, 0.25, 0.5, 2.0])) + int(rng.integers(3))
    tenure = int(rng.integers(2, 5 + min(movable, len(start)) // 4))
    charged = tolls * rng.choice([0.0, 0.7, 1.0])
    shaken = _search(part, start, rng, 0.0, _contrasts(part), kicks, tenure, charged)
    return _descend(part, shaken, rng, stop)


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
        part = problem.restrict(offered)
        counts[offered] = _descend(part, counts[offered], rng, stop)
        used, before, value = offered[counts[offered] > 0], value, part.value(counts[offered])
        idle, turn = 0 if value > before * (1 + stop.tol + 1e-10) else idle + 1, turn + 1
    return counts


def _descend(
    part: Subproblem, counts: FloatArray, rng: np.random.Generator, stop: StoppingRule
) -> FloatArray:
    """Swap while that helps.

    The least eigenvalue has no formula for a swap. So E lowers the trace criterion of ``N - t B``,
    which that eigenvalue rules as t nears it.
    """
    contrasts, value = _contrasts(part), part.value(counts)
    levels = (0.5, 0.8, 0.95, 0.999) if isinstance(part.criterion, WorstVariance) else (0.0,)
    weighting = 0.0 if contrasts is None else contrasts @ contrasts.T
    for level in levels:
        while not stop.out_of_time():
            found = _search(part, counts, rng, -level * value * weighting, contrasts)
            if not (better := part.value(found)) > value * (1 + 1e-12):
                break
            counts, value = found, better
    return counts


def _contrasts(part: Subproblem) -> FloatArray | None:
    return part.criterion.contrasts if isinstance(part.criterion, Variance) else None


def _search(
    part: Subproblem,
    counts: FloatArray,
    rng: np.random.Generator,
    shift: FloatArray | float,
    contrasts: FloatArray | None,
    kicks: int = 0,
    tenure: int = 0,
    tolls: FloatArray | None = None,
) -> FloatArray:
    """Run the kernel on the information plus ``shift``: for a trace, or without contrasts for D."""
    root = inverse_root(part.information(counts) + shift)
    if root is None:
        return counts
    rows, region = part.rows @ root, part.region
    forms = [np.eye(len(root))]
    if contrasts is not None:
        turned = root.T @ contrasts
        forms.append(turned @ turned.T / np.vdot(turned, turned))
    images = np.stack([rows, *(rows @ form for form in forms[1:])])
    own = np.einsum("kij,ij->ki", images, rows)
    tolls = np.zeros(len(rows)) if tolls is None else tolls
    tolls = tolls * (len(root) if contrasts is None else 1)
    runs = _movable(counts, own[-1] - tolls)
    loads, spare = region.matrix.T.toarray(), region.limits - region.matrix @ counts
    state = exchange.State(
        columns=np.ascontiguousarray(rows.T),
        forms=np.array(forms),
        own=np.ascontiguousarray(own),
        cross=images[:, runs] @ rows.T,
        runs=runs.copy(),
        room=region.upper - counts,
        loads=np.ascontiguousarray(np.hstack([loads, -loads[:, region.equal]])),
        spare=np.append(spare, -spare[region.equal]) + 1e-13 * region.total,
        tolls=tolls,
    )
    steps = min(8 * len(runs) + 20, int(_WORK / state.cross.size) + 5)
    best = runs.copy()
    exchange.search(
        state, rng.random((min(kicks, steps) + steps, 2)), min(kicks, steps), tenure, best
    )
    return counts + np.bincount(best, minlength=len(rows)) - np.bincount(runs, minlength=len(rows))


def _movable(counts: FloatArray, merits: FloatArray) -> IndexArray:
    """List the runs. Of too many, keep those that add least, and few copies of each."""
    used = np.flatnonzero(counts)
    copies = counts[used]
    if copies.sum() > _MOVABLE:
        copies = np.minimum(copies, max(_MOVABLE // len(used), 1))
    runs = np.repeat(used, copies.astype(np.intp))
    return runs[np.argsort(merits[runs], kind="stable")[:_MOVABLE]]
