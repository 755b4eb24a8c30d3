"""What Newton's method asks of the rows: small sums, wherever the rows are kept.

Each round rounds off the hinge around the last round's multipliers. A row's ``level`` is then
linear in its shortfall, and its multiplier is its cost times its ``share``: its level clipped to
``[0, cap]``. Rows whose level is inside that range are curved.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tightfit.core.arrays import FloatArray
from tightfit.svm.linear.problem import Candidate, Plane, Terms

Line = Callable[[float], tuple[float, float, bool]]
"""For a step's length: how far the loss's derivative has risen, its own derivative there, and
whether any row may have changed its piece."""


class Rounding(NamedTuple):
    """A row's level is its last share over ``damping``, plus ``slope`` times its shortfall."""

    damping: float
    slope: float

    def levels(self, shares: Any, shortfalls: FloatArray) -> FloatArray:
        """Return the levels of some rows."""
        return shares / self.damping + self.slope * shortfalls


class Smoothed(ABC):
    """One round's objective at ``weights``. ``pull`` sums the rows times their coefficients."""

    slack = 1e-3
    """The share of its derivative that a line search may leave."""
    weights: FloatArray
    pull: FloatArray
    rounding: Rounding

    def __init__(self, weights: FloatArray, squared: bool) -> None:
        self.weights, self.cap = weights, math.inf if squared else 1.0

    def gradient(self) -> FloatArray:
        """Return the gradient. The intercept is not penalised."""
        gradient = self.weights - self.pull
        gradient[-1] = -self.pull[-1]
        return gradient

    def near(self) -> "Smoothed | None":
        """Return a copy that holds still the rows far from the margin, if that saves work."""
        return None

    @abstractmethod
    def begin(self, rounding: Rounding) -> float:
        """Begin a round, and return the objective without any rounding."""

    @abstractmethod
    def newton_step(self) -> FloatArray:
        """Return the step to the least value of the quadratic model."""

    @abstractmethod
    def along(self, direction: FloatArray) -> Line:
        """Choose the direction of the next move."""

    @abstractmethod
    def move(self, length: float) -> None:
        """Add a multiple of that direction to the weights."""

    @abstractmethod
    def end(self) -> tuple[Plane, Terms]:
        """End the round, and take its shares as the multipliers."""


class Summed(Protocol):
    """A problem whose rows are not at hand, and are known only by their sums."""

    size: int
    width: int
    squared: bool

    def typical(self) -> tuple[float, float]:
        """Return about the mean of the rows' costs, and that of their squared lengths."""

    def smoothed(self, weights: FloatArray, share: float) -> Smoothed:
        """Return the state at some weights, with one share for all rows."""

    def score(self, plane: Plane, shortfalls: FloatArray | None = None) -> Candidate:
        """Return what an answer proves."""
