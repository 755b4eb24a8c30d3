"""How far each row and each column lies above the mean, shrunk towards zero."""

from dataclasses import dataclass

import numpy as np

from tightfit.completion.entries import Entries
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray

_SHRINKAGES = 2.0 ** np.arange(-6, 14.1, 0.25)
_CHOOSING_PASSES = 3
_MOST_PASSES = 500


@dataclass(frozen=True)
class Effects:
    """The rows' effects b and the columns' c, which cost ``(s_0 |b|^2 + s_1 |c|^2) / 2``."""

    rows: FloatArray
    columns: FloatArray
    shrinkage: tuple[float, float]

    def penalty(self) -> float:
        """Return the cost."""
        b, c = self.rows, self.columns
        return float(self.shrinkage[0] * (b @ b) + self.shrinkage[1] * (c @ c)) / 2

    def take_from(self, entries: Entries) -> None:
        """Subtract the effects from the entries, in place."""
        for first, last, part in entries.chunks():
            entries.values[part] -= self.rows[first:last].repeat(entries.counts[first:last])
            entries.values[part] -= self.columns[entries.columns[part]]


def fit_effects(entries: Entries, shrinkage: tuple[float, float] | None, tol: float) -> Effects:
    """Minimise half the squared error plus the effects' cost, until no effect moves by ``tol``.

    Without a shrinkage, each side takes the one that best predicts entries left out one at a time.
    """
    (m, n), counts = entries.shape, (entries.counts, entries.column_counts())
    effects, chosen = [np.zeros(m), np.zeros(n)], list(shrinkage or (0.0, 0.0))
    choosing = 0 if shrinkage else _CHOOSING_PASSES
    for number in range(1, _MOST_PASSES):
        before = effects[1]
        for side, sum_up in enumerate((entries.row_sums, entries.column_sums)):
            sums = sum_up(effects[1 - side])
            if number <= choosing:
                chosen[side] = _best_shrinkage(counts[side], sums)
            effects[side] = sums[:, 0] / (counts[side] + chosen[side])
        level(effects[0], effects[1], (chosen[0], chosen[1]))
        if number >= choosing and np.abs(effects[1] - before).max() <= tol:
            break
    return Effects(effects[0], effects[1], (chosen[0], chosen[1]))


def level(rows: AnyArray, columns: AnyArray, shrinkage: tuple[float, float]) -> None:
    """Move a constant from one side to the other, which alternating steps would do only slowly."""
    pull = shrinkage[1] * columns.sum(dtype=float) - shrinkage[0] * rows.sum(dtype=float)
    shift = pull / (shrinkage[0] * len(rows) + shrinkage[1] * len(columns))
    rows += shift
    columns -= shift


def _best_shrinkage(counts: IndexArray, sums: FloatArray) -> float:
    """Minimise the leave-one-out error, which depends only on each row's count and two sums."""
    n = np.flatnonzero(np.bincount(counts))
    n = n[n > 1]
    if not len(n):
        return 1.0
    squared_totals = np.bincount(counts, sums[:, 0] ** 2)[n]
    squares = np.bincount(counts, sums[:, 1])[n]
    # Without the entry v, a row's effect is a (total - v).
    a = 1 / (n - 1 + _SHRINKAGES[:, None])
    errors = (1 + a) ** 2 @ squares + (a * (a * (n - 2) - 2)) @ squared_totals
    return float(_SHRINKAGES[np.argmin(errors)])
