"""Choose how many columns to use, by BIC or by cross-validation."""

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.cluster.spreading import cluster_cores, spread
from tightfit.core.progress import Advance, progress
from tightfit.core.splits import Split
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.sample import Sample
from tightfit.regression.subset.solver import FEW_COLUMNS, Solver

_FIRST_SIZES = 30
_TILE_ROWS = 4096


@dataclass(frozen=True)
class Choice:
    """The number of added columns, and the evidence, with an entry for each number tried."""

    added: int
    results: dict[str, Any]


def by_bic(solver: Solver, sample: Sample, most: int | None, verbose: bool) -> Choice:
    """Choose by ``n log(RSS / n) + k log n``, plus ``2 log C(p, k)`` on wide data."""
    n, problem = sample.observations, solver.problem
    p = len(problem.free)

    def charges(count: int) -> FloatArray:
        added = np.arange(count, dtype=np.float64)
        charged = (len(problem.keep) + added) * math.log(n)
        if sample.is_wide:
            charged += 2 * (gammaln(p + 1) - gammaln(added + 1) - gammaln(p - added + 1))
        return charged

    def bic(losses: FloatArray) -> FloatArray:
        fitness = np.log(np.maximum(losses, EPSILON)) + 2 * math.log(problem.unit)
        return n * fitness + charges(len(losses))

    def guessed(count: int) -> FloatArray:
        solver.guess(count, every_size=True)
        return bic(solver.losses)

    scores = _widening(guessed, sample, most, solver.stop)
    if not solver.is_finished:
        chosen, charged = int(scores.argmin()), charges(len(scores))
        # A larger size matters only if it could have the least BIC.
        enough = solver.losses[chosen] * np.exp(np.minimum(charged[chosen] - charged, 0) / n)
        enough[: len(enough) if p <= _FIRST_SIZES else chosen] = np.inf
        with progress("Proving", solver.most, verbose) as advance:
            solver.prove(chosen, enough.tolist(), advance)
            for _ in scores:  # The tree may find a better subset of another size.
                if (best := int(bic(solver.losses).argmin())) == chosen:
                    break
                solver.prove_up_to(chosen := best)
        scores = bic(solver.losses)
    return Choice(int(scores.argmin()), {"bic": scores, "least_bic": bic(solver.bounds)})


def by_cross_validation(
    solver: Solver,
    sample: Sample,
    most: int | None,
    verbose: bool,
    splits: list[Split],
    rule: str,
) -> Choice:
    """Choose by the held-out error of subsets that are selected afresh in each fold."""
    stop, results = solver.stop, dict[str, Any]()
    # Swaps nearly always find a fold's best subsets, so a fold proves only what is quick.
    rounds = 4 if len(solver.problem.free) <= FEW_COLUMNS else 1

    def held_out(count: int) -> FloatArray:
        cores = cluster_cores()
        # Half of the time that is left is for the fit to all rows.
        seconds = max(stop.deadline - time.perf_counter(), 0) / 2 / -(-len(splits) // (cores or 1))
        with progress("Cross-validating", len(splits), verbose and not cores) as advance:
            limits = stop.tol, rounds, seconds
            task = functools.partial(_fold, sample, count, limits, solver.restarts, advance)
            errors, proven = map(np.array, zip(*spread(task, splits, serial=True), strict=True))
        results.update(
            mean_mse=errors.mean(axis=0),
            standard_error=errors.std(axis=0) / math.sqrt(max(len(splits) - 1, 1)),
            folds_proven=proven.all(axis=0),
        )
        return np.maximum(results["mean_mse"], EPSILON * solver.problem.unit**2)

    scores = _widening(held_out, sample, most, stop)
    allowed = scores.min() * (1 + 1e-10)
    if rule == "1se":
        allowed += results["standard_error"][scores.argmin()]
    return Choice(int(np.argmax(scores <= allowed)), results)


def _fold(
    sample: Sample,
    count: int,
    limits: tuple[float, int, float],
    restarts: int | None,
    advance: Advance,
    split: Split,
) -> tuple[FloatArray, list[bool]]:
    """Return one fold's held-out error at each size up to ``count``, and which are proven."""
    stop, trained = StoppingRule(*limits), sample.training(split)
    fold = Solver(Problem(trained, stop.tol), stop, restarts)
    fold.guess(count, every_size=True)
    fold.prove_up_to(fold.most)
    models, errors = (
        (fold.fits.columns, *fold.problem.in_user_units(fold.fits)),
        np.zeros(fold.most + 1),
    )
    for top in range(0, len(split.test), _TILE_ROWS):
        rows = split.test[top : top + _TILE_ROWS]
        errors += sample.weights[rows] @ trained.squared_errors(rows, *models)
    reached = np.minimum(np.arange(count + 1), fold.most)
    advance(1)
    proven = [fold.is_proven(added) for added in reached.tolist()]
    return (errors / sample.weights[split.test].sum())[reached], proven


def _widening(
    score: Callable[[int], FloatArray], sample: Sample, most: int | None, stop: StoppingRule
) -> FloatArray:
    """Score up to ``most`` added columns, or by default more while the best is near the end."""
    if most is not None:
        return score(min(most, sample.most_added))
    n, p = sample.observations, sample.X.shape[1]
    # Nearer to an exact fit, chance alone explains the target.
    limit = max(int(n / math.log(p + 2)), 1) if sample.is_wide else int(n) - 2 - len(sample.keep)
    limit = max(min(limit, sample.most_added), 0)
    scores = score(count := min(limit, _FIRST_SIZES))
    while count < limit and scores.argmin() > 0.8 * count and not stop.out_of_time():
        scores = score(count := min(limit, 2 * count))
    return scores
