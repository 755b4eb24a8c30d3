"""The objective of a linear machine, and the bound that any dual coefficients prove."""

from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.svm import hinge, points
from tightfit.svm.linear import passes
from tightfit.svm.linear.design import Design


class Plane(NamedTuple):
    """An answer: ``weights`` ends with the intercept, and ``coef`` is ``y_i alpha_i``.

    On partitions ``coef`` is the rule from which each block finds its own.
    """

    weights: FloatArray
    coef: Any


class Round(NamedTuple):
    """What a method found, with an estimate of its relative gap. The next round may change it."""

    plane: Plane
    estimate: float
    shortfalls: FloatArray | None = None
    """``1 - y_i f_i``, if that was computed afresh from the rows."""


class Candidate(NamedTuple):
    """An answer with a feasible dual point, and what it proves."""

    plane: Plane
    objective: float
    bound: float

    @property
    def gap(self) -> float:
        """The relative gap."""
        return (self.objective - self.bound) / self.objective


class Terms(NamedTuple):
    """An objective, and a dual objective of ``linear t - curvature t^2 / 2`` at ``t * coef``."""

    objective: float
    linear: float
    curvature: float

    @property
    def share(self) -> float:
        """The t that the bound is taken at."""
        return self.linear / self.curvature if self.curvature > 1.1 * self.linear else 1.0

    @property
    def bound(self) -> float:
        """What the coefficients prove, if they are feasible."""
        return min(self.share * (self.linear - self.share * self.curvature / 2), self.objective)

    def estimate(self, intercept: float, total: float) -> float:
        """Return about the relative gap, once the coefficients' total has been brought to 0."""
        gap = self.objective - self.linear + self.curvature / 2 + intercept * total + abs(total)
        return gap / self.objective


def stretch_for(worst: float) -> float | None:
    """Return the factor on the weights that removes a small shortfall, which is dear at huge C."""
    return (1 + 1e-11) / (1 - worst) if -1e-11 < worst < 0.5 else None


class Problem:
    """``|w|^2 / 2 + sum_i c_i max(0, 1 - y_i f_i)``, or that loss squared, on some rows."""

    def __init__(
        self, design: Design, rows: IndexArray, signs: FloatArray, costs: FloatArray, squared: bool
    ) -> None:
        self.design, self.rows, self.signs, self.costs = design, rows, signs, costs
        self.squared, self.size, self.width = squared, len(rows), design.width
        self.limits = np.full(len(rows), np.inf) if squared else costs

    def typical(self) -> tuple[float, float]:
        """Return about the mean of the rows' costs, and that of their squared lengths."""
        lengths = points.squared_norms(self.design.points, points.sampled(self.rows))
        return self.costs.sum() / self.size, lengths.sum() / len(lengths)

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

    def terms(self, objective: float, coef: FloatArray, combined: FloatArray) -> Terms:
        """Return both objectives, given the sum of the rows times ``coef``."""
        curvature = combined[:-1] @ combined[:-1]
        if self.squared:
            curvature += coef @ (coef / self.costs) / 2
        return Terms(objective, float(coef @ self.signs), float(curvature))

    def score(self, plane: Plane, shortfalls: FloatArray | None = None) -> Candidate:
        """Return what an answer proves, computed afresh from the rows."""
        weights, coef = plane.weights.copy(), plane.coef.copy()
        if self.design.one:
            hinge.balance(coef, self.limits)
        shortfalls = self.shortfalls(weights) if shortfalls is None else shortfalls
        free = (coef != 0) & (np.abs(coef) < self.limits)
        if self.design.one and not self.squared and (len(coef) <= hinge.SMALL or not free.any()):
            shift = hinge.best_intercept(self.signs * shortfalls, self.signs, self.costs)
            weights[-1], shortfalls = weights[-1] + shift, shortfalls - shift * self.signs
        objective = self.objective(weights, shortfalls)
        if stretch := stretch_for(shortfalls.max()):
            stretched = stretch * weights, 1 - stretch * (1 - shortfalls)
            if (other := self.objective(*stretched)) < objective * (1 + 1e-10):
                weights, objective = stretched[0], other
        terms = self.terms(objective, coef, self.design.combine(self.rows, coef))
        return Candidate(Plane(weights, terms.share * coef), objective, terms.bound)
