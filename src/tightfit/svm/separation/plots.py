"""Pictures of separators."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, spatial

from tightfit.core import checks
from tightfit.svm.plots import plot_machine

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_separator(model: Any, X: Any, y: Any, ax: "Axes | None") -> "Axes":
    """Draw the slab among labelled rows, and for a line the hulls and their closest points."""
    ax = plot_machine(model, X, y, ax)
    if model.n_features_in_ != 2 or model.basis != "linear" or model.closest_points_ is None:
        return ax
    rows = checks.check_matrix(X)
    rows = rows.toarray() if sparse.issparse(rows) else rows
    for code, label in enumerate(model.classes_):
        points = rows[np.ravel(y) == label]
        if len(points) > 2:  # QJ accepts points that lie on one line.
            points = points[spatial.ConvexHull(points, qhull_options="QJ").vertices]
        ax.fill(*points.T, facecolor="none", edgecolor=f"C{code}", linewidth=1)
    ax.plot(*model.closest_points_.T, "ko-", markerfacecolor="white", markersize=5)
    return ax
