"""Gather the squared loss on a working set, as a Gram matrix or a copy of the columns."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix.quadratic import Gram, Quadratic
from tightfit.core.matrix.rows import Rows
from tightfit.regression.losses.gaussian import Gaussian

SMALL = 50_000  # With so few values, choosing columns costs more than pricing them all.
MANY_ROWS = 1500
_WIDEST_PARTITIONED = 1000  # Each fold of each partition returns a Gram matrix.
_STALE = 100


def gram_pays(rows: Rows, n_alphas: int) -> bool:
    """Say whether the Gram matrix of all columns costs less than the passes that it saves."""
    if rows.is_partitioned:
        return rows.n_columns <= _WIDEST_PARTITIONED
    affordable = not rows.is_sparse or rows.n_columns**2 <= max(rows.n_values, SMALL)
    return affordable and rows.n_columns <= min(rows.n_rows, 128 * max(n_alphas**0.5, 2))


class Gatherer:
    """Keeps what it has gathered, so that the next working set costs only its new columns."""

    def __init__(self, loss: Gaussian, many_rows: int = MANY_ROWS) -> None:
        self._many_rows = many_rows
        self._data, self._target = loss.data, loss.target
        self._gram = np.empty((0, 0))
        self._panel: Quadratic | None = None
        self.columns = np.arange(0)
        """The columns of the latest model, in its order. They may be more than were chosen."""

    def model(self, chosen: IndexArray, coef: FloatArray, correlations: FloatArray) -> Quadratic:
        """Return the loss on the chosen columns, given all correlations at ``coef``."""
        data = self._data
        if len(self.columns) < data.n_columns:
            at_once = data.has_gram or not data.rows.is_partitioned
            if at_once and len(chosen) == data.n_columns and not len(self.columns):
                self.columns = chosen
            else:
                self._adopt(chosen)
        columns = self.columns
        if data.has_gram or len(self._gram):
            gram = data.gram if data.has_gram else self._gram
            # Anchoring at measured correlations refines away the Gram matrix's own rounding.
            return Gram(gram, correlations[columns] + gram @ coef[columns])
        if self._panel is None:
            block = data.rows.whole
            self._panel = block.panel(columns, data.scaling, data.target(block, self._target))
        return self._panel

    def _adopt(self, chosen: IndexArray) -> None:
        """Hold the chosen columns in a panel or, for many rows, add them to the Gram matrix."""
        data, known = self._data, len(self._gram)
        few = data.rows.n_rows < min(
            data.n_columns, max(len(chosen) * (2 if self._many_rows else 1), self._many_rows)
        )
        if (few or data.rows.is_sparse) and not data.rows.is_partitioned:
            self._renew_panel(chosen)
            return
        self._panel = None
        old = self.columns[:known]
        if not self._many_rows and len(kept := np.isin(old, chosen).nonzero()[0]) < known - _STALE:
            # Descent reads a whole row for each move, so columns left behind slow it.
            self._gram = self._gram.take(kept, axis=0).take(kept, axis=1)
            self.columns, old, known = old[kept], old[kept], len(kept)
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
