"""Find the table inside delimited text: below any title, and above any footnotes."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features.cells import MISSING, Style, is_number
from tightfit.files import limits, records
from tightfit.files.source import line_number

_FOOTNOTE = re.compile(r"[#*`©]|\(?\d\) |(?:sources?|notes?|copyright)\b", re.IGNORECASE)
_FOOTER_LINES = 200

HeaderRow = int | Literal["detect"] | None


@dataclass(frozen=True)
class Layout:
    """The names, which may be empty; the offsets between which the rows lie; the first rows."""

    separator: str
    names: list[str]
    start: int
    end: int
    sample: list[list[str]]

    def without_blank_end(self, text: str) -> "Layout":
        """Leave out the last lines if they have only separators."""
        end = self.end
        while (cut := text.rfind("\n", self.start, end)) >= 0 and records.is_blank(
            text[cut + 1 : end]
        ):
            if text.count('"', cut, end) % 2:  # It closes a cell of several lines.
                break
            end = cut
        return replace(self, end=end - text.endswith("\r", 0, end))


def top_of_table(text: str, header_row: HeaderRow, source: str) -> int:
    """Return the offset of the header's line, or of the first that is no comment."""
    if not header_row or header_row == "detect":
        return records.after_comments(text)
    start = 0
    for _ in range(header_row - 1):
        if not (start := text.find("\n", start) + 1):
            start = len(text)
            break
    if records.is_blank(text[start : start + 10_000].partition("\n")[0]):
        raise InputError(f"{source} has nothing on line {header_row}. Check --header-row.")
    return start


def find_layout(
    text: str, source: str, separator: str, header_row: HeaderRow, style: Style
) -> Layout:
    """Return where the rows are, and what their columns are called."""
    top = top_of_table(text, header_row, source)
    end = _above_footer(text, top, separator, style)
    head = records.head(text, top, end)
    if not head:
        raise InputError(f"{source} is empty. It needs a header and at least one row of data.")
    limits.refuse_above(limits.MOST_COLUMNS, head[-1].text.count(separator), "columns", source)
    rows = [records.split(record.text, separator) for record in head]
    body = _Body(rows, style)
    names: list[str] | None = None
    if header_row == 0:
        first = next(j for j, row in enumerate(rows) if len(row) > 1 or body.width == 1)
    elif header_row not in (None, "detect"):
        first, names = 1, rows[0]
    else:
        first = body.header(rows, head)
        if first:
            style.on_note(f"Skipped what is above line {line_number(text, head[first].start)}.")
        is_header = body.is_header(rows[first])
        names = rows[first] if is_header else _commented(text, top, separator, body)
        if is_header is None and not (names or header_row):
            raise InputError(
                f"{source} begins with numbers. Give --header-row 0 if it has no header, or "
                f"--header-row {line_number(text, head[first].start)} if these are names."
            )
        first += bool(is_header)
        if not names:
            style.on_note("Found no header, so the columns are column1, column2 and so on.")
    if names and first + 1 < len(rows) and body.is_units(rows[first]):
        style.on_note(f"Skipped line {line_number(text, head[first].start)}, which holds units.")
        first += 1
    if first == len(rows):
        raise InputError(f"{source} needs a header and at least one row of data.")
    start = head[first - 1].end if first else top
    return Layout(separator, _names(names, body, separator, style), start, end, rows[first:])


