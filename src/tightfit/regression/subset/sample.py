"""The checked data of a subset selection."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.splits import Split
from tightfit.regression.noise.data import check_target

MOST_ADDED = 500


@dataclass
class Sample:
    """The user's data. ``refill`` gives X with its gaps filled from some training rows."""

    X: Any
    y: FloatArray
    weights: FloatArray
    names: list[str] | None
    keep: IndexArray
    centered: bool
    refill: Callable[[IndexArray], Any] | None = None

    def __post_init__(self) -> None:
        self.n_rows = int(np.count_nonzero(self.weights))
        """The rows whose weight is not zero."""

    @functools.cached_property
    def observations(self) -> float:
        """The total weight if weights are counts, and otherwise the rows that have any."""
        whole = not np.count_nonzero(self.weights != np.rint(self.weights))
        return float(self.weights.sum() if whole else self.n_rows)

    @property
    def is_wide(self) -> bool:
        """Whether there are enough columns to fit any target exactly."""
        return bool(self.X.shape[1] + self.centered >= self.observations)

    @property
    def most_added(self) -> int:
        """The most columns that can be added to those that are kept."""
        return int(min(self.X.shape[1] - len(self.keep), self.n_rows, MOST_ADDED))

    def training(self, split: Split) -> Self:
        """Return the sample in which only one fold's training rows have weight."""
        X, counts = self.X, split.train_counts(len(self.y))
        if self.refill is not None:
            X = _check_matrix(self.refill(counts.nonzero()[0]))
            if X.shape != self.X.shape:
                shapes = f"{self.X.shape}, not {X.shape}"
                raise InputError(f"refill must return the shape of X, {shapes}.")
            checks.check_finite("What refill returned", X, self.names)
        return replace(self, X=X, weights=self.weights * counts)

    def squared_errors(
        self, rows: IndexArray, columns: IndexArray, coefs: FloatArray, intercepts: FloatArray
    ) -> FloatArray:
        """Return the squared errors, as rows x models, of models that each use a row of columns."""
        used = np.unique(columns)
        table = np.zeros((len(used), len(coefs)))
        table[used.searchsorted(columns), np.arange(len(coefs))[:, None]] = coefs
        part = self.X[:, used][rows] if sparse.issparse(self.X) else self.X[rows[:, None], used]
        return np.square(self.y[rows, None] - intercepts - part @ table)


def _check_matrix(X: Any) -> Any:
    """Lay a sparse matrix out by columns once, for all the folds."""
    X = checks.check_matrix(X)
    return X if isinstance(X, np.ndarray) else sparse.csc_array(X)


def check_sample(
    X: Any, y: Any, sample_weight: Any, keep: Any, fit_intercept: Any, offset: Any = None
) -> Sample:
    """Check the data and the columns to keep."""
    names, X = checks.column_names(X), _check_matrix(X)
    y = check_target(y, X.shape[0], offset)
    weights = checks.check_weights(sample_weight, len(y))
    kept = _check_keep(keep, X.shape[1], names)
    sample = Sample(X, y, weights, names, kept, checks.check_flag("fit_intercept", fit_intercept))
    if sample.n_rows < len(y):
        checks.check_finite("X", X, names)
    return sample


def _check_keep(keep: Any, count: int, names: list[str] | None) -> IndexArray:
    """Return the sorted columns that numbers, names or a mask give."""
    if keep is None:
        return np.empty(0, np.intp)
    items = list(keep) if np.iterable(keep) and not isinstance(keep, str) else [keep]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != count:
            raise InputError(f"keep is a mask of {len(items)} entries, but X has {count} columns.")
        return np.flatnonzero(items)
    columns = set()
    for item in items:
        if isinstance(item, str) and item in (names or ()):
            columns.add((names or []).index(item))
        elif (
            isinstance(item, Integral)
            and not isinstance(item, bool)
            and -count <= int(item) < count
        ):
            columns.add(int(item) % count)
        else:
            raise InputError(
                f"keep holds {item!r}, which is not a column of X. Give numbers from 0 to "
                f"{count - 1}, the names of a frame's columns, or a mask."
            )
    return np.array(sorted(columns), np.intp)
