"""``tightfit complete``: fill the blanks of a table."""

from typing import Any

import click

from tightfit.cli.ratings_options import refuse_unless, solver_options
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option


@click.command()
@click.argument("matrix")
@click.option(
    "--model",
    type=click.Choice(["completion", "factorization"], case_sensitive=False),
    default="completion",
    show_default=True,
    help="The nuclear norm, or a fixed rank.",
)
@click.option("--rank", type=click.IntRange(min=1), help="The number of factors.  [default: 64]")
@click.option(
    "--label", metavar="COLUMN", multiple=True, help="Copy a column without fitting it. Repeatable."
)
@click.option(
    "--effects/--no-effects",
    default=None,
    help="Fit a mean, and row and column effects.  [default: unless --alpha is 0]",
)
@click.option(
    "--standardize/--no-standardize",
    default=None,
    help="Put the columns on one scale.  [default: without --alpha, if their scales differ widely]",
)
@solver_options
@report_option
@reading_options
def complete(matrix: str, reading: dict[str, Any], **options: Any) -> None:
    """Fill the blanks of a table of numbers by a low-rank fit, and keep its known cells.

    MATRIX is a file, or - for standard input. Columns of text are copied. The table goes to the
    file given with -o, or else to standard output.

    \b
    Example:
      printf 'a,b,c\\n1,2,3\\n2,4,6\\n3,6,9\\n,2,3\\n' | tightfit complete - --alpha 0
    """
    refuse_unless(options, "rank", "factorization")
    from tightfit.cli.completing import run

    run(matrix, reading, options)
