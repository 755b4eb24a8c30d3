"""Pictures of graphs and their paths."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.plots import axes, named_legend, shortened

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_LABELLED = 60  # With more nodes, names would hide the graph, and lone nodes are left out.
_MOST_LAID_OUT = 2000
_ROUNDS = 150


def plot_path(alphas: FloatArray, counts: IndexArray, ax: "Axes | None") -> "Axes":
    """Draw the number of edges against alpha."""
    ax = axes(ax)
    ax.plot(alphas, counts, marker=".")
    ax.set(xlabel="alpha", ylabel="edges", xscale="log" if alphas.min() > 0 else "linear")
    ax.xaxis.set_inverted(True)
    return ax


def plot_graph(
    edges: "pd.DataFrame",
    names: Sequence[str],
    ax: "Axes | None" = None,
    groups: Mapping[str, Any] | None = None,
    positions: Mapping[str, Any] | None = None,
) -> "Axes":
    """Draw a table of edges, each as wide as its partial correlation is strong."""
    from matplotlib.collections import LineCollection

    if len(names) > _LABELLED and positions is None:
        linked = {*edges["source"], *edges["target"]}
        names = [name for name in names if name in linked]
    place = {name: j for j, name in enumerate(names)}
    ends = np.array([[place[name] for name in edges[end]] for end in ("source", "target")], np.intp)
    partial = edges["partial_correlation"].to_numpy(float)
    strength = np.abs(partial) / np.abs(partial).max(initial=1e-300)
    if positions is None:
        points = spring_layout(len(names), ends, strength)
    elif missing := [name for name in names if name not in positions]:
        raise InputError(f"positions has no entry for {missing[0]!r}.")
    else:
        points = np.array([positions[name] for name in names], float)

    ax, few = axes(ax), len(names) <= _LABELLED
    colours = ["0.45" if each > 0 else "tab:red" for each in partial]
    widths = 0.2 + strength * (4 if few else 2)
    segments = list(points[ends.T])
    ax.add_collection(LineCollection(segments, colors=colours, linewidths=widths, alpha=0.7))
    _draw_nodes(ax, points, [None if groups is None else groups.get(name) for name in names])
    for name, point in zip(names, points, strict=True) if few else ():
        style: dict[str, Any] = {"ha": "center", "fontsize": "small", "parse_math": False}
        ax.annotate(shortened(name), point, (0, 7), textcoords="offset points", **style)
    ax.margins(0.08)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    return ax


def _draw_nodes(ax: "Axes", points: FloatArray, groups: list[Any]) -> None:
    labels = np.array(["" if group is None else str(group) for group in groups])
    style: dict[str, Any] = {"s": 70 if len(points) <= _LABELLED else 24, "zorder": 2}
    ax.scatter(*points[labels == ""].T, color="0.75", edgecolors="white", **style)
    if kinds := sorted(set(labels.tolist()) - {""}):
        marks = [ax.scatter(*points[labels == k].T, edgecolors="white", **style) for k in kinds]
        named_legend(ax, marks, kinds, fontsize="small", frameon=False)


def spring_layout(count: int, ends: IndexArray, strength: FloatArray) -> FloatArray:
    """Place nodes that repel each other, joined by springs (Fruchterman and Reingold, 1991)."""
    if count > _MOST_LAID_OUT:
        raise InputError(
            f"The edges join {count:,} variables, and the layout takes {_MOST_LAID_OUT:,}. Lower "
            "max_edges, or give positions."
        )
    points = np.random.default_rng(0).standard_normal((count, 2)) * count**0.5 / 2
    for reach in np.geomspace(1 + count**0.5 / 3, 0.02, _ROUNDS):
        squares = (points**2).sum(axis=1)
        push = 1 / (squares + squares[:, None] - 2 * points @ points.T + 1e-2)
        # A pull toward the middle keeps separate components in the picture.
        force = points * (push.sum(axis=1)[:, None] - 0.5) - push @ points
        apart = points[ends[0]] - points[ends[1]]
        pull = apart * (np.linalg.norm(apart, axis=1) * strength)[:, None]
        np.add.at(force, ends[0], -pull)
        np.add.at(force, ends[1], pull)
        points += force * (reach / np.maximum(np.linalg.norm(force, axis=1), 1.0))[:, None]
    return points
