"""The alphas of a path, and the model that it starts from."""

from numbers import Integral
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.problem import Problem
from tightfit.regression.solver.outer import solve
from tightfit.regression.solver.start import Start, start_at

LEAST_L1_RATIO = 1e-3  # No alpha zeroes a ridge fit, so its grid is that of this ratio.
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


def check_depth(eps: Any, n_rows: int, n_columns: int) -> float:
    """Return the smallest alpha of a grid, as a share of the largest."""
    if eps is None:
        return 1e-2 if n_columns > n_rows else 1e-4
    if checks.check_number("eps", eps, 0, 1) == 0:
        raise InputError("eps must be above 0.")
    return float(eps)


def null_start(problem: Problem) -> Start:
    """Begin at the best model in which only the unpenalised columns move."""
    penalty = problem.penalty
    free = (penalty.l1 == 0) & (penalty.l2 == 0) & (penalty.lower < penalty.upper)
    if not free.any():
        return start_at(problem)
    coef = penalty.clip(0.0)
    lower, upper = np.where(free, penalty.lower, coef), np.where(free, penalty.upper, coef)
    null = Problem(problem.loss, penalty._replace(lower=lower, upper=upper))
    solution = solve(null, np.zeros(1), start_at(null), StoppingRule(tol=1e-12))
    coef[solution.columns] = solution.coefs[0]
    return start_at(problem, coef)


def falling(largest: float, depth: float, count: int) -> FloatArray:
    """Return alphas that fall evenly on a log scale. If no column is of use, any will do."""
    return (largest or 1.0) * depth ** np.linspace(0.0, 1.0, count)


def count(alphas: int | FloatArray) -> int:
    """Return the number of steps that checked ``alphas`` ask for."""
    return alphas if isinstance(alphas, int) else len(alphas)
