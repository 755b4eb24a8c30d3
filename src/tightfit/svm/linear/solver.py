"""The outer loop of a linear machine: choose a method by the shape, and certify its answers."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tightfit.core.certificate import Certificate
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge
from tightfit.svm.linear import descent, few, newton
from tightfit.svm.linear.problem import Candidate, Plane, Problem, Round
from tightfit.svm.linear.smoothed import Summed
from tightfit.svm.linear.systems import FEW_COLUMNS

_FINEST = 1e-13
_PATIENCE = 4


class Solution(NamedTuple):
    """A solved problem."""

    plane: Plane
    certificate: Certificate


def solve(
    problem: Problem | Summed, stop: StoppingRule, start: Plane | None = None, exact: bool = False
) -> Solution:
    """Solve from zero or from an answer. ``exact`` makes the weights agree with the dual point."""
    began, small = time.perf_counter(), isinstance(problem, Problem) and problem.size <= hinge.SMALL
    aim = min(stop.tol, _FINEST) if small else stop.tol
    best: Candidate | None = None
    iteration, idle, least = 1, 0, np.inf
    if start is not None:
        assert isinstance(problem, Problem)
        start = Plane(start.weights, _clipped(problem, start))
        best = problem.score(start)
    elif isinstance(problem, Problem) and few.suits(problem):
        best = problem.score(few.answer(problem, stop))
    enough = max(aim, min(stop.tol, 1e-10))
    if best is None or best.gap > (enough if start is None else stop.tol):
        answers = _rounds(problem, stop, start, aim, exact or small)
        for iteration, (plane, estimate, shortfalls) in enumerate(answers, 1):
            # Far from the optimum a round may stall while the method stiffens.
            stalled = not estimate < 0.9 * least and (least < 1e-6 or iteration > 60)
            idle, least = idle + 1 if stalled or estimate <= aim else 0, min(least, estimate)
            ended = idle == _PATIENCE or iteration >= stop.max_iter or stop.out_of_time()
            if estimate <= max(aim, 1e-9) or idle or ended:
                found = problem.score(plane, shortfalls)
                best = found if best is None or found.gap < best.gap else best
                if best.gap <= enough or ended:
                    break
    assert best is not None
    work = iteration, time.perf_counter() - began
    return Solution(best.plane, stop.assess(best.objective, best.bound, best.objective, *work))


def _clipped(problem: Problem, plane: Plane) -> np.ndarray:
    return problem.signs * (problem.signs * plane.coef).clip(0, problem.limits)


def _rounds(
    problem: Problem | Summed, stop: StoppingRule, start: Plane | None, aim: float, exact: bool
) -> Iterator[Round]:
    """Coordinate descent is best on many columns, unless they are ill-conditioned.

    It visits the rows one by one, so it needs them in memory.
    """
    tall = problem.width <= FEW_COLUMNS and 4 * problem.width < problem.size
    if isinstance(problem, Problem) and not (tall or problem.width <= 100):
        for found in descent.rounds(problem, stop, start, aim):
            yield found
            start = found.plane if found.estimate < 0.5 else None
    yield from newton.rounds(problem, stop, start, exact)
