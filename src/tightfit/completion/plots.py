"""Pictures of low-rank fits."""

from typing import TYPE_CHECKING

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
