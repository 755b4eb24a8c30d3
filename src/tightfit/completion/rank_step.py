"""Change the rank: add the residual's leading directions, and drop components that do not pay."""

import numpy as np

from tightfit.completion.entries import Entries, aligned
from tightfit.completion.factors import Factors, column_dots, transformed
from tightfit.core.arrays import FloatArray


def right_vectors(factors: Factors) -> FloatArray:
    """Return the right singular vectors of balanced factors."""
    return factors.Q / np.sqrt(column_dots(factors.Q, factors.Q))


def rank_step(factors: Factors, residual: Entries, alpha: float, new: FloatArray) -> Factors:
    """Take a proximal gradient step within X's singular subspaces, widened by the vectors ``new``.

    Sweeps change a small component by only a small share of itself, so they can neither start one,
    nor turn it quickly, nor finish it off. Soft thresholding does all three.
    """
    k, sizes, dtype = factors.rank, factors.sizes(), residual.values.dtype
    V = np.hstack([right_vectors(factors), new])
    images = residual.times(V)
    U = factors.P / np.sqrt(sizes)
    U = np.hstack([U, _outside(U, images[:, k:])])
    gradient = U.T @ images
    del images
    core = np.zeros_like(gradient)
    core[range(k), range(k)] = sizes
    left, right = U.astype(dtype), aligned(V, dtype)
    curvature = len(residual) / (len(U) * len(V))
    for _ in range(20):
        A, values, Bt = np.linalg.svd(core + gradient / curvature, full_matrices=False)
        values -= alpha / curvature
        rank = np.count_nonzero(values > 0)
        A, B = (each[:, :rank] * np.sqrt(values[:rank]) for each in (A, Bt.T))
        change = A @ B.T - core
        squares = residual.sum_of_squares(aligned(transformed(left, change), dtype), right)
        measured = squares / max(float(np.vdot(change, change)), 1e-300)
        if measured <= 1.8 * curvature:  # Then the objective has fallen.
            break
        curvature = measured
    return Factors(transformed(U, A), transformed(V, B))


def _outside(basis: FloatArray, block: FloatArray) -> FloatArray:
    """Return orthonormal columns that span what ``block`` adds to an orthonormal basis."""
    floor = 1e-9 * column_dots(block, block).max(initial=0)
    block = block - basis @ (basis.T @ block)
    squares, vectors = np.linalg.eigh(block.T @ block)
    kept = squares > floor
    return block @ (vectors[:, kept] / np.sqrt(squares[kept]))
