"""A hinge on few rows, solved as a kernel machine on their inner products."""

import numpy as np

from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge, points
from tightfit.svm.dual.block import Block, Part
from tightfit.svm.linear.problem import Plane, Problem


def suits(problem: Problem) -> bool:
    """Say whether this is faster than Newton's method. Its steps on pairs need an intercept."""
    return problem.size <= hinge.SMALL and bool(problem.design.one) and not problem.squared


def answer(problem: Problem, stop: StoppingRule) -> Plane:
    """Return the optimum, unless the columns' scales differ much. Scoring finds its intercept."""
    rows = problem.design.X[problem.rows].astype(np.float64, copy=False)
    upper = problem.costs * (problem.signs > 0)
    part = Part(np.zeros(problem.size), problem.signs.copy(), upper - problem.costs, upper)
    Block(points.plain(points.dense(rows @ rows.T))).solve(part, 1e-13, stop)
    return Plane(problem.design.combine(problem.rows, part.coef), part.coef)
