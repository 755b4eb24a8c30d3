"""What makes an information matrix N good, and what bounds it.

Each criterion has a ``value`` to maximise, which is concave and doubles when N does. For any
``Z = factor factor'`` and every N, ``value(N) * polar(factor) <= tr(Z N)``: all bounds follow from
that. Matrices are in the coordinates of ``Space``.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tightfit.core.arrays import FloatArray
from tightfit.design.space import Space, triangular_root


def inverse_root(matrix: FloatArray) -> FloatArray | None:
    """Return T with ``T' matrix T = I``, or None if the matrix is not positive definite."""
    root, failed = lapack.dpotrf(matrix)
    return None if failed else lapack.dtrtri(root)[0]


@dataclass(frozen=True)
class Determinant:
    """D: the geometric mean of N's eigenvalues."""

    dimension: int
    offset: float

    @property
    def unit(self) -> float:
        """The value here, over the value in the user's coordinates."""
        return math.exp(-self.offset / self.dimension)

    def value(self, information: FloatArray) -> float:
        root, failed = lapack.dpotrf(information)
        return 0.0 if failed else math.exp(2 * np.log(root.diagonal()).sum() / self.dimension)

    def polar(self, factor: FloatArray) -> float:
        return self.dimension * math.exp(2 * np.linalg.slogdet(factor)[1] / self.dimension)

    def objective(self, value: float) -> float:
        return -self.dimension * math.log(value) - self.offset

    def size(self, value: float) -> float:
        return self.dimension


@dataclass(frozen=True)
class Variance:
    """One over a norm of ``K' N^-1 K``, the covariance of the contrasts K."""

    contrasts: FloatArray
    unit: float

    def value(self, information: FloatArray) -> float:
        root = inverse_root(information)
        return 0.0 if root is None else 1 / self._norm(root.T @ self.contrasts) ** 2

    def polar(self, factor: FloatArray) -> float:
        return self._dual_norm(factor.T @ self.contrasts) ** 2

    def objective(self, value: float) -> float:
        return self.unit / value

    def size(self, value: float) -> float:
        return self.objective(value)

    def _norm(self, matrix: FloatArray) -> float:
        raise NotImplementedError

    def _dual_norm(self, matrix: FloatArray) -> float:
        raise NotImplementedError


class TotalVariance(Variance):
    """A and I: the trace."""

    def _norm(self, matrix: FloatArray) -> float:
        return float(np.linalg.norm(matrix))

    def _dual_norm(self, matrix: FloatArray) -> float:
        return float(np.linalg.norm(matrix, "nuc"))


class WorstVariance(Variance):
    """E: the largest eigenvalue."""

    def _norm(self, matrix: FloatArray) -> float:
        return float(np.linalg.norm(matrix, 2))

    def _dual_norm(self, matrix: FloatArray) -> float:
        return float(np.linalg.norm(matrix))


Criterion = Determinant | Variance
NAMES = ("D", "A", "E", "I")


def make_criterion(name: str, space: Space, predict_at: FloatArray | None = None) -> Criterion:
    """Return the criterion of that name. I averages over ``predict_at``, or else the candidates."""
    if name == "D":
        return Determinant(space.dimension, 2 * space.log_determinant)
    if name != "I":
        contrasts = space.whitener.T
    elif predict_at is None:
        squares, axes = np.linalg.eigh(space.gram(space.whitener) / space.size)
        contrasts = axes * np.sqrt(np.maximum(squares, 0))
    else:
        root = triangular_root(predict_at @ space.whitener)
        contrasts = root.T / math.sqrt(len(predict_at))
    length = float(np.linalg.norm(contrasts))
    return (WorstVariance if name == "E" else TotalVariance)(contrasts / length, length**2)
