"""The picture of a sparse solution."""

from typing import TYPE_CHECKING

from tightfit.core.arrays import FloatArray
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_coefficients(coef: FloatArray, ax: "Axes | None") -> "Axes":
    """Draw a stem for each coefficient that is not zero."""
    ax = axes(ax)
    used = coef.nonzero()[0]
    ax.axhline(0, color="0.6", linewidth=0.8)
    ax.vlines(used, 0, coef[used])
    ax.plot(used, coef[used], "o", markersize=4)
    ax.set(xlabel="column", ylabel="coefficient", xlim=(-1, len(coef)))
    return ax
