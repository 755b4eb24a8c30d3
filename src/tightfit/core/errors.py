"""The errors and warnings that tightfit raises."""

from typing import Any


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause."""


class NoSolutionError(ValueError):
    """The problem has no solution, and ``proof`` holds the evidence."""

    def __init__(self, message: str, proof: Any = None) -> None:
        super().__init__(message)
        self.proof = proof


class InfeasibleError(NoSolutionError):
    """No answer meets the constraints."""


class UnboundedError(NoSolutionError):
    """The objective keeps falling as the answer runs away."""


class SeparationError(UnboundedError):
    """The columns separate the responses, so the likelihood has no maximum."""


class GridEdgeWarning(UserWarning):
    """The best penalty is at the edge of the grid, so a better one may lie beyond it."""
