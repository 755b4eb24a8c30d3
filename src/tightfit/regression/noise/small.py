"""A Laplace or quantile fit to a small table, as one call of a kernel.

It takes only independent columns of ordinary numbers, and leaves all else to the general method.
"""

import math
import time

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.cholesky import backward
from tightfit.core.jit import kernel, subroutine, uncounted
from tightfit.core.lanes import difference
from tightfit.core.matrix.quadratic import dot
from tightfit.core.orthogonal import add_multiple, append
from tightfit.core.piecewise import simplex
from tightfit.core.piecewise.design import on_all_rows
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.data import Data
from tightfit.regression.noise.problem import Solution

_ROWS_PER_COLUMN = 260  # With more, merging rows is quicker.
_PROBE = 15


def solve(
    data: Data, slopes: tuple[float, float], alpha: float, standardize: bool, stop: StoppingRule
) -> Solution | None:
    """Minimise the mean of the larger of each residual's two multiples, plus an l1 penalty."""
    began, X, rows = time.perf_counter(), data.X, data.rows
    n, p = len(data.target), X.shape[1]
    height, width = n + p * (alpha > 0), p + data.intercept
    if not (p < n <= _ROWS_PER_COLUMN * (p + 4) and simplex.suits(height, width)):
        return None
    if standardize and not data.intercept:  # Its scales would not be standard deviations.
        return None
    At, table = np.zeros((2, width, height)), np.zeros((6, height))
    X = X if rows is None else X[rows] if isinstance(X, np.ndarray) else X.tocsr()[rows]
    At[0, :p, :n] = (X if isinstance(X, np.ndarray) else X.toarray()).T
    table[0, :n], table[1, :n] = data.target, 1 / n if data.shares is None else data.shares
    coef, dual, R = np.empty(p), np.empty(height), np.zeros((width + 4, width))
    memory = At[0], At[1], R, table, simplex.room(height, width)
    intercept, objective, bound = _fit(
        *memory, coef, dual, n, data.intercept, slopes, alpha, standardize
    )
    if not objective > 0:
        return None
    status = stop.assess(objective, bound, objective, 1, 0.0).status
    dual = dual[:n] if rows is None else on_all_rows(dual[:n], rows, data.X.shape[0])
    seconds = time.perf_counter() - began
    return Solution(
        coef, intercept, Certificate(status, objective, bound, objective, 1, seconds, dual)
    )


@uncounted
@kernel
def _fit(
    At: FloatArray,
    Q: FloatArray,
    R: FloatArray,
    table: FloatArray,
    memory: tuple[FloatArray, FloatArray, IndexArray],
    coef: FloatArray,
    u: FloatArray,
    n: int,
    centered: bool,
    slopes: tuple[float, float],
    alpha: float,
    standardize: bool,
) -> tuple[float, float, float]:
    """Return the intercept, the objective and the bound, or zeros if they are not proven.

    The first rows of ``table`` are y and the weights. Past n, each row of the fit is a penalty.
    """
    (width, height), p, failed = At.shape, len(coef), (0.0, 0.0, 0.0)
    below, above = slopes
    y, weights, lower, upper, r = table[0], table[1], table[2], table[3], table[4]
    means, scales, step, theta = R[-4], R[-3], R[-2], R[-1]
    level = _middle(y, n, 0.0, False, table[5]) if centered else 0.0
    typical, null = _middle(y, n, level, True, table[5]), 0.0
    for i in range(n):
        y[i], lower[i], upper[i] = y[i] - level, below * weights[i], above * weights[i]
        null += weights[i] * abs(y[i])
        if centered:
            At[p, i] = 1.0
    if not (typical > 1e-90 and null < 1e90):
        return failed
    for j in range(p):
        means[j], scales[j] = _standardize(At[j, :n], weights, centered)
        if not (1e-90 < scales[j] < 1e90 and abs(means[j]) < 1e6 * scales[j]):
            return failed
        if height > n:  # Any price above the steeper slope keeps the coefficient at zero.
            price = min(alpha if standardize else alpha / scales[j], 2 * max(above, -below))
            At[j, n + j], lower[n + j], upper[n + j] = 1.0, -price, price
    for j in range(width):
        add_multiple(Q[j], 1.0, At[j])
        if not append(Q, R, j) ** 2 > 1e-8 * dot(At[j], At[j]):
            return failed
    if not simplex.descend(Q, y, lower, upper, typical, step, u, memory) > 0:
        return failed
    backward(R, width, step, theta)
    shift = penalty = 0.0
    for j in range(p):
        if height > n and abs(theta[j]) <= 1e-10 * typical:
            theta[j] = 0.0
        coef[j] = theta[j] / scales[j]
        shift += means[j] * coef[j]
        penalty += alpha * abs(theta[j] if standardize else coef[j])
    intercept = 0.0
    if centered:  # The residuals are those of the intercept as it is rounded.
        intercept = level + difference(theta[p], shift)
        theta[p] = difference(difference(intercept, level), -shift)
    add_multiple(r, 1.0, y)
    for j in range(width):
        add_multiple(r, -theta[j], At[j])
    objective, bound = penalty, dot(u, r)
    for i in range(n):
        objective += max(lower[i] * r[i], upper[i] * r[i])
    # Near an exact fit, the gap is measured against rounding instead.
    if objective > 1e-7 * null + 1e-9 * abs(intercept) and objective - bound <= 1e-10 * objective:
        return intercept, objective, min(bound, objective)
    return failed


@subroutine
def _standardize(x: FloatArray, weights: FloatArray, centered: bool) -> tuple[float, float]:
    """Give a column a weighted mean square of 1, and return what was subtracted and its scale."""
    first, mean, square = x[0] if centered else 0.0, 0.0, 0.0
    for i in range(len(x) * centered):
        mean += weights[i] * difference(x[i], first)
    mean += first
    for i in range(len(x)):
        x[i] = difference(x[i], mean)
        square += weights[i] * x[i] * x[i]
    factor = 1 / math.sqrt(square)
    for i in range(len(x)):
        x[i] *= factor
    return mean, 1 / factor


@subroutine
def _middle(y: FloatArray, n: int, level: float, of_distances: bool, ordered: FloatArray) -> float:
    """Return the median of a few of the first n values, or of their positive distances."""
    count = 0
    for i in range(0, n, n // _PROBE + 1):
        value, place = abs(y[i] - level) if of_distances else y[i], count
        if value > 0 or not of_distances:
            while place and ordered[place - 1] > value:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place], count = value, count + 1
    return ordered[(count - 1) // 2] if count else 0.0
