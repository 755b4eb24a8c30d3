"""Conjugate gradients, for systems too large to factor."""

from collections.abc import Callable

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule


def conjugate_gradient(
    product: Callable[[FloatArray], FloatArray],
    right: FloatArray,
    inverse: FloatArray,
    enough: Callable[[FloatArray, FloatArray], bool],
    most: int,
    stop: StoppingRule,
) -> tuple[FloatArray, int]:
    """Solve ``product(x) = right`` until ``enough(x, residual)``. Return x and the products made.

    ``inverse`` is the diagonal preconditioner. Where it is zero, x stays zero.
    """
    x, residual = np.zeros(len(right)), right.copy()
    direction = residual * inverse
    size, count = residual @ direction, 0
    while count < most and size > 0 and not (enough(x, residual) or stop.out_of_time()):
        image, count = product(direction), count + 1
        if not (curvature := direction @ image) > 0:
            break
        x += size / curvature * direction
        residual -= size / curvature * image
        scaled = residual * inverse
        size, before = residual @ scaled, size
        direction *= size / before
        direction += scaled
    return x, count
