"""The matrix that solvers see: columns centred and scaled, without a copy."""

import copy
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.lanes import padded
from tightfit.core.matrix.block import Block, Scaling
from tightfit.core.matrix.moments import Moments, measure
from tightfit.core.matrix.rows import Rows

_PRODUCT_ROUNDING = 32 * EPSILON


class DataMatrix:
    """The columns Z, each with a weighted mean square of 1, and the targets in their own units.

    Both are centred if ``centered``, which removes the intercept from a least-squares problem.
    A column with no spread is zero in Z. All products are weighted means over the rows.

    A mean is kept in two parts: the ``shift`` that kernels subtract from each value, and the
    small ``remainder`` that algebra takes care of. Vectors over variables hold the columns first,
    then the targets.
    """

    def __init__(self, rows: Rows, centered: bool, moments: Moments) -> None:
        p = self.n_columns = rows.n_columns
        self.rows = rows
        self.centered = centered
        self.moments = moments
        self.weight = moments.weight
        self.shift = moments.shift
        self.remainder = moments.first * (centered / moments.weight)
        self.mean_squares = np.maximum(moments.second / moments.weight - self.remainder**2, 0.0)
        self.varies = self.mean_squares[:p] > 0
        self.scale = np.where(self.varies, np.sqrt(self.mean_squares[:p]), 1.0)
        self.factor = self.varies / self.scale
        self.scaling = Scaling(self.shift[:p], self.remainder[:p], self.factor)
        self.memo: dict[Any, Any] = {}
        """Decompositions, which several targets and the certificate share."""

    @property
    def means(self) -> FloatArray:
        """What centring subtracts from each variable."""
        return self.shift + self.remainder

    @property
    def total_weight(self) -> float:
        """The sum of the user's weights."""
        return float(self.weight * self.rows.unit)

    def over(self, rows: Rows) -> Self:
        """Return other rows under the same centring and scaling."""
        other = copy.copy(self)
        other.rows, other.weight, other.memo = rows, rows.whole.weights.sum(), {}
        return other

    def narrowed(self, columns: IndexArray, kind: type = np.float64) -> Self:
        """Return the matrix of a compact copy of some columns."""
        p, sums = self.n_columns, self.moments
        rows = Rows(self.rows.whole.narrowed(columns, self.shift[:p], kind), len(columns))
        kept = np.concatenate([columns, np.arange(p, len(self.shift))])
        parts = sums.first[kept], sums.second[kept], sums.magnitude[kept]
        shift = self.shift[kept] * (kept >= p)
        return type(self)(rows, self.centered, Moments(shift, sums.weight, *parts, None))

    def deviations(self) -> FloatArray:
        """Return the population standard deviation of each column of X."""
        if self.centered:
            return self.scale * self.varies
        return DataMatrix(self.rows, True, measure(self.rows, True, products=False)).deviations()

    @property
    def has_gram(self) -> bool:
        """Whether ``gram`` is there without another pass."""
        return self.moments.products is not None

    @functools.cached_property
    def gram(self) -> FloatArray:
        """``Z'Z`` over all columns."""
        assert self.moments.products is not None
        everything = slice(self.n_columns)
        return self._standardize(self.moments.products[everything, everything], everything, 0)

    def target_correlations(self, target: int) -> FloatArray:
        """Return ``Z'y`` from the stored products."""
        assert self.moments.products is not None
        p = self.n_columns
        raw = self.moments.products[p + target, :p] / self.weight
        return (raw - self.remainder[p + target] * self.remainder[:p]) * self.factor

    @functools.cached_property
    def rounding(self) -> FloatArray:
        """A vector e such that ``e[j] * e[k]`` is the margin for rounding in a stored product."""
        sizes = np.sqrt(_PRODUCT_ROUNDING * self.moments.magnitude / self.weight)
        sizes[: self.n_columns] *= self.factor
        return sizes

    def gram_of(self, columns: IndexArray, skip: int = 0) -> FloatArray:
        """Return the rows of ``Z'Z`` for ``columns[skip:]``, against all of ``columns``."""
        if not len(columns):
            return np.zeros((0, 0))
        if self.has_gram:
            return self.gram.take(columns[skip:], axis=0).take(columns, axis=1)
        shift = self.shift[: self.n_columns]
        raw = self.rows.sum(
            lambda block: block.products(columns, shift, block.targets[:, :0], skip)
        )
        return self._standardize(raw, columns, skip)

    def _standardize(self, raw: FloatArray, columns: IndexArray | slice, skip: int) -> FloatArray:
        factor = self.factor[columns]
        means = self.remainder[columns] * factor
        gram = raw * (factor / self.weight)
        gram *= factor[skip:, None]
        for top in range(0, len(gram), 256):  # In strips, to need no second matrix.
            gram[top : top + 256] -= means[skip + top : skip + top + 256, None] * means
        return gram

    def target(self, block: Block, target: int) -> FloatArray:
        """Return one block's part of a target."""
        variable = self.n_columns + target
        return (block.targets[:, target] - self.shift[variable]) - self.remainder[variable]

    def times(self, block: Block, columns: IndexArray, coefs: FloatArray) -> FloatArray:
        """Return one block's part of ``Z[:, columns] @ coefs.T``, padded to whole lanes."""
        unscaled = padded((coefs * self.factor[columns]).T)
        fitted = block.times(columns, self.shift[: self.n_columns], unscaled)
        fitted -= self.remainder[columns] @ unscaled
        return fitted

    def correlations(self, block: Block, vectors: FloatArray, count: int) -> FloatArray:
        """Return one block's part of ``vectors[:, :count].T @ Z``, for padded vectors."""
        p = self.n_columns
        weighted = vectors * (block.weights / self.weight)[:, None]
        products = block.transpose_times(self.shift[:p], weighted, count)
        _finish(products, weighted.sum(axis=0), self.remainder, self.factor)
        return products

    def predictors(self, block: Block, columns: IndexArray, coefs: FloatArray) -> FloatArray:
        """Return one block's part of ``coefs @ Z[:, columns].T``."""
        unscaled = coefs * self.factor[columns]
        fitted = block.apply(columns, self.scaling.shift, unscaled)
        fitted -= (unscaled @ self.remainder[columns])[:, None]
        return fitted

    def pulls(self, block: Block, columns: IndexArray, vectors: FloatArray) -> FloatArray:
        """Return one block's part of ``vectors @ Z[:, columns]``, without the rows' weights."""
        products = block.apply_transposed(columns, self.scaling.shift, vectors)
        _finish(products, vectors.sum(axis=1), self.remainder[columns], self.factor[columns])
        return products

    def tiles(
        self, block: Block, columns: IndexArray, height: int | None = None
    ) -> Iterator[tuple[IndexArray, FloatArray]]:
        """Yield a few of a block's rows at a time, with a dense copy of their ``Z[:, columns]``."""
        height = height or max(200_000 // (len(columns) + 1), 512)
        for top in range(0, len(block.kept), height):
            rows = block.kept[top : top + height]
            tile = block.dense(rows, columns, self.scaling.shift)
            tile -= self.remainder[columns]
            tile *= self.factor[columns]
            yield rows, tile

    def intercepts(
        self, target: int, columns: IndexArray, coefs: FloatArray, about: FloatArray | None = None
    ) -> FloatArray:
        """Return the best intercept for each row of ``coefs``, which are in the user's units.

        With ``about``, it is the intercept for variables from which that has been subtracted.
        """
        means = (self.shift if about is None else self.shift - about) + self.remainder
        return means[self.n_columns + target] - coefs @ means[columns]


@kernel
def _finish(
    products: FloatArray, totals: FloatArray, remainder: FloatArray, factor: FloatArray
) -> None:
    """Turn products with the shifted columns into products with Z, in place."""
    for step in range(len(products)):
        total = totals[step]
        for j in range(len(factor)):
            products[step, j] = (products[step, j] - total * remainder[j]) * factor[j]
