"""The checked data of a regression whose X is a Dask array or frame."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.cluster import lazy
from tightfit.core.cluster.classes import Census, codes_of, flat
from tightfit.core.cluster.partitions import Partitions
from tightfit.core.errors import InputError, SeparationError
from tightfit.core.matrix.partitioned import PartitionedRows
from tightfit.regression.form import Form
from tightfit.regression.losses.family import refuse_outside
from tightfit.regression.sample import Sample, check_offset
from tightfit.regression.setting import check_setting, mean_losses

# Gives a factor on each class's weights, from the classes and their total weights.
Weigher = Callable[[AnyArray, FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class _Reader:
    """Does for one partition what ``check_sample`` does in memory, given all labels."""

    form: Form
    labels: AnyArray | None = None
    marks: Any = None
    """Each label's row of targets."""
    factors: Any = None

    def __call__(self, values: dict[str, Any], weights: FloatArray) -> tuple[Any, Any, Any]:
        y, offset = values["y"], values["offset"]
        if self.labels is not None and self.factors is None and self.marks.shape == (2, 1):
            targets = (flat(y) == self.labels[1]).astype(float)[:, None]
        elif self.labels is not None:
            codes = codes_of(y, self.labels)
            targets = self.marks.take(codes, axis=0)
            weights = weights if self.factors is None else weights * self.factors[codes]
        else:
            targets = self._numbers(y, weights)
        if offset is None:
            return targets, weights, None
        offset = check_offset(offset, targets.shape)
        if self.form.responses is None:
            return targets - offset, weights, None
        return targets, weights, np.array(np.broadcast_to(offset, targets.shape))

    def _numbers(self, y: Any, weights: FloatArray) -> FloatArray:
        family, n = self.form.responses, len(weights)
        if family is None:
            return checks.check_per_row("y", y, n, dimensions=2).reshape(n, -1)
        y = checks.check_per_row("y", flat(y), n)
        if family.has_classes:
            refuse_outside(y, (y < 0) | (y > 1), "A share must lie from 0 to 1")
            return y[:, None]
        try:
            return family.read(y, weights)[0]
        except SeparationError:  # Another partition may have counts above zero.
            return y[:, None]


def check_partitions(
    X: Any, y: Any, sample_weight: Any, offset: Any, form: Form | None, weigh: Weigher | None = None
) -> Sample:
    """Check what can be without reading X. Without a form, y holds any number of classes."""
    if y is None:
        raise InputError("This fit requires y to be passed, but the target y is None.")
    partitions = Partitions(X=X, y=y, sample_weight=sample_weight, offset=offset)
    if form is not None and form.responses is None:
        shape = y.shape if checks.is_partitioned(y) else np.shape(y)
        rows = PartitionedRows(partitions, _Reader(form), shape[1] if len(shape) > 1 else 1)
        return Sample(X, y, sample_weight, rows, flat=len(shape) == 1)
    binomial = form is not None and form.family == "binomial"
    if (form and not form.has_classes) or not (census := Census.of(partitions, binomial)):
        assert form is not None
        assert form.responses is not None
        rows = PartitionedRows(partitions, _Reader(form), 1)
        if not rows.totals()[0].any():
            form.responses.read(np.zeros(1), np.ones(1))  # It says what is wrong with that.
        return Sample(X, y, sample_weight, rows, flat=True)
    places, factors = census.present(), None
    if weigh is not None:
        factors = np.zeros(len(census.labels))
        factors[places] = weigh(census.labels[places], census.weights[places])
        places = census.present(factors)
    form = form or Form("binomial" if len(places) == 2 else "multinomial")
    assert form.responses is not None
    marks, classes = form.responses.read(
        census.labels, np.isin(range(len(census.labels)), places).astype(float)
    )
    rows = PartitionedRows(partitions, _Reader(form, census.labels, marks, factors), marks.shape[1])
    by_class = None if factors is None else factors[places]
    return Sample(X, y, sample_weight, rows, marks.shape[1] == 1, classes, None, census, by_class)


def explained_deviance(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
    """Return the share of the deviance about the mean that a fitted GLM explains."""
    check_is_fitted(model)
    if (family := (form := Form(model.family_)).responses) is None:
        return lazy.r_squared(model, X, y, sample_weight, offset=offset)
    model.predict(lazy.stand_in(X), None if offset is None else 0)
    sample = check_partitions(X, y, sample_weight, offset, form)
    if sample.classes is not None and not np.array_equal(sample.classes, model.classes_):
        raise InputError(f"y must hold the model's classes, {model.classes_}, and no others.")
    setting = check_setting(sample.rows, form, True, False, None, None, False)
    data, columns = sample.matrix(setting, 1), np.arange(sample.rows.n_columns)
    fitted = mean_losses(setting, data, columns, model.coef_[None], np.array([model.intercept_]))
    level = family.link(sample.rows.totals()[0] / data.weight)[None]
    data = (
        data
        if offset is None
        else check_partitions(X, y, sample_weight, None, form).matrix(setting, 1)
    )
    about_mean = mean_losses(setting, data, columns[:0], np.zeros((*level.shape, 0)), level)
    return float(1 - fitted[0] / about_mean[0]) if about_mean[0] > 1e-200 else 0.0
