"""Anderson extrapolation: mix the last few steps of an iteration so that they nearly cancel."""

from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import subroutine
from tightfit.core.matrix.quadratic import dot

_MEMORY = 7


class History(NamedTuple):
    """The last steps and where they ended, in a ring, with the steps' inner products."""

    steps: FloatArray
    ends: FloatArray
    products: FloatArray
    taken: IndexArray

    @classmethod
    def empty(cls, length: int) -> Self:
        """Return a history without steps."""
        rings = np.empty((2, _MEMORY, length))
        return cls(rings[0], rings[1], np.empty((_MEMORY, _MEMORY)), np.zeros(1, np.intp))


@subroutine
def solve_small(system: FloatArray, right: FloatArray, size: int) -> None:
    """Overwrite ``right`` with the solution of a positive definite system, by Gauss-Jordan."""
    for a in range(size):
        for b in range(size):
            if b != a:
                ratio = system[b, a] / system[a, a]
                right[b] -= ratio * right[a]
                for c in range(size):
                    system[b, c] -= ratio * system[a, c]
    for a in range(size):
        right[a] /= system[a, a]


@subroutine
def extrapolate(history: History, start: FloatArray, end: FloatArray, out: FloatArray) -> bool:
    """Record a step, and set ``out`` to the best mix of the ends. Say whether there is one."""
    slot = history.taken[0] % _MEMORY
    history.taken[0] += 1
    size = min(history.taken[0], _MEMORY)
    for j in range(len(end)):
        history.steps[slot, j], history.ends[slot, j], out[j] = end[j] - start[j], end[j], end[j]
    system, mix = np.empty((size, size)), np.empty(size)
    for a in range(size):
        product = dot(history.steps[a], history.steps[slot])
        history.products[a, slot] = history.products[slot, a] = product
    for a in range(size):
        mix[a] = 1.0
        for b in range(size):
            system[a, b] = history.products[a, b]
        system[a, a] *= 1 + 1e-10
    solve_small(system, mix, size)
    total = 0.0
    for a in range(size):
        total += mix[a]
    if size < 2 or not 0 < total < np.inf:
        return False
    for a in range(size):
        share = mix[a] / total
        for j in range(len(end)):
            out[j] += share * (history.ends[a, j] - end[j])
    return True
