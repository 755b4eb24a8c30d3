"""The design problem: the value of an allocation, and the ceiling that a dual point proves.

An allocation x says how many runs each candidate gets beyond its lower limit. Without a number of
runs, the whole experiment counts as one run.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.design.criteria import Criterion
from tightfit.design.region import Region
from tightfit.design.space import Space, squared_lengths


@dataclass(frozen=True)
class Dual:
    """A matrix ``factor factor'`` and a price for each row of the region."""

    factor: FloatArray
    prices: FloatArray


@dataclass(frozen=True)
class Proof:
    """No allocation's value is above ``ceiling``. ``scores`` are the candidates' net merits."""

    ceiling: float
    dual: Dual
    scores: FloatArray


@dataclass(frozen=True)
class Subproblem:
    """The problem on a few candidates, whose rows are held in memory."""

    rows: FloatArray
    prior: FloatArray
    criterion: Criterion
    region: Region

    def information(self, x: FloatArray) -> FloatArray:
        return self.prior + (self.rows.T * x) @ self.rows

    def value(self, x: FloatArray) -> float:
        return self.criterion.value(self.information(x))

    def prove(self, dual: Dual) -> Proof:
        return _prove(self, dual, squared_lengths(self.rows @ dual.factor), 0.0)


@dataclass(frozen=True)
class Problem:
    """Maximise the criterion's value of ``fixed' fixed + sum_k x_k u_k u_k'`` over the region.

    ``fixed`` holds the runs already made and those that lower limits force.
    """

    space: Space
    fixed: FloatArray
    criterion: Criterion
    region: Region

    @cached_property
    def prior(self) -> FloatArray:
        return self.fixed.T @ self.fixed

    def restrict(self, indices: IndexArray) -> Subproblem:
        rows = self.space.rows(indices)
        return Subproblem(rows, self.prior, self.criterion, self.region.restrict(indices))

    def information(self, x: FloatArray) -> FloatArray:
        rows = self.weighted_rows(x)
        return rows.T @ rows

    def weighted_rows(self, x: FloatArray) -> FloatArray:
        """Return rows whose Gram matrix is the information."""
        used = np.flatnonzero(x)
        return np.vstack([self.fixed, self.space.rows(used) * np.sqrt(x[used])[:, None]])

    def value(self, x: FloatArray) -> float:
        return self.criterion.value(self.information(x))

    def blind_spots(self, used: IndexArray) -> FloatArray:
        """Return the directions about which a design on these candidates tells nothing."""
        return self.space.blind_spots(np.vstack([self.fixed, self.space.rows(used)]))

    def prove(self, dual: Dual) -> Proof:
        """Score every candidate. Any dual point gives a valid ceiling."""
        margin = self.space.rounding + 4 * EPSILON * self.space.dimension
        return _prove(self, dual, self.space.scores(dual.factor), margin)


def _prove(problem: Problem | Subproblem, dual: Dual, scores: FloatArray, margin: float) -> Proof:
    most, net = problem.region.ceiling(scores, dual.prices)
    most += float(np.vdot(dual.factor, problem.prior @ dual.factor))
    return Proof(most * (1 + margin) / problem.criterion.polar(dual.factor), dual, net)
