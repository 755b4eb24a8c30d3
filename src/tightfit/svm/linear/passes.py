"""Compiled passes over some rows. The last of the weights is the intercept."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.svm.points import Points, add, dot, fetch

_AHEAD = 4


@kernel
def multiply(
    X: Points, rows: IndexArray, weights: FloatArray, out: FloatArray, start: int, stop: int
) -> None:
    """Set a range of ``out`` to the rows' decision values."""
    scattered = 3 * len(rows) < len(X.starts)
    for i in range(start, stop):
        if scattered:
            fetch(X, rows[min(i + _AHEAD, stop - 1)])
        out[i] = dot(X, rows[i], weights) + weights[X.width]


@kernel
def combine(X: Points, one: float, rows: IndexArray, factors: FloatArray) -> FloatArray:
    """Return the sum of the rows, with ``one`` appended, times their factors."""
    out, used, count = np.zeros(X.width + 1), np.empty(len(rows) + 1, np.intp), 0
    for i in range(len(rows)):
        used[count] = i
        count += factors[i] != 0
    for k in range(count):
        fetch(X, rows[used[min(k + _AHEAD, count - 1)]])
        add(X, rows[used[k]], factors[used[k]], out)
        out[X.width] += one * factors[used[k]]
    return out


@kernel
def total_loss(shortfalls: FloatArray, costs: FloatArray, squared: bool) -> float:
    """Return the weighted sum of hinges or of their squares."""
    total = 0.0
    for i in range(len(costs)):
        loss = shortfalls[i] if shortfalls[i] > 0 else 0.0
        total += costs[i] * loss * (loss if squared else 1.0)
    return total


@kernel
def scale_rows(X: Points, one: float, rows: IndexArray, costs: FloatArray) -> FloatArray:
    """Return dense rows, with ``one`` appended, times the roots of their costs."""
    out = np.empty((len(rows), X.width + 1))
    for i in range(len(rows)):
        fetch(X, rows[min(i + _AHEAD, len(rows) - 1)])
        root, start = np.sqrt(costs[i]), np.uintp(X.starts[rows[i]])
        for j in range(np.uintp(X.width)):
            out[i, j] = root * X.values[start + np.uintp(j)]
        out[i, X.width] = root * one
    return out


@kernel
def add_outer(X: Points, one: float, rows: IndexArray, costs: FloatArray, out: FloatArray) -> None:
    """Add each sparse row's outer product, with ``one`` appended, to the lower triangle."""
    for i in range(len(rows)):
        start, stop = np.uintp(X.starts[rows[i]]), np.uintp(X.starts[rows[i] + 1])
        for k in range(start, stop):
            a, factor = X.columns[k], costs[i] * X.values[k]
            for other in range(start, np.uintp(k) + np.uintp(1)):
                b = X.columns[other]
                out[max(a, b), min(a, b)] += factor * X.values[other]
            out[X.width, a] += factor * one
        out[X.width, X.width] += costs[i] * one
