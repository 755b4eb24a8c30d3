"""The leading eigenvectors of ``G = M'M``, and a bound on what any as many vectors explain."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import eigsh

from tightfit.completion import spectrum
from tightfit.core.arrays import FloatArray
from tightfit.core.lanes import LANES

Product = Callable[[FloatArray], FloatArray]
FAINT = 1e-7  # A smaller share of the sum of squares is lost in G's rounding.
_MOST_STEPS = 3000


def from_gram(gram: FloatArray, rank: int, tol: float) -> tuple[FloatArray, float]:
    """Return the vectors, to full precision, and the bound."""
    n = len(gram)
    if n > max(200, 15 * rank):
        start = np.random.default_rng(0).standard_normal(n)
        squares, V = eigsh(gram, rank, which="LA", v0=start, tol=1e-13)
        slack = 0.1 * _allowance(gram.trace(), squares, tol) / rank
        outside = spectrum.bound_eigenvalues(gram - (V * squares) @ V.T, squares[0] + slack)
        if outside < math.inf:  # No vector was missed, and Weyl's inequality covers the rest.
            coupling = 2 * rank * float(np.linalg.norm(gram @ V - V * squares))
            return V, float(np.maximum(squares, outside).sum()) + coupling
    squares, V = linalg.eigh(gram, subset_by_index=[n - rank, n - 1], check_finite=False)
    return V, float(squares.sum())


def from_products(
    times: Product, n: int, trace: float, rank: int, tol: float
) -> tuple[FloatArray, float]:
    """Return vectors that are within ``tol``, and a bound that rests on random starts."""
    # A block finds only as many copies of a repeated eigenvalue as it has vectors.
    for width in (LANES * (1 + rank // 48), rank + 2 * LANES):
        V, most, allowed = _attempt(times, n, trace, rank, width, tol)
        if most <= allowed:
            break
    return V, most


def _attempt(
    times: Product, n: int, trace: float, rank: int, width: int, tol: float
) -> tuple[FloatArray, float, float]:
    """Return the vectors, the bound, and the bound that would do.

    Vectors beyond the rank widen the gap to the rest of the spectrum, which shortens the proof.
    """
    count = rank + LANES
    for squares, errors, vectors in _lanczos(times, n, count + 1, width):  # noqa: B007
        allowance = _allowance(trace, squares[:rank], tol) / 2
        allowed, level = squares[:rank].sum() + allowance, squares[rank - 1] + allowance / rank / 2
        beyond = max(squares[count] + np.linalg.norm(errors[:, count]), 1e-6 * level)
        room = max(level - beyond, level - squares[rank - 1], 1e-9 * level) / 3
        if _most(squares[:count], errors[:, :count], level, room, rank) <= allowed:
            break
    V, images = vectors(count)
    squares = squares[:count]

    def outside_times(block: FloatArray) -> FloatArray:
        image = times(block - V @ (V.T @ block))
        return image - V @ (V.T @ image)

    outside = max(trace - squares.sum(), 0) + 1e-13 * trace
    widest = min(math.sqrt((level - room) / (level - 3 * room)) - 1, 1.0)
    for margin in (widest, widest / 4):
        if outside > level - room:
            outside = spectrum.bound_from_random_starts(outside_times, n, margin) ** 2
    room = max(room, level - outside)
    most = _most(squares, images - V * squares, outside + room, room, rank)
    return V[:, :rank], most, allowed + allowance


def _allowance(trace: float, squares: FloatArray, tol: float) -> float:
    return tol * float(max(trace - squares.sum(), FAINT * trace))


def _most(squares: FloatArray, errors: FloatArray, level: float, room: float, rank: int) -> float:
    """Bound the sum of G's leading eigenvalues, from Ritz values and their vectors' residuals R.

    If G is at most ``level - room`` outside those vectors, then completing a square shows that it
    is below the block diagonal of ``diag(squares) + R'R / room`` and ``level I``.
    """
    inside = np.linalg.eigvalsh(np.diag(squares) + errors.T @ errors / room)
    return float(np.maximum(inside[-rank:], level).sum())


def _lanczos(
    times: Product, n: int, count: int, width: int
) -> Iterator[tuple[FloatArray, FloatArray, Callable[[int], tuple[FloatArray, FloatArray]]]]:
    """Take block Lanczos steps, with thick restarts. From ``count`` vectors on, yield for each.

    That is the Ritz values from the largest, their residuals in the basis of the next block, and a
    function that gives the first few Ritz vectors with their products.
    """
    random, most = np.random.default_rng(0), min(3 * count + 6 * width, n - width)
    basis, images = np.empty((2, most, n)).transpose(0, 2, 1)
    projected, size = np.zeros((most, most)), 0
    block = spectrum.extend(basis[:, :0], random.standard_normal((n, width)), random)

    def vectors(first: int) -> tuple[FloatArray, FloatArray]:
        return basis[:, :size] @ turn[:, :first], images[:, :size] @ turn[:, :first]

    for step in range(_MOST_STEPS):
        last, size = slice(size, size + width), size + width
        basis[:, last], images[:, last] = block, (image := times(block))
        projected[last, :size] = image.T @ basis[:, :size]
        block = spectrum.extend(basis[:, :size], image, random)
        if size < count:
            continue
        squares, turn = (each[..., ::-1] for each in np.linalg.eigh(projected[:size, :size]))
        yield squares, block.T @ image @ turn[last], vectors
        if size + width > most and step + 1 < _MOST_STEPS:
            kept = min(count + 2 * width, most - width)
            basis[:, :kept], images[:, :kept] = vectors(kept)
            projected[:kept, :kept], size = np.diag(squares[:kept]), kept
