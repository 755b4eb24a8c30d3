"""From a table of probabilities or counts to distributions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tightfit.cli.output import note
from tightfit.cli.remarks import without_remarks
from tightfit.core.errors import InputError
from tightfit.features.totals import is_total, summed_share, without_totals

_OUTCOME_NAMES = ("outcome", "score", "value", "level", "result", "bin", "k", "x", "unnamed: 0")


def distributions(
    table: pd.DataFrame, outcome: str | None, hypotheses: Sequence[str]
) -> pd.DataFrame:
    """Return columns that total 1, indexed by the outcomes."""
    for name in (*hypotheses, *([] if outcome is None else [outcome])):
        if name not in table.columns:
            raise InputError(f"There is no column {name!r}. There are {', '.join(table.columns)}.")
    if table.empty:
        raise InputError("The table has no outcomes.")
    table = without_totals(table, note)
    if outcome is None:
        outcome = _outcome_column(table, hypotheses)
    names = list(hypotheses) or [
        name for name in without_remarks(table, outcome) if name != outcome
    ]
    if len(set(names) - {outcome}) < max(len(names), 2):
        raise InputError(
            "A detector needs at least two different columns of hypotheses beside the outcomes, "
            f"not {', '.join(names) or 'none'}."
        )
    labels = pd.RangeIndex(1, len(table) + 1, name="row") if outcome is None else table[outcome]
    masses = table[names].set_axis(pd.Index(labels))
    if masses.index.hasnans:
        raise InputError(f"The outcome of row {np.argmax(masses.index.isna()) + 1} is missing.")
    if masses.index.has_duplicates:
        repeated = masses.index[masses.index.duplicated()].tolist()[0]
        raise InputError(f"The outcome {repeated!r} has more than one row. Add them together.")
    for name in names:
        _check_masses(name, masses[name])
    masses = masses.astype(np.float64)
    for side in 0, -1:
        name, is_spare = masses.columns[side], not hypotheses and masses.shape[1] > 2
        if is_spare and is_total(name) and summed_share(masses.to_numpy().T, side) == 1:
            note(f"Dropped the column {name!r}, which totals the others.")
            masses = masses.drop(columns=name)
    totals = masses.sum()
    if scaled := [
        f"{name} ({total:.10g})" for name, total in totals.items() if abs(total - 1) > 1e-9
    ]:
        note(f"Divided by their totals: {', '.join(scaled)}.")
    return masses / totals


def _outcome_column(table: pd.DataFrame, hypotheses: Sequence[str]) -> str | None:
    """Return a column of text, or else the first column if it does not look like a distribution."""
    first = str(table.columns[0])
    for name in table.columns.drop(list(hypotheses)):
        # Some text in a later column of numbers is a mistyped count.
        numbers = pd.to_numeric(table[name], errors="coerce")
        if table[name].dtype.kind not in "fiu" and (name == first or numbers.isna().all()):
            return str(name)
    if first in hypotheses or table.shape[1] < 3:
        return first if first not in hypotheses and first.casefold() in _OUTCOME_NAMES else None
    steps = np.diff(table[first].to_numpy(np.float64))
    even = len(steps) > 1 and steps[0] != 0 and np.allclose(steps, steps[0], atol=0)
    is_one = np.abs(table.sum(numeric_only=True) - 1) < 0.01
    if first.casefold() in _OUTCOME_NAMES or (
        table[first].is_unique and not is_one.iloc[0] and (even or is_one.iloc[1:].all())
    ):
        note(f"{first!r} is taken for the outcomes. If it is not, list each --hypothesis.")
        return first
    if not hypotheses:
        note(f"{first!r} is taken for a hypothesis. If it holds the outcomes, say so by --outcome.")
    return None


def _check_masses(name: str, column: pd.Series) -> None:
    values = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (bad := ~((values >= 0) & (values < 1e300))).any():
        row = int(np.argmax(bad))
        cell = column.tolist()[row]
        raise InputError(
            f"{name!r} is {'missing' if pd.isna(cell) else repr(cell)} for the outcome "
            f"{column.index.tolist()[row]!r}. It needs a probability or a count, even if that is 0."
        )
    if not values.any():
        raise InputError(f"{name!r} is 0 for every outcome, so it is no distribution.")
