"""``read_table``: a file or a bundled example, as a frame."""

import contextlib
import io
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from tightfit.core.errors import InputError
from tightfit.features import cells
from tightfit.files import aligned, delimited, excerpt, limits, records, svmlight, workbook
from tightfit.files.excerpt import Excerpt, NeedsWholeFile
from tightfit.files.layout import HeaderRow, find_layout, top_of_table
from tightfit.files.source import decode, read_bytes

EXAMPLES = ("diabetes", "breast_cancer", "digits", "iris", "wine")
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "\\s+": " "}
_SEPARATORS |= {"comma": ",", "semicolon": ";"}
_MARKUP = re.compile(r'\s*+(?:(?:\[\s*+)?\{\s*+"|<(?:\?xml|!doctype|html|table)\b)', re.IGNORECASE)

Typed = Sequence[str | int] | bool


@dataclass(frozen=True)
class _Asked:
    source: str
    sep: str | None
    sheet: str | int | None
    header_row: HeaderRow
    typed: Typed
    empty: str
    style: cells.Style


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    na: Sequence[str | float] | str | float = (),
    header_row: HeaderRow = None,
    dates: str | None = None,
    text: Typed = (),
    empty: Literal["drop", "inner", "keep"] = "drop",
    keep_codes: bool = False,
    on_note: Callable[[str], Any] | None = None,
) -> pd.DataFrame:
    """Read a table, as people save it, into columns of numbers, dates and text.

    Parameters
    ----------
    path : str or path
        Delimited or aligned text, a workbook, Parquet or svmlight, packed or not; ``-`` for
        standard input; or ``example:diabetes`` or another table that scikit-learn bundles.
    sep : str, optional
        What separates the cells: any text, ``"tab"``, or ``" "`` for runs of white space.
    decimal : {".", ","}, optional
        The decimal mark.
    sheet : str or int, optional
        The sheet of a workbook, by name or counted from 1.
    na : sequence of str or numbers
        Further cells that mean missing.
    header_row : int or "detect", optional
        The line that names the columns, counted from 1. With 0 there is none, and the columns
        are called ``column1``, ``column2`` and so on. By default the header is found, and a
        first line such as ``1,2,3``, which may be names or data, is an error. With ``"detect"`` it
        is data.
    dates : {"dmy", "mdy"}, optional
        How to read 01/02/2024. Without it, a column that fits both orders stays text.
    text : sequence of str or int, or True
        The columns to keep as typed, by name or by position from 0; or all of them.
    empty : {"drop", "inner", "keep"}
        Which rows without a value are kept: none, those above the last line that holds
        anything, or all. ``"keep"`` also keeps empty columns that have no name.
    keep_codes : bool
        Let a fit take numbers such as -999 as measured.
    on_note : callable, optional
        Is given a sentence for each thing that was skipped, renamed or converted.

    Returns
    -------
    DataFrame
        Missing cells are NaN. A column without a name is called ``Unnamed: 0``, by its position.

    Examples
    --------
    >>> read_table("example:diabetes").shape
    (442, 11)
    """
    path = os.fspath(path)
    source = "Standard input" if path == "-" else path
    _check_options(sep, decimal, header_row, dates, empty)
    codes = tuple(str(code).strip() for code in np.ravel(np.array(na, object)))
    style = cells.Style(decimal, None, dates, codes, on_note or (lambda note: None))
    typed = [text] if isinstance(text, str) else text
    asked = _Asked(source, sep, sheet, header_row, typed, empty, style)
    frame = _read(path, asked)
    if not len(frame):
        raise InputError(f"{source} needs a header and at least one row of data.")
    # A fit reads these, and a saved model applies the codes to new rows.
    frame.attrs = {name: v for name, v in {"na": codes, "keep_codes": keep_codes}.items() if v}
    return frame


def _check_options(sep: Any, decimal: Any, header_row: Any, dates: Any, empty: Any) -> None:
    if sep is not None and not (isinstance(sep, str) and sep and not set(sep) & set('"\r\n')):
        raise InputError(f"--sep must be text without quotation marks or line breaks, not {sep!r}.")
    is_line = isinstance(header_row, Integral) and int(header_row) >= 0
    if not is_line and header_row not in (None, "detect"):
        raise InputError(f"--header-row must be a line's number or 0, not {header_row!r}.")
    for name, value, choices in (
        ("--decimal", decimal or ".", (".", ",")),
        ("--dates", dates or "dmy", ("dmy", "mdy")),
        ("empty", empty, ("drop", "inner", "keep")),
    ):
        if value not in choices:
            raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")


def _read(path: str, asked: _Asked) -> pd.DataFrame:
    """Tell the format by the content, and read it."""
    source, style, is_example = asked.source, asked.style, path.startswith("example:")
    if asked.sheet is None and path != "-":
        with contextlib.suppress(NeedsWholeFile):
            return _in_place(path, asked)
    raw = b"" if is_example else read_bytes(path, source)
    if raw.startswith(workbook.MAGIC):
        text = workbook.to_delimited(raw, source, asked.sheet, style.on_note)
        style = replace(style, decimal=None, usual_decimal=".")  # As the rewritten numbers.
        return _from_text(text, replace(asked, sep=records.UNIT, style=style))
    if asked.sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheets.")
    if is_example:
        return _retyped(_example(path.removeprefix("example:")), style, asked.typed)
    if raw.startswith(b"PAR1") and b"\0" in raw:
        return _retyped(_parquet(raw, source), style, asked.typed)
    was_tried = os.path.isfile(path) and os.path.getsize(path) == len(raw)
    if len(raw) > excerpt.LARGE and not was_tried:
        with contextlib.suppress(NeedsWholeFile), excerpt.scratch_file() as copy:
            copy.write_bytes(raw)  # It came unpacked or through a pipe.
            return _in_place(str(copy), asked)
    text = decode(raw, source)
    del raw
    return _from_text(text, asked)


