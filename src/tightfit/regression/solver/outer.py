"""The outer loop: solve a few alphas on a working set, then certify them on all variables."""

from collections.abc import Container

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression.problem import Problem
from tightfit.regression.solver.choice import inner_solver
from tightfit.regression.solver.inner import Inner
from tightfit.regression.solver.record import Record, Solution
from tightfit.regression.solver.saturation import first_saturated
from tightfit.regression.solver.start import Start
from tightfit.regression.solver.working_set import Outlook, WorkingSet

_BLUR = 1e-8  # The share by which a Gram matrix's rounding may blur an objective.
_STRIDE = 0.45  # How far alpha may fall on one working set.
_DEEPEST = 1e-4  # Below this share of the largest alpha, stepping down no longer helps.


def solve(
    problem: Problem,
    alphas: FloatArray,
    start: Start,
    stop: StoppingRule,
    advance: Advance = ignore,
    leading: Container[int] = (),
) -> Solution:
    """Minimise the problem at each of the alphas, which do not increase.

    The ``leading`` steps only show the way to others, so they are not pursued to full accuracy.
    """
    inner = inner_solver(problem, alphas, start, stop)
    working = WorkingSet(problem, Outlook(start.alpha, start.correlations), inner.takes_all)
    record = Record(len(alphas), stop, leading)
    by_rows = False
    while len(pending := record.pending()):
        steps = pending[: _batch_size(problem, working, inner, by_rows)]
        steps, levels = _within_reach(steps, alphas, working, start.alpha)
        chosen, roughly = working.choose(inner.held(), levels[-1]), levels[0] > alphas[steps[0]]
        coefs = inner.solve(chosen, working.latest.correlations, levels, roughly)

        # The working set may have missed a variable, so the certificate uses all of them.
        used = np.flatnonzero(coefs.any(axis=0))
        used = used[np.argsort(inner.variables[used])]
        variables, coefs = inner.variables[used], coefs.take(used, axis=1)
        evaluation = inner.evaluate(variables, coefs, by_rows)
        scores = problem.score(alphas[steps], variables, coefs, evaluation, stop.tol)
        blur = min(_BLUR, stop.tol / 100) * scores.sizes
        if not by_rows and (evaluation.loss_slop > blur).any():
            evaluation = problem.loss.evaluate(variables, coefs, by_rows := True)
            scores = problem.score(alphas[steps], variables, coefs, evaluation, stop.tol)
        unproven = record.add(steps, variables, coefs, scores)
        if end := first_saturated(problem, levels, variables, coefs, evaluation.losses):
            record.end_before(steps[end.place], end.error)

        failed = [i for i in unproven if levels[i] == alphas[steps[i]]]
        unexplained = working.learn(inner.variables, levels, evaluation.correlations, failed)
        if unexplained:
            failures = max(record.blame(steps[i]) for i in unexplained)
            inner.try_harder(afresh=failures > 2)
            by_rows = by_rows or not inner.descending or failures > 1  # Drop the Gram's margin.
        if stop.out_of_time():  # The last iterate answers for the rest, without another pass.
            for step in record.pending()[:, None]:
                scores = problem.score(
                    alphas[step], variables, coefs[-1:], evaluation.last(), stop.tol
                )
                record.add(step, variables, coefs[-1:], scores)
        advance(len(pending) - len(record.pending()))
        del evaluation  # On wide data it is the largest thing held.
    return record.solution()


def _batch_size(problem: Problem, working: WorkingSet, inner: Inner, by_rows: bool) -> int:
    """Return how many alphas share one certifying pass."""
    data = problem.data
    if working.is_whole:  # Only the memory of the pass limits it.
        per_step = data.n_columns + (data.rows.n_rows if by_rows or not data.has_gram else 0)
        return max(1_000_000 // (per_step * problem.loss.n_outputs), 16)
    # Small batches waste less on a missed column, which matters once solving is the larger cost.
    if not len(problem.loss.intercepts):
        return 8 if inner.descending else 12
    return 16


def _within_reach(
    steps: IndexArray, alphas: FloatArray, working: WorkingSet, largest: float
) -> tuple[IndexArray, FloatArray]:
    """Return the steps that one working set can foresee, and the alphas to solve for them.

    If even the first is too far, it is approached by way of a larger alpha.
    """
    furthest = working.latest.alpha * _STRIDE
    if working.is_whole or furthest <= _DEEPEST * largest:
        return steps, alphas[steps]
    if alphas[steps[0]] < furthest:
        return steps[:1], np.array(
            [max(min(furthest, working.uncrowded_alpha()), alphas[steps[0]])]
        )
    steps = steps[alphas[steps] >= furthest]
    return steps, alphas[steps]
