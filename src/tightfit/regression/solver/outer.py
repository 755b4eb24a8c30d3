"""The outer loop: solve a few alphas on a working set, then certify them on all columns."""

import time
from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.lanes import LANES
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression.problem import Problem
from tightfit.regression.solver.inner import InnerSolver
from tightfit.regression.solver.start import Start
from tightfit.regression.solver.working_set import WorkingSet

import os
_STRIDE = float(os.environ.get("STRIDE", 0.45))  # How far alpha may fall on one working set.
_DEEPEST = 1e-4  # Below this share of the largest alpha, stepping down no longer helps.
_PATIENCE = 4  # Failures at one alpha that no missed column explains.
LOG = []

@dataclass(frozen=True)
class Solution:
    """One row of coefficients and one certificate per alpha. Other columns are zero throughout."""

    columns: IndexArray
    coefs: FloatArray
    certificates: list[Certificate]


def solve(
    problem: Problem, alphas: FloatArray, start: Start, stop: StoppingRule, advance: Advance = ignore
) -> Solution:
    """Minimise the problem at each of the alphas, which do not increase."""
    working, inner = WorkingSet(problem), InnerSolver(problem, start.coef, stop)
    record = _Record(len(alphas))
    trail = [(start.alpha, start.correlations)]  # Solved alphas, the latest last.
    failed: list[tuple[float, FloatArray]] = []
    by_rows = False
    while len(pending := record.pending()):
        steps, levels = _next_steps(problem, alphas, pending, trail[-1][0], start.alpha, working, by_rows)
        if not stop.out_of_time():
            working.choose(inner.held(), [*failed, trail[-1], _extrapolate(trail, levels[-1])])
        elif not len(working.columns):
            working.choose(inner.held(), trail)
        coefs = inner.solve(working.model(inner.coef, trail[-1][1]), working.columns, levels)

        # The working set may have missed a column, so the certificate uses all of them.
        used = coefs.any(axis=0)
        columns, coefs = working.columns[used], np.ascontiguousarray(coefs[:, used])
        evaluation = problem.loss.evaluate(columns, coefs, by_rows)
        scores = problem.score(alphas[steps], columns, coefs, evaluation, stop.tol)
        unproven = record.add(steps, columns, coefs, scores, stop)

        solved = list(zip(levels, evaluation.correlations, strict=True))
        trail = [trail[-1], *solved][-LANES:]
        failed = [solved[i] for i in unproven if levels[i] == alphas[steps[i]]]
        missed = [working.misses(*step) for step in failed]
        LOG.append((len(steps), len(working.columns), len(columns), len(unproven), sum(missed)))
        working.widen(any(missed))
        if not all(missed):
            by_rows = True
            inner.try_harder()
            record.blame([steps[i] for i, miss in zip(unproven, missed, strict=True) if not miss])
        advance(len(pending) - len(record.pending()))
    return record.solution()


def _next_steps(problem, alphas, pending, reached, largest, working, by_rows):
    data = problem.data
    room = 1_000_000 // (data.n_columns + (data.rows.n_rows if by_rows or not data.has_gram else 0))
    if working.is_whole:
        steps = pending[: max(room, 2 * LANES)]
        return steps, alphas[steps]
    furthest = reached * _STRIDE
    if alphas[pending[0]] < furthest and furthest > _DEEPEST * largest:
        return pending[:1], np.array([furthest])
    steps = pending[: int(os.environ.get("BATCH", 16))]
    steps = steps[: max(np.count_nonzero(alphas[steps] >= furthest), 1)]
    return steps, alphas[steps]


def _extrapolate(trail: list[tuple[float, FloatArray]], alpha: float) -> tuple[float, FloatArray]:
    """Guess the correlations at ``alpha``. They are linear in it while the support holds."""
    (earlier, before), (later, now) = trail[0], trail[-1]
    if not alpha < later < earlier:
        return alpha, now
    return alpha, now + (now - before) * min((later - alpha) / (earlier - later), 4.0)


class _Record:
    """The latest answer for each alpha, and whether it is final."""

    def __init__(self, count: int) -> None:
        self._open = np.ones(count, bool)
        self._failures = np.zeros(count, int)
        self._batches: list[tuple[IndexArray, IndexArray, FloatArray]] = []
        self._certificates: dict[int, Certificate] = {}
        self._clock = time.perf_counter()

    def pending(self) -> IndexArray:
        return self._open.nonzero()[0]

    def add(self, steps, columns, coefs, scores, stop) -> list[int]:
        """Store a batch. Return the places in it of the steps that must be solved again."""
        self._batches.append((steps, columns, coefs))
        now, late = time.perf_counter(), stop.out_of_time()
        share, self._clock = (now - self._clock) / len(steps), now
        unproven = []
        rows = zip(steps.tolist(), scores.objectives.tolist(), scores.bounds.tolist(), scores.sizes.tolist(), strict=True)
        for place, (step, *numbers) in enumerate(rows):
            last = self._certificates.get(step)
            iterations, seconds = (last.iterations + 1, last.seconds + share) if last else (1, share)
            certificate = self._certificates[step] = stop.assess(*numbers, iterations, seconds)
            if certificate.status is Status.OPTIMAL or late or iterations >= stop.max_iter:
                self._open[step] = False
            else:
                unproven.append(place)
        return unproven

    def blame(self, steps: list[int]) -> None:
        """Count a failure that only rounding explains. A step with too many is given up."""
        self._failures[steps] += 1
        self._open &= self._failures <= _PATIENCE

    def solution(self) -> Solution:
        certificates = [self._certificates[step] for step in range(len(self._open))]
        if len(self._batches) == 1:
            return Solution(*self._batches[0][1:], certificates)
        columns = np.unique(np.concatenate([batch[1] for batch in self._batches]))
        coefs = np.zeros((len(certificates), len(columns)))
        for steps, used, values in self._batches:
            coefs[steps] = 0.0
            coefs[np.ix_(steps, np.searchsorted(columns, used))] = values
        return Solution(columns, coefs, certificates)
