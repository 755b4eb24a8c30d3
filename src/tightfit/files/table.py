"""``read_table``: a file or a bundled example, as a frame."""

import io
import os
import re
import warnings

import pandas as pd

from tightfit.core.errors import InputError

EXAMPLES = ("diabetes", "breast_cancer", "digits", "iris", "wine")


def read_table(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read delimited text with a header into columns of numbers and columns of text.

    Parameters
    ----------
    path : str or path
        A file, which may end in ``.gz``, ``.bz2`` or ``.xz``; ``-`` for standard input; or
        ``example:diabetes`` or another table that scikit-learn bundles.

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
    return _delimited(source)


def _example(name: str) -> pd.DataFrame:
    from sklearn import datasets

    if name not in EXAMPLES:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(EXAMPLES)}.")
    options = {"scaled": False} if name == "diabetes" else {}
    bundle = getattr(datasets, f"load_{name}")(as_frame=True, **options)
    if "target_names" in bundle:
        bundle.frame["target"] = bundle.target_names[bundle.target].astype(str)
    return bundle.frame


def _delimited(source: str) -> pd.DataFrame:
    from tightfit.files import cells
    from tightfit.files.layout import find_layout
    from tightfit.files.source import read_text

    text = read_text(source)
    layout = find_layout(text, source)
    sample = text[layout.start : layout.start + 100_000]
    decimal_comma = layout.separator != "," and cells.uses_decimal_comma(sample)
    width = len(layout.names)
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
                na_values=[""],
                skipinitialspace=True,
                low_memory=False,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        raise InputError(
            f"{source} is not a table of {width} columns: {_cause(error, text, layout.start)}"
        ) from None
    frame.columns = [name or f"Unnamed: {j}" for j, name in enumerate(layout.names)]
    textual = [name for name, kind in frame.dtypes.items() if kind.kind not in "fiub"]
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
