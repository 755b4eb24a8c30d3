"""The method for the hinge loss."""

from collections.abc import Callable

import numpy as np

from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.lagrangian import Lagrangian
from tightfit.completion.method import Candidate
from tightfit.completion.problem import Answer, Hinge
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.stopping import StoppingRule


class HingeMethod(Lagrangian):
    """The augmented Lagrangian, with multipliers in a box."""

    def __init__(self, entries: Entries, C: float, start: Factors, seed: int) -> None:
        super().__init__(entries, np.float32, start, 0.25, seed)
        self.aim(1 / C)

    def aim(self, alpha: float) -> None:
        """Go on with C = 1 / alpha."""
        self.problem = Hinge(self.entries, 1 / alpha)
        self.C = self.problem.C

    def resume(self, multipliers: AnyArray) -> None:
        """Take over the multipliers of another method."""
        self.engine.aim_at(self._values + np.float32(self.alpha) * multipliers)

    def largest_alpha(self) -> float:
        """Return about the least 1 / C at which X is zero, after ``inspect`` at that point."""
        return self.norm / min(self.C * self.alpha, 1)

    def size(self, objective: float) -> float:
        return objective  # It is never zero.

    def weigh(self, predictions: AnyArray, multipliers: Entries) -> float:
        nuclear_norm = float(self.engine.factors().sizes().sum())
        self.objective = self.problem.best_multiple(predictions, nuclear_norm)[1]
        ray = self.problem.ray(multipliers)
        self.primal_error = abs(1 - ray.bound(self.alpha) / self.objective)
        return 1 - ray.bound(self.norm) / self.objective

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        return hinge_candidate(self.problem, self.engine.factors(), self.multipliers)


def hinge_candidate(
    problem: Hinge, factors: Factors, multipliers: Callable[[FloatArray], Entries]
) -> Candidate:
    """Score the best multiple of X, beside the multipliers that its predictions give."""
    factors = factors.balanced()
    predictions = factors.at(problem.entries)
    factors = factors.scaled(problem.best_multiple(predictions, float(factors.sizes().sum()))[0])
    ray = problem.ray(multipliers(predictions))
    return Candidate(Answer(factors), problem.objective(factors), ray)
