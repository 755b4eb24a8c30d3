"""The proof of how near an answer is to the optimum."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from tightfit.core.arrays import FloatArray
from tightfit.core.display import certificate_html


class Status(StrEnum):
    """What a certificate proves, from the strongest claim to the weakest."""

    OPTIMAL = "optimal"
    """The relative gap is at most ``tol``."""
    BOUNDED = "bounded"
    """A hard problem, with a proven bound that is not tight."""
    LOCAL = "local"
    """A stationary point of a nonconvex problem."""
    SUBOPTIMAL = "suboptimal"
    """An audited fit whose gap is above ``tol``."""
    STOPPED = "stopped"
    """A limit ended the solve."""


@dataclass(frozen=True)
class Certificate:
    """A proven bound on how far an answer is from the best possible.

    Attributes
    ----------
    status : Status
        What is proven. It compares equal to its name, such as ``"optimal"``.
    objective : float
        The documented objective of the answer as returned, in the user's units.
    bound : float
        The objective of a feasible dual point: no answer can be lower.
    size : float
        What the gap is divided by to free it of units: the objective, floored at the rounding
        level of the null model's.
    iterations : int
        The certified outer steps that were taken.
    seconds : float
        The time that the solver took.
    dual : ndarray or None
        The dual point behind the bound, where the answer alone does not give it.
    stationarity : float or None
        For a nonconvex penalty, the share of the objective that changing one coefficient can gain.
    """

    status: Status
    objective: float
    bound: float
    size: float = field(repr=False)
    iterations: int = 0
    seconds: float = 0.0
    dual: FloatArray | None = field(default=None, repr=False, compare=False)
    stationarity: float | None = field(default=None, repr=False)

    @property
    def gap(self) -> float:
        """The most by which any answer can improve on ``objective``."""
        return self.objective - self.bound

    @property
    def relative_gap(self) -> float:
        """The gap, free of units."""
        return relative_gap(self.objective, self.bound, self.size)

    def scaled(self, factor: float) -> "Certificate":
        """Return the same proof for the objective times a positive factor."""
        objective, bound, size = (factor * x for x in (self.objective, self.bound, self.size))
        return replace(self, objective=objective, bound=bound, size=size)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON holds them, with None for an infinity."""
        names = ("objective", "bound", "gap", "relative_gap", "iterations", "seconds")
        numbers = {name: getattr(self, name) for name in names}
        return {"status": str(self.status)} | {
            name: value if math.isfinite(value) else None for name, value in numbers.items()
        }

    def _repr_html_(self) -> str:
        return certificate_html(self)

    def __str__(self) -> str:
        return (
            f"{self.status}: objective {self.objective:.9g}, bound {self.bound:.9g}, "
            f"relative gap {self.relative_gap:.1e}"
        )


def relative_gap(objective: float, bound: float, size: float) -> float:
    """Return ``(objective - bound) / size``. A closed gap is 0 at any size."""
    gap = objective - bound
    if gap == 0:
        return 0.0
    return gap / size if size > 0 else math.inf


def total(parts: Sequence[Certificate]) -> Certificate:
    """Certify the sum of independent problems, such as those of several targets."""
    if len(parts) == 1:
        return parts[0]
    residuals = [part.stationarity for part in parts if part.stationarity is not None]
    return Certificate(
        status=max((part.status for part in parts), key=list(Status).index),
        objective=sum(part.objective for part in parts),
        bound=sum(part.bound for part in parts),
        size=sum(part.size for part in parts),
        iterations=max(part.iterations for part in parts),
        seconds=sum(part.seconds for part in parts),
        stationarity=max(residuals, default=None),
    )
