"""All the rows of a data set, which solvers reach through sums over its blocks."""

import functools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from scipy import sparse

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.block import Block, middle_value
from tightfit.core.matrix.dense import DenseBlock, readable
from tightfit.core.matrix.sparse import SparseBlock, compress

if TYPE_CHECKING:
    from tightfit.core.matrix.moments import Moments

Part = TypeVar("Part")


def block_of(X: Any, targets: FloatArray, weights: FloatArray, offsets: FloatArray | None) -> Block:
    """Wrap a checked array or sparse matrix."""
    kind, layout = (SparseBlock, compress) if sparse.issparse(X) else (DenseBlock, readable)
    return kind(layout(X), targets, weights, offsets)


class Rows:
    """Rows held in memory, whose blocks run in threads.

    A pass over the data is ``sum(function)``, where the function returns something small for one
    block. Values per row stay with their block, so the blocks can as well live on a cluster:
    see ``partitioned.py``. There, ``whole`` does not exist, and no state outlasts a pass.
    """

    is_partitioned = is_streamed = False

    def __init__(
        self, whole: Block, n_columns: int, names: list[str] | None = None, unit: float = 1.0
    ) -> None:
        self.unit = unit
        """The user's weight of a row whose weight here is 1."""
        self.whole = whole
        self.n_columns = n_columns
        self.n_targets = whole.targets.shape[1]
        self.n_rows = len(whole.kept)
        self.names = names
        self.is_sparse = isinstance(whole, SparseBlock)
        self._blocks = [block for block in whole.split() if block.weights.max() > 0]

    @classmethod
    def of(
        cls,
        X: Any,
        targets: FloatArray,
        weights: FloatArray,
        names: list[str] | None,
        offsets: FloatArray | None = None,
    ) -> Self:
        """Wrap checked input. ``targets`` has one column for each target."""
        unit = float(weights.max())
        return cls(block_of(X, targets, weights / unit, offsets), X.shape[1], names, unit)

    @property
    def n_values(self) -> int:
        """The number of values that one pass reads."""
        return self.whole.n_values

    @property
    def has_offsets(self) -> bool:
        """Whether the blocks have offsets."""
        return self.whole.offsets is not None

    @property
    def weight(self) -> float:
        """The sum of the weights."""
        return float(self.whole.weights.sum())

    def lightest(self) -> float:
        """Return the least weight above zero."""
        return float(self.whole.weights[self.whole.kept].min())

    def totals(self) -> tuple[FloatArray, FloatArray | float]:
        """Return the weighted sums of the targets and of the offsets."""
        weights, offsets = self.whole.weights, self.whole.offsets
        return weights @ self.whole.targets, 0.0 if offsets is None else weights @ offsets

    def odd_weights(self) -> IndexArray:
        """Count the user's weights that are not 0 or 1, and those that are not whole."""
        if self.unit == 1 == self.whole.weights.min():
            return np.zeros(2, np.intp)
        weights = self.whole.weights * self.unit
        odd = weights[(weights != 1) & (weights != 0)]
        return np.array([len(odd), np.count_nonzero(np.abs(odd - np.rint(odd)) > 1e-12 * odd)])

    def surveyed(self, products: bool) -> "Moments | None":
        """Return moments about some shift, if these rows keep them to save dear passes."""
        return None

    def reweighted(self, weights: FloatArray) -> Self:
        """Return the same rows with other weights. A fold gives the rows it omits a zero."""
        return type(self)(self.whole.reweighted(weights), self.n_columns, self.names, self.unit)

    def thinned(self, step: int) -> Self | None:
        """Return one row in ``step``, if that needs no copy."""
        if not isinstance(self.whole, DenseBlock) or not self.whole.weights[::step].any():
            return None
        return type(self)(self.whole.thinned(step), self.n_columns, self.names, self.unit)

    def sum(self, function: Callable[[Block], Part]) -> Part:
        """Add up ``function`` of each block, in an order that does not depend on the threads."""
        return functools.reduce(operator.iadd, threads.run(function, self._blocks))

    def typical_values(self) -> FloatArray:
        """Return a value of each column and then each target, or NaN if it cannot be shifted."""
        targets = middle_value(self.whole.targets, self.whole.kept)
        return np.concatenate([self.whole.typical_values(), targets])

    def label(self, variable: int) -> str:
        """Name a column, or a target, which counts on from the last column, for a message."""
        if variable >= self.n_columns:
            return "y"
        return f"Column {repr(self.names[variable]) if self.names else variable} of X"

    def name(self, column: int) -> str:
        """Return a column's name, or ``x0``, ``x1``, ... if X had none."""
        return self.names[column] if self.names else f"x{column}"
