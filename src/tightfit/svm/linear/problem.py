"""The objective of a linear machine, and the bound that any dual coefficients prove."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.svm import hinge, points
from tightfit.svm.linear import passes


class Plane(NamedTuple):
    """An answer: ``weights`` ends with the intercept, and ``coef`` is ``y_i alpha_i``."""

    weights: FloatArray
    coef: FloatArray


class Round(NamedTuple):
    """What a method found, with an estimate of its relative gap. The next round may change it."""

    plane: Plane
    estimate: float
    shortfalls: FloatArray | None = None
    """``1 - y_i f_i``, if that was computed afresh from the rows."""


class Candidate(NamedTuple):
    """An answer with a feasible dual point, its rows' ``1 - y_i f_i``, and what it proves."""

    plane: Plane
    shortfalls: FloatArray
    objective: float
    bound: float

    @property
    def gap(self) -> float:
        """The relative gap."""
        return (self.objective - self.bound) / self.objective


class Design:
    """The rows of X, each with a 1 appended if there is an intercept, and otherwise a 0."""

    def __init__(self, X: Any, intercept: bool) -> None:
        self.X, self.points, self.one = X, points.pack(X), float(intercept)
        self.width = X.shape[1]
        self.row_size = len(self.points.values) / X.shape[0] + 1

    @functools.cached_property
    def lengths(self) -> FloatArray:
        """Each row's squared length, without the appended value."""
        return points.squared_norms(self.points, np.arange(self.X.shape[0]))

    def times(self, rows: IndexArray, weights: FloatArray) -> FloatArray:
        """Return some rows' decision values."""
        out = np.empty(len(rows))
        task = functools.partial(passes.multiply, self.points, rows, weights, out)
        threads.run_ranges(task, len(rows), len(rows) * self.row_size)
        return out

    def combine(self, rows: IndexArray, factors: FloatArray) -> FloatArray:
        """Return the sum of some rows times their factors."""

        def part(cut: slice) -> FloatArray:
            return passes.combine(self.points, self.one, rows[cut], factors[cut])

        return sum(threads.run(part, self.cuts(len(rows), self.row_size)), np.zeros(self.width + 1))

    @staticmethod
    def cuts(count: int, effort: float) -> list[slice]:
        """Split rows into tasks by the shape alone, so that threads do not change a sum."""
        parts = 1 if count * effort < 1e6 else 2 * math.ceil(count * effort / 2e7)
        return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


class Problem:
    """``|w|^2 / 2 + sum_i c_i max(0, 1 - y_i f_i)``, or that loss squared, on some rows."""

    def __init__(
        self, design: Design, rows: IndexArray, signs: FloatArray, costs: FloatArray, squared: bool
    ) -> None:
        self.design, self.rows, self.signs, self.costs = design, rows, signs, costs
        self.squared = squared
        self.limits = np.full(len(rows), np.inf) if squared else costs

    def scaled(self, factor: float) -> "Problem":
        """Return the problem with C times a factor."""
        return Problem(self.design, self.rows, self.signs, factor * self.costs, self.squared)

    def thinned(self, step: int) -> "Problem":
        """Return a problem much like this on one row in ``step`` of each class."""
        sides = [(self.signs == sign).nonzero()[0] for sign in (-1, 1)]
        costs = np.zeros(len(self.rows))
        for side in sides:
            few = side[:: step if len(side) > 100 * step else 1]
            costs[few] = self.costs[few] * (self.costs[side].sum() / self.costs[few].sum())
        kept = costs.nonzero()[0]
        return Problem(self.design, self.rows[kept], self.signs[kept], costs[kept], self.squared)

    def shortfalls(self, weights: FloatArray) -> FloatArray:
        """Return ``1 - y_i f_i``."""
        return 1 - self.signs * self.design.times(self.rows, weights)

    def objective(self, weights: FloatArray, shortfalls: FloatArray) -> float:
        """Return the objective of any weights."""
        loss = passes.total_loss(shortfalls, self.costs, self.squared)
        return float(weights[:-1] @ weights[:-1] / 2 + loss)

    def dual_terms(self, coef: FloatArray, combined: FloatArray) -> tuple[float, float]:
        """Return a and b such that the dual objective of ``t * coef`` is ``a t - b t^2 / 2``."""
        curvature = combined[:-1] @ combined[:-1]
        if self.squared:
            curvature += coef @ (coef / self.costs) / 2
        return float(coef @ self.signs), float(curvature)

    def score(self, plane: Plane, shortfalls: FloatArray | None = None) -> Candidate:
        """Return what an answer proves, computed afresh from the rows."""
        weights, coef = plane.weights.copy(), plane.coef.copy()
        if self.design.one:
            hinge.balance(coef, self.limits)
        linear, curvature = self.dual_terms(coef, self.design.combine(self.rows, coef))
        share = linear / curvature if curvature > 1.1 * linear else 1.0
        shortfalls = self.shortfalls(weights) if shortfalls is None else shortfalls
        free = (coef != 0) & (np.abs(coef) < self.limits)
        if self.design.one and not self.squared and (len(coef) <= hinge.SMALL or not free.any()):
            shift = hinge.best_intercept(self.signs * shortfalls, self.signs, self.costs)
            weights[-1], shortfalls = weights[-1] + shift, shortfalls - shift * self.signs
        objective = self.objective(weights, shortfalls)
        if -1e-11 < (worst := shortfalls.max()) < 0.5:
            # Under a huge C the least shortfall is dear, and stretching the weights removes it.
            stretch = (1 + 1e-11) / (1 - worst)
            stretched = stretch * weights, 1 - stretch * (1 - shortfalls)
            if (other := self.objective(*stretched)) < objective * (1 + 1e-10):
                (weights, shortfalls), objective = stretched, other
        bound = min(share * (linear - share * curvature / 2), objective)
        return Candidate(Plane(weights, share * coef), shortfalls, objective, bound)
