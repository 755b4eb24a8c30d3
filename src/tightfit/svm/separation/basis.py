"""The functions of a row that a separator is linear in."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import PolynomialFeatures

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError

_MOST_VALUES = 200_000_000
_MOST_MONOMIALS = 100_000
_WIDEST_ELLIPSOID = 30
_MOST_CANCELLATION = 1e6


def degree_of(basis: Any, degree: Any) -> int:
    """Return the degree of a basis of monomials, which is 1 for the user's own functions."""
    if callable(basis) or (isinstance(basis, list | tuple) and basis and all(map(callable, basis))):
        return 1
    degrees = {"linear": 1, "quadratic": 2, "ellipsoid": 2, "polynomial": degree}
    if not (isinstance(basis, str) and basis in degrees):
        raise InputError(
            "basis must be 'linear', 'quadratic', 'ellipsoid', 'polynomial', a function or a list "
            f"of functions, not {basis!r}."
        )
    return checks.check_integer("degree", degrees[basis], 1)


def refuse_too_many(basis: Any, degree: int, rows: int, columns: int) -> None:
    """Refuse a lifting that would not fit, before any of it is made."""
    if basis == "ellipsoid" and columns > _WIDEST_ELLIPSOID:
        raise InputError(
            f"An ellipsoid can have up to {_WIDEST_ELLIPSOID} columns, and X has {columns}. "
            "Use basis='quadratic', or fewer columns."
        )
    count = math.comb(columns + min(degree, _MOST_MONOMIALS + 1), columns) - 1
    if degree > 1 and (count > _MOST_MONOMIALS or count * rows > _MOST_VALUES):
        raise InputError(
            f"Degree {degree} on {rows:,} rows and {columns:,} columns passes the limit of "
            f"{_MOST_MONOMIALS:,} monomials and {_MOST_VALUES:,} values. Lower the degree, or use "
            "SVC with a polynomial kernel."
        )


def frame_of(
    X: Any, weights: FloatArray, degree: int, standardize: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the origin and the unit of the columns that monomials are made of.

    A column far from zero always moves, since float64 would lose the curvature of its powers.
    """
    origin, unit = np.zeros(X.shape[1]), np.ones(X.shape[1])
    if degree == 1:
        return origin, unit
    X = _dense(X)
    first = X[np.argmax(weights)].astype(np.float64)  # A constant column then has no spread at all.
    mean = first + np.average(X - first, 0, weights)
    spread = np.sqrt(np.average((X - mean) ** 2, 0, weights))
    if standardize:
        return mean, np.where(spread > 0, spread, 1.0)
    far = (np.abs(mean) > _MOST_CANCELLATION ** (1 / degree) * spread) & (spread > 0)
    return np.where(far & (np.abs(mean) > 3 * spread), mean, 0.0), unit


def lift(X: Any, basis: Any, degree: int, origin: FloatArray, unit: FloatArray) -> Any:
    """Return the lifted columns of checked rows."""
    if isinstance(basis, str) and degree == 1:
        return X
    if isinstance(basis, str):
        with np.errstate(over="ignore", invalid="ignore"):
            lifted = _monomials(degree).fit_transform((_dense(X) - origin) / unit)
        if not max(lifted.max(), -lifted.min()) < 1e100:
            raise InputError(f"Powers of degree {degree} of X pass 1e100. Pass standardize=True.")
        return lifted
    if not sparse.issparse(X):
        X = X.astype(np.float64)  # A copy, which the user's function may write to.
    parts = [function(X) for function in ([basis] if callable(basis) else basis)]
    if len(parts) == 1 and sparse.issparse(parts[0]):
        lifted = parts[0]
    else:
        parts = [checks.check_floats("What basis returns", _dense(part)) for part in parts]
        lifted = next((part for part in parts if part.shape[:1] != X.shape[:1]), None)
        lifted = np.column_stack(parts) if lifted is None else lifted
    if lifted.ndim != 2 or lifted.shape[0] != X.shape[0] or not lifted.shape[1]:
        raise InputError(
            f"basis must return a row for each of the {X.shape[0]} rows of X, "
            f"not shape {lifted.shape}."
        )
    checks.check_finite("What basis returns", lifted)
    return lifted


def monomial_names(names: list[str], degree: int) -> list[str]:
    """Return the names of the monomials of some columns, in the order of ``lift``."""
    return list(_monomials(degree).fit(np.zeros((1, len(names)))).get_feature_names_out(names))


def _monomials(degree: int) -> Any:
    return PolynomialFeatures(degree, include_bias=False).set_output(transform="default")


def _dense(X: Any) -> Any:
    return X.toarray() if sparse.issparse(X) else X
