"""The options that state a problem, and their translation to and from the solver's units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.matrix.moments import Moments, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.form import Form
from tightfit.regression.local_problem import LocalProblem
from tightfit.regression.losses.base import Loss, Output
from tightfit.regression.losses.gaussian import Gaussian
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.losses.remembered import Remembered
from tightfit.regression.penalties import CURVED
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.gathering import gram_pays


@dataclass(frozen=True)
class Setting:
    """Everything that states the problem, except the data, alpha and ``l1_ratio``."""

    fit_intercept: bool
    standardize: bool
    penalty_factor: FloatArray
    lower: FloatArray
    upper: FloatArray
    form: Form
    target_factor: FloatArray | None = None
    """A factor on each target's penalty."""

    def wants_gram(self, rows: Rows, n_alphas: int) -> bool:
        """Say whether the first pass should take the products of all columns."""
        return self.form.responses is None and gram_pays(rows, n_alphas)

    def matrix(self, rows: Rows, n_alphas: int, sums: Moments | None = None) -> DataMatrix:
        """Make the first pass over the rows, unless ``sums`` already holds it."""
        moments = measure(rows, self.fit_intercept, self.wants_gram(rows, n_alphas), sums)
        return DataMatrix(rows, self.fit_intercept, moments)

    def losses(self, data: DataMatrix) -> list[Loss]:
        """Return one loss for each problem."""
        if (family := self.form.responses) is not None:
            return [(Remembered if Remembered.suits(data) else Likelihood)(data, family)]
        return [Gaussian(data, target) for target in range(data.rows.n_targets)]

    def problems(self, data: DataMatrix, l1_ratio: float) -> list[Problem]:
        """Return the problems, on coefficients of the standardised columns."""
        units = (data.deviations() if self.standardize else 1.0) / data.scale
        strength = self.penalty_factor * units / (data.total_weight if self.form.summed else 1.0)
        lower, upper = self.lower * data.scale, self.upper * data.scale
        if not data.varies.all():  # Such a column explains nothing, so it stays nearest to zero.
            rest = np.clip(0.0, lower, upper)
            lower, upper = np.where(data.varies, lower, rest), np.where(data.varies, upper, rest)
        arrays = [l1_ratio * strength, (1 - l1_ratio) * strength * units, lower, upper, units]
        problems = []
        for index, loss in enumerate(self.losses(data)):
            if isinstance(loss, Likelihood):
                room = np.inf if self.fit_intercept else 0.0
                pairs = zip(arrays, (0.0, 0.0, -room, room, 1.0), strict=True)
                arrays = [np.tile(np.append(*pair), loss.n_outputs) for pair in pairs]
                loss.find_origin()
            penalty: Any = Penalty(*arrays[:4])
            if self.target_factor is not None:
                factor = self.target_factor[index]
                penalty = penalty._replace(l1=factor * penalty.l1, l2=factor * penalty.l2)
            if self.form.penalty in CURVED and l1_ratio > 0:
                penalty = CURVED[self.form.penalty].bending(penalty, arrays[4], self.form.shape)
            problems.append((Problem if penalty.is_convex else LocalProblem)(loss, penalty))
        return problems

    def objective_units(self, data: DataMatrix, alphas: FloatArray) -> FloatArray:
        """Return what turns the solver's objective at each alpha into the documented one."""
        if not self.form.summed:
            return np.ones(len(alphas))
        if self.form.responses is None:
            return np.full(len(alphas), 2 * data.total_weight)
        return data.total_weight / np.where(alphas > 0, alphas, 1.0)

    def to_user_units(self, data: DataMatrix, columns: Any, coefs: FloatArray) -> FloatArray:
        """Undo the scaling of some columns. Rounding moves no coefficient off its bound."""
        scale, lower, upper = data.scale[columns], self.lower[columns], self.upper[columns]
        inside = np.where(coefs <= lower * scale, lower, coefs / scale)
        return np.where(coefs >= upper * scale, upper, inside)


def to_outputs(
    data: DataMatrix, columns: IndexArray, values: FloatArray, intercepts: FloatArray
) -> list[Output]:
    """Turn steps of coefficients and intercepts in the user's units into the solver's."""
    intercepts = intercepts.reshape(len(values), -1)
    values = values.reshape(*intercepts.shape, len(columns))
    levels = intercepts + values @ data.means[columns]
    scaled = values * data.scale[columns]
    return [Output(columns, scaled[:, k], levels[:, k]) for k in range(levels.shape[1])]


def mean_losses(
    setting: Setting,
    data: DataMatrix,
    columns: IndexArray,
    values: FloatArray,
    intercepts: FloatArray,
) -> FloatArray:
    """Return the loss of each step in the user's units, summed over any targets."""
    out, losses = np.zeros(len(values)), setting.losses(data)
    for steps in (slice(first, first + 16) for first in range(0, len(out), 16)):
        outputs = to_outputs(data, columns, values[steps], intercepts[steps])
        for index, loss in enumerate(losses):
            out[steps] += loss.losses(outputs[index : index + loss.n_outputs])
    return out


def check_setting(
    rows: Rows,
    form: Form,
    fit_intercept: Any,
    standardize: Any,
    penalty_factor: Any,
    bounds: Any,
    positive: Any,
) -> Setting:
    """Check the options that shape the penalty."""
    p = rows.n_columns
    lower, upper = checks.check_bounds(bounds, p, rows.names)
    if checks.check_flag("positive", positive):
        lower = np.maximum(lower, 0.0)
    factors = np.ones(p)
    if penalty_factor is not None:
        factors = checks.check_per_column("penalty_factor", penalty_factor, p, rows.names)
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
        form,
    )