class _Body:
    """What the lower half of the first rows says about the columns."""

    def __init__(self, rows: list[list[str]], style: Style) -> None:
        lower = rows[len(rows) // 2 :]
        self.gaps = MISSING | {code.lower() for code in style.na}
        self.width = Counter(map(len, reversed(lower))).most_common(1)[0][0]
        self.columns = list(itertools.zip_longest(*lower, fillvalue=""))[: self.width]
        self.used = [j for j, column in enumerate(self.columns) if any(column)]
        self.numeric = [j for j in self.used if self._holds_numbers(self.columns[j])]

    def _holds_numbers(self, column: tuple[str, ...]) -> bool:
        known = list(itertools.islice((c for c in column if c.lower() not in self.gaps), 3))
        return 2 * sum(map(is_number, known)) > len(known)

    def _under_numbers(self, row: list[str]) -> list[str]:
        return [row[j] for j in self.numeric if j < len(row) and row[j].lower() not in self.gaps]

    def _has_only_words(self, row: list[str]) -> bool:
        cells = self._under_numbers(row)
        return bool(cells) and not any(map(is_number, cells))

    def _coverage(self, row: list[str]) -> int:
        return len({row[j] for j in self.used if j < len(row)} - {""})

    def header(self, rows: list[list[str]], head: list[records.Record]) -> int:
        """Return the first row that names most columns, or a fuller one before the data begin."""
        best = None
        for j, row in enumerate(rows):
            filled = sum(map(bool, row))
            if best is None:
                is_corner = len(self.used) == 2 and len(row) > 1 and not row[0]
                is_wide = 2 * filled > len(self.used) and (filled > 1 or len(self.used) < 2)
                is_detail = row[0].endswith(":") and filled == 2
                if (is_wide or is_corner) and not (is_detail or _is_sentence(head[j : j + 2])):
                    best = j
            elif self._has_only_words(row):
                after_gap = head[j].start - head[j - 1].end > 1
                if self._coverage(row) + after_gap > self._coverage(rows[best]):
                    best = j
            elif filled >= len(self.used) or j > best + 20:
                break
        return best or 0

    def is_header(self, row: list[str]) -> bool | None:
        """Tell names, which may be years, from a first row of data. None means it may be either."""
        cells = self._under_numbers(row)
        if not cells or not all(map(is_number, cells)) or (not row[0] and self.numeric[0] > 0):
            return True
        words = [j for j in set(self.used) - set(self.numeric) if j < len(row) and row[j]]
        if any(row[j] in self.columns[j][1:] for j in words):
            return False
        values = [float(cell) for cell in cells if re.fullmatch(r"\d+(?:\.\d+)?", cell)]
        rises = len(values) == len(cells) and values == sorted(set(values))
        labels = rises and (len(values) > 2 or values == [1, 2] or 1900 <= values[0] <= 2100)
        if (words and labels) or (rises and not row[0]):
            return True
        has_row_labels = not row[0] and all(self.columns[0])
        return None if words or rises or has_row_labels else False

    def is_units(self, row: list[str]) -> bool:
        """Say whether the row under the header has only words such as kg above the numbers."""
        cells = self._under_numbers(row)
        marked = any(cell[0] in "[(%$€£°" for cell in cells)
        is_plain = not any(re.match(r"[-+<>~]? ?[.,]?\d", cell) for cell in cells)
        return len(cells) + marked > 1 and is_plain and self._has_only_words(row)


def _is_sentence(pair: list[records.Record]) -> bool:
    """Say whether the first record is a title with a comma, above a blank line and plain CSV."""
    if len(pair) < 2 or pair[1].start - pair[0].end < 2:
        return False
    title, below = (record.text for record in pair)
    return 0 < title.count(", ") == title.count(",") and "," in below and ", " not in below


def _commented(text: str, top: int, separator: str, body: _Body) -> list[str] | None:
    """Return the names in the comment just above the data, if it has one for each column."""
    line = text[:top].rstrip().rpartition("\n")[2].strip()
    names = records.split(line if line.startswith("# of ") else line.lstrip("# "), separator)
    return names if line and len(names) == body.width else None


def _names(given: list[str] | None, body: _Body, separator: str, style: Style) -> list[str]:
    if given is None:
        return [f"column{j + 1}" for j in range(body.width)]
    names = [" ".join(name.split()) for name in given]
    if separator in ("\t", records.UNIT) and len(names) == body.width - 1 == body.used[-1]:
        names.insert(0, "")  # R gives its row labels no name.
    if body.used[-1] < len(names):  # Only the rows end in a separator.
        names += [""] * (body.width - len(names))
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        taken, copies = set(names), Counter[str]()
        for j, name in enumerate(names):
            while name and copies[name] and names[j] in taken:
                names[j] = f"{name}.{copies[name]}"
                copies[name] += names[j] in taken
            taken.add(names[j])
            copies[name] += 1
        style.on_note(f"Added .1, .2 and so on to the names that repeat: {listed(repeated)}.")
    return names


def _above_footer(text: str, top: int, separator: str, style: Style) -> int:
    """Return the offset at which the notes under the table begin.

    They are lines of one cell that a blank line, a mark or the lack of separators sets apart.
    """
    lines: list[tuple[int, str]] = []
    end = len(text)
    while end > top and len(lines) < _FOOTER_LINES:
        start = max(text.rfind("\n", top, end) + 1, top)
        line = text[start:end].strip(" \r")
        if not records.is_blank(line):
            first, *rest = records.split(line, separator)
            is_note = line.startswith(("# ", "Source:", "Note:")) or not any(rest)
            if not is_note or is_number(first) or line.count('"') % 2:
                break
        if lines or not records.is_blank(line):
            lines.append((start, line))
        end = start - 1
    if end <= top or separator not in text[max(top, end - 100_000) : end]:
        return len(text)  # A table of one column.
    lines.reverse()
    for j, (start, line) in enumerate(lines):
        if records.is_blank(line) or separator not in line or _FOOTNOTE.match(line.lstrip('"')):
            notes = [line for _, line in lines[j:] if not records.is_blank(line)]
            opening = notes[0].strip(f'"{separator}')[:40]
            style.on_note(f"Skipped {counted(len(notes), 'line')} under the table: {opening!r}.")
            return start
    return len(text)
