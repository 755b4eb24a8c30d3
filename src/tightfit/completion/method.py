"""What the outer loop asks of a method: rounds of looking at the answer, then improving it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from tightfit.completion.entries import Entries, dot
from tightfit.completion.problem import Answer, Ray
from tightfit.core.arrays import EPSILON, AnyArray
from tightfit.core.stopping import StoppingRule


@dataclass(frozen=True)
class Candidate:
    """An answer with its objective and its multipliers, all in float64."""

    answer: Answer
    objective: float
    ray: Ray


class Method(ABC):
    """A round is ``inspect`` and then ``advance``. Neither proves anything."""

    has_dual = False  # Whether the multipliers are more than the answer's residual.

    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.squares = dot(entries.values, entries.values)
        self.norm = 0.0  # The last estimate of the multipliers' spectral norm.
        self.depth = 3  # How hard that estimate tries.
        self.objective = math.inf
        self.stationarity: float | None = None  # Set once the answer may be called local.

    @property
    @abstractmethod
    def rank(self) -> int:
        """The current answer's rank."""

    @abstractmethod
    def answer(self) -> Answer:
        """Return the current answer."""

    @abstractmethod
    def inspect(self, tol: float) -> float:
        """Estimate the objective, and return an estimate of the relative gap."""

    @abstractmethod
    def advance(self, stop: StoppingRule) -> None:
        """Improve the answer."""

    @abstractmethod
    def candidate(self, stop: StoppingRule, last: bool) -> Candidate:
        """Return the answer to certify."""

    def predictions(self, entries: Entries) -> AnyArray:
        """Return the current answer at the cells of ``entries``."""
        return self.answer().at(entries)

    def successor(self) -> "Method":
        """Return the method that should take the next round."""
        return self

    def size(self, objective: float) -> float:
        """Return what a gap is measured against."""
        return max(objective, EPSILON * self.squares / 2)

    def sharpen(self) -> bool:
        """Go on in float64. Return False if that is no change."""
        return False


def noise_norm(entries: Entries) -> float:
    """Return about the spectral norm of independent noise of size one in these cells."""
    return sum(math.sqrt(len(entries) / side) for side in entries.shape)
