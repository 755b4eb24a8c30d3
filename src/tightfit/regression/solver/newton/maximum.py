"""The unpenalised fit: Newton's method, until the estimate is proven to exist or not to."""

import functools
import time

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import MOST_ENTRIES, Whitener, whiten_gram
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses import hessian
from tightfit.regression.losses.likelihood import LONGEST_MOVE, Expansion, Likelihood
from tightfit.regression.losses.remembered import Remembered
from tightfit.regression.solver.newton.restriction import Restriction
from tightfit.regression.solver.newton.separation import separation
from tightfit.regression.solver.record import Solution

DECREMENT = 1e-10  # Of the summed loss, squared: far below a standard error.
CHEAP = 100_000  # On so few values a single fit may as well go on to the last digits.
_ROWS_PER_VARIABLE = 400  # In a subsample whose Hessian is good to about a tenth.
_NEAR = 0.01  # The decrement, as a share of the loss, from which an old Hessian will do.
_MOST_STEPS = 100
_POLISHED = 1e-10  # The share of the decrement that such a fit goes on to.


def maximise(loss: Likelihood, variables: IndexArray, stop: StoppingRule) -> Solution:
    """Minimise the loss over some sorted variables, or raise ``SeparationError``."""
    check_size(len(variables))
    began, data = time.perf_counter(), loss.data
    floor = EPSILON * loss.null_loss
    goal = DECREMENT / max(data.total_weight, data.rows.n_rows)
    fine = goal * (_POLISHED if data.rows.n_values < CHEAP else 1.0)
    coef = _approach(loss, variables, goal if data.rows.is_partitioned else fine, stop)
    at, white = _expand(loss, variables, coef)
    steps, bound, searched, before = 0, 0.0, False, np.inf
    polish, wary = fine < goal, False
    safe: tuple[FloatArray, Expansion, Whitener | None] | None = None
    while True:
        step = white.solve(at.correlations) if white else np.zeros(len(coef))
        decrement = max(float(step @ at.correlations), 0.0)
        stalled = before / 4 <= decrement <= 64 * EPSILON * (at.loss + floor)
        settled = stalled or decrement <= min(goal, stop.tol * max(at.loss, floor))
        # A loss this small fits every row, which classes can only do by being separated.
        settled |= decrement <= goal and at.loss <= 1e-6 * loss.null_loss and not searched
        last = steps >= min(stop.max_iter, _MOST_STEPS) or stop.out_of_time()
        if settled or last:
            exists = white is not None and _longest_move(loss, variables, step) <= LONGEST_MOVE
            bound = max(at.loss - decrement, 0.0) if exists else 0.0
            suspect = not (exists or searched) and (settled or steps >= _MOST_STEPS)
            if suspect and (error := separation(loss, variables)):
                raise error
            searched = True
            if white is None and safe and not (last or wary):  # A long step left the curved region.
                (coef, at, white), wary = safe, True
                continue
            proven = exists and (stalled or at.loss - bound <= stop.tol * max(at.loss, floor))
            if last or white is None or stalled or (proven and not (polish and decrement > fine)):
                break
            polish &= not proven
        safe = coef, at, white
        coef, at, white = _search_line(loss, variables, coef, step, at, wary)
        steps, before = steps + 1, decrement
    data.memo["maximum"] = white  # Inference needs the same Hessian.
    seconds = time.perf_counter() - began
    certificate = stop.assess(at.loss, bound, max(at.loss, floor), max(steps, 1), seconds)
    centred = _centred(loss, variables, coef)
    return Solution(variables, centred[None], [certificate])


def check_size(count: int) -> None:
    """Refuse more unpenalised variables than can be decomposed."""
    if count**2 > MOST_ENTRIES:
        raise InputError(
            f"The fit has {count:,} unpenalised coefficients, and the limit is "
            f"{int(MOST_ENTRIES**0.5):,}. Add a penalty."
        )


def _expand(
    loss: Likelihood, variables: IndexArray, coef: FloatArray
) -> tuple[Expansion, Whitener | None]:
    found = hessian.whiten(loss.data, variables, functools.partial(loss.expand, variables, coef))
    return (loss.expand(variables, coef), None) if found is None else found[::-1]


def _search_line(
    loss: Likelihood,
    variables: IndexArray,
    coef: FloatArray,
    step: FloatArray,
    at: Expansion,
    wary: bool = False,
) -> tuple[FloatArray, Expansion, Whitener | None]:
    """Return the first of ever shorter steps that does not raise the loss, with its Hessian.

    If ``wary``, that Hessian must have no flat direction.
    """
    slack = 1e-12 * at.loss + 1e-16 * loss.null_loss
    # A short step is all but sure, and on few values a vain Hessian costs little.
    rows = loss.data.rows
    sure = 10.0 if not rows.is_partitioned and rows.n_values < CHEAP else 1e-4
    near = step @ at.correlations < sure * at.curvature and np.abs(step).sum() < 30
    for halvings in range(60):
        trial = coef + step / 2**halvings
        if (near and not halvings) or loss.expand(variables, trial).loss <= at.loss + slack:
            there, white = _expand(loss, variables, trial)
            if there.loss <= at.loss + slack and (white or not wary):
                return trial, there, white
    return coef, *_expand(loss, variables, coef)


