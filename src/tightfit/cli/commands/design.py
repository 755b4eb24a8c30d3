"""``tightfit design``: which runs to make."""

from typing import Any

import click

from tightfit.cli.options import json_option, output_option, seed_option, time_limit_option
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option


@click.command()
@click.argument("candidates", required=False)
@click.option(
    "--factor",
    "factors",
    metavar="NAME=LEVELS",
    multiple=True,
    help="A range such as temp=20:80, or temp=20:80:7 for 7 levels; or a list such as "
    "catalyst=A,B,C. Repeatable.",
)
@click.option(
    "--runs", type=click.IntRange(1, 10**6), help="How many runs to make.  [default: give weights]"
)
@click.option(
    "--model",
    type=click.Choice(["linear", "interaction", "quadratic", "cubic"], case_sensitive=False),
    help="[default: quadratic for factors, linear for a file]",
)
@click.option(
    "--term",
    "terms",
    metavar="TERM",
    multiple=True,
    help="In place of --model, a term such as temp, temp^2 or temp*catalyst. Repeatable.",
)
@click.option("--no-intercept", is_flag=True, help="Leave out the constant term.")
@click.option(
    "--criterion",
    type=click.Choice(["D", "A", "E", "I"], case_sensitive=False),
    default="D",
    show_default=True,
    help="Minimise the confidence ellipsoid's volume (D), the total (A) or worst (E) variance of "
    "the coefficients, or the mean variance of predictions (I).",
)
@click.option("--levels", type=click.IntRange(min=2), help="The levels of each range.")
@click.option(
    "--forbid",
    metavar="RULE",
    multiple=True,
    help="Leave out the runs that match, as in temp=70:80,catalyst=C. Repeatable.",
)
@click.option(
    "--cost",
    "costs",
    metavar="COST",
    multiple=True,
    help="What a run costs: a column of the file; a number; catalyst=B:5 for 5 more at that level; "
    "or temp:0.1 for each unit. Repeatable, and added up.",
)
@click.option(
    "--budget",
    type=click.FloatRange(min=0),
    help="The most that all runs may cost, or without --runs the mean run.",
)
@click.option("--max-replicates", type=click.IntRange(min=1), help="The most runs of a candidate.")
@click.option("--existing", metavar="FILE", help="Runs already made, to which --runs are added.")
@click.option(
    "--label",
    "labels",
    metavar="COLUMN",
    multiple=True,
    help="A column of the file to copy to the sheet, and leave out of the model. Repeatable.",
)
@seed_option("Seeds the search and the order of the runs.")
@click.option(
    "--restarts", type=click.IntRange(min=0), help="Searches to make.  [default: while they help]"
)
@time_limit_option
@output_option("Write the run sheet as CSV.")
@json_option
@report_option
@reading_options
def design(**options: Any) -> None:
    """Choose the runs of an experiment, and prove how near they are to the best.

    Give the factors, or CANDIDATES: a file with a row for each run that could be made.

    \b
    Example:
      tightfit design --factor temp=20:80 --factor catalyst=A,B,C --runs 18
    """
    if (options["candidates"] is None) == (not options["factors"]):
        raise click.UsageError("Give either a file of candidates or --factor.")
    for broken, message in (
        (options["model"] and options["terms"], "Give either --model or --term."),
        (
            bool(options["costs"]) != (options["budget"] is not None),
            "--cost and --budget go together.",
        ),
        (options["levels"] and options["candidates"], "--levels is for --factor, not for a file."),
        (options["labels"] and options["factors"], "--label is for a file, not for --factor."),
    ):
        if broken:
            raise click.UsageError(message)
    for name in ("existing", "max_replicates", "restarts"):
        if options[name] is not None and options["runs"] is None:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --runs.")
    from tightfit.cli.designs.sheet import plan, show

    show(plan(options), options)
