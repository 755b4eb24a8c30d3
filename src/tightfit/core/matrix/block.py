"""What a way of storing rows must be able to compute."""

import functools
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.lanes import padded
from tightfit.core.matrix.quadratic import Quadratic
from tightfit.core.matrix.vectors import accumulate_each, correlate_each

FEW_VECTORS = 2  # More than this share one read of X, in lanes.
_SHARES = 8  # Groups of columns that threads add up apart, however many threads there are.


class Scaling(NamedTuple):
    """A column x is standardised as ``(x - shift - remainder) * factor``."""

    shift: FloatArray
    remainder: FloatArray
    factor: FloatArray


class Block(ABC):
    """Some rows of the data: their columns X, their targets, weights and any offsets.

    Below, S is X with ``shift`` subtracted from each column. Subtracting before multiplying keeps
    the digits of a column with a large offset. Rows of zero weight take no part in any result.
    """

    def __init__(
        self, X: Any, targets: FloatArray, weights: FloatArray, offsets: FloatArray | None = None
    ) -> None:
        self.X = X
        self.targets = targets
        self.weights = weights
        self.offsets = offsets

    @functools.cached_property
    def kept(self) -> IndexArray:
        """The rows whose weight is not zero."""
        positive = self.weights > 0
        return np.arange(len(positive)) if positive.all() else positive.nonzero()[0]

    def reweighted(self, weights: FloatArray) -> Self:
        """Return the same rows with other weights."""
        return type(self)(self.X, self.targets, weights, self.offsets)

    @property
    @abstractmethod
    def storage(self) -> Any:
        """X as kernels take it, which ``vectors.py`` can multiply."""

    @abstractmethod
    def narrowed(self, columns: IndexArray, shift: FloatArray, kind: type) -> Self:
        """Return a block with a compact copy of ``S[:, columns]``, of type ``kind`` if dense."""

    @property
    @abstractmethod
    def n_values(self) -> int:
        """The number of values that one pass reads."""

    @abstractmethod
    def split(self) -> list[Self]:
        """Return the blocks that threads work on. They depend on the shape alone."""

    @abstractmethod
    def typical_values(self) -> FloatArray:
        """Return a value that each column takes, or NaN where a column cannot be shifted."""

    @abstractmethod
    def sums(self, shift: FloatArray) -> FloatArray:
        """Return the weighted column sums of S and of its squares, as two rows."""

    @abstractmethod
    def products(
        self,
        columns: IndexArray,
        shift: FloatArray,
        extra: FloatArray,
        skip: int = 0,
        kind: type = np.float64,
    ) -> FloatArray:
        """Return the weighted Gram matrix of ``[S[:, columns], extra]`` from row ``skip`` on.

        A ``kind`` of float32 allows products of that precision, which may guide but not certify.
        """

    @abstractmethod
    def times(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        """Return ``S[:, columns] @ coefs``, for coefs that fill whole groups of lanes."""

    @abstractmethod
    def transpose_times(self, shift: FloatArray, vectors: FloatArray, count: int) -> FloatArray:
        """Return ``vectors[:, :count].T @ S``, for vectors that fill whole groups of lanes."""

    def apply(self, columns: IndexArray, shift: FloatArray, coefs: FloatArray) -> FloatArray:
        """Return ``coefs @ S[:, columns].T``, for any number of rows of coefs."""
        if len(coefs) > FEW_VECTORS:
            return self.times(columns, shift, padded(coefs.T))[:, : len(coefs)].T.copy()
        values = self.n_values * len(columns) / len(shift)
        parts = _SHARES if values > max(1e6, 8 * _SHARES * len(self.weights)) else 1
        out = np.zeros((parts, len(coefs), len(self.weights)))

        def add(part: int) -> None:
            own = slice(len(columns) * part // parts, len(columns) * (part + 1) // parts)
            weights = np.ascontiguousarray(coefs[:, own])
            accumulate_each(self.storage, columns[own], shift, weights, out[part])

        threads.run(add, range(parts))
        return out.sum(axis=0) if parts > 1 else out[0]

    def apply_transposed(
        self, columns: IndexArray, shift: FloatArray, vectors: FloatArray
    ) -> FloatArray:
        """Return ``vectors @ S[:, columns]``, for any number of vectors and sorted columns."""
        if len(vectors) > FEW_VECTORS and 3 * len(columns) > len(shift):
            out = self.transpose_times(shift, padded(vectors.T), len(vectors))
            return out if len(columns) == len(shift) else out.take(columns, axis=1)
        out = np.empty((len(vectors), len(columns)))
        task = functools.partial(correlate_each, self.storage, columns, shift, vectors, out)
        threads.run_ranges(task, len(columns), self.n_values * out.size / len(shift))
        return out

    @abstractmethod
    def row_products(self, shift: FloatArray, factor: FloatArray) -> FloatArray:
        """Return the inner products of the rows of ``S * factor`` whose weight is not zero."""

    @abstractmethod
    def dense(self, rows: IndexArray, columns: IndexArray, shift: FloatArray) -> FloatArray:
        """Return a copy of a small part of S, as rows x columns."""

    @abstractmethod
    def panel(self, columns: IndexArray, scaling: Scaling, target: FloatArray) -> Quadratic:
        """Return half the weighted mean squared error of fitting ``target`` by some columns."""

    def renew_panel(
        self, old: Quadratic, places: IndexArray, columns: IndexArray, scaling: Scaling
    ) -> Quadratic | None:
        """Make ``old``, which is wrong only at ``places``, the panel of ``columns``, if it can."""
        return None


def middle_value(values: Any, rows: IndexArray) -> FloatArray:
    """Return each column's median over three of ``rows``: one of its values, and rarely odd."""
    a, b, c = values[rows[0]], values[rows[len(rows) // 2]], values[rows[-1]]
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c)).astype(np.float64)
