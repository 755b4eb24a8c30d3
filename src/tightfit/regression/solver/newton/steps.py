"""Kernels that take proximal Newton steps on a factored Hessian, at one alpha or along many."""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core import cholesky
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.matrix.quadratic import Gram, move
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
from tightfit.regression.solver.newton.passes import Layout, make_pass

FREE_STEPS = 3  # The steps that even a fresh Hessian would take.
_REFINEMENTS = 4


class Model(NamedTuple):
    """A Hessian, what was added to its diagonal, the factor of its active part, and past steps."""

    gram: Gram
    padding: FloatArray
    active: ActiveSet
    history: History


class Terms(NamedTuple):
    """What ends a run of alphas, and each one of them."""

    budget: float
    """The steps that the Hessian may still waste."""
    ridge: float
    """The alpha over the curvature whose ridge term is in the Hessian, or 0 without one."""
    rounding: float
    decrement: float
    """The share of the objective below which a step is taken unseen, and is the last."""


class Run(NamedTuple):
    """For each alpha: the answer, where its last step began, and the Hessian's scale in it."""

    answers: FloatArray
    bases: FloatArray
    scales: FloatArray


@kernel
def take_upper(matrix: AnyArray, chosen: IndexArray, out: AnyArray) -> None:
    """Copy the upper triangle of some rows and columns to a corner of ``out``."""
    for a in range(len(chosen)):
        for b in range(np.uintp(a), np.uintp(len(chosen))):
            out[a, b] = matrix[np.uintp(chosen[a]), np.uintp(chosen[b])]


@kernel
def ridge_gap(
    l2: FloatArray, alpha: float, spill: float, coef: FloatArray, correlations: FloatArray
) -> tuple[float, float]:
    """Return a ridge penalty, and its share of the gap if each correlation is off by ``spill``."""
    cost = gap = 0.0
    for j in range(len(coef)):
        pull = abs(correlations[j] - alpha * l2[j] * coef[j]) + spill
        cost += alpha * l2[j] * coef[j] * coef[j] / 2
        gap += pull * pull / (2 * alpha * l2[j]) if l2[j] > 0 else 0.0
    return cost, gap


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
def coast(
    layout: Layout,
    model: Model,
    penalty: Penalty,
    alphas: FloatArray,
    first_allowed: FloatArray,
    terms: Terms,
    coef: FloatArray,
    sums: FloatArray,
    out: Run,
) -> tuple[int, float]:
    """Move ``coef`` and its pass ``sums``. Return the alphas solved and the budget that is left."""
    m, (budget, ridge, rounding, decrement) = len(coef), terms
    ends, allowed, first, defect = np.empty((2, m)), np.empty(m), np.empty(m), np.empty(m)
    start, last, foreseen = np.empty(m), np.empty(m), np.empty(m)
    for at in range(len(alphas)):
        alpha, scale, model.history.taken[0] = alphas[at], max(sums[-1], 1e-200), 0
        if budget < 0 or (ridge > 0 and not ridge / 2 <= alpha / scale <= 2 * ridge):
            return at, budget
        for j in range(m):
            allowed[j] = first_allowed[j] * alpha / alphas[0]
            defect[j], first[j] = out.answers[at - 1, j] - first[j] if at else 0.0, coef[j]
        cost, worst = measure(penalty, alpha, allowed, coef, sums)
        objective, taken, answer = sums[-2] + cost, 0, coef
        while worst > 1:
            if budget < -2 * FREE_STEPS:
                return at, budget
            taken += 1
            budget -= taken > FREE_STEPS
            fall = _newton(model, penalty, alpha, scale, allowed, coef, sums, ends[0])
            choice = integer(_mix(model.history, penalty, alpha, coef, ends))
            if taken == 1:  # The first step will miss by about as much as it did at the last alpha.
                choice = integer(at > 0)
                for j in range(m):
                    first[j], w = ends[0, j], ends[0, j] + defect[j]
                    inside = w * first[j] > 0 and penalty.lower[j] < min(w, first[j])
                    ends[1, j] = w if inside and max(w, first[j]) < penalty.upper[j] else first[j]
            if fall < decrement * objective:
                # The dual point needs the model's exact minimum, with no padding and no violator.
                for j in range(m):
                    foreseen[j], start[j], last[j] = sums[j], coef[j], ends[0, j]
                for _ in range(_REFINEMENTS):
                    fall = _foresee(model, scale, coef, sums, start, last, foreseen)
                    worst = measure(penalty, alpha, allowed, last, foreseen)[1]
                    if worst <= 1:
                        break
                    _newton(model, penalty, alpha, scale, allowed, start, foreseen, last)
                if worst <= 1 and fall < decrement * objective:
                    answer = last
                    break
            while True:
                new = make_pass(layout, ends[choice])
                cost, worst = measure(penalty, alpha, allowed, ends[choice], new)
                if new[-2] + cost <= objective * (1 + rounding):
                    break
                choice, budget, model.history.taken[0] = choice - 1, budget - 1, 0
                if choice < 0:
                    return at, budget
            objective = new[-2] + cost
            for j in range(m):
                coef[j] = ends[choice, j]
            for j in range(m + 2):
                sums[j] = new[j]
        for j in range(m):
            out.answers[at, j], out.bases[at, j] = answer[j], coef[j]
        out.scales[at] = scale
    return len(alphas), budget


