"""Linear predictions on new rows."""

import warnings
from typing import TYPE_CHECKING, Any

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.cluster.lazy import stand_in
from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from tightfit.regression.form import Form


def check_columns(X: Any, count: int, names: list[str] | None, owner: str) -> Any:
    """Return X as a matrix, if it has the columns that ``owner`` was fitted on."""
    given = checks.column_names(X)
    if names and given and given != names:
        missing = sorted(set(names) - set(given))
        cause = f"X lacks column {missing[0]!r}" if missing else "X has others, or another order"
        raise InputError(f"{owner} needs the columns that it was fitted on, but {cause}.")
    if not checks.is_partitioned(X):
        X = checks.check_matrix(X)
    if (width := stand_in(X).shape[1]) != count:
        raise InputError(f"X has {width} columns, but {owner.lower()} was fitted on {count}.")
    return X


def mean_response(form: "Form", predictors: FloatArray) -> FloatArray:
    """Return the mean of linear predictors, which have any classes on their last axis."""
    return predictors if form.responses is None else form.responses.mean(predictors.T).T


def warn_of_missing_offset(stacklevel: int) -> None:
    """Say that a model which was fitted with an offset is being used without one."""
    warnings.warn(
        "The model was fitted with an offset, but none was given, so it is taken as 0. Pass each "
        "row's offset, or offset=0 to leave it out, as for a rate per unit of exposure.",
        UserWarning,
        stacklevel=stacklevel + 1,
    )
