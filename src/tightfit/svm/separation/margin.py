"""The widest slab between the classes, by adding the rows that fall inside it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.piecewise import generation
from tightfit.core.piecewise.conic import Conic
from tightfit.core.piecewise.polyhedron import FREE, Polyhedron
from tightfit.core.piecewise.program import Answer, Program
from tightfit.core.stopping import StoppingRule
from tightfit.svm.separation.bowl import Bowl
from tightfit.svm.separation.curved import Curved
from tightfit.svm.separation.problem import Problem


def rounds(problem: Problem, stop: StoppingRule) -> Iterator[Answer]:
    """Yield answers for ever more rows, or raise ``InfeasibleError`` with multipliers as proof."""
    if problem.bowl is not None and (answer := _from_nearest_rows(problem, problem.bowl, stop)):
        return iter([answer])
    slab = _Slab(problem, stop) if problem.bowl is None else _Shell(problem, problem.bowl, stop)
    return generation.rounds(slab, np.zeros(problem.design.width))


def _from_nearest_rows(problem: Problem, bowl: Bowl, stop: StoppingRule) -> Answer | None:
    """Return the ellipsoid of the rows nearest to the widest quadric, if it clears the others.

    That quadric needs no conic program, and so costs less than one round of adding rows.
    """
    count, height = 200 + 3 * problem.design.width, problem.design.height
    if height <= 2 * count:
        return None
    try:
        *_, quadric = rounds(replace(problem, bowl=None), stop)
        rows = np.argpartition(problem.signs * problem.design.times(quadric.theta), count)[:count]
        answer = _Shell(problem, bowl, stop).restrict(rows, problem.signs[rows])
    except InfeasibleError:  # The rounds find a proof that is for an ellipsoid.
        return None
    slack = problem.slack(answer.theta)
    if not answer.bound > 0 or slack.max() > slack[rows].max():
        return None
    dual = np.zeros(height)
    dual[rows] = problem.signs[rows] * answer.dual
    return replace(answer, dual=dual)


def fitted_between(problem: Problem, theta: FloatArray) -> FloatArray:
    """Shift and scale a function so that the classes just clear its slab, if it separates them."""
    if problem.bowl is None:
        return _scaled(problem, theta)
    options = _scaled(problem, theta), _scaled(problem, problem.bowl.deepened(theta))
    return min(options, key=replace(problem, goal="margin").objective)


def _scaled(problem: Problem, theta: FloatArray) -> FloatArray:
    scores = problem.design.times(theta)
    low, high = scores[problem.signs < 0].max(), scores[problem.signs > 0].min()
    half = (high - low) / 2
    least = half if problem.bowl is None else min(half, problem.bowl.curvature(theta))
    if not least > 0:
        return theta
    theta = np.append(theta[:-1], theta[-1] - (low + high) / 2) / least
    return theta * (max((1 + problem.rounding(theta)) * least / half, 1.0) + 1e-14)


class _Rows:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def shortfalls(self, theta: FloatArray) -> FloatArray:
        return self.problem.signs * self.problem.slack(theta)

    def written_out(self, rows: IndexArray, sides: FloatArray) -> FloatArray:
        return self.problem.design.take_dense(rows) * sides[:, None]


class _Slab(_Rows):
    """The point nearest to 0 in the user's norm, in which the intercept is free."""

    def __init__(self, problem: Problem, stop: StoppingRule) -> None:
        super().__init__(problem)
        lengths = np.append(1 / problem.units, FREE / problem.units.min())
        self.polyhedron = Polyhedron(np.zeros(len(lengths)), np.diag(lengths), stop)

    def restrict(self, rows: IndexArray, sides: FloatArray) -> Answer:
        found = self.polyhedron.restrict(self.written_out(rows, sides), np.ones(len(rows)))
        # These multipliers are for half the squared norm.
        return replace(found, dual=found.dual / (self.problem.norm(found.theta) or 1.0))


class _Shell(_Rows):
    """A conic program for each set of rows."""

    def __init__(self, problem: Problem, bowl: Bowl, stop: StoppingRule) -> None:
        super().__init__(problem)
        self.bowl, self.stop, self.theta = bowl, stop, bowl.start
        self.G = np.empty((0, len(bowl.start)))

    def restrict(self, rows: IndexArray, sides: FloatArray) -> Answer:
        self.G = np.vstack([self.G, self.written_out(rows, sides)])
        ones = np.ones(len(self.G))
        hard = Program(self.G, ones, 0 * ones, np.inf * ones)
        answer = Curved(self.problem, self.bowl, self.stop)(hard, self.theta)
        if answer.bound > 0 or not answer.finished:
            self.theta = answer.theta
            return answer
        # The least slack under any concave function is positive just when no ellipsoid will do.
        concave = Conic(lambda theta: (0.0, [self.bowl.constraint(theta, 0.0)]), StoppingRule())
        overlap = concave(Program(self.G, ones, 0 * ones, ones), 0 * self.theta)
        if overlap.bound >= 1:
            raise InfeasibleError("No ellipsoid separates the classes.", overlap.dual)
        return answer
