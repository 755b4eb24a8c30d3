"""Newton's method for a convex loss of each residual, of which only values are known.

Take the loss f at ``r - h``, r and ``r + h``. By convexity, for any slope u between the two
secants, ``f(t) - u t`` is least inside that interval, and there it falls short of its value at r
by no more than h times u's distance from the farther secant. So multipliers between the secants
that balance the columns prove a bound, and a Newton step shorter than ``h / 2`` gives such ones.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.piecewise import normal
from tightfit.core.piecewise.program import Answer, typical_size
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.density import Losses

_MOST_STEPS = 40
_NARROWING = 40  # After each proof, h shrinks by this factor.


class _Secants(NamedTuple):
    """Each row's loss, its h, the slopes on its two sides, and their rounding."""

    loss: FloatArray
    h: FloatArray
    left: FloatArray
    right: FloatArray
    error: FloatArray


def rounds(
    losses: Losses,
    A: Any,
    y: FloatArray,
    weights: FloatArray,
    theta: FloatArray,
    stop: StoppingRule,
) -> Iterator[Answer]:
    """Yield answers with ever tighter bounds. They may end early, or not come at all."""
    r = y - A @ theta
    h = typical_size(r) / 4
    at = _secants(losses, r, h)
    for _ in range(_MOST_STEPS):
        if not np.isfinite(at.error).all() or stop.out_of_time():
            return
        slopes = (at.left + at.right) / 2
        curvatures = np.maximum(at.right - at.left - at.error, 0.0) / at.h
        change = normal.solver(A, weights * curvatures, by_qr=False)((weights * slopes) @ A)
        fall = A @ change
        u = slopes - curvatures * fall
        if (curvatures * (np.abs(fall) - at.h / 2) <= 0).all() and normal.is_balanced(
            weights * u, A
        ):
            shortfall = at.h * np.maximum(at.right - u, u - at.left)
            unit = typical_size(r)
            bound = weights @ (at.loss - shortfall - at.error * (at.h + unit))
            yield Answer(theta, np.empty(0), float(bound))
            if (h := min(h, unit) / _NARROWING) < 1e-8 * unit:
                return
            theta, r = theta + change, r - fall
            at = _secants(losses, r, h)
            continue
        # Where most rows are on straight parts of the loss, the step is far too long.
        pull, length = (weights * slopes) @ fall, min(1.0, 4 * np.abs(r).max() / np.abs(fall).max())
        for _ in range(30):
            at = _secants(losses, r - length * fall, h)
            push = -(weights * (at.left + at.right)) @ fall / 2
            if push <= pull / 2:
                break
            length *= max(0.1, pull / (pull + push))
        else:
            return
        theta, r = theta + length * change, r - length * fall


def _secants(losses: Losses, r: FloatArray, h: float) -> _Secants:
    # An outlier's loss is rounded coarsely, which a wider interval makes up for.
    widths = np.maximum(h, 1e-5 * np.abs(r))
    low, high = r - widths, r + widths
    below, loss, above = losses(low), losses(r), losses(high)
    error = 8 * EPSILON * (np.abs(below) + np.abs(above) + np.abs(loss).min()) / widths
    return _Secants(loss, widths, (loss - below) / (r - low), (above - loss) / (high - r), error)
