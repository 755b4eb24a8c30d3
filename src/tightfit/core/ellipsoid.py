"""An ellipsoid: a confidence region, or the smallest one around some points."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.checks import check_floats
from tightfit.core.display import result_html
from tightfit.core.errors import InputError
from tightfit.core.labels import labelled
from tightfit.core.wording import listed


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The points x with ``(x - center)' matrix (x - center) <= 1``.

    Attributes
    ----------
    center : ndarray
    root : ndarray
        A square matrix with ``root' root = matrix``. It keeps the digits that ``matrix`` loses
        when the coordinates have very different units.
    certificate : Certificate or None
        The proof, where the ellipsoid is the answer to an optimisation.
    names : list of str or None
        The names of the coordinates, if they had any.
    """

    center: FloatArray
    root: FloatArray
    certificate: Certificate | None = None
    names: list[str] | None = None

    @property
    def matrix(self) -> FloatArray:
        """The matrix of the quadratic form."""
        return self.root.T @ self.root

    @property
    def volume(self) -> float:
        """The volume, which in the plane is the area."""
        half = len(self.center) / 2
        ball = half * math.log(math.pi) - math.lgamma(half + 1)
        with np.errstate(over="ignore"):
            return float(np.exp(ball - np.linalg.slogdet(self.root)[1]))

    def contains(self, x: Any) -> BoolArray:
        """Say for a point, or for each row of points, whether it lies inside or on the surface.

        If the coordinates have ``names``, a frame, a Series or a dict is matched to them.
        """
        x, labels = labelled(x)
        given = list(getattr(x, "columns", () if labels is None else labels))
        if self.names and any(isinstance(label, str) for label in given):
            if missing := [name for name in self.names if name not in given]:
                raise InputError(
                    f"x lacks {missing[0]!r}. Give it the coordinates {listed(self.names)}, or "
                    "pass a plain array in that order."
                )
            x = x[list(self.names)]
        points = check_floats("x", x)
        if points.ndim not in (1, 2) or points.shape[-1] != len(self.center):
            raise InputError(
                f"x must have {len(self.center)} coordinates in each row, not shape {points.shape}."
            )
        return np.square((points - self.center) @ self.root.T).sum(axis=-1) <= 1

    def outline(self, axes: tuple[int, int] = (0, 1), points: int = 200) -> FloatArray:
        """Return points around the ellipse that is its shadow on two of the coordinates."""
        shadow = np.linalg.qr(np.linalg.inv(self.root)[list(axes)].T, mode="r")
        angles = np.linspace(0, 2 * math.pi, points)
        return self.center[list(axes)] + np.column_stack([np.cos(angles), np.sin(angles)]) @ shadow

    def _repr_html_(self) -> str:
        widths = np.linalg.norm(np.linalg.inv(self.root), axis=1)
        rows = zip(self.names or range(len(widths)), self.center, widths, strict=True)
        header, facts = ["coordinate", "center", "half-width"], {"volume": self.volume}
        return result_html("Ellipsoid", facts, header, rows, len(widths), self.certificate)
