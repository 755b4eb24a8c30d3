"""The method for the squared loss, with or without a limit on the rank."""

import math

import numpy as np

from tightfit.completion.damped_method import DampedMethod
from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries
from tightfit.completion.method import Candidate, Method, noise_norm
from tightfit.completion.problem import Answer, Squared
from tightfit.completion.sweeping import Sweeping
from tightfit.core.lanes import LANES
from tightfit.core.stopping import StoppingRule

# Sweeps in a round, and their over-relaxation. A problem climbs to the rung that it needs.
_LADDER = ((3, 1.3), (6, 1.5), (10, 1.7), (16, 1.8), (24, 1.87))
_SLOW_ROUNDS = 3  # So many on the top rung that do not halve the gap end the climb.
_CLOSED_UP_TO = 500_000, 2000  # Entries and columns, for which a fixed-rank fit seeks the proof.


class SquaredMethod(Sweeping):
    """Alternates rank steps with sweeps. With a ``rank`` it may end at a stationary point."""

    def __init__(
        self, entries: Entries, alpha: float, start: Answer, rank: int | None, seed: int
    ) -> None:
        super().__init__(entries, Engine(entries, np.float32, start.factors, start.effects), seed)
        self.limited = rank is not None
        large = len(entries) > _CLOSED_UP_TO[0] or entries.n_columns > _CLOSED_UP_TO[1]
        self.hasty = self.limited and large  # Then it ends at a stationary point, proof or not.
        if rank is not None:
            self.most_rank, self.depth = min(rank, self.most_rank), 2
            self.count = min(-(-self.most_rank // LANES), 4) * LANES
        self.aim(alpha)

    def aim(self, alpha: float) -> None:
        """Go on with another penalty."""
        self.problem = Squared(self.entries, alpha)
        self.stationarity = None
        self._gain = self._gap = self._last_gap = math.inf
        self._rung = self._slow_rounds = 0
        self._woken = not self.limited

    def largest_alpha(self) -> float:
        """Return about the least penalty at which X is zero, after ``inspect`` at that point."""
        return self.norm

    def inspect(self, tol: float) -> float:
        alpha, full = self.problem.alpha, self.engine.rank == self.most_rank
        # About how far float32 moves the residual's spectral norm, which must come near alpha.
        rounding = 1e-6 * math.sqrt(self.squares / len(self.entries)) * noise_norm(self.entries)
        if rounding > (1e-2 if self.hasty else tol) * alpha:
            self.sharpen()
        stationary, self._gap = self.limited and self._gain <= tol, math.inf
        if self.hasty:
            if stationary:
                self.stationarity = self._gain
            elif not full:
                self.probe(self.engine.residual())
        elif stationary or not (self.limited and full and alpha and self._gain < math.inf):
            residual = self.engine.residual()
            self.objective, ray = self.problem.score(self.answer(), residual)
            self.probe(residual)
            size = max(self.size(self.objective), 1e-300)
            self._gap = (self.objective - ray.bound(self.norm)) / size
            held_back = full and self.probes.values.max(initial=0) > alpha
            if stationary and (held_back or not alpha or self._slow_rounds > 4 * _SLOW_ROUNDS):
                self.stationarity = self._gain
        return self._gap

    def advance(self, stop: StoppingRule) -> None:
        level, settled = self.change_rank(self.problem.alpha, 0.25 if self.hasty else 0.5)
        settled |= level == self.problem.alpha and self.engine.rank == self.most_rank
        if not self._woken and self.rank == self.most_rank and level == self.problem.alpha:
            self._woken = True  # With factors to spare, the probes would find such ratings.
            self.engine.wake(self.probes.random)
        if not settled:
            self._rung = 0
        elif self._gap == math.inf:
            self._rung = 1 + (self._rung > 0 and self._gain > 10 * stop.tol)
        elif self._gap > self._last_gap / 15:  # The last round's over-relaxation allowed more.
            self._rung = min(self._rung + 1, len(_LADDER) - 1)
        top = self._rung == len(_LADDER) - 1
        self._slow_rounds += top and self._gap > self._last_gap / 2
        sweeps, relaxation = _LADDER[self._rung]
        rough = not settled or (self.hasty and self._gain == math.inf)
        for _ in range(sweeps if settled else 2):
            gain, objective = self.engine.sweep(level, relaxation, 1 if rough else 2)
            if stop.out_of_time() or (self._gap == math.inf and gain <= stop.tol):
                break
        self.engine.balance()
        self.objective = objective + level * float(self.engine.factors().sizes().sum()) / 2
        self._gain, self._last_gap = (gain, self._gap) if settled else (math.inf, math.inf)

    def successor(self) -> Method:
        if self.limited or self._slow_rounds < _SLOW_ROUNDS:
            return self
        seed = int(self.probes.random.integers(2**31))
        return DampedMethod(self.problem, self.engine.factors().balanced(), self.norm, seed)

    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        answer = Answer(self.engine.factors().balanced(), self.engine.effects())
        return Candidate(answer, *self.problem.score(answer))
