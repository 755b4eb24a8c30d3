"""Few rows with many dense columns, solved on as many columns as there are rows."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from tightfit.core.stopping import StoppingRule
from tightfit.svm.gram.matrices import products
from tightfit.svm.linear.design import Design
from tightfit.svm.linear.problem import Plane, Problem
from tightfit.svm.linear.solver import Solution, solve

_MOST_ROWS = 1500


def narrowed(design: Design) -> Design | None:
    """Return short rows with the same inner products, if finding them pays."""
    count = design.X.shape[0]
    if not design.points.dense or count > _MOST_ROWS or design.width < max(2 * count, 100):
        return None
    factor, order, rank, _ = lapack.dpstrf(products(design.X).T, lower=True, overwrite_a=True)
    rows = np.zeros((count, max(rank, 1)))
    rows[order - 1, :rank] = np.tril(factor[:, :rank])
    return Design(rows, bool(design.one))


def solve_through(narrow: Design | None, problem: Problem, stop: StoppingRule) -> Solution:
    """Solve on the short rows, if there are any, and certify on the real ones."""
    if narrow is None:
        return solve(problem, stop)
    terms = problem.rows, problem.signs, problem.costs, problem.squared
    plane, first = solve(Problem(narrow, *terms), stop, exact=True)
    weights = np.append(problem.design.combine(problem.rows, plane.coef)[:-1], plane.weights[-1])
    plane, last = solve(problem, stop, Plane(weights, plane.coef))
    iterations, seconds = max(first.iterations, last.iterations), first.seconds + last.seconds
    return Solution(plane, replace(last, iterations=iterations, seconds=seconds))
