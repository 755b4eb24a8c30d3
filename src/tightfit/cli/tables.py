"""Read a command's table, with a bar if that will take a while."""

import os
from typing import Any

import pandas as pd

from tightfit.cli.output import shows_progress
from tightfit.core.progress import progress
from tightfit.files import table

_LARGE = 2**24  # Bytes. A bar for a smaller file would be gone before it was seen.


def read_table(path: str, on_note: Any = None, **options: Any) -> pd.DataFrame:
    """Return ``tightfit.read_table(path, on_note=on_note, **options)``."""
    if not (shows_progress() and os.path.isfile(path) and os.path.getsize(path) > _LARGE):
        return table.read_table(path, on_note=on_note, **options)
    notes: list[str] = []  # They wait, so that none shares a line with the bar.
    try:
        with progress("Reading", 1, True) as advance:
            frame = table.read_table(path, on_note=notes.append, **options)
            advance(1)
    finally:
        for line in notes if on_note else ():
            on_note(line)
    return frame
