"""Solve a separation problem, and certify the answer on all of its rows and columns."""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.piecewise.polyhedron import WIDEST
from tightfit.core.piecewise.program import Answer, last_round
from tightfit.core.stopping import StoppingRule
from tightfit.svm.separation import margin, row_space, slack
from tightfit.svm.separation.problem import Problem

_FEW_COLUMNS = 500


@dataclass(frozen=True)
class Solution:
    """The certificate's ``dual`` has the size of each row's multiplier."""

    coef: FloatArray
    intercept: float
    theta: FloatArray
    certificate: Certificate


def solve(problem: Problem, stop: StoppingRule, verbose: bool = False) -> Solution:
    """Minimise. The proof of an ``InfeasibleError`` is the weights of a point in both hulls."""
    began, design = time.perf_counter(), problem.design
    n, p = design.height, design.width - 1
    if min(n, p) > WIDEST:
        raise InputError(
            f"Separator takes up to {WIDEST:,} rows or up to {WIDEST:,} lifted columns, and this "
            f"has {n:,} by {p:,}. Use LinearSVC."
        )
    working, back = problem, lambda theta: theta
    if p > max(n, _FEW_COLUMNS) and problem.bowl is None:
        working, back = row_space.reduce(problem)
    if problem.goal == "margin":
        try:
            answer, count = last_round(margin.rounds(working, stop), stop, verbose)
        except InfeasibleError as error:
            raise InfeasibleError(str(error), _common_point(problem, error.proof)) from None
        theta = margin.fitted_between(problem, back(answer.theta))
    elif (found := _without_slack(working, stop)) is not None:
        answer, count = found, 1
        theta = margin.fitted_between(problem, back(answer.theta)) * (1 + 1e-10)
    else:
        answer, count = last_round(slack.rounds(working, stop), stop, verbose)
        theta = _tidied(problem, back(answer.theta))
    coef, intercept = design.to_user(theta)
    theta = design.from_user(coef, intercept)
    objective, (bound, dual) = problem.objective(theta), (answer.bound, np.abs(answer.dual))
    if problem.bowl is None:
        bound, dual = problem.bound(answer.dual, theta)
    # The floor is the rounding of the slack, so that a total of 0 can be proven.
    floor = 1e-10 * problem.costs.sum() if problem.goal == "slack" else 0.0
    size = max(objective, floor) if objective < math.inf else 1.0
    seconds = time.perf_counter() - began
    certificate = stop.assess(objective, min(bound, objective), float(size), count, seconds)
    return Solution(coef, intercept, theta, replace(certificate, dual=dual))


def _without_slack(problem: Problem, stop: StoppingRule) -> Answer | None:
    """Return the widest slab, if there is one and no slack could improve on it."""
    try:
        for answer in margin.rounds(problem, stop):
            too_dear = problem.goal == "tradeoff" and (np.abs(answer.dual) > problem.costs).any()
            if too_dear or stop.out_of_time():
                return None
    except InfeasibleError:
        return None
    if problem.slack(margin.fitted_between(problem, answer.theta)).any():
        return None
    return answer if problem.goal == "tradeoff" else Answer(answer.theta, 0 * answer.dual, 0.0)


def _tidied(problem: Problem, theta: FloatArray) -> FloatArray:
    """Meet an ellipsoid's condition exactly, or make exact a function that is all but constant."""
    if problem.bowl is not None:
        stretched = theta / np.clip(problem.bowl.curvature(theta), 0.5, 1.0) * (1 + 1e-12)
        return min(stretched, problem.bowl.deepened(theta), key=problem.objective)
    constant = problem.constant()
    return (
        constant if problem.objective(constant) <= problem.objective(theta) * (1 + 1e-12) else theta
    )


def _common_point(problem: Problem, u: FloatArray) -> FloatArray:
    """Return weights under which the classes have one mean, checked on the full columns."""
    weights, columns = problem.hull_weights(u), problem.bowl.columns if problem.bowl else None
    if (
        weights is None
        or np.abs(problem.design.combine(problem.signs * weights))[:columns].max() > 1e-7
    ):
        raise InputError(
            "float64 cannot tell whether these classes can be separated, since the columns' "
            "scales differ too much. Pass standardize=True."
        )
    return weights
