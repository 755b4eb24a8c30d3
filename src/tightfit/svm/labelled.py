"""The rows, classes and weights that a classifier is fitted to, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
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
    factors = class_weights(class_weight, classes, totals)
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
    names, X = checks.column_names(X), checks.check_matrix(X)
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
    if isinstance(y, list | tuple):
        y = checks.check_single_target(y)
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biufU"):
        y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise InputError(f"X has {rows} rows but y has {len(y)}: inconsistent numbers of samples.")
    if y.dtype.kind == "f":
        checks.check_finite("y", y)
    codes, found = pd.factorize(y)
    if codes.min() < 0:
        raise InputError(f"y has no label at row {codes.argmin()}. Fill it, or drop the row.")
    try:
        classes, places = np.unique(found, return_inverse=True)
    except TypeError:
        raise InputError("y mixes text with numbers. Give all labels one type.") from None
    whole = y.dtype.kind in "biuU" or (y.dtype.kind == "f" and not (classes % 1).any())
    if not whole:
        check_classification_targets(y)
    return classes.astype(y.dtype), places[codes]


def class_weights(class_weight: Any, classes: AnyArray, totals: FloatArray) -> FloatArray:
    """Return the factor on each class's rows, given the classes' total weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = classes.tolist()
    strangers = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so a label that is absent only counts beside one that is not named.
    if strangers and not all(label in class_weight for label in labels):
        raise InputError(f"class_weight names {strangers[0]!r}, which is not a class of y.")
    given = [(f"class_weight[{label!r}]", class_weight.get(label, 1.0)) for label in labels]
    return np.array([checks.check_number(name, value, 0) for name, value in given])
