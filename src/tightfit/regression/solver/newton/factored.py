"""Proximal Newton steps from one factor of an earlier Hessian.

The gradient is always exact, so an old Hessian costs iterations and never accuracy. Its scale
follows the rows' mean curvature, and Anderson extrapolation makes up for much of the rest. A curved
penalty is replaced in each step by the elastic net that touches it from above.
"""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from tightfit.core import cholesky, lapack
from tightfit.core.arrays import FloatArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.matrix.quadratic import Gram
from tightfit.regression.penalties.base import AnyPenalty, downhill, kink, value
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.solver.active_set import (
    ENTRANTS,
    MEMBER,
    RESTING,
    SIZE,
    ActiveSet,
    admit,
    minimise,
    new_work,
)
from tightfit.regression.solver.anderson import History, extrapolate
from tightfit.regression.solver.newton.guides import LIGHT, ROUNDING
from tightfit.regression.solver.newton.passes import Layout, make_pass
from tightfit.regression.solver.newton.restriction import Point, Restriction

_FREE_STEPS = 3  # The steps that even a fresh Hessian would take.
_DAMPING = 4e-9  # It keeps dependent columns admissible. A step along them runs to a breakpoint.


class Factored:
    """Proposes points, and renews the Hessian once the old one has wasted what that costs."""

    def __init__(self, part: Restriction, penalty: AnyPenalty, price: float) -> None:
        self._part, self._penalty = part, penalty
        self._price, self._has_ridge = price, penalty.l2.any()
        self._history = History.empty(len(part.variables))
        self._wasted, self._free, self._scale, self._ridge = math.inf, 0, 0.0, 0.0
        self._active, self._light = ActiveSet.empty(0), LIGHT * part.may_sample

    def copy(self) -> Self:
        """Return a twin that shares the Hessian."""
        twin, active = copy.copy(self), self._active
        twin._history = History.empty(len(self._part.variables))
        twin._active = active.resized(active.counters[SIZE], len(active.members))
        twin._active.members[:] = active.members
        return twin

    @property
    def is_worn(self) -> bool:
        """Whether the Hessian has wasted what a new one costs."""
        return self._wasted > self._price

    def begin(self) -> None:
        """Turn to another alpha."""
        self._history.taken[0], self._scale = 0, 0.0
        self._free = _FREE_STEPS

    def refresh(self, coef: FloatArray, alpha: float, members: FloatArray | None = None) -> None:
        """Take the Hessian at ``coef``, and factor it for what floats in ``members``."""
        penalty, loss = self._penalty, self._part.loss
        gram, curvature = self._part.hessian(coef, self._light)
        if loss.n_outputs > 1:  # Moving all intercepts together needs a curvature of its own.
            intercepts = np.searchsorted(self._part.variables, loss.intercepts)
            gram[np.ix_(intercepts, intercepts)] += 1 / loss.n_outputs
        self._ridge, damping = alpha / curvature, ROUNDING if self._part.single else _DAMPING
        diagonal = np.maximum(gram.diagonal(), 0.0) * (1 + damping) + self._ridge * penalty.l2
        np.fill_diagonal(gram, diagonal + 1e-13)
        self._gram = Gram(gram, np.empty(0))
        at = coef if members is None else members
        floating = (penalty.lower < at) & (at < penalty.upper) & ((at != 0) | (penalty.l1 == 0))
        chosen = floating.nonzero()[0]
        # Small coefficients are the ones that drop out, which costs least at the factor's end.
        chosen = chosen[np.argsort(-np.abs(coef[chosen]), kind="stable")]
        active = self._active = ActiveSet.empty(len(gram) + ENTRANTS)
        if size := len(chosen):
            block = gram.take(chosen, axis=0).take(chosen, axis=1)
            if lapack.factor_in_place(block):  # Otherwise they enter one by one.
                active.factor[:size, :size], active.members[:size] = block, chosen
                active.signs[:size], active.counters[SIZE] = 1.0, size
        self._wasted = 0.0
        self.begin()

    def coast(
        self,
        layout: Layout,
        here: Point,
        alphas: FloatArray,
        allowed: FloatArray,
        rounding: float,
        out: FloatArray,
    ) -> tuple[int, Point]:
        """Solve near alphas into ``out`` for as long as full steps on this Hessian do so.

        ``allowed`` is for the first alpha. Return how many are solved, and the last point.
        """
        coef, sums = here.coef.copy(), np.append(here.correlations, (here.loss, here.curvature))
        state = self._gram, self._active, self._history
        terms = self._price - self._wasted, self._ridge * self._has_ridge, rounding
        count, left = _coast(
            layout, *state, self._penalty, alphas, allowed, *terms, coef, sums, out
        )
        self._wasted = self._price - left
        return count, Point(coef, sums[-2], sums[:-2], sums[-1])

    def trials(self, here: Point, alpha: float, allowed: FloatArray) -> Iterator[FloatArray]:
        """Yield ever more cautious points, for as long as they are refused."""
        curvature = max(here.curvature, 1e-200)
        drifted = self._has_ridge and not self._ridge / 2 <= alpha / curvature <= 2 * self._ridge
        if self.is_worn or drifted:
            self.refresh(here.coef, alpha)
            self._free = 1
        if not curvature / 1.5 < self._scale < 1.5 * curvature:
            self._history.taken[0], self._scale = 0, curvature
        self._free -= 1
        self._wasted += self._free < 0
        ends = np.empty((2, len(allowed)))
        state = self._gram, self._active, self._history
        if _step(*state, self._penalty, alpha, self._scale, allowed, here.coef, here[2], ends):
            yield ends[1]
            self._history.taken[0] = 0
            self._wasted += 1
        yield ends[0]
        self._history.taken[0] = 0
        self._light = 0.0  # The sample may have missed the rows that some column rests on.
        for length in 0.35 ** np.arange(1, 40):
            self._wasted += 3
            yield here.coef + length * (ends[0] - here.coef)


