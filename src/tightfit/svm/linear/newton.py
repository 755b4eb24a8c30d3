"""The augmented Lagrangian method for a linear machine, with Newton steps inside.

Each round rounds off the hinge around the last round's multipliers. A row's ``level`` is then
linear in its shortfall, and its multiplier is its cost times its level clipped to ``[0, cap]``.
Rows whose level is inside that range are curved. See Li, Sun and Toh (2018) for the method.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge, points
from tightfit.svm.linear.problem import Plane, Problem, Round
from tightfit.svm.linear.systems import Equations

_MOST_STEPS = 50
_THINNING = 8


class _Part(NamedTuple):
    """Some of a problem's rows."""

    places: IndexArray
    rows: IndexArray
    signs: FloatArray
    costs: FloatArray
    levels: FloatArray


def rounds(
    problem: Problem, stop: StoppingRule, start: Plane | None, exact: bool
) -> Iterator[Round]:
    """Yield ever better answers, each with an estimate of its relative gap.

    ``exact`` ends each round at its very minimum, where the weights are those that the dual
    coefficients give.
    """
    design, size = problem.design, len(problem.rows)
    length = points.squared_norms(design.points, points.sampled(problem.rows)).mean()
    # A first round that is too stiff would take a step for every row that it meets.
    sigma = min(1.0, 1e3 / max(problem.costs.mean() * length, 1e-200))
    weights, shares = np.zeros(design.width + 1), np.zeros(size)
    if start is not None:
        weights, shares = start.weights.copy(), np.abs(start.coef) / problem.costs
    elif size > _THINNING * max(30 * design.width, 500):
        for plane, gap, _ in rounds(problem.thinned(_THINNING), stop, None, False):
            weights = plane.weights
            if gap < 0.02 or stop.out_of_time():
                break
        if sigma == 1 and not problem.squared:
            sigma, shares = 4.0, np.full(size, 0.5)
    if problem.squared and sigma == 1:
        sigma = 1e16
    smoothed, shortfalls = _Smoothed(problem, stop, weights, length), problem.shortfalls(weights)
    gap = 1.0 if not weights.any() else 0.05
    while True:
        damping = 1 + sigma / 2 if problem.squared else 1.0
        centres, slope = shares / damping, sigma / damping
        objective = problem.objective(smoothed.weights, shortfalls)
        smoothed.reset(centres + slope * shortfalls, slope)
        smoothed.minimise(0.0 if exact else max(gap / 10, stop.tol / 3) * objective)
        shortfalls = (smoothed.whole.levels - centres) / slope
        shares = smoothed.whole.levels.clip(0, smoothed.cap)
        coef = problem.signs * problem.costs * shares
        objective = problem.objective(smoothed.weights, shortfalls)
        linear, curvature = problem.dual_terms(coef, smoothed.pull)
        # A total of the coefficients other than 0 costs the bound about that much.
        excess = smoothed.weights[-1] * smoothed.pull[-1] + abs(smoothed.pull[-1])
        gap = (objective - linear + curvature / 2 + excess) / objective
        yield Round(Plane(smoothed.weights, coef), gap)
        # After a round of many steps, a much stiffer one would take yet more.
        growth = 4 if smoothed.steps <= 3 or size <= hinge.SMALL else 3 if sigma < 0.1 else 1.5
        sigma = min(sigma * growth, 1e16 if problem.squared else 1e7)


