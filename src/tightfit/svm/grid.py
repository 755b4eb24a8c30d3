"""A grid of settings that grows while its best is at an edge."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.errors import GridEdgeWarning, InputError

Setting = tuple[float, float]
"""C and gamma."""
_MOST_ADDED = 4


@dataclass
class Axis:
    """The rising values of one parameter. A ``ratio`` lets them grow by that factor."""

    name: str
    values: list[float]
    ratio: float | None = None

    def beyond(self, best: float) -> float:
        """Return the value that comes after an end."""
        assert self.ratio is not None
        return best / self.ratio if best == self.values[0] else best * self.ratio


def check_axis(name: str, given: Any, middle: float, ratio: float) -> Axis:
    """Return the user's values, or as many as they asked for around ``middle``."""
    if isinstance(given, Integral):
        count = checks.check_integer(f"{name}s", given, 1)
        step = ratio ** min(1, 4 / max(count - 1, 1))  # More than five values lie closer together.
        return Axis(name, [middle * step ** (k - count // 2) for k in range(count)], step)
    values = np.atleast_1d(checks.check_floats(f"{name}s", given))
    if values.ndim != 1 or not len(values) or not ((values > 1e-100) & (values < 1e100)).all():
        raise InputError(f"{name}s must be a count, or a list of positive numbers, not {given!r}.")
    return Axis(name, np.unique(values).tolist())


def explore(
    score: Callable[[list[float], list[float]], dict[Setting, float]],
    axes: tuple[Axis, Axis],
    exhausted: Callable[[], bool],
) -> Setting:
    """Return the best setting: of equal ones, that with the least C and then the least gamma.

    ``score(Cs, gammas)`` rates every combination, and is never asked for one twice.
    """
    scores, added = score(axes[0].values, axes[1].values), [0, 0]
    while True:
        best = max(sorted(scores), key=scores.__getitem__)
        edges = [k for k, axis in enumerate(axes) if _wins_at_edge(scores, best, k, axis)]
        growing = [k for k in edges if axes[k].ratio and added[k] < _MOST_ADDED]
        if not growing or exhausted():
            break
        k = growing[0]
        new, added[k] = axes[k].beyond(best[k]), added[k] + 1
        scores |= score(*([new] if j == k else axis.values for j, axis in enumerate(axes)))
        axes[k].values = sorted([*axes[k].values, new])
    for k in edges:
        warnings.warn(
            f"The best {axes[k].name}, {best[k]:g}, is at the edge of the grid, so a better one "
            "may lie beyond it.",
            GridEdgeWarning,
            stacklevel=3,
        )
    return best


def _wins_at_edge(scores: dict[Setting, float], best: Setting, k: int, axis: Axis) -> bool:
    if len(axis.values) < 3 or best[k] in axis.values[1:-1]:
        return False
    return all(value < scores[best] for setting, value in scores.items() if setting[k] != best[k])
