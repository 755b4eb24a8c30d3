"""The checked data of a subset selection, and the way from it to a problem and back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import column_or_1d

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import NotFiniteError, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.splits import Split
from tightfit.regression.subset.problem import Fit, Problem

MOST_ADDED = 500
_GRAM_COLUMNS = 128, 500  # The most for a whole Gram matrix: of wide data, and of tall.


@dataclass(frozen=True)
class Sample:
    """The user's data. ``refill`` gives X with its gaps filled from some training rows."""

    X: Any
    y: FloatArray
    weights: FloatArray
    rows: Rows
    keep: IndexArray
    centered: bool
    refill: Callable[[IndexArray], Any] | None = None

    @property
    def observations(self) -> float:
        """The total weight if weights are counts, and otherwise the rows that have any."""
        return float(self.rows.n_rows if (self.weights % 1).any() else self.weights.sum())

    @property
    def is_wide(self) -> bool:
        """Whether there are enough columns to fit any target exactly."""
        return bool(self.X.shape[1] + self.centered >= self.observations)

    @property
    def most_added(self) -> int:
        """The most columns that can be added to those that are kept."""
        return int(min(self.X.shape[1] - len(self.keep), self.rows.n_rows, MOST_ADDED))

    def problem(self, tol: float) -> Problem:
        """Make the first pass, which also finds values of X that are not finite."""
        has_gram = self.X.shape[1] <= np.clip(self.rows.n_rows, *_GRAM_COLUMNS)
        try:
            moments = measure(self.rows, self.centered, has_gram)
        except NotFiniteError:
            checks.check_finite("X", self.X, self.rows.names)
            raise
        return Problem(DataMatrix(self.rows, self.centered, moments), self.keep, tol)

    def training(self, split: Split) -> Self:
        """Return the sample in which only one fold's training rows have weight."""
        counts = split.train_counts(len(self.y))
        weights = self.weights * counts
        if self.refill is None:
            return replace(
                self, weights=weights, rows=self.rows.reweighted(weights / weights.max())
            )
        X = checks.check_matrix(self.refill(counts.nonzero()[0]))
        if X.shape != self.X.shape:
            raise InputError(f"refill must return the shape of X, {self.X.shape}, not {X.shape}.")
        checks.check_finite("What refill returned", X, self.rows.names)
        rows = Rows.of(X, self.y[:, None], weights, self.rows.names)
        return replace(self, X=X, weights=weights, rows=rows)

    def errors(self, trained: Problem, fits: list[Fit], split: Split) -> FloatArray:
        """Return each fit's mean squared error on the held-out rows."""
        used = np.unique(np.concatenate([fit.columns for fit in fits]))
        coefs = np.zeros((len(fits), len(used)))
        for row, fit in zip(coefs, fits, strict=True):
            row[used.searchsorted(fit.columns)] = fit.coef * trained.unit
        weights = self.weights * split.test_counts(len(self.y))
        data = trained.data

        def of_block(block: Block) -> FloatArray:
            target, kept = data.target(block, 0)[block.kept, None], block.kept
            parts = np.array_split(coefs, -(-len(coefs) // 8))
            residuals = (
                target - data.times(block, used, part)[kept, : len(part)] for part in parts
            )
            return np.concatenate([block.weights[kept] @ each**2 for each in residuals])

        return data.rows.reweighted(weights / weights.sum()).sum(of_block)


def check_sample(
    X: Any, y: Any, sample_weight: Any, keep: Any, fit_intercept: Any, offset: Any = None
) -> Sample:
    """Check the data and the columns to keep."""
    names, X = checks.column_names(X), checks.check_matrix(X)
    if y is None:
        raise InputError("BestSubset requires y to be passed, but the target y is None.")
    y = checks.check_per_row("y", y, X.shape[0], dimensions=2)
    if y.ndim == 2:
        if y.shape[1] > 1:
            raise InputError(f"y has {y.shape[1]} columns. Fit one target at a time.")
        y = column_or_1d(y, warn=True)
    if offset is not None:
        y = y - checks.check_per_row("offset", offset, len(y))
    weights = checks.check_weights(sample_weight, len(y))
    if not weights.all():
        checks.check_finite("X", X, names)
    rows, kept = Rows.of(X, y[:, None], weights, names), _check_keep(keep, X.shape[1], names)
    return Sample(X, y, weights, rows, kept, checks.check_flag("fit_intercept", fit_intercept))


def _check_keep(keep: Any, count: int, names: list[str] | None) -> IndexArray:
    """Return the sorted columns that numbers, names or a mask give."""
    items = [] if keep is None else list(keep) if np.iterable(keep) else [keep]
    items = [keep] if isinstance(keep, str) else items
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
