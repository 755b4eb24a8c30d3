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
from tightfit.svm.dual.coarse import shared_block
from tightfit.svm.dual.descent import Descent
from tightfit.svm.dual.problem import Candidate, Machine, Problem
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
    gram, small = problem.gram.linear, len(problem.rows) <= hinge.SMALL
    if gram is None:
        return _by_rows(problem, stop, coef, residuals)
    if gram is problem.gram and not small and residuals is None:
        primal = _by_columns(problem, gram, stop, coef)
        dual = _by_rows(problem, stop, primal.coef, None, descend=False)
        dual = replace(dual, certificate=_after(primal.certificate, dual.certificate))
    else:
        dual = _by_rows(problem, stop, coef, residuals)
        ended = dual.certificate.iterations >= stop.max_iter or stop.out_of_time()
        if dual.certificate.status is Status.OPTIMAL or ended:
            return dual
        primal = _by_columns(problem, gram, stop, None)
    # The weights of columns on a small scale are lost in the rounding of those on a large one.
    gaps = dual.certificate.relative_gap, primal.certificate.relative_gap
    return dual if gaps[0] <= max(gaps[1], stop.tol) else primal


def _after(first: Certificate, last: Certificate) -> Certificate:
    return replace(last, iterations=first.iterations, seconds=first.seconds + last.seconds)


def _by_rows(
    problem: Problem,
    stop: StoppingRule,
    coef: FloatArray | None,
    residuals: FloatArray | None,
    descend: bool = True,
) -> Machine:
    began, small = time.perf_counter(), len(problem.rows) <= hinge.SMALL
    part = _start(problem, coef, residuals)

    def score() -> Candidate:
        # A small problem is solved far past tol, and its certificate shows those digits too.
        if problem.may_have_drifted(part.coef, min(stop.tol, 1e-8) if small else stop.tol):
            hinge.balance(part.coef, problem.costs)
            part.residuals[:] = problem.signs - problem.fitted(part.coef)
        return problem.score(part.coef.copy(), part.residuals.copy(), stop.tol)

    whole = shared_block(problem.gram, problem.rows)
    best, idle, highest = None if coef is None else score(), 0, -math.inf
    # A rough first descent shows which rows to set aside, unless a turn on all of them does.
    iteration, aim = 0, (0.7 if whole else 30) * stop.tol
    while best is None or (descend and (best.gap > stop.tol or (small and not iteration))):
        aim = 0.0 if small else aim if best is None else min(aim, best.gap / 3)
        Descent(problem, stop, aim, part).run(problem.rows, part, whole)
        found = score()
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
) -> Machine:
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
    (weights, coef[paying]), certificate = solve_linear(same, stop, plane, exact=True)
    values, intercept = design.times(problem.rows, weights), weights[-1]
    residuals = problem.signs - values + intercept
    return Machine(coef, residuals, values, intercept, certificate, weights[:-1])


def _start(problem: Problem, coef: FloatArray | None, residuals: FloatArray | None) -> Part:
    given = np.zeros(len(problem.rows)) if coef is None else coef
    start = given if coef is None else problem.feasible(given)
    if residuals is None:
        given, residuals = np.zeros(len(start)), problem.signs
    return Part(start, residuals - problem.fitted(start - given), problem.lower, problem.upper)
