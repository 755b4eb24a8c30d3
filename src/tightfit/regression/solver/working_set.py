"""Choose the columns that the next solve may use, and gather its loss."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.quadratic import Gram, Quadratic
from tightfit.core.matrix.rows import Rows
from tightfit.regression.penalty import Penalty, gains
from tightfit.regression.problem import Problem

import os
_SMALL = 50_000  # With so few values, choosing columns costs more than pricing them all.
A = float(os.environ.get("A", 200)); B = float(os.environ.get("B", 3))


def gram_pays(rows: Rows, n_alphas: int) -> bool:
    """Say whether the Gram matrix of all columns costs less than the passes that it saves."""
    if rows.is_sparse:
        affordable = rows.n_columns**2 <= max(rows.whole.n_values, _SMALL)
        return affordable and rows.n_columns <= min(rows.n_rows, 200 * n_alphas**0.5)
    return rows.n_columns <= min(rows.n_rows, 250 * n_alphas**0.5)


class WorkingSet:
    """The columns in use, and those most likely to be needed next."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        data = self._data = problem.data
        self._gram = np.empty((0, 0))
        self._panel: Quadratic | None = None
        self._breadth = 1.0
        small = data.rows.whole.n_values <= _SMALL and data.n_columns <= _SMALL
        whole = data.has_gram or small or not problem.penalty.l1.any()
        self.columns = np.arange(data.n_columns if whole else 0)

    @property
    def is_whole(self) -> bool:
        """Whether every column is in the set, which then never changes."""
        return len(self.columns) == self._data.n_columns

    def widen(self, missed: bool) -> None:
        """Take more spare columns after a set that missed one, and slowly fewer otherwise."""
        self._breadth = self._breadth * 1.4 if missed else max(self._breadth * 0.9, 1.0)

    def misses(self, alpha: float, correlations: FloatArray) -> bool:
        """Say whether a column outside the set would improve the objective."""
        if self.is_whole:
            return False
        urgency = np.full(len(correlations), -np.inf)
        _raise_urgency(self._problem.penalty, alpha, correlations, urgency)
        urgency[self.columns] = -np.inf
        return bool(urgency.max() > 0)

    def choose(self, held: IndexArray, outlook: list[tuple[float, FloatArray]]) -> None:
        """Keep ``held``, and add the columns nearest their kinks at any alpha of the outlook."""
        if self.is_whole:
            return
        data, p = self._data, self._data.n_columns
        urgency = np.full(p, -np.inf)
        for alpha, correlations in outlook:
            _raise_urgency(self._problem.penalty, alpha, correlations, urgency)
        urgency[held] = np.inf
        size = len(held) + int(self._breadth * (A + B * len(held)))
        chosen = np.arange(p) if size >= p else np.argpartition(urgency, -size)[-size:]
        chosen.sort()
        by_gram = not data.rows.is_sparse and data.rows.n_rows >= min(p, max(2 * size, 2000))
        if not by_gram:
            self.columns, self._gram, self._panel = chosen, np.empty((0, 0)), None
        elif len(grown := self._grown(chosen)) > p / 2:
            data.compute_gram()
            self.columns, self._gram = np.arange(p), np.empty((0, 0))
        else:
            self._extend_gram(grown)

    def _grown(self, chosen: IndexArray) -> IndexArray:
        known = self.columns[: len(self._gram)]
        return np.concatenate([known, np.setdiff1d(chosen, known, assume_unique=True)])

    def _extend_gram(self, columns: IndexArray) -> None:
        known = len(self._gram)
        if len(columns) > known:
            gram = np.empty((len(columns),) * 2)
            gram[:known, :known] = self._gram
            gram[known:] = self._data.gram_of(columns, skip=known)
            gram[:known, known:] = gram[known:, :known].T
            self.columns, self._gram = columns, gram

    def model(self, coef: FloatArray, correlations: FloatArray) -> Quadratic:
        """Return the loss on the set, given every column's correlation at ``coef``."""
        data, columns = self._data, self.columns
        if data.has_gram or len(self._gram):
            gram = data.gram if data.has_gram else self._gram
            # Anchoring at measured correlations refines away the Gram matrix's own rounding.
            return Gram(gram, correlations[columns] + gram @ coef[columns])
        if self._panel is None:
            self._panel = data.panel(columns, self._problem.loss.target)
        return self._panel


@kernel
def _raise_urgency(
    penalty: Penalty, alpha: float, correlations: FloatArray, urgency: FloatArray
) -> None:
    """Raise each urgency to the gain from leaving zero, per unit of alpha."""
    scale = 1 / alpha if alpha > 0 else 1.0
    for j in range(len(urgency)):
        up, down = gains(penalty, j, alpha, 0.0, correlations[j])
        urgency[j] = max(urgency[j], scale * max(up, down))
