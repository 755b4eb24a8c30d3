"""``low_rank``: the best approximation of a given rank to a complete matrix."""

import math
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import linalg, sparse

from tightfit.completion import subspace
from tightfit.completion.dense import Dense
from tightfit.completion.entries import Entries
from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, AnyArray, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import result_html
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TINY, _MOST_TO_DENSIFY = 3000, 1e7  # Cells.
_NARROW = 1000  # Up to so many columns, the Gram matrix costs little more than iterating.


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


def low_rank(M: Any, rank: int, *, tol: float = 1e-6, n_jobs: int | None = None) -> LowRank:
    """Return the truncated singular value decomposition of a complete matrix.

    Minimises ``sum (M_ij - X_ij)^2`` over matrices X of at most the given rank.

    Parameters
    ----------
    M : array, frame or sparse matrix
        Every cell is known: those that a sparse matrix does not store are zero.
    rank : int
        From 1. A rank above the smaller side of M counts as that side.
    tol : float, default=1e-6
        The relative gap that counts as optimal. Up to 1,000 on the smaller side the vectors have
        full precision. Beyond, they may be off by about the root of ``tol``.
    n_jobs : int, optional
        The number of threads. The default is every core.

    Returns
    -------
    LowRank

    Examples
    --------
    >>> best = low_rank([[3, 0], [0, 1]], 1)
    >>> print(best.singular_values, round(best.certificate.objective, 9), best.certificate.status)
    [3.] 1.0 optimal
    """
    began, stop = time.perf_counter(), StoppingRule(tol)
    matrix, unit = _check(M)
    (short, long), dense = sorted(matrix.shape), not sparse.issparse(matrix)
    rank = min(checks.check_integer("rank", rank, 1), short)
    # Products are fastest along the rows in memory, and all else with few columns.
    by_memory = dense and short > max(_NARROW, 10 * rank, long / 20)
    flipped = matrix.flags.f_contiguous if by_memory else matrix.shape[1] > short
    m, n = (matrix := matrix.T if flipped else matrix).shape
    floor, objective, small = 0.0, 0.0, dense or m * n <= _MOST_TO_DENSIFY
    if not small or (m * n > _TINY and n > 2 * rank):
        with threads.using(n_jobs):
            U, values, V, total, most = _leading(matrix, rank, stop.tol)
        objective, bound = max(total - float(values @ values), 0), max(total - most, 0)
        floor = subspace.FAINT * total
    if small and objective <= floor:
        whole = np.asarray(matrix if dense else matrix.toarray(), float)
        U, values, Vt = np.linalg.svd(whole, full_matrices=False)
        objective = bound = float(values[rank:] @ values[rank:])
        floor = EPSILON * float(values @ values)
        U, values, V = U[:, :rank].copy(), values[:rank], Vt[:rank].T.copy()
    size, seconds = max(objective, floor), time.perf_counter() - began
    certificate = stop.assess(objective, min(bound, objective), size, 1, seconds)
    stop.warn_if_stopped([certificate])
    left, right = (V, U) if flipped else (U, V)
    certificate = certificate if unit == 1 else certificate.scaled(unit * unit)
    return LowRank(left, values * unit, right, certificate)


def _check(M: Any) -> tuple[Any, float]:
    """Return M, and the unit that it was divided by to keep its squares in range."""
    matrix = checks.check_matrix(M)
    values = matrix.data if sparse.issparse(matrix) else matrix
    if values.dtype.kind != "f":
        return matrix, 1.0
    if values.flags.forc and 1e-30 < float(np.vdot(flat := values.ravel("K"), flat)) < 1e30:
        return matrix, 1.0
    largest = float(np.maximum(values.max(initial=0), -values.min(initial=0)))
    if not math.isfinite(largest):
        try:
            checks.check_finite("M", matrix, checks.column_names(M))
        except InputError as error:
            raise InputError(f"{error} MatrixCompletion takes unknown cells.") from None
    return (matrix, 1.0) if not largest or 1e-30 < largest < 1e30 else (matrix / largest, largest)


def _leading(
    matrix: Any, rank: int, tol: float
) -> tuple[FloatArray, FloatArray, FloatArray, float, float]:
    """Return the leading U, values and V; the sum of squares; and the most that any V explains."""
    m, n = matrix.shape
    stored = Entries.of_sparse(matrix) if sparse.issparse(matrix) else Dense(matrix)
    gram = stored.gram() if n <= max(_NARROW, 10 * rank) else None
    if not (total := stored.squares() if gram is None else float(gram.trace())):
        return np.eye(m, rank), np.zeros(rank), np.eye(n, rank), 0.0, 0.0
    if gram is None:
        V, most = subspace.from_products(stored.normal_times, n, total, rank, tol)
    else:
        V, most = subspace.from_gram(gram, rank, tol)
    U, values, turn = linalg.svd(stored.times(V), full_matrices=False, check_finite=False)
    return U, values, V @ turn.T, total, most
