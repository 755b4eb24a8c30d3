"""Pictures of designs."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tightfit.core.arrays import AnyArray
from tightfit.core.errors import InputError
from tightfit.core.plots import axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED = 40


def plot_design(
    settings: pd.DataFrame, amounts: AnyArray, columns: Any, ax: "Axes | None"
) -> "Axes":
    """Draw the candidates, and on them the amounts, summed over the columns that are not shown."""
    if columns is None:
        columns = [name for name in settings if settings[name].nunique() > 1][:2]
    columns = [columns] if isinstance(columns, str) else list(columns) or [settings.columns[0]]
    if len(columns) > 2 or not set(columns) <= set(settings.columns):
        raise InputError(f"columns must be one or two of {list(settings.columns)}.")
    ax = axes(ax)
    places = np.zeros((len(settings), 2))
    for j, (name, axis) in enumerate(zip(columns, (ax.xaxis, ax.yaxis), strict=False)):
        axis.set_label_text(str(name), parse_math=False)
        if settings[name].dtype.kind in "fiu":
            places[:, j] = settings[name]
        else:
            places[:, j], levels = pd.factorize(settings[name])
            axis.set_ticks(range(len(levels)), list(map(str, levels)), parse_math=False)
    spots, spot_of = np.unique(places, axis=0, return_inverse=True)
    totals = np.bincount(spot_of.ravel(), amounts)
    chosen, totals = spots[totals > 0], totals[totals > 0]
    if len(columns) == 1:
        chosen[:, 1] = totals
        ax.vlines(chosen[:, 0], 0, totals)
        ax.set_ylabel("weight" if amounts.dtype.kind == "f" else "runs")
    ax.plot(*spots.T, ".", color="0.7", markersize=3, label="candidates")
    ax.scatter(
        chosen[:, 0], chosen[:, 1], s=20 + 120 * totals / totals.max(), zorder=3, label="chosen"
    )
    for spot, total in zip(chosen, totals, strict=True) if len(totals) <= _LABELLED else ():
        label = f"{total:.2g}" if total < 1 else f"{total:.0f}"
        ax.annotate(label, spot, xytext=(7, 5), textcoords="offset points")
    ax.margins(0.1)
    return ax
