"""The machines of one fold, each started from another, and their values on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.stopping import StoppingRule
from tightfit.svm.dual.problem import Machine, Problem
from tightfit.svm.dual.solver import solve


class Fits:
    """Solves problems, and lists the certificates of those that a limit ``stopped``."""

    def __init__(self, stop: StoppingRule) -> None:
        self.stop = stop
        self.stopped: list[Certificate] = []

    def path(self, unit: Problem, Cs: Sequence[float]) -> Iterator[tuple[Problem, Machine]]:
        """Solve for rising C, each from the last."""
        machine, last = None, 0.0
        for C in Cs:
            problem = unit.with_costs(C * unit.costs)
            if machine is None:
                machine = self._solve(problem)
            else:
                machine = self._solve(problem, *_warm_start(problem, machine, C / last))
            last = C
            yield problem, machine

    def _solve(self, problem: Problem, *start: Any) -> Machine:
        machine = solve(problem, self.stop, *start)
        if machine.certificate.status == "stopped":
            self.stopped.append(machine.certificate)
        return machine

    def one_out(
        self, problem: Problem, whole: Machine, test: IndexArray, counted: bool
    ) -> FloatArray:
        """Return each row's value from a machine without it. Only support vectors need a fit."""
        doubtful = whole.coef != 0
        if counted:  # Only the class matters, and a row missed when trained on stays missed.
            doubtful &= problem.signs * whole.values > 0

        def without(place: int) -> float:
            costs = problem.costs.copy()
            costs[place] = 0
            if not costs[problem.signs == problem.signs[place]].any():
                return -problem.signs[place]
            return self._solve(problem.with_costs(costs), whole.coef, whole.residuals).values[place]

        values = whole.values.copy()
        values[doubtful] = [without(place) for place in doubtful.nonzero()[0]]
        return values_at(test, problem, replace(whole, values=values))


def _warm_start(problem: Problem, last: Machine, growth: float) -> tuple[FloatArray, FloatArray]:
    """Scale the last machine with C if nearly all its rows are at their bounds, where they stay.

    Otherwise scale it to the highest dual objective.
    """
    fitted, alpha = problem.signs - last.residuals, np.abs(last.coef)
    bounded = np.count_nonzero(alpha * growth > problem.costs * (1 - 1e-12))
    if bounded < 0.85 * np.count_nonzero(alpha) and (square := last.coef @ fitted) > 0:
        growth = min(max(alpha.sum() / square, 1.0), growth)
    return growth * last.coef, problem.signs - growth * fitted


def values_at(test: IndexArray, problem: Problem, machine: Machine) -> FloatArray:
    """Return the decision values of rows, which need not be of the problem's two classes."""
    places = np.minimum(problem.rows.searchsorted(test), len(problem.rows) - 1)
    values, outside = machine.values[places], problem.rows[places] != test
    if outside.any() and machine.weights is not None:
        assert problem.gram.linear is not None
        values[outside] = problem.gram.linear.X[test[outside]] @ machine.weights + machine.intercept
    elif outside.any():
        support = machine.coef.nonzero()[0]
        fitted = problem.gram.times(test[outside], problem.rows[support], machine.coef[support])
        values[outside] = fitted + machine.intercept
    return values
