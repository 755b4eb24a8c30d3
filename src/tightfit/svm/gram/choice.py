"""From a user's choice of kernel to its matrices."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.distance import cdist

from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.lapack import factor_in_place
from tightfit.svm import points
from tightfit.svm.gram.formulas import Kind, kinds
from tightfit.svm.gram.matrices import CHEAP, Called, Computed, Gram, Linear, Stored, products

_ALIASES = {"gaussian": "rbf", "polynomial": "poly"}
_COSTLY = 250  # Values that take this many multiplications are worth keeping for a single fit.


@dataclass(frozen=True)
class Kernel:
    """A kernel with every parameter settled. ``name`` may be a function of two sets of rows."""

    name: Any
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def has_width(self) -> bool:
        """Whether ``gamma`` matters."""
        return isinstance(self.name, str) and self.name in kinds()

    def within(self, X: Any, megabytes: float, reused: bool = False) -> Gram:
        """Return the matrix of the training rows, which is kept if that fits and pays."""
        if self.name == "precomputed":
            if X.shape[0] != X.shape[1]:
                raise InputError(f"A precomputed kernel must be a square matrix, not {X.shape}.")
            gram: Gram = Stored(points.plain(points.dense(X)))
        else:
            gram = self._matrix(X, X)
            pays = (reused and not _is_cheap(gram, X)) or gram.cost > _COSTLY or not gram.definite
            if isinstance(gram, Linear):
                pays = gram.cost > X.shape[0] / 4 or (reused and X.shape[0] < 4 * X.shape[1])
            if pays and 8e-6 * X.shape[0] ** 2 <= megabytes:
                gram = gram.stored()
        if isinstance(gram, Stored) and not gram.definite:
            single = self.name == "precomputed" and X.dtype == np.float32
            gram.definite = _is_semidefinite(gram.K, single)
        return _with_blocks(gram, X, megabytes) if reused else gram

    def at_widths(
        self, gammas: Sequence[float], X: Any, megabytes: float
    ) -> Iterator[dict[float, Gram]]:
        """Yield the training matrices by their gamma, as many at a time as there is room for."""
        first = self._matrix(X, X) if len(gammas) > 1 else None
        values = megabytes * 1e6 / X.shape[0] ** 2
        cheap = first is not None and _is_cheap(first, X)
        room = int(values / 4 if cheap else values // 12 or values / 8)
        shared = None
        if (
            isinstance(first, Computed)
            and first.needs_only_products
            and first.cost > 80
            and room > 1
        ):
            shared, room = products(first.X), room - 1  # Long rows are multiplied only once.

        def matrix(kernel: Kernel) -> Gram:
            gram = None if shared is None else kernel._matrix(X, X)
            if shared is not None and isinstance(gram, Computed) and gram.definite:
                return _with_blocks(gram.from_products(shared.copy()), X, megabytes)
            return kernel.within(X, megabytes, reused=True)

        step = min(room, 2 * threads.available()) or threads.available()
        if cheap and room > threads.available():  # These take no memory until they are used.
            step = len(gammas)
        for start in range(0, len(gammas), step):
            yield {g: matrix(replace(self, gamma=g)) for g in gammas[start : start + step]}

    def size(self, X: Any, weights: FloatArray) -> float:
        """Return the mean of the diagonal, as a unit for C."""
        stored = self.name == "precomputed"
        diagonal = X.diagonal() if stored else self._matrix(X, X).diagonal
        return float(weights @ np.abs(diagonal) / weights.sum()) or 1.0

    def between(self, X: Any, support: IndexArray, vectors: Any) -> Gram:
        """Return the matrix of new rows and the support vectors, for weights that total 0."""
        if self.name == "precomputed":
            return Stored(points.plain(points.dense(X[:, support]).T))
        return self._matrix(X, vectors)

    def _matrix(self, X: Any, Z: Any) -> Gram:
        training = Z is X
        if callable(self.name):
            return Called(self.name, X, Z)
        kind = kinds().get(self.name)
        moves = kind is None or kind.radial is not None
        centre = points.far_centre(Z) if moves else np.zeros(Z.shape[1])
        Z = points.shifted(Z.astype(np.float64, copy=False), centre)
        if kind is None:
            return Linear(Z if training else X, Z, centre)
        X = Z if training else points.shifted(X.astype(np.float64, copy=False), centre)
        if sparse.issparse(X) and sparse.issparse(Z) and X.shape[1] > X.nnz + Z.nnz:
            X, Z = _used_columns(X, Z)
        formula = kind.formula(*(getattr(self, name) for name in kind.formula._fields))
        computed = Computed(formula, X, Z)
        gram: Gram = computed
        if kind.radial and self.gamma * computed.largest_overlap > 1e6:
            # Distances from overlaps would be too coarse for so narrow a kernel.
            gram = Called(functools.partial(_by_differences, kind, formula), X, Z)
        gram.definite = kind.definite(formula)
        return gram


def check_kernel(
    name: Any, gamma: Any, degree: Any, coef0: Any, X: Any, weights: FloatArray
) -> Kernel:
    """Check the parameters of a kernel, and settle its width from the weighted rows X."""
    if not callable(name):
        name = checks.check_choice("kernel", name, ["linear", *kinds(), "precomputed", *_ALIASES])
        name = _ALIASES.get(name, name)
    degree = checks.check_integer("degree", degree, 0)
    coef0 = checks.check_number("coef0", coef0, -1e100, 1e100)
    if not isinstance(gamma, str):
        gamma = checks.check_number("gamma", gamma, 0)
    elif checks.check_choice("gamma", gamma, ["scale", "auto"]) == "auto":
        gamma = 1 / X.shape[1]
    elif Kernel(name).has_width:
        spread = _spread(X, weights, kinds()[name].norm)
        gamma = 1 / spread if spread > 1e-300 else 1.0
    else:
        gamma = 1.0
    return Kernel(name, gamma, degree, coef0)


def _is_cheap(gram: Gram, X: Any) -> bool:
    """Say whether values are made about as fast as they would be read from beyond the cache."""
    return isinstance(gram, Computed) and gram.definite and gram.cost < CHEAP and X.shape[0] > 1500


def _with_blocks(gram: Gram, X: Any, megabytes: float) -> Gram:
    """Let the solves share a float32 copy of the matrix, if that fits too."""
    if (12e-6 if isinstance(gram, Stored) else 4e-6) * X.shape[0] ** 2 <= megabytes:
        gram.blocks = {}
    return gram


def _spread(X: Any, weights: FloatArray, power: int) -> float:
    """Return the weighted mean over rows of ``sum |x_j - m|^power``, m being the mean entry."""
    shares, width = weights / weights.sum(), X.shape[1]
    if sparse.issparse(X):
        counts = np.diff(X.indptr)
        each = np.repeat(shares, counts)
        mean = each @ X.data / width
        zeros = shares @ (width - counts) * abs(mean) ** power
        return float(each @ np.abs(X.data - mean) ** power + zeros)
    first, step = np.float64(X[0, 0]), max(50_000 // width, 1)
    parts = [slice(start, start + step) for start in range(0, len(X), step)]
    mean = first + sum((shares[part] @ (X[part] - first)).sum() for part in parts) / width
    return float(sum((shares[part] @ np.abs(X[part] - mean) ** power).sum() for part in parts))


def _used_columns(X: Any, Z: Any) -> tuple[Any, Any]:
    used = np.union1d(np.union1d(X.indices, Z.indices), [0])

    def narrowed(A: Any) -> Any:
        layout = A.data, np.searchsorted(used, A.indices), A.indptr
        return sparse.csr_array(layout, shape=(A.shape[0], len(used)))

    narrow = narrowed(X)
    return narrow, narrow if Z is X else narrowed(Z)


def _by_differences(kind: Kind, formula: Any, X: Any, Z: Any) -> FloatArray:
    assert kind.radial is not None
    metric = "sqeuclidean" if kind.norm == 2 else "cityblock"
    if sparse.issparse(X) and sparse.issparse(Z):
        X, Z = _used_columns(X, Z)
    slabs = (slice(first, first + 1024) for first in range(0, X.shape[1], 1024))
    distances = sum(cdist(points.dense(X[:, s]), points.dense(Z[:, s]), metric) for s in slabs)
    return kind.radial(formula, distances)


def _is_semidefinite(K: FloatArray, single: bool) -> bool:
    """Test a matrix up to the rounding of its entries. It must be symmetric."""
    size, unit = max(K.max(), -K.min()), float(np.finfo(np.float32).eps)
    if not linalg.issymmetric(K, atol=10 * unit * size):
        raise InputError("The kernel matrix of the training rows is not symmetric.")
    slack = 4 * unit * np.sqrt(len(K)) if single else 100 * EPSILON * len(K)
    lifted = K / (size or 1.0)
    lifted[np.diag_indices(len(K))] += slack
    return factor_in_place(lifted)
