"""Parse delimited text. pandas reads the plain numbers, and other columns are read cell by cell."""

import functools
import io
import itertools
import re
import shutil
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tightfit.core.errors import InputError
from tightfit.features import cells
from tightfit.files import limits, records
from tightfit.files.excerpt import PIECE, PIECES, Excerpt, NeedsWholeFile, scratch_file
from tightfit.files.layout import Layout
from tightfit.files.source import line_number

_USUAL_GAPS = {"", "NA", "NaN", "nan"}
_ROWS_FOR_THREADS = 1_000_000
_WIDE = 1000
_WORD = re.compile(r"(?is)(?!(?:[-+]?(?:inf|infinity|[\d.,]+(?:e[-+]?\d+)?)|true|false)$).+")


def parse(
    content: str | Excerpt, source: str, layout: Layout, style: cells.Style, typed: Collection[int]
) -> pd.DataFrame:
    """Return the columns by position. The ``typed`` ones stay text."""
    text, share = (content, 1.0) if isinstance(content, str) else (content.text, content.share)
    if (width := len(layout.names)) > _WIDE:  # Short rows are padded, whatever the file's size.
        lines = int(text.count("\n", layout.start, layout.end) / share)
        limits.refuse_above(limits.MOST_CELLS, width * lines, "cells", source)
    seen = {cell for row in layout.sample for cell in row}
    if style.usual_decimal is None:
        style = replace(style, usual_decimal=_usual_decimal(seen, layout.separator, style))
    mark = style.decimal or style.usual_decimal
    gaps = _USUAL_GAPS | {cell for cell in seen if cell.lower() in cells.MISSING} | set(style.na)
    odd = _odd_cells(seen - gaps, mark)
    words = {cell for cell in odd if _WORD.fullmatch(cell)}
    wordy = _holding(odd, layout)
    # Naming a type slows pandas down, so only columns that it might convert are given one.
    forced = {*typed, *_coded_columns(text, layout), *(wordy - _holding(words, layout))}
    wordy |= (forced := {j for j in forced if j < width})
    is_plain = isinstance(content, str) and not wordy and mark == "." and not style.na
    if is_plain and width > _WIDE and (frame := _wide_numbers(text, layout)) is not None:
        return frame
    missing = [*gaps, *style.na_numbers]
    read = functools.partial(_read, content, source, layout)
    frame = read(
        decimal=mark or ".",
        dtype=dict.fromkeys(forced, str) or None,
        na_values={j: [""] if j in wordy else missing for j in range(width)} if wordy else missing,
    )
    columns = {j: frame[j] for j in wordy}
    # pandas converts piece by piece, so a surprise far down can cost earlier cells their spelling.
    late = [j for j, kind in enumerate(frame.dtypes) if kind.kind not in "fi" and j not in wordy]
    late += [j for j in wordy - forced if pd.api.types.infer_dtype(columns[j]) != "string"]
    if late:
        columns |= dict(read(usecols=late, dtype=str, na_values=[""]).items())
    if not columns:
        return frame

    def tidy(j: int) -> pd.Series:
        reader = cells.as_typed if j in typed else cells.interpret
        return reader(columns[j].rename(layout.names[j]), style)

    done = dict(zip(sorted(columns), _each(tidy, sorted(columns), len(frame)), strict=True))
    parts = [frame.drop(columns=list(done)), pd.DataFrame(done, copy=False)]
    return pd.concat(parts, axis=1)[list(range(width))]


def _wide_numbers(text: str, layout: Layout) -> pd.DataFrame | None:
    """Return a table of nothing but numbers as one array, or None if it has anything else.

    pandas makes an array of each column, and then every use of the frame pays for each again.
    """
    lines = [line for line in text[layout.start : layout.end].split("\n") if line.strip()]
    try:
        values = np.loadtxt(lines, delimiter=layout.separator, comments=None, ndmin=2)
    except ValueError:
        return None
    if not values.shape[1] == len(layout.names) == len(layout.sample[0]):
        return None
    whole = np.array([cell.lstrip("-").isdecimal() for cell in layout.sample[0]])
    part = values[:, whole]
    whole[whole] = ((part == part.round()) & (np.abs(part) < 2**53)).all(axis=0)
    frame = pd.DataFrame(values, copy=False)
    if not whole.any():
        return frame
    parts = [frame.loc[:, ~whole], frame.loc[:, whole].astype(np.int64)]
    return pd.concat(parts, axis=1).sort_index(axis=1)


def _each(tidy: Callable[[int], pd.Series], columns: list[int], rows: int) -> list[pd.Series]:
    if rows < _ROWS_FOR_THREADS:
        return [tidy(j) for j in columns]
    from tightfit.core import threads  # It imports scikit-learn, which a small table can spare.

    with threads.using(None):
        return threads.run(tidy, columns)


