"""The method for the least nuclear norm that matches every entry."""

import math
from collections.abc import Iterator

import numpy as np

from tightfit.completion.entries import Entries, dot
from tightfit.completion.factors import Factors
from tightfit.completion.lagrangian import Lagrangian
from tightfit.completion.matching import match
from tightfit.completion.method import Candidate
from tightfit.completion.problem import Answer, Exact
from tightfit.core.arrays import AnyArray
from tightfit.core.stopping import StoppingRule

_MOST_CELLS = 4e6  # Up to this size, a last mismatch may be added as a dense matrix.


class ExactMethod(Lagrangian):
    """The augmented Lagrangian comes near the entries, and Gauss-Newton steps meet them."""

    def __init__(self, entries: Entries, start: Factors, seed: int) -> None:
        super().__init__(entries, np.float64, start, 0.03, seed)
        self.problem = Exact(entries)
        self._failures = 0

    def size(self, objective: float) -> float:
        return objective if objective < math.inf else self.objective

    def weigh(self, predictions: AnyArray, multipliers: Entries) -> float:
        if not self.squares:
            self.objective = 0.0
            return 0.0
        bound, errors = self.problem.ray(multipliers).bound(self.norm), predictions
        errors -= self.entries.values
        self.primal_error = 3 * math.sqrt(dot(errors, errors) / self.squares)
        self.objective = max(float(self.engine.factors().sizes().sum()), bound)
        return 1 - bound / max(self.objective, 1e-300) + self.primal_error

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        ray = self.problem.ray(self.multipliers(self.engine.predictions(self.entries)))
        enough, best = ray.bound(self.norm) * (1 + stop.tol), None
        for factors in self._matches(stop, last):
            objective = self.problem.objective(factors)
            if best is None or objective <= best.objective:
                best = Candidate(Answer(factors), objective, ray)
            if objective <= enough:
                break
        assert best is not None
        return best

    def _matches(self, stop: StoppingRule, last: bool) -> Iterator[Factors]:
        """Yield ways to meet the entries from the current point, from the lowest rank up."""
        factors = self.engine.factors()
        sizes = factors.sizes()
        # Where a low-rank matrix is being recovered, faint components are on their way out.
        clear = int(np.sum(sizes > 1e-3 * sizes.max(initial=0)))
        for rank in sorted({clear, factors.rank}):
            yield match(self.problem, factors.leading(rank), stop)
        self._failures += 1
        if (last or self._failures > 1) and math.prod(self.entries.shape) <= _MOST_CELLS:
            yield self._with_remainder(factors)

    def _with_remainder(self, factors: Factors) -> Factors:
        """Add what is left of the entries, at the price of a full rank."""
        remainder = self.entries.minus(factors.at(self.entries)).to_sparse().toarray()
        U, sizes, Vt = np.linalg.svd(factors.P @ factors.Q.T + remainder, full_matrices=False)
        kept = sizes > 1e-14 * sizes[0]
        return Factors(U[:, kept] * np.sqrt(sizes[kept]), Vt[kept].T * np.sqrt(sizes[kept]))
