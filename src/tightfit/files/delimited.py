"""Parse delimited text. pandas reads the plain numbers, and other columns are read cell by cell."""

import io
import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import pandas as pd

from tightfit.core.errors import InputError
from tightfit.features import cells
from tightfit.files import limits, records
from tightfit.files.layout import Layout
from tightfit.files.source import line_number

_USUAL_GAPS = {"", "NA", "NaN", "nan"}
_PIECES, _PIECE = 64, 2**16  # What is searched for codes such as 007: all of a text up to 4 MiB.


def parse(
    text: str, source: str, layout: Layout, style: cells.Style, typed: Collection[int]
) -> pd.DataFrame:
    """Return the columns by position. The ``typed`` ones stay text."""
    width = len(layout.names)
    if width * (layout.end - layout.start) > limits.MOST_CELLS and width > 1000:
        lines = text.count("\n", layout.start, layout.end)
        limits.refuse_above(limits.MOST_CELLS, width * lines, "cells", source)
    seen = {cell for row in layout.sample for cell in row}
    if style.usual_decimal is None:
        style = replace(style, usual_decimal=_usual_decimal(seen, layout.separator, style))
    mark = style.decimal or style.usual_decimal
    gaps = _USUAL_GAPS | {cell for cell in seen if cell.lower() in cells.MISSING} | set(style.na)
    odd = _odd_cells(seen - gaps, mark)
    wordy = {j for row in layout.sample if odd & set(row) for j, c in enumerate(row) if c in odd}
    wordy = {j for j in {*wordy, *typed, *_coded_columns(text, layout)} if j < width}
    missing = [*gaps, *style.na_numbers]
    frame = _read(
        text,
        source,
        layout,
        decimal=mark or ".",
        dtype={j: _storage(layout.sample, j) for j in wordy} or None,
        na_values={j: [""] if j in wordy else missing for j in range(width)} if wordy else missing,
    )
    late = [j for j, kind in enumerate(frame.dtypes) if kind.kind not in "fi" and j not in wordy]
    columns = {j: frame[j] for j in wordy}
    if late:  # pandas has converted parts of these, so their spelling must be read again.
        columns |= dict(
            _read(text, source, layout, usecols=late, dtype=object, na_values=[""]).items()
        )
    if not columns:
        return frame
    done = {}
    for j, column in sorted(columns.items()):
        reader = cells.as_typed if j in typed else cells.interpret
        done[j] = reader(column.rename(layout.names[j]), style)
    parts = [frame.drop(columns=list(done)), pd.DataFrame(done, copy=False)]
    return pd.concat(parts, axis=1)[list(range(width))]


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
    return {cell for cell in seen if not plain.fullmatch(cell) or cells.is_long_code(cell)}


def _coded_columns(text: str, layout: Layout) -> set[int]:
    """Return the columns with a whole number that starts with 0."""
    edge = re.escape(layout.separator) + r'\n" '
    code = re.compile(rf"0(?<![^{edge}]0)\d++(?![^{edge}\r])")
    found = set()
    step = max(_PIECE, (layout.end - layout.start) // _PIECES)
    for place in [*range(layout.start, layout.end, step), max(layout.end - _PIECE, layout.start)]:
        stop = min(place + _PIECE + 100, layout.end)
        while hit := code.search(text, place, stop):
            place = text.find("\n", hit.end()) + 1 or len(text)
            row = records.split(
                text[text.rfind("\n", 0, hit.start()) + 1 : place], layout.separator
            )
            found |= {j for j, cell in enumerate(row) if cells.is_padded(cell)}
    return found


def _storage(sample: list[list[str]], j: int) -> Any:
    """Have pandas number the distinct words of a column where they repeat, which is faster."""
    words = {row[j] for row in sample if j < len(row)}
    return "category" if len(sample) > 100 and 2 * len(words) < len(sample) else object


class _Slice(io.TextIOBase):
    """A part of a text as a file, without a copy."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._place, self._end = text, start, end

    def read(self, size: int | None = -1, /) -> str:
        start = self._place
        self._place = self._end if size is None or size < 0 else min(start + size, self._end)
        return self._text[start : self._place]


def _read(text: str, source: str, layout: Layout, **options: Any) -> pd.DataFrame:
    width = len(layout.names)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # It warns of lost cells.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            return pd.read_csv(
                _Slice(text, layout.start + text.startswith("\n", layout.start), layout.end),
                sep=layout.separator,
                names=range(width),
                index_col=False,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=width > 1,
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError) as error:
        raise InputError(
            f"{source} is not a table of {width} columns: {_cause(error, text, layout)} "
            "Correct the file, or give --sep or --header-row."
        ) from None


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