def _holding(wanted: set[str], layout: Layout) -> set[int]:
    """Return the columns that have one of these cells in their first rows."""
    rows = (row[: len(layout.names)] for row in layout.sample if not wanted.isdisjoint(row))
    return {j for row in rows for j, cell in enumerate(row) if cell in wanted}


def _usual_decimal(seen: set[str], separator: str, style: cells.Style) -> str | None:
    """Return the mark for columns that fit both, or None if the file gives no lead."""
    if style.decimal:
        return style.decimal
    commas = {cell.strip("$€£% ") for cell in seen if "," in cell}
    if not commas and separator != ";":
        return "."
    mark = cells.decimal_mark(commas | {cell.strip("$€£% ") for cell in seen if "." in cell})
    if mark or separator == ",":
        return mark or "."
    return None if any("." in c or "," in c for c in seen if cells.is_number(c)) else "."


def _odd_cells(seen: set[str], mark: str | None) -> set[str]:
    """Return the cells that pandas would not read as the number that they are."""
    point = re.escape(mark or "\0")
    plain = re.compile(rf"[-+]?(?:\d+{point}?\d*|{point}\d+)(?:[eE][-+]?\d+)?", re.ASCII)
    return {*itertools.filterfalse(plain.fullmatch, seen), *filter(cells.is_long_code, seen)}


def _coded_columns(text: str, layout: Layout) -> set[int]:
    """Return the columns with a whole number that starts with 0, in about 4 MiB of the text."""
    edge = re.escape(layout.separator) + r'\n" '
    code = re.compile(rf"0(?<![^{edge}]0)\d++(?![^{edge}\r])")
    found = set()
    step = max(PIECE, (layout.end - layout.start) // PIECES)
    for place in [*range(layout.start, layout.end, step), max(layout.end - PIECE, layout.start)]:
        stop = min(place + PIECE + 100, layout.end)
        while hit := code.search(text, place, stop):
            place = text.find("\n", hit.end()) + 1 or len(text)
            row = records.split(
                text[text.rfind("\n", 0, hit.start()) + 1 : place], layout.separator
            )
            found |= {j for j, cell in enumerate(row) if cells.is_padded(cell)}
    return found


class _Slice(io.TextIOBase):
    """A part of a text as a file, without a copy."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._place, self._end = text, start, end

    def read(self, size: int | None = -1, /) -> str:
        start = self._place
        self._place = self._end if size is None or size < 0 else min(start + size, self._end)
        return self._text[start : self._place]


def _read(content: str | Excerpt, source: str, layout: Layout, **options: Any) -> pd.DataFrame:
    width = len(layout.names)
    try:
        with _rows(content, layout) as (rows, skipped), warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # It warns of lost cells.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                rows,
                skiprows=skipped,
                sep=layout.separator,
                names=range(width),
                index_col=False,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=width > 1,
                compression=None,
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError, UnicodeError) as error:
        if not isinstance(content, str):
            raise NeedsWholeFile from None
        raise InputError(
            f"{source} is not a table of {width} columns: {_cause(error, content, layout)} "
            "Correct the file, or give --sep or --header-row."
        ) from None


@contextmanager
def _rows(content: str | Excerpt, layout: Layout) -> Iterator[tuple[Any, int]]:
    """Yield what pandas is to read, and the lines to skip. Given a path, it parses in threads."""
    if isinstance(content, str):
        yield _Slice(content, layout.start + content.startswith("\n", layout.start), layout.end), 0
        return
    above = content.text[: layout.start + 1].split("\n")[:-1]
    if any(line.count('"') % 2 for line in above):  # pandas would skip records, not lines.
        raise NeedsWholeFile
    if not (footer := content.text[layout.end :].encode()).strip():
        yield content.path, len(above)
        return
    with scratch_file() as copy:  # pandas cannot stop above a footer.
        with open(shutil.copyfile(content.path, copy), "r+b") as stream:
            end = stream.seek(-len(footer), io.SEEK_END)
            if stream.read() != footer:
                raise NeedsWholeFile
            stream.truncate(end)
        yield copy, len(above)


def _cause(error: Exception, text: str, layout: Layout) -> str:
    """Reword the parser's complaint, with lines counted from the top of the file."""
    if isinstance(error, OverflowError):
        return "a number has hundreds of digits."
    if "EOF inside string" in str(error):
        return "a quotation mark is never closed."
    for record in records.each(text, layout.start, layout.end):
        if record.text.count(layout.separator) >= len(layout.names):
            count = len(records.split(record.text, layout.separator))
            if count > len(layout.names):
                return f"line {line_number(text, record.start)} has {count} cells."
    return "its rows have more cells than the header has names."
