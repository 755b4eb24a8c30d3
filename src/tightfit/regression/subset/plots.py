"""The picture of a subset selection."""

from typing import TYPE_CHECKING

from tightfit.core.certificate import Certificate
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_sizes(certificates: dict[int, Certificate], chosen: int, ax: "Axes | None") -> "Axes":
    """Draw each size's objective, and shade down to its bound."""
    from matplotlib import ticker

    ax = axes(ax)
    sizes = list(certificates)
    objectives = [each.objective for each in certificates.values()]
    bounds = [each.bound for each in certificates.values()]
    ax.plot(sizes, objectives, marker="o", label="best found")
    ax.fill_between(sizes, bounds, objectives, alpha=0.25, label="not ruled out")
    ax.axvline(chosen, color="black", linestyle=":", label=f"k = {chosen}")
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set(xlabel="columns", ylabel="half the mean squared residual")
    ax.legend()
    return ax
