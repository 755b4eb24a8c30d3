"""Split the top of a text into records and cells, and find what separates the cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from tightfit.features.cells import is_number
from tightfit.features.dates import is_date

UNIT = "\x1f"  # The separator of text that was rewritten, and of a single column.
COMMENT = re.compile(r" *#(?![,;\t|])")
_USUAL = ",;\t|"
# A quotation mark opens a cell only at its start: 5" is a length.
_QUOTED = r'(?<![^,;\t|\x1f \n])"(?:[^"]++|"")*+"'
_RECORD = re.compile(rf'(?:[^"\n]++|{_QUOTED}|")++')
_PREAMBLE = re.compile(rf"(?:{COMMENT.pattern}[^\n]*+\n?|[ \t\r]*+\n)*+")
_RECORDS, _CHARACTERS = 200, 200_000


class Record(NamedTuple):
    """One line, or several if a quoted cell has line breaks, and its offsets in the text."""

    text: str
    start: int
    end: int


def after_comments(text: str) -> int:
    """Return the offset of the first line that is neither blank nor a comment."""
    found = _PREAMBLE.match(text)
    return found.end() if found else 0


def each(text: str, start: int, end: int) -> Iterator[Record]:
    """Yield the records that hold anything."""
    for found in _RECORD.finditer(text, start, end):
        if not is_blank(found[0]):
            yield Record(found[0].rstrip("\r"), *found.span())


def head(text: str, start: int, end: int) -> list[Record]:
    """Return the first records: fewer if they are long."""
    records = []
    for record in itertools.islice(each(text, start, end), _RECORDS):
        records.append(record)
        if record.end - records[0].start > max(_CHARACTERS, 6 * len(record.text)):
            break
    return records


def is_blank(line: str) -> bool:
    """Say whether a line has only separators, quotation marks and space."""
    return not line.strip(f'{_USUAL}{UNIT}" \r')


def split(record: str, separator: str) -> list[str]:
    """Return a record's cells, trimmed. Very long ones may be cut short."""
    if '"' not in record:
        return [cell.strip() for cell in record.split(separator)]
    # The csv module refuses cells of more than 128 KiB.
    record = re.sub(_QUOTED, lambda cell: cell[0] if len(cell[0]) < 5000 else '"text"', record)
    rows = csv.reader([re.sub(r"[\r\n]+", " ", record)], delimiter=separator, skipinitialspace=True)
    try:
        return [cell.strip() for cell in next(rows)]
    except csv.Error:
        return [record]


def find_separator(text: str, start: int) -> str:
    """Return one of the usual separators, a space for aligned text, or ``UNIT`` for one column."""
    lines = [_outline(record.text) for record in head(text, start, len(text))]
    if not lines:
        return ","
    # A title or a footnote may hold anything, so a separator must be on half of the lines.
    likely = [mark for mark in _USUAL if 2 * sum(mark in line for line in lines) >= len(lines)]
    if _commas_are_in_numbers(lines, likely):
        likely = [mark for mark in likely if mark != ","]
    if not likely and all("::" in line for line in lines):
        return "::"
    if not likely:
        return " " if _is_aligned(lines) else UNIT
    if len(likely) == 1:  # Nothing is left to choose, and the import takes a tenth of a second.
        return likely[0]
    from clevercsv.consistency import ConsistencyDetector

    usual = {
        mark: Counter(line.count(mark) for line in lines).most_common(1)[0][0] for mark in likely
    }
    full = (j for j, line in enumerate(lines) if any(line.count(m) == usual[m] > 0 for m in likely))
    body = lines[next(full, 0) :][:20]
    dialect = ConsistencyDetector().detect("\n".join(body), delimiters=likely)
    return (dialect and dialect.delimiter) or likely[-1]


def _commas_are_in_numbers(lines: list[str], likely: list[str]) -> bool:
    """Rule out the comma. Beside another separator a name may have one, as "mass, kg" does."""
    if any(
        all(mark in line for line in lines[len(lines) // 2 :]) for mark in likely if mark != ","
    ):
        lines = lines[len(lines) // 2 :]
    elif "," in lines[0]:
        return False
    return not any(re.search(r"(?<!\d),(?!$)|,(?!\d|$)", line) for line in lines)


def _outline(record: str) -> str:
    """Shorten a record, and keep its separators."""
    record = re.sub(_QUOTED, '"a"', record[:100_000]) if '"' in record else record[:100_000]
    return re.sub(r"[^\W\d](?:[^\W\d]| (?! )|[.']){20,}", "text", record[:20_000])[:400]


def _is_aligned(lines: list[str]) -> bool:
    """Tell cells between spaces from one column of phrases, dates or amounts such as 12 kg."""
    words = [line.split() for line in lines]
    if 2 * sum("  " in line.strip() for line in lines) >= len(lines):
        return True
    width = Counter(map(len, reversed(words))).most_common(1)[0][0]
    counts = [sum(map(is_number, row)) for row in words]
    regular = [count > 0 and len(row) == width for count, row in zip(counts, words, strict=True)]
    if 2 * sum(regular) >= len(lines) and width > 1:
        return len(words[0]) > 1 or not all(is_number(line) or is_date(line) for line in lines[1:])
    return 2 * sum(2 * n > len(row) > 1 for n, row in zip(counts, words, strict=True)) >= len(lines)
