"""A low-rank matrix, kept as the product of two thin ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from tightfit.completion.entries import Entries, aligned
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray

_BLOCK_WORK = 2e7


@dataclass(frozen=True)
class Factors:
    """X = PQ'. If balanced, P and Q are the singular vectors times the singular values' roots."""

    P: FloatArray
    Q: FloatArray

    @classmethod
    def zero(cls, shape: tuple[int, int]) -> Self:
        return cls(np.zeros((shape[0], 0)), np.zeros((shape[1], 0)))

    @property
    def rank(self) -> int:
        return int(self.P.shape[1])

    def sizes(self) -> FloatArray:
        """Return the singular values, if balanced. Their sum is never below the nuclear norm."""
        return (column_dots(self.P, self.P) + column_dots(self.Q, self.Q)) / 2

    def scaled(self, multiple: float) -> Self:
        """Return a multiple of X."""
        return type(self)(self.P * np.sqrt(multiple), self.Q * np.sqrt(multiple))

    def leading(self, rank: int) -> Self:
        """Return the largest components of balanced factors."""
        return type(self)(self.P[:, :rank], self.Q[:, :rank])

    def balanced(self) -> Self:
        """Return the same matrix, balanced, without components that are lost in rounding."""
        to_P, to_Q = balancing(self.P, self.Q)
        return type(self)(transformed(self.P, to_P), transformed(self.Q, to_Q))

    def at(self, entries: Entries, *effects: FloatArray) -> FloatArray:
        """Return X at the cells of ``entries``, plus the rows' and columns' effects if given."""
        P, Q = aligned(self.P, np.float64), aligned(self.Q, np.float64)
        return entries.predictions(P, Q, *effects)


def column_dots(A: AnyArray, B: AnyArray) -> AnyArray:
    """Return the diagonal of A'B."""
    return np.einsum("ij,ij->j", A, B)


def balancing(P: AnyArray, Q: AnyArray) -> tuple[FloatArray, FloatArray]:
    """Return the small matrices that balance P and Q from the right, and keep PQ'."""
    left, right = _gram_root(P), _gram_root(Q)
    if not P.shape[1]:
        return left, right
    A, sizes, Bt = linalg.svd(left.T @ right, check_finite=False)
    kept = sizes > max(1e-12 * sizes[0], 1e-30)
    roots = np.sqrt(sizes[kept])
    return right @ Bt[kept].T / roots, left @ A[:, kept] / roots


def _blocks(matrix: AnyArray) -> list[slice]:
    work = matrix.size * matrix.shape[1]
    parts = 1 if work < _BLOCK_WORK / 4 else 2 * int(work / _BLOCK_WORK / 2 + 1)
    height = max(-(-len(matrix) // parts), 4 * matrix.shape[1], 1)
    return [slice(start, start + height) for start in range(0, len(matrix), height)]


def _gram_root(matrix: AnyArray) -> FloatArray:
    """Return an invertible L with LL' near the Gram matrix. Any such L keeps the product exact."""
    parts = threads.run(lambda rows: matrix[rows].T @ matrix[rows], _blocks(matrix))
    gram = np.array(parts, float).sum(axis=0)
    diagonal, jitter = gram.diagonal() + 1e-40, float(np.finfo(matrix.dtype).eps)
    while True:
        try:
            return np.asarray(np.linalg.cholesky(gram + np.diag(jitter * diagonal)), float)
        except np.linalg.LinAlgError:
            if jitter > 1:
                raise
            jitter *= 30


def transformed(matrix: AnyArray, small: AnyArray, out: AnyArray | None = None) -> AnyArray:
    """Return ``matrix @ small`` in the matrix's precision. ``out`` may be the matrix itself."""
    result = np.empty((len(matrix), small.shape[1]), matrix.dtype) if out is None else out
    small = small.astype(matrix.dtype)
    threads.run(lambda rows: np.matmul(matrix[rows], small, out=result[rows]), _blocks(matrix))
    return result
