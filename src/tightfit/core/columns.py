"""The columns that an estimator was fitted on, kept and checked by scikit-learn's conventions.

Its ``validate_data`` takes longer than a small prediction, so it sees only the unusual cases.
"""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from tightfit.core import checks
from tightfit.core.cluster.lazy import stand_in


def remember_columns(model: Any, X: Any, matrix: Any) -> None:
    """Set ``n_features_in_`` and ``feature_names_in_`` from the user's X and its checked form."""
    names = checks.column_names(X)
    if hasattr(X, "columns") and not (names and len(set(names)) == len(names)):
        validate_data(model, stand_in(X), skip_check_array=True)
        return
    model.n_features_in_ = len(names) if names else stand_in(matrix).shape[1]
    if names:
        model.feature_names_in_ = np.array(names, object)
    else:
        vars(model).pop("feature_names_in_", None)


def check_same_columns(model: Any, X: Any) -> tuple[Any, list[str] | None]:
    """Return new rows as a matrix, and their columns' names, if they suit a fitted model."""
    if not hasattr(model, "n_features_in_"):
        check_is_fitted(model)
    names, known = checks.column_names(X), getattr(model, "feature_names_in_", None)
    same = names == (None if known is None else known.tolist())
    if hasattr(X, "columns") and not (same and names):
        validate_data(model, X, reset=False, skip_check_array=True)
        return checks.check_matrix(X), names
    matrix = checks.check_matrix(X)
    if not same or matrix.shape[1] != getattr(model, "n_features_in_", None):
        validate_data(model, matrix, reset=False, skip_check_array=True)
    return matrix, names
