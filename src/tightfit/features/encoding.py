"""What was learnt of a table's columns, so that new rows become the same matrix."""

import difflib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features import cells, faults
from tightfit.features.dates import date_fault, days, hours

Gaps = tuple[IndexArray, IndexArray]
MISSING_LEVEL = "(missing)"
_DENSE_INDICATORS = 20_000_000  # Beyond this many cells the indicators are kept sparse.
_AVERAGED = 100  # The commonest levels, which stand in for one that is unknown.


@dataclass(frozen=True)
class Category:
    """A column of words: the levels that have an indicator, and the one that may have none."""

    name: str
    levels: list[str]
    shares: FloatArray
    reference: str | None

    def indicators(self, column: pd.Series, na: Sequence[str], note: Callable[[str], Any]) -> Any:
        """Return a sparse block. An unknown level gets each level's share of the training rows."""
        levels = self.levels + ([] if self.reference is None else [self.reference])
        places = {cells.key(level): j for j, level in enumerate(levels)}
        if column.dtype.kind in "fiu":  # Codes such as 007 were read as numbers.
            places |= {key.lstrip("0") or "0": j for key, j in places.items() if key.isdecimal()}
            column = column.map(lambda value: f"{value:.15g}", na_action="ignore")
        gaps = cells.MISSING | set(map(cells.key, na))
        places = dict.fromkeys(gaps, places.get(MISSING_LEVEL, -1)) | places
        codes, words = cells.distinct_words(column)
        clock = {hour: j for j, level in enumerate(levels) if not np.isnan(hour := hours(level))}

        def place(word: str) -> int:
            found = places.get(cells.key(word), -1)
            return clock.get(hours(word), -1) if clock and found < 0 else found

        codes = np.array([place(word) for word in [*words, ""]])[codes]
        block = one_hot(codes, len(self.levels))
        if (unknown := codes < 0).any():
            unseen = [MISSING_LEVEL if pd.isna(x) else str(x) for x in column[unknown].unique()]
            note(
                f"Column {self.name!r} has {listed([repr(word) for word in unseen])}, which the "
                f"fit never saw, in {counted(unknown.sum(), 'row')}. Used the average level."
            )
            shares = self.shares.copy()
            shares[np.argsort(-shares, kind="stable")[_AVERAGED:]] = 0
            block += sparse.csc_array(unknown[:, None] * 1.0) @ sparse.csc_array(shares[None])
        return block


@dataclass(frozen=True)
class Encoding:
    """The matrix's columns: ``numbers``, ``sparse_numbers``, and each category's indicators.

    ``dates`` names those of ``numbers`` that count days, and ``times`` those that count hours from
    midnight. ``medians`` fills their missing cells, which include the codes ``na``.
    """

    numbers: list[str]
    dates: list[str]
    medians: FloatArray
    sparse_numbers: list[str]
    categories: list[Category]
    na: list[str]
    times: Sequence[str] = ()

    @classmethod
    def of_numbers(cls, names: list[str], na: Sequence[str] = ()) -> "Encoding":
        """Return the encoding of plain numbers, none of which may be missing."""
        return cls(names, [], np.full(len(names), np.nan), [], [], list(na))

    @property
    def names(self) -> list[str]:
        """The name of each column of the matrix."""
        levels = [f"{each.name}={level}" for each in self.categories for level in each.levels]
        return [*self.numbers, *self.sparse_numbers, *levels]

    def transform(self, frame: pd.DataFrame, on_note: Callable[[str], Any] | None = None) -> Any:
        """Return the matrix of new rows. Columns are found by name, and others are ignored.

        ``on_note`` hears of filled cells and unseen levels. Without it an unseen level warns.
        """
        numbers = self.measured(frame)
        rows, columns = gaps = gaps_in(numbers)
        for k in np.flatnonzero(np.isnan(self.medians)[columns])[:1]:
            raise InputError(
                f"Column {self.numbers[columns[k]]!r} is missing in data row {rows[k] + 1}, and "
                "the model has no value to put there. Fill the cell."
            )
        if on_note and len(rows):
            on_note(filling_note(self.numbers, np.isnan(numbers)))
        blocks = [self._sparse_numbers(frame)]
        words = select(frame, [each.name for each in self.categories])
        note = on_note or (lambda line: warnings.warn(line, stacklevel=4))
        blocks += [each.indicators(words[each.name], self.na, note) for each in self.categories]
        return self.join(numbers, sparse.hstack(blocks, format="csc"), gaps, self.medians)

    def measured(self, frame: pd.DataFrame) -> FloatArray:
        """Return the ``numbers`` of new rows, with NaN for missing cells."""
        return self._numbers(select(frame, self.numbers))

    def join(self, numbers: FloatArray, rest: Any, gaps: Gaps, medians: FloatArray) -> Any:
        """Fill the numbers and put the sparse columns beside them, in the storage that suits."""
        stays_sparse = self.sparse_numbers or rest.shape[0] * rest.shape[1] > _DENSE_INDICATORS
        rows, columns = gaps
        if rest.shape[1] and not stays_sparse:
            numbers = np.hstack([numbers, rest.toarray()])
        elif len(rows):
            numbers = numbers.copy(order="K")
        if len(rows):
            numbers[rows, columns] = medians[columns]
        if stays_sparse:
            return sparse.hstack([sparse.csc_array(numbers), rest], format="csc")
        return numbers

    def _numbers(self, frame: pd.DataFrame) -> FloatArray:
        style, dates = cells.Style(usual_decimal=".", na=tuple(self.na)), set(self.dates)
        for name, kind in frame.dtypes.items():
            if name in self.times:
                frame[name] = _hours(frame[name], style)
            elif name in dates or kind.kind not in "fiub":
                frame[name] = _measured(frame[name], name in dates, style)
        values = frame.to_numpy(np.float64, na_value=np.nan)
        faults.refuse_infinities(frame, values)
        return np.where(np.isin(values, style.na_numbers), np.nan, values) if self.na else values

    def _sparse_numbers(self, frame: pd.DataFrame) -> Any:
        if not self.sparse_numbers:
            return sparse.csc_array((len(frame), 0))
        stored = [name for name, kind in frame.dtypes.items() if is_sparse(kind)]
        places = pd.Index(self.sparse_numbers).get_indexer(stored)
        if not (places >= 0).any():
            values = self._numbers(select(frame, self.sparse_numbers))
            return sparse.csc_array(np.nan_to_num(values))
        # A sparse file does not mention a column that is zero in all of its rows.
        return sparse_block(frame[stored]) @ one_hot(places, len(self.sparse_numbers))


