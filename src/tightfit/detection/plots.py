"""Pictures of detectors."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKED = 60
_STRIPS = 2000  # More outcomes than this are averaged, as no picture could show them.


def plot_tradeoff(
    false_positive: FloatArray, false_negative: FloatArray, minimax: FloatArray, ax: "Axes | None"
) -> "Axes":
    """Draw the curve, with its corners if they are few, and the point of equal errors."""
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], ":", color="0.6")
    ax.plot(false_positive, false_negative, color="C0", label="best rules")
    if len(false_positive) <= _MARKED:
        ax.plot(false_positive, false_negative, "o", color="C0", label="deterministic")
    ax.plot(*minimax, "*", color="C3", markersize=14, label=f"minimax, {minimax.max():.3g}")
    ax.set(xlabel="false positives", ylabel="false negatives", aspect="equal")
    ax.legend(loc="upper center")
    return ax


def plot_rule(
    matrix: FloatArray, hypotheses: list[str], outcomes: list[Any] | None, ax: "Axes | None"
) -> "Axes":
    """Stack the probabilities of the decisions above each outcome."""
    ax, size = axes(ax), matrix.shape[1]
    edges = np.linspace(0, size, min(size, _STRIPS) + 1).round().astype(np.intp)
    tops = np.cumsum(np.add.reduceat(matrix, edges[:-1], axis=1) / np.diff(edges), axis=0)
    bands = [
        ax.stairs(top, edges - 0.5, baseline=tops[i - 1] if i else 0, fill=True)
        for i, top in enumerate(tops)
    ]
    shown = np.unique(np.linspace(0, size - 1, size if size <= 20 else 6).round().astype(int))
    labels = [str(k if outcomes is None else outcomes[k]) for k in shown]
    ax.set_xticks(shown, labels, parse_math=False)
    ax.set(xlabel="outcome", ylabel="probability of the decision", ylim=(0, 1))
    ax.set_xlim(-0.5, size - 0.5)
    for text in ax.legend(bands, hypotheses, title="decide").get_texts():
        text.set_parse_math(False)
    return ax
