"""Kernel matrices, which solvers read a block or a product at a time."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.svm import points
from tightfit.svm.gram import tiles
from tightfit.svm.gram.formulas import is_of_products
from tightfit.svm.gram.kernels.poly import Polynomial
from tightfit.svm.linear.design import Design

CHEAP = 60
"""Values of fewer multiplications are worth making again, to save memory or steps."""
_TILE = 512
_WORTH_SHARING = 1.5e7  # Fewer multiplications take no longer than waking a thread.
_NO_WEIGHTS = np.empty(0)
_PRODUCT = Polynomial(1.0, 0.0, 1)
_WIDE = 100  # Beyond this many dense columns a panel outgrows the first cache, and BLAS is faster.


class Gram(ABC):
    """The kernel's values between some rows X and some rows Z, which in training are the same.

    Indices come in rising order.
    """

    definite = True
    """Whether the matrix is known to be positive semidefinite."""
    cost = 30.0
    """About how many multiplications one value takes."""
    is_offset = False
    """Whether the rows were centred in a way that moves the intercept."""
    blocks: dict[bytes, Any] | None = None
    """Room for what many solves on the same rows share, if there is room and there are many."""

    @property
    def linear(self) -> "Linear | None":
        """The same matrix as products of rows, if the kernel is linear."""
        return None

    @property
    @abstractmethod
    def diagonal(self) -> FloatArray:
        """Each row's value with itself."""

    @abstractmethod
    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        """Set ``out`` to a tile of the matrix."""

    def multiply(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        """Return the product of a few rows with one or several vectors of weights."""
        out = np.zeros((len(rows), *weights.shape[1:]))
        for first in range(0, len(columns), _TILE):
            threads.checkpoint()
            part = slice(first, first + _TILE)
            tile = np.empty((len(rows), len(columns[part])))
            self.fill(rows, columns[part], tile)
            out += tile @ weights[part]
        return out

    def block(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return ``K[rows][:, columns]``."""
        out = np.empty((len(rows), len(columns)))
        self._share(lambda part: self.fill(rows[part], columns, out[part]), rows, columns)
        return out

    def times(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        """Return ``K[rows][:, columns] @ weights``, without holding that matrix."""
        if 0 < len(rows) * len(columns) * self.cost <= _WORTH_SHARING and weights.ndim == 1:
            return self.multiply(rows, columns, weights)
        out = np.zeros((len(rows), *weights.shape[1:]))

        def work(part: slice) -> None:
            out[part] = self.multiply(rows[part], columns, weights)

        self._share(work, rows, columns)
        return out

    def offset(self, columns: IndexArray, weights: FloatArray) -> float:
        """Return what centring took from every product with these weights, which total 0."""
        return 0.0

    def stored(self) -> "Gram":
        """Return the same matrix, computed once and kept."""
        every = np.arange(len(self.diagonal))
        return Stored(self.block(every, every), self)

    def _share(self, work: Callable[[slice], None], rows: IndexArray, columns: IndexArray) -> None:
        """Call ``work`` on parts of the rows: short enough for Ctrl-C, and even over threads."""
        count, effort = len(rows), len(rows) * len(columns) * self.cost
        if effort:
            team = threads.available() if effort > _WORTH_SHARING else 1
            parts = min(count, team * -(-count // (team * self._rows_at_once(len(columns)))))
            cuts = [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]
            threads.run(work, cuts, serial=team == 1)

    def _rows_at_once(self, columns: int) -> int:
        return int(min(max(1e9 / (columns * self.cost), 64), 8 * _TILE))


class Computed(Gram):
    """A built-in formula, evaluated whenever it is read."""

    def __init__(self, formula: Any, X: Any, Z: Any) -> None:
        self.formula, self.X, self.Z = formula, X, Z
        self._x, self._own_x, self._diagonal = self._prepare(X)
        self._z, self._own_z = (self._x, self._own_x) if Z is X else self._prepare(Z)[:2]
        self.cost = 25 + len(self._x.values) / X.shape[0]
        self.largest_overlap = float(self._own_z.max())
        both_dense = self._x.dense and self._z.dense
        self.needs_only_products = is_of_products(formula)
        self._by_blas = both_dense and X.shape[1] > _WIDE and self.needs_only_products

    def _prepare(self, X: Any) -> tuple[points.Points, FloatArray, FloatArray]:
        packed, own, diagonal = points.pack(X), np.empty(X.shape[0]), np.empty(X.shape[0])
        tiles.own_overlaps(self.formula, packed, own, diagonal)
        if not diagonal.max() < 1e150:
            raise InputError("The kernel's values overflow. Scale X, or lower gamma or degree.")
        return packed, own, diagonal

    @property
    def diagonal(self) -> FloatArray:
        return self._diagonal

    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        if self._by_blas:
            np.matmul(_rows(self.X, rows), _rows(self.Z, columns).T, out=out)
            tiles.finish(self.formula, out, self._own_x[rows], self._own_z[columns])
        else:
            self._sweep(rows, columns, _NO_WEIGHTS, out.reshape(-1))

    def multiply(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        if self._by_blas or weights.ndim > 1:
            return super().multiply(rows, columns, weights)
        out = np.zeros(len(rows))
        self._sweep(rows, columns, weights, out)
        return out

    def stored(self) -> Gram:
        return self.from_products(products(self.X)) if self._by_blas else super().stored()

    def from_products(self, K: FloatArray) -> Gram:
        """Return the stored matrix, in the place of ``X @ X.T``."""
        tiles.finish(self.formula, K, self._own_x, self._own_x)
        return Stored(K, self)

    def _sweep(self, rows: IndexArray, columns: IndexArray, weights: Any, out: Any) -> None:
        left, right = (self._x, self._own_x, rows), (self._z, self._own_z, columns)
        tiles.sweep(self.formula, *left, *right, weights, out)


class Linear(Gram):
    """``x . z``, whose products with weights need no kernel values."""

    def __init__(self, X: Any, Z: Any, centre: FloatArray) -> None:
        self.X, self.Z, self.centre = X, Z, centre
        self.cost, self.is_offset = X.size / X.shape[0] + 1, bool(centre.any())

    @property
    def linear(self) -> "Linear":
        return self

    @functools.cached_property
    def _values(self) -> Gram:
        return Computed(_PRODUCT, self.X, self.Z)

    @functools.cached_property
    def design(self) -> Design:
        """The training rows, as the linear solver reads them."""
        return Design(self.X, True)

    @property
    def diagonal(self) -> FloatArray:
        return self.design.lengths

    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        if sparse.issparse(self.X):
            self._values.fill(rows, columns, out)
        else:
            np.matmul(_rows(self.X, rows), _rows(self.Z, columns).T, out=out)

    def times(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        w = self._combined(columns, weights)
        return (self.X @ w)[rows] if 4 * len(rows) > self.X.shape[0] else self.X[rows] @ w

    def offset(self, columns: IndexArray, weights: FloatArray) -> float:
        return float(self.centre @ self._combined(columns, weights)) if self.is_offset else 0.0

    def stored(self) -> Gram:
        return Stored(products(self.X), self)

    def _combined(self, columns: IndexArray, weights: FloatArray) -> FloatArray:
        if 8 * len(columns) < self.Z.shape[0]:
            return self.Z[columns].T @ weights
        spread = np.zeros((self.Z.shape[0], *weights.shape[1:]))
        spread[columns] = weights
        return self.Z.T @ spread


class Called(Gram):
    """A Python function of two sets of rows."""

    definite = False

    def __init__(self, function: Callable[[Any, Any], Any], X: Any, Z: Any) -> None:
        self.function, self.X, self.Z = function, X, Z
        self.cost = 100 + X.size / X.shape[0]

    @functools.cached_property
    def diagonal(self) -> FloatArray:
        parts = np.array_split(np.arange(self.X.shape[0]), -(-self.X.shape[0] // 128))
        return np.concatenate([self.block(part, part).diagonal() for part in parts])

    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        values = points.dense(self.function(self.X[rows], self.Z[columns]))
        if values.shape != out.shape:
            raise InputError(
                f"The kernel returned shape {values.shape} for {len(rows)} and {len(columns)} "
                "rows. It must return a value for each pair of them."
            )
        if not np.isfinite(values).all():
            raise InputError("The kernel returned NaN or infinity.")
        out[:] = values

    def _share(self, work: Callable[[slice], None], rows: IndexArray, columns: IndexArray) -> None:
        with threads.using(1):  # A user's function need not be safe in threads.
            super()._share(work, rows, columns)


class Stored(Gram):
    """A matrix in memory, with a row for each row of Z."""

    cost = 8.0

    def __init__(self, K: FloatArray, source: Gram | None = None) -> None:
        self.K, self.source = K, source
        self.definite = source is not None and source.definite
        self.is_offset = source is not None and source.is_offset

    @property
    def linear(self) -> Linear | None:
        return None if self.source is None else self.source.linear

    @property
    def diagonal(self) -> FloatArray:
        return self.K.diagonal()

    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        tiles.gather(self.K, rows, columns, out)  # Only training, where K is symmetric, asks.

    def multiply(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        if weights.ndim > 1:
            return self.K[np.ix_(columns, rows)].T @ weights
        out = np.empty(len(rows))
        tiles.combine(self.K, columns, rows, weights, out)
        return out

    def offset(self, columns: IndexArray, weights: FloatArray) -> float:
        return 0.0 if self.source is None else self.source.offset(columns, weights)

    def stored(self) -> Gram:
        return self

    def _rows_at_once(self, columns: int) -> int:
        return 16 * _TILE


class Mixed(Gram):
    """A sum of matrices with weights that are not negative."""

    def __init__(self, parts: Sequence[Gram], shares: FloatArray) -> None:
        self.terms = [(share, part) for share, part in zip(shares, parts, strict=True) if share]
        self.definite = all(part.definite for part in parts)
        self.cost = sum(part.cost for part in parts)
        self.is_offset = any(part.is_offset for part in parts)

    @functools.cached_property
    def diagonal(self) -> FloatArray:
        return self._sum(lambda part: part.diagonal)

    def fill(self, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
        out[:] = self.block(rows, columns)

    def block(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        return self._sum(lambda part: part.block(rows, columns))

    def times(self, rows: IndexArray, columns: IndexArray, weights: FloatArray) -> FloatArray:
        return self._sum(lambda part: part.times(rows, columns, weights))

    def offset(self, columns: IndexArray, weights: FloatArray) -> float:
        return self._sum(lambda part: part.offset(columns, weights))

    def _sum(self, read: Callable[[Gram], Any]) -> Any:
        return sum(share * read(part) for share, part in self.terms)


def products(X: Any) -> FloatArray:
    """Return ``X @ X.T``."""
    if sparse.issparse(X):
        every = np.arange(X.shape[0])
        return Computed(_PRODUCT, X, X).block(every, every)
    step = max(int(1e10 / len(X) ** 2), 256)
    parts = max(-(-X.shape[1] // step), threads.available() if len(X) <= 1000 else 1)
    K, slabs = np.zeros((len(X), len(X))), np.array_split(X, parts, axis=1)
    team = threads.available() if len(X) <= 1000 else 1  # Each thread holds a matrix of its own.
    for first in range(0, parts, team):
        with threads.lend_to_blas(len(X) * X.size if team == 1 else 0):
            K += sum(threads.run(_times_transpose, slabs[first : first + team]))
    return K


def _times_transpose(X: Any) -> FloatArray:
    X = X.astype(np.float64, copy=False)
    return X @ X.T


def _rows(X: Any, rows: IndexArray) -> Any:
    """Return some rows, without a copy if they follow one another."""
    return X[rows[0] : rows[-1] + 1] if (np.diff(rows) == 1).all() else X[rows]
