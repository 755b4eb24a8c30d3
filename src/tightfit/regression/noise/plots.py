"""Pictures of fits under a noise model."""

from typing import TYPE_CHECKING

from tightfit.core.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_residuals(
    fitted: FloatArray, residuals: FloatArray, scale: float | None, ax: "Axes | None"
) -> "Axes":
    """Draw residuals against predictions, and a band of half-width ``scale``."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    if scale:
        ax.axhspan(-scale, scale, color="0.9", label=f"scale {scale:.3g}")
        ax.legend(loc="upper left", fontsize="small")
    ax.axhline(0.0, color="0.4", linewidth=0.8)
    many = len(fitted) > 2000
    ax.plot(fitted, residuals, "o", markersize=1 if many else 4, rasterized=many)
    ax.set(xlabel="prediction", ylabel="residual")
    return ax
