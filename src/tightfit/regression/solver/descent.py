"""Cyclic coordinate descent with Anderson extrapolation, for supports too large to factor."""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, method, subroutine, uncounted
from tightfit.core.matrix.quadratic import (
    DensePanel,
    Gram,
    Quadratic,
    SparsePanel,
    corner,
    correlation,
    curvature,
    dot,
    length,
    loss,
    move,
    settle,
)
from tightfit.regression.penalties.base import AnyPenalty, proximal, value
from tightfit.regression.solver.anderson import solve_small

_MEMORY = 6  # Sweeps that one extrapolation combines.
_OVERHEAD = 16  # What a visit to a column costs beyond its values.

Goal = tuple[IndexArray, float, int]  # Columns, the violation to reach, and the most sweeps.


class _Work(NamedTuple):
    """The iterate, with each column's last violation over what it is allowed."""

    coef: FloatArray
    state: FloatArray
    curvatures: FloatArray
    allowed: FloatArray
    violations: FloatArray


@kernel
def descend(
    model: Quadratic,
    penalty: AnyPenalty,
    alphas: FloatArray,
    allowed: FloatArray,
    coef: FloatArray,
    out: FloatArray,
    most_sweeps: int,
) -> tuple[int, int]:
    """Solve for each alpha in turn into ``out``. Return the sweeps taken and the alphas done.

    No column may violate optimality by more than ``allowed``. If the sweeps run out, ``coef`` is
    the last answer or, before any, the iterate.
    """
    sweeps = 0
    for step in range(len(alphas)):
        if step > 1 and alphas[step - 2] > alphas[step - 1]:  # Continue the last two answers' line.
            ahead = (alphas[step - 1] - alphas[step]) / (alphas[step - 2] - alphas[step - 1])
            for j in range(len(coef) if ahead < 8 else 0):
                w = coef[j] + (coef[j] - out[step - 2, j]) * ahead
                w = w if w * coef[j] > 0 else 0.0
                coef[j] = min(max(w, penalty.lower[j]), penalty.upper[j])
        more, solved = _solve(model, penalty, alphas[step], allowed, coef, most_sweeps - sweeps)
        sweeps += more
        if not solved:
            for j in range(len(coef) if step else 0):
                coef[j] = out[step - 1, j]
            return sweeps, step
        for j in range(len(coef)):
            out[step, j] = coef[j]
    return sweeps, len(alphas)


@subroutine
def _solve(
    model: Quadratic,
    penalty: AnyPenalty,
    alpha: float,
    allowed: FloatArray,
    coef: FloatArray,
    most_sweeps: int,
) -> tuple[int, bool]:
    m = len(coef)
    work = _Work(coef, np.empty(len(model.origin)), np.empty(m), allowed, np.empty(m))
    everything, moving = np.empty(m, np.intp), np.empty(m, np.intp)
    for j in range(m):
        work.curvatures[j], everything[j] = curvature(model, j), j
    settle(model, work.state, coef)
    sweeps = 0
    while sweeps < most_sweeps:
        worst = _sweep(model, penalty, alpha, everything, work)
        sweeps += 1
        if worst <= 1:
            return sweeps, True
        count = 0
        for j in range(m):
            moving[count] = j
            count += coef[j] != 0
        # While other columns may still enter, more accuracy on these would be wasted.
        goal = moving[:count], max(0.5, worst / 100), most_sweeps - sweeps
        sweeps += _converge_apart(model, penalty, alpha, work, goal)
    return sweeps, False


@subroutine
def _converge(model: Quadratic, penalty: AnyPenalty, alpha: float, work: _Work, goal: Goal) -> int:
    """Sweep some columns until their worst violation is small enough. Return the sweeps."""
    columns, enough, most_sweeps = goal
    iterates, sweeps, worst = np.empty((_MEMORY + 1, len(columns))), 0, math.inf
    while sweeps < most_sweeps:
        for slot in range(_MEMORY + 1):
            if slot > 0:
                worst = _sweep(model, penalty, alpha, columns, work)
                sweeps += 1
                if worst <= enough:
                    return sweeps
            for k in range(len(columns)):
                iterates[slot, k] = work.coef[columns[k]]
        _extrapolate(model, penalty, alpha, columns, iterates, work.coef, work.state)
        _focus(model, penalty, alpha, columns, work, worst / 6)
    return sweeps


