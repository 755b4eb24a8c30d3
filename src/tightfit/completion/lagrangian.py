"""The augmented Lagrangian, which turns exact matching and the hinge loss into smooth problems.

With multipliers z / alpha, the engine aims at the targets r + z under the penalty alpha. What it
leaves of them, clipped for the hinge loss, is the next z.
"""

import math
from abc import abstractmethod
from typing import Any

from tightfit.completion.engine import Engine
from tightfit.completion.entries import Entries, dot
from tightfit.completion.factors import Factors
from tightfit.completion.method import noise_norm
from tightfit.completion.sweeping import Sweeping
from tightfit.core.arrays import AnyArray
from tightfit.core.stopping import StoppingRule

_UPDATES, _SWEEPS, _RELAXATION = 4, 3, 1.5
_PATIENT_RELAXATION, _MOST_WAITS = 1.7, 4
_HASTY_ROUNDS = 6  # If so many do not halve the error, updates wait for the sweeps.


class Lagrangian(Sweeping):
    """Alternates a few sweeps with an update of the multipliers."""

    has_dual = True

    def __init__(
        self, entries: Entries, dtype: Any, start: Factors, share: float, seed: int
    ) -> None:
        super().__init__(entries, Engine(entries, dtype, start), seed)
        self.alpha = share * noise_norm(entries) * (math.sqrt(self.squares / len(entries)) or 1.0)
        self.C = math.inf
        self.least = 0.0  # The part of alpha that belongs to the problem itself.
        self.primal_error = self.dual_error = math.inf
        self._errors: list[float] = []
        self._careful, self._waits, self._step = False, 0, math.inf
        self._lowest, self._highest = self.alpha / 1000, self.alpha * 3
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
        targets = self.engine.rows.targets.values
        move = self._values + (1 - self.least / self.alpha) * multipliers.values - targets
        self._step = math.sqrt(dot(move, move) / len(move)) * noise_norm(self.entries) / self.alpha
        return self.weigh(predictions, multipliers)

    def advance(self, stop: StoppingRule) -> None:
        level, settled = self.change_rank(self.alpha, 0.5 if math.inf == self.C else 0.0)
        updates, change = self._plan() if settled else (0, 1.0)
        for turn in range(_UPDATES if settled else 1):
            if turn < updates:
                z = self.multipliers(self.engine.predictions(self.entries)).values
                self.engine.aim_at(self._values + (change - self.least / self.alpha) * z)
                self.alpha, level, change = self.alpha * change, self.alpha * change, 1.0
            relaxation = _RELAXATION if updates > 1 or not settled else _PATIENT_RELAXATION
            for _ in range(_SWEEPS):
                if not stop.out_of_time():
                    self.engine.sweep(level, relaxation, 2, self.C * level)
        self.engine.balance()

    def _plan(self) -> tuple[int, float]:
        """Return how often to update the multipliers in this round, and alpha's change.

        A small alpha enforces the entries sooner, but makes each smooth problem harder.
        """
        primal, dual, errors = self.primal_error, self.dual_error, self._errors
        errors.append(primal + dual)
        lower = 0.6 if self.alpha > self._lowest + 2 * self.least else 1.0
        higher = 1.5 if self.alpha < self._highest else 1.0
        self._careful |= len(errors) > _HASTY_ROUNDS and errors[-1] > errors[-_HASTY_ROUNDS] / 2
        if not self._careful:
            return _UPDATES, lower if primal > 4 * dual else higher if dual > 6 * primal else 1.0
        # Faint components follow the multipliers slowly, and oscillate if those move on before
        # the smooth problem is solved to well within the length of their step.
        if dual > 0.3 * self._step and self._waits < _MOST_WAITS:
            self._waits += 1
            return 0, 1.0
        waits, self._waits = self._waits, 0
        if dual > 0.1 * self._step:
            return 1, higher if waits == _MOST_WAITS else 1.0
        return 1, lower if primal > 0.3 * dual else 1.0
