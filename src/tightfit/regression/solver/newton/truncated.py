"""Newton steps by conjugate gradients, for working sets too large to factor."""

import copy
from collections.abc import Iterator
from typing import Self

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule
from tightfit.regression.penalties.base import AnyPenalty, downhill, kink
from tightfit.regression.solver.conjugate_gradient import conjugate_gradient
from tightfit.regression.solver.newton.restriction import Point, Restriction

_FORCING = 0.1  # The share of the gradient that a step may leave.
_ROUNDS = 4
_MOST_PRODUCTS = 500


class Truncated:
    """Proposes points inside the orthant that the current signs and gradient pick."""

    def __init__(self, part: Restriction, penalty: AnyPenalty, stop: StoppingRule) -> None:
        self._part, self._penalty, self._stop = part, penalty, stop
        self.passes = 0
        """The passes made for the current alpha."""

    def copy(self) -> Self:
        """Return a twin."""
        return copy.copy(self)

    def begin(self) -> None:
        """Turn to another alpha."""
        self.passes = 0

    def is_slower(self, violation: float, worth: float) -> bool:
        """Say whether to hand over to a method that costs ``worth`` passes."""
        return self.passes > 2 * worth

    def trials(self, here: Point, alpha: float, allowed: FloatArray) -> Iterator[FloatArray]:
        """Yield ever more cautious points, for as long as they are refused."""
        coef, penalty = here.coef, self._penalty
        pulls, low, high = _orthant(penalty, alpha, coef, here.correlations)
        hessian, diagonal = self._part.operator(coef)
        diagonal += 1e-9 * here.curvature + 1e-300
        ridge = alpha * penalty.l2
        if kinks := alpha * penalty.l1.max():  # More may be free than the rows can tell apart.
            ridge = ridge + diagonal * min(0.01 * np.abs(pulls).max() / kinks, 0.01)
        inverse = 1 / (ridge + diagonal)
        free = (pulls != 0) | ((low < coef) & (coef < high))
        goal = _FORCING**2 * (pulls**2 @ inverse)

        def product(vector: FloatArray) -> FloatArray:
            return hessian(vector) + ridge * vector

        # Variables that a step carries out of the orthant stop on its edge, and the rest adjust.
        step, right = np.zeros(len(coef)), pulls
        for _ in range(_ROUNDS):
            scales = inverse * free
            more, count = conjugate_gradient(
                product,
                right,
                scales,
                lambda _, r, scales=scales: bool(r**2 @ scales <= goal),  # type: ignore[misc]
                _MOST_PRODUCTS,
                self._stop,
            )
            self.passes += count + 2
            end = np.clip(wanted := coef + step + more, low, high)
            step = end - coef
            if not (blocked := end != wanted).any():
                break
            free &= ~blocked
            right = pulls - product(step)
        yield end
        if step @ pulls > 0:
            yield from (coef + length * step for length in (0.4, 0.1, 0.02))
        steepest = pulls / (diagonal + ridge)
        yield from (np.clip(coef + t * steepest, low, high) for t in 0.35 ** np.arange(40))


@kernel
def _orthant(
    penalty: AnyPenalty, alpha: float, coef: FloatArray, correlations: FloatArray
) -> FloatArray:
    """Return each variable's downhill slope, and the limits within which the penalty is smooth."""
    out = np.empty((3, len(coef)))
    for j in range(len(coef)):
        w, low, high = coef[j], penalty.lower[j], penalty.upper[j]
        pull = downhill(penalty, j, alpha, w, correlations[j])
        if alpha * kink(penalty, j, alpha, w) > 0:
            side = w if w != 0 else pull
            low, high = max(low, 0.0) if side >= 0 else low, min(high, 0.0) if side <= 0 else high
        out[0, j], out[1, j], out[2, j] = pull, low, high
    return out
