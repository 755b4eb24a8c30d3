"""Hessians from a share of the rows, pooled into an estimate at any point near them."""

from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.regression.losses.likelihood import Expansion

_ROOM = 2_000_000  # Entries of all the Hessians that are kept.


class Estimate(NamedTuple):
    """A Hessian over the rows' mean curvature. ``noise`` is its squared relative error."""

    point: FloatArray
    matrix: FloatArray
    noise: float
    steepest: float

    @classmethod
    def of(cls, point: FloatArray, at: Expansion, noise: float) -> Self:
        with np.errstate(invalid="ignore"):
            return cls(point, at.hessian / max(at.curvature, 1e-300), noise, at.steepest)


class Estimates:
    """The latest Hessians in some sorted variables.

    Away from its point a Hessian drifts, by about the move of the predictors. Those from different
    rows average out their noise, so the steps get better as they get shorter.
    """

    def __init__(self, variables: IndexArray) -> None:
        self.variables = variables
        self.room = min(max(_ROOM // len(variables) ** 2, 3), 24)
        self.kept: list[Estimate] = []

    def add(self, new: list[Estimate]) -> None:
        """Keep all but those from a trial step that overflowed, which would spoil the others."""
        sound = [each for each in new if 0 < each.matrix.trace() < np.inf]
        self.kept = [*self.kept, *sound][-self.room :]

    def exact(self, point: FloatArray) -> Estimate | None:
        """Return the Hessian of all rows at this very point, if it is kept."""
        same = (each for each in self.kept if not each.noise and (each.point == point).all())
        return next(same, None)

    def drifts(self, point: FloatArray, others: list[FloatArray]) -> FloatArray:
        """Return the squared relative error of a Hessian from each other point, without noise."""
        moves = (np.array(others) - point)[:, self.variables]
        return np.abs(((moves @ self.kept[-1].matrix) * moves).sum(axis=1)) / 2

    def _best(self, point: FloatArray) -> tuple[IndexArray, float]:
        """Return the places of the Hessians to average, and the average's squared error."""
        drifts = self.drifts(point, [each.point for each in self.kept])
        noises = np.array([each.noise for each in self.kept])
        errors = np.nan_to_num(drifts + noises, nan=np.inf)
        chosen = np.flatnonzero(errors <= 2 * errors.min())
        return chosen, drifts[chosen].mean() + noises[chosen].mean() / len(chosen)

    def error(self, point: FloatArray) -> float:
        """Return the squared relative error of ``near(point)``."""
        return self._best(point)[1] if self.kept else np.inf

    def near(self, point: FloatArray) -> FloatArray:
        """Return the best estimate at a point."""
        return np.mean([self.kept[i].matrix for i in self._best(point)[0]], axis=0)

    def lacking(self, points: list[FloatArray], allowed: float, noise: float) -> list[int]:
        """Return the places of some points whose new Hessians would serve the others too."""
        if not self.kept:
            return [len(points) // 2]
        errors = np.array([self.error(point) for point in points])
        chosen: list[int] = []
        while not errors.max() <= allowed and len(chosen) < self.room // 2:
            chosen.append(worst := int(errors.argmax()))
            errors = np.fmin(errors, self.drifts(points[worst], points) + min(noise, allowed))
            errors[worst] = 0.0
        return chosen
