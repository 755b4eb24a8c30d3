"""``read_table``: a file or a bundled example, as a frame."""

import io
import os
import re
import warnings
from collections.abc import Sequence

import pandas as pd

from tightfit.core.errors import InputError

EXAMPLES = ("diabetes", "breast_cancer", "digits", "iris", "wine")


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    na: Sequence[str | float] = (),
    header_row: int | None = None,
    text: Sequence[str | int] | bool = (),
) -> pd.DataFrame:
    """Read delimited text with a header into columns of numbers and columns of text.

    Parameters
    ----------
    path : str or path
        A file, which may end in ``.gz``, ``.bz2`` or ``.xz``; ``-`` for standard input; or
        ``example:diabetes`` or another table that scikit-learn bundles.
    sep : str, optional
        What separates the cells: any text, ``"tab"``, or ``" "`` for runs of white space.
    decimal : {".", ","}, optional
        The decimal mark.
    sheet : str or int, optional
        The sheet of a workbook.
    na : sequence of str or numbers
        Further cells that mean missing.
    header_row : int, optional
        The line that names the columns, counted from 1. With 0 there is none, and the columns
        are called ``column1``, ``column2`` and so on.
    text : sequence of str or int, or True
        The columns to keep as typed, by name or by position from 0; or all of them.

    Returns
    -------
    DataFrame
        Missing cells are NaN. Empty rows are left out. A column without a name is called
        ``Unnamed: 0``, by its position.

    Examples
    --------
    >>> read_table("example:diabetes").shape
    (442, 11)
    """
    source = os.fspath(path)
    if source.startswith("example:"):
        return _example(source.removeprefix("example:"))
    if sheet is not None:
        raise InputError(f"{source} is not a workbook, so it has no sheets.")
    return _delimited(source, sep, decimal, na, header_row, text)


def _example(name: str) -> pd.DataFrame:
    from sklearn import datasets

    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(EXAMPLES)}.")
    options = {"scaled": False} if name == "diabetes" else {}
    bundle = getattr(datasets, f"load_{name}")(as_frame=True, **options)
    if "target_names" in bundle:
        bundle.frame["target"] = bundle.target_names[bundle.target].astype(str)
    return bundle.frame


def _delimited(
    source: str,
    sep: str | None,
    decimal: str | None,
    na: Sequence[str | float],
    header_row: int | None,
    typed: Sequence[str | int] | bool,
) -> pd.DataFrame:
    from tightfit.files import cells
    from tightfit.files.layout import find_layout
    from tightfit.files.source import read_text

    text = read_text(source)
    sep = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}.get(sep or "", sep)
    if sep == " ":
        text, sep = (
            re.sub(r"[ \t]+", "\x1f", re.sub(r"(?m)^[ \t]+|[ \t]+(?=\r?$)", "", text)),
            "\x1f",
        )
    elif sep and len(sep) > 1:
        text, sep = text.replace(sep, "\x1f"), "\x1f"
    layout = find_layout(text, source, sep, header_row)
    sample = text[layout.start : layout.start + 100_000]
    decimal_comma = decimal == ","
    if decimal is None and layout.separator != "," and typed is not True:
        decimal_comma = cells.uses_decimal_comma(sample.replace("\x1f", " "))
    width = len(layout.names)
    asked = range(width) if typed is True else typed or ()
    wanted = {str(each).casefold() if isinstance(each, str) else each for each in asked}
    kept = [j for j, name in enumerate(layout.names) if {j, j - width, name.casefold()} & wanted]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)  # It warns of lost cells.
            frame = pd.read_csv(
                io.BytesIO(text[layout.start :].encode()),
                sep=layout.separator,
                names=range(width),
                index_col=False,
                decimal="," if decimal_comma else ".",
                keep_default_na=False,
                na_values=["", *map(str, na)],
                dtype=dict.fromkeys(kept, str),
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{source} is not a table of {width} columns: {_cause(error, text, layout.start)}"
        ) from None
    frame.columns = [name or f"Unnamed: {j}" for j, name in enumerate(layout.names)]
    textual = [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]
    textual = [name for name in textual if name not in frame.columns[kept]]
    tidy = {name: cells.interpret(frame[name], decimal_comma) for name in textual}
    frame = pd.concat([frame.drop(columns=textual), *tidy.values()], axis=1)[frame.columns]
    return frame.dropna(how="all").reset_index(drop=True)


def _cause(error: Exception, text: str, start: int) -> str:
    """Reword the parser's complaint, with lines counted from the top of the file."""
    if found := re.search(r"in line (\d+), saw (\d+)", str(error)):
        return f"line {int(found[1]) + text.count(chr(10), 0, start)} has {found[2]} cells."
    if "EOF inside string" in str(error):
        return "a quotation mark is never closed."
    return "its rows have more cells than the header has names."