def _approach(
    loss: Likelihood, variables: IndexArray, goal: float, stop: StoppingRule
) -> FloatArray:
    """Come near the maximum with a few Hessians, which are a subsample's if that will do."""
    data, origin = loss.data, loss.origin[variables]
    if isinstance(loss, Remembered):
        return origin if stop.max_iter < _MOST_STEPS else _roughly(loss, variables, goal, stop)
    stride = data.rows.n_rows // max(_ROWS_PER_VARIABLE * len(variables), 5000)
    in_one_kernel = data.centered or not data.rows.is_sparse
    if stop.max_iter < _MOST_STEPS or data.rows.is_partitioned or not in_one_kernel:
        return origin
    rows = (stride >= 3 and data.rows.thinned(stride)) or data.rows
    sample = loss if rows is data.rows else Likelihood(data.over(rows), loss.family)
    sample.null_loss, coef = loss.null_loss, origin
    at, white = _expand(sample, variables, coef)
    # A subsample's own maximum is off by about one standard error in each variable.
    near = len(variables) / rows.n_rows if sample is not loss else _NEAR
    for _ in range(12):
        if white is None or stop.out_of_time():
            return origin
        step = white.solve(at.correlations)
        if step @ at.correlations < near * min(at.loss, 1.0):
            break
        coef, at, white = _search_line(sample, variables, coef, step, at)
    else:
        return origin

    # BFGS from the last Hessian. Each pass gains a digit or more, or Newton takes over.
    assert white is not None
    inverse, coef = white.matrix.T @ white.matrix, coef + step
    whole = Restriction(loss, variables, copy=False)
    here, before = whole.at(coef), np.inf
    if not here.loss <= (at.loss if sample is loss else loss.null_loss):
        return origin
    while not stop.out_of_time():
        step = inverse @ here.correlations
        decrement = float(step @ here.correlations)
        if not 0 < decrement < before / 10:
            break
        if decrement * min(decrement / before, 0.01) < goal / 4 and before < np.inf:
            return coef + step
        there = whole.at(coef + step)
        change = here.correlations - there.correlations
        if not (there.loss <= here.loss * (1 + 1e-12) and (bend := change @ step) > 0):
            break
        keep = np.eye(len(step)) - np.outer(step, change) / bend
        inverse = keep @ inverse @ keep.T + np.outer(step, step) / bend
        coef, here, before = coef + step, there, decrement
    return coef


def _roughly(
    loss: Remembered, variables: IndexArray, goal: float, stop: StoppingRule
) -> FloatArray:
    """Take rough Newton steps while they go well, until the decrement will be under the goal."""
    coef, before, foreseen = loss.origin[variables], np.inf, 1.0
    at, places = loss.roughly(variables, coef), hessian.identified(loss.data, variables)
    while (error := loss.error(variables, coef)) and not stop.out_of_time():
        if (white := whiten_gram(at.hessian[np.ix_(places, places)])) is None:
            break
        step = np.zeros(len(coef))
        step[places] = white.solve(at.correlations[places])
        if not goal < (decrement := float(step @ at.correlations)) < 0.7 * before:
            break
        # The last step shows how far to believe the Hessian's expected error.
        if decrement * error * max(decrement / before / foreseen, 1.0) < goal / 2:
            return coef + step
        for halvings in range(4):
            trial = coef + step / 2**halvings
            if (there := loss.roughly(variables, trial)).loss <= at.loss * (1 + 1e-12):
                break
        else:
            break
        coef, at, before, foreseen = trial, there, np.inf if halvings else decrement, error
    return coef


def _longest_move(loss: Likelihood, variables: IndexArray, step: FloatArray) -> float:
    """Bound how far a step moves any row's predictor."""
    data = loss.data
    lightest = data.rows.lightest()
    # No value of a column exceeds the root of the total weight over that of its row.
    if (rough := np.abs(step).sum() * np.sqrt(data.weight / lightest)) <= LONGEST_MOVE:
        return float(rough)

    def of_block(block: Block) -> list[float]:
        moves = loss.predictors(block, variables, step[None])[0][:, block.kept]
        return [np.abs(moves).max() if len(moves) == 1 else np.ptp(moves, axis=0).max()]

    return max(data.rows.sum(of_block))


def _centred(loss: Likelihood, variables: IndexArray, coef: FloatArray) -> FloatArray:
    """Make each column's coefficients total zero over the classes, which changes no probability."""
    if loss.n_outputs == 1:
        return coef
    columns = loss.columns[variables]
    return coef - np.bincount(columns, coef)[columns] / loss.n_outputs
