"""Pictures of low-rank fits."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_singular_values(values: FloatArray, ax: "Axes | None") -> "Axes":
    """Draw singular values as bars, from the largest."""
    ax = axes(ax)
    ax.bar(np.arange(1, len(values) + 1), values)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="component", ylabel="singular value")
    return ax


def plot_validation(tried: Any, chosen: float, ax: "Axes | None") -> "Axes":
    """Draw a frame of penalty, rank and held-out error, and mark the chosen penalty."""
    ax, (penalty, _, error) = axes(ax), tried.columns
    ax.plot(tried[penalty], tried[error], marker=".")
    ax.set(xscale="log", xlabel=penalty, ylabel=f"held-out {error}")
    ax.axvline(chosen, color="0.3", linestyle="--", linewidth=1)
    return ax
