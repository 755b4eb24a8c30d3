"""Pictures of regression fits."""

from typing import TYPE_CHECKING

import numpy as np

from tightfit.core.arrays import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED = 10


def plot_path(alphas: FloatArray, coefs: FloatArray, names: list[str], ax: "Axes | None") -> "Axes":
    """Draw each column of ``coefs`` against alpha, and name those that enter first."""
    ax = _axes(ax)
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


def plot_validation(
    results: dict[str, FloatArray], l1_ratio: float, alpha: float, ax: "Axes | None"
) -> "Axes":
    """Draw the mean held-out error of one ``l1_ratio`` with its standard error, and the choice."""
    ax = _axes(ax)
    name = next(key for key in results if key.startswith("mean_"))
    own = (results["l1_ratio"] == l1_ratio) & (results["alpha"] > 0)
    alphas, means, errors = (results[key][own] for key in ("alpha", name, "standard_error"))
    ax.fill_between(alphas, means - errors, means + errors, color="0.85", label="standard error")
    ax.plot(alphas, means, label="mean")
    ax.axvline(alpha, color="0.3", linestyle="--", label="chosen")
    measure = {"mean_mse": "squared error"}.get(name, name.removeprefix("mean_"))
    ax.set(xscale="log", xlabel="alpha", ylabel=f"held-out {measure}")
    ax.xaxis.set_inverted(True)
    ax.legend(fontsize="small")
    return ax


def _axes(ax: "Axes | None") -> "Axes":
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    return ax