def _measured(column: pd.Series, is_date: bool, style: cells.Style) -> FloatArray:
    """Return a column that the fit had as numbers or dates, or name a cell that is neither."""
    if column.dtype.kind not in "fiubmM":
        column = cells.interpret(column, style)
    if column.isna().all():
        return np.full(len(column), np.nan)
    if column.dtype.kind in ("mM" if is_date else "fiub"):
        return days(column) if is_date else column.to_numpy(np.float64)
    codes, words = cells.distinct_words(column)
    if is_date:
        odd, advice = date_fault(words) or (0, "Write dates like 2024-01-31")
    else:
        plain = [{"True": "1", "False": "0"}.get(word, word) for word in words]
        if all(map(str.isdecimal, plain)):
            return np.array([*map(float, plain), np.nan])[codes]
        stray = (j for j, word in enumerate(plain) if not cells.is_number(word))
        odd = next(stray, cells.odd_number(plain) or 0)
        advice = "Correct the cell, or give it to --na if it means missing"
    holds = f"{'dates' if is_date else 'numbers'} in the fit"
    raise faults.misfit(column, int(np.argmax(codes == odd)), holds, advice)


def _hours(column: pd.Series, style: cells.Style) -> FloatArray:
    """Return a column that the fit had as times of day, or name a cell that is none."""
    codes, words = cells.distinct_words(cells.interpret(column, style))
    values = np.array([*map(hours, words), np.nan])[codes]
    if (unread := np.isnan(values) & (codes >= 0)).any():
        holds = "times of day in the fit"
        raise faults.misfit(column, int(unread.argmax()), holds, "Write times like 18:30")
    return values


def select(
    frame: pd.DataFrame, wanted: Sequence[str], who: str = "The model needs"
) -> pd.DataFrame:
    """Return these columns under these names, whatever their letter case and spacing."""
    names = [str(name) for name in frame.columns]
    places = {name: j for j, name in enumerate(names)}
    if absent := [name for name in wanted if name not in places]:
        taken = set(wanted)
        spare = {cells.key(name): j for j, name in enumerate(names) if name not in taken}
        places |= {name: spare.pop(cells.key(name)) for name in absent if cells.key(name) in spare}
        if absent := [name for name in absent if name not in places]:
            close = difflib.get_close_matches(absent[0], [names[j] for j in spare.values()], n=1)
            raise InputError(
                f"{who} the column{'s' * (len(absent) > 1)} "
                f"{listed([repr(name) for name in absent])}, which the table lacks."
                + (f" Is {close[0]!r} meant?" if close else "")
            )
    return frame.take([places[name] for name in wanted], axis=1).set_axis(list(wanted), axis=1)


def gaps_in(numbers: FloatArray) -> Gaps:
    """Return the rows and the columns of the missing cells, column by column as frames lie."""
    columns, rows = np.divmod(np.flatnonzero(np.isnan(numbers).T), max(len(numbers), 1))
    return rows, columns


def one_hot(codes: IndexArray, width: int) -> Any:
    """Return a sparse row for each code. It is zero for a code outside the width."""
    rows = np.flatnonzero((codes >= 0) & (codes < width))
    return sparse.csc_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), width))


def is_sparse(kind: Any) -> bool:
    """Say whether a column stores only its cells that are not zero."""
    return isinstance(kind, pd.SparseDtype) and bool(kind.fill_value == 0)


def sparse_block(frame: pd.DataFrame) -> Any:
    """Return a frame of sparse columns as a sparse matrix."""
    if not frame.shape[1]:
        return sparse.csc_array(frame.shape)
    return sparse.csc_array(frame.sparse.to_coo(), dtype=np.float64)


def filling_note(names: list[str], gaps: Any) -> str:
    """Say how many numbers were missing, and where."""
    where = listed([names[j] for j in np.flatnonzero(gaps.any(axis=0))])
    return f"Filled {counted(gaps.sum(), 'missing number')} with the median, in {where}."
