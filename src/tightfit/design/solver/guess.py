"""A rough guess at the optimal weights, by multiplicative updates with momentum in float32.

It ignores all constraints, and only chooses where the exact method starts.
"""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.design.criteria import Determinant, TotalVariance, Variance, inverse_root
from tightfit.design.problem import Problem
from tightfit.design.region import largest
from tightfit.design.space import squared_lengths

_FEW = 80  # So few candidates need no guess.
_MOMENTUM = 0.75
_ROUNDS, _UPDATES = 3, 10
_NEAR = 0.93  # A candidate whose score is this near the mean may yet get weight.


@dataclass(frozen=True)
class Guess:
    """Likely candidates in rising order, and weights for them, if any were computed."""

    chosen: IndexArray
    weights: FloatArray | None


def guess_weights(problem: Problem) -> Guess:
    """Thin out a sample of the candidates, and let those that were dropped too soon return."""
    dimension = problem.space.dimension
    wanted = max(min(dimension * (dimension + 1) // 2 + 4 * dimension, 16 * dimension), 60)
    sample = np.flatnonzero(problem.region.upper)
    if len(sample) <= _FEW:
        return Guess(sample, None)
    if len(sample) > 30 * wanted:
        sample = np.sort(np.random.default_rng(0).choice(sample, 30 * wanted, replace=False))
    state = _Updates(problem, sample)
    try:
        while len(state.places) > wanted:
            state.update(2 if len(state.places) > 4 * wanted else 3)
            state.keep(largest(state.promise(), max(len(state.places) // 2, wanted)))
        for _ in range(_ROUNDS):
            state.update(_UPDATES)
            state.renew(wanted // 4)
        state.update(_UPDATES)
        state.renew(wanted // 4)
    except np.linalg.LinAlgError:
        return Guess(sample[np.sort(state.places[:wanted])], None)
    order = np.argsort(state.places)
    return Guess(sample[state.places[order]], state.weights[order].astype(np.float64))


class _Updates:
    """Weights on some ``places`` of a sample. Scores are relative to their weighted mean."""

    def __init__(self, problem: Problem, sample: IndexArray) -> None:
        self.criterion = problem.criterion
        # The p of Kiefer's criterion tr(N^-p), where a large p stands in for E.
        self.order = {Determinant: 0, TotalVariance: 1}.get(type(self.criterion), 4)
        self.prior = problem.prior / problem.region.total + 1e-5 * np.eye(len(problem.prior))
        self.rows = self.sample = problem.space.rows(sample).astype(np.float32)
        self.places = np.arange(len(sample))
        self.weights = np.full(len(sample), 1 / len(sample), np.float32)
        self.pace = np.zeros(len(sample), np.float32)

    def update(self, times: int) -> None:
        """Multiply each weight by a power of its score, and by part of its last multiplier."""
        power = 1 / (1 + self.order)
        for _ in range(times):
            self._refresh()
            scores = _scores(self.rows, self.factor)
            self.level = scores @ self.weights
            self.pace = _MOMENTUM * self.pace + power * np.log(scores / self.level)
            self.weights = np.maximum(self.weights * np.exp(np.minimum(self.pace, 3)), 1e-12)
            self.weights /= self.weights.sum()

    def _refresh(self) -> None:
        factor = inverse_root(self.prior + (self.rows.T * self.weights) @ self.rows)
        if factor is None:
            raise np.linalg.LinAlgError
        if isinstance(self.criterion, Variance):
            turned = factor.T @ self.criterion.contrasts
            for _ in range(self.order.bit_length() - 1):
                turned = turned @ turned.T
                turned /= np.linalg.norm(turned)
            factor = factor @ turned
        self.factor = factor.astype(np.float32)

    def promise(self) -> AnyArray:
        """Return the logarithm of each weight, a few updates from now."""
        return np.log(self.weights) + 3 * self.pace

    def keep(self, kept: AnyArray) -> None:
        self.places, self.rows, self.pace = self.places[kept], self.rows[kept], self.pace[kept]
        self.weights = self.weights[kept] / self.weights[kept].sum()

    def renew(self, most: int) -> None:
        """Drop the hopeless, and admit the best of the rest of the sample."""
        scores = _scores(self.sample, self.factor) / self.level
        hopeful = (scores[self.places] > _NEAR) | (self.weights > 0.1 / len(self.weights))
        self.keep(hopeful)
        scores[self.places] = 0
        near = np.flatnonzero(scores > _NEAR)
        near = near[largest(scores[near], most)]
        fresh = np.full(len(near), 0.05 / len(self.places), np.float32)
        self.places = np.append(self.places, near)
        self.rows = self.sample[self.places]
        self.weights, self.pace = np.append(self.weights, fresh), np.append(self.pace, 0 * fresh)


def _scores(rows: AnyArray, factor: AnyArray) -> AnyArray:
    return squared_lengths(rows @ factor) + 1e-20
