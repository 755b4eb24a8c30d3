"""The columns of a fit in standard units, read in tiles and never copied whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.moments import NotFiniteError, measure
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix

_TILE = 70_000  # Values that one task reads.
_SMALL = 500_000  # A sparse matrix with no more cells than this is quicker as an array.
_FAR = 100  # A column this many spreads from zero is shifted before any product.


@dataclass(frozen=True)
class Design:
    """The matrix ``(X[rows, columns] - shift - center) / scale``, and then ones if asked.

    Its coefficients are called theta. ``shift`` is subtracted before multiplying, which keeps the
    digits of a column with a large offset. ``center`` is small, and is applied afterwards.
    """

    X: Any
    rows: IndexArray | None
    shift: FloatArray
    center: FloatArray
    scale: FloatArray
    intercept: bool
    matrix: DataMatrix
    """All the weighted rows and columns that the design was made of."""
    columns: IndexArray | None = None

    @classmethod
    def of(
        cls,
        X: Any,
        rows: IndexArray | None,
        weights: FloatArray,
        intercept: bool,
        names: list[str] | None = None,
    ) -> Self:
        """Standardise ``rows`` of X, or all if None, whose ``weights`` total 1."""
        if sparse.issparse(X) and X.shape[0] * X.shape[1] <= _SMALL:
            X = X.toarray()
        if rows is not None:
            checks.check_finite("X", X, names)
        n, p = X.shape
        whole = Rows.of(X, np.empty((n, 0)), on_all_rows(weights, rows, n), names)
        try:
            matrix = DataMatrix(whole, intercept, measure(whole, intercept, products=False))
        except NotFiniteError:
            checks.check_finite("X", X, names)
            raise
        shift = matrix.shift * (np.abs(matrix.shift) > _FAR * matrix.scale * matrix.varies)
        center = matrix.shift - shift + matrix.remainder
        if sparse.issparse(X):
            X, center = sparse.csr_array(X, dtype=np.float64), np.zeros(p)
        constant = np.where(shift != 0, np.abs(shift), 1.0)  # The only unit that it has.
        scale = np.where(matrix.varies, matrix.scale, constant)
        return cls(X, rows, shift, center, scale, intercept, matrix)

    @property
    def height(self) -> int:
        return int(self.X.shape[0]) if self.rows is None else len(self.rows)

    @property
    def width(self) -> int:
        return len(self.scale) + self.intercept

    @property
    def coarseness(self) -> FloatArray:
        """How many times coarser than float64's each column's rounding is, in standard units."""
        offsets = np.abs(self.shift + self.center) / self.scale
        return np.append(1 + np.minimum(offsets, 1e12), np.ones(int(self.intercept)))

    def subset(self, rows: IndexArray) -> Self:
        """Return some of the rows, in the same units."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def on_all_rows(self, values: FloatArray) -> FloatArray:
        """Return a value for each row of X, which is 0 for those that are left out."""
        return on_all_rows(values, self.rows, self.X.shape[0])

    def narrowed(self, columns: IndexArray) -> Self:
        """Return some of the columns, in the same units. This design must have them all."""
        if len(columns) == len(self.scale):
            return self
        kept = {name: getattr(self, name)[columns] for name in ("shift", "center", "scale")}
        if sparse.issparse(self.X):
            return replace(self, X=self.X[:, columns], **kept)
        return replace(self, columns=columns, **kept)

    def take(self, rows: IndexArray) -> Any:
        """Return a copy of some rows, which is sparse if X is."""
        part = self._tile(rows)
        if sparse.issparse(part):
            ones = np.ones((len(rows), int(self.intercept)))
            return sparse.hstack([part @ sparse.diags_array(1 / self.scale), ones], format="csr")
        part -= self.center
        part /= self.scale
        return np.hstack([part, np.ones((len(rows), 1))]) if self.intercept else part

    def take_dense(self, rows: IndexArray) -> FloatArray:
        """Return a copy of a few rows as an array."""
        part = self.take(rows)
        return part.toarray() if sparse.issparse(part) else part

    def times(self, theta: FloatArray) -> FloatArray:
        """Return the product with theta."""
        coef, constant = self._on_tiles(theta)
        out = np.empty(self.height)
        self._over_tiles(lambda tile, at: np.add(tile @ coef, constant, out=out[at]))
        return out

    def residuals(self, y: FloatArray, theta: FloatArray) -> FloatArray:
        """Return y less the product with theta."""
        fitted = self.times(theta)
        return np.subtract(y, fitted, out=fitted)

    def lengths(self, directions: FloatArray) -> FloatArray:
        """Return, in float32, the Euclidean length of each row of the product with a matrix."""
        coef, constant = self._on_tiles(directions)

        def of_tile(tile: Any, _: slice) -> FloatArray:
            product = coef.T @ tile.T
            product += constant[:, None]
            return np.sqrt(np.einsum("ij,ij->j", product, product), dtype=np.float32)

        return np.concatenate(self._over_tiles(of_tile))

    def combine(self, multipliers: FloatArray) -> FloatArray:
        """Return the sum of the rows, each times its multiplier."""
        total = multipliers.sum()
        sums = np.sum(self._over_tiles(lambda tile, at: multipliers[at] @ tile), axis=0)
        return np.append((sums - total * self.center) / self.scale, total)[: self.width]

    def to_user(self, theta: FloatArray) -> tuple[FloatArray, float]:
        """Return the coefficients and the intercept that theta stands for."""
        coef, constant = self._on_tiles(theta)
        return coef, float(constant - self.shift @ coef)

    def from_user(self, coef: FloatArray, intercept: float) -> FloatArray:
        """Return the theta of some coefficients and an intercept."""
        constant = intercept + self.shift @ coef + self.center @ coef
        return np.append(coef * self.scale, constant)[: self.width]

    def _on_tiles(self, theta: FloatArray) -> tuple[FloatArray, Any]:
        p = len(self.scale)
        coef = (theta[:p].T / self.scale).T
        return coef, (theta[p] if self.intercept else 0.0) - self.center @ coef

    def _tile(self, at: slice | IndexArray) -> Any:
        rows = at if self.rows is None else self.rows[at]
        if self.columns is not None:
            part = self.X[rows if isinstance(rows, slice) else rows[:, None], self.columns]
        elif isinstance(rows, slice) or sparse.issparse(self.X) or not self.X.flags.c_contiguous:
            part = self.X[rows]
        else:
            part = self.X.take(rows, axis=0)  # Quicker than indexing, for this layout alone.
        if not self.shift.any():
            return part.astype(np.float64, copy=False)
        if sparse.issparse(part):  # A far column has few zeros, so this fills in little.
            ones = sparse.csr_array(np.ones((part.shape[0], 1)))
            return part - ones @ sparse.csr_array(self.shift[None])
        return part - self.shift

    def _over_tiles(self, function: Callable[[Any, slice], Any]) -> list[Any]:
        per_row = self.X.size / self.X.shape[0] if sparse.issparse(self.X) else len(self.scale)
        step = int(_TILE * (16 if sparse.issparse(self.X) else 1) / (per_row + 1)) + 1
        cuts = [slice(top, top + step) for top in range(0, self.height, step)]
        errors: Any = np.geterr()  # Each thread has its own.

        def task(at: slice) -> Any:
            with np.errstate(**errors):
                return function(self._tile(at), at)

        return threads.run(task, cuts, serial=len(cuts) < 3)


def on_all_rows(values: FloatArray, rows: IndexArray | None, count: int) -> FloatArray:
    """Spread values for some rows, or for all if None, over all of them, with 0 for the others."""
    if rows is None:
        return values
    out = np.zeros(count)
    out[rows] = values
    return out
