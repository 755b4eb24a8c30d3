"""Pictures of regression fits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.plots import axes, name_rows, named_legend
from tightfit.regression.losses.families import family_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED = 10
_MOST_BARS = 15
_MOST_OUTPUTS = 10


def plot_path(alphas: FloatArray, coefs: FloatArray, names: list[str], ax: "Axes | None") -> "Axes":
    """Draw each column of ``coefs`` against alpha, and name those that enter first."""
    ax = axes(ax)
    order = np.lexsort([-np.abs(coefs).max(axis=0), -np.count_nonzero(coefs, axis=0)])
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
        above: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "frameon": False}
        columns = min(max(42 // (1 + max(len(names[j]) for j in first)), 1), 3)
        named_legend(ax, lines, [names[j] for j in first], ncols=columns, fontsize="small", **above)
    return ax


def plot_validation(
    results: dict[str, FloatArray], l1_ratio: float, alpha: float, ax: "Axes | None"
) -> "Axes":
    """Draw the mean held-out error of one ``l1_ratio`` with its standard error, and the choice."""
    ax = axes(ax)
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


def plot_coefficients(
    coefs: FloatArray,
    names: Sequence[str] | None,
    outputs: Any,
    ax: "Axes | None",
    label: str = "coefficient",
) -> "Axes":
    """Draw the largest coefficients as bars, with a colour for each row of ``coefs``."""
    ax, coefs = axes(ax), np.atleast_2d(coefs)
    if len(coefs) > _MOST_OUTPUTS:
        label, coefs = (
            f"{label}, for the first {_MOST_OUTPUTS} of {len(coefs)}",
            coefs[:_MOST_OUTPUTS],
        )
    sizes, height = np.abs(coefs).max(axis=0), 0.8 / len(coefs)
    most = min(max(3 * _MOST_BARS // len(coefs), 4), _MOST_BARS, int(np.count_nonzero(sizes)))
    shown = np.argsort(-sizes, kind="stable")[:most]
    bars = [
        ax.barh(np.arange(most) - 0.4 + (k + 0.5) * height, row[shown], height)
        for k, row in enumerate(coefs)
    ]
    name_rows(ax, [f"x{j}" if names is None else names[j] for j in shown])
    ax.axvline(0, color="0.4", linewidth=0.8)
    ax.set_xlabel(label if most else "every coefficient is zero")
    if most and len(coefs) > 1:
        for k in range(1, most):
            ax.axhline(k - 0.5, color="0.85", linewidth=0.6)
        labels = [f"y{k}" for k in range(len(coefs))] if outputs is None else outputs
        named_legend(ax, bars, labels[: len(coefs)], fontsize="small")
    return ax


def plot_residuals(
    fitted: FloatArray, residuals: FloatArray, scale: float | None, ax: "Axes | None"
) -> "Axes":
    """Draw residuals against predictions, and any band of half-width ``scale``."""
    ax, many = axes(ax), len(fitted) > 2000
    if scale:
        ax.axhspan(-scale, scale, color="0.9", label=f"scale {scale:.3g}")
        ax.legend(loc="upper left", fontsize="small")
    ax.axhline(0.0, color="0.4", linewidth=0.8)
    dots: dict[str, Any] = {"markersize": 2 if many else 4, "markeredgewidth": 0, "alpha": 0.7}
    ax.plot(fitted, residuals, "o", rasterized=many, **dots)
    ax.set(xlabel="prediction", ylabel="residual")
    return ax


def plot_pearson_residuals(
    family: str, means: FloatArray, y: FloatArray, ax: "Axes | None"
) -> "Axes":
    """Draw residuals over the root of the family's variance, which evens out their spread."""
    variances = family_of(family).variance(means)
    ax = plot_residuals(means, (y - means) / np.sqrt(variances.clip(1e-300)), None, ax)
    ax.set_ylabel("Pearson residual")
    return ax
