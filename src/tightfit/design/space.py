"""The candidates, seen in coordinates that make the model's terms orthonormal.

Solvers see only these coordinates, so units and nearly dependent terms cost them no accuracy. The
user's matrix is read a block at a time, and is never copied.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.checks import check_finite, check_floats
from tightfit.core.errors import InfeasibleError, InputError

_BLOCK_VALUES = 50_000  # A block and its product stay in cache.
_DEPENDENT = 1e-13  # A singular value this far below the largest is rounding.
_NAMED = 12
MOST_TERMS = 500


def triangular_root(rows: FloatArray) -> FloatArray:
    """Return R with ``R'R = rows' rows``, without losing the digits that this product would."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def squared_lengths(rows: AnyArray) -> AnyArray:
    """Return the sum of squares of each row."""
    return np.einsum("ij,ij->i", rows, rows)


def check_rows(name: str, rows: Any) -> AnyArray:
    """Return a 2-D array of real numbers, without a copy where possible."""
    if sparse.issparse(rows):
        rows = rows.toarray()
    if not (type(rows) is np.ndarray and rows.dtype.kind in "fiub" and rows.itemsize <= 8):
        rows = check_floats(name, rows)
    if rows.ndim != 2 or not rows.size:
        raise InputError(f"{name} must have rows and columns, not shape {rows.shape}.")
    if rows.shape[1] > MOST_TERMS:
        raise InputError(f"{name} has {rows.shape[1]:,} columns, and the limit is {MOST_TERMS}.")
    return rows


class Space:
    """The rows of V, which together with the runs ``made`` must identify every term."""

    def __init__(self, V: AnyArray, made: FloatArray, terms: Sequence[str], name: str) -> None:
        self.V, self.terms = V, list(terms)
        self.size, self.dimension = V.shape
        step = max(_BLOCK_VALUES // self.dimension, 2 * self.dimension)
        self._blocks = [slice(start, start + step) for start in range(0, self.size, step)]
        with np.errstate(all="ignore"):
            gram = self.gram() + made.T @ made
        lengths = np.sqrt(gram.diagonal())
        if not (lengths < 1e100).all():
            check_finite(name, V, self.terms)
        for j in np.flatnonzero(~((lengths > 1e-100) & (lengths < 1e100))):
            if V[:, j].any() or made[:, j].any():
                raise InputError(f"Rescale {self.terms[j]} to a size between 1e-100 and 1e100.")
            lengths[j] = 1.0
        self._lengths = lengths
        sizes, axes = self._principal_axes(gram, made)
        if (lost := sizes <= _DEPENDENT * sizes.max()).any():
            raise self._unidentified(axes[:, lost], "The candidates")
        sizes /= np.sqrt(self.size + len(made))
        self.whitener = axes / sizes / lengths[:, None]
        self.unwhitener = (axes * sizes).T * lengths
        self.log_determinant = float(np.log(sizes).sum() + np.log(lengths).sum())
        # How far, relatively, rounding moves a row in the new coordinates.
        self.rounding = EPSILON * float(sizes.max() / sizes.min())
        self.negligible = max(1e-7, 30 * self.rounding)

    def _principal_axes(self, gram: FloatArray, made: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the singular values and right singular vectors, for columns of length 1."""
        squares, axes = np.linalg.eigh(gram / self._lengths / self._lengths[:, None])
        if squares[0] > 1e-8 * squares[-1]:
            return np.sqrt(squares), axes
        # The Gram matrix has lost half of the digits, which QR keeps.
        root = np.vstack([made / self._lengths, np.zeros_like(gram)])
        for block in self._blocks:
            root = triangular_root(np.vstack([root, self.V[block] / self._lengths]))
        _, sizes, axes = np.linalg.svd(root)
        return sizes, axes.T

    def gram(self, transform: FloatArray | None = None) -> FloatArray:
        """Return the Gram matrix of V, or of V times a matrix."""

        def add_up(blocks: list[slice]) -> FloatArray:
            total = np.zeros((self.dimension, self.dimension))
            for block in blocks:
                rows = self.V[block].astype(np.float64, copy=False)
                with np.errstate(all="ignore"):
                    rows = rows if transform is None else rows @ transform
                    total += rows.T @ rows
            return total

        tasks = [self._blocks[i : i + 32] for i in range(0, len(self._blocks), 32)]
        return np.sum(threads.run(add_up, tasks), axis=0)

    def rows(self, indices: IndexArray) -> FloatArray:
        """Return some of the candidates."""
        return self.V[indices] @ self.whitener

    @cached_property
    def leverages(self) -> FloatArray:
        """Each candidate's squared length."""
        return self.scores(np.eye(self.dimension))

    def scores(self, factor: FloatArray, among: IndexArray | None = None) -> FloatArray:
        """Return ``|factor' u|^2`` for every candidate u, or for some."""
        transform = self.whitener @ factor
        if among is not None and 4 * len(among) < self.size:
            return squared_lengths(self.V[among] @ transform)
        scores = np.empty(self.size)

        def score(first: int, last: int) -> None:
            for block in self._blocks[first:last]:
                scores[block] = squared_lengths(self.V[block] @ transform)

        threads.run_ranges(score, len(self._blocks), self.V.size)
        return scores if among is None else scores[among]

    def blind_spots(self, rows: FloatArray) -> FloatArray:
        """Return, as orthonormal columns, the directions about which the rows tell nothing."""
        padded = np.vstack([rows, np.zeros((self.dimension, self.dimension))])
        _, sizes, axes = np.linalg.svd(triangular_root(padded))
        return axes[sizes <= self.negligible].T

    def unidentified(self, blind_spots: FloatArray, subject: str) -> InfeasibleError:
        """Return the error that names the terms in some blind spots."""
        directions = np.linalg.qr(self.whitener @ blind_spots * self._lengths[:, None])[0]
        return self._unidentified(directions, subject)

    def _unidentified(self, directions: FloatArray, subject: str) -> InfeasibleError:
        involved = [self.terms[j] for j in np.flatnonzero(np.abs(directions).max(axis=1) > 1e-6)]
        names = ", ".join(involved[:_NAMED])
        if len(involved) > _NAMED:
            names += f" and {len(involved) - _NAMED} more"
        lost = directions.shape[1]
        fault = "tell nothing about" if lost == len(involved) else "cannot tell apart"
        return InfeasibleError(
            f"{subject} cannot identify the model: they {fault} {names}. Allow runs at other "
            f"settings, or leave {lost} of these terms out.",
            proof=directions / self._lengths[:, None],
        )
