"""The pictures of each command but ``fit``.

These are generators, so a command that writes no page spends nothing on them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tightfit.report.content import Picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame, Series

    from tightfit.design.result import Design
    from tightfit.detection.result import Detector
    from tightfit.transport.result import TransportPlan

_CHOSEN: dict[str, Any] = {"color": "0.3", "linestyle": "--", "linewidth": 1}
_MOST_BARS = 20
_MOST_DESIGN_VIEWS = 6


def mark_choice(ax: "Axes", value: float) -> None:
    """Draw a dashed line at the penalty that was chosen."""
    if value > 0:
        ax.axvline(value, **_CHOSEN)


def network(draw: Callable[["Axes"], Any], nodes: int) -> Picture:
    """Return the picture of a graph, with room for its names."""
    caption = (
        "A line joins variables that depend on each other given all the rest: grey if they rise "
        "together, red if not, and wider if more strongly. At most 1,000 are drawn."
    )
    return Picture("Network", caption, draw, (5.0, 4.2) if nodes <= 20 else (7.5, 6.3))


def of_graph(model: Any) -> Iterator[Picture]:
    """Yield the network, and any path."""
    yield network(model.plot, model.n_features_in_)
    if hasattr(model, "path_"):
        caption = "A smaller penalty admits more edges. The dashed line is the choice."
        yield Picture("Path", caption, lambda ax: mark_choice(model.path_.plot(ax), model.alpha_))


def of_low_rank(model: Any) -> Iterator[Picture]:
    """Yield the singular values of a model of ratings, and any validation curve."""
    caption = "The strength of each pattern that the rows and columns share, beyond their effects."
    yield Picture("Singular values", caption, partial(_singular_values, model))
    if len(model.cv_results_) > 1:
        caption = "The error on held-out values at each penalty. The dashed line is the choice."
        yield Picture("Validation curve", caption, model.plot_validation)


def _singular_values(model: Any, ax: "Axes") -> None:
    from tightfit.core.errors import InputError

    if not model.singular_values_.any():
        raise InputError("The fit has rank 0: it found no pattern beyond the effects.")
    model.plot(ax).set_xlim(0, max(len(model.singular_values_), 5) + 1)  # One bar is not a wall.


def of_predictions(table: "DataFrame", classes: bool) -> Iterator[Picture]:
    """Yield how the predictions are spread."""
    values = table[["prediction"]].iloc[:, -1]  # A kept column may have the same name.
    if classes:
        caption = f"The rows that got each class, for the {_MOST_BARS} commonest at most."
        yield Picture("Predicted classes", caption, partial(_class_counts, values))
    else:
        caption = "How many rows got each prediction."
        yield Picture("Predictions", caption, partial(_histogram, values))


def _class_counts(values: "Series", ax: "Axes") -> None:
    from tightfit.core.plots import name_rows

    counts = values.value_counts().head(_MOST_BARS)
    ax.bar_label(ax.barh(range(len(counts)), counts), fmt="{:,.0f}", padding=3)
    name_rows(ax, counts.index)
    ax.set_xlabel("rows")


def _histogram(values: "Series", ax: "Axes") -> None:
    import numpy as np

    finite = values[np.isfinite(values)].to_numpy(float)
    # Values that differ only by rounding leave no room for bins.
    spread = len(finite) and np.ptp(finite) > 1e-12 * np.abs(finite).max()
    if spread:
        ax.hist(finite, min(40, 5 + len(finite) // 10), edgecolor="white", linewidth=0.5)
    else:
        ax.bar([f"{value:.6g}" for value in finite[:1]], len(finite))
    ax.set(xlabel="prediction", ylabel="rows")
    ax.locator_params(axis="y", integer=True)


def of_design(design: "Design", factors: Sequence[str]) -> Iterator[Picture]:
    """Yield the runs on pairs of the factors, the first factors first."""
    caption = "Grey dots are candidates. Blue ones are chosen, with their {} over any other factor."
    caption = caption.format("weight summed" if design.counts is None else "runs counted")
    first = factors[:_MOST_DESIGN_VIEWS]
    views = [[one, other] for j, other in enumerate(first) for one in first[:j]] or [list(factors)]
    for columns in views[:_MOST_DESIGN_VIEWS]:
        yield Picture(" and ".join(columns), caption, partial(design.plot, columns=columns))


def of_detector(detector: "Detector", distributions: Sequence[Any]) -> Iterator[Picture]:
    """Yield the rule, and for two hypotheses its place on the trade-off curve."""

    def curve(ax: "Axes") -> None:
        from tightfit.detection.tradeoff import detector_tradeoff

        detector_tradeoff(*distributions).plot(ax)
        ring: dict[str, Any] = {"s": 260, "facecolor": "none", "edgecolor": "black", "zorder": 3}
        ax.scatter(*detector.errors, clip_on=False, **ring)

    if len(distributions) == 2:
        caption = "No rule can reach a point below the curve. The ring marks this rule."
        yield Picture("Trade-off curve", caption, curve, (5.0, 4.4))
    yield Picture("The rule", "What is decided on seeing each outcome.", detector.plot)


def of_plan(plan: "TransportPlan") -> Iterator[Picture]:
    """Yield the shipments, if there are any."""
    mark = "dot" if plan.locations is None else "line"
    if len(plan.amounts):
        yield Picture("Shipments", f"Each {mark} is a shipment, sized by its amount.", plan.plot)


def of_images(draw_map: Callable[["Axes"], Any]) -> Iterator[Picture]:
    """Yield the map of thumbnails."""
    caption = "Pictures with similar hues lie near each other. A frame shows the label or group."
    yield Picture("Map", caption, draw_map, (9.0, 6.0), photographs=True)
