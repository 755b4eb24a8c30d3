"""Linear predictions on new rows."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError

_TILE = 32_000  # Values of X that stay in cache between the two products below.


def check_columns(X: Any, count: int, names: list[str] | None, owner: str) -> Any:
    """Return X as a matrix, if it has the columns that ``owner`` was fitted on."""
    given = checks.column_names(X)
    if names and given and given != names:
        missing = [name for name in names if name not in set(given)]
        cause = f"X lacks column {missing[0]!r}" if missing else "X has others, or another order"
        raise InputError(f"{owner} needs the columns that it was fitted on, but {cause}.")
    X = checks.check_matrix(X)
    if X.shape[1] != count:
        raise InputError(f"X has {X.shape[1]} columns, but {owner.lower()} was fitted on {count}.")
    return X


def predict(X: Any, columns: IndexArray, coefs: FloatArray) -> FloatArray:
    """Return ``X[:, columns] @ coefs.T``, and refuse values of X that are not finite."""
    checks.check_finite("X", X)
    return np.asarray(X[:, columns] @ coefs.T)
