"""The way along a path: its first model, the steps between far alphas, and an unpenalised end."""

import math
from collections.abc import Callable

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Status
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.penalties.base import clip
from tightfit.regression.problem import Problem
from tightfit.regression.solver.choice import is_unbounded
from tightfit.regression.solver.newton.maximum import maximise
from tightfit.regression.solver.newton.separation import separation
from tightfit.regression.solver.outer import solve
from tightfit.regression.solver.record import Solution
from tightfit.regression.solver.start import Start, start_at

_LONGEST_FALL = 0.85  # Between the alphas that lead the way under a nonconvex penalty.
_MOST_LEADING = 200


def solve_path(
    problem: Problem,
    alphas: FloatArray,
    start: Callable[[], Start],
    stop: StoppingRule,
    advance: Advance = ignore,
) -> Solution:
    """Solve at each of the alphas, which do not increase. ``start`` is called if needed."""
    positive = int(np.count_nonzero(alphas))
    if not positive:
        solution = _unpenalised(problem, clip(problem.penalty, problem.loss.origin), stop)
        advance(len(alphas))
        return solution.only(np.zeros(len(alphas), np.intp))
    if problem.penalty.is_convex:
        solution = solve(problem, alphas[:positive], start(), stop, advance)
    else:
        solution = _led(problem, alphas[:positive], start(), stop, advance)
    if positive == len(alphas) or solution.ended_by:
        return solution
    return solution.followed_by(solve_path(problem, alphas[positive:], start, stop, advance))


def null_start(problem: Problem) -> Start:
    """Begin at the best model in which only the unpenalised variables move."""
    penalty, loss = problem.penalty, problem.loss
    coef = clip(penalty, loss.origin)
    free = (penalty.l1 == 0) & (penalty.l2 == 0) & (penalty.lower < penalty.upper)
    if free.sum() > len(loss.intercepts) * loss.data.centered or (
        free.any() and loss.data.rows.has_offsets
    ):
        lower, upper = np.where(free, penalty.lower, coef), np.where(free, penalty.upper, coef)
        null = Problem(loss, problem.entry._replace(lower=lower, upper=upper))
        solution = _unpenalised(null, coef, StoppingRule(tol=1e-12))
        coef[solution.variables] = solution.coefs[0]
    return start_at(problem, coef)


def _unpenalised(problem: Problem, coef: FloatArray, stop: StoppingRule) -> Solution:
    problem = Problem(problem.loss, problem.entry)  # At an alpha of 0, nothing is curved.
    loss, (_, _, lower, upper) = problem.loss, problem.entry
    if isinstance(loss, Likelihood) and is_unbounded(problem):
        return maximise(loss, np.flatnonzero(lower < upper), stop)
    solution = solve(problem, np.zeros(1), start_at(problem, coef), stop)
    if isinstance(loss, Likelihood):
        proof = solution.certificates[0]
        # Where the loss vanishes, the gap closes although the coefficients run away.
        if proof.status is Status.STOPPED or proof.bound <= 0:
            moving = np.flatnonzero(np.isinf(lower) | np.isinf(upper))
            signs = np.isfinite(lower[moving]) * 1.0 - np.isfinite(upper[moving])
            if not stop.out_of_time() and (error := separation(loss, moving, signs)):
                raise error
    return solution


def _led(
    problem: Problem, alphas: FloatArray, start: Start, stop: StoppingRule, advance: Advance
) -> Solution:
    """Reach each alpha by short steps, since a long one can land in a poor valley."""
    levels, places, above = [], [], start.alpha
    for alpha in alphas.tolist():
        if alpha < above * _LONGEST_FALL:
            count = min(math.ceil(math.log(alpha / above, _LONGEST_FALL)), _MOST_LEADING)
            levels += np.geomspace(above, alpha, count + 1)[1:-1].tolist()
        places.append(len(levels))
        levels.append(alpha)
        above = min(above, alpha)
    leading = set(range(len(levels))) - set(places)
    solution = solve(
        problem, np.array(levels), start, stop, ignore if leading else advance, leading
    )
    advance(len(alphas) if leading else 0)
    return solution.only(np.array(places))