@kernel
def measure(
    penalty: AnyPenalty,
    alpha: float,
    allowed: FloatArray,
    coef: FloatArray,
    correlations: FloatArray,
) -> tuple[float, float]:
    """Return the penalty paid, and the worst violation over what is allowed."""
    cost = worst = 0.0
    for j in range(len(coef)):
        cost += value(penalty, j, alpha, coef[j])
        worst = max(worst, abs(downhill(penalty, j, alpha, coef[j], correlations[j])) / allowed[j])
    return cost, worst


@kernel
def _coast(
    layout: Layout,
    model: Gram,
    active: ActiveSet,
    history: History,
    penalty: Penalty,
    alphas: FloatArray,
    first_allowed: FloatArray,
    budget: float,
    ridge: float,
    rounding: float,
    coef: FloatArray,
    sums: FloatArray,
    out: FloatArray,
) -> tuple[int, float]:
    """Move ``coef`` and its pass ``sums``. Return the alphas solved and the steps left to waste."""
    m = len(coef)
    ends, allowed, first, defect = np.empty((2, m)), np.empty(m), np.empty(m), np.empty(m)
    for step in range(len(alphas)):
        alpha, scale, history.taken[0] = alphas[step], max(sums[-1], 1e-200), 0
        if budget < 0 or (ridge > 0 and not ridge / 2 <= alpha / scale <= 2 * ridge):
            return step, budget
        for j in range(m):
            allowed[j] = first_allowed[j] * alpha / alphas[0]
            defect[j], first[j] = coef[j] - first[j] if step else 0.0, coef[j]
        cost, worst = measure(penalty, alpha, allowed, coef, sums)
        objective, taken = sums[-2] + cost, 0
        while worst > 1:
            if budget < -2 * _FREE_STEPS:
                return step, budget
            taken += 1
            budget -= taken > _FREE_STEPS
            choice = integer(
                _step(model, active, history, penalty, alpha, scale, allowed, coef, sums, ends)
            )
            if taken == 1:  # The first step will miss by about as much as it did at the last alpha.
                choice = integer(step > 0)
                for j in range(m):
                    first[j], w = ends[0, j], ends[0, j] + defect[j]
                    inside = w * first[j] > 0 and penalty.lower[j] < min(w, first[j])
                    ends[1, j] = w if inside and max(w, first[j]) < penalty.upper[j] else first[j]
            while True:
                new = make_pass(layout, ends[choice])
                cost, worst = measure(penalty, alpha, allowed, ends[choice], new)
                if new[-2] + cost <= objective * (1 + rounding):
                    break
                choice, budget, history.taken[0] = choice - 1, budget - 1, 0
                if choice < 0:
                    return step, budget
            objective = new[-2] + cost
            for j in range(m):
                coef[j] = ends[choice, j]
            for j in range(m + 2):
                sums[j] = new[j]
        for j in range(m):
            out[step, j] = coef[j]
    return len(alphas), budget


