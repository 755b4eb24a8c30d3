"""The active-set method: exact solves on the free coefficients, by an updated Cholesky factor.

The penalty is smooth between its breakpoints: zero and the bounds. The members of the active set
lie between breakpoints, and every other coefficient rests on one. A round takes Newton steps on
the members, dropping each one that reaches a breakpoint, and then admits the worst violators.
Its speed does not depend on how correlated the columns are.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import cholesky
from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.matrix.quadratic import Quadratic, correlation, cross, dot, settle
from tightfit.regression.penalties.elastic_net import Penalty, gains

ENTRANTS = 16  # The most columns admitted in one round.
_NEAR = 0.15  # Columns within this share of their kink are priced in every round.
_DEPENDENT = 1e-9  # A squared pivot this small is admitted only alone.
_LEAST_PIVOT = 1e-14

RESTING, MEMBER, _BARRED = 0, 1, 2
SIZE, ROUNDS = 0, 1


class ActiveSet(NamedTuple):
    """What the method keeps between calls. ``factor`` is the R of the members' Hessian."""

    factor: FloatArray
    members: IndexArray
    signs: FloatArray
    counters: IndexArray
    """The number of members, and the rounds spent on the current alpha."""
    ridge_alpha: FloatArray
    """The alpha whose ridge term is in the factor."""

    @classmethod
    def empty(cls, capacity: int, kind: Any = np.float64) -> "ActiveSet":
        """Return a set without members."""
        return cls(
            np.empty((capacity, capacity), kind),
            np.empty(capacity, np.intp),
            np.empty(capacity),
            np.zeros(2, np.intp),
            np.zeros(1),
        )

    def resized(self, size: int, capacity: int) -> "ActiveSet":
        """Return a copy that holds the first ``size`` members and has room for ``capacity``."""
        new = self.empty(capacity, self.factor.dtype)
        new.factor[:size, :size] = self.factor[:size, :size]
        new.signs[:size] = self.signs[:size]
        return new._replace(counters=self.counters.copy(), ridge_alpha=self.ridge_alpha.copy())


class Work(NamedTuple):
    """Scratch space. ``z[0]`` solves ``R'z = g`` for the members' downhill gradient g."""

    state: FloatArray
    roles: AnyArray
    z: FloatArray
    step: FloatArray
    entrants: IndexArray
    pulls: FloatArray
    rows: FloatArray


@subroutine
def new_work(n_state: int, n_columns: int, capacity: int) -> Work:
    """Return scratch space in which every column rests."""
    roles = np.empty(n_columns, np.intp)
    for j in range(n_columns):
        roles[j] = RESTING
    return Work(
        np.empty(n_state),
        roles,
        np.empty((1, capacity)),
        np.empty(capacity),
        np.empty(ENTRANTS, np.intp),
        np.empty(ENTRANTS),
        np.empty((ENTRANTS, capacity)),
    )


@kernel
def follow(
    model: Quadratic,
    penalty: Penalty,
    alphas: FloatArray,
    precision: float,
    spread: float,
    coef: FloatArray,
    active: ActiveSet,
    out: FloatArray,
    most_rounds: int,
) -> int:
    """Solve for each alpha in turn into ``out``, and return how many are done.

    It returns early, ready to be called again, when the factor is full or the rounds are used up.
    A column may violate its kink by the share ``precision``. ``spread`` is the target's.
    """
    m, capacity = len(coef), len(active.members)
    work = new_work(len(model.origin), m, capacity)
    near, n_near = np.empty(m, np.intp), integer(0)
    has_ridge = dot(penalty.l2, penalty.l2) > 0
    settle(model, work.state, coef)
    for step in range(len(alphas)):
        alpha = alphas[step]
        if has_ridge and alpha != active.ridge_alpha[0]:
            active.counters[SIZE], active.ridge_alpha[0] = 0, alpha
        for j in range(m):
            work.roles[j] = RESTING
        for place in range(active.counters[SIZE]):
            j, sign = active.members[place], active.signs[place]
            work.roles[j] = MEMBER
            if step == 0:
                pull = correlation(model, work.state, j) - alpha * penalty.l2[j] * coef[j]
                work.z[0, place] = pull - alpha * penalty.l1[j] * sign
            else:  # The gradient was zero at the last alpha.
                work.z[0, place] = (alphas[step - 1] - alpha) * penalty.l1[j] * sign
        cholesky.forward(active.factor, active.counters[SIZE], work.z, integer(1))

        floating = integer(0)  # Coefficients between breakpoints join first, without a step.
        while True:
            count, floating = _find_floating(model, penalty, alpha, coef, work, floating)
            noise = math.inf
            if count == 0:
                minimise(penalty, alpha, coef, active, work)
                settle(model, work.state, coef)
                noise = spread
                for j in range(m):
                    noise += abs(coef[j])
                noise *= 4 * EPSILON
                for everything in (False, True):
                    if count == 0:
                        count, n_near = _price(
                            model, penalty, alpha, precision, noise, coef, work, near, n_near,
                            everything,
                        )  # fmt: skip
                active.counters[ROUNDS] += 1
                if count == 0 or active.counters[ROUNDS] > 100 + 10 * m:  # Rounding can cycle.
                    break
            if active.counters[SIZE] + count > capacity or most_rounds <= 0:
                return step
            admit(model, penalty, alpha, coef, active, work, count, noise)
            most_rounds -= 1
        for j in range(m):
            out[step, j] = coef[j]
        active.counters[ROUNDS] = 0
        most_rounds -= 1
        if most_rounds <= 0:
            return step + 1
    return len(alphas)


