"""Checks of what users pass in. Each runs once, at the public edge."""

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.labels import aligned, is_pandas

_NUMBER = (float, int, Real)  # The test for the abstract class is slow.


def check_number(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Return a finite number from ``low`` to ``high``."""
    if not (isinstance(value, _NUMBER) and low <= float(value) <= high and math.isfinite(value)):
        span = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise InputError(f"{name} must be a finite number {span}, not {value!r}.")
    return float(value)


def check_integer(name: str, value: Any, low: float = -math.inf) -> int:
    """Return a whole number of at least ``low``."""
    if not (isinstance(value, Integral) and int(value) >= low):
        span = "" if low == -math.inf else f" of at least {low}"
        raise InputError(f"{name} must be a whole number{span}, not {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    """Return True or False. Text such as ``"no"`` would otherwise pass for True."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return one of ``choices``."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
    return value


def column_names(X: Any) -> list[str] | None:
    """Return a frame's column names, if they are all text."""
    names = X.columns.tolist() if is_pandas(X) and X.ndim == 2 else list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def is_partitioned(X: Any) -> bool:
    """Say whether X is one of Dask's collections, without importing Dask."""
    return hasattr(type(X), "__dask_graph__")


def refuse_partitioned(name: str, X: Any) -> None:
    """Refuse a Dask collection, which a conversion would silently gather in this process."""
    if is_partitioned(X):
        raise InputError(
            f"{name} is a Dask collection, but this call cannot work on its partitions, and does "
            f"not gather them. If it fits in memory, pass {name}.compute()."
        )


def check_matrix(X: Any) -> Any:
    """Return X as a 2-D array of numbers or a sparse matrix, without a copy where possible.

    Values that are not finite are found later, by the first pass that reads them anyway.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub":
        return X
    if sparse.issparse(X) and X.format in ("csr", "csc") and X.dtype.kind in "fiub":
        if X.ndim == 2 and all(X.shape):
            return X
    elif is_pandas(X) and X.ndim == 2 and X.size and all(map(_is_plain, set(X.dtypes))):
        return X.to_numpy()
    refuse_partitioned("X", X)
    if np.ma.is_masked(X):
        raise InputError("X has masked entries. Fill them, or drop their rows.")
    kinds = getattr(X, "dtypes", ()) if hasattr(X, "columns") else ()
    for name, kind in zip(getattr(X, "columns", ()), kinds, strict=False):
        if getattr(kind, "kind", "f") not in "fiub" and not _holds_numbers(X[name]):
            raise InputError(f"Column {name!r} of X holds {kind}, not numbers. Encode or drop it.")
    from sklearn.utils import check_array

    try:
        X = check_array(X, accept_sparse=("csr", "csc"), ensure_all_finite=False, input_name="X")
    except ValueError as error:
        raise InputError(str(error)) from None
    if X.dtype.kind not in "fiub":
        raise InputError(f"X holds {X.dtype}, not numbers.")
    return X


def _is_plain(kind: Any) -> bool:
    return isinstance(kind, np.dtype) and kind.kind in "fiu"


def _holds_numbers(column: Any) -> bool:
    return all(isinstance(value, Real | np.bool_) or value is None for value in column)


def check_finite(name: str, values: Any, names: list[str] | None = None) -> None:
    """Name the first entry of an array or sparse matrix that is NaN or infinite."""
    if np.isfinite(values.data if sparse.issparse(values) else values).all():
        return
    if sparse.issparse(values):
        entries = values.tocoo()
        first = np.argmin(np.isfinite(entries.data))
        place, value = (entries.row[first], entries.col[first]), entries.data[first]
    else:
        place = tuple(np.argwhere(~np.isfinite(values))[0])
        value = values[place]
    where = f"row {place[0]}"
    if len(place) == 2:
        where += f", column {repr(names[place[1]]) if names else place[1]}"
    raise InputError(
        f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} at {where}. "
        "Fill the value, or drop the row."
    )


def check_floats(name: str, values: Any) -> FloatArray:
    """Return any array-like of real numbers as float64."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return values
    refuse_partitioned(name, values)
    if sparse.issparse(values):
        raise InputError(f"{name} must be dense, not sparse. Call its toarray().")
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Fill them, or drop their rows.")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "cmM":
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    label = "Complex data" if array.dtype.kind == "c" else "Dates"
    raise InputError(f"{label} not supported: {name} must hold real numbers.")


def check_per_row(name: str, values: Any, rows: int, dimensions: int = 1) -> FloatArray:
    """Return finite numbers with one entry, or one row of entries, for each row of X."""
    array = check_floats(name, values)
    if not 1 <= array.ndim <= dimensions or array.size == 0:
        raise InputError(f"{name} must have one entry for each row of X, not shape {array.shape}.")
    if len(array) != rows:
        raise InputError(
            f"X has {rows} rows but {name} has {len(array)}: inconsistent numbers of samples."
        )
    check_finite(name, array)
    return array


def check_single_target(y: Any) -> AnyArray:
    """Return y as an array. One column is taken for a vector, with scikit-learn's warning."""
    if sparse.issparse(y):
        raise InputError("y must be dense, not sparse. Call its toarray().")
    array = np.asarray(y)
    if isinstance(y, list | tuple) and array.dtype.kind == "U":
        given = np.array(y, object)  # Beside text, NumPy would spell out NaN and numbers.
        array = array if all(isinstance(label, str) for label in given.flat) else given
    if array.shape[1:] != (1,):
        return array
    from sklearn.utils import column_or_1d

    return column_or_1d(array, warn=True)


def check_per_column(
    name: str, values: Any, columns: int, names: list[str] | None = None
) -> FloatArray:
    """Return one number for each column of X, from one for all, or in order, or by name."""
    if names and (is_pandas(values) or isinstance(values, Mapping)):
        import pandas as pd

        values = aligned(name, values, pd.Index(names), "X")[0]
    array = check_floats(name, values)
    if array.shape not in ((), (1,), (columns,)):
        raise InputError(
            f"{name} must be one number, or one for each of the {columns} columns of X, "
            f"not shape {array.shape}."
        )
    if np.isnan(array).any():
        raise InputError(f"{name} contains NaN at position {np.argmax(np.isnan(array))}.")
    return np.full(columns, array)


def check_weights(sample_weight: Any, rows: int) -> FloatArray:
    """Return weights that are not negative and not all zero."""
    if sample_weight is None:
        return np.ones(rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(rows, sample_weight)
    weights = check_per_row("sample_weight", sample_weight, rows)
    if weights.min() < 0:
        row = np.argmax(weights < 0)
        raise InputError(f"sample_weight is negative at row {row}: {weights[row]:g}.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row. At least one must be positive.")
    return weights


def check_bounds(
    bounds: Any, columns: int, names: list[str] | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return each coefficient's lower and upper limit, from a pair or SciPy's ``Bounds``."""
    if bounds is None:
        return np.full(columns, -np.inf), np.full(columns, np.inf)
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError("bounds must be a pair (lower, upper) or a scipy.optimize.Bounds.")
    if columns == 2 and isinstance(pair, list) and all(isinstance(side, tuple) for side in pair):
        raise InputError(  # SciPy's minimize would read it the other way.
            "bounds could be a pair for each column, but must be (lower, upper). Write it as a "
            "tuple of two lists, or as a scipy.optimize.Bounds."
        )
    lower, upper = pair
    return (
        check_per_column("The lower bound", -np.inf if lower is None else lower, columns, names),
        check_per_column("The upper bound", np.inf if upper is None else upper, columns, names),
    )


def check_labels(y: Any, rows: int) -> AnyArray:
    """Return one label for each row, none of them missing."""
    labels = np.asarray(y)
    if labels.ndim != 1:
        raise InputError(f"y must have one label for each row of X, not shape {labels.shape}.")
    numeric = labels.dtype.kind in "fc"
    check_per_row("y", labels if numeric else np.zeros(len(labels)), rows)
    if labels.dtype == object:
        kinds = set(map(type, labels))
        if odd := {kind for kind in kinds if not issubclass(kind, str | Integral | np.bool_)}:
            row = next(row for row, label in enumerate(labels) if type(label) in odd)
            raise InputError(f"Unknown label type: y is {labels[row]!r} at row {row}.")
        if len({issubclass(kind, str) for kind in kinds}) > 1:
            raise InputError("Unknown label type: y mixes text and numbers.")
    elif numeric and (labels != np.rint(labels)).any():
        raise InputError("Unknown label type: y is continuous, but classes are needed.")
    return labels


def check_class_weights(class_weight: Any, classes: AnyArray, totals: FloatArray) -> FloatArray:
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
        raise InputError(
            f"class_weight names {strangers[0]!r}, which is not a class of y. "
            f"The classes are {labels}."
        )
    given = [(f"class_weight[{label!r}]", class_weight.get(label, 1.0)) for label in labels]
    return np.array([check_number(name, value, 0) for name, value in given])
