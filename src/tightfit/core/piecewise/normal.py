"""The linear algebra of a program: a well-conditioned basis, and its normal equations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack
from scipy.sparse.linalg import splu

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.rows import block_of
from tightfit.core.piecewise import simplex

BALANCE = simplex.BALANCE
_WIDEST = 10_000
_WIDEST_DENSE = 1500  # Beyond this many columns, a Gram matrix that is mostly zeros stays sparse.


def squared_lengths(A: Any, axis: int) -> FloatArray:
    """Return the sums of squares of a dense or sparse matrix along an axis."""
    if sparse.issparse(A):
        return np.asarray((A * A).sum(axis=axis))
    return np.einsum("ij,ij->" + "ji"[axis], A, A)


def is_balanced(u: FloatArray, A: Any) -> bool:
    """Say whether ``A'u`` is zero but for rounding."""
    return bool(np.linalg.norm(u @ A) <= BALANCE * (np.abs(u) @ np.sqrt(squared_lengths(A, 1))))


def rounding(A: Any, coarseness: FloatArray) -> FloatArray:
    """Return the length of the rounding error in each column."""
    return 8 * EPSILON * np.sqrt(squared_lengths(A, 0)) * coarseness


def basis(A: Any, noise: FloatArray) -> Any:
    """Return T such that ``A T`` has orthonormal columns, or if A is sparse, columns of length 1.

    A direction is left out if it is lost in the ``noise`` of the columns that make it up, or in the
    rounding of a factorisation.
    """
    lost = min(EPSILON * max(16, A.shape[0] / 4), 1e-11)
    lengths = np.sqrt(squared_lengths(A, 0))
    if not len(lengths):
        return np.empty((0, 0))
    if sparse.issparse(A):
        return sparse.diags_array(1 / np.where(lengths > 0, lengths, 1.0), format="csr")
    _refuse_too_wide(min(A.shape))
    with threads.lend_to_blas(A.size * min(A.shape)):
        if A.shape[0] >= A.shape[1]:
            R, failed = lapack.dpotrf(A.T @ A)
            if not failed:
                T = lapack.dtrtri(R)[0]
                floors = noise + lost * lengths.max()
                if (lengths @ np.abs(T)).max() < 1e5 and (floors @ np.abs(T)).max() < 1:
                    return T
        R = np.linalg.qr(A, mode="r") if A.shape[0] >= A.shape[1] else A
        _, values, directions = linalg.svd(R, full_matrices=False, check_finite=False)
    kept = values > np.abs(directions) @ noise + lost * values[0]
    return directions[kept].T / values[kept]


def _gram(A: Any, weights: FloatArray) -> Any:
    """Return ``A' diag(weights) A``."""
    p, nothing = A.shape[1], np.empty((A.shape[0], 0))
    if sparse.issparse(A) and p > _WIDEST_DENSE:
        return A.T @ (A * weights[:, None]).tocsr()
    return block_of(A, nothing, weights, None).products(np.arange(p), np.zeros(p), nothing)


def solver(A: Any, weights: FloatArray, by_qr: bool) -> Callable[[FloatArray], FloatArray]:
    """Return a solver for ``A' diag(weights) A``. QR is slower, and keeps the light rows' part."""
    if not by_qr or sparse.issparse(A):  # Dependent columns are still in a sparse A.
        return _factor(_gram(A, weights), 1e-13 if sparse.issparse(A) else 1e-15)
    order = np.argsort(-weights)
    R = np.linalg.qr(A[order] * np.sqrt(weights[order, None]), mode="r")
    return lambda vector: lapack.dpotrs(R, vector)[0]


def _factor(G: Any, ridge: float) -> Callable[[FloatArray], FloatArray]:
    """Return a solver for a Gram matrix, with the least ridge that makes it definite."""
    diagonal = G.diagonal()
    diagonal = np.where(diagonal > 0, diagonal, 1.0)
    if sparse.issparse(G):
        if G.nnz < 0.01 * len(diagonal) ** 2:
            ridged = (G + sparse.diags_array(ridge * diagonal)).tocsc()
            return splu(ridged, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}).solve
        _refuse_too_wide(len(diagonal))
        G = G.toarray()
    while True:
        np.fill_diagonal(G, diagonal * (1 + ridge))
        with threads.lend_to_blas(G.size * len(G) / 6):
            R, failed = lapack.dpotrf(G, clean=False)
        if not failed or ridge > 1:
            return lambda vector: lapack.dpotrs(R, vector)[0]
        ridge *= 100


def _refuse_too_wide(width: int) -> None:
    if width > _WIDEST:
        raise InputError(
            f"This fit would factor a dense matrix of {width:,} columns, and the limit is "
            f"{_WIDEST:,}. Use fewer columns, or an l1 penalty that keeps fewer."
        )
