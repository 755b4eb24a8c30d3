"""Pictures of transport plans, and maps of thumbnails."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.labels import Labels
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tightfit.transport.result import TransportPlan

_NAMED = 30  # With more places than this, names would hide the picture.
_SUPPLY, _DEMAND = "tab:blue", "tab:orange"


def plot_plan(plan: "TransportPlan", ax: "Axes | None" = None) -> "Axes":
    """Draw the shipments: as lines between places with coordinates, or else as a table."""
    ax = axes(ax)
    if plan.locations is None:
        _draw_table(plan, ax)
    else:
        _draw_map(plan, plan.locations, ax)
    ax.set_title(f"Total cost {plan.cost:,.12g}")
    return ax


def thumbnail_size(count: int) -> int:
    """Return the pixels that a map of so many pictures has for the side of each."""
    return int(np.clip(1600 / np.sqrt(count), 16, 128))


def plot_thumbnails(
    distances: Any, pictures: Sequence[Any], labels: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Lay out Pillow images so that near ones are neighbours and none hides another.

    ``distances`` is the square table between the ``pictures``. ``labels`` colour their frames.
    """
    from matplotlib import colormaps
    from matplotlib.patches import Patch
    from PIL import Image, ImageOps

    from tightfit.transport.likeness import map_cells

    distances, count = np.asarray(distances, float), len(pictures)
    if distances.shape != (count, count) or (labels is not None and len(labels) != count):
        raise InputError(
            f"There are {count} pictures: distances must be {count} x {count}, with as many labels."
        )
    ax = axes(ax)
    names = [] if labels is None else np.unique(labels).tolist()
    palette = colormaps["tab10" if len(names) <= 10 else "tab20"]
    colours = {name: palette(k) for k, name in enumerate(names)} if len(names) <= 20 else {}
    cells, side = map_cells(distances), thumbnail_size(count)
    edge = max(side // 20, 1)
    sheet = Image.new(
        "RGB", ((cells[:, 1].max() + 1) * side, (cells[:, 0].max() + 1) * side), "white"
    )
    for (top, left), picture, label in zip(
        cells * side, pictures, list(labels) if colours else [None] * count, strict=True
    ):
        tile = ImageOps.fit(picture.convert("RGB"), (side - 4 * edge,) * 2)
        frame = tuple(int(255 * part) for part in colours.get(label, (1, 1, 1))[:3])
        sheet.paste(ImageOps.expand(tile, edge, frame), (left + edge, top + edge))
    ax.imshow(sheet)
    ax.set_axis_off()
    if colours:
        patches = [Patch(color=colour) for colour in colours.values()]
        legend = ax.legend(
            patches, map(str, colours), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _draw_table(plan: "TransportPlan", ax: "Axes") -> None:
    n, m = plan.plan.shape
    ax.scatter(
        plan.columns, plan.rows, _shares(plan.amounts) * np.clip(200 / max(n, m), 2, 20) ** 2
    )
    ax.set(xlabel="customer", ylabel="supplier", xlim=(-0.5, m - 0.5), ylim=(n - 0.5, -0.5))
    for axis, labels, count in (ax.xaxis, plan.customers, m), (ax.yaxis, plan.suppliers, n):
        if count <= _NAMED:
            names = [str(name) for name in (range(count) if labels is None else labels)]
            turned = axis is ax.xaxis and sum(map(len, names)) > 50
            axis.set_ticks(range(count), names, parse_math=False, rotation=90 * turned)


def _draw_map(plan: "TransportPlan", locations: tuple[FloatArray, FloatArray], ax: "Axes") -> None:
    from matplotlib.collections import LineCollection

    x, z = (_on_page(points, plan.on_globe, side) for side, points in enumerate(locations))
    lines, widths = np.stack([x[plan.rows], z[plan.columns]], axis=1), _shares(plan.amounts)
    if plan.on_globe:
        lines, widths = _split_at_date_line(lines, widths)
        ax.set(xlabel="longitude", ylabel="latitude")
        ax.set_aspect(1 / max(np.cos(np.radians(np.append(x[:, 1], z[:, 1]).mean())), 0.2))
    elif locations[0].shape[1] > 1:
        ax.set_aspect("equal", adjustable="datalim")
    thickest = np.clip(30 / np.sqrt(len(lines) + 1), 0.3, 4)
    widths = thickest * (0.1 + 0.9 * np.sqrt(widths))
    routes = LineCollection(list(lines), linewidths=widths, color="0.45", zorder=1)
    ax.add_collection(routes, autolim=False)
    largest = np.clip(30_000 / (len(x) + len(z)), 10, 300)
    sides = (
        (x, plan.rows, plan.suppliers, _SUPPLY, "sends"),
        (z, plan.columns, plan.customers, _DEMAND, "receives"),
    )
    totals = [np.bincount(ends, plan.amounts, len(points)) for points, ends, *_ in sides]
    most = max(totals[0].max(), totals[1].max()) or 1.0
    for (points, _, labels, colour, verb), total in zip(sides, totals, strict=True):
        ax.scatter(
            points[:, 0],
            points[:, 1],
            3 * (total > 0) + largest * total / most,
            colour,
            label=verb,
            linewidths=0,
        )
        if len(x) + len(z) <= _NAMED:
            _name_places(ax, points, labels)
    for handle in ax.legend(loc="best" if len(lines) < 1000 else "lower left").legend_handles:
        handle.set(sizes=[40])  # type: ignore[union-attr]


def _on_page(points: FloatArray, on_globe: bool, side: int) -> FloatArray:
    """Return the horizontal and vertical positions. On a line, each side has its own level."""
    if on_globe:
        return np.column_stack([(points[:, 1] + 180) % 360 - 180, points[:, 0]])
    return (
        points if points.shape[1] == 2 else np.column_stack([points, np.full(len(points), -side)])
    )


def _split_at_date_line(lines: FloatArray, widths: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Draw a route that crosses the date line twice, leaving the page on either side."""
    turns = 360 * np.round((lines[:, 1, 0] - lines[:, 0, 0]) / 360)
    lines[:, 1, 0] -= turns
    again = lines[turns != 0]
    again[:, :, 0] += turns[turns != 0, None]
    return np.concatenate([lines, again]), np.append(widths, widths[turns != 0])


def _name_places(ax: "Axes", points: FloatArray, labels: Labels) -> None:
    for name, (x, y) in zip(() if labels is None else labels, points, strict=False):
        ax.annotate(str(name), (x, y), (5, 5), textcoords="offset points", parse_math=False)


def _shares(amounts: FloatArray) -> FloatArray:
    return amounts / amounts.max() if len(amounts) else amounts
