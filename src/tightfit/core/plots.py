"""What the families' pictures share. Matplotlib is imported when one is drawn."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend

_LONGEST_NAME = 32
_MOST_CURVES = 10


def axes(ax: "Axes | None") -> "Axes":
    """Return the given axes, or those of a new figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def shortened(name: Any) -> str:
    """Cut the middle out of a long name. Its end often tells it from its neighbours."""
    text, half = str(name), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def named_legend(ax: "Axes", marks: Sequence[Any], names: Iterable[Any], **style: Any) -> "Legend":
    """Add a legend in which a dollar sign starts no formula."""
    legend = ax.legend(marks, [shortened(name) for name in names], **style)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return legend


def name_rows(ax: "Axes", names: Iterable[Any]) -> None:
    """Name the bars at heights 0, 1, ..., with the first on top."""
    labels = [shortened(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.yaxis.set_inverted(True)


def plot_precision_recall(
    model: Any, X: Any, y: Any, ax: "Axes | None" = None, *, sample_weight: Any = None
) -> "Axes":
    """Draw a fitted classifier's precision against its recall on some rows, at every threshold.

    Of two classes, the curve is for ``classes_[1]``. Of more, each of the ten commonest has a curve
    against the rest. A dotted line shows the precision of guessing.
    """
    methods = ("predict_proba", "decision_function", "predict")
    scores = next(getattr(model, name) for name in methods if hasattr(model, name))(X)
    if not hasattr(model, "classes_"):
        raise InputError(f"Precision and recall need a classifier, not a {type(model).__name__}.")
    return draw_precision_recall(scores, y, model.classes_, sample_weight, ax)


def draw_precision_recall(
    scores: FloatArray, y: Any, classes: AnyArray, sample_weight: Any, ax: "Axes | None"
) -> "Axes":
    """Draw the curves from a column of scores for each class, or for two from the second's."""
    from sklearn.metrics import precision_recall_curve

    scores = scores.reshape(len(scores), -1)
    if len(classes) > 2 and scores.shape[1] != len(classes):
        raise InputError("Precision and recall need one score for each class.")
    labels = checks.check_labels(np.ravel(y), len(scores))
    weights = checks.check_weights(sample_weight, len(scores))
    shares = np.array([weights[labels == label].sum() for label in classes]) / weights.sum()
    ranked = [1] if len(classes) == 2 else sorted(np.argsort(-shares, kind="stable")[:_MOST_CURVES])
    if not (shown := [k for k in ranked if shares[k] > 0]):
        raise InputError(f"y has no row of the class {classes.tolist()[ranked[0]]!r}.")
    ax, curves = axes(ax), []
    for k in shown:
        truth, own = labels == classes[k], scores[:, k - len(classes)]
        precision, recall, _ = precision_recall_curve(truth, own, sample_weight=weights)
        curves += ax.plot(recall, precision, drawstyle="steps-post")
        ax.axhline(shares[k], color=curves[-1].get_color(), linestyle=":", linewidth=0.8)
    ax.set(xlabel="recall", ylabel="precision", xlim=(-0.02, 1.02), ylim=(0, 1.03))
    named_legend(ax, curves, classes[shown], loc="lower left", fontsize="small")
    return ax
