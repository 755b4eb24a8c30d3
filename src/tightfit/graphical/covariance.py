"""The covariance matrix that a fit starts from: measured on rows, or given and checked."""

import functools
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.jit import kernel
from tightfit.core.matrix.moments import Moments, NotFiniteError, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.stopping import StoppingRule
from tightfit.core.wording import listed
from tightfit.graphical.linear_algebra import is_definite, least_eigenpair

MOST_VARIABLES = 30_000
_ROUNDING = 1e-6  # What single precision, or printing, may have done to a correlation.
_TILE = 32
_STRIP = 64


@dataclass(frozen=True)
class Covariance:
    """A symmetric C-ordered matrix, the means, and the names of the variables in messages."""

    matrix: FloatArray
    location: FloatArray
    labels: list[str]

    @classmethod
    def of(cls, moments: Moments, centered: bool, labels: list[str]) -> Self:
        """Divide sums of products by the total weight, about the means if ``centered``."""
        assert moments.products is not None
        remainder = moments.first * (centered / moments.weight)
        matrix = np.empty(moments.products.shape)
        for top in range(0, len(matrix), _STRIP):  # One triangle, mirrored, is exactly symmetric.
            rows, left = slice(top, top + _STRIP), slice(top + _STRIP)
            strip = moments.products[rows, left] / moments.weight
            strip -= remainder[rows, None] * remainder[left]
            strip[:, top:] = (strip[:, top:] + strip[:, top:].T) / 2
            matrix[rows, left], matrix[left, rows] = strip, strip.T
        return cls(matrix, moments.shift + remainder, labels)


@dataclass(frozen=True)
class Sample:
    """The user's checked rows."""

    X: Any
    weights: FloatArray
    rows: Rows
    labels: list[str]

    @classmethod
    def of(cls, X: Any, sample_weight: Any, names: list[str] | None = None) -> Self:
        """Check the rows and their weights."""
        if checks.is_partitioned(X):
            from tightfit.core.cluster.partitions import Partitions
            from tightfit.core.matrix.partitioned import PartitionedRows

            rows = PartitionedRows(Partitions(X=X, sample_weight=sample_weight))
            return cls(X, sample_weight, rows, _labels(rows.names, rows.n_columns))
        names, X = names or checks.column_names(X), checks.check_matrix(X)
        labels, n = _labels(names, X.shape[1]), X.shape[0]
        weights = checks.check_weights(sample_weight, n)
        if not weights.all():  # A pass may skip these rows.
            checks.check_finite("X", X, names)
        return cls(X, weights, Rows.of(X, np.empty((n, 0)), weights, names), labels)

    def part(self, counts: Any) -> Rows:
        """Return the rows, each taken so many times."""
        return self.rows.reweighted(self.rows.whole.weights * counts)

    def moments(self, rows: Rows, centered: bool, sums: Moments | None = None) -> Moments:
        """Make a pass over these rows or a part, which also finds values that are not finite."""
        try:
            return measure(rows, centered, True, sums)
        except NotFiniteError:
            if not rows.is_partitioned:  # There, each worker has looked.
                checks.check_finite("X", self.X, rows.names)
            raise

    def covariance(self, centered: bool) -> Covariance:
        """Return the weighted covariance, which divides by the total weight."""
        self.rows.surveyed(products=True)  # Otherwise counting the rows would take its own pass.
        self.refuse_one_row(centered)
        return Covariance.of(self.moments(self.rows, centered), centered, self.labels)

    def refuse_one_row(self, centered: bool) -> None:
        """Refuse data in which nothing can vary."""
        if centered and self.rows.n_rows < 2:
            raise InputError("A covariance needs at least 2 rows, but X has 1 sample with weight.")


@contextmanager
def covariance_of(
    X: Any, sample_weight: Any, kind: Any, assume_centered: Any, stop: StoppingRule
) -> Iterator[Covariance]:
    """Yield the covariance of rows, or X itself if ``kind`` is ``"precomputed"``.

    Testing a given matrix for definiteness takes as long as a sparse solve, so it runs beside the
    block. If it fails, it ends ``stop``'s time, and its error replaces whatever the block gave.
    """
    centered = not checks.check_flag("assume_centered", assume_centered)
    if kind is None:
        yield Sample.of(X, sample_weight).covariance(centered)
        return
    if not (isinstance(kind, str) and kind == "precomputed"):
        raise InputError("covariance must be None or 'precomputed'. Pass the matrix itself as X.")
    covariance = _given_covariance(X, sample_weight)
    if threads.available() == 1 or len(covariance.matrix) < 250:
        _refuse_indefinite(covariance, stop)
        yield covariance
        return
    with ThreadPoolExecutor(1) as beside:  # In the pool, the solve would lose its own threads.
        test = beside.submit(_refuse_indefinite, covariance, stop)
        try:
            yield covariance
        finally:
            test.result()


