"""Raise the dual objective of a kernel machine by blocks, on ever fewer rows."""

import itertools

import numpy as np

from tightfit.core.arrays import IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.svm import hinge
from tightfit.svm.dual import choosing
from tightfit.svm.dual.block import Block, Part
from tightfit.svm.dual.coarse import held_block
from tightfit.svm.dual.problem import Problem

_FINEST = 1e-13
_FEWEST, _MOST = 256, 640  # A block takes so many violators, and up to as many free rows.
_FEWEST_SHRUNK = 1000  # A smaller block that is at hand is kept whole.
_MOST_HELD = 2000  # Rows that are mostly free become one block, of at most 32 MB.


class Descent:
    """Goes on until the relative gap seems to be ``aim``."""

    def __init__(self, problem: Problem, stop: StoppingRule, aim: float, part: Part) -> None:
        self.gram, self.stop, self.aim = problem.gram, stop, aim
        self.value = float(part.coef @ (problem.signs + part.residuals)) / 2

    def run(self, rows: IndexArray, part: Part, K: Block | None = None) -> None:
        """Descend on these rows. Those far from changing are set aside, and updated at the end.

        If their block K is at hand, the first turn takes them all.
        """
        size = len(rows)
        active, entered = np.empty(size, bool), np.zeros(size)
        for turn in itertools.count(1.0):
            violation, gap, n_free, n_active = choosing.survey(*part, active)
            wanted, before = self.aim * self.value, self.value
            if gap <= wanted or violation <= _FINEST:
                return
            fewest = hinge.SMALL if K is None else _FEWEST_SHRUNK if turn > 1 else size
            if n_active < 0.7 * size and size > fewest:
                chosen, K = active.nonzero()[0], None
                self.run(rows[chosen], inner := part.take(chosen))
                self._merge(rows, part, chosen, inner)
                return
            if K is not None or size <= max(2 * _FEWEST, min(2.5 * n_free, _MOST_HELD)):
                K = K or held_block(self.gram, rows, n_free)
                share = min(max(wanted / gap, 0.01), 0.5) if self.aim else 0.0
                self._improve(K, part, share * violation)
            else:
                count = min(max(n_free // 3, _FEWEST), _MOST)
                chosen = choosing.working_set(*part, entered, turn, count, count * 3 // 4)
                few, inner = rows[chosen], part.take(chosen)
                self._improve(Block(self.gram.block(few, few)), inner, violation / 4)
                self._merge(rows, part, chosen, inner)
            if self.value - before <= 1e-15 * abs(self.value) or self.stop.out_of_time():
                return

    def _improve(self, K: Block, part: Part, accuracy: float) -> None:
        coef, residuals = part.coef.copy(), part.residuals.copy()
        K.solve(part, max(accuracy, _FINEST), self.stop)
        self.value += float((part.coef - coef) @ (part.residuals + residuals)) / 2

    def _merge(self, rows: IndexArray, part: Part, chosen: IndexArray, inner: Part) -> None:
        """Take over the result on some rows, and update the residuals of the others."""
        others, waiting, moved, changes = choosing.absorb(*part[:2], rows, chosen, *inner[:2])
        part.residuals[others] -= self.gram.times(waiting, moved, changes)
