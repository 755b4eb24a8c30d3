"""The spectral norm of a sparse matrix R: a cheap estimate from below, and a proof from above."""

import math
from collections.abc import Callable

import numpy as np
from scipy import linalg

from tightfit.completion.entries import Entries, dot
from tightfit.completion.factors import column_dots
from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.lanes import LANES

FAILURE = 1e-12  # The chance that a bound from random starts is wrong.
MOST_FOR_CHOLESKY = 5000
_MOST_FOR_EIGENVALUES = 150


class Probes:
    """Follows R's leading right singular vectors outside a known subspace, as R changes."""

    def __init__(self, n_columns: int, random: np.random.Generator) -> None:
        self.random = random
        self.vectors = np.zeros((n_columns, 0))
        self.values = np.zeros(0)

    def update(self, matrix: Entries, known: FloatArray, count: int, depth: int) -> float:
        """Refine ``count`` vectors by block Krylov steps. Return an underestimate of ``|R|_2``."""
        n, k = known.shape
        room = count * depth + (LANES if k >= LANES else 0)
        if k + room >= n:
            basis = np.linalg.qr(known, mode="complete")[0]
            images = matrix.normal_times(basis)
        else:
            basis, images = np.empty((2, k + room, n)).transpose(0, 2, 1)
            if k:
                basis[:, :k], images[:, :k] = known, matrix.normal_times(known)
            # The last probe is always fresh, in case the others have all missed a direction.
            block = self.random.standard_normal((n, max(count - self.vectors.shape[1], 1)))
            block = np.hstack([self.vectors[:, : count - 1], block])
            if (
                k >= LANES
            ):  # The weakest known vectors are the least settled: see where R takes them.
                block = np.hstack([block, images[:, k - LANES : k]])
            start = k
            for _ in range(depth):
                stop = start + block.shape[1]
                basis[:, start:stop] = block = extend(basis[:, :start], block, self.random)
                images[:, start:stop] = matrix.normal_times(block)
                block, start = images[:, start : start + count], stop
        projected = basis.T @ images
        squares, vectors = np.linalg.eigh(projected[k:, k:])
        self.values = np.sqrt(np.maximum(squares[::-1][:count], 0))
        self.vectors = basis[:, k:] @ vectors[:, ::-1][:, :count]
        return math.sqrt(max(np.linalg.eigvalsh(projected)[-1] if k else squares[-1], 0))


def extend(basis: FloatArray, block: FloatArray, random: np.random.Generator) -> FloatArray:
    """Return an orthonormal block, orthogonal to the basis, that adds the span of ``block``."""
    block = block / np.sqrt(column_dots(block, block) + 1e-300)
    for _ in range(2):
        block = block - basis @ (basis.T @ block)
        squares, vectors = np.linalg.eigh(block.T @ block)
        spent = squares < 1e-12 * max(squares[-1], 1e-8)
        block = block @ (vectors / np.sqrt(np.where(spent, 1, squares)))
        if spent.any():
            block[:, spent] = random.standard_normal((len(block), spent.sum()))
            return extend(basis, block, random)
    return block


def prove_norm(matrix: Entries, estimate: float, margin: float, insist: bool) -> float:
    """Return an upper bound on ``|R|_2``: within ``margin`` of an estimate, if that is right.

    If it is not right, return a wider bound if asked to ``insist``, and otherwise infinity.
    """
    n, squares = matrix.n_columns, dot(matrix.values, matrix.values)
    if squares == 0:
        return 0.0
    if n > MOST_FOR_CHOLESKY:
        return bound_from_random_starts(matrix.normal_times, n, margin)
    while True:
        gram = matrix.gram()
        rounding = EPSILON * matrix.column_counts().max() * max(squares, np.trace(gram))
        estimate = max(estimate, math.sqrt(gram.diagonal().max()), math.sqrt(rounding))
        limit = bound_eigenvalues(gram, (estimate * (1 + margin)) ** 2)
        if limit < math.inf or not insist:
            return math.sqrt(limit + rounding)
        margin = max(16 * margin, 1e-3) if margin < 0.05 else 2 * margin


def bound_eigenvalues(gram: FloatArray, limit: float) -> float:
    """Return about ``limit`` or less if no eigenvalue is above it. This overwrites ``gram``."""
    n = len(gram)
    if n <= _MOST_FOR_EIGENVALUES:
        return max(float(np.linalg.eigvalsh(gram)[-1]), 0) * (1 + 4 * n * EPSILON)
    gram *= -1
    gram.flat[:: n + 1] += limit
    with threads.lend_to_blas(n**3 / 30):
        failed = linalg.lapack.dpotrf(gram.T, lower=True, clean=False, overwrite_a=True)[1]
    return math.inf if failed else limit * (1 + n * (n + 1) * EPSILON)


def bound_from_random_starts(
    normal_times: Callable[[FloatArray], FloatArray], n: int, margin: float
) -> float:
    """Return a bound within ``margin`` of ``|R|_2``, which is wrong with the chance ``FAILURE``.

    After q Lanczos steps from a random start, the estimate of the largest eigenvalue is short by
    a share e with a chance of at most ``1.648 sqrt(n) exp(-sqrt(e) (2q - 1))`` (Kuczynski and
    Wozniakowski, 1992). Eight independent starts would all have to fall short.
    """
    shortfall = 1 - (1 + max(margin, 1e-7)) ** -2
    exponent = math.log(1.648 * math.sqrt(n)) - math.log(FAILURE) / LANES
    steps = math.ceil((exponent / math.sqrt(shortfall) + 1) / 2)
    diagonals, links = np.zeros((2, steps, LANES))
    block, before = np.random.default_rng(1992).standard_normal((n, LANES)), 0.0
    block /= np.sqrt(column_dots(block, block))
    for step in range(steps):
        image = normal_times(block) - before
        diagonals[step] = column_dots(image, block)
        image -= diagonals[step] * block
        links[step] = np.sqrt(column_dots(image, image))
        block, before = image / np.maximum(links[step], 1e-300), links[step] * block
    top = {"select": "i", "select_range": (steps - 1, steps - 1)}
    largest = max(
        linalg.eigvalsh_tridiagonal(diagonal, link[:-1], **top)[0]
        for diagonal, link in zip(diagonals.T, links.T, strict=True)
    )
    return math.sqrt(max(largest, 0) / (1 - shortfall))
