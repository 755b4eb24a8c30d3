"""``tightfit detect``: which rule to decide by."""

from typing import Any

import click

from tightfit.cli.options import json_option, output_option
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option


@click.command()
@click.argument("distributions")
@click.option("--outcome", metavar="COLUMN", help="What names the outcomes.  [default: detected]")
@click.option(
    "--hypothesis",
    "hypotheses",
    metavar="COLUMN",
    multiple=True,
    help="The columns to decide among, the null hypothesis first.  [default: all, in order]",
)
@click.option(
    "--weight",
    type=click.FloatRange(min=0),
    help="Minimise false positives plus this many times the false negatives.",
)
@click.option(
    "--max-false-positive",
    type=click.FloatRange(0, 1),
    metavar="RATE",
    help="Minimise false negatives within this rate of false positives.",
)
@click.option(
    "--prior",
    metavar="A,B,...",
    help="How common each hypothesis is. Minimise the expected cost.  [default: equal]",
)
@click.option(
    "--cost",
    "costs",
    type=(str, str, float),
    metavar="DECIDED TRUE AMOUNT",
    multiple=True,
    help="The cost of one kind of decision. Repeatable.  [default: 1 for each error]",
)
@click.option("--curve", metavar="FILE", help="Write the trade-off of the two errors as CSV.")
@output_option("Write the rule as CSV.")
@json_option
@report_option
@reading_options
def detect(**options: Any) -> None:
    """Find the best rule for deciding among hypotheses from one outcome.

    DISTRIBUTIONS is a file, or - for standard input, with a row for each outcome and a column of
    probabilities or counts for each hypothesis. By default the worst error is minimised.

    \b
    Example:
      printf 'test,well,ill\\nlow,70,10\\nmid,20,10\\nhigh,10,80\\n' | tightfit detect -
    """
    goals = [options[name] is not None for name in ("weight", "max_false_positive")]
    if sum(goals) + bool(options["costs"] or options["prior"] is not None) > 1:
        raise click.UsageError(
            "Give only one of --weight, --max-false-positive, and --prior with --cost."
        )
    from tightfit.cli.detectors.rule import find_and_show

    find_and_show(options)
