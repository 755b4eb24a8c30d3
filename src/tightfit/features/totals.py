"""Find the row of totals that a spreadsheet keeps above or below its data."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray

_TOTAL = re.compile(r"((grand|row|column) )?(totals?|sum|all):?", re.IGNORECASE)
_MENTION = re.compile("total|sum", re.IGNORECASE)
_FEWEST_UNNAMED = 6  # In a shorter table, a row may be the sum of the others by chance.


def is_total(cell: object) -> bool:
    """Say whether a cell or a name announces totals."""
    return isinstance(cell, str) and bool(_TOTAL.fullmatch(cell.strip()))


def summed_share(values: FloatArray, row: int) -> float:
    """Return the share of a row's numbers, other than 0, that are the sums of their columns."""
    given = np.isfinite(values[row]) & (values[row] != 0)
    own = values[row, given]
    with np.errstate(all="ignore"):
        others = np.nansum(values, axis=0)[given] - own
    return float(np.isclose(own, others, rtol=0.01, atol=0).mean()) if len(own) else 0.0


def without_totals(
    table: pd.DataFrame,
    on_note: Callable[[str], None],
    unnamed: bool = False,
    target: str | None = None,
) -> pd.DataFrame:
    """Drop a first or last row that is called a total, and mostly sums the others.

    With ``unnamed``, a row without text goes too if it sums them all. With a ``target``, that is
    the column which the row must sum.
    """
    numbers = (table if target is None else table[[target]]).select_dtypes("number")
    if any(isinstance(kind, pd.SparseDtype) for kind in numbers.dtypes):
        return table
    for row, place in (len(table) - 1, "last"), (0, "first"):
        if target is not None and not summed_share(_values(numbers), row):
            continue
        words = [cell for cell in table.iloc[row] if isinstance(cell, str)]
        if words:
            is_named = any(map(is_total if target is None else _MENTION.search, words))
            found = is_named and summed_share(_values(numbers), row) >= 0.5
        elif found := unnamed and len(table) >= _FEWEST_UNNAMED:
            values = _values(table.select_dtypes("number"))
            least = max(2, values.shape[1] / 2) if target is None else 1
            found = (np.abs(values[row]) > 0).sum() >= least and summed_share(values, row) == 1
        if found:
            on_note(f"Dropped the {place} row, which totals the others.")
            return table.drop(index=table.index[row])
    return table


def _values(numbers: pd.DataFrame) -> FloatArray:
    return np.asarray(numbers.to_numpy(np.float64, na_value=np.nan))
