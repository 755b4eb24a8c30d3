"""``--report``: a command takes ``@report_option``, and calls ``write_report`` with its answer."""

import functools
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tightfit import __version__
from tightfit.cli.output import TableLine, notes_so_far, plain, shows_progress, table_lines
from tightfit.core.errors import NoSolutionError
from tightfit.report.content import Picture, Question, Report, Table

if TYPE_CHECKING:
    from pandas import DataFrame

    from tightfit.core.certificate import Certificate

_MOST_COLUMNS = 30
_ONLY_IN_HELP = re.compile(r"\s*(\[default.*|Repeatable\b[^.]*\.)")


def report_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the option. A problem that has no solution gets a page too, which says why."""

    @functools.wraps(command)
    def reporting(*arguments: Any, report: str | None, **options: Any) -> Any:
        try:
            return command(*arguments, **options)
        except NoSolutionError as error:
            write_report(["The problem has no solution.", str(error)], None, solvable=False)
            raise

    return click.option(
        "--report",
        type=click.Path(dir_okay=False),
        metavar="FILE.html",
        callback=_check_name,
        help="Write a page with the answer, its certificate and pictures.",
    )(reporting)


def write_report(
    lines: Iterable[str],
    certificate: "Certificate | None",
    pictures: Iterable[Picture] = (),
    solvable: bool = True,
) -> None:
    """Write the page, if one was asked for. Otherwise a generator is not even started.

    ``lines`` are as for the terminal. Those from ``table_lines`` become tables again.
    """
    context = click.get_current_context()
    if (path := context.params["report"]) is None:
        return
    from tightfit.files.writing import replacing
    from tightfit.report.page import render

    notes = [plain(line) for line in dict.fromkeys(notes_so_far())]
    report = Report(_question(context), _blocks(lines), certificate, [*pictures], notes, solvable)
    page = render(report, __version__, shows_progress())
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")


def frame_lines(frame: "DataFrame", most: int = 25, digits: int = 6) -> Iterator[str]:
    """Yield the top left of a table, and say if there is more."""
    part = frame.iloc[:most, :_MOST_COLUMNS].astype(object)
    cells = part.where(part.notna(), "").to_numpy().tolist()
    yield from table_lines(list(part.columns), cells, digits)
    for shown, count, what in zip(part.shape, frame.shape, ("rows", "columns"), strict=True):
        if shown < count:
            yield f"These are the first {shown:,} of {count:,} {what}. -o writes them all."


def _check_name(_context: Any, _option: Any, path: str | None) -> str | None:
    """Refuse before any work is done. The suffix also keeps a slip from replacing the data."""
    if path is not None and Path(path).suffix.lower() not in (".html", ".htm"):
        raise click.BadParameter("the name must end in .html.")
    if path is not None and not os.path.isdir(Path(path).parent):
        raise click.BadParameter(f"there is no folder {str(Path(path).parent)!r}.")
    return path


def _question(context: click.Context) -> Question:
    """Rebuild the command from the parameters that were given."""
    name, settings = str(context.command.name), []
    words = ["tightfit", name]
    for parameter in context.command.params:
        key = str(parameter.name)
        if key == "report" or context.get_parameter_source(key) == ParameterSource.DEFAULT:
            continue
        value, flag = context.params[key], max(parameter.opts, key=len)
        if not isinstance(parameter, click.Option):
            words.append(value)
            settings.append((key, "standard input" if value == "-" else plain(value), ""))
            continue
        if parameter.is_flag:
            words.append(flag if value else parameter.secondary_opts[0])
            shown = ["yes" if value else "no"]
        else:
            uses = [_typed(each) for each in (value if parameter.multiple else [value])]
            words += [word for use in uses for word in (flag, *use)]
            shown = [" ".join(use) for use in uses]
        meaning = _ONLY_IN_HELP.sub("", parameter.help or "")
        settings.append((flag.lstrip("-"), plain("; ".join(shown)), meaning))
    return Question(name, [plain(shlex.quote(word)) for word in words], settings)


def _typed(value: Any) -> list[str]:
    parts = value if isinstance(value, tuple) else [value]
    return [repr(p).removesuffix(".0") if isinstance(p, float) else str(p) for p in parts]


def _blocks(lines: Iterable[str]) -> list[Table | list[str]]:
    """Gather lines into tables, and into paragraphs that an empty line ends."""
    blocks: list[Any] = []
    for line in lines:
        if isinstance(line, TableLine):
            if line.is_header:
                blocks.append(Table(line.cells))
            else:
                blocks[-1].rows.append(line.cells)
            continue
        if not (line and blocks and isinstance(blocks[-1], list)):
            blocks.append([])
        if line:
            blocks[-1].append(plain(line))
    return [block for block in blocks if block]
