"""Choose the columns that the next solve may use, and gather its loss."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.quadratic import Gram, Quadratic
from tightfit.core.matrix.rows import Rows
from tightfit.regression.penalty import Penalty, gains
from tightfit.regression.problem import Problem

_SMALL = 50_000  # With so few values, choosing columns costs more than pricing them all.
_SPARE = 300
_MANY_ROWS = 1500
_BASELINE = 6  # Steps of a path over which the correlations' trend is measured.


def gram_pays(rows: Rows, n_alphas: int) -> bool:
    """Say whether the Gram matrix of all columns costs less than the passes that it saves."""
    if rows.is_sparse:
        affordable = rows.n_columns**2 <= max(rows.whole.n_values, _SMALL)
        return affordable and rows.n_columns <= min(rows.n_rows, 128 * n_alphas**0.5)
    return rows.n_columns <= min(rows.n_rows, 128 * n_alphas**0.5)


class Outlook(NamedTuple):
    """Every column's correlation with the residual at some alpha, measured or foreseen."""

    alpha: float
    correlations: FloatArray


class Subproblem(NamedTuple):
    """The loss and the penalty on some of the columns."""

    columns: IndexArray
    model: Quadratic
    penalty: Penalty


class WorkingSet:
    """The columns in use, and those most likely to be needed next."""

    def __init__(self, problem: Problem, start: Outlook) -> None:
        self._problem = problem
        data = self._data = problem.data
        self.latest = self._earlier = start
        self._missed: list[Outlook] = []
        self._breadth = 1.0
        self._gram = np.empty((0, 0))
        self._panel: Quadratic | None = None
        small = max(data.rows.whole.n_values, data.n_columns) <= _SMALL
        whole = data.has_gram or small or not problem.penalty.l1.any()
        self.columns = np.arange(data.n_columns if whole else 0)

    @property
    def is_whole(self) -> bool:
        """Whether every column is in the set, which then never changes."""
        return len(self.columns) == self._data.n_columns

    def choose(self, held: IndexArray, coef: FloatArray, alpha: float) -> Subproblem:
        """Keep ``held``, and add the columns likely to enter on the way down to ``alpha``."""
        if not self.is_whole:
            self._adopt(self._most_urgent(held, alpha))
        data, columns = self._data, self.columns
        penalty = self._problem.penalty.restricted(columns)
        if data.has_gram or len(self._gram):
            gram = data.gram if data.has_gram else self._gram
            # Anchoring at measured correlations refines away the Gram matrix's own rounding.
            origin = self.latest.correlations[columns] + gram @ coef[columns]
            return Subproblem(columns, Gram(gram, origin), penalty)
        if self._panel is None:
            block = data.rows.whole
            target = data.target(block, self._problem.loss.target)
            self._panel = block.panel(columns, data.scaling, target)
        return Subproblem(columns, self._panel, penalty)

    def learn(self, alphas: FloatArray, correlations: FloatArray, failed: list[int]) -> list[int]:
        """Take in a solved batch. Return those of its failures that no missed column explains."""
        back = len(alphas) - 1 - _BASELINE
        self._earlier = Outlook(alphas[back], correlations[back]) if back >= 0 else self.latest
        self.latest = Outlook(alphas[-1], correlations[-1])
        outlooks = {i: Outlook(alphas[i], correlations[i]) for i in failed}
        missed = [i for i in failed if self._misses(outlooks[i])]
        self._missed = [outlooks[i] for i in missed]
        self._breadth = self._breadth * 1.3 if missed else max(self._breadth * 0.9, 1.0)
        return [i for i in failed if i not in missed]

    def uncrowded_alpha(self) -> float:
        """Return the least alpha that few columns violate at the latest correlations."""
        kinks = self._problem.penalty.l1
        entering = np.abs(self.latest.correlations[kinks > 0]) / kinks[kinks > 0]
        rows = self._data.rows.n_rows
        few = min(len(self.columns) + _SPARE // (6 if rows >= _MANY_ROWS else 2), rows // 4)
        return float(np.partition(entering, -few - 1)[-few - 1]) if few < len(entering) else 0.0

    def _misses(self, outlook: Outlook) -> bool:
        urgency = self._urgency([outlook])
        urgency[self.columns] = -np.inf
        return bool(urgency.max() > 0)

    def _urgency(self, outlooks: list[Outlook]) -> FloatArray:
        urgency = np.full(self._data.n_columns, -np.inf)
        for alpha, correlations in outlooks:
            _raise_urgency(self._problem.penalty, alpha, correlations, urgency)
        return urgency

    def _most_urgent(self, held: IndexArray, alpha: float) -> IndexArray:
        (earlier, before), (later, now) = self._earlier, self.latest
        if alpha < later < earlier:  # Correlations are linear in alpha while the support holds.
            now = now + (now - before) * min((later - alpha) / (earlier - later), 4.0)
        urgency = self._urgency([Outlook(alpha, now)])
        # What is known to violate comes before what is only foreseen to.
        known = self._urgency([*self._missed, self.latest])
        urgency = np.where(known > 0, known + urgency.max(initial=0.0), np.maximum(urgency, known))
        urgency[held] = np.inf
        spare, due = _SPARE + 2 * len(held), int(np.count_nonzero(urgency > 0)) - len(held)
        if self._data.rows.is_sparse:  # Rare columns are cheap to hold, and many enter at once.
            spare = max(spare, min(2 * (due + len(held)), 10 * spare))
        elif self._data.rows.n_rows >= _MANY_ROWS:  # Columns are dear, and foresight is good.
            spare = min(spare, 20 + int(1.2 * due) + len(held) // 4)
        size = len(held) + int(self._breadth * spare)
        if size >= len(urgency):
            return np.arange(len(urgency))
        return np.sort(np.argpartition(urgency, -size)[-size:])

    def _adopt(self, chosen: IndexArray) -> None:
        """Hold the chosen columns in a panel or, for many rows, add them to the Gram matrix."""
        data, known = self._data, len(self._gram)
        if data.rows.is_sparse or data.rows.n_rows < min(
            data.n_columns, max(2 * len(chosen), _MANY_ROWS)
        ):
            self._renew_panel(chosen)
            return
        self._panel = None
        old = self.columns[:known]
        columns = np.concatenate([old, np.setdiff1d(chosen, old, assume_unique=True)])
        if len(columns) > known:
            gram = np.empty((len(columns),) * 2)
            gram[:known, :known] = self._gram
            gram[known:] = data.gram_of(columns, skip=known)
            gram[:known, known:] = gram[known:, :known].T
            self.columns, self._gram = columns, gram

    def _renew_panel(self, chosen: IndexArray) -> None:
        """Leave the columns that stay where they are in the panel, which saves reading them."""
        self._gram, data = np.empty((0, 0)), self._data
        if self._panel is not None and len(chosen) < data.n_columns:
            new, old = np.zeros(data.n_columns, bool), self.columns[: len(chosen)]
            new[chosen] = True
            vacant = np.ones(len(chosen), bool)
            vacant[: len(old)] = ~new[old]
            new[old] = False
            columns, places = np.resize(old, len(chosen)), vacant.nonzero()[0]
            columns[places] = new.nonzero()[0]
            self._panel = data.rows.whole.renew_panel(self._panel, places, columns, data.scaling)
            self.columns = chosen if self._panel is None else columns
        else:
            self.columns, self._panel = chosen, None


@kernel
def _raise_urgency(
    penalty: Penalty, alpha: float, correlations: FloatArray, urgency: FloatArray
) -> None:
    """Raise each urgency to the gain from leaving zero, per unit of alpha."""
    scale = 1 / alpha if alpha > 0 else 1.0
    for j in range(len(urgency)):
        up, down = gains(penalty, j, alpha, 0.0, correlations[j])
        urgency[j] = max(urgency[j], scale * max(up, down))
