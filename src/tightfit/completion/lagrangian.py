"""The augmented Lagrangian, which turns exact matching and the hinge loss into smooth problems.

With multipliers z / alpha, the engine aims at the targets r + z under the penalty alpha. What it
leaves of them, clipped for the hinge loss, is the next z.
"""

import math
from abc import abstractmethod
from typing import Any

from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.method import Method, noise_norm
from tightfit.core.arrays import AnyArray
from tightfit.core.stopping import StoppingRule

_UPDATES, _SWEEPS, _RELAXATION = 4, 3, 1.5


class Lagrangian(Method):
    """Alternates a few sweeps with an update of the multipliers."""

    def __init__(
        self, entries: Entries, dtype: Any, start: Factors, share: float, seed: int
    ) -> None:
        super().__init__(entries, Engine(entries, dtype, start), seed)
        self.alpha = share * noise_norm(entries) * (math.sqrt(self.squares / len(entries)) or 1.0)
        self.C = math.inf
        self.primal_error = self.dual_error = math.inf
        self._span = self.alpha / 100, self.alpha * 30
        self._values = entries.values.astype(dtype)

    @abstractmethod
    def weigh(self, predictions: AnyArray, multipliers: Entries) -> float:
        """Set ``objective`` and ``primal_error``, and return the estimate of the relative gap."""

    def multipliers(self, predictions: AnyArray) -> Entries:
        """Return the next z."""
        z = self.engine.rows.targets.values - predictions
        if math.inf > self.C:
            z *= self._values
            z.clip(0, self.C * self.alpha, out=z)
            z *= self._values
        return self.entries.holding(z)

    def sharpen(self) -> bool:
        targets = self.engine.rows.targets.values
        if sharpened := super().sharpen():
            self._values = self.entries.values
            self.engine.aim_at(targets.astype(float))
        return sharpened

    def inspect(self, tol: float) -> float:
        if tol < 2e-5:
            self.sharpen()
        predictions = self.engine.predictions(self.entries)
        multipliers = self.multipliers(predictions)
        self.probe(multipliers)
        self.dual_error = abs(self.norm / self.alpha - 1)
        return self.weigh(predictions, multipliers)

    def advance(self, stop: StoppingRule) -> None:
        level, settled = self.change_rank(self.alpha, 0.5 if math.inf == self.C else 0.0)
        change = self._change_of_penalty() if settled else 1.0
        for _ in range(_UPDATES if settled else 1):
            if settled:
                z = self.multipliers(self.engine.predictions(self.entries)).values
                self.engine.aim_at(self._values + change * z)
                self.alpha, level, change = self.alpha * change, self.alpha * change, 1.0
            for _ in range(_SWEEPS):
                if not stop.out_of_time():
                    self.engine.sweep(level, _RELAXATION, 2, self.C * level)
        self.engine.balance()

    def _change_of_penalty(self) -> float:
        """A small alpha enforces the entries sooner, but makes each smooth problem harder."""
        if self.primal_error > 4 * self.dual_error and self.alpha > self._span[0]:
            return 0.6
        if self.dual_error > 6 * self.primal_error and self.alpha < self._span[1]:
            return 1.5
        return 1.0
