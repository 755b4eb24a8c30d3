"""What the methods on the factor engine share: probe the residual, change the rank, and sweep."""

import math

import numpy as np

from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries
from tightfit.completion.method import Method
from tightfit.completion.problem import Answer
from tightfit.completion.rank_step import rank_step, right_vectors
from tightfit.completion.spectrum import Probes
from tightfit.core.arrays import AnyArray
from tightfit.core.lanes import LANES

_MOST_PROBES = 128


class Sweeping(Method):
    """A method whose answer the engine holds."""

    def __init__(self, entries: Entries, engine: Engine, seed: int) -> None:
        super().__init__(entries)
        self.engine, self.probes = engine, Probes(entries.n_columns, np.random.default_rng(seed))
        self.count, self.most_rank = LANES, entries.n_columns
        self._level = math.inf
        self._residual: Entries | None = None

    @property
    def rank(self) -> int:
        return self.engine.rank

    def answer(self) -> Answer:
        return Answer(self.engine.factors(), self.engine.effects())

    def predictions(self, entries: Entries) -> AnyArray:
        return self.engine.predictions(entries)

    def sharpen(self) -> bool:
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
