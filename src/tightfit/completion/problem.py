"""The three objectives, and the bound that any multipliers on the known entries prove for each."""

import math
from dataclasses import dataclass, replace

import numpy as np

from tightfit.completion.effects import Effects
from tightfit.completion.entries import Entries, dot
from tightfit.completion.factors import Factors
from tightfit.core.arrays import AnyArray, FloatArray

MATCH = 1e-9  # How nearly exact completion meets each entry, as a share of the largest.


@dataclass(frozen=True)
class Answer:
    """A candidate: X, and the effects if they are part of the problem."""

    factors: Factors
    effects: Effects | None = None

    def at(self, entries: Entries) -> FloatArray:
        """Return the predictions at the cells of ``entries``."""
        effects = () if self.effects is None else (self.effects.rows, self.effects.columns)
        return self.factors.at(entries, *effects)


@dataclass(frozen=True)
class Ray:
    """The multiples tY of some multipliers. Their dual objective is ``t linear - t^2 bend / 2``.

    A multiple is feasible if its spectral norm is at most ``radius``, and t at most ``longest``.
    """

    multipliers: Entries
    linear: float
    bend: float = 0.0
    radius: float = 1.0
    longest: float = math.inf

    def best(self, norm: float) -> float:
        """Return the best t that is feasible, if the spectral norm of Y is at most ``norm``."""
        if self.linear <= 0:
            return 0.0
        peak = self.linear / self.bend if self.bend else math.inf
        return min(peak, self.longest, self.radius / max(norm, 1e-300))

    def bound(self, norm: float) -> float:
        """Return the dual objective at the best feasible multiple."""
        t = self.best(norm)
        return t * (self.linear - t * self.bend / 2)

    def largest_norm(self, bound: float) -> float:
        """Return the largest norm of Y that would still prove ``bound``, or 0 if none would."""
        if bound <= 0:
            return math.inf
        if self.bound(0) < bound:
            return 0.0
        root = math.sqrt(max(self.linear**2 - 2 * self.bend * bound, 0))
        return self.radius * (self.linear + root) / (2 * bound)


@dataclass(frozen=True)
class Squared:
    """``sum((r - x)^2) / 2 + alpha |X|_*``, plus the cost of any effects."""

    entries: Entries
    alpha: float

    def score(self, answer: Answer, residual: Entries | None = None) -> tuple[float, Ray]:
        """Return the objective, and the ray through the residual."""
        if residual is None:
            residual = self.entries.minus(answer.at(self.entries))
        ray = self.ray(residual)
        objective = ray.bend / 2 + self.alpha * float(answer.factors.sizes().sum())
        if answer.effects is None:
            return objective, ray
        m, n = residual.shape
        sums = residual.row_sums(np.zeros(n))[:, 0], residual.column_sums(np.zeros(m))[:, 0]
        bend = sum(dot(x, x) / s for x, s in zip(sums, answer.effects.shrinkage, strict=True))
        return objective + answer.effects.penalty(), replace(ray, bend=ray.bend + bend)

    def ray(self, multipliers: Entries) -> Ray:
        """Return the ray through any multipliers, for the problem without effects."""
        y = multipliers.values
        return Ray(multipliers, dot(y, self.entries.values), dot(y, y), self.alpha)


@dataclass(frozen=True)
class Exact:
    """``|X|_*``, where X must match every entry. No cell occurs twice."""

    entries: Entries

    def mismatch(self, predictions: AnyArray) -> float:
        """Return the largest error, as a share of the largest entry."""
        values = self.entries.values
        return float(np.abs(values - predictions).max() / max(np.abs(values).max(), 1e-300))

    def objective(self, factors: Factors) -> float:
        """Return the nuclear norm, or infinity if an entry is not matched."""
        matched = self.mismatch(factors.at(self.entries)) <= MATCH
        return float(factors.sizes().sum()) if matched else math.inf

    def ray(self, multipliers: Entries) -> Ray:
        """Return the ray through any multipliers."""
        return Ray(multipliers, dot(multipliers.values, self.entries.values))


@dataclass(frozen=True)
class Hinge:
    """``|X|_* + C sum(max(0, 1 - m x))``, where each entry m is -1 or +1."""

    entries: Entries
    C: float

    def objective(self, factors: Factors) -> float:
        """Return the objective."""
        slack = np.maximum(1 - self.entries.values * factors.at(self.entries), 0)
        return float(factors.sizes().sum() + self.C * slack.sum())

    def best_multiple(self, predictions: AnyArray, nuclear_norm: float) -> tuple[float, float]:
        """Return the multiple of X, up to 2, with the least objective; and that objective."""
        margins = (self.entries.values * predictions).astype(float, copy=False)
        # As the multiple grows, the hinges go slack one by one, from the largest margin down.
        kinks = np.sort(margins[margins > 0.5])[::-1]
        slopes = nuclear_norm - self.C * (margins.sum() - kinks.cumsum())
        place = np.searchsorted(slopes, 0)
        multiple = float(1 / kinks[place]) if place < len(kinks) else 1.0
        slack = float(np.maximum(1 - multiple * margins, 0).sum())
        return multiple, multiple * nuclear_norm + self.C * slack

    def ray(self, multipliers: Entries) -> Ray:
        """Return the ray through multipliers that have the signs of their entries."""
        sizes = np.abs(multipliers.values)
        longest = self.C / max(float(sizes.max()), 1e-300)
        return Ray(multipliers, float(sizes.sum(dtype=float)), longest=longest)