def _converge_apart(
    model: Quadratic, penalty: AnyPenalty, alpha: float, work: _Work, goal: Goal
) -> int:
    """Do the same, on a smaller model if moving those columns is cheaper there."""
    raise NotImplementedError("Only kernels can call this.")


@method(_converge_apart, DensePanel, SparsePanel)
def _on_panel(model: Quadratic, penalty: AnyPenalty, alpha: float, work: _Work, goal: Goal) -> int:
    return _converge(model, penalty, alpha, work, goal)


@method(_converge_apart, Gram)
def _on_corner(model: Gram, penalty: AnyPenalty, alpha: float, work: _Work, goal: Goal) -> int:
    part, state = corner(model, work.state, goal[0])
    on_part = _Work(work.coef, state, work.curvatures, work.allowed, work.violations)
    sweeps = _converge(part, penalty, alpha, on_part, goal)
    settle(model, work.state, work.coef)
    return sweeps


@uncounted
@subroutine
def _sweep(
    model: Quadratic, penalty: AnyPenalty, alpha: float, columns: IndexArray, work: _Work
) -> float:
    """Minimise over each column in turn, and return the worst violation."""
    worst = 0.0
    for j in columns:
        h, old, violation = work.curvatures[j], work.coef[j], 0.0
        if h > 0:
            w = proximal(penalty, j, alpha, h * old + correlation(model, work.state, j), h)
            if w != old:
                move(model, work.state, j, w - old)
                work.coef[j] = w
                violation = abs(w - old) * (h + alpha * penalty.l2[j]) / work.allowed[j]
        work.violations[j], worst = violation, max(worst, violation)
    return worst


@subroutine
def _focus(
    model: Quadratic,
    penalty: AnyPenalty,
    alpha: float,
    columns: IndexArray,
    work: _Work,
    level: float,
) -> None:
    """Sweep only the columns that violate by more than ``level``, if they are few.

    A handful of nearly equal columns can take thousands of sweeps, which this makes cheap.
    """
    hot = np.empty(len(columns), np.intp)
    count = cost = whole = 0
    for j in columns:
        whole += length(model, j) + _OVERHEAD
        if work.violations[j] > level:
            hot[count] = j
            count, cost = count + 1, cost + length(model, j) + _OVERHEAD
    if 0 < 30 * cost < whole:
        for _ in range(3 * whole // cost):
            if _sweep(model, penalty, alpha, hot[:count], work) <= level / 4:
                return


@subroutine
def _extrapolate(
    model: Quadratic,
    penalty: AnyPenalty,
    alpha: float,
    columns: IndexArray,
    iterates: FloatArray,
    coef: FloatArray,
    state: FloatArray,
) -> None:
    """Move to the mix of the iterates whose mix of steps is shortest, if that is better.

    This is the Anderson extrapolation of Bertrand and Massias (2021).
    """
    count = len(columns)
    steps, mix = np.empty((_MEMORY, count)), np.empty(_MEMORY)
    for a in range(_MEMORY):
        for k in range(count):
            steps[a, k] = iterates[a + 1, k] - iterates[a, k]
    system = np.empty((_MEMORY, _MEMORY))
    for a in range(_MEMORY):
        mix[a] = 1.0
        for b in range(a + 1):
            system[a, b] = system[b, a] = dot(steps[a], steps[b])
        system[a, a] *= 1 + 1e-12
    solve_small(system, mix, integer(_MEMORY))
    total = 0.0
    for a in range(_MEMORY):
        total += mix[a]
    if not math.isfinite(total) or total == 0:
        return

    trial, trial_state = np.empty(len(coef)), np.empty(len(state))
    for j in range(len(coef)):
        trial[j] = coef[j]
    change = 0.0
    for k in range(count):
        j, w = columns[k], coef[columns[k]]
        for a in range(_MEMORY):
            w += mix[a] / total * (iterates[a + 1, k] - coef[j])
        if w * coef[j] <= 0 and penalty.l1[j] > 0:
            w = 0.0
        trial[j] = min(max(w, penalty.lower[j]), penalty.upper[j])
        change += value(penalty, j, alpha, trial[j]) - value(penalty, j, alpha, coef[j])
    settle(model, trial_state, trial)
    if change + loss(model, trial_state, trial) - loss(model, state, coef) < 0:
        for j in range(len(coef)):
            coef[j] = trial[j]
        for i in range(len(state)):
            state[i] = trial_state[i]
