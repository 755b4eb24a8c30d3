"""From a path to the text that it holds."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import charset_normalizer

from tightfit.core.errors import InputError

MOST_BYTES = 8 * 2**30
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_text(source: str) -> str:
    """Return the text of a file, which may be compressed, or of standard input for ``-``."""
    try:
        if source == "-":
            raw = _read_bytes(sys.stdin.buffer, source)
        else:
            with _OPENERS.get(Path(source).suffix.lower(), open)(source, "rb") as stream:
                raw = _read_bytes(stream, source)
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {cause}.") from None
    encodings = ["utf_8", "utf_16", "cp1252"]
    match = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=10.0).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or cp1252. Save it as CSV.")
    return text


def _read_bytes(stream: Any, source: str) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(2**24):
        chunks.append(chunk)
        if (size := size + len(chunk)) > MOST_BYTES:
            raise InputError(f"{source} holds more than the limit of {MOST_BYTES:,} bytes.")
    return b"".join(chunks)
