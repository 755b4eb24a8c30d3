"""Cyclic coordinate descent with Anderson extrapolation, for supports too large to factor."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.matrix.quadratic import Quadratic, correlation, curvature, dot, loss, move, settle
from tightfit.regression.penalty import Penalty, proximal, value

import os
_MEMORY = int(os.environ.get("MEM", 8))  # Sweeps that one extrapolation combines.


@kernel
def descend(
    model: Quadratic,
    penalty: Penalty,
    alpha: float,
    allowed: FloatArray,
    coef: FloatArray,
    most_sweeps: int,
) -> tuple[int, bool]:
    """Improve ``coef`` until no column violates optimality by more than ``allowed``.

    Return the number of sweeps, and whether that was reached.
    """
    m = len(coef)
    state, curvatures = np.empty(len(model.origin)), np.empty(m)
    everything, moving = np.empty(m, np.intp), np.empty(m, np.intp)
    iterates = np.empty((_MEMORY + 1, m))
    for j in range(m):
        curvatures[j], everything[j] = curvature(model, j), j
    settle(model, state, coef)
    sweeps = 0
    while sweeps < most_sweeps:
        worst = _sweep(model, penalty, alpha, allowed, curvatures, everything, coef, state)
        sweeps += 1
        if worst <= 1:
            return sweeps, True
        count = 0
        for j in range(m):
            moving[count] = j
            count += coef[j] != 0
        # Columns that may still enter make more accuracy on the others pointless.
        columns, enough = moving[:count], max(1.0, worst / 30)
        while worst > enough and sweeps < most_sweeps:
            for slot in range(_MEMORY + 1):
                if slot > 0:
                    worst = _sweep(model, penalty, alpha, allowed, curvatures, columns, coef, state)
                    sweeps += 1
                    if worst <= enough:
                        break
                for k in range(count):
                    iterates[slot, k] = coef[columns[k]]
            else:
                _extrapolate(model, penalty, alpha, columns, iterates, coef, state)
    return sweeps, False


@subroutine
def _sweep(
    model: Quadratic,
    penalty: Penalty,
    alpha: float,
    allowed: FloatArray,
    curvatures: FloatArray,
    columns: IndexArray,
    coef: FloatArray,
    state: FloatArray,
) -> float:
    """Minimise over each column in turn. Return the worst violation, over what is allowed."""
    worst = 0.0
    for j in columns:
        h = curvatures[j]
        if h > 0:
            w = proximal(penalty, j, alpha, h * coef[j] + correlation(model, state, j), h)
            if w != coef[j]:
                move(model, state, j, w - coef[j])
                worst = max(worst, abs(w - coef[j]) * (h + alpha * penalty.l2[j]) / allowed[j])
                coef[j] = w
    return worst


@subroutine
def _extrapolate(
    model: Quadratic,
    penalty: Penalty,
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
    for a in range(_MEMORY):  # Gauss-Jordan; the system is positive definite.
        for b in range(_MEMORY):
            if b != a:
                ratio = system[b, a] / system[a, a]
                mix[b] -= ratio * mix[a]
                for c in range(_MEMORY):
                    system[b, c] -= ratio * system[a, c]
    total = 0.0
    for a in range(_MEMORY):
        mix[a] /= system[a, a]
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
        change += alpha * (value(penalty, j, trial[j]) - value(penalty, j, coef[j]))
    settle(model, trial_state, trial)
    if change + loss(model, trial_state, trial) - loss(model, state, coef) < 0:
        for j in range(len(coef)):
            coef[j] = trial[j]
        for i in range(len(state)):
            state[i] = trial_state[i]
