"""Solve a program together with convex terms that only a general conic solver can take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.conic import Checked, solve_checked
from tightfit.core.errors import UnboundedError
from tightfit.core.piecewise.program import Answer, Program, typical_size
from tightfit.core.stopping import StoppingRule


@dataclass(frozen=True)
class Conic:
    """A ``Solver``. ``terms`` turns theta into a CVXPY penalty and a list of constraints.

    The penalty is never negative. A start that breaks a constraint comes back only on failure.
    """

    terms: Callable[[Any], tuple[Any, list[Any]]]
    stop: StoppingRule

    def __call__(self, program: Program, start: FloatArray) -> Answer:
        best = Answer(start, np.zeros(len(program.y)), 0.0)
        for _ in range(4):  # The units of one attempt come from the answer of the last.
            known = best.bound
            answer, objective = self._attempt(program, best.theta, known)
            best = answer if answer.bound >= known else replace(best, theta=answer.theta)
            if objective < np.inf:
                done = objective - best.bound <= 1e-8 * objective
            else:  # A failure may still have shown that the objective was sized too small.
                done = best.bound <= 2 * known
            if done or self.stop.out_of_time():
                break
        return replace(best, finished=not self.stop.out_of_time())

    def _attempt(self, program: Program, start: FloatArray, bound: float) -> tuple[Answer, float]:
        import cvxpy

        k, r = program.kinks, program.y - program.A @ start
        # The last solve left the rows that it fitted exactly with residuals of about this size.
        noise = 1e-6 * np.abs(start).max()
        unit = typical_size(r[:k] * (np.abs(r[:k]) > noise)) + float(np.linalg.norm(r[k:]))
        unit = max(unit, noise) or 1.0
        step = cvxpy.Variable(len(start), value=np.zeros(len(start)))
        penalty, constraints = self.terms(start + unit * step)
        penalty = cvxpy.Constant(0.0) + penalty
        # A kink is an inequality, whose multiplier is the part of u above the lower slope.
        sides, loss, span = [], penalty, program.upper - program.lower
        for sign, slopes in (1, program.upper), (-1, program.lower):
            if len(rows := np.flatnonzero(np.isinf(slopes))):
                sides.append((sign, rows, sign * (r[rows] / unit - program.A[rows] @ step) <= 0))
        if len(rows := np.flatnonzero((span > 0) & (span < np.inf))):
            # Above its lower slope, a row loses its span times the positive part of its residual.
            moved, part = (
                r[rows] / unit - program.A[rows] @ step,
                cvxpy.Variable(len(rows), nonneg=True),
            )
            sides.append((1, rows, moved <= part))
            loss += unit * (span[rows] @ part + program.lower[rows] @ moved)
        if k < len(r):
            loss += unit**2 / 2 * cvxpy.sum_squares(r[k:] / unit - program.A[k:] @ step)
        # The objective is brought to about 1 for each row, so that the multipliers are near 1.
        size = (max(float(penalty.value) + program.loss(r), bound) or unit) / max(len(r), 1)
        every = [*constraints, *(side for *_, side in sides)]
        try:
            checked = solve_checked(loss / size, every, step, self.stop)
        except UnboundedError:  # No loss here is negative, so the solver has gone astray.
            checked = Checked(False, -np.inf)
        theta, objective, dual = start, np.inf, np.zeros(len(r))
        if checked.feasible:
            theta = start + unit * step.value
            r = program.y - program.A @ theta
            objective = float(penalty.value) + program.loss(r)
        if checked.bound > -np.inf:
            dual[:k] = np.where(span < np.inf, program.lower, 0.0)
            for sign, rows, side in sides:
                dual[rows] += sign * size / unit * side.dual_value
            dual = np.append(np.clip(dual[:k], program.lower, program.upper), r[k:])
        return Answer(theta, dual, max(size * checked.bound, 0.0)), objective
