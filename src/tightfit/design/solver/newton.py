"""The linear system of an interior-point step.

Every criterion's Hessian is ``H_ij = (u_i' L u_j) (u_i' R u_j)`` for suitably turned rows u and two
diagonal matrices, the ``sides``. For E, one direction is projected out of it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import blas, lapack

from tightfit.core import threads
from tightfit.core.arrays import FloatArray

_BLOCK = 256

Solver = Callable[[FloatArray], FloatArray]
Sides = tuple[FloatArray, FloatArray]


def metric_of(sides: Sides) -> FloatArray:
    """Return the weight that H gives to each entry of the information matrix."""
    product = np.outer(*sides)
    return (product + product.T) / 2


def factorise(
    rows: FloatArray, sides: Sides, free: FloatArray | None, diagonal: FloatArray
) -> Solver:
    """Return a function that solves with ``H + diag(diagonal)`` for columns of right-hand sides.

    ``free`` is the symmetric matrix to project out, of length 1 in H's metric.
    """
    (count, dimension), (left, right) = rows.shape, sides
    # E needs every digit of a direct solve, for as long as that is affordable.
    if count > max(dimension * (dimension + 1), 600 if free is None or dimension < 30 else 3500):
        return _through_moments(rows, metric_of(sides), free, diagonal)
    sizes = (rows**2 @ left) * (rows**2 @ right) + diagonal

    def hessian() -> FloatArray:
        matrix = (rows * left) @ rows.T
        matrix *= matrix if left is right else (rows * right) @ rows.T
        matrix.reshape(-1)[:: count + 1] = sizes
        if free is None:
            return matrix
        along = quadratic_forms(rows, metric_of(sides) * free)
        return blas.dsyr(-1.0, along, lower=True, a=matrix.T, overwrite_a=True).T

    return cholesky_solver(hessian, sizes)


def _through_moments(
    rows: FloatArray, metric: FloatArray, free: FloatArray | None, diagonal: FloatArray
) -> Solver:
    """Use Woodbury's identity, as H's rank is at most the number of distinct moments."""
    a, b = np.triu_indices(rows.shape[1])
    lengths = np.sqrt(metric[a, b] * np.where(a == b, 1, 2))
    features = np.empty((len(rows), len(a)))
    for start in range(0, len(rows), _BLOCK):  # This is the largest array, so spare it copies.
        block = rows[start : start + _BLOCK]
        part = features[start : start + _BLOCK]
        np.multiply(block[:, a] * lengths, block[:, b], out=part)
        if free is not None:
            unit = free[a, b] * lengths
            part -= np.outer(part @ unit, unit)
    # The identity loses the digits of rows whose diagonal is tiny, so refinement follows it.
    floor = 1e-11 * np.einsum("ij,ij->i", features, features)
    scale = 1 / np.sqrt(diagonal + floor)[:, None]
    features *= scale
    with threads.lend_to_blas(features.size * len(a)):
        core = features.T @ features
    core.reshape(-1)[:: len(a) + 1] += 1
    inner = cholesky_solver(core.copy, core.diagonal())
    own = diagonal[:, None] * scale**2

    def solve(sides: FloatArray) -> FloatArray:
        wanted = residual = sides * scale
        found = np.zeros_like(wanted)
        for _ in range(3):
            found += residual - features @ inner(features.T @ residual)
            residual = wanted - own * found - features @ (features.T @ found)
        return found * scale

    return solve


def cholesky_solver(build: Callable[[], FloatArray], sizes: FloatArray) -> Solver:
    """Factorise a semidefinite matrix, with a share of ``sizes`` on its diagonal if need be.

    ``build`` returns a new copy of the matrix by rows, of which the upper triangle is read.
    """
    for share in (1e-15, 1e-13, 1e-11, 1e-8, 1e-4):
        matrix = build()
        matrix.reshape(-1)[:: len(sizes) + 1] += share * sizes
        with threads.lend_to_blas(len(sizes) ** 3 / 3):
            root, failed = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return partial(_substitute, root)
    raise np.linalg.LinAlgError("The Newton system is not positive definite.")


def _substitute(root: FloatArray, sides: FloatArray) -> FloatArray:
    if sides.size > len(root):
        return lapack.dpotrs(root, sides, lower=True)[0]
    half = blas.dtrsv(root, sides.ravel(), lower=True)  # For one column this is much the faster.
    return blas.dtrsv(root, half, lower=True, trans=1).reshape(sides.shape)


def quadratic_forms(rows: FloatArray, matrix: FloatArray) -> FloatArray:
    """Return ``u' matrix u`` for each row u."""
    return np.einsum("ij,ij->i", rows @ matrix, rows)
