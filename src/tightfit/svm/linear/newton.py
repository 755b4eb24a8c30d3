"""The augmented Lagrangian method for a linear machine, with Newton steps inside.

It sees the rows only through the sums of ``smoothed.py``, so it serves memory and partitions alike.
See Li, Sun and Toh (2018) for the method.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge
from tightfit.svm.linear.levels import Levels
from tightfit.svm.linear.problem import Plane, Problem, Round
from tightfit.svm.linear.smoothed import Line, Rounding, Smoothed, Summed

_MOST_STEPS = 50
_THINNING = 8
_NOISE = 1e-22  # A step that promises this share of the objective is lost in the levels' rounding.


def rounds(
    problem: Problem | Summed, stop: StoppingRule, start: Plane | None, exact: bool
) -> Iterator[Round]:
    """Yield ever better answers, each with an estimate of its relative gap.

    ``exact`` ends each round at its very minimum, where the weights are those that the dual
    coefficients give.
    """
    cost, length = problem.typical()
    # A first round that is too stiff would take a step for every row that it meets.
    sigma = min(1.0, 1e3 / max(cost * length, 1e-200))
    smoothed, sigma = _first_round(problem, stop, start, sigma)
    if problem.squared and sigma >= 1:
        sigma = 1e16
    gap = 0.05 if smoothed.weights.any() else 1.0
    while True:
        damping = 1 + sigma / 2 if problem.squared else 1.0
        objective = smoothed.begin(Rounding(damping, sigma / damping))
        accuracy = 0.0 if exact else max(gap / 10, stop.tol / 3) * objective
        steps = _Newton(stop, length, _NOISE * objective).minimise(smoothed, accuracy)
        plane, terms = smoothed.end()
        yield Round(plane, gap := terms.estimate(plane.weights[-1], smoothed.pull[-1]))
        # After a round of many steps, a much stiffer one would take yet more.
        growth = 4 if steps <= 3 or problem.size <= hinge.SMALL else 3 if sigma < 0.1 else 1.5
        sigma = min(sigma * growth, 1e16 if problem.squared else 1e7)


def _first_round(
    problem: Problem | Summed, stop: StoppingRule, start: Plane | None, sigma: float
) -> tuple[Smoothed, float]:
    """Start from the given answer, or from that of a sample, or from zero."""
    weights = np.zeros(problem.width + 1)
    if not isinstance(problem, Problem):  # A sample of partitions takes as long to read as all.
        return problem.smoothed(weights, 0.5), 1.0 if problem.squared else 0.25
    shares: Any = 0.0
    if start is not None:
        weights, shares = start.weights.copy(), np.abs(start.coef) / problem.costs
    elif problem.size > _THINNING * max(30 * problem.width, 500):
        for plane, gap, _ in rounds(problem.thinned(_THINNING), stop, None, False):
            weights = plane.weights
            if gap < 0.02 or stop.out_of_time():
                break
        if sigma == 1 and not problem.squared:
            sigma, shares = 4.0, 0.5
    return Levels(problem, weights, shares), sigma


class _Newton:
    """The steps of one round. ``length`` is a typical row's squared length."""

    def __init__(self, stop: StoppingRule, length: float, noise: float) -> None:
        self.stop, self.length, self.noise, self.steps = stop, length, noise, 0

    def minimise(self, whole: Smoothed, accuracy: float) -> int:
        """Descend until the gradient adds at most ``accuracy`` to the gap, and count the steps.

        The rows far from the margin are held still while the others find a direction. The line
        search then counts them all.
        """
        for _ in range(_MOST_STEPS):
            if (near := whole.near()) is None:
                self._descend(whole, accuracy)
                break
            self._descend(near, accuracy / 2)
            direction = near.weights - whole.weights
            if not _search(whole, direction, self.noise) or self._is_done(whole, accuracy):
                break
        return self.steps

    def _descend(self, at: Smoothed, accuracy: float) -> None:
        for _ in range(_MOST_STEPS):
            self.steps += 1
            if not _search(at, at.newton_step(), self.noise) or self._is_done(at, accuracy):
                return

    def _is_done(self, at: Smoothed, accuracy: float) -> bool:
        g = at.gradient()
        excess = (g[:-1] @ g[:-1] + self.length * g[-1] ** 2) / 2 + abs(g[-1])
        return excess <= accuracy or self.stop.out_of_time()


def _search(at: Smoothed, direction: FloatArray, noise: float) -> bool:
    """Move to the least value along a direction, and say whether more is to be gained."""
    descent = float(at.gradient() @ direction)
    if not descent < -noise:
        return False
    curvature = float(direction[:-1] @ direction[:-1])
    step, crossed = _root(at.along(direction), descent, curvature, at.slack)
    at.move(step)
    return step > 0 and (crossed or abs(step - 1) > 1e-6 or len(direction) > 2501)


def _root(line: Line, descent: float, curvature: float, slack: float) -> tuple[float, bool]:
    """Return the root of the piecewise linear derivative, and whether a row changes its piece."""
    low, high, step = 0.0, math.inf, 1.0
    for _ in range(60):
        rise, bend, crossed = line(step)
        derivative, bend = descent + step * curvature + rise, curvature + bend
        if abs(derivative) <= -descent * (slack if crossed else 1e-6):
            return step, crossed
        low, high = (step, high) if derivative < 0 else (low, step)
        step = step - derivative / bend if bend else low
        if not low < step < high:
            step = 4 * low if high == math.inf else (low + high) / 2 if low > 0 else high / 8
        if step > 1e12:  # Without the rows that are held still, the intercept may run away.
            return 1.0, True
    return low, crossed
