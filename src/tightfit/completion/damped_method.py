"""The method for the squared loss where alpha is so small that plain sweeps crawl."""

import numpy as np

from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.lagrangian import Lagrangian
from tightfit.completion.method import Candidate
from tightfit.completion.problem import Answer, Squared
from tightfit.core.arrays import AnyArray
from tightfit.core.stopping import StoppingRule


class DampedMethod(Lagrangian):
    """Sweeps under a larger penalty, and makes up the difference through the targets."""

    def __init__(self, problem: Squared, start: Factors, norm: float, seed: int) -> None:
        """Take over factors whose residual has about the spectral norm ``norm``."""
        super().__init__(problem.entries, np.float64, start, 0.03, seed)
        self.problem, self.least = problem, problem.alpha
        self.alpha += 3 * problem.alpha
        self._level = 0.0
        self.engine.aim_at(
            self._values + (self.alpha - self.least) / norm * self.engine.residual().values
        )

    def weigh(self, predictions: AnyArray, multipliers: Entries) -> float:
        self.objective = self.problem.score(self.answer(), self.entries.minus(predictions))[0]
        ray = self.problem.ray(multipliers)
        self.primal_error = abs(1 - ray.bound(self.alpha) / self.objective)
        return 1 - ray.bound(self.norm) / self.objective

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        answer = Answer(self.engine.factors().balanced())
        ray = self.problem.ray(self.multipliers(answer.at(self.entries)))
        return Candidate(answer, self.problem.score(answer)[0], ray)
