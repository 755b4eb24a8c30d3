"""The checked rows of a fit, in the units that its solvers use."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.piecewise.design import Design

_WIDEST_SPREAD = 1e100


@dataclass
class Data:
    """The ``rows`` of X whose weight is not zero, or all if None, and their targets.

    Their ``shares`` of the user's total weight, ``count``, are None if equal. The rest is worked
    out when first needed, since a small fit does without.
    """

    X: Any
    rows: IndexArray | None
    target: FloatArray
    shares: FloatArray | None
    count: float
    intercept: bool
    names: list[str] | None

    @functools.cached_property
    def weights(self) -> FloatArray:
        """The shares, as a view of one value if they are all equal."""
        n = len(self.target)
        return np.broadcast_to(1 / n, n) if self.shares is None else self.shares

    @functools.cached_property
    def design(self) -> Design:
        return Design.of(self.X, self.rows, self.weights, self.intercept, self.names)

    @functools.cached_property
    def level(self) -> float:
        """A middle value of the target, or 0 without an intercept."""
        probe = np.sort(self.target[:: len(self.target) // 1000 + 1])
        return float(probe[len(probe) // 2]) if self.intercept else 0.0

    @functools.cached_property
    def y(self) -> FloatArray:
        """The target less ``level``."""
        spread = max(float(self.target.max()) - self.level, self.level - float(self.target.min()))
        if spread > _WIDEST_SPREAD or 0 < spread < 1 / _WIDEST_SPREAD:
            raise InputError(
                f"y varies by more than {_WIDEST_SPREAD:g} or less than {1 / _WIDEST_SPREAD:g}. "
                "Rescale it."
            )
        return self.target - self.level

    def to_user(self, theta: FloatArray) -> tuple[FloatArray, float]:
        """Return the coefficients and the intercept that theta stands for."""
        coef, intercept = self.design.to_user(theta)
        return coef, intercept + self.level

    def residuals(self, coef: FloatArray, intercept: float) -> FloatArray:
        """Return the residuals of a model in the user's units."""
        return self.design.residuals(self.y, self.design.from_user(coef, intercept - self.level))

    def weighted(self, factor: float) -> FloatArray:
        """Return the weights times a number, as a view of one value if they are all equal."""
        if self.shares is None:
            return np.broadcast_to(factor * self.weights[0], len(self.y))
        return factor * self.weights

    def mean(self, values: FloatArray) -> float:
        """Return the weighted mean of a value for each row."""
        return float(values.mean() if self.shares is None else self.weights @ values)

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
    y = check_target(y, X.shape[0], offset)
    if sample_weight is None:
        return Data(X, None, y, None, float(len(y)), intercept, names)
    weights, kept = checks.check_weights(sample_weight, len(y)), None
    weights = weights / (largest := float(weights.max()))
    if not weights.all():
        checks.check_finite("X", X, names)
        kept = weights.nonzero()[0]
        y, weights = y[kept], weights[kept]
    total = float(weights.sum())
    return Data(X, kept, y, weights / total, largest * total, intercept, names)