def _in_place(path: str, asked: _Asked) -> pd.DataFrame:
    """Read a large file of plain lines without loading its text. Notes wait until that works."""
    notes: list[str] = []
    quiet = replace(asked, style=replace(asked.style, on_note=notes.append))
    frame = _from_text(excerpt.excerpt_of(path, asked.source), quiet)
    for note in notes:
        asked.style.on_note(note)
    return frame


def _example(name: str) -> pd.DataFrame:
    from sklearn import datasets

    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(EXAMPLES)}.")
    options = {"scaled": False} if name == "diabetes" else {}
    bundle = getattr(datasets, f"load_{name}")(as_frame=True, **options)
    if "target_names" in bundle:
        bundle.frame["target"] = bundle.target_names[bundle.target].astype(str)
    return bundle.frame


def _parquet(raw: bytes, source: str) -> pd.DataFrame:
    try:
        from pyarrow import ArrowException, parquet, types
    except ImportError:
        raise InputError(
            f"{source} is Parquet, which needs: pip install 'tightfit[parquet]'"
        ) from None
    try:
        file = parquet.ParquetFile(io.BytesIO(raw))
        size = file.metadata.num_rows * file.metadata.num_columns
        limits.refuse_above(limits.MOST_CELLS, size, "cells", source)
        if nested := [field.name for field in file.schema_arrow if types.is_nested(field.type)]:
            raise InputError(f"Column {nested[0]!r} of {source} holds lists or records, not cells.")
        # Without pandas' own notes, an index becomes a column and gaps become NaN.
        frame = file.read().to_pandas(ignore_metadata=True, date_as_object=False)
    except InputError:
        raise
    except (ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {source} as Parquet: {error}") from None
    frame = frame.drop(columns="__index_level_0__", errors="ignore")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{source} has two columns named {twice!r}. Rename one.")
    return frame


def _retyped(frame: pd.DataFrame, style: cells.Style, typed: Typed) -> pd.DataFrame:
    """Apply ``text`` and ``na`` to a table whose columns came with their types."""
    for j in _positions(frame.columns.tolist(), typed):
        frame.isetitem(j, cells.as_typed(frame.iloc[:, j], style))
    return with_codes_missing(frame, style)


def with_codes_missing(frame: pd.DataFrame, style: cells.Style) -> pd.DataFrame:
    """Return a table whose columns came with their types, with NaN for the codes in ``na``."""
    return frame.mask(frame.isin([*style.na, *style.na_numbers])) if style.na else frame


def _positions(names: list[str], typed: Typed) -> set[int]:
    if isinstance(typed, bool):
        return set(range(len(names) if typed else 0))
    wanted = {cells.key(each) if isinstance(each, str) else each for each in typed}
    places = enumerate(names if wanted else ())
    return {j for j, name in places if {j, j - len(names), cells.key(name)} & wanted}


def _from_text(content: str | Excerpt, asked: _Asked) -> pd.DataFrame:
    text = content if isinstance(content, str) else content.text
    source, sep, header_row, empty = asked.source, asked.sep, asked.header_row, asked.empty
    if sep is None and _MARKUP.match(text):
        raise InputError(f"{source} is JSON, HTML or XML, not a table. Save it as CSV.")
    is_sparse = sep is None and svmlight.is_svmlight(text)
    sep = sep or records.find_separator(text, top_of_table(text, header_row, source))
    sep = _SEPARATORS.get(sep.lower(), sep)
    if is_sparse or sep == " " or len(sep.encode()) > 1:
        if isinstance(content, Excerpt):
            raise NeedsWholeFile
        if is_sparse:
            return svmlight.read_svmlight(text, source)
        text = aligned.to_delimited(text, source) if sep == " " else text.replace(sep, records.UNIT)
        content, sep = text, records.UNIT
    layout = find_layout(text, source, sep, header_row, asked.style)
    if empty != "keep":
        layout = layout.without_blank_end(text)
    typed = _positions(layout.names, asked.typed)
    frame = delimited.parse(content, source, layout, asked.style, typed)
    if empty != "keep":
        frame = _without_nameless_blanks(frame, layout.names, header_row == 0)
    taken = set(layout.names)
    names = [layout.names[j] for j in frame.columns]
    frame.columns = [
        name or f"Unnamed: {j}" + "." * (f"Unnamed: {j}" in taken) for j, name in enumerate(names)
    ]
    return _without_blank_rows(frame) if empty == "drop" else frame


def _without_nameless_blanks(frame: pd.DataFrame, names: list[str], numbered: bool) -> pd.DataFrame:
    """Drop the empty columns that have no name. Numbered ones go only from the right end."""
    blank = [j for j, name in enumerate(names) if not name and frame[j].isna().all()]
    while numbered and len(blank) < len(names) - 1:
        if frame[last := len(names) - 1 - len(blank)].notna().any():
            break
        blank.append(last)
    return frame.drop(columns=blank) if blank else frame


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    blank = np.ones(len(frame), bool)
    for _, column in frame.items():
        if not (blank := blank & column.isna().to_numpy()).any():
            return frame
    return frame[~blank].reset_index(drop=True)
