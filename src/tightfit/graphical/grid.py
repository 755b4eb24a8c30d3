"""The values of alpha that a path or a search goes through, from the largest."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.graphical.walk import Walk

_PATIENCE = 3
_DEEPEST = 1e-5  # Of the alpha at which nearly every variable has an edge.
_MOST_STEPS = 100_000


@dataclass(frozen=True)
class Grid:
    """Falling alphas. A search takes all that the user gave, and of others as many as help.

    ``connected`` is the alpha below which nine variables in ten have an edge, or None for the
    user's own values.
    """

    alphas: FloatArray
    connected: float | None = None

    @classmethod
    def of(cls, alphas: Any, walk: Walk, eps: float = 0.01) -> "Grid":
        """Take values, or the number of steps from an empty graph's alpha to ``eps`` times it."""
        if not isinstance(alphas, Integral):
            return cls(_check_alphas(alphas))
        steps = checks.check_integer("alphas", alphas, 2)
        if steps > _MOST_STEPS:
            raise InputError(f"alphas is {steps:,}, and the limit is {_MOST_STEPS:,} steps.")
        points = walk.entry_points()
        if not len(points := np.sort(points[points > 0])):
            return cls(np.ones(1), 1.0)
        top = float(points[-1]) * (1 + 1e-12)  # Rounding must not let the first edge in.
        # In mixed units, a small column joins a large one long before it joins its own kind.
        own = np.sort(walk.covariance.matrix.diagonal() / walk.units**2)
        tenths = (float(each[len(each) // 10]) for each in (points, own[own > 0]))
        connected = max(min(tenths), 1e-12 * top)
        fall = math.log(eps) / (steps - 1)
        count = min(int(math.log(_DEEPEST * connected / top) / fall), 10 * _MOST_STEPS)
        return cls(top * np.exp(fall * np.arange(max(count, steps))), connected)

    def ahead(self, losses: list[float]) -> list[float]:
        """Return the next alphas after those with these losses: a few that a search will want."""
        idle = len(losses) - 1 - int(np.argmin(losses)) if losses else 0
        count = _PATIENCE - idle if self.connected is not None and idle < _PATIENCE else _PATIENCE
        return list(self.alphas[len(losses) :][:count].tolist())

    def is_settled(self, losses: list[float], size: float) -> bool:
        """Say whether smaller alphas than those with these losses are unlikely to do better.

        A loss may rise while the first edges enter, and fall later. So a rise counts only once
        the graph is connected, or the loss is worse than the empty graph's by its own ``size``.
        """
        if self.connected is None or len(losses) <= _PATIENCE:
            return False
        noise, recent = 1e-5 * size, losses[-_PATIENCE:]
        if recent == sorted(recent) and recent[-1] > losses[0] + size:
            return True
        first = max(int((self.alphas[: len(losses)] >= self.connected).sum()) - 1, 0)
        earlier = losses[first:-_PATIENCE]
        return bool(earlier) and min(recent) > min(earlier) - noise


def _check_alphas(alphas: Any) -> FloatArray:
    values = checks.check_floats("alphas", alphas)
    if values.ndim != 1 or not values.size:
        raise InputError(f"alphas must be a count or a list of values, not {alphas!r}.")
    if not (fits := np.isfinite(values) & (values >= 0)).all():
        raise InputError(f"alphas must be finite and at least 0, not {values[~fits][0]:g}.")
    return np.unique(values)[::-1].copy()
