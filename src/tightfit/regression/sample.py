"""The checked data of a regression."""

from dataclasses import dataclass
from typing import Any

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.moments import Moments, NotFiniteError
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.setting import Setting


@dataclass(frozen=True)
class Sample:
    """The user's checked data. ``flat`` says that y has no axis of targets."""

    X: Any
    y: FloatArray
    weights: FloatArray
    rows: Rows
    flat: bool

    def matrix(self, setting: Setting, n_alphas: int, sums: Moments | None = None) -> DataMatrix:
        """Make the first pass, which also finds values of X that are not finite."""
        try:
            return setting.matrix(self.rows, n_alphas, sums)
        except NotFiniteError:
            checks.check_finite("X", self.X, self.rows.names)
            raise


def check_sample(X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Sample:
    """Check the data of a regression. The offset is taken off the targets."""
    names, X = checks.column_names(X), checks.check_matrix(X)
    if y is None:
        raise InputError("This fit requires y to be passed, but the target y is None.")
    n = X.shape[0]
    y = checks.check_per_row("y", y, n, dimensions=2)
    weights = checks.check_weights(sample_weight, n)
    if sample_weight is not None and not weights.all():  # The first pass may skip these rows.
        checks.check_finite("X", X, names)
    targets = y.reshape(n, -1)
    if offset is not None:
        targets = targets - check_offset(offset, targets.shape)
    return Sample(X, y, weights, Rows.of(X, targets, weights, names), flat=y.ndim == 1)


def check_offset(offset: Any, shape: tuple[int, ...]) -> FloatArray:
    """Return an offset as rows x targets, from one for each target or one for all."""
    offset = checks.check_per_row("offset", offset, shape[0], dimensions=2).reshape(shape[0], -1)
    if offset.shape[1] not in (1, shape[1]):
        raise InputError(f"offset has {offset.shape[1]} columns but y has {shape[1]}.")
    return offset
