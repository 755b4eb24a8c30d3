"""Limited-memory BFGS steps, for a ridge penalty on more variables than are worth a Hessian.

Each step costs one pass, which reads X once. A product for conjugate gradients would read it twice.
"""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.quadratic import dot
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.solver.newton.restriction import Point, Restriction

# The share of the loss's curvature in the first guess at the Hessian. On wide data the ridge term
# alone is the better guide (Hsia, Chiang and Lin, 2018).
_TRUST, _INTERCEPT_TRUST = 0.03, 0.1


class Secant:
    """Proposes points from the changes of the gradient over the last few steps."""

    def __init__(self, part: Restriction, penalty: Penalty) -> None:
        self._l2, m = penalty.l2, len(part.variables)
        self._moves = penalty.lower < penalty.upper
        self._trust = np.where(penalty.l2 > 0, _TRUST, _INTERCEPT_TRUST)
        self._memory = min(max(part.n_values // (3 * m), 5), 40)  # Its use costs about a pass.
        self.begin()

    def copy(self) -> Self:
        """Return a twin."""
        return copy.copy(self)

    def begin(self) -> None:
        """Turn to another alpha."""
        self.passes = 0
        """The passes made for the current alpha."""
        self._pairs, self._taken = np.empty((2, self._memory + 1, len(self._l2))), 0
        self._least = [math.inf]

    def is_slower(self, violation: float, worth: float) -> bool:
        """Say whether, at its recent pace, it needs more than ``worth`` passes to finish."""
        self._least.append(least := min(self._least[-1], violation))
        if (half := len(self._least) // 2) < 6:
            return False
        pace = math.log(self._least[-half - 1] / least) / half
        return math.log(least) > pace * worth or self.passes > 2 * worth

    def trials(self, here: Point, alpha: float, allowed: FloatArray) -> Iterator[FloatArray]:
        """Yield ever more cautious points, for as long as they are refused."""
        terms = self._l2, self._trust, self._moves, alpha, max(here.curvature, 1e-200)
        step, slope, self._taken = _direction(
            self._pairs, self._taken, *terms, here.coef, here.correlations
        )
        # No step can gain more than the whole loss, which curbs one that has no scale yet.
        length = min(1.0, here.loss / slope) if slope > 0 and self._taken == 1 else 1.0
        for _ in range(40):
            self.passes += 1
            yield here.coef + (step if length == 1 else length * step)
            length *= 0.3


@kernel
def _direction(
    pairs: FloatArray,
    taken: int,
    l2: FloatArray,
    trust: FloatArray,
    moves: BoolArray,
    alpha: float,
    curvature: float,
    coef: FloatArray,
    correlations: FloatArray,
) -> tuple[FloatArray, float, int]:
    """Return a step, the objective's slope along it, and the new count of points.

    ``pairs`` is a ring of steps and their changes of the gradient. Its newest place holds the last
    point and its downhill gradient, from which the next pair is made.
    """
    m, size = len(coef), pairs.shape[1]
    steps, changes, out, guide = pairs[0], pairs[1], np.empty(m), np.empty(m)
    for j in range(m):
        out[j] = (correlations[j] - alpha * l2[j] * coef[j]) * moves[j]
        guide[j] = 1 / (alpha * l2[j] + curvature * trust[j])
    gain = 1.0
    if taken:
        s, y, bend, length = steps[(taken - 1) % size], changes[(taken - 1) % size], 0.0, 0.0
        for j in range(m):
            s[j], y[j] = coef[j] - s[j], y[j] - out[j]
            bend, length = bend + s[j] * y[j], length + guide[j] * y[j] * y[j]
        gain, taken = (bend / length, taken) if bend > 0 else (1.0, 0)
    pulls, count = changes[taken % size], min(taken, size - 1)
    for j in range(m):
        steps[taken % size, j], pulls[j] = coef[j], out[j]
    shares, bends = np.empty(count), np.empty(count)
    for k in range(count):
        s, y = steps[(taken - 1 - k) % size], changes[(taken - 1 - k) % size]
        bends[k] = dot(s, y)
        share = shares[k] = dot(s, out) / bends[k]
        for j in range(m):
            out[j] -= share * y[j]
    for j in range(m):
        out[j] *= gain * guide[j]
    for k in range(count - 1, -1, -1):
        s, y = steps[(taken - 1 - k) % size], changes[(taken - 1 - k) % size]
        share = shares[k] - dot(y, out) / bends[k]
        for j in range(m):
            out[j] += share * s[j]
    return out, dot(out, pulls), taken + 1
