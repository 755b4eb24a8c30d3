"""Predictions that stay on the cluster, and scores that are summed there."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from tightfit.core import checks
from tightfit.core.errors import InputError

Method = TypeVar("Method", bound=Callable[..., Any])


def lazily(method: Method) -> Method:
    """Make a method of X, and perhaps an offset, give a Dask array for a Dask array or frame."""

    @functools.wraps(method)
    def either(self: Any, X: Any, *more: Any, **named: Any) -> Any:
        if not checks.is_partitioned(X):
            return method(self, X, *more, **named)
        inputs = inspect.signature(method).bind(self, X, *more, **named).arguments
        del inputs["self"]
        return _by_partition(copy.copy(self), method.__name__, inputs)

    return cast(Method, either)


def _by_partition(model: Any, name: str, inputs: dict[str, Any]) -> Any:
    from tightfit.core.cluster.partitions import Partitions

    # One made-up row shows the result's type and shape, and any fault of the columns.
    zeros = {key: 0 for key, value in inputs.items() if key != "X" and value is not None}
    like = getattr(model, name)(stand_in(inputs["X"]), **zeros)

    def of_piece(piece: Any) -> Any:
        return getattr(model, name)(**piece.values) if piece.values["X"].shape[0] else like[:0]

    return Partitions(**inputs).array(of_piece, like)


def stand_in(X: Any) -> Any:
    """Return X if it is in memory, and otherwise one row of zeros with its columns."""
    if not checks.is_partitioned(X):
        return X
    import pandas as pd

    from tightfit.core.cluster.partitions import width_of

    row = np.zeros((1, width_of(X)))
    return pd.DataFrame(row, columns=X.columns) if hasattr(X, "columns") else row


def accuracy(model: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return the weighted share of partitioned rows whose class the model predicts."""

    def right(predicted: Any, y: Any, weights: Any) -> Any:
        return weights @ (predicted == checks.check_labels(y, len(weights)))

    total, weight = _summed(right, model, X, y, sample_weight)
    return float(total / weight)


def r_squared(model: Any, X: Any, y: Any, sample_weight: Any, **more: Any) -> float:
    """Return the share of the variance of partitioned targets that the model explains."""

    def squares(predicted: Any, y: Any, weights: Any) -> list[Any]:
        y = checks.check_per_row("y", y, len(weights), 2).reshape(len(weights), -1)
        mean, errors = y[0] + weights @ (y - y[0]) / weights.sum(), y - predicted.reshape(y.shape)
        return [np.broadcast_arrays(weights.sum(), mean, *(weights @ [errors**2, (y - mean) ** 2]))]

    parts, _ = _summed(squares, model, X, y, sample_weight, **more)
    weights, means, missed, within = np.transpose(parts, (1, 0, 2))
    apart = means - means[0]
    between = weights * (apart - np.average(apart, 0, weights)) ** 2
    return explained(missed.sum(axis=0), (within + between).sum(axis=0))


def explained(missed: Any, spread: Any) -> Any:
    """Return R^2, averaged over the targets on the first axis, as scikit-learn defines it."""
    shares = np.where(spread > 0, missed / np.where(spread > 0, spread, 1.0), missed > 0)
    return 1 - shares.mean(axis=0)


def _summed(
    function: Callable[..., Any], model: Any, X: Any, y: Any, sample_weight: Any, **more: Any
) -> tuple[Any, float]:
    """Return the sums of ``function(predicted, y, weights)`` and of the weights."""
    from tightfit.core.cluster.partitions import Partitions
    from tightfit.core.matrix.partitioned import NO_WEIGHT, Sums, weights_of

    model.predict(stand_in(X))

    def of_piece(piece: Any) -> Sums | None:
        values = piece.values
        if not (weights := weights_of(values, values["X"].shape[0])).any():
            return None
        predicted = model.predict(values["X"], **{name: values[name] for name in more})
        return Sums(total=function(predicted, values["y"], weights), weight=weights.sum())

    if (found := Partitions(X=X, y=y, sample_weight=sample_weight, **more).sum(of_piece)) is None:
        raise InputError(NO_WEIGHT)
    return found["total"], found["weight"]