class _Smoothed:
    """One round's objective. ``pull`` is the sum of the rows times their dual coefficients."""

    def __init__(
        self, problem: Problem, stop: StoppingRule, weights: FloatArray, length: float
    ) -> None:
        self.design, self.stop, self.length = problem.design, stop, length
        self.equations = Equations(problem.design, problem.rows, problem.costs)
        self.cap, self.slope = math.inf if problem.squared else 1.0, 1.0
        self.weights, self.pull = weights, np.zeros(len(weights))
        size = len(problem.rows)
        self.whole = _Part(
            np.arange(size), problem.rows, problem.signs, problem.costs, np.zeros(size)
        )

    def reset(self, levels: FloatArray, slope: float) -> None:
        """Begin a round."""
        self.slope, self.steps = slope, 0
        self._move(self.whole, levels - self.whole.levels, 1.0)

    def minimise(self, accuracy: float) -> None:
        """Descend until the gradient adds at most ``accuracy`` to the gap.

        The rows far from the margin are held still while the others find a direction. The line
        search then counts them all.
        """
        for _ in range(_MOST_STEPS):
            near = self._near_rows()
            if near is None:
                self._descend(self.whole, accuracy)
                return
            before = self.weights.copy(), self.pull.copy()
            self._descend(near, accuracy / 2)
            direction = self.weights - before[0]
            self.weights, self.pull = before
            if not self._search(self.whole, direction) or self._is_done(accuracy):
                return

    def _near_rows(self) -> _Part | None:
        """Return a copy of the rows nearest to being curved, if that leaves out most."""
        levels = self.whole.levels
        if len(levels) * self.design.row_size < 100_000:
            return None
        few = levels[:: len(levels) // 2000 + 1]
        distances = np.maximum(-few, few - self.cap)
        share = (distances <= 0).mean() + max(1 / 8, 5 * self.design.width / len(levels))
        if share > 0.6:
            return None
        reach = np.partition(distances, rank := int(share * len(few)))[rank]
        places = ((levels >= -reach) & (levels <= self.cap + reach)).nonzero()[0]
        return _Part(places, *(array[places] for array in self.whole[1:]))

    def _descend(self, part: _Part, accuracy: float) -> None:
        for _ in range(_MOST_STEPS):
            curved = _curved(part.places, part.levels, self.cap)
            self.steps += 1
            step = self.equations.step(curved, self.slope, self._gradient())
            if not self._search(part, step) or self._is_done(accuracy):
                return

    def _gradient(self) -> FloatArray:
        gradient = self.weights - self.pull
        gradient[-1] = -self.pull[-1]
        return gradient

    def _is_done(self, accuracy: float) -> bool:
        g = self._gradient()
        excess = (g[:-1] @ g[:-1] + self.length * g[-1] ** 2) / 2 + abs(g[-1])
        return excess <= accuracy or self.stop.out_of_time()

    def _search(self, part: _Part, direction: FloatArray) -> bool:
        """Move to the least value along a direction, and say whether more is to be gained."""
        descent = float(self._gradient() @ direction)
        if not descent < 0:
            return False
        rates = self.design.times(part.rows, direction)
        rates *= -self.slope * part.signs
        curvature = float(direction[:-1] @ direction[:-1])
        step, crossed = _line_search(
            part.levels, rates, part.costs, self.cap, self.slope * descent, self.slope * curvature
        )
        self.weights += step * direction
        self._move(part, rates, step)
        return step > 0 and (crossed or abs(step - 1) > 1e-6 or self.design.width > 2500)

    def _move(self, part: _Part, rates: FloatArray, step: float) -> None:
        changes = _advance(part.levels, rates, step, part.signs, part.costs, self.cap)
        self.pull += self.design.combine(part.rows, changes)


@inlined
def _clipped(level: float, cap: float) -> float:
    level = level if level > 0 else 0.0
    return level if level < cap else cap


@kernel
def _curved(places: IndexArray, levels: FloatArray, cap: float) -> IndexArray:
    out, count = np.empty(len(places) + 1, np.intp), 0
    for i in range(len(places)):
        out[count] = places[i]
        count += (levels[i] > 0) & (levels[i] < cap)
    return out[:count]


@kernel
def _advance(
    levels: FloatArray,
    rates: FloatArray,
    step: float,
    signs: FloatArray,
    costs: FloatArray,
    cap: float,
) -> FloatArray:
    """Move the levels, and return the changes of the dual coefficients."""
    changes = np.empty(len(levels))
    for i in range(len(levels)):
        old, new = levels[i], levels[i] + step * rates[i]
        levels[i] = new
        changes[i] = signs[i] * costs[i] * (_clipped(new, cap) - _clipped(old, cap))
    return changes


@kernel
def _line_search(
    levels: FloatArray,
    rates: FloatArray,
    costs: FloatArray,
    cap: float,
    descent: float,
    curvature: float,
) -> tuple[float, bool]:
    """Return the root of the piecewise linear derivative, and whether a row changes its piece."""
    low, high, step, crossed = 0.0, np.inf, 1.0, 0
    for _ in range(60):
        derivative, bend, crossed = descent + step * curvature, curvature, 0
        for i in range(len(levels)):
            old, new = levels[i], levels[i] + step * rates[i]
            derivative += costs[i] * rates[i] * (_clipped(new, cap) - _clipped(old, cap))
            bend += costs[i] * rates[i] * rates[i] if (new > 0) & (new < cap) else 0.0
            crossed += ((old > 0) != (new > 0)) | ((old < cap) != (new < cap))
        if abs(derivative) <= -descent * (1e-3 if crossed else 1e-9):
            return step, crossed > 0
        low, high = (step, high) if derivative < 0 else (low, step)
        step -= derivative / bend
        if not low < step < high:
            step = 4 * low if high == np.inf else (low + high) / 2 if low > 0 else high / 8
        if step > 1e12:  # Without the rows that are held still, the intercept may run away.
            return 1.0, True
    return low, crossed > 0
