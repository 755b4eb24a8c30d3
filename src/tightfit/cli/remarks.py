"""Set aside columns of remarks, in a table whose other columns must all hold numbers."""

import pandas as pd

from tightfit.cli.output import note
from tightfit.core.wording import listed
from tightfit.features.cells import distinct_words


def without_remarks(table: pd.DataFrame, *kept: str | None) -> pd.DataFrame:
    """Drop the columns of words. One with a digit in it may hold mistyped numbers instead."""
    remarks = [name for name in table if name not in kept and _holds_words(table[name])]
    if remarks:
        note(f"Left out as text: {listed(remarks)}.")
    return table.drop(columns=remarks)


def _holds_words(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return False
    words = distinct_words(column)[1]
    return bool(words) and not any(map(str.isdigit, "".join(words)))
