"""The options that mean the same in every command that has them."""

from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
drop_option = click.option(
    "--drop", metavar="COLUMN", multiple=True, help="Leave a column out. Repeatable."
)
time_limit_option = click.option(
    "--time-limit",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="Stop, and certify what there is.",
)


def tol_option(usual: str, default: float | None = None) -> Decorator:
    """Return ``--tol``, whose help gives ``usual`` as the default."""
    text = f"The relative gap that counts as optimal.  [default: {usual}]"
    return click.option("--tol", type=click.FloatRange(min=0), default=default, help=text)


def seed_option(text: str) -> Decorator:
    """Return ``--seed``. Its default is fixed, so that a command always gives the same result."""
    seeds = click.IntRange(0, 2**32 - 1)
    return click.option("--seed", type=seeds, default=0, show_default=True, help=text)


def output_option(text: str, csv: bool = True) -> Decorator:
    """Return ``-o``. For ``csv``, a name of another format is refused before any work is done."""
    file, check = click.Path(dir_okay=False), _check_csv if csv else None
    return click.option("-o", "--output", type=file, callback=check, help=text)


def _check_csv(_context: Any, _option: Any, path: str | None) -> str | None:
    if path is not None:
        from tightfit.files.writing import check_csv_name

        check_csv_name(path)
    return path
