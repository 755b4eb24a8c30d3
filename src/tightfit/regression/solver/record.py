"""What the outer loop has found so far."""

import time
from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.stopping import StoppingRule
from tightfit.regression.problem import Scores

_PATIENCE = 6


@dataclass(frozen=True)
class Solution:
    """One row of coefficients and one certificate per alpha. Other columns are zero throughout."""

    columns: IndexArray
    coefs: FloatArray
    certificates: list[Certificate]


class Record:
    """The latest answer for each step of a path, and whether it is final."""

    def __init__(self, count: int, stop: StoppingRule) -> None:
        self._stop = stop
        self._open = [True] * count
        self._failures = [0] * count
        self._batches: list[tuple[IndexArray, IndexArray, FloatArray]] = []
        self._certificates: dict[int, Certificate] = {}
        self._clock = time.perf_counter()

    def pending(self) -> IndexArray:
        """Return the steps whose answer is not final."""
        return np.array(self._open).nonzero()[0]

    def add(
        self, steps: IndexArray, columns: IndexArray, coefs: FloatArray, scores: Scores
    ) -> list[int]:
        """Store a batch. Return the places in it of the steps that must be solved again."""
        self._batches.append((steps, columns, coefs))
        stop, now = self._stop, time.perf_counter()
        late, share, self._clock = stop.out_of_time(), (now - self._clock) / len(steps), now
        numbers = scores.objectives.tolist(), scores.bounds.tolist(), scores.sizes.tolist()
        for step, objective, bound, size in zip(steps.tolist(), *numbers, strict=True):
            last = self._certificates.get(step)
            iterations, seconds = (
                (last.iterations + 1, last.seconds + share) if last else (1, share)
            )
            new = self._certificates[step] = stop.assess(
                objective, bound, size, iterations, seconds
            )
            self._open[step] = not (
                new.status is Status.OPTIMAL or late or iterations >= stop.max_iter
            )
        return [place for place, step in enumerate(steps.tolist()) if self._open[step]]

    def blame(self, step: int) -> int:
        """Count a failure that no missed column explains, and give the step up after several."""
        self._failures[step] += 1
        self._open[step] = self._failures[step] <= _PATIENCE
        return self._failures[step]

    def solution(self) -> Solution:
        """Return the latest answers together."""
        certificates = [self._certificates[step] for step in range(len(self._open))]
        steps, columns, coefs = self._batches[-1]
        if len(steps) == len(certificates):
            return Solution(columns, coefs, certificates)
        columns = np.unique(np.concatenate([batch[1] for batch in self._batches]))
        coefs = np.zeros((len(certificates), len(columns)))
        for steps, used, values in self._batches:
            coefs[steps] = 0.0
            coefs[np.ix_(steps, np.searchsorted(columns, used))] = values
        return Solution(columns, coefs, certificates)
