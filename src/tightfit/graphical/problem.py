"""The objective, and the bound that any candidate for its dual proves.

The primal is ``tr(SP) - log det P + sum(cost * |P|)``. Any positive definite W that is within
``cost`` of S, entry by entry, proves that it is at least ``log det W + d``.
"""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.graphical.linear_algebra import Compressed, combine, log_det, sparse_log_det
from tightfit.graphical.penalty import Penalty, levels_of

_ROUNDING = 32 * EPSILON  # Of an entry of S or W, over the root of the two variances.


@dataclass(frozen=True)
class Score:
    """What a precision matrix P and a dual matrix W prove. ``fit`` is ``tr(SP) - log det P``."""

    objective: float
    bound: float
    fit: float
    log_det: float


@dataclass(frozen=True)
class Problem:
    """A covariance matrix and a penalty. ``labels`` names the variables in messages."""

    S: FloatArray
    penalty: Penalty
    labels: list[str]

    @functools.cached_property
    def variances(self) -> FloatArray:
        """The diagonal of the best W."""
        return self.S.diagonal() + self.penalty.diagonal

    def restricted(self, members: IndexArray) -> "Problem":
        """Return the problem on some of the variables."""
        labels = [self.labels[j] for j in members]
        return Problem(self.S[np.ix_(members, members)], self.penalty.restricted(members), labels)

    def components(self) -> IndexArray:
        """Number the connected components of the answer: those of ``|S| > cost``."""
        return _components(self.S, self.penalty)

    def entry_points(self) -> FloatArray:
        """Return the multiple of the penalty below which each variable has an edge."""
        return _entry_points(self.S, self.penalty)

    def objective(self, P: Compressed) -> float:
        """Return the objective, which is infinite unless P is positive definite."""
        return sum(_linear_terms(self.S, self.penalty, P)[:2]) - sparse_log_det(P)

    def score(self, P: Compressed, W: FloatArray, wanted: float = 0.0) -> Score:
        """Score a pair of candidates. A gap of a few times ``wanted`` may be overstated."""
        d = len(W)
        # For a sparse P, the product PW costs less than a factorisation of W, though it slows down
        # as W outgrows the cache.
        by_series = wanted > 0 and d > 200 and (30 + d / 100) * len(P.values) < d * d

        def of_dual() -> float:
            if not _is_feasible(self.S, self.penalty, W):
                return -math.inf
            return _log_det_of_product(P, W) if by_series else log_det(W.copy())

        trace, paid, rounding = _linear_terms(self.S, self.penalty, P)
        tasks: list[Callable[[], float]] = [functools.partial(sparse_log_det, P), of_dual]
        primal, dual = threads.run(operator.call, tasks, serial=d < 150)
        objective = trace + paid - primal
        if by_series:
            dual = dual - primal if math.isfinite(primal) else -math.inf
            if 4 * wanted < objective - dual - d and math.isfinite(primal):
                by_series = False
                dual = of_dual()
        return Score(objective, min(dual + d - rounding, objective), trace - primal, primal)


@kernel
def _linear_terms(S: FloatArray, penalty: Penalty, P: Compressed) -> tuple[float, float, float]:
    """Return ``tr(SP)``, the penalty, and how far rounding in S, W or a logarithm can matter."""
    d, units = len(S), penalty.units
    deviations, trace, paid, rounding = np.empty(d), 0.0, 0.0, 0.0
    for j in range(d):
        deviations[j] = math.sqrt(S[j, j] + penalty.diagonal[j])
        rounding += 2 * EPSILON * abs(math.log(deviations[j]))
    for j in range(d):
        levels, fit, cost, size = levels_of(penalty, j), 0.0, 0.0, 0.0
        for entry in range(P.starts[j], P.starts[j + 1]):
            i, value = P.indices[entry], P.values[entry]
            fit += S[j, i] * value
            cost += abs(value) * (
                penalty.diagonal[j] if i == j else levels[i] * units[i] * units[j]
            )
            size += abs(value) * deviations[i]
        trace, paid = trace + fit, paid + cost
        rounding += _ROUNDING * size * deviations[j]
    return trace, paid, rounding


