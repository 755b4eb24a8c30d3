"""Turn a table of numbers, dates, categories and missing cells into a matrix."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features import cells
from tightfit.features.dates import days, hours
from tightfit.features.encoding import (
    MISSING_LEVEL,
    Category,
    Encoding,
    Gaps,
    filling_note,
    gaps_in,
    is_sparse,
    one_hot,
    sparse_block,
)
from tightfit.features.faults import (
    misfit,
    refuse_infinities,
    refuse_missing_codes,
    refuse_stray_words,
)

MOST_LEVELS = 100_000
_FEW_TIMES = 24
NUMBERING = re.compile(
    r"(?i:unnamed: 0|#|index|nr?o?\.|nr|row|rownames|obs|(?:.*[ _.-])?id|id[ _.-].*)|.*[a-z]I[dD]"
)


class NoColumnError(InputError):
    """Every column had to be left out."""


@dataclass(frozen=True)
class EncodedTable:
    """The dense numbers, with NaN for missing cells, and then the sparse columns.

    ``indicators`` holds the categories' indicators, after any numbers that came sparse.
    ``encoding.transform(frame)`` gives the matrix of new rows.
    """

    names: list[str]
    numbers: FloatArray
    indicators: Any
    notes: list[str]
    """What was left out, filled or encoded, in sentences."""
    encoding: Encoding

    @cached_property
    def _gaps(self) -> Gaps:
        return gaps_in(self.numbers)

    @property
    def has_gaps(self) -> bool:
        """Whether the matrix depends on which rows fill it."""
        return bool(len(self._gaps[0]))

    def matrix(self, train: IndexArray | slice = slice(None)) -> Any:
        """Return every row, with each missing number set to its median over the rows ``train``."""
        medians = self.encoding.medians.copy()
        if not (isinstance(train, slice) and train == slice(None)):
            gappy = np.flatnonzero(np.bincount(self._gaps[1]))
            medians[gappy] = _medians(self.numbers, gappy, np.arange(len(self.numbers))[train])
        return self.encoding.join(self.numbers, self.indicators, self._gaps, medians)

    def deviations(self) -> FloatArray:
        """Return the standard deviation of each column of the matrix, over the known cells."""
        rest, rows = self.indicators, len(self.numbers)
        variances = rest.power(2).sum(axis=0) / rows - (rest.sum(axis=0) / rows) ** 2
        return np.concatenate([np.nanstd(self.numbers, axis=0), np.sqrt(variances.clip(0))])


def encode(frame: pd.DataFrame, drop_first: bool = False) -> EncodedTable:
    """Encode the columns that can help a model, and note each that cannot.

    ``drop_first`` leaves out each category's first level, as the reference for the others.
    """
    left_out: dict[str, list[str]] = {"empty": [], "constant": [], "identifiers": []}
    frame, dates, times = measurable(frame)
    kinds = frame.dtypes.tolist()
    stored = np.array([is_sparse(kind) for kind in kinds], bool)
    numeric = np.array([kind.kind in "fiub" for kind in kinds], bool)
    dense = numeric & ~stored
    dense_names, numbers = _numbers(frame if dense.all() else frame.loc[:, dense], left_out)
    if not frame.attrs.get("keep_codes"):
        refuse_missing_codes(dense_names, numbers)
    sparse_names, block = _sparse_numbers(frame if stored.all() else frame.loc[:, stored], left_out)
    words = [category_of(frame[name], drop_first, left_out) for name in frame.columns[~numeric]]
    categories = [each[0] for each in words if each]
    dates, times = ([name for name in each if name in dense_names] for each in (dates, times))
    na = list(frame.attrs.get("na", ()))
    encoding = Encoding(dense_names, dates, _medians(numbers), sparse_names, categories, na, times)
    unknown = sum(int(frame[each.name].isna().sum()) for each in categories)
    notes = checked_notes(encoding, np.isnan(numbers), unknown, left_out)
    rest = sparse.hstack([block, *(each[1] for each in words if each)], format="csc")
    return EncodedTable(encoding.names, numbers, rest, notes, encoding)


def measurable(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str], list[str]]:
    """Turn dates into days and times of day into hours, and name those of each kind.

    Text is read once more, since the word that made it text may have gone with a dropped row.
    """
    changed, dates, times = {}, [], []
    for name, kind in frame.dtypes.items():
        if kind.kind in "fiub" or isinstance(kind, pd.CategoricalDtype):
            continue
        column = frame[name]
        if kind.kind not in "mM":
            column = cells.interpret(column, cells.Style(usual_decimal="."))
        if column.dtype.kind in "mM":
            changed[name] = days(column)
            dates.append(name)
        elif column.dtype.kind in "fiub":
            changed[name] = column
        elif (clock := _times_of_day(column)) is not None:
            changed[name] = clock
            times.append(name)
    if changed:  # Even a shallow copy takes a Python step for each column.
        frame = frame.copy(deep=False)
        frame[list(changed)] = pd.DataFrame(changed, frame.index)
    return frame, dates, times


def _times_of_day(column: pd.Series) -> FloatArray | None:
    """Return hours since midnight. A few times that repeat do better with a level for each."""
    top = cells.distinct_words(column.iloc[:100])[1]
    if 2 * np.isnan([*map(hours, top)]).sum() > len(top):
        return None
    codes, words = cells.distinct_words(column)
    values = np.array([*map(hours, words), np.nan])
    unread = np.isnan(values[:-1])
    if len(words) <= min(_FEW_TIMES, column.count() / 2) or unread.mean() > 0.1:
        return None
    if unread.any():
        advice = "Write it like 18:30, give it to --na if it means missing, or drop the column"
        raise misfit(column, int(np.argmax(codes == unread.argmax())), "times of day", advice)
    return values[codes]


def _numbers(frame: pd.DataFrame, left_out: dict[str, list[str]]) -> tuple[list[str], FloatArray]:
    values, names = frame.to_numpy(np.float64, na_value=np.nan), frame.columns
    refuse_infinities(frame, values)
    low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
    # Years and doses never repeat either, so it takes the name to mark row numbers or an id.
    numbering = [
        bool(NUMBERING.fullmatch(str(name)))
        and (values[:, j] % 1 == 0).all()
        and len(np.unique(values[:, j])) > max(0.9 * len(values), 2)
        for j, name in enumerate(names.tolist())
    ]
    reasons = {"empty": np.isnan(low), "constant": low == high, "identifiers": numbering}
    for why, mask in reasons.items():
        left_out[why] += names[np.array(mask, bool)].tolist()
    keep = ~np.any(list(reasons.values()), axis=0)
    return names[keep].tolist(), values if keep.all() else values[:, keep]


def _sparse_numbers(frame: pd.DataFrame, left_out: dict[str, list[str]]) -> tuple[list[str], Any]:
    block = sparse_block(frame)
    if not block.shape[1]:
        return [], block
    keep = (block.max(axis=0).toarray() > block.min(axis=0).toarray()).ravel()
    left_out["constant"] += frame.columns[~keep].tolist()
    return frame.columns[keep].tolist(), block if keep.all() else block[:, keep]


def _medians(
    values: FloatArray, columns: IndexArray | None = None, rows: IndexArray | None = None
) -> FloatArray:
    """Return each column's median over its known cells in some rows, or 0 if it has none."""
    columns = np.arange(values.shape[1]) if columns is None else columns
    medians = np.zeros(len(columns))
    width = max(1, 2**18 // max(len(values), 1))
    for left in range(0, len(columns) if len(values if rows is None else rows) else 0, width):
        ordered = values.T[columns[left : left + width]]
        ordered = ordered if rows is None else ordered.take(rows, axis=1)
        ordered.sort()  # NaN goes last.
        known, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(ordered))
        middle = ordered[each, (known - 1) // 2] / 2 + ordered[each, known // 2] / 2
        medians[left : left + width] = np.nan_to_num(middle)
    return medians


def category_of(
    column: pd.Series, drop_first: bool, left_out: dict[str, list[str]]
) -> tuple[Category, Any] | None:
    """Return a column's levels and indicators, or None if it is left out."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        refuse_stray_words(column)
    codes, levels = _levels(column)
    known = int(column.count())
    distinct = len(levels) - (known < len(column))
    if len(levels) == 1:
        left_out["constant" if known else "empty"].append(column.name)
        return None
    if distinct > 2 and (distinct == known or distinct > max(known / 2, 20)):
        left_out["identifiers"].append(column.name)
        return None
    if distinct > MOST_LEVELS:
        raise InputError(
            f"Column {column.name!r} has {distinct:,} categories, and the limit is "
            f"{MOST_LEVELS:,}. Merge the rare ones, or drop the column."
        )
    first = int(drop_first or len(levels) == 2)  # The second of two indicators repeats the first.
    shares = np.bincount(codes)[first:] / len(codes)
    category = Category(column.name, levels[first:], shares, levels[0] if first else None)
    return category, one_hot(codes - first, len(shares))


def _levels(column: pd.Series) -> tuple[IndexArray, list[str]]:
    """Return each row's level. A level goes by the commonest of its spellings."""
    codes, words = cells.distinct_words(column)
    if codes.min() < 0:
        codes, words = np.where(codes < 0, len(words), codes), [*words, MISSING_LEVEL]
    keys = [cells.key(word) for word in words]
    spellings = {keys[j]: words[j] for j in np.argsort(-np.bincount(codes), kind="stable")[::-1]}
    places = {key: j for j, key in enumerate(sorted(spellings))}
    levels = [unicodedata.normalize("NFC", spellings[key]) for key in places]
    return np.array([places[key] for key in keys])[codes], levels


def checked_notes(
    encoding: Encoding, gaps: Any, unknown: int, left_out: dict[str, list[str]]
) -> list[str]:
    """Say what the encoding does, or refuse it. ``gaps`` marks or counts the missing numbers."""
    notes, names = [], encoding.names
    if encoding.dates:
        notes.append(f"Counted {listed(encoding.dates)} in days, from 1970-01-01.")
    if encoding.times:
        notes.append(f"Counted {listed([*encoding.times])} in hours, from midnight.")
    if gaps.any():
        notes.append(filling_note(encoding.numbers, gaps))
    if encoding.categories:
        words = listed([each.name for each in encoding.categories])
        count = sum(len(each.levels) for each in encoding.categories)
        notes.append(f"Encoded {words} as {counted(count, 'indicator')}.")
    if unknown:
        notes.append(f"Gave {counted(unknown, 'missing category cell')} a level of their own.")
    for why, columns in left_out.items():
        if columns:
            notes.append(f"Left out {counted(len(columns), 'column')} as {why}: {listed(columns)}.")
    if not names:
        raise NoColumnError(" ".join(["No column is left to fit with.", *notes]))
    if len(set(names)) < len(names):
        twice = pd.Index(names)[pd.Index(names).duplicated()][0]
        raise InputError(f"Encoding gives two columns named {twice!r}. Rename one.")
    return notes
