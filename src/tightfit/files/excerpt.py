"""A few pieces of a large file, from which its layout is told without loading it."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tightfit.files import limits
from tightfit.files.source import decode, is_packed

LARGE = 2**23
PIECES, PIECE = 64, 2**16
_HEAD, _LONGEST_LINE = 2**20, 2**26


class NeedsWholeFile(Exception):
    """The file cannot be parsed where it lies, or only its whole text can say what is wrong."""


@dataclass(frozen=True)
class Excerpt:
    """The file's first lines, whole lines from all over it, and its last lines."""

    path: str
    text: str
    share: float


def excerpt_of(path: str, source: str) -> Excerpt:
    """Return an excerpt. Any path but that of a large file of plain lines needs the whole."""
    path = os.path.abspath(os.path.expanduser(path))
    if not os.path.isfile(path) or not LARGE < (size := os.path.getsize(path)) <= limits.MOST_BYTES:
        raise NeedsWholeFile
    try:
        with open(path, "rb") as stream:
            head = stream.read(_HEAD)
            if is_packed(head) or b"\0" in head or re.search(rb"\r[^\n]", head):
                raise NeedsWholeFile
            pieces = [head, *(stream.readline(_LONGEST_LINE) for _ in range(8))]
            for j in range(1, PIECES + 1):
                if (place := (size - PIECE) * j // PIECES) > stream.tell():
                    stream.seek(place)
                    stream.readline(_LONGEST_LINE)
                pieces += [stream.read(PIECE), stream.readline(_LONGEST_LINE)]
    except OSError:
        raise NeedsWholeFile from None
    raw = b"".join(pieces)
    return Excerpt(path, decode(raw, source), len(raw) / size)


@contextmanager
def scratch_file() -> Iterator[Path]:
    """Yield a private, temporary path. Parsing a copy in threads beats parsing memory in one."""
    try:
        with tempfile.TemporaryDirectory(prefix="tightfit") as folder:
            yield Path(folder, "table")
    except OSError:  # There is no room for the copy.
        raise NeedsWholeFile from None