@subroutine
def _find_floating(
    model: Quadratic, penalty: Penalty, alpha: float, coef: FloatArray, work: Work, j: int
) -> tuple[int, int]:
    """List the next entrants from column j on that lie between breakpoints. Say where it ended."""
    count = 0
    while j < len(coef) and count < ENTRANTS:
        w = coef[j]
        if w != 0 and work.roles[j] == RESTING and penalty.lower[j] < w < penalty.upper[j]:
            work.entrants[count] = j
            work.pulls[count] = gains(penalty, j, alpha, w, correlation(model, work.state, j))[0]
            count += 1
        j += 1
    return count, j


@subroutine
def _price(
    model: Quadratic,
    penalty: Penalty,
    alpha: float,
    precision: float,
    noise: float,
    coef: FloatArray,
    work: Work,
    near: IndexArray,
    n_near: int,
    everything: bool,
) -> tuple[int, int]:
    """List the worst violators as entrants, worst first. Pricing everything renews ``near``."""
    count = kept = 0
    for k in range(len(coef) if everything else n_near):
        j = k if everything else near[k]
        kink, gain = alpha * penalty.l1[j], 0.0
        if work.roles[j] == RESTING:
            up, down = gains(penalty, j, alpha, coef[j], correlation(model, work.state, j))
            gain = max(up, down)
            if gain > precision * kink + noise and (count < ENTRANTS or gain > abs(work.pulls[-1])):
                count = min(count + 1, ENTRANTS)
                place = count - 1
                while place > 0 and abs(work.pulls[place - 1]) < gain:
                    work.pulls[place] = work.pulls[place - 1]
                    work.entrants[place] = work.entrants[place - 1]
                    place -= 1
                work.entrants[place], work.pulls[place] = j, gain if up > down else -gain
        if everything and gain >= -_NEAR * kink:
            near[kept] = j
            kept += 1
    return count, kept if everything else n_near


@subroutine
def admit(
    model: Quadratic,
    penalty: Penalty,
    alpha: float,
    coef: FloatArray,
    active: ActiveSet,
    work: Work,
    count: int,
    noise: float,
) -> None:
    """Append the entrants to the factor, except those that depend on the members.

    A dependent column whose pull stands out from ``noise`` enters alone, with a floor on its
    pivot. The next step then runs along the flat direction until some member drops out.
    """
    R, rows, z, old = active.factor, work.rows, work.z[0], active.counters[SIZE]
    for a in range(count):
        active.members[old + a] = work.entrants[a]
    cross(model, work.entrants[:count], active.members[: old + count], rows)
    cholesky.forward(R, old, rows, count)
    size = old
    admitted = np.empty(ENTRANTS, np.intp)
    for a in range(count):
        j, pull, row = work.entrants[a], work.pulls[a], rows[a]
        diagonal = row[old + a] + alpha * penalty.l2[j]
        for place in range(old, size):
            b = admitted[place - old]
            row[place] = (row[old + b] - dot(row[:place], rows[b, :place])) / R[place, place]
        pivot = diagonal - dot(row[:size], row[:size])
        dependent = pivot <= _DEPENDENT * diagonal
        if dependent and (size > old or math.isinf(noise)):
            continue
        if pivot < 100 * _LEAST_PIVOT and abs(pull) < 1000 * noise:
            work.roles[j] = _BARRED
            continue
        for place in range(size):
            R[place, size] = row[place]
        R[size, size] = math.sqrt(max(pivot, _LEAST_PIVOT))
        z[size] = (pull - dot(row[:size], z[:size])) / R[size, size]
        active.members[size], admitted[size - old], work.roles[j] = j, a, MEMBER
        active.signs[size] = math.copysign(1.0, coef[j] if coef[j] != 0 else pull)
        size += 1
        if dependent:
            break
    active.counters[SIZE] = size


@subroutine
def minimise(
    penalty: Penalty, alpha: float, coef: FloatArray, active: ActiveSet, work: Work
) -> None:
    """Take Newton steps on the members until one ends before any breakpoint."""
    z, step = work.z[0], work.step
    while True:
        size = active.counters[SIZE]
        cholesky.backward(active.factor, size, z, step)
        length, blocker, barrier = 1.0, integer(-1), 0.0
        for place in range(size):
            j, d = active.members[place], step[place]
            end = penalty.upper[j] if d > 0 else penalty.lower[j]
            if d * active.signs[place] < 0 and alpha * penalty.l1[j] > 0:
                end = min(end, 0.0) if d > 0 else max(end, 0.0)
            if abs(end - coef[j]) < length * abs(d):
                length, blocker, barrier = abs((end - coef[j]) / d), place, end
        for place in range(size):
            j = active.members[place]
            w = coef[j] + length * step[place]
            if w * active.signs[place] < 0 and alpha * penalty.l1[j] > 0:
                w = 0.0  # Rounding must not carry a tied member over its kink or a bound.
            coef[j] = min(max(w, penalty.lower[j]), penalty.upper[j])
            z[place] *= 1 - length
        if blocker < 0:
            return
        coef[active.members[blocker]] = barrier
        # Entrants that head the wrong way all leave at once, which saves a solve for each.
        for gone in range(size - 1, -1, -1):
            j = active.members[gone]
            turned = length == 0 and coef[j] == 0 and step[gone] * active.signs[gone] < 0
            if gone == blocker or (turned and alpha * penalty.l1[j] > 0):
                work.roles[j] = RESTING
                cholesky.remove(active.factor, size, gone, z)
                size -= 1
                for place in range(gone, size):
                    active.members[place] = active.members[place + 1]
                    active.signs[place] = active.signs[place + 1]
        active.counters[SIZE] = size
