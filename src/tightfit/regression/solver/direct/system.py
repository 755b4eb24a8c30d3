"""A ridge problem's two matrices: of its columns, and of its rows."""

import functools
import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.standardized import DataMatrix

_GRADED = 300.0


class System:
    """The columns ``M = Z[:, columns] * stretch``, on whose coefficients the ridge term is even."""

    def __init__(self, data: DataMatrix, columns: IndexArray, stretch: FloatArray) -> None:
        self.data, self.columns, self.stretch = data, columns, stretch
        rows = math.inf if data.rows.is_partitioned else data.rows.n_rows
        self.is_wide = len(columns) > rows - data.centered
        self.side = int(min(rows, len(columns)))
        """The size of the smaller matrix. That of the rows needs them all in one place."""
        self.is_graded = bool(len(stretch) and stretch.max() > _GRADED * stretch.min())
        """Whether the longest columns would drown the shortest in a product of rows."""

    @functools.cached_property
    def roots(self) -> FloatArray:
        """The roots of the weights of the rows that have any. Their squares total 1."""
        whole = self.data.rows.whole
        return np.sqrt(whole.weights[whole.kept] / self.data.weight)

    def row_gram(self) -> FloatArray:
        """Return the weighted ``M M'``. The direction that centring empties is made largest."""
        data, roots = self.data, self.roots
        factor = np.zeros(data.n_columns)
        factor[self.columns] = data.factor[self.columns] * self.stretch
        gram = data.rows.whole.row_products(data.scaling.shift, factor)
        gram *= roots
        gram *= roots[:, None]
        if data.centered:
            along = gram @ roots
            half = along - roots * (roots @ along / 2 + np.square(self.stretch).sum())
            for top in range(0, len(gram), 256):  # In strips, to need no second matrix.
                strip = slice(top, top + 256)
                gram[strip] -= roots[strip, None] * half + half[strip, None] * roots
        return gram

    def weighted_target(self, target: int) -> FloatArray:
        """Return a target times ``roots``."""
        whole = self.data.rows.whole
        return self.data.target(whole, target)[whole.kept] * self.roots

    def from_rows(self, duals: FloatArray) -> FloatArray:
        """Return the coefficients on Z for each row of multipliers."""
        whole = self.data.rows.whole
        vectors = np.zeros((len(duals), len(whole.weights)))
        vectors[:, whole.kept] = duals * self.roots
        return self.data.pulls(whole, self.columns, vectors) * self.stretch**2
