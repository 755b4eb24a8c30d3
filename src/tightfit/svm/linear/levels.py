"""The sums of a round over rows in memory, whose levels are kept and updated."""

import copy
import functools
from typing import Any, Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.svm.linear.problem import Plane, Problem, Terms
from tightfit.svm.linear.smoothed import Line, Rounding, Smoothed
from tightfit.svm.linear.systems import Equations


class Levels(Smoothed):
    """A problem's rows, or those at some ``places`` among them."""

    def __init__(self, problem: Problem, weights: FloatArray, shares: Any) -> None:
        super().__init__(weights, problem.squared)
        self.problem, self.design, self.pull = problem, problem.design, np.zeros(len(weights))
        self.equations = Equations(problem.design, problem.rows, problem.costs)
        self.places, self.levels = np.arange(problem.size), np.zeros(problem.size)
        self.rows, self.signs, self.costs = problem.rows, problem.signs, problem.costs
        self.shares, self.shortfalls = shares, problem.shortfalls(weights)
        self.objective = problem.objective(weights, self.shortfalls)

    def begin(self, rounding: Rounding) -> float:
        self.rounding = rounding
        self._advance(rounding.levels(self.shares, self.shortfalls) - self.levels, 1.0)
        return self.objective

    def near(self) -> Self | None:
        levels = self.levels
        if len(levels) * self.design.row_size < 100_000:
            return None
        few = levels[:: len(levels) // 2000 + 1]
        distances = np.maximum(-few, few - self.cap)
        share = (distances <= 0).mean() + max(1 / 8, 5 * self.design.width / len(levels))
        if share > 0.6:
            return None
        reach = np.partition(distances, rank := int(share * len(few)))[rank]
        places = ((levels >= -reach) & (levels <= self.cap + reach)).nonzero()[0]
        near = copy.copy(self)
        near.places, near.levels, near.rows = places, levels[places], self.rows[places]
        near.signs, near.costs = self.signs[places], self.costs[places]
        return near

    def newton_step(self) -> FloatArray:
        curved = _curved(self.places, self.levels, self.cap)
        return self.equations.step(curved, self.rounding.slope, self.gradient())

    def along(self, direction: FloatArray) -> Line:
        self._direction, self._rates = direction, self.design.times(self.rows, direction)
        self._rates *= -self.rounding.slope * self.signs
        rows = self.levels, self._rates, self.costs
        return functools.partial(_derivatives, *rows, self.cap, self.rounding.slope)

    def move(self, length: float) -> None:
        self.weights = self.weights + length * self._direction
        self._advance(self._rates, length)

    def end(self) -> tuple[Plane, Terms]:
        self.shortfalls = (self.levels - self.shares / self.rounding.damping) / self.rounding.slope
        self.shares = self.levels.clip(0, self.cap)
        coef = self.signs * self.costs * self.shares
        self.objective = self.problem.objective(self.weights, self.shortfalls)
        return Plane(self.weights, coef), self.problem.terms(self.objective, coef, self.pull)

    def _advance(self, rates: FloatArray, length: float) -> None:
        changes = _advance(self.levels, rates, length, self.signs, self.costs, self.cap)
        self.pull = self.pull + self.design.combine(self.rows, changes)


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
def _derivatives(
    levels: FloatArray, rates: FloatArray, costs: FloatArray, cap: float, slope: float, step: float
) -> tuple[float, float, bool]:
    rise, bend, crossed = 0.0, 0.0, 0
    for i in range(len(levels)):
        old, new = levels[i], levels[i] + step * rates[i]
        rise += costs[i] * rates[i] * (_clipped(new, cap) - _clipped(old, cap))
        bend += costs[i] * rates[i] * rates[i] if (new > 0) & (new < cap) else 0.0
        crossed += ((old > 0) != (new > 0)) | ((old < cap) != (new < cap))
    return rise / slope, bend / slope, crossed > 0
