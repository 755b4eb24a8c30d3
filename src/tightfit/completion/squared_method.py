"""The method for the squared loss, with or without a limit on the rank."""

import math

import numpy as np

from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries
from tightfit.completion.method import Candidate, Method, noise_norm
from tightfit.completion.problem import Answer, Squared
from tightfit.core.lanes import LANES
from tightfit.core.stopping import StoppingRule

# Sweeps in a round, and their over-relaxation. A problem climbs to the rung that it needs.
_LADDER = ((3, 1.3), (6, 1.5), (10, 1.7), (16, 1.8), (24, 1.87))
_CLOSED_UP_TO = 500_000, 2000  # Entries and columns, for which a fixed-rank fit seeks the proof.


class SquaredMethod(Method):
    """Alternates rank steps with sweeps. With a ``rank`` it may end at a stationary point."""

    def __init__(
        self, entries: Entries, alpha: float, start: Answer, rank: int | None, seed: int
    ) -> None:
        super().__init__(entries, Engine(entries, np.float32, start.factors, start.effects), seed)
        self.limited = rank is not None
        self.large = len(entries) > _CLOSED_UP_TO[0] or entries.n_columns > _CLOSED_UP_TO[1]
        if rank is not None:
            self.most_rank, self.depth = min(rank, self.most_rank), 2
            self.count = min(-(-self.most_rank // LANES), 2) * LANES
        self.aim(alpha)

    def aim(self, alpha: float) -> None:
        """Go on with another penalty."""
        self.problem = Squared(self.entries, alpha)
        self.stationarity = None
        self._gain = self._gap = self._expected = math.inf
        self._rung = 0
        self._settled = False

    def largest_alpha(self) -> float:
        """Return about the least penalty at which X is zero, after ``inspect`` at that point."""
        return self.norm

    def inspect(self, tol: float) -> float:
        alpha, full = self.problem.alpha, self.engine.rank == self.most_rank
        rounding = 1e-6 * math.sqrt(self.squares / len(self.entries)) * noise_norm(self.entries)
        if rounding > tol * alpha and not (self.limited and self.large and alpha > rounding * 1e2):
            self.sharpen()
        stationary = self.limited and self._gain <= tol
        if stationary and self.large:
            self.stationarity = self._gain
            return math.inf
        if self.limited and full and not stationary and self._gain < math.inf and alpha:
            return math.inf
        residual = self.engine.residual()
        self.objective, ray = self.problem.score(self.answer(), residual)
        self.probe(residual)
        if stationary and (not alpha or (full and self.probes.values.max(initial=0) > alpha)):
            self.stationarity = self._gain
        self._gap = (self.objective - ray.bound(self.norm)) / max(self.size(self.objective), 1e-300)
        return self._gap

    def advance(self, stop: StoppingRule) -> None:
        probed = self._residual is not None
        level, settled = self.change_rank(self.problem.alpha)
        full = self.engine.rank == self.most_rank
        if not settled:
            self._rung, self._expected = 0, math.inf
        elif self._settled and ((probed and not self.large) or not self.limited):
            # Climb if the last round gained clearly less than its over-relaxation allows.
            self._rung += self._gap > self._expected and self._rung + 1 < len(_LADDER)
        elif self.limited:
            self._rung = 1
        sweeps, relaxation = _LADDER[self._rung]
        self._expected, self._settled = self._gap / 15, settled
        for _ in range(sweeps if settled else 2):
            gain, objective = self.engine.sweep(level, relaxation, 2 if settled else 1)
            if stop.out_of_time() or (full and not probed and gain <= stop.tol):
                break
        self.engine.balance()
        self.objective = objective + level * float(self.engine.factors().sizes().sum()) / 2
        self._gain = gain if level == self.problem.alpha and (settled or full) else math.inf

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        answer = Answer(self.engine.factors().balanced(), self.engine.effects())
        return Candidate(answer, *self.problem.score(answer))
