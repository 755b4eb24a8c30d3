"""Pictures of regression fits."""

from typing import TYPE_CHECKING

import numpy as np

from tightfit.core.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED = 10


def plot_path(alphas: FloatArray, coefs: FloatArray, names: list[str], ax: "Axes | None") -> "Axes":
    """Draw each column of ``coefs`` against alpha, and name those that enter first."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    order = np.argsort(-np.count_nonzero(coefs, axis=0), kind="stable")
    first = order[:_LABELLED]
    ax.plot(alphas, coefs[:, order[_LABELLED:]], color="0.8", linewidth=0.8)
    lines = ax.plot(alphas, coefs[:, first])
    if positive := alphas[alphas > 0].tolist():
        if alphas[-1] > 0:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive[-1])
    ax.xaxis.set_inverted(True)
    ax.set(xlabel="alpha", ylabel="coefficient")
    if lines:
        for text in ax.legend(
            lines, [names[j] for j in first], loc="upper left", ncols=2, fontsize="small"
        ).get_texts():
            text.set_parse_math(False)
    return ax
