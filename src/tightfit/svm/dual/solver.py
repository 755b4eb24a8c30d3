"""The outer loop of a kernel machine: descend on ever fewer rows, then certify on all."""

import math
import time
from dataclasses import replace

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge
from tightfit.svm.dual.block import Part
from tightfit.svm.dual.descent import Descent
from tightfit.svm.dual.problem import Machine, Problem
from tightfit.svm.gram.matrices import Linear
from tightfit.svm.linear import problem as linear
from tightfit.svm.linear.solver import solve as solve_linear


def solve(
    problem: Problem,
    stop: StoppingRule,
    coef: FloatArray | None = None,
    residuals: FloatArray | None = None,
) -> Machine:
    """Solve from zero, or from any coefficients, whose residuals save work if they are known."""
    began, small = time.perf_counter(), len(problem.rows) <= hinge.SMALL
    if isinstance(problem.gram, Linear) and not small and residuals is None:
        coef = _by_columns(problem, problem.gram, stop, coef)
    part = _start(problem, coef, residuals)
    best, idle, highest = None, 0, -math.inf
    if coef is not None:
        best = problem.score(part.coef.copy(), part.residuals.copy(), stop.tol)
    iteration, aim = 0, 30 * stop.tol
    while best is None or best.gap > stop.tol or (small and not iteration):
        aim = 0.0 if small else aim if best is None else min(aim, best.gap / 3)
        Descent(problem, stop, aim, part).run(problem.rows, part)
        found = problem.score(part.coef.copy(), part.residuals.copy(), stop.tol)
        iteration, aim = iteration + 1, min(aim / 2, 0.7 * stop.tol)
        gained = found.bound > highest + 1e-12 * abs(found.bound)
        idle = 0 if gained or best is None or found.gap < 0.9 * best.gap else idle + 1
        highest = max(highest, found.bound)
        best = found if best is None or found.gap < best.gap else best
        if idle == 3 or iteration >= stop.max_iter or stop.out_of_time():
            break
    assert best is not None
    work = max(iteration, 1), time.perf_counter() - began
    certificate = judged(stop, best.objective, best.bound, problem.gram.definite, *work)
    values = problem.signs - best.residuals + best.intercept
    return Machine(best.coef, best.residuals, values, best.intercept, certificate)


def judged(
    stop: StoppingRule,
    objective: float,
    bound: float,
    definite: bool,
    iterations: int,
    seconds: float,
) -> Certificate:
    """Return a certificate. Without a semidefinite kernel, a closed gap is only stationarity."""
    certificate = stop.assess(objective, bound, abs(objective), iterations, seconds)
    if definite:
        return certificate
    status = Status.LOCAL if certificate.status is Status.OPTIMAL else certificate.status
    return replace(certificate, status=status, bound=-math.inf)


def _by_columns(
    problem: Problem, gram: Linear, stop: StoppingRule, start: FloatArray | None
) -> FloatArray:
    """Solve a linear kernel's problem without kernel values."""
    paying, coef = (problem.costs > 0).nonzero()[0], np.zeros(len(problem.rows))
    rows, design = problem.rows[paying], gram.design
    plane = None
    if start is not None:
        fitted = problem.fitted(start)
        weights = design.combine(problem.rows, start)
        weights[-1] = hinge.best_intercept(problem.signs - fitted, problem.signs, problem.costs)
        plane = linear.Plane(weights, start[paying])
    same = linear.Problem(design, rows, problem.signs[paying], problem.costs[paying], False)
    coef[paying] = solve_linear(same, stop, plane, exact=True).plane.coef
    return coef


def _start(problem: Problem, coef: FloatArray | None, residuals: FloatArray | None) -> Part:
    given = np.zeros(len(problem.rows)) if coef is None else coef
    start = given if coef is None else problem.feasible(given)
    if residuals is None:
        given, residuals = np.zeros(len(start)), problem.signs
    return Part(start, residuals - problem.fitted(start - given), problem.lower, problem.upper)
