"""Find the row of totals that a spreadsheet keeps above or below its data."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray

_TOTAL = re.compile(r"((grand|row|column) )?(totals?|sum|all):?", re.IGNORECASE)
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
    table: pd.DataFrame, on_note: Callable[[str], None], unnamed: bool = False
) -> pd.DataFrame:
    """Drop a first or last row that is called a total, and mostly sums the others.

    With ``unnamed``, a row without text goes too if it sums them all.
    """
    numbers = table.select_dtypes("number")
    if any(isinstance(kind, pd.SparseDtype) for kind in numbers.dtypes):
        return table
    for row, place in (len(table) - 1, "last"), (0, "first"):
        words = [cell for cell in table.iloc[row] if isinstance(cell, str)]
        bare = unnamed and not words and len(table) >= _FEWEST_UNNAMED
        if bare or any(map(is_total, words)):
            values = numbers.to_numpy(np.float64, na_value=np.nan)
            is_full = not bare or (np.abs(values[row]) > 0).sum() >= max(2, values.shape[1] / 2)
            if is_full and summed_share(values, row) >= (1 if bare else 0.5):
                on_note(f"Dropped the {place} row, which totals the others.")
                return table.drop(index=table.index[row])
    return table
