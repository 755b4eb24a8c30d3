"""Half a sweep: improve each row's factors while those of the columns stand still.

Row i minimises, over its factors p and its effect b::

    sum_e loss(t_e - p . q_e - b - c_e) + (alpha |p|^2 + shrinkage b^2) / 2

The loss is ``u^2 / 2``. With a ``cap`` its slope is clipped to between 0 and ``cap sign(t_e)``,
which is the hinge loss as an augmented Lagrangian smooths it.
"""

from typing import NamedTuple

import numpy as np

from tightfit.completion.kernels import combine, dots, fetch_row, longest_row
from tightfit.core.arrays import AnyArray as Array
from tightfit.core.jit import integer, kernel, subroutine

_LINE_STEPS = 4


class Rule(NamedTuple):
    """The row problem's constants, and how far to solve it. An infinity switches a part off."""

    alpha: float
    shrinkage: float
    cap: float
    relaxation: float
    steps: int


@subroutine
def clipped(u: float, target: float, cap: float, zero: float) -> float:
    """Return the slope of the smoothed hinge loss at the residual u."""
    low, high = (zero, cap) if target > zero else (-cap, zero)
    u = u if u > low else low
    return u if u < high else high


@subroutine
def search_line(
    u: Array, s: Array, t: Array, start: int, n: int, cap: float, slope: float, curvature: float
) -> float:
    """Minimise the smoothed hinge of ``u - tau s``, plus ``slope tau + curvature tau^2 / 2``."""
    real = u.dtype.type
    low, high, tau, zero, initial = 0.0, np.inf, 0.0, real(0), 0.0
    for attempt in range(_LINE_STEPS):
        pull = bend = zero
        for e in range(n):
            moved = u[e] - real(tau) * s[e]
            w = clipped(moved, t[np.uintp(start + e)], real(cap), zero)
            pull += w * s[e]
            bend += s[e] * s[e] if w == moved else zero
        descent = pull - slope - tau * curvature
        if attempt == 0:
            initial = descent
        if initial <= 0 or abs(descent) <= 0.05 * initial:
            return tau
        low, high = (tau, high) if descent > 0 else (low, tau)
        tau += descent / (bend + curvature)
        if not low < tau < high:
            tau = (low + high) / 2
    return tau


@kernel
def improve_rows(
    starts: Array,
    columns: Array,
    targets: Array,
    P: Array,
    Q: Array,
    effects: Array,
    column_effects: Array,
    squares: Array,
    rule: Rule,
    first: int,
    last: int,
) -> tuple[float, float]:
    """Take preconditioned conjugate-gradient steps in each row, and over-relax their sum.

    ``squares`` holds the mean square of each column of Q. For the squared loss, return twice the
    rows' objective before the steps, and twice what the steps gained before over-relaxation.
    """
    real, k, size = P.dtype.type, P.shape[1], longest_row(starts, first, last)
    u, s, js = np.empty(size, P.dtype), np.empty(size, P.dtype), np.zeros(size, np.uint32)
    GRADIENT, DIRECTION, MOVE = integer(0), integer(1), integer(2)
    work, scaled = np.zeros((3, k), P.dtype), np.empty(k, P.dtype)
    alpha, cap, zero = real(rule.alpha), real(rule.cap), real(0)
    ridge = real(max(rule.alpha, 1e-30))
    hinge, shifts = rule.cap < np.inf, rule.shrinkage < np.inf
    objective = gain = 0.0
    for i in range(first, last):
        start, stop = starts[i], starts[i + 1]
        n, effect, loss, norm = stop - start, effects[i], zero, zero
        fetch_row(columns, start, n, js)
        dots(Q, js, n, P, i, u)
        if shifts:
            for e in range(n):
                u[e] += effect + column_effects[js[e]]
        for e in range(n):
            u[e] = targets[np.uintp(start + e)] - u[e]
            loss += u[e] * u[e]
        for c in range(k):
            work[DIRECTION, c] = work[MOVE, c] = zero
            norm += P[i, c] * P[i, c]
        objective += loss + alpha * norm
        shift = shift_direction = previous = 0.0
        for step in range(rule.steps):
            pull, curved = zero, n
            if hinge:
                for e in range(n):
                    s[e] = clipped(u[e], targets[np.uintp(start + e)], cap, zero)
                    curved -= s[e] != u[e]
            else:
                for e in range(n):
                    s[e] = u[e]
                    pull += u[e]
            for c in range(k):
                work[GRADIENT, c] = -alpha * (P[i, c] + work[MOVE, c])
            combine(Q, js, n, s, work, GRADIENT)
            length = zero
            for c in range(k):
                scaled[c] = work[GRADIENT, c] / (real(curved) * squares[c] + ridge)
                length += scaled[c] * work[GRADIENT, c]
            shift_gradient = pull - rule.shrinkage * (effect + shift) if shifts else 0.0
            shift_scaled = shift_gradient / (max(n, 1) + rule.shrinkage)
            descent = length + shift_gradient * shift_scaled
            if not descent > 1e-10 * previous:
                break
            beta, previous = real(descent / previous if step else 0.0), descent
            shift_direction = shift_scaled + beta * shift_direction
            slope = norm = zero
            for c in range(k):
                d = scaled[c] + beta * work[DIRECTION, c]
                work[DIRECTION, c] = d
                slope += d * (P[i, c] + work[MOVE, c])
                norm += d * d
            dots(Q, js, n, work, DIRECTION, s)
            if hinge:
                tau = search_line(u, s, targets, start, n, rule.cap, alpha * slope, alpha * norm)
            else:
                bend = alpha * norm
                for e in range(n):
                    s[e] += real(shift_direction)
                    bend += s[e] * s[e]
                tau = descent / (bend + (rule.shrinkage * shift_direction**2 if shifts else 0.0))
            if not tau < 1e30:  # The direction has underflowed.
                break
            gain += tau * descent
            shift += tau * shift_direction
            for c in range(k):
                work[MOVE, c] += real(tau) * work[DIRECTION, c]
            for e in range(n if step + 1 < rule.steps else 0):
                u[e] -= real(tau) * s[e]
        relaxation = real(rule.relaxation if n else 1.0)
        effects[i] += relaxation * shift
        for c in range(k):
            P[i, c] += relaxation * work[MOVE, c]
    return objective, gain
