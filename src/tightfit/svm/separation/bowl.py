"""The condition ``P <= -I`` that makes ``x'Px + q'x + r`` positive only inside an ellipsoid."""

from typing import Any

import numpy as np
from scipy import sparse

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

    def matrix(self, theta: FloatArray) -> FloatArray:
        """Return P."""
        return (self.to_matrix @ theta).reshape(self.columns, self.columns)

    def curvature(self, theta: FloatArray) -> float:
        """Return the least eigenvalue of ``-P``, which must be at least 1."""
        return float(np.linalg.eigvalsh(-self.matrix(theta))[0])

    def deepened(self, theta: FloatArray) -> FloatArray:
        """Take from P the least multiple of I that meets the condition, with room for rounding."""
        rounding = 4 * EPSILON * self.columns * np.abs(self.matrix(theta)).max()
        return theta + max(1 + rounding - self.curvature(theta), 0.0) * self.start

    def constraint(self, theta: Any, least: float = 1.0) -> Any:
        """Return ``P <= -least I`` for a CVXPY expression, written for standardised x."""
        import cvxpy

        products = sparse.diags_array(np.outer(self.spread, self.spread).ravel())
        P = cvxpy.reshape(products @ self.to_matrix @ theta, (self.columns,) * 2, order="C")
        return P + np.diag(least * self.spread**2) << 0


def ellipsoid_of(
    coef: FloatArray, intercept: float, origin: FloatArray, unit: FloatArray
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
    return Ellipsoid(origin + unit * center, np.linalg.cholesky(-P / height).T / unit)
