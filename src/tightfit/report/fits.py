"""The pictures of a model that was fitted to a table."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import plots
from tightfit.core.checks import is_partitioned
from tightfit.features.target import Supervised
from tightfit.features.text import WeightedClassifier
from tightfit.graphical.plots import plot_graph
from tightfit.regression import plots as linear
from tightfit.regression.base import LinearModel
from tightfit.report.content import Picture
from tightfit.report.pictures import mark_choice, network

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 4  # That get a path each.
_MOST_ROWS = 5000  # Among which a classifier is drawn. A kernel makes each of them dear.
_MOST_BARS = 15


def of_fit(model: Any, rows: Supervised, fields: dict[str, Any]) -> Iterator[Picture]:
    """Yield what the estimator has to show. ``fields`` are those of the command's JSON."""
    if isinstance(model, WeightedClassifier):
        yield from _of_machine(model, rows, fields["by_class"])
        return
    table, X = rows.table, rows.table.matrix()
    deviations = table.deviations()
    if getattr(model, "basis", "linear") == "linear":
        caption = (
            "What a rise of one standard deviation in a column adds to the linear predictor, for "
            "the largest effects. They are associations, not causes."
        )
        effects, classes = model.coef_ * deviations, getattr(model, "classes_", None)
        draw = partial(
            linear.plot_coefficients, effects, table.names, classes, label="per std. dev."
        )
        yield Picture("Coefficients", caption, draw)
    if hasattr(model, "path_"):
        yield from _of_path(model, table.names, deviations)
    if hasattr(model, "subsets_"):
        caption = "The error of the best subset of each size. Shading is what no proof rules out."
        yield Picture("Sizes", caption, model.plot)
    if hasattr(model, "precision_"):
        edges = model.edges().head(1000)
        yield network(partial(_graph, edges, table.names), len(table.names))
    if hasattr(model, "margin_"):
        yield _boundary(model, X, rows.y, table.names)
    if not is_partitioned(X):  # A picture of the rows would need them here.
        yield _of_errors(model, X, rows)


def _graph(edges: Any, names: list[str], ax: "Axes") -> None:
    """Draw the edges of a model that was fitted to a matrix, whose columns are x0, x1, ..."""
    known = {f"x{j}": name for j, name in enumerate(names)}
    ends = {end: edges[end].map(known) for end in ("source", "target")}
    plot_graph(edges.assign(**ends), names, ax)


def _of_path(model: Any, names: list[str], deviations: Any) -> Iterator[Picture]:
    path = model.path_

    def validation(ax: "Axes") -> None:
        model.plot(ax=ax)
        if model.family_ == "gaussian":  # Its deviance has a better known name.
            ax.set_ylabel("held-out squared error")

    caption = "The error on held-out rows, as the penalty falls from left to right."
    yield Picture("Validation curve", caption, validation)

    def draw(values: Any, ax: "Axes") -> None:
        used = [names[j] for j in path.columns]
        linear.plot_path(path.alphas, values * deviations[path.columns], used, ax)
        ax.set_ylabel("coefficient per std. dev.")
        mark_choice(ax, model.alpha_)

    caption = "How the coefficients grow as the penalty falls. The dashed line is the choice."
    if path.values.ndim == 2:
        yield Picture("Path", caption, partial(draw, path.values), (5.0, 4.4))
        return
    for k, name in enumerate(model.classes_[:_MOST_CLASSES]):
        yield Picture(f"Path of {name}", caption, partial(draw, path.values[:, k]), (5.0, 4.4))


def _of_errors(model: Any, X: Any, rows: Supervised) -> Picture:
    def draw(ax: "Axes") -> None:
        if isinstance(model, LinearModel):
            model.plot(X, rows.y, ax, sample_weight=rows.weights, offset=rows.offset)
        elif hasattr(model, "classes_"):
            plots.plot_precision_recall(model, X, rows.y, ax, sample_weight=rows.weights)
        else:
            fitted = model.predict(X)
            linear.plot_residuals(fitted, rows.y - fitted, getattr(model, "scale_", None), ax)

    if hasattr(model, "classes_"):
        caption = (
            "As the threshold falls, more of a class is found (recall), and fewer of the finds are "
            "right (precision). Dotted: guessing. These are the training rows, which flatter."
        )
        rest = " Only the ten commonest classes are drawn." * (len(model.classes_) > 10)
        return Picture("Precision and recall", caption + rest, draw)
    caption = "Each training row's miss. A curve or a funnel says that the model leaves a pattern."
    return Picture("Residuals", caption, draw)


def _of_machine(
    model: WeightedClassifier, rows: Supervised, by_class: dict[Any, dict[str, float]]
) -> Iterator[Picture]:
    caption = (
        "On held-out rows: the share of the rows given a class that belong to it (precision), and "
        "the share of a class that was found (recall)."
    )
    yield Picture("Precision and recall", caption, partial(_held_out_rates, by_class))
    machine, weighting = model.classifier, model.weighting
    if len(getattr(machine, "cv_results_", {}).get("C", ())) > 1:
        caption = "The held-out score of each setting that was tried."
        yield Picture("Validation curve", caption, lambda ax: machine.plot(ax=ax))
    if not is_partitioned(rows.y) and 2 in (machine.n_features_in_, len(machine.classes_)):
        X = weighting.transform(None if rows.encoded is None else rows.table.matrix(), rows.frame)
        names = [] if weighting.vocabularies else [f"{n}, scaled" for n in rows.table.names]
        yield _boundary(machine, X, rows.y, names)


def _held_out_rates(by_class: dict[Any, dict[str, float]], ax: "Axes") -> None:
    classes = list(by_class)[:_MOST_BARS]
    for shift, rate in (-0.2, "precision"), (0.2, "recall"):
        rates = [100 * by_class[label][rate] for label in classes]
        bars = ax.barh(np.arange(len(classes)) + shift, rates, 0.38, label=rate)
        ax.bar_label(bars, fmt="%.1f", padding=3, fontsize="small")
    plots.name_rows(ax, classes)
    rest = f", first {_MOST_BARS} classes" if len(by_class) > _MOST_BARS else ""
    ax.set(xlabel=f"per cent{rest}", xlim=(0, 112))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _boundary(model: Any, X: Any, y: Any, names: list[str]) -> Picture:
    flat, whose = X.shape[1] == 2, "the training rows"
    if len(y) > _MOST_ROWS:
        # The first row of each class keeps a rare one in the picture.
        some = np.random.default_rng(0).choice(len(y), _MOST_ROWS, replace=False)
        some = np.union1d(some, np.unique(y, return_index=True)[1])
        X, y, whose = (X.tocsr() if hasattr(X, "tocsr") else X)[some], y[some], "a sample of rows"

    def draw(ax: "Axes") -> None:
        model.plot(X, y, ax)
        for axis, name in zip((ax.xaxis, ax.yaxis), names if flat else (), strict=False):
            axis.set_label_text(name, parse_math=False)

    caption = f"Where {whose} lie. Between two classes, dashed lines are the margin's edges."
    return Picture("Boundary" if flat else "Decision values", caption, draw)
