"""The state of the block coordinate ascent, between its sweeps."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.linear_algebra import Compressed
from tightfit.graphical.problem import Problem
from tightfit.graphical.solver.column import make_room
from tightfit.graphical.solver.sweep import CRAMPED, INDEFINITE, Dual, make_work, sweep


class Ascent:
    """A dual matrix W, which is changed in place, and each column's last regression on the rest."""

    def __init__(
        self, problem: Problem, W: FloatArray, diagonal: FloatArray, columns: Compressed | None
    ) -> None:
        """Begin with a guess of the precision's diagonal, and perhaps of the regressions."""
        d = len(W)
        self.problem = problem
        scale, hard = W.diagonal() ** -0.5, np.zeros(d, bool)
        self.dual = Dual(W, scale, np.sqrt(diagonal), hard, np.zeros(d))
        self._columns = _empty(d, 0) if columns is None else columns
        self._work = make_work(d)
        starts = self._columns.starts
        self._lasso = make_room(d if d < 64 else min(d, 32 + 2 * int(np.diff(starts).max())))

    def sweep(self, accuracy: float, overshoot: float, stop: StoppingRule) -> float:
        """Update every column, or as many as time allows, and return their mean squared move.

        It is infinite if W turns out not to be positive definite.
        """
        (S, penalty), d = (self.problem.S, self.problem.penalty), len(self.problem.S)
        old, j = self._columns, 0
        new = _empty(d, min(d * d, 2 * int(old.starts[-1]) + 32 * d) + d)
        while j < d:
            room = self._lasso, self._work
            j, reason = sweep(S, penalty, self.dual, old, new, *room, accuracy, overshoot, j)
            if reason == INDEFINITE:
                return math.inf
            if reason == CRAMPED and new.starts[j] + d > len(new.values):
                new = Compressed(new.starts, np.tile(new.indices, 2), np.tile(new.values, 2))
            elif reason == CRAMPED:
                self._lasso = make_room(min(d, 3 * len(self._lasso.coef) // 2))
            if j < d and stop.out_of_time():
                break
        else:
            self._columns = new
        return float(self.dual.change.sum()) / d

    def precision(self) -> Compressed:
        """Return the symmetric matrix that the regressions imply."""
        d = len(self.dual.W)
        out = _empty(d, 2 * int(self._columns.starts[-1]) + d)
        _symmetrize(self._columns, self.dual.sharpness**2, out)
        end = out.starts[-1]
        return Compressed(out.starts, out.indices[:end].copy(), out.values[:end].copy())


def regressions(P: Compressed) -> tuple[FloatArray, Compressed]:
    """Return the diagonal of a precision matrix, and the regressions that it implies."""
    d = len(P.starts) - 1
    diagonal, columns = np.empty(d), _empty(d, len(P.values) - d)
    _divide_rows(P, diagonal, columns)
    return diagonal, columns


def _empty(d: int, room: int) -> Compressed:
    return Compressed(np.zeros(d + 1, np.intp), np.empty(room, np.intp), np.empty(room))


@kernel
def _symmetrize(columns: Compressed, diagonal: FloatArray, out: Compressed) -> None:
    """Average each entry's two estimates. The newer, from the later column, says if it is zero."""
    d = len(diagonal)
    lower, upper, spread = np.empty(d, np.intp), np.empty(d, np.intp), np.empty(d)
    for j in range(d):
        lower[j], upper[j], spread[j] = 0, 0, 0.0
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            if columns.indices[entry] < j and columns.values[entry] != 0:
                lower[j] += 1
                upper[columns.indices[entry]] += 1
    for j in range(d):  # The counts become the places where each row's two halves go on.
        middle = out.starts[j] + lower[j]
        out.starts[j + 1] = middle + 1 + upper[j]
        out.indices[middle], out.values[middle] = j, diagonal[j]
        lower[j], upper[j] = out.starts[j], middle + 1
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            i = columns.indices[entry]
            if i < j and columns.values[entry] != 0:
                out.indices[upper[i]] = j
                out.values[upper[i]] = -columns.values[entry] * diagonal[j]
                upper[i] += 1
    for j in range(d):
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            spread[columns.indices[entry]] = -columns.values[entry] * diagonal[j]
        for entry in range(lower[j] + 1, out.starts[j + 1]):
            i, newer = out.indices[entry], out.values[entry]
            value = (newer + (spread[i] if (spread[i] > 0) == (newer > 0) else 0.0)) / 2
            out.values[entry] = value
            out.indices[lower[i]], out.values[lower[i]] = j, value
            lower[i] += 1
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            spread[columns.indices[entry]] = 0.0


@kernel
def _divide_rows(P: Compressed, diagonal: FloatArray, out: Compressed) -> None:
    end = 0
    for j in range(len(diagonal)):
        for entry in range(P.starts[j], P.starts[j + 1]):
            if P.indices[entry] == j:
                diagonal[j] = P.values[entry]
            else:
                out.indices[end], out.values[end] = P.indices[entry], -P.values[entry]
                end += 1
        for entry in range(out.starts[j], end):
            out.values[entry] /= diagonal[j]
        out.starts[j + 1] = end
