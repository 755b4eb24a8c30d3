"""The condition ``P <= -I`` that makes ``x'Px + q'x + r`` positive only inside an ellipsoid."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.ellipsoid import Ellipsoid


class Bowl:
    """Reads P from theta, whose columns are x and ``x_j x_k`` for ``j <= k``, over ``scale``."""

    def __init__(self, columns: int, scale: FloatArray) -> None:
        self.columns, self.spread = columns, scale[:columns]
        j, k = np.triu_indices(columns)
        self.places = columns + np.arange(len(j))
        halves = np.tile(0.5 / scale[self.places], 2)
        cells = np.append(j * columns + k, k * columns + j), np.tile(self.places, 2)
        self.to_matrix = sparse.csr_array((halves, cells), (columns**2, len(scale) + 1))
        self.start = np.zeros(len(scale) + 1)
        """The theta with ``P = -I``."""
        self.start[self.places[j == k]] = -scale[self.places[j == k]]

    def ball(self) -> FloatArray:
        """Return a theta that meets the condition, and curves alike in all standardised columns."""
        return (self.start != 0) * self.start.min()

    def matrix(self, theta: FloatArray) -> FloatArray:
        """Return P."""
        return (self.to_matrix @ theta).reshape(self.columns, self.columns)

    def curvature(self, theta: FloatArray) -> float:
        """Return the least eigenvalue of ``-P``, which must be at least 1."""
        P = self.matrix(theta)
        try:  # On unequal scales the least eigenvalue keeps its digits only through a factor.
            inverse = linalg.solve_triangular(np.linalg.cholesky(-P), np.eye(len(P)), lower=True)
        except np.linalg.LinAlgError:
            return min(float(np.linalg.eigvalsh(-P)[0]), 0.0)
        return float(np.linalg.norm(inverse, 2) ** -2)

    def deepened(self, theta: FloatArray) -> FloatArray:
        """Take from P the least multiple of I that meets the condition, with room for rounding."""
        P, lack = self.matrix(theta), max(1 - self.curvature(theta), 0.0)
        out = theta + lack * self.start
        out[self.start != 0] *= 1 + 4 * EPSILON * len(P)
        return out

    def constraint(self, theta: Any, least: float = 1.0, sizes: FloatArray | None = None) -> Any:
        """Return ``P <= -least I`` for a CVXPY expression, with a diagonal of even size.

        ``sizes`` are about those of theta's entries, which are by default alike.
        """
        import cvxpy

        roots = self.spread if sizes is None else self.matrix(sizes).diagonal() ** -0.5
        products = sparse.diags_array(np.outer(roots, roots).ravel())
        P = cvxpy.reshape(products @ self.to_matrix @ theta, (self.columns,) * 2, order="C")
        return P + np.diag(least * roots**2) << 0


def ellipsoid_of(
    coef: FloatArray,
    intercept: float,
    origin: FloatArray,
    unit: FloatArray,
    names: list[str] | None,
) -> Ellipsoid | None:
    """Return the set where the function of ``(x - origin) / unit`` is not negative, if any."""
    columns = len(origin)
    P = Bowl(columns, np.ones(len(coef))).matrix(np.append(coef, 0.0))
    if np.linalg.eigvalsh(P)[-1] >= 0:
        return None
    center = np.linalg.solve(P, -coef[:columns] / 2)
    height = intercept + coef[:columns] @ center / 2
    if height <= 0:
        return None
    return Ellipsoid(origin + unit * center, np.linalg.cholesky(-P / height).T / unit, names=names)
