"""The alphas of a path."""

from numbers import Integral
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.rows import Rows

LEAST_L1_RATIO = 1e-3  # A smaller one, if not 0, gets the grid of this ratio.
_MOST_ALPHAS = 100_000


def check_alphas(alphas: Any) -> int | FloatArray:
    """Return a number of alphas, or the given ones from the largest to the smallest."""
    if isinstance(alphas, Integral):
        if (count := checks.check_integer("alphas", alphas, 1)) > _MOST_ALPHAS:
            raise InputError(f"alphas={count} is more than the limit of {_MOST_ALPHAS:,} steps.")
        return count
    values = checks.check_floats("alphas", alphas)
    if values.ndim != 1 or not len(values) or not (np.isfinite(values) & (values >= 0)).all():
        raise InputError("alphas must be a count, or a list of finite numbers that are at least 0.")
    return -np.sort(-values)


def check_depth(eps: Any, rows: Rows, l1_ratios: list[float]) -> float:
    """Return the smallest alpha of a grid, as a share of the largest."""
    if eps is None and not any(l1_ratios):
        return 1e-7
    if eps is None:
        return 1e-2 if rows.n_columns > rows.n_rows else 1e-4
    if checks.check_number("eps", eps, 0, 1) == 0:
        raise InputError("eps must be above 0.")
    return float(eps)


def falling(largest: float, depth: float, count: int) -> FloatArray:
    """Return alphas that fall evenly on a log scale. If no column is of use, any will do."""
    return (largest or 1.0) * depth ** np.linspace(0.0, 1.0, count)


def count(alphas: int | FloatArray) -> int:
    """Return the number of steps that checked ``alphas`` ask for."""
    return alphas if isinstance(alphas, int) else len(alphas)
