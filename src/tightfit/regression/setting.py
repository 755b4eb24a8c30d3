"""The options that state a problem, and their translation to and from the solver's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.matrix.moments import Moments, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.gaussian import Gaussian
from tightfit.regression.penalty import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.working_set import gram_pays


@dataclass(frozen=True)
class Setting:
    """Everything that states the problem, except the data, alpha and ``l1_ratio``."""

    fit_intercept: bool
    standardize: bool
    penalty_factor: FloatArray
    lower: FloatArray
    upper: FloatArray

    def matrix(self, rows: Rows, n_alphas: int, sums: Moments | None = None) -> DataMatrix:
        """Make the first pass over the rows, unless ``sums`` already holds it."""
        moments = measure(rows, self.fit_intercept, gram_pays(rows, n_alphas), sums)
        return DataMatrix(rows, self.fit_intercept, moments)

    def problems(self, data: DataMatrix, l1_ratio: float) -> list[Problem]:
        """Return one problem for each target, on coefficients of the standardised columns."""
        units = (data.deviations() if self.standardize else 1.0) / data.scale
        l1 = self.penalty_factor * units
        lower, upper = self.lower * data.scale, self.upper * data.scale
        if not data.varies.all():  # Such a column explains nothing, so it stays nearest to zero.
            rest = np.clip(0.0, lower, upper)
            lower, upper = np.where(data.varies, lower, rest), np.where(data.varies, upper, rest)
        penalty = Penalty(l1_ratio * l1, (1 - l1_ratio) * l1 * units, lower, upper)
        return [Problem(Gaussian(data, target), penalty) for target in range(data.rows.n_targets)]

    def to_user_units(self, data: DataMatrix, columns: Any, coefs: FloatArray) -> FloatArray:
        """Undo the scaling of some columns. Rounding moves no coefficient off its bound."""
        scale, lower, upper = data.scale[columns], self.lower[columns], self.upper[columns]
        inside = np.where(coefs <= lower * scale, lower, coefs / scale)
        return np.where(coefs >= upper * scale, upper, inside)


def check_setting(
    rows: Rows,
    fit_intercept: Any,
    standardize: Any,
    penalty_factor: Any,
    bounds: Any,
    positive: Any,
) -> Setting:
    """Check the options that shape the penalty."""
    p = rows.n_columns
    lower, upper = _check_bounds(bounds, p)
    if checks.check_flag("positive", positive):
        lower = np.maximum(lower, 0.0)
    factors = np.ones(p)
    if penalty_factor is not None:
        factors = checks.check_per_column("penalty_factor", penalty_factor, p)
        if factors.min() < 0:
            raise InputError(f"penalty_factor is negative at position {np.argmax(factors < 0)}.")
        out = np.isinf(factors)
        lower[out], upper[out] = np.maximum(lower[out], 0.0), np.minimum(upper[out], 0.0)
        factors[out] = 1.0
    if (
        bounds is not None
        and (empty := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any()
    ):
        j = int(np.argmax(empty))
        raise InfeasibleError(
            f"{rows.label(j)} needs a coefficient of at least {lower[j]:g} and at most "
            f"{upper[j]:g}. Check bounds, positive and any infinite penalty_factor.",
            proof={"column": j, "lower": lower[j], "upper": upper[j]},
        )
    return Setting(
        checks.check_flag("fit_intercept", fit_intercept),
        checks.check_flag("standardize", standardize),
        factors,
        lower,
        upper,
    )


def _check_bounds(bounds: Any, columns: int) -> tuple[FloatArray, FloatArray]:
    if bounds is None:
        return np.full(columns, -np.inf), np.full(columns, np.inf)
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError("bounds must be a pair (lower, upper) or a scipy.optimize.Bounds.")
    lower, upper = pair
    return (
        checks.check_per_column("The lower bound", -np.inf if lower is None else lower, columns),
        checks.check_per_column("The upper bound", np.inf if upper is None else upper, columns),
    )
