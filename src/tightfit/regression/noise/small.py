"""Fits to a small table, each as one call of a kernel.

They take only independent columns of ordinary numbers, and leave all else to the general method.
"""

import math
import time

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.cholesky import backward
from tightfit.core.jit import integer, kernel, subroutine, uncounted
from tightfit.core.lanes import difference
from tightfit.core.matrix.quadratic import dot
from tightfit.core.orthogonal import add_multiple, append
from tightfit.core.piecewise import pivoting, simplex
from tightfit.core.piecewise.design import on_all_rows
from tightfit.core.piecewise.exact import suits_simplex
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.data import Data
from tightfit.regression.noise.problem import Solution

_ROWS_PER_COLUMN = 260  # With more, merging rows is quicker.
_MOST_WORK = 3e6
_PROBE = 15


def pinball(
    data: Data, slopes: tuple[float, float], alpha: float, standardize: bool, stop: StoppingRule
) -> Solution | None:
    """Minimise the mean of the larger of each residual's two multiples, plus an l1 penalty."""
    began, n, p = time.perf_counter(), len(data.target), data.X.shape[1]
    height, width = n + p * (alpha > 0), p + data.intercept
    if not (p < n <= _ROWS_PER_COLUMN * (p + 4) and suits_simplex(height, width)):
        return None
    if standardize and not data.intercept:  # Its scales would not be standard deviations.
        return None
    At, table = np.zeros((2, width, height)), np.zeros((6, height))
    _copy(data, At[0, :p, :n], table[:, :n])
    coef, dual, R = np.empty(p), np.empty(height), np.zeros((width + 4, width))
    memory = At[0], At[1], R, table, simplex.room(height, width)
    intercept, objective, bound = _pinball(
        *memory, coef, dual, n, data.intercept, slopes, alpha, standardize
    )
    dual = on_all_rows(dual[:n], data.rows, data.X.shape[0])
    return _solution(coef, intercept, objective, bound, dual, stop, began)


def squares(
    data: Data, lower: FloatArray, upper: FloatArray, stop: StoppingRule
) -> Solution | None:
    """Minimise half the mean squared residual, with each coefficient between two limits."""
    began, n, p = time.perf_counter(), len(data.target), data.X.shape[1]
    if not (p < n and (n + 10 * p) * p**2 <= _MOST_WORK):
        return None
    table, coef = np.zeros((2 * p + 2, n)), np.empty(p)
    _copy(data, table[2 : p + 2], table)
    return _solution(coef, *_squares(table, lower, upper, data.intercept, coef), None, stop, began)


def _copy(data: Data, columns: FloatArray, table: FloatArray) -> None:
    """Copy the columns, and make the targets and the weights the first rows of a table."""
    X = data.X if data.rows is None else data.X[data.rows]
    columns[:] = (X if isinstance(X, np.ndarray) else X.toarray()).T
    table[0], table[1] = data.target, 1 / len(data.target) if data.shares is None else data.shares


def _solution(
    coef: FloatArray,
    intercept: float,
    objective: float,
    bound: float,
    dual: FloatArray | None,
    stop: StoppingRule,
    began: float,
) -> Solution | None:
    if not objective > 0:
        return None
    status = Status.OPTIMAL if objective - bound <= stop.tol * objective else Status.STOPPED
    seconds = time.perf_counter() - began
    proof = Certificate(status, objective, bound, objective, 1, seconds, dual)
    return Solution(coef, intercept, proof)


@uncounted
@kernel
def _pinball(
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
        if not _is_ordinary(means[j], scales[j]):
            return failed
        if height > n:  # Any price above the steeper slope keeps the coefficient at zero.
            price = min(alpha if standardize else alpha / scales[j], 2 * max(above, -below))
            At[j, n + j], lower[n + j], upper[n + j] = 1.0, -price, price
    for j in range(width):
        if not _is_new(At[j], Q, R, j):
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


@kernel
def _squares(
    table: FloatArray, lower: FloatArray, upper: FloatArray, centered: bool, coef: FloatArray
) -> tuple[float, float, float]:
    """Return the intercept, the objective and the bound, or zeros if they are not proven.

    ``table`` holds y, the weights, the columns and room for as many again.
    """
    p, failed = len(coef), (0.0, 0.0, 0.0)
    r, weights, At, Q = table[0], table[1], table[2 : p + 2], table[p + 2 :]
    square, lists, active = np.zeros((5 * p, p)), np.zeros((6, 2 * p)), np.empty(p, np.intp)
    R, J, G = square[:p], square[p : 2 * p], square[3 * p :]
    means, scales, z, x, h, u = lists[0], lists[1], lists[2, :p], lists[3, :p], lists[4], lists[5]
    level, unit = _standardize(r, weights, centered)
    for j in range(p):
        means[j], scales[j] = _standardize(At[j], weights, centered)
        allowed = lower[j] <= upper[j] and lower[j] < math.inf and upper[j] > -math.inf
        if not (allowed and _is_ordinary(means[j], scales[j]) and _is_ordinary(level, unit)):
            return failed
        G[j, j], G[p + j, j] = 1.0, -1.0
        h[j], h[p + j] = lower[j] * scales[j] / unit, -upper[j] * scales[j] / unit
    for i in range(len(r)):
        weights[i] = math.sqrt(weights[i])
        r[i] *= weights[i]
    for j in range(p):
        for i in range(len(r)):
            At[j, i] *= weights[i]
        if not _is_new(At[j], Q, R, j):
            return failed
        z[j] = 1.0
        backward(R, j + 1, z, J[j])
        z[j] = 0.0
        add_multiple(x, dot(Q[j], r), J[j])
    size = pivoting.pivot(G, h, J, square[2 * p : 3 * p], active, integer(0), u, x, z, 20 * p)[1]
    for row in active[:size]:
        x[row % p] = h[row] * G[row, row % p]
    shift = 0.0
    for j in range(p):
        low, high = x[j] <= h[j] + 1e-13, -x[j] <= h[p + j] + 1e-13
        coef[j] = lower[j] if low else upper[j] if high else x[j] * unit / scales[j]
        add_multiple(r, -coef[j] * scales[j] / unit, At[j])
        shift += means[j] * coef[j]
    for j in range(p):  # A limit's multiplier takes up the pull against it.
        z[j] = dot(At[j], r)
        z[j] = 0.0 if coef[j] == (upper[j] if z[j] > 0 else lower[j]) else z[j]
    loss, gap = dot(r, r), 0.0
    for k in range(p):  # The rotations of J have kept J'J the inverse of the Gram matrix.
        gap += dot(J[k], z) ** 2
    if gap <= 1e-12 * loss and loss > 1e-12 + (1e-10 * (abs(level) + abs(shift)) / unit) ** 2:
        return level - shift, loss * unit**2 / 2, (loss - gap) * unit**2 / 2
    return failed


@subroutine
def _is_ordinary(mean: float, scale: float) -> bool:
    return 1e-90 < scale < 1e90 and abs(mean) < 1e6 * scale


@subroutine
def _is_new(column: FloatArray, Q: FloatArray, R: FloatArray, size: int) -> bool:
    """Factor one more column, and say whether it is far from those before it."""
    add_multiple(Q[size], 1.0, column)
    return append(Q, R, size) ** 2 > 1e-8 * dot(column, column)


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
