"""How well held-out rows were classified."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.svm.pairs import winners

COUNTED = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")


@dataclass(frozen=True)
class Confusion:
    """The weight of the rows of each true class (down) that got each class (across)."""

    counts: FloatArray

    @classmethod
    def of(
        cls, truth: IndexArray, predicted: IndexArray, weights: FloatArray, n_classes: int
    ) -> "Confusion":
        """Count the codes of some rows."""
        counts = np.bincount(truth * n_classes + predicted, weights, n_classes**2)
        return cls(counts.reshape(n_classes, n_classes).astype(float))

    def by_class(self) -> dict[str, FloatArray]:
        """Return each class's precision, recall and F1. A share of nothing is 0."""
        hits, said, real = self.counts.diagonal(), self.counts.sum(axis=0), self.counts.sum(axis=1)
        wholes = {"precision": said, "recall": real, "f1": (said + real) / 2}
        return {name: hits / np.where(whole > 0, whole, 1) for name, whole in wholes.items()}

    def summary(self) -> dict[str, float]:
        """Return the scores of the second of two classes, or else their means over the classes."""
        each, present = self.by_class(), self.counts.any(axis=1)
        counted = [1] if len(self.counts) == 2 else present | self.counts.any(axis=0)
        return {
            "accuracy": float(self.counts.trace() / self.counts.sum()),
            "balanced_accuracy": float(each["recall"][present].mean()),
            **{name: float(values[counted].mean()) for name, values in each.items()},
        }


def check_scoring(scoring: Any) -> Any:
    """Return the name of a score that a confusion matrix gives, or else scikit-learn's scorer."""
    if scoring is None:
        return "accuracy"
    if callable(scoring) or (isinstance(scoring, str) and scoring in COUNTED):
        return scoring
    if not (isinstance(scoring, str) and scoring in get_scorer_names()):
        raise InputError(
            f"scoring must be {', '.join(map(repr, COUNTED))}, another of scikit-learn's names, "
            f"or a scorer, not {scoring!r}."
        )
    if "log_loss" in scoring or "brier" in scoring or scoring.startswith("roc_auc_ov"):
        raise InputError(f"scoring={scoring!r} needs probabilities, which the folds do not have.")
    return get_scorer(scoring)


class Replay(ClassifierMixin, BaseEstimator):
    """Stands in for a fold's classifier before a scorer. Its X is the tally of the votes."""

    def __init__(self, classes: AnyArray) -> None:
        self.classes = self.classes_ = classes

    def predict(self, X: FloatArray) -> AnyArray:
        return self.classes[winners(X)]

    def decision_function(self, X: FloatArray) -> FloatArray:
        if len(self.classes) > 2:
            return X
        leaning = 3 * (X[:, 1] - X[:, 1].round())
        return leaning / (1 - np.abs(leaning))
