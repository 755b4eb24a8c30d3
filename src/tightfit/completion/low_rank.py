"""``low_rank``: the best approximation of a given rank to a complete matrix."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator, eigsh

from tightfit.completion import spectrum
from tightfit.core import checks
from tightfit.core.arrays import EPSILON, AnyArray, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import result_html
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAINT = 1e-7  # A smaller share of the sum of squares is lost in the Gram matrix's rounding.
_MOST_TO_DENSIFY = 1e7


@dataclass(frozen=True)
class LowRank:
    """The matrix ``left @ diag(singular_values) @ right.T``. NumPy takes it for an array.

    Attributes
    ----------
    left, right : ndarray of shape (n_rows, rank) and (n_columns, rank)
        The singular vectors.
    singular_values : ndarray of shape (rank,)
        From the largest.
    certificate : Certificate
        For the sum of squared errors.
    """

    left: FloatArray = field(repr=False)
    singular_values: FloatArray
    right: FloatArray = field(repr=False)
    certificate: Certificate

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of ``matrix``."""
        return len(self.left), len(self.right)

    @property
    def matrix(self) -> FloatArray:
        """The approximation, as a dense array."""
        return (self.left * self.singular_values) @ self.right.T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return np.asarray(self.matrix, dtype)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the singular values, and return the axes."""
        from tightfit.completion.plots import plot_singular_values

        return plot_singular_values(self.singular_values, ax)

    def _repr_html_(self) -> str:
        values, header = self.singular_values, ["component", "singular value"]
        facts, rows = {"shape": self.shape, "rank": len(values)}, enumerate(values, 1)
        return result_html("Low-rank matrix", facts, header, rows, len(values), self.certificate)


def low_rank(M: Any, rank: int, *, tol: float = 1e-6) -> LowRank:
    """Return the truncated singular value decomposition of a complete matrix.

    Minimises ``sum (M_ij - X_ij)^2`` over matrices X of at most the given rank.

    Parameters
    ----------
    M : array, frame or sparse matrix
        Every cell is known: those that a sparse matrix does not store are zero.
    rank : int
        From 1. A rank above the smaller side of M counts as that side.
    tol : float, default=1e-6
        The relative gap that counts as optimal.

    Examples
    --------
    >>> best = low_rank([[3, 0], [0, 1]], 1)
    >>> print(best.singular_values, round(best.certificate.objective, 9), best.certificate.status)
    [3.] 1.0 optimal
    """
    began, stop = time.perf_counter(), StoppingRule(tol)
    matrix, unit = _check(M)
    if flipped := matrix.shape[0] < matrix.shape[1]:
        matrix = matrix.T
    (m, n), dense = matrix.shape, not sparse.issparse(matrix)
    rank = min(checks.check_integer("rank", rank, 1), n)
    total = float(np.linalg.norm(matrix if dense else matrix.data)) ** 2
    floor, objective, small = _FAINT * total, 0.0, dense or m * n <= _MOST_TO_DENSIFY
    if total and not (small and n <= max(30, 2 * rank)):
        V, most = _leading_subspace(matrix, rank, total, stop.tol)
        U, values, turn = linalg.svd(matrix @ V, full_matrices=False, check_finite=False)
        V, objective, bound = V @ turn.T, max(total - values @ values, 0), max(total - most, 0)
    elif not small:
        U, values, V, bound = np.eye(m, rank), np.zeros(rank), np.eye(n, rank), 0.0
    if small and objective <= floor:
        U, values, Vt = linalg.svd(matrix if dense else matrix.toarray(), full_matrices=False)
        objective = bound = float(values[rank:] @ values[rank:])
        U, values, V, floor = U[:, :rank].copy(), values[:rank], Vt[:rank].T.copy(), EPSILON * total
    objective, seconds = float(objective), time.perf_counter() - began
    certificate = stop.assess(objective, min(bound, objective), max(objective, floor), 1, seconds)
    stop.warn_if_stopped([certificate])
    left, right = (V, U) if flipped else (U, V)
    return LowRank(left, values * unit, right, certificate.scaled(unit * unit))


def _check(M: Any) -> tuple[Any, float]:
    """Return M in float64, and the unit that it was divided by to keep its squares in range."""
    matrix = checks.check_matrix(M).astype(np.float64, copy=False)
    if sparse.issparse(matrix) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = matrix.data if sparse.issparse(matrix) else matrix
    largest = float(np.maximum(values.max(initial=0), -values.min(initial=0)))
    if not math.isfinite(largest):
        try:
            checks.check_finite("M", matrix, checks.column_names(M))
        except InputError as error:
            raise InputError(f"{error} MatrixCompletion takes unknown cells.") from None
    return (matrix, 1.0) if not largest or 1e-50 < largest < 1e50 else (matrix / largest, largest)


def _leading_subspace(matrix: Any, rank: int, total: float, tol: float) -> tuple[FloatArray, float]:
    """Return the leading right singular vectors, and a bound on what any others could explain."""
    n = matrix.shape[1]
    if n > spectrum.MOST_FOR_CHOLESKY and 2 * rank < n:
        operator = aslinearoperator(matrix.T) @ aslinearoperator(matrix)
        squares, V, coupling = _lanczos(operator, rank)
        for margin in (0.1, 1e-2, 1e-3, 1e-5):
            outside = spectrum.bound_from_random_starts(
                lambda block: operator @ block - (V * squares) @ (V.T @ block), n, margin
            )
            if outside**2 <= squares[0]:
                break
        return V, float(np.maximum(squares, outside**2).sum()) + coupling
    gram = matrix.T @ matrix
    gram = gram.toarray() if sparse.issparse(gram) else gram
    if n > max(300, 15 * rank):
        squares, V, coupling = _lanczos(gram, rank)
        slack = 0.1 * tol * max(total - squares.sum(), _FAINT * total) / rank
        outside = spectrum.bound_eigenvalues(gram - (V * squares) @ V.T, squares[0] + slack)
        if outside < math.inf:
            return V, float(np.maximum(squares, outside).sum()) + coupling
    squares, V = linalg.eigh(gram, subset_by_index=[n - rank, n - 1], check_finite=False)
    return V, float(squares.sum())


def _lanczos(gram: Any, rank: int) -> tuple[FloatArray, FloatArray, float]:
    """Return leading eigenvalues from the least, their vectors, and how far their sum may be off.

    That last is Weyl's inequality. It does not cover a missed vector, which the caller rules out.
    """
    start = np.random.default_rng(0).standard_normal(gram.shape[0])
    squares, V = eigsh(gram, rank, which="LA", v0=start, tol=1e-13)
    return squares, V, 2 * rank * float(np.linalg.norm(gram @ V - V * squares, 2))