@subroutine
def _foresee(
    model: Model,
    scale: float,
    coef: FloatArray,
    correlations: FloatArray,
    start: FloatArray,
    end: FloatArray,
    foreseen: FloatArray,
) -> float:
    """Move ``start`` to ``end``, and with it the correlations that the unpadded Hessian foresees.

    Return the squared length, under that Hessian, of the whole step from ``coef``.
    """
    for j in range(len(coef)):
        change, start[j] = scale * (end[j] - start[j]), end[j]
        if change != 0:
            move(model.gram, foreseen, j, change)
            foreseen[j] += model.padding[j] * change
    length = 0.0
    for j in range(len(coef)):
        length += (correlations[j] - foreseen[j]) * (end[j] - coef[j])
    return length


@kernel
def step(
    model: Model,
    penalty: AnyPenalty,
    alpha: float,
    scale: float,
    allowed: FloatArray,
    coef: FloatArray,
    correlations: FloatArray,
    ends: FloatArray,
) -> bool:
    """Set ``ends`` to a Newton step's end and its extrapolation. Say whether the latter exists."""
    _newton(model, penalty, alpha, scale, allowed, coef, correlations, ends[0])
    return _mix(model.history, penalty, alpha, coef, ends)


@subroutine
def _mix(
    history: History, penalty: AnyPenalty, alpha: float, coef: FloatArray, ends: FloatArray
) -> bool:
    """Extrapolate the step to ``ends[0]`` into ``ends[1]``, across no kink or bound, if it can."""
    end, mixed = ends[0], ends[1]
    if not extrapolate(history, coef, end, mixed):
        return False
    for j in range(len(coef)):
        inside = penalty.lower[j] < end[j] < penalty.upper[j]
        if not inside or (mixed[j] * end[j] <= 0 and kink(penalty, j, alpha, coef[j]) > 0):
            mixed[j] = end[j]
        mixed[j] = min(max(mixed[j], penalty.lower[j]), penalty.upper[j])
    return True


@subroutine
def _newton(
    model: Model,
    penalty: AnyPenalty,
    alpha: float,
    scale: float,
    allowed: FloatArray,
    coef: FloatArray,
    correlations: FloatArray,
    end: FloatArray,
) -> float:
    """Step to ``end``, with the worst violators admitted. Return the slope along the step."""
    m, active = len(coef), model.active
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
            admit(model.gram, straight, alpha, end, active, work, count, 0.0)
            count = integer(0)
    minimise(straight, alpha, end, active, work)
    fall = 0.0
    for j in range(m):
        fall += pulls[j] * (end[j] - coef[j])
    return fall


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
