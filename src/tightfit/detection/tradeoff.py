"""``detector_tradeoff``: the least false negatives for every rate of false positives."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.checks import check_floats
from tightfit.core.display import frame_html
from tightfit.core.errors import InputError
from tightfit.detection.distributions import check_distributions
from tightfit.detection.optimal import optimal_detector
from tightfit.detection.result import Detector
from tightfit.detection.threshold import likelihood_ratios

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """The curve below which no rule can go. It is straight between its corners.

    Attributes
    ----------
    false_positive, false_negative : ndarray
        The corners, from (0, 1) to (1, 0). A deterministic rule reaches each of them.
    thresholds : ndarray
        For each corner after the first, the least ``q / p`` at which its rule decides the second
        hypothesis. It is also how steeply the curve falls into that corner.
    minimax : Detector
        The rule at the point where the two errors are equal.
    """

    false_positive: FloatArray
    false_negative: FloatArray
    thresholds: FloatArray = field(repr=False)
    minimax: Detector = field(repr=False)

    @property
    def certificate(self) -> Certificate:
        """The proof for the minimax point."""
        return self.minimax.certificate

    @property
    def area(self) -> float:
        """The area under the ROC curve, which is the area above this one."""
        return float(np.trapezoid(1 - self.false_negative, self.false_positive))

    def at(self, false_positive: Any) -> FloatArray:
        """Return the least false negatives for one rate of false positives, or for an array."""
        rates = check_floats("false_positive", false_positive)
        if not ((rates >= 0) & (rates <= 1)).all():
            raise InputError("false_positive must be from 0 to 1.")
        start = np.searchsorted(self.false_positive, 0, "right") - 1  # Past any vertical drop.
        return np.interp(rates, self.false_positive[start:], self.false_negative[start:])

    def to_frame(self) -> "DataFrame":
        """Return the corners and the minimax point, with the ``deterministic`` ones marked."""
        import pandas as pd

        best = self.minimax
        mixed = bool(best.randomised.any())
        distances = np.abs(self.false_positive - best.false_positive)
        distances += np.abs(self.false_negative - best.false_negative)
        place = int(np.argmin(distances))
        columns = {
            "false_positive": self.false_positive,
            "false_negative": self.false_negative,
            "threshold": np.append(np.nan, self.thresholds),
            "deterministic": np.ones(len(distances), bool),
        }
        if mixed or distances[place] > 1e-12 * best.false_positive:
            place = int(np.count_nonzero(self.false_positive < self.false_negative))
            row: Any = (best.false_positive, best.false_negative, best.threshold, not mixed)
            for name, value in zip(columns, row, strict=True):
                columns[name] = np.insert(columns[name], place, value)
        frame = pd.DataFrame(columns)
        return frame.assign(minimax=frame.index == place)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, its deterministic corners and the minimax point."""
        from tightfit.detection.plots import plot_tradeoff

        return plot_tradeoff(self.false_positive, self.false_negative, self.minimax.errors, ax)

    def _repr_html_(self) -> str:
        facts = {"area under the ROC curve": self.area, "minimax error": self.minimax.errors.max()}
        return frame_html("Trade-off curve", facts, self.to_frame(), self.certificate)


def detector_tradeoff(p: Any, q: Any, *, n_jobs: int | None = None) -> Tradeoff:
    """Return every best compromise between the two errors, for the distributions p and q.

    Parameters
    ----------
    p, q : array, series or dict
        The probability of each outcome under each hypothesis. Each totals 1.
    n_jobs : int or None
        Threads. None means all cores.

    Returns
    -------
    Tradeoff

    Examples
    --------
    >>> curve = detector_tradeoff([0.70, 0.20, 0.05, 0.05], [0.10, 0.10, 0.70, 0.10])
    >>> curve.false_positive.round(2).tolist(), curve.false_negative.round(2).tolist()
    ([0.0, 0.05, 0.1, 0.3, 1.0], [1.0, 0.3, 0.2, 0.1, 0.0])
    """
    first, second = check_distributions([p, q]).rows
    ratios, small = likelihood_ratios(first, second, np.empty(len(first))), len(first) < 50_000
    jobs: list[Callable[[], Any]] = [ratios.argsort, partial(optimal_detector, p, q)]
    with threads.using(n_jobs):
        rising, minimax = threads.run(operator.call, jobs, small)
        first, second = threads.run(lambda row: row.take(rising)[::-1], [first, second], small)
    likelihood_ratios(first, second, ratios)
    # Outcomes whose ratios differ only by rounding lie on one straight piece.
    ends = np.append(ratios[1:] < ratios[:-1] * (1 - 4 * EPSILON), True)
    if ratios[-1] == 0 and not first[ratios == 0].any():
        ends[-1] = False  # These outcomes never happen.
    corners = np.append(True, ends)
    taken, left = np.zeros((2, len(corners)))
    np.cumsum(first, out=taken[1:])
    np.cumsum(second[::-1], out=left[-2::-1])
    taken /= taken[-1]
    left /= left[0]
    if not ends.all():
        taken, left, ratios = taken[corners], left[corners], ratios[ends]
    return Tradeoff(taken, left, ratios, minimax)
