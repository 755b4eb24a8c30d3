"""From a path to the bytes that it holds, unpacked, and from those to text."""

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from tightfit.core.errors import InputError
from tightfit.files import limits

# What the standard library raises for a damaged, encrypted or exotic archive.
ARCHIVE_ERRORS = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(lzma.LZMAError, zlib.error, zipfile.BadZipFile),
)
_OPENERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


def read_text(path: str) -> str:
    """Return the text of a file, which may be packed, or of standard input for ``-``."""
    return decode(read_bytes(path, path), path)


class Rereadable(str):
    """A path that keeps what was read from it, since a pipe gives its content only once."""

    content: bytes | None = None


def read_bytes(path: str, source: str) -> bytes:
    """Return a file, or standard input for ``-``. Its first bytes tell whether it is packed."""
    if isinstance(path, Rereadable):
        path.content = read_bytes(str(path), source) if path.content is None else path.content
        return path.content
    try:
        if path == "-":
            return _unpacked(_read(sys.stdin.buffer, limits.MOST_BYTES, "bytes", source), source)
        with open(os.path.expanduser(path), "rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            limits.refuse_above(limits.MOST_BYTES, size, "bytes", source)
            raw = stream.read() if size else _read(stream, limits.MOST_BYTES, "bytes", source)
        return _unpacked(raw, source)
    except InputError:
        raise
    except ARCHIVE_ERRORS as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, FileNotFoundError) and "*" in source:
            cause = "it is a pattern, and only tightfit fit --scheduler reads several files"
        raise InputError(f"Cannot read {source}: {cause}.") from None


def decode(raw: bytes, source: str) -> str:
    """Return text whose lines all end in a line feed."""
    import charset_normalizer

    # Tables are not prose, so the library is given next to nothing to judge by its look. It then
    # takes the first of these in which all the bytes are valid.
    match = charset_normalizer.from_bytes(
        raw,
        steps=1,
        chunk_size=1,
        threshold=10.0,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or cp1252. Save it as CSV.")
    text = str(match)
    if (place := text.find("\0")) >= 0:
        raise InputError(
            f"{source} is not text: line {line_number(text, place)} has a NUL character. "
            "Save it as CSV in UTF-8."
        )
    return re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text


def is_packed(raw: bytes) -> bool:
    """Say whether bytes begin as an archive does."""
    return any(re.match(magic, raw) for magic in (*_OPENERS, ZIP))


def line_number(text: str, place: int) -> int:
    """Return the line, counted from 1, on which an offset lies."""
    return text.count("\n", 0, place) + 1


def _unpacked(raw: bytes, source: str) -> bytes:
    most = limits.most_unpacked(len(raw))
    for magic, opener in _OPENERS.items():
        if re.match(magic, raw):
            with opener(io.BytesIO(raw)) as stream:
                return _read(stream, most, "unpacked bytes", source)
    if not raw.startswith(ZIP):
        return raw
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.refuse_above(most, size, "unpacked bytes", source)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return raw
        names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)\.", name)]
        if len(names) != 1:
            raise InputError(f"{source} is an archive of {len(names)} files. Unpack the table.")
        with archive.open(names[0]) as member:
            return _read(member, most, "unpacked bytes", source)


def _read(stream: IO[bytes], most: int, what: str, source: str) -> bytes:
    held = io.BytesIO()
    while chunk := stream.read(2**22):
        held.write(chunk)
        limits.refuse_above(most, held.tell(), what, source)
    return held.getvalue()