@kernel
def _step(
    model: Gram,
    active: ActiveSet,
    history: History,
    penalty: AnyPenalty,
    alpha: float,
    scale: float,
    allowed: FloatArray,
    coef: FloatArray,
    correlations: FloatArray,
    ends: FloatArray,
) -> bool:
    """Set ``ends`` to a Newton step's end and its extrapolation. Say whether the latter exists."""
    m, end, mixed = len(coef), ends[0], ends[1]
    kinks, none, pulls = np.empty(m), np.empty(m), np.empty(m)
    for j in range(m):
        kinks[j], none[j], end[j] = kink(penalty, j, alpha, coef[j]) / scale, 0.0, coef[j]
        pulls[j] = downhill(penalty, j, alpha, coef[j], correlations[j])
    straight = Penalty(kinks, none, penalty.lower, penalty.upper)
    work = new_work(integer(0), m, len(active.members))
    for place in range(active.counters[SIZE]):
        j = active.members[place]
        work.roles[j] = MEMBER
        if coef[j] != 0:
            active.signs[place] = math.copysign(1.0, coef[j])
        smooth = (correlations[j] - alpha * penalty.l2[j] * coef[j]) / scale
        work.z[0, place] = smooth - alpha * kinks[j] * active.signs[place]
    cholesky.forward(active.factor, active.counters[SIZE], work.z, integer(1))

    least, count = _least_pull(pulls, work.roles, 32 + active.counters[SIZE] // 2), integer(0)
    for j in range(m):
        floats = (coef[j] != 0 or kinks[j] == 0) and penalty.lower[j] < coef[j] < penalty.upper[j]
        if work.roles[j] == RESTING and (floats or abs(pulls[j]) > max(least, allowed[j] / 2)):
            work.entrants[count], work.pulls[count] = j, pulls[j] / scale
            count += 1
        if count == ENTRANTS or (count > 0 and j == m - 1):
            admit(model, straight, alpha, end, active, work, count, 0.0)
            count = integer(0)
    minimise(straight, alpha, end, active, work)

    if not extrapolate(history, coef, end, mixed):
        return False
    for j in range(m):
        if work.roles[j] != MEMBER or (kinks[j] > 0 and mixed[j] * end[j] <= 0):
            mixed[j] = end[j]
        mixed[j] = min(max(mixed[j], penalty.lower[j]), penalty.upper[j])
    return True


@subroutine
def _least_pull(pulls: FloatArray, roles: FloatArray, most: int) -> float:
    """Return a pull that not many more than ``most`` resting variables exceed."""
    largest = 0.0
    for j in range(len(pulls)):
        largest = max(largest, abs(pulls[j]) * (roles[j] == RESTING))
    least = 0.0
    while least < largest / 2:
        count = 0
        for j in range(len(pulls)):
            count += abs(pulls[j]) > least and roles[j] == RESTING
        if count <= most:
            break
        least = max(1.5 * least, largest / 100)
    return least
