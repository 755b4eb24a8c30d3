"""Find the separator and the header of delimited text."""

import csv
import io
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from clevercsv.consistency import ConsistencyDetector

from tightfit.core.errors import InputError

_SEPARATORS = [",", ";", "\t", "|"]
_LINES = 60  # The header must be among this many lines that are not blank or comments.
_SAMPLE = 3000  # Characters that the dialect is told from.
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The separator, the column names, and the offset in the text at which the rows begin."""

    separator: str
    names: list[str]
    start: int


def find_layout(text: str, source: str, sep: str | None, header_row: int | None) -> Layout:
    """Take the first line that is as wide as the rows below it for the header."""
    lines = (line for line in re.finditer(r"[^\r\n]+", text) if _has_cells(line[0]))
    head = list(itertools.islice(lines, _LINES))
    if len(head) < 1 + (header_row != 0):
        raise InputError(f"{source} needs a header and at least one row of data.")
    separator = sep or _separator([line[0] for line in head[len(head) // 2 :]])
    cells = [_split(line[0], separator) for line in head]
    width = Counter(len(row) for row in reversed(cells)).most_common(1)[0][0]
    if header_row == 0:
        return Layout(separator, [f"column{j + 1}" for j in range(width)], head[0].start())
    if header_row:
        above = re.compile(rf"(?:[^\r\n]*(?:\r\n|\r|\n)){{{header_row - 1}}}(?=[^\r\n])").match(
            text
        )
        if above is None:
            raise InputError(f"{source} has nothing on line {header_row}. Check --header-row.")
        return _layout(text, above.end(), separator, source, named=True)
    filled = sorted(sum(map(bool, row)) for row in cells)[len(cells) // 2]
    # A title has fewer cells than the rows or, from a spreadsheet, mostly empty ones.
    for line, row in zip(head, cells, strict=True):
        count = sum(map(bool, row))
        if count >= width - 1 and len(row) >= min(width, 2) and (count > 1 or filled < 2):
            return _layout(text, line.start(), separator, source)
        if len(row) >= width and 2 * count > filled:
            return _layout(text, line.start(), separator, source)
    raise InputError(f"{source} has no line that names its {width} columns.")


def _has_cells(line: str) -> bool:
    return bool(line.strip(' \t,;|"')) and not line.startswith(("# ", "##"))


def _separator(lines: list[str]) -> str:
    sample = "\n".join(line[: _SAMPLE // 5] for line in lines)[:_SAMPLE]
    dialect = ConsistencyDetector().detect(sample, delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ","


def _split(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line[:1_000_000]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in row]


def _layout(text: str, start: int, separator: str, source: str, named: bool = False) -> Layout:
    # A quoted name may hold a line break, so the header ends at the first one outside quotes.
    header = re.compile(r'(?:"[^"]*"|[^\r\n])+').match(text, start)
    assert header is not None
    row = next(csv.reader(io.StringIO(header[0]), delimiter=separator, skipinitialspace=True))
    names = [" ".join(name.split()) for name in row]
    if not named and names[0] and all(_NUMBER.fullmatch(name) for name in names if name):
        raise InputError(
            f"{source} begins with numbers. Give --header-row 0 if it has no header, "
            "or --header-row 1 if these are names."
        )
    repeated = [name for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(f"{source} has two columns named {repeated[0]!r}. Rename one.")
    return Layout(separator, names, header.end())