def _given_covariance(X: Any, sample_weight: Any) -> Covariance:
    """Check that a user's matrix is square and symmetric."""
    if sample_weight is not None:
        raise InputError("sample_weight has no meaning with covariance='precomputed'.")
    names, X = checks.column_names(X), checks.check_matrix(X)
    if X.shape[0] != X.shape[1]:
        raise InputError(f"A precomputed covariance must be square, not shape {X.shape}.")
    labels = _labels(names, X.shape[1])
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)
    variances = X.diagonal()
    if not (fits := (variances == 0) | ((variances >= 1e-200) & (variances <= 1e200))).all():
        checks.check_finite("The covariance", X, names)
        j = int(np.argmin(fits))
        cause = "not positive semidefinite" if variances[j] < 0 else "out of range: rescale it"
        raise InputError(
            f"The variance of {labels[j]} is {variances[j]:g}, so the covariance is {cause}."
        )
    given = np.ascontiguousarray(X.T if X.flags.f_contiguous else X).view()
    given.flags.writeable = False  # Writable and read-only input then share one compilation.
    matrix, broken = np.empty(X.shape), np.empty(len(X), np.intp)
    task = functools.partial(_symmetric_part, given, np.sqrt(_ROUNDING * variances), matrix, broken)
    threads.run_ranges(task, len(X), 2 * X.size)
    if broken.any():
        checks.check_finite("The covariance", X, names)
        excess = np.abs(X - X.T) - _ROUNDING * np.outer(variances**0.5, variances**0.5)
        j, k = sorted(np.unravel_index(excess.argmax(), X.shape))
        raise InputError(
            f"The covariance is not symmetric: between {labels[j]} and {labels[k]} it has "
            f"{X[j, k]:.9g} on one side and {X[k, j]:.9g} on the other."
        )
    return Covariance(matrix, np.zeros(len(matrix)), labels)


def _refuse_indefinite(covariance: Covariance, stop: StoppingRule) -> None:
    """Refuse a matrix with an eigenvalue that is negative by more than rounding."""
    S = covariance.matrix
    variances = np.where(S.diagonal() > 0, S.diagonal(), 1.0)
    if not is_definite(S, _ROUNDING * math.sqrt(len(S)) * variances):
        stop.deadline = -math.inf
        least, direction = least_eigenpair(S, variances)
        raise InputError(
            f"The covariance is indefinite, not positive semidefinite: a combination of "
            f"{involved(covariance.labels, direction)} has the variance {least:.3g} on the scale "
            "of correlations. Estimates from different rows for each pair can do that. Use the "
            "same rows for all, or clip the negative eigenvalues."
        )


def involved(labels: list[str], direction: FloatArray) -> str:
    """Name the variables that take part in a unit vector, from the largest part."""
    order = np.argsort(-np.abs(direction).round(6), kind="stable")
    return listed([labels[j] for j in order if abs(direction[j]) > 1e-5])


def _labels(names: list[str] | None, d: int) -> list[str]:
    if d > MOST_VARIABLES:
        raise InputError(
            f"X has {d:,} columns, and the limit is {MOST_VARIABLES:,}: each square matrix would "
            f"take {8e-9 * d * d:,.0f} GB. Select fewer columns."
        )
    return [f"column {name!r}" for name in names or range(d)]


@kernel
def _symmetric_part(
    X: FloatArray, roots: FloatArray, out: FloatArray, broken: IndexArray, start: int, stop: int
) -> None:
    """Set rows of ``(X + X') / 2``, and count their asymmetries beyond ``roots roots'``."""
    d = len(X)
    for top in range(start, stop, _TILE):
        end = min(top + _TILE, stop)
        for i in range(d):
            for j in range(np.uintp(top), np.uintp(end)):
                out[j, i] = X[i, j]
        for j in range(top, end):
            row, mirrored, count = X[j], out[j], 0
            for i in range(d):
                count += not abs(row[i] - mirrored[i]) <= roots[i] * roots[j]
                mirrored[i] = (row[i] + mirrored[i]) / 2
            broken[j] = count
