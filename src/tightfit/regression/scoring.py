"""Held-out errors from any of scikit-learn's scorers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin

from tightfit.core.arrays import FloatArray
from tightfit.regression.base import LinearModel
from tightfit.regression.folds import Fold
from tightfit.regression.path import Path
from tightfit.regression.sample import Sample
from tightfit.regression.search import Scorer


def by_scorer(scoring: Any, sample: Sample, blank: Callable[[], LinearModel]) -> Scorer:
    """Return minus the score of each step, which ``blank()`` is made to hold."""
    if sample.rows.is_partitioned:
        from tightfit.regression.partitioned_folds import summed_scorer

        return summed_scorer(scoring, sample)
    X = sample.X.tocsr() if sparse.issparse(sample.X) else sample.X
    weights = sample.weights if sample.plain_weights is None else sample.plain_weights

    def errors(fold: Fold, path: Path) -> FloatArray:
        rows, model, out = fold.test.whole.kept, blank(), np.empty(len(path.alphas))
        held = X[rows], sample.y[rows], weights[rows]
        if scoring == "accuracy":  # One product serves every step.
            scores = path.decision_function(held[0])
            codes = (scores > 0).astype(np.intp) if sample.flat else scores.argmax(axis=2)
            return (
                -held[2] @ (np.asarray(sample.classes)[codes] == held[1][:, None]) / held[2].sum()
            )
        for step in range(len(out)):
            model._store(None, sample, path, step)
            out[step] = -_score(scoring, model, *held)
        return np.where(np.isnan(out), np.inf, out)

    return errors


def score_predictions(
    scoring: Any, y: FloatArray, fitted: FloatArray, weights: FloatArray
) -> float:
    """Score predictions that are already made."""
    return _score(scoring, _Echo(), fitted, y, weights)


def _score(scoring: Any, model: Any, X: Any, y: Any, weights: FloatArray) -> float:
    from sklearn.metrics import get_scorer

    weighted = {"sample_weight": weights} if (weights != weights[0]).any() else {}
    return float(get_scorer(scoring)(model, X, y, **weighted))


class _Echo(RegressorMixin, BaseEstimator):
    def predict(self, fitted: FloatArray) -> FloatArray:
        return fitted
