"""The options that every command which reads a table shares."""

import functools
from collections.abc import Callable
from typing import Any

import click

from tightfit.cli.output import note

_OPTIONS = [
    click.option(
        "--sep",
        metavar="TEXT",
        help="What separates the cells, such as ';', '::', tab or space.  [default: detected]",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark.  [default: detected]"
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option(
        "--na",
        metavar="CODE",
        multiple=True,
        help="A cell that means missing, such as -999. Repeatable.",
    ),
    click.option(
        "--header-row",
        type=click.IntRange(min=0),
        metavar="LINE",
        help="The line that names the columns, or 0 for none.  [default: detected]",
    ),
    click.option(
        "--dates",
        type=click.Choice(["dmy", "mdy"], case_sensitive=False),
        help="Whether 01/02/2024 has the day or the month first.  [default: detected]",
    ),
    click.option("--keep-codes", is_flag=True, help="Take numbers such as -999 as measured."),
]


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them on as ``reading``, for ``read_table(path, **reading)``."""

    @functools.wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        names = ("sep", "decimal", "sheet", "na", "header_row", "dates", "keep_codes")
        reading = {name: options.pop(name) for name in names} | {"on_note": note}
        return command(*arguments, reading=reading, **options)

    for option in reversed(_OPTIONS):
        gathered = option(gathered)
    return gathered
