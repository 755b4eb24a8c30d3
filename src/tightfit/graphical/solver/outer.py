"""Solve one problem: start, sweep, certify, stop."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.linear_algebra import Compressed
from tightfit.graphical.problem import Problem, Score
from tightfit.graphical.solver.ascent import Ascent
from tightfit.graphical.solver.pace import Pace
from tightfit.graphical.solver.start import Warm, cold_start, warm_start


@dataclass(frozen=True)
class Answer:
    """A positive definite precision matrix, the dual matrix, and what the two prove."""

    precision: Compressed
    W: FloatArray
    score: Score
    sweeps: int


def ascend(
    problem: Problem,
    components: IndexArray,
    warm: Warm | None,
    aim: float,
    stop: StoppingRule,
    advance: Advance,
) -> Answer:
    """Sweep until the gap is within ``stop.tol``, and look no sooner than it should be ``aim``.

    Progress counts up to the number of variables.
    """
    if problem.penalty.is_free():
        return _invert(problem, cold_start(problem, components, stop).dual.W)
    if warm is None:
        ascent = cold_start(problem, components, stop)
    else:
        ascent = warm_start(problem, components, warm)
    d, pace, sweeps, shown = len(problem.S), Pace(aim, bold=True), 0, 0
    while sweeps < stop.max_iter and not stop.out_of_time() and not pace.stalled:
        pace.record(ascent.sweep(pace.accuracy, pace.overshoot, stop))
        sweeps += 1
        if sweeps == 1 and warm is None:  # What was hard from nothing may be easy from here.
            ascent.dual.hard[:] = False
        if advance is not ignore:
            advance((done := int(d * pace.share_done)) - shown)
            shown = done
        if pace.is_due:
            precision = ascent.precision()
            score = problem.score(precision, ascent.dual.W, stop.tol * d)
            if score.objective - score.bound <= stop.tol * d:
                advance(d - shown)
                return Answer(precision, ascent.dual.W, score, sweeps)
            pace.missed((score.objective - score.bound) / d)
        if pace.diverged and pace.bold:
            # Loose or long steps lost definiteness. Exact steps of plain length cannot.
            del ascent
            ascent, pace = (
                cold_start(problem, components, stop, careful=True),
                Pace(aim, bold=False),
            )
    return Answer(*_salvage(problem, components, ascent, stop), sweeps)


def _invert(problem: Problem, W: FloatArray) -> Answer:
    """Without a penalty, the answer is the inverse."""
    inverse = linalg.cho_solve(linalg.cho_factor(W), np.eye(len(W)), overwrite_b=True)
    precision = Compressed.of_dense((inverse + inverse.T) / 2)
    return Answer(precision, W, problem.score(precision, W), 1)


def _salvage(
    problem: Problem, components: IndexArray, ascent: Ascent, stop: StoppingRule
) -> tuple[Compressed, FloatArray, Score]:
    """Make the best valid pair of an ascent that ended early, when either may be indefinite."""
    found, W, d = ascent.precision(), ascent.dual.W, len(problem.S)
    best = Compressed(np.arange(d + 1), np.arange(d), 1 / problem.variances)
    diagonal = found.rows() == found.indices
    for shrink in (1.0, 0.99, 0.9, 0.5):
        shrunk = found._replace(values=np.where(diagonal, 1.0, shrink) * found.values)
        if math.isfinite(objective := problem.objective(shrunk)):
            best = shrunk if objective < problem.objective(best) else best
            break
    if not math.isfinite((score := problem.score(best, W)).bound):
        W = cold_start(problem, components, stop).dual.W
        score = problem.score(best, W)
    return best, W, score
