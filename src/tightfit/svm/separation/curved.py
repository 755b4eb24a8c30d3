"""The conic programs of an ellipsoid, in units that suit each coefficient."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError, UnboundedError
from tightfit.core.piecewise.conic import Conic
from tightfit.core.piecewise.program import Answer, Program
from tightfit.core.stopping import StoppingRule
from tightfit.svm.separation.bowl import Bowl
from tightfit.svm.separation.problem import Problem

_ATTEMPTS = 5


@dataclass(frozen=True)
class Curved:
    """A ``Solver`` that adds the goal's norm and ``P <= -I``.

    On columns of unequal scales the coefficients differ by the square of that ratio, and no one
    unit suits them all. So each attempt takes its units from the answer of the last.
    """

    problem: Problem
    bowl: Bowl
    stop: StoppingRule

    def __call__(self, program: Program, start: FloatArray) -> Answer:
        best, least = Answer(start, np.zeros(len(program.y)), 0.0), self._objective(program, start)
        theta, room, failures = start, 0.0, 0
        for _ in range(_ATTEMPTS):
            try:
                found = self._attempt(program, theta, room)
            except (InfeasibleError, UnboundedError):  # The caller proves infeasibility itself.
                found = Answer(theta, best.dual, 0.0)
            if found.bound <= 0 and np.array_equal(found.theta, theta):
                if (failures := failures + 1) > 1:
                    break
                theta = self.bowl.ball()
                continue
            theta = self.bowl.deepened(found.theta)
            if self.problem.goal == "margin":  # Beside a steep function, a margin of 1 is rounding.
                room = 2 * max(room + self._worst(program, theta), 0.0)
            if (objective := self._objective(program, theta)) <= least:
                best, least = replace(best, theta=theta), objective
            if found.bound > best.bound:
                best = replace(found, theta=best.theta)
            if best.bound >= (1 - max(self.stop.tol / 10, 1e-8)) * least or not found.finished:
                break
        return replace(best, finished=not self.stop.out_of_time())

    def _norm(self, theta: FloatArray) -> float:
        return 0.0 if self.problem.goal == "slack" else self.problem.norm(theta)

    def _objective(self, program: Program, theta: FloatArray) -> float:
        if self.problem.goal != "margin":
            return self._norm(theta) + program.loss(program.y - program.A @ theta)
        worst = max(self._worst(program, theta), 0.0)
        return self._norm(theta) / (1 - worst) if worst < 1 else math.inf

    def _worst(self, program: Program, theta: FloatArray) -> float:
        """Return how far a row may lie inside the margin."""
        return float((program.y - program.A @ theta).max()) + self.problem.rounding(theta)

    def _attempt(self, program: Program, theta: FloatArray, room: float) -> Answer:
        """Solve for ``theta / scale``, with ``room`` added to the margin.

        No coefficient can add more than the whole objective, which theta tells if it is feasible.
        """
        size, units = max(np.abs(theta).max(), 1.0), self.problem.units
        scale = np.ones(len(theta))
        if self.problem.goal != "slack" and (whole := self._objective(program, theta)) < math.inf:
            scale[:-1] = np.minimum(whole / (units * size), 1.0)

        def terms(scaled: Any) -> tuple[Any, list[Any]]:
            import cvxpy

            own = cvxpy.multiply(scale, scaled)
            norm = cvxpy.norm(cvxpy.multiply(units, own[:-1]))
            constraint = self.bowl.constraint(own, sizes=scale * size)
            return 0.0 if self.problem.goal == "slack" else norm, [constraint]

        scaled = replace(program, A=program.A * scale, y=program.y + room)
        found = Conic(terms, self.stop)(scaled, theta / scale)
        return replace(
            found, theta=found.theta * scale, bound=found.bound - room * found.dual.sum()
        )
