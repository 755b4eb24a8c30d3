"""Rewrite text whose columns are set apart by spaces as delimited text, line for line."""

import re
from collections import Counter

from tightfit.core.errors import InputError
from tightfit.files.records import COMMENT, UNIT

_WORD = re.compile(r'"[^"]*"(?!\S)|\S+')
_PHRASE = re.compile(r"\S+(?: \S+)*")
_SAMPLE = 500

Spans = list[tuple[int, int]]


def to_delimited(text: str, source: str) -> str:
    """Split each line into words or phrases, or by position where cells are blank."""
    lines = text.split("\n")
    table = [j for j, line in enumerate(lines) if line.strip() and not COMMENT.match(line)]
    if not table:
        return text
    sample = [lines[j] for j in table[:_SAMPLE]]
    form, width = _form(sample)
    other = _PHRASE if form is _WORD else _WORD
    spans = _spans(sample, form, width)
    rows = {j: _cells(lines[j], form) for j in table}
    complete = [j for j in table if len(rows[j]) == width]
    rewritten = lines[: table[0]] + [""] * (len(lines) - table[0])
    for j, row in rows.items():
        if len(row) != width:
            row = _mended(lines[j], row, other, spans)
            if len(row) != width and complete[min(1, len(complete) - 1)] < j < complete[-1]:
                raise InputError(
                    f"{source} is not a table of {width} columns: line {j + 1} has "
                    f"{len(rows[j])} cells between spaces. Write NA for a missing cell, or give "
                    "--sep."
                )
        rewritten[j] = UNIT.join(row)
    if table[0] and (names := _names_in_comments(lines[: table[0]], spans)):
        rewritten[table[0] - 1] = "# " + UNIT.join(names)
    return "\n".join(rewritten)


def _cells(line: str, form: re.Pattern[str]) -> list[str]:
    return line.split() if form is _WORD and '"' not in line else form.findall(line)


def _form(lines: list[str]) -> tuple[re.Pattern[str], int]:
    """Return the way to split that gives the most lines one width, and that width."""
    choices = []
    for form in (_WORD, _PHRASE):
        widths = Counter(len(_cells(line, form)) for line in reversed(lines))
        width, count = widths.most_common(1)[0]
        # pandas leaves the place above its row labels blank.
        count += lines[0][0] == " " and len(_cells(lines[0], form)) == width - 1
        choices.append((count * (width > 1), form, width))
    return max(choices, key=lambda choice: choice[0])[1:]


def _spans(lines: list[str], form: re.Pattern[str], width: int) -> Spans:
    """Return where each column's cells lie on a typical line."""
    complete = [line for line in lines if len(_cells(line, form)) == width]
    return [found.span() for found in form.finditer(complete[len(complete) // 2])]


def _mended(line: str, row: list[str], other: re.Pattern[str], spans: Spans) -> list[str]:
    """Split a line that has too few or too many cells."""
    if len(retry := _cells(line, other)) == len(spans):
        return retry
    if "  " in line:
        for form in (_WORD, _PHRASE):
            if placed := _placed(line, form, spans):
                return placed
    # R leaves the name of the row labels out of the header. Anything else is a title or a note.
    is_header = len(row) == len(spans) - 1 and ('"' in line or len(row) > 1)
    return row if is_header else [line.strip()]


def _placed(line: str, form: re.Pattern[str], spans: Spans) -> list[str] | None:
    """Put each cell in the column that it overlaps most. Return None if two claim one."""
    row = [""] * len(spans)
    for found in form.finditer(line):
        overlaps = [min(found.end(), right) - max(found.start(), left) for left, right in spans]
        if row[j := overlaps.index(max(overlaps))]:
            return None
        row[j] = found[0]
    return row


def _names_in_comments(comments: list[str], spans: Spans) -> list[str] | None:
    """Return the names that the last comments set above the columns, on up to three lines."""
    lines = [line.replace("#", " ", 1) for line in comments[-3:]]
    for form in (_WORD, _PHRASE):
        if len(names := _cells(lines[-1], form)) == len(spans):
            return names
    rows: list[list[str]] = []
    for line in reversed(lines):
        if "  " not in line.strip() or not (row := _placed(line, _PHRASE, spans)):
            break
        rows.insert(0, row)
    columns = enumerate(zip(*rows, strict=True), 1)
    return [" ".join(parts).strip() or f"column{j}" for j, parts in columns]
