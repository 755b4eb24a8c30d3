"""Write to the terminal. Text from a user's file stays text."""

import json
import math
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from tightfit.core.certificate import Certificate


class TableLine(str):
    """A line of a table. It keeps its cells, which a page lays out in its own way."""

    cells: list[str]
    is_header: bool


def plain(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def say(*lines: str) -> None:
    """Write lines of the result to standard output."""
    for line in lines:
        click.echo(plain(line))


def note(line: str) -> None:
    """Write a remark to standard error."""
    notes_so_far().append(line)
    click.echo(plain(line), file=sys.stderr)  # A progress bar may have taken it over.


def notes_so_far() -> list[str]:
    """Return the remarks of the command that is running."""
    context = click.get_current_context(silent=True)
    return [] if context is None else context.meta.setdefault("tightfit.notes", [])


def shows_progress() -> bool:
    """Say whether a person is watching standard error."""
    return sys.stderr.isatty()


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]], digits: int = 6) -> list[str]:
    """Lay out a table, with text to the left of its column and numbers to the right."""
    body = [list(row) for row in rows]
    texts = [
        [f"{cell:.{digits}g}" if isinstance(cell, float) else plain(str(cell)) for cell in row]
        for row in [header, *body]
    ]
    formats = [
        ("<" if all(isinstance(row[j], str) for row in body) else ">")
        + str(max(len(row[j]) for row in texts))
        for j in range(len(header))
    ]
    lines = [TableLine("  ".join(map(format, row, formats)).rstrip()) for row in texts]
    for line, row in zip(lines, texts, strict=True):
        line.cells, line.is_header = [cell.strip() for cell in row], row is texts[0]
    return [*lines]


def certificate_lines(certificate: "Certificate", rivals: str = "answer") -> list[str]:
    """Put a certificate in words. ``rivals`` names what the bound holds for."""
    claim = "there is no bound on the best possible"
    if math.isfinite(certificate.bound):
        claim = (
            f"no {rivals} is below {certificate.bound:.10g} "
            f"(relative gap {certificate.relative_gap:.1e})"
        )
    return [
        f"Certificate: {certificate.status}",
        f"objective {certificate.objective:.10g}; {claim}",
    ]


def say_json(result: dict[str, Any]) -> None:
    """Write one JSON object. It may hold arrays and certificates; an infinity becomes null."""
    click.echo(json.dumps(_as_json(result), indent=2, allow_nan=False))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    for conversion in ("tolist", "to_dict"):
        if hasattr(value, conversion):
            return _as_json(getattr(value, conversion)())
    return None if isinstance(value, float) and not math.isfinite(value) else value
