"""Turn a table of numbers, categories and missing cells into a matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError

MISSING_LEVEL = "(missing)"
_DENSE_INDICATORS = 20_000_000  # Beyond this many cells the indicators are kept sparse.


@dataclass(frozen=True)
class EncodedTable:
    """The numeric columns, with NaN for missing cells, and then the categories' indicators."""

    names: list[str]
    numbers: FloatArray
    indicators: Any
    notes: list[str]
    """What was left out, filled or encoded, in sentences."""

    @property
    def has_gaps(self) -> bool:
        """Whether the matrix depends on which rows fill it."""
        return bool(np.isnan(self.numbers).any())

    def matrix(self, train: IndexArray | slice = slice(None)) -> Any:
        """Return every row, with each missing number set to its median over the rows ``train``."""
        numbers, gaps = self.numbers, np.isnan(self.numbers)
        if gaps.any():
            numbers = numbers.copy()
            for j in np.flatnonzero(gaps.any(axis=0)):
                known = self.numbers[train, j][~gaps[train, j]]
                numbers[gaps[:, j], j] = np.median(known) if len(known) else 0.0
        if not self.indicators.shape[1]:
            return numbers
        if np.prod(self.indicators.shape) > _DENSE_INDICATORS:
            return sparse.hstack([sparse.csc_array(numbers), self.indicators], format="csc")
        return np.hstack([numbers, self.indicators.toarray()])

    def deviations(self) -> FloatArray:
        """Return the standard deviation of each column of the matrix, over the known cells."""
        shares = self.indicators.sum(axis=0) / self.indicators.shape[0]
        return np.concatenate([np.nanstd(self.numbers, axis=0), np.sqrt(shares * (1 - shares))])


def encode(frame: pd.DataFrame, drop_first: bool = False) -> EncodedTable:
    """Encode the columns that can help a model, and note each that cannot.

    ``drop_first`` leaves out each category's first level, as the reference for the others.
    """
    numeric = np.array([kind.kind in "fiub" for kind in frame.dtypes], bool)
    left_out: dict[str, list[str]] = {"empty": [], "constant": [], "identifiers": []}
    names, numbers = _numbers(frame.loc[:, numeric], left_out)
    notes = []
    if (gaps := np.isnan(numbers).sum(axis=0)).any():
        where = listed([names[j] for j in gaps.nonzero()[0]])
        notes.append(f"Filled {counted(gaps.sum(), 'missing number')} with the median, in {where}.")
    blocks, encoded, unknown = [sparse.csc_array((len(frame), 0))], [], 0
    for name in frame.columns[~numeric]:
        refuse_stray_words(frame[name])
        codes, levels = _levels(frame[name])
        known = int(frame[name].count())
        distinct = len(levels) - (known < len(frame))
        if len(levels) == 1:
            left_out["constant" if known else "empty"].append(name)
        elif distinct > 2 and (distinct == known or distinct > max(known / 2, 20)):
            left_out["identifiers"].append(name)
        else:
            # The second of two indicators would repeat the first.
            first = int(drop_first or len(levels) == 2)
            ones = sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
            blocks.append(ones[:, first:])
            names += [f"{name}={level}" for level in levels[first:]]
            encoded.append(name)
            unknown += len(frame) - known
    indicators = sparse.hstack(blocks, format="csc")
    if encoded:
        notes.append(f"Encoded {listed(encoded)} as {counted(indicators.shape[1], 'indicator')}.")
    if unknown:
        notes.append(f"Gave {counted(unknown, 'missing category cell')} a level of their own.")
    for why, columns in left_out.items():
        if columns:
            notes.append(f"Left out {counted(len(columns), 'column')} as {why}: {listed(columns)}.")
    if not names:
        raise InputError(" ".join(["No column is left to fit with.", *notes]))
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"Encoding gives two columns named {twice!r}. Rename one.")
    return EncodedTable(names, numbers, indicators, notes)


def _numbers(frame: pd.DataFrame, left_out: dict[str, list[str]]) -> tuple[list[str], FloatArray]:
    values, names = frame.to_numpy(np.float64), frame.columns
    refuse_infinities(frame, values)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    reasons = {
        "empty": np.isnan(low),
        "constant": low == high,
        "identifiers": np.zeros(len(low), bool),
    }
    if len(names) and names[0] == "Unnamed: 0":  # Row numbers, as R and pandas write them.
        reasons["identifiers"][0] = frame.iloc[:, 0].is_unique and (values[:, 0] % 1 == 0).all()
    for why, mask in reasons.items():
        left_out[why] += list(names[mask])
    keep = ~np.any(list(reasons.values()), axis=0)
    return list(names[keep]), values if keep.all() else values[:, keep]


def _levels(column: pd.Series) -> tuple[IndexArray, list[str]]:
    """Return each row's level. Spellings that differ only in letter case are one level."""
    column = column.astype(object).fillna(MISSING_LEVEL)
    spellings = {str(word).casefold(): str(word) for word in column.value_counts().index[::-1]}
    codes, keys = pd.factorize(column.astype(str).str.casefold(), sort=True)
    return codes, [spellings[key] for key in keys]


def refuse_infinities(frame: pd.DataFrame, values: FloatArray) -> None:
    """Name the first infinite cell of a frame with these values."""
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {frame.columns[column]!r} is infinite in data row {frame.index[row] + 1}. "
            "Correct or empty the cell."
        )


def refuse_stray_words(column: pd.Series) -> None:
    """Refuse text that is mostly numbers, which would otherwise turn into many categories."""
    cells = column.dropna().astype(str)
    numbers = cells.str.fullmatch(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
    amounts = cells.str.fullmatch(r"[-+(]?[$€£]? ?-?\d[\d.,' ]* ?[%$€£)]?")
    amounts &= ~cells.str.fullmatch(r"\d\d?\.\d\d?\.\d\d+")  # A date, or a time.
    if 2 * amounts.sum() > len(cells) and (cells[amounts].nunique() > 5 or numbers.mean() >= 0.9):
        odd = (
            cells[~numbers]
            if not numbers.all()
            else cells[pd.to_numeric(cells, errors="coerce").isna()]
        )
        if len(odd):
            raise InputError(
                f"Column {column.name!r} holds numbers, but data row {odd.index[0] + 1} has "
                f"{odd.iloc[0]!r}. Write a plain number or empty the cell, or drop the column."
            )


def counted(count: int, noun: str) -> str:
    """Return a phrase such as ``1 row`` or ``2 rows``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: list[str], most: int = 8) -> str:
    """Return the first few names, and how many more there are."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
