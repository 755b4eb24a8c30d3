"""What the three problems' methods share: rounds of looking at the residual, then sweeping."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries, dot
from tightfit.completion.problem import Answer, Ray
from tightfit.completion.rank_step import rank_step, right_vectors
from tightfit.completion.spectrum import Probes
from tightfit.core.arrays import EPSILON
from tightfit.core.lanes import LANES
from tightfit.core.stopping import StoppingRule

_MOST_PROBES = 128


@dataclass(frozen=True)
class Candidate:
    """An answer with its objective and its multipliers, all in float64."""

    answer: Answer
    objective: float
    ray: Ray


class Method(ABC):
    """A round is ``inspect`` and then ``advance``. Neither proves anything."""

    has_dual = False  # Whether the multipliers are more than the answer's residual.

    def __init__(self, entries: Entries, engine: Engine, seed: int) -> None:
        self.entries, self.engine = entries, engine
        self.probes = Probes(entries.n_columns, np.random.default_rng(seed))
        self.depth, self.count = 3, LANES
        self.most_rank = entries.n_columns
        self.squares = dot(entries.values, entries.values)
        self.norm = 0.0  # The last estimate of the residual's spectral norm.
        self.objective = math.inf
        self.stationarity: float | None = None  # Set once the answer may be called local.
        self._level = math.inf
        self._residual: Entries | None = None

    @abstractmethod
    def inspect(self, tol: float) -> float:
        """Estimate the objective, and return an estimate of the relative gap."""

    @abstractmethod
    def advance(self, stop: StoppingRule) -> None:
        """Change the rank, and sweep."""

    @abstractmethod
    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        """Return the answer to certify."""

    def successor(self) -> "Method":
        """Return the method that should take the next round."""
        return self

    def answer(self) -> Answer:
        """Return the engine's current answer."""
        return Answer(self.engine.factors(), self.engine.effects())

    def size(self, objective: float) -> float:
        """Return what a gap is measured against."""
        return max(objective, EPSILON * self.squares / 2)

    def sharpen(self) -> bool:
        """Go on in float64. Return False if that is no change."""
        if self.engine.dtype == np.float64:
            return False
        answer = self.answer()
        del self.engine
        self.engine = Engine(self.entries, np.float64, answer.factors.balanced(), answer.effects)
        self._residual = None
        return True

    def probe(self, residual: Entries) -> None:
        """Find the directions in which the residual is largest."""
        known = right_vectors(self.engine.factors())
        self.norm = self.probes.update(residual, known, self.count, self.depth)
        self._residual = residual

    def change_rank(self, alpha: float, limit: float = 0.5) -> tuple[float, bool]:
        """Follow the last probe. Return the penalty to sweep at, and whether the rank has settled.

        The penalty falls to ``alpha`` by steps. A jump would let in many needless components,
        which a small penalty is slow to remove.
        """
        before, (residual, self._residual) = self.engine.rank, (self._residual, None)
        self._level = min(self._level, limit * self.norm)
        if residual is None or before == self.most_rank < self.entries.n_columns:
            self._level = 0.0
        level = max(alpha, self._level if self._level > 1e-10 else 0.0)
        if residual is not None:
            new = self.probes.vectors[:, : self.most_rank - before]
            self.engine.load(rank_step(self.engine.factors(), residual, level, new))
        grown = self.engine.rank - before
        wanted = min(2 * grown, self.most_rank - self.engine.rank, _MOST_PROBES)
        self.count = max(-(-wanted // LANES), 1) * LANES
        return level, level == alpha and grown <= max(LANES // 2, before // 20)


def noise_norm(entries: Entries) -> float:
    """Return about the spectral norm of independent noise of size one in these cells."""
    return sum(math.sqrt(len(entries) / side) for side in entries.shape)
