"""Rows in memory, and their products with a vector."""

import functools
import math
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.svm import points
from tightfit.svm.linear import passes


class Design:
    """The rows of X, each with a 1 appended if there is an intercept, and otherwise a 0."""

    def __init__(self, X: Any, intercept: bool) -> None:
        self.X, self.points, self.one = X, points.pack(X, single=True), float(intercept)
        self.width = X.shape[1]
        self.row_size = len(self.points.values) / X.shape[0] + 1

    @functools.cached_property
    def lengths(self) -> FloatArray:
        """Each row's squared length, without the appended value."""
        return points.squared_norms(self.points, np.arange(self.X.shape[0]))

    def times(self, rows: IndexArray, weights: FloatArray) -> FloatArray:
        """Return some rows' decision values."""
        out = np.empty(len(rows))
        task = functools.partial(passes.multiply, self.points, rows, weights, out)
        threads.run_ranges(task, len(rows), len(rows) * self.row_size)
        return out

    def combine(self, rows: IndexArray, factors: FloatArray) -> FloatArray:
        """Return the sum of some rows times their factors."""

        def part(cut: slice) -> FloatArray:
            return passes.combine(self.points, self.one, rows[cut], factors[cut])

        return sum(threads.run(part, self.cuts(len(rows), self.row_size)), np.zeros(self.width + 1))

    @staticmethod
    def cuts(count: int, effort: float) -> list[slice]:
        """Split rows into tasks by the shape alone, so that threads do not change a sum."""
        parts = 1 if count * effort < 1e6 else 2 * math.ceil(count * effort / 2e7)
        return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]
