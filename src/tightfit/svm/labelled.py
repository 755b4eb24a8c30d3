"""The rows, classes and weights that a classifier is fitted to, checked once."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.columns import check_same_columns
from tightfit.core.errors import InputError
from tightfit.svm import points

_LARGEST = 1e70


@dataclass(frozen=True)
class Labelled:
    """``codes`` index ``classes``. A class without weight is left out, with the code -1."""

    X: Any
    classes: AnyArray
    codes: IndexArray
    weights: FloatArray
    class_weights: FloatArray

    @property
    def costs(self) -> FloatArray:
        """What each row's loss is multiplied by, apart from C."""
        return self.weights * self.class_weights[self.codes]


def check_labelled(X: Any, y: Any, sample_weight: Any, class_weight: Any) -> Labelled:
    """Check the arguments of a classifier's ``fit``."""
    X = check_rows(X)
    classes, codes = _check_labels(y, X.shape[0])
    weights = checks.check_weights(sample_weight, X.shape[0])
    totals = np.bincount(codes, weights).astype(float)
    factors = checks.check_class_weights(class_weight, classes, totals)
    kept = totals * factors > 0
    if kept.sum() < 2:
        found = f"one class, {classes[kept].tolist()[0]!r}" if kept.any() else "no class"
        among = "" if kept.all() else " among the rows with a positive weight"
        raise InputError(f"y has {found}{among}. A classifier needs at least two classes.")
    if not kept.all():
        weights, codes = weights * kept[codes], np.where(kept, kept.cumsum() - 1, -1)[codes]
    return Labelled(X, classes[kept], codes, weights, factors[kept])


def check_rows(X: Any) -> Any:
    """Return X as an array or as a float64 CSR matrix, with every value finite."""
    return _laid_out(checks.check_matrix(X), checks.column_names(X))


def _laid_out(X: Any, names: list[str] | None) -> Any:
    if sparse.issparse(X):
        X = points.by_rows(X)
    values = X.data if sparse.issparse(X) else X.ravel("K")
    if values.dtype.kind == "f" and not float(np.vdot(values, values)) < _LARGEST**2:
        checks.check_finite("X", X, names)
        if float(max(values.max(), -values.min())) > _LARGEST:
            raise InputError(
                f"X has values beyond {_LARGEST:g}, whose products overflow. Scale it."
            )
    return X


def check_cost(name: str, value: Any) -> float:
    """Return a value of C."""
    if isinstance(value, float) and value == np.inf:
        raise InputError(f"{name} must be finite. For a hard margin, use Separator.")
    return checks.check_number(name, value, 1e-100, 1e100)


def _check_labels(y: Any, rows: int) -> tuple[AnyArray, IndexArray]:
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    checks.refuse_partitioned("y", y)
    y = checks.check_labels(checks.check_single_target(y), rows)
    codes, found = pd.factorize(y)
    classes, places = np.unique(found, return_inverse=True)
    return classes.astype(y.dtype), places[codes]


def check_new_rows(model: Any, X: Any) -> Any:
    """Return rows to predict, if they have the columns that the model was fitted on."""
    return _laid_out(*check_same_columns(model, X))
