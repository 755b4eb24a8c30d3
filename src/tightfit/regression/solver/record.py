"""What the outer loop has found so far."""

import time
from collections.abc import Container
from dataclasses import dataclass
from typing import cast

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.errors import SeparationError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.problem import Scores

_PATIENCE = 6


@dataclass(frozen=True)
class Solution:
    """One row of coefficients and one certificate per alpha. Other variables are always zero."""

    variables: IndexArray
    coefs: FloatArray
    certificates: list[Certificate]
    ended_by: SeparationError | None = None
    """Why there are fewer rows than alphas, if there are."""

    def followed_by(self, later: "Solution") -> "Solution":
        """Return this solution and then another of the same problem."""
        variables = np.union1d(self.variables, later.variables)
        coefs = np.zeros((len(self.coefs) + len(later.coefs), len(variables)))
        coefs[: len(self.coefs), np.searchsorted(variables, self.variables)] = self.coefs
        coefs[len(self.coefs) :, np.searchsorted(variables, later.variables)] = later.coefs
        return Solution(variables, coefs, self.certificates + later.certificates, later.ended_by)

    def only(self, steps: IndexArray) -> "Solution":
        """Return those of some steps that were reached."""
        reached = steps[steps < len(self.coefs)]
        certificates = [self.certificates[step] for step in reached]
        return Solution(self.variables, self.coefs[reached], certificates, self.ended_by)


class Record:
    """The latest answer for each step of a path, and whether it is final."""

    def __init__(self, count: int, stop: StoppingRule, leading: Container[int] = ()) -> None:
        self._stop, self._leading = stop, leading
        self._open = [True] * count
        self._failures = [0] * count
        self._batches: list[tuple[IndexArray, IndexArray, FloatArray]] = []
        self._certificates: dict[int, Certificate] = {}
        self._end, self._ended_by = count, cast(SeparationError | None, None)
        self._clock = time.perf_counter()

    def pending(self) -> IndexArray:
        """Return the steps whose answer is not final."""
        return np.array(self._open[: self._end], bool).nonzero()[0]

    def add(
        self, steps: IndexArray, variables: IndexArray, coefs: FloatArray, scores: Scores
    ) -> list[int]:
        """Store a batch. Return the places in it of the steps that must be solved again."""
        self._batches.append((steps, variables, coefs))
        stop, now = self._stop, time.perf_counter()
        late, share, self._clock = stop.out_of_time(), (now - self._clock) / len(steps), now
        assess, proofs = stop.assess, scores.bounds
        if scores.stationarity is not None:
            assess, proofs = stop.assess_locally, scores.stationarity  # type: ignore[assignment]
        numbers = scores.objectives.tolist(), proofs.tolist(), scores.sizes.tolist()
        for step, objective, proof, size in zip(steps.tolist(), *numbers, strict=True):
            last = self._certificates.get(step)
            iterations, seconds = (
                (last.iterations + 1, last.seconds + share) if last else (1, share)
            )
            new = self._certificates[step] = assess(objective, proof, size, iterations, seconds)
            self._open[step] = not (
                new.status is not Status.STOPPED or late or iterations >= stop.max_iter
            )
        return [place for place, step in enumerate(steps.tolist()) if self._open[step]]

    def blame(self, step: int) -> int:
        """Count a failure that no missed column explains, and give the step up after several."""
        self._failures[step] += 1
        self._open[step] = self._failures[step] <= _PATIENCE and step not in self._leading
        return self._failures[step]

    def end_before(self, step: int, cause: SeparationError) -> None:
        """Give up this step and all later ones."""
        if step < self._end:
            self._end, self._ended_by = step, cause

    def solution(self) -> Solution:
        """Return the latest answers together."""
        certificates = [self._certificates[step] for step in range(self._end)]
        steps, variables, coefs = self._batches[-1]
        if len(steps) < len(self._open):
            variables = np.unique(np.concatenate([batch[1] for batch in self._batches]))
            coefs = np.zeros((len(self._open), len(variables)))
            for steps, used, values in self._batches:
                coefs[steps] = 0.0
                coefs[np.ix_(steps, np.searchsorted(variables, used))] = values
        return Solution(variables, coefs[: self._end], certificates, self._ended_by)
