"""Read the sparse text format of SVMlight and LIBSVM."""

import io
import re

import numpy as np
import pandas as pd

from tightfit.core.errors import InputError
from tightfit.files import limits, records

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_LINE = re.compile(rf"\s*{_NUMBER}(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER})*+\s*(?:#.*)?")


def is_svmlight(text: str) -> bool:
    """Say whether the text begins with lines of a label and ``index:value`` pairs."""
    start = records.after_comments(text)
    if not re.compile(rf"\s*{_NUMBER}\s").match(text, start):
        return False
    lines = [record.text for record in records.head(text, start, len(text))]
    return bool(_LINE.fullmatch(lines[0])) and any(
        ":" in line and _LINE.fullmatch(line) for line in lines
    )


def read_svmlight(text: str, source: str) -> pd.DataFrame:
    """Return ``target``, and sparse columns named by their index: ``x1``, ``x2`` and so on."""
    from sklearn.datasets import load_svmlight_file

    try:
        X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        lines = enumerate(text.split("\n"), 1)
        bad = (
            j for j, line in lines if line.partition("#")[0].strip() and not _LINE.fullmatch(line)
        )
        cause = f"line {j} is not a label and index:value pairs" if (j := next(bad, 0)) else error
        raise InputError(f"Cannot read {source} as svmlight: {str(cause).rstrip('.')}.") from None
    if not np.isfinite(X.data).all():
        row = np.searchsorted(X.indptr, np.argmin(np.isfinite(X.data)), side="right")
        raise InputError(f"{source} has a value that is not finite in data row {row}.")
    # An index that no row uses gets no column, so hashed features cost nothing.
    places, used = pd.factorize(X.indices, sort=True)
    limits.refuse_above(limits.MOST_COLUMNS, len(used), "columns", source)
    X = type(X)((X.data, places, X.indptr), shape=(len(y), len(used)))
    frame = pd.DataFrame.sparse.from_spmatrix(X, columns=[f"x{j}" for j in used]).fillna(0.0)
    return pd.concat([pd.Series(y, name="target"), frame], axis=1)
