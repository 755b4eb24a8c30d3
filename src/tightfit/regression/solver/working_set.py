"""Choose the variables that the next solve may use."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.regression.penalties.elastic_net import Penalty, gains
from tightfit.regression.problem import Problem
from tightfit.regression.solver.gathering import MANY_ROWS, SMALL

_SPARE = 300
_FEW_VARIABLES = 70
_BASELINE = 6  # Steps of a path over which the correlations' trend is measured.


class Outlook(NamedTuple):
    """Every variable's correlation with the residual at some alpha, measured or foreseen."""

    alpha: float
    correlations: FloatArray


class WorkingSet:
    """The variables in use, and those most likely to be needed next."""

    def __init__(self, problem: Problem, start: Outlook, whole: bool) -> None:
        self._problem, self._count = problem, len(start.correlations)
        data = self._data = problem.data
        self.latest = self._earlier = start
        self._missed: list[Outlook] = []
        self._breadth = 1.0
        # Beyond squared loss, every variable in the set adds to each Hessian.
        self._dear = len(problem.loss.intercepts) > 0
        if self._dear:
            whole |= self._count <= _FEW_VARIABLES
        else:
            whole |= data.has_gram or max(data.rows.n_values, self._count) <= SMALL
        self.variables = np.arange(self._count if whole or not problem.entry.l1.any() else 0)

    @property
    def is_whole(self) -> bool:
        """Whether every variable is in the set, which then never changes."""
        return len(self.variables) == self._count

    def choose(self, held: IndexArray, alpha: float) -> IndexArray:
        """Return ``held``, and the variables likely to enter on the way down to ``alpha``."""
        if self.is_whole:
            return self.variables
        (earlier, before), (later, now) = self._earlier, self.latest
        if alpha < later < earlier:  # Correlations are linear in alpha while the support holds.
            now = now + (now - before) * min((later - alpha) / (earlier - later), 4.0)
        urgency = self._urgency([Outlook(alpha, now)])
        # What is known to violate comes before what is only foreseen to.
        known = self._urgency([*self._missed, self.latest])
        urgency = np.where(known > 0, known + urgency.max(initial=0.0), np.maximum(urgency, known))
        urgency[held] = np.inf
        size = len(held) + int(self._breadth * self._spare(len(held), urgency))
        if size >= len(urgency):
            return np.arange(len(urgency))
        return np.sort(np.argpartition(urgency, -size)[-size:])

    def _spare(self, held: int, urgency: FloatArray) -> int:
        spare, due = _SPARE + 2 * held, int(np.count_nonzero(urgency > 0)) - held
        rows = self._data.rows
        if self._dear:
            return min(spare, 20 + int(0.75 * due) + held // 8)
        if not (rows.is_sparse or self._problem.penalty.is_convex):  # Jumps spoil the foresight.
            return min(_SPARE, 20 + int(0.9 * due) + held // 8)
        if rows.is_sparse:  # Rare columns are cheap, and many enter at once.
            return max(spare, min(2 * (due + held), 10 * spare))
        if rows.n_rows >= MANY_ROWS:  # Columns are dear, and foresight is good.
            return min(spare, 20 + int(1.2 * due) + held // 4)
        return spare

    def learn(
        self, variables: IndexArray, alphas: FloatArray, correlations: FloatArray, failed: list[int]
    ) -> list[int]:
        """Take in a batch solved on ``variables``. Return the failures that no other explains."""
        self.variables = variables
        if self.is_whole:
            self.latest = Outlook(alphas[-1], correlations[-1])
            return failed

        def outlook(i: int) -> Outlook:
            return Outlook(alphas[i], correlations[i].copy())  # A view would keep the batch alive.

        back = len(alphas) - 1 - _BASELINE
        self._earlier = outlook(back) if back >= 0 else self.latest
        self.latest = outlook(-1)
        missed = [i for i in failed if self._misses(Outlook(alphas[i], correlations[i]))]
        self._missed = [outlook(i) for i in missed]
        self._breadth = self._breadth * 1.3 if missed else max(self._breadth * 0.9, 1.0)
        return [i for i in failed if i not in missed]

    def uncrowded_alpha(self) -> float:
        """Return the least alpha that few variables violate at the latest correlations."""
        kinks = self._problem.entry.l1
        entering = np.abs(self.latest.correlations[kinks > 0]) / kinks[kinks > 0]
        rows = self._data.rows.n_rows
        few = min(len(self.variables) + _SPARE // (6 if rows >= MANY_ROWS else 2), rows // 4)
        return float(np.partition(entering, -few - 1)[-few - 1]) if few < len(entering) else 0.0

    def _misses(self, outlook: Outlook) -> bool:
        urgency = self._urgency([outlook])
        urgency[self.variables] = -np.inf
        return bool(urgency.max() > 0)

    def _urgency(self, outlooks: list[Outlook]) -> FloatArray:
        urgency = np.full(self._count, -np.inf)
        for alpha, correlations in outlooks:
            _raise_urgency(self._problem.entry, alpha, correlations, urgency)
        return urgency


@kernel
def _raise_urgency(
    penalty: Penalty, alpha: float, correlations: FloatArray, urgency: FloatArray
) -> None:
    """Raise each urgency to the gain from leaving zero, per unit of alpha."""
    scale = 1 / alpha if alpha > 0 else 1.0
    for j in range(len(urgency)):
        up, down = gains(penalty, j, alpha, 0.0, correlations[j])
        urgency[j] = max(urgency[j], scale * max(up, down))
