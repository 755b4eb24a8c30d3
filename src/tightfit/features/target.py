"""Split a table into its target and the columns that explain it."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.features.table import (
    EncodedTable,
    counted,
    encode,
    listed,
    refuse_infinities,
    refuse_stray_words,
)


@dataclass(frozen=True)
class Supervised:
    """The rows that have a target."""

    target: str
    y: FloatArray
    table: EncodedTable
    notes: list[str]


def find_column(frame: pd.DataFrame, wanted: str) -> str:
    """Return the column of that name, whatever its letter case and spacing."""
    names = list(frame.columns)
    if wanted in names:
        return wanted
    key = " ".join(wanted.split()).casefold()
    if len(alike := [name for name in names if name.casefold() == key]) == 1:
        return str(alike[0])
    close = alike or difflib.get_close_matches(wanted, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names, 20)}."
    raise InputError(f"There is no column {wanted!r}. {hint}")


def _ends_in_total(frame: pd.DataFrame, target: str) -> bool:
    """Say whether the last row sums the target, and is called a total or sums the rest too."""
    if len(frame) < 5 or frame[target].dtype.kind not in "fiu":
        return False

    def sums(name: str) -> bool:
        last = frame[name].iloc[-1]
        return bool(last != 0 and np.isclose(last, frame[name].iloc[:-1].sum(), rtol=1e-3, atol=0))

    if not sums(target):
        return False
    cells = frame.iloc[-1].dropna()
    words = [cell.casefold() for cell in cells if isinstance(cell, str)]
    if words:
        return any("total" in word or "sum" in word for word in words)
    return all(sums(name) for name in cells.index)


def split_table(frame: pd.DataFrame, target: str, drop: Sequence[str]) -> Supervised:
    """Drop the rows without a target, which must be numeric, and encode the other columns."""
    target = find_column(frame, target)
    dropped = {find_column(frame, name) for name in drop}
    if target in dropped:
        raise InputError(f"{target!r} is the target, so it cannot be dropped.")
    notes = []
    if _ends_in_total(frame, target):
        notes.append("Dropped the last row, which totals the others.")
        frame = frame.iloc[:-1]
    known = frame[target].notna()
    if not known.all():
        notes.append(f"Dropped {counted(int((~known).sum()), 'row')} without a target.")
        frame = frame[known]
    if len(frame) < 2:
        raise InputError(
            f"A fit needs at least 2 rows with a target, but {target!r} has {len(frame)}."
        )
    if frame[target].dtype.kind not in "fiub":
        refuse_stray_words(frame[target])
        raise InputError(
            f"The target {target!r} holds text, which means classes. tightfit fits numeric targets."
        )
    y = frame[target].to_numpy(np.float64)
    refuse_infinities(frame[[target]], y[:, None])
    table = encode(frame.drop(columns=[target, *dropped]))
    return Supervised(target, y, table, notes + table.notes)