def _log_det_of_product(P: Compressed, W: FloatArray) -> float:
    """Bound ``log det PW`` from below, for a positive definite P.

    The eigenvalues x of ``PW - I`` are real, and the sum of their squares is at most e^2, the
    squared Frobenius norm of any similar matrix. If e < 1, then W is positive definite too, and
    ``log(1 + x) >= x - x^2 / (2 (1 - e))``.
    """
    d, scale = len(W), W.diagonal() ** -0.5
    sums = np.empty((d, 2))
    threads.run_ranges(functools.partial(_mismatch, P, W, scale, sums), d, len(P.values) * d)
    trace, squares = sums.sum(axis=0).tolist()
    return trace - squares / (2 * (1 - math.sqrt(squares))) if squares < 1 else -math.inf


@kernel
def _mismatch(
    P: Compressed, W: FloatArray, scale: FloatArray, sums: FloatArray, start: int, stop: int
) -> None:
    """Give some rows of ``PW - I`` their diagonal entry and their sum of squares, free of units."""
    row = np.empty(len(W))
    for j in range(start, stop):
        for i in range(len(row)):
            row[i] = 0.0
        first, squares = P.starts[j], 0.0
        combine(W, P.indices[first:], P.values[first:], P.starts[j + 1] - first, row)
        row[j] -= 1.0
        for i in range(len(row)):
            squares += (row[i] * scale[i]) ** 2
        sums[j, 0], sums[j, 1] = row[j], squares / scale[j] ** 2


@kernel
def _is_feasible(S: FloatArray, penalty: Penalty, W: FloatArray) -> bool:
    """Say whether a symmetric W is within its limits, up to rounding."""
    broken = 0
    for j in range(len(S)):
        target, row, levels, units = S[j], W[j], levels_of(penalty, j), penalty.units
        for i in range(j):
            limit = levels[i] * units[i] * units[j]
            room = limit + 4 * EPSILON * (abs(target[i]) + limit)
            broken += not abs(row[i] - target[i]) <= room
        broken += not row[j] <= (1 + 4 * EPSILON) * (target[j] + penalty.diagonal[j])
    return broken == 0


@kernel
def _components(S: FloatArray, penalty: Penalty) -> IndexArray:
    d, units = len(S), penalty.units
    # A breadth-first search, which moves each variable that it reaches to the front of the queue.
    queue, labels, reached, label = np.empty(d, np.intp), np.empty(d, np.intp), 0, -1
    for j in range(d):
        queue[j] = j
    for head in range(d):
        if head == reached:
            reached, label = reached + 1, label + 1
        j = queue[head]
        labels[j], target, levels, unit = label, S[j], levels_of(penalty, j), units[j]
        for place in range(np.uintp(reached), np.uintp(d)):
            i = np.uintp(queue[place])
            if abs(target[i]) > levels[i] * units[i] * unit:
                queue[place], queue[reached] = queue[reached], i
                reached += 1
    return labels


@kernel
def _entry_points(S: FloatArray, penalty: Penalty) -> FloatArray:
    d, units = len(S), penalty.units
    points, ratios = np.empty(d), np.empty(d)
    bits = ratios.view(np.int64)  # They order numbers of one sign, and their maximum vectorises.
    for j in range(d):
        target, levels, unit, most = S[j], levels_of(penalty, j), units[j], 0
        for i in range(d):
            ratio = abs(target[i] / (levels[i] * units[i] * unit))
            ratios[i] = ratio if target[i] != 0 else 0.0
        ratios[j] = 0.0
        for i in range(d):
            most = max(most, bits[i])
        bits[0] = most
        points[j] = ratios[0]
    return points
