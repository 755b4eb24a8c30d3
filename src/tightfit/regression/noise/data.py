"""The checked rows of a fit, in the units that its solvers use."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.piecewise.design import Design

_WIDEST_SPREAD = 1e100


@dataclass(frozen=True)
class Data:
    """The rows whose weight is not zero. ``y`` is the target less ``level``.

    The weights total 1, and the user's total ``count``.
    """

    design: Design
    y: FloatArray
    level: float
    weights: FloatArray
    count: float
    names: list[str] | None

    def to_user(self, theta: FloatArray) -> tuple[FloatArray, float]:
        """Return the coefficients and the intercept that theta stands for."""
        coef, intercept = self.design.to_user(theta)
        return coef, intercept + self.level

    def residuals(self, coef: FloatArray, intercept: float) -> FloatArray:
        """Return the residuals of a model in the user's units."""
        return self.design.residuals(self.y, self.design.from_user(coef, intercept - self.level))

    def weighted(self, factor: float) -> FloatArray:
        """Return the weights times a number, as a view of one value if they are all equal."""
        if self.weights.strides == (0,):
            return np.broadcast_to(factor * self.weights[0], len(self.y))
        return factor * self.weights

    def mean(self, values: FloatArray) -> float:
        """Return the weighted mean of a value for each row."""
        return float(values.mean() if self.weights.strides == (0,) else self.weights @ values)

    def label(self, column: int) -> str:
        """Name a column for a message."""
        return repr(self.names[column]) if self.names else str(column)


def check_target(y: Any, rows: int, offset: Any = None) -> FloatArray:
    """Return one finite number for each row, less any offset."""
    if y is None:
        raise InputError("This fit requires y to be passed, but the target y is None.")
    y = checks.check_single_target(checks.check_per_row("y", y, rows, dimensions=2))
    if y.ndim == 2:
        raise InputError(f"y has {y.shape[1]} columns. Fit one target at a time.")
    return y if offset is None else y - checks.check_per_row("offset", offset, rows)


def check_data(X: Any, y: Any, sample_weight: Any, fit_intercept: Any, offset: Any = None) -> Data:
    """Check the data of a fit."""
    intercept = checks.check_flag("fit_intercept", fit_intercept)
    names, X = checks.column_names(X), checks.check_matrix(X)
    n, kept = X.shape[0], None
    y = check_target(y, n, offset)
    weights, count = np.broadcast_to(1 / n, n), float(n)
    if sample_weight is not None:
        weights = checks.check_weights(sample_weight, n)
        largest = weights.max()
        weights = weights / largest
        if not weights.all():
            kept = weights.nonzero()[0]
            y, weights = y[kept], weights[kept]
        weights, count = weights / weights.sum(), float(largest) * float(weights.sum())
    probe = np.sort(y[:: len(y) // 1000 + 1])
    level = float(probe[len(probe) // 2]) if intercept else 0.0
    spread = max(float(y.max()) - level, level - float(y.min()))
    if spread > _WIDEST_SPREAD or 0 < spread < 1 / _WIDEST_SPREAD:
        raise InputError(
            f"y varies by more than {_WIDEST_SPREAD:g} or less than {1 / _WIDEST_SPREAD:g}. "
            "Rescale it."
        )
    return Data(
        Design.of(X, kept, weights, intercept, names), y - level, level, weights, count, names
    )
