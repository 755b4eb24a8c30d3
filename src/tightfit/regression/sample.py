"""The checked data of a regression."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.moments import Moments, NotFiniteError
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.form import Form
from tightfit.regression.setting import Setting


@dataclass(frozen=True)
class Sample:
    """The user's checked data. ``flat`` says that the fit has no axis of targets or classes.

    If ``rows`` is partitioned, X, y and ``weights`` are as they were given, and are not to be read.
    """

    X: Any
    y: AnyArray
    weights: FloatArray
    rows: Rows
    flat: bool
    classes: AnyArray | None = None
    plain_weights: FloatArray | None = None
    """The weights before any class weights, by which held-out rows are scored."""
    census: Any = None
    """For partitioned classes, the count of each label in each partition."""
    class_factors: FloatArray | None = None
    """For partitioned classes, their weights, which take the place of ``plain_weights``."""
    has_offset: bool = False

    @property
    def n_problems(self) -> int:
        """The number of separate fits: one for each target, but one for all classes."""
        return self.rows.n_targets if self.classes is None else 1

    def matrix(self, setting: Setting, n_alphas: int, sums: Moments | None = None) -> DataMatrix:
        """Make the first pass, which also finds values of X that are not finite."""
        try:
            return setting.matrix(self.rows, n_alphas, sums)
        except NotFiniteError:
            if not self.rows.is_partitioned:  # There, each worker has looked.
                checks.check_finite("X", self.X, self.rows.names)
            raise


def check_sample(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    form: Form | None = None,
) -> Sample:
    """Check the data of a regression. Under squared loss the offset is taken off the targets."""
    if checks.is_partitioned(X):
        from tightfit.regression.partitioned import check_partitions

        sample = check_partitions(X, y, sample_weight, offset, form or Form())
        return replace(sample, has_offset=offset is not None)
    names, X = checks.column_names(X), checks.check_matrix(X)
    if y is None:
        raise InputError("This fit requires y to be passed, but the target y is None.")
    n, family = X.shape[0], None if form is None else form.responses
    weights = checks.check_weights(sample_weight, n)
    if sample_weight is not None:
        check_weightless_rows(X, weights, names)
    if family is None:
        y = checks.check_per_row("y", y, n, dimensions=2)
        targets = y.reshape(n, -1)
        if offset is not None:
            targets = targets - check_offset(offset, targets.shape)
        rows = Rows.of(X, targets, weights, names)
        return Sample(X, y, weights, rows, y.ndim == 1, has_offset=offset is not None)
    y = checks.check_single_target(y)
    return of_responses(X, y, weights, offset, names, *family.read(y, weights))


def check_weightless_rows(X: Any, weights: FloatArray, names: list[str] | None) -> None:
    """Refuse values that are not finite, if the first pass may skip their rows."""
    if not weights.all():
        checks.check_finite("X", X, names)


def of_responses(
    X: Any,
    y: AnyArray,
    weights: FloatArray,
    offset: Any,
    names: list[str] | None,
    targets: FloatArray,
    classes: AnyArray | None,
    plain_weights: FloatArray | None = None,
) -> Sample:
    """Return the sample of checked rows, whose y a family has read as ``targets``."""
    if offset is not None:
        offset = np.array(np.broadcast_to(check_offset(offset, targets.shape), targets.shape))
    rows = Rows.of(X, targets, weights, names, offset)
    flat = targets.shape[1] == 1
    return Sample(X, y, weights, rows, flat, classes, plain_weights, has_offset=offset is not None)


def check_offset(offset: Any, shape: tuple[int, ...]) -> FloatArray:
    """Return an offset as rows x targets, from one for each target or one for all."""
    if isinstance(offset, Real):
        offset = np.full(shape[0], offset)
    offset = checks.check_per_row("offset", offset, shape[0], dimensions=2).reshape(shape[0], -1)
    if offset.shape[1] not in (1, shape[1]):
        raise InputError(f"offset has {offset.shape[1]} columns but y has {shape[1]}.")
    return offset
