"""What a separator minimises, and the bound that multipliers of the rows prove."""

import math
from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.piecewise import normal
from tightfit.core.piecewise.design import Design
from tightfit.svm.separation.bowl import Bowl


@dataclass(frozen=True)
class Problem:
    """The lifted rows that have a weight, with signs of 1 and -1.

    The norm of theta is that of ``units * theta``, without the intercept. ``costs`` is what each
    row's slack counts for. A row's multiplier u has the row's sign.
    """

    goal: str
    design: Design
    signs: FloatArray
    costs: FloatArray
    units: FloatArray
    bowl: Bowl | None

    def norm(self, theta: FloatArray) -> float:
        return float(np.linalg.norm(self.units * theta[:-1]))

    def slack(self, theta: FloatArray) -> FloatArray:
        """Return how far each row falls short of its side of the slab."""
        return np.maximum(1 - self.signs * self.design.times(theta), 0.0)

    def rounding(self, theta: FloatArray) -> float:
        """Return the error in a decision value that is computed in the user's units."""
        return 4 * EPSILON * float(np.abs(theta) @ self.design.coarseness)

    def objective(self, theta: FloatArray) -> float:
        """Return the objective, which is infinite if a constraint is broken."""
        slack = self.slack(theta)
        if self.bowl is not None and self.bowl.curvature(theta) < 1 - 1e-9:
            return math.inf
        if self.goal == "margin":
            return self.norm(theta) if slack.max() <= 1e-9 + self.rounding(theta) else math.inf
        return float(self.costs @ slack) + (self.norm(theta) if self.goal == "tradeoff" else 0.0)

    def constant(self) -> FloatArray:
        """Return the best theta that puts every row in one class."""
        return np.append(np.zeros(len(self.units)), 1.0 if self.costs @ self.signs > 0 else -1.0)

    def hull_weights(self, u: FloatArray) -> FloatArray | None:
        """Return the sizes of multipliers, scaled to total 1 in each class."""
        sizes, positive = np.maximum(self.signs * u, 0.0), (self.signs > 0).astype(np.intp)
        totals = np.bincount(positive, sizes, 2)
        return sizes / totals[positive] if totals.all() else None

    def bound(self, u: FloatArray, theta: FloatArray) -> tuple[float, FloatArray]:
        """Make multipliers feasible. Return the bound, which is the sum of their sizes, and those.

        They must balance the classes, stay within the costs, and combine the rows into a vector
        no longer than 1, or for the goal "slack" into 0. An entry of that vector that is within
        rounding of 0 is charged for at the size of theta instead.
        """
        weights = self.hull_weights(u)
        if weights is None:
            return 0.0, np.zeros(len(u))
        pull = np.abs(self.design.combine(self.signs * weights)[:-1])
        most = math.inf
        if self.goal != "margin":
            used = weights > 0
            most = min(np.abs(u).sum() / 2, (self.costs[used] / weights[used]).min())
        options = [(0.0, 0.0)]
        for rounding in 0.0, normal.BALANCE * (100 if self.goal == "slack" else 1):
            small = pull <= rounding
            length = float(np.linalg.norm(pull[~small] / self.units[~small]))
            total = min(most, 1 / length) if length else most
            if total < math.inf and (self.goal != "slack" or small.all()):
                options.append((total * float(2 - pull[small] @ np.abs(theta[:-1][small])), total))
        bound, total = max(options)
        return float(bound), total * weights
