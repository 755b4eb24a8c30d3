"""Write results, so that an interruption leaves the old file whole."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from tightfit.core.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, with the same name. It then takes the place of ``path``."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # A device or a pipe cannot be replaced.
            yield target
            return
        target = target.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tightfit") as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


def csv_text(frame: pd.DataFrame) -> str:
    """Return CSV without the index, in which a spreadsheet takes no text for a formula."""
    inert = frame.rename(columns=_inert)
    for j, kind in enumerate(frame.dtypes):
        if kind.kind not in "fiubmM":
            inert.isetitem(j, frame.iloc[:, j].map(_inert))
    return str(inert.to_csv(index=False, lineterminator="\n"))


def check_csv_name(path: str | os.PathLike[str] | None) -> None:
    """Refuse a name under which other programs would fail to open CSV."""
    suffix = Path(path or "").suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gz", ".zip", ".tightfit"):
        raise InputError(f"The result is written as CSV, not as {suffix}. End its name in .csv.")


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Replace a file by a table."""
    check_csv_name(path)
    with replacing(path) as draft:
        draft.write_text(csv_text(frame), encoding="utf-8")


def _inert(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))):
        return cell
    return cell if cell[1:].replace(".", "", 1).isdecimal() and cell[0] in "+-" else "'" + cell
