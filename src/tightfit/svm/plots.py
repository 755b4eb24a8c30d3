"""Pictures of support vector machines."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.plots import axes
from tightfit.svm.points import dense

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_STEPS = 200


def plot_machine(model: Any, X: Any, y: Any, ax: "Axes | None") -> "Axes":
    """Draw a classifier among labelled rows."""
    values, y = model.decision_function(X), np.ravel(y)
    if len(y) != len(values):
        raise InputError(f"X has {len(values)} rows but y has {len(y)}.")
    flat = model.n_features_in_ == 2 and getattr(model, "kernel", None) != "precomputed"
    if not flat and values.ndim > 1:
        raise InputError("A picture needs two columns or two classes.")
    ax = axes(ax)
    marks = _draw_plane(model, X, y, ax) if flat else _draw_values(model, values, y, ax)
    for text in ax.legend(marks, [str(label) for label in model.classes_]).get_texts():
        text.set_parse_math(False)
    return ax


def _draw_plane(model: Any, X: Any, y: Any, ax: "Axes") -> list["Artist"]:
    names, rows = checks.column_names(X), dense(checks.check_matrix(X))
    low, high = rows.min(axis=0), rows.max(axis=0)
    room = np.where(high > low, (high - low) / 10, 1.0)
    across, up = np.meshgrid(*np.linspace(low - room, high + room, _STEPS).T)
    mesh: Any = np.column_stack([across.ravel(), up.ravel()])
    mesh = pd.DataFrame(mesh, columns=names) if names else mesh
    count = len(model.classes_)
    codes = model.classes_.searchsorted(model.predict(mesh)).reshape(up.shape)
    colours = [f"C{code}" for code in range(count)]
    ax.contourf(across, up, codes, np.arange(count + 1) - 0.5, colors=colours, alpha=0.12)
    if count == 2:
        values = model.decision_function(mesh).reshape(up.shape)
        style: Any = {
            "colors": "0.2",
            "linestyles": ["--", "-", "--"],
            "linewidths": [0.7, 1.4, 0.7],
        }
        ax.contour(across, up, values, [-1, 0, 1], **style)
    ax.set_xlabel(names[0] if names else "x0", parse_math=False)
    ax.set_ylabel(names[1] if names else "x1", parse_math=False)
    return [
        ax.scatter(rows[y == label, 0], rows[y == label, 1], s=14, color=colour)
        for label, colour in zip(model.classes_, colours, strict=True)
    ]


def _draw_values(model: Any, values: FloatArray, y: Any, ax: "Axes") -> list["Artist"]:
    # The margin's edges keep the bins apart when every value is the same.
    bins = np.histogram_bin_edges(np.append(values, [-1, 1]), 40).tolist()
    for level, style in (-1, "--"), (0, "-"), (1, "--"):
        ax.axvline(level, color="0.2", linestyle=style, linewidth=0.8)
    ax.set(xlabel="decision value", ylabel="rows")
    bars: list[Any] = [
        ax.hist(values[y == label], bins, color=f"C{code}", alpha=0.6)[2]
        for code, label in enumerate(model.classes_)
    ]
    return [each[0] for each in bars]


def plot_search(results: dict[str, FloatArray], best: int, ax: "Axes | None") -> "Axes":
    """Draw the held-out score against C, with a line for each gamma."""
    ax, Cs, scores = axes(ax), results["C"], results["mean_test_score"]
    gammas = np.nan_to_num(results["gamma"])
    for gamma in np.unique(gammas):
        label = f"gamma {gamma:.3g}" if gamma else None
        ax.plot(Cs[gammas == gamma], scores[gammas == gamma], marker=".", label=label)
    ax.scatter(Cs[best], scores[best], s=120, facecolor="none", edgecolor="black", label="chosen")
    ax.set(xscale="log", xlabel="C", ylabel="held-out score")
    ax.legend(fontsize="small")
    return ax
