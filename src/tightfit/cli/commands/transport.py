"""``tightfit transport``: the cheapest way to move stock."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.options import json_option, output_option, time_limit_option
from tightfit.cli.output import certificate_lines, say, say_json, table_lines
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option, write_report
from tightfit.cli.saving_plots import check_picture_name, save_plot
from tightfit.report.pictures import of_plan

if TYPE_CHECKING:
    import pandas as pd

    from tightfit.transport.result import TransportPlan

_SHOWN = 50


@click.command()
@click.argument("table")
@click.option(
    "--rate",
    type=float,
    default=1.0,
    help="The cost of one unit over one unit of distance.  [default: 1]",
)
@click.option("--name", metavar="COLUMN", help="The places' names.  [default: name, or the first]")
@click.option("--before", metavar="COLUMN", help="The stock that a place has.  [default: before]")
@click.option("--after", metavar="COLUMN", help="The stock that a place needs.  [default: after]")
@click.option(
    "--coordinate",
    metavar="COLUMN",
    multiple=True,
    help="One coordinate. Repeatable.  [default: latitude and longitude, or x, y and z]",
)
@click.option(
    "--metric",
    type=click.Choice(["euclidean", "sqeuclidean", "manhattan", "great_circle"]),
    help="The distance.  [default: great_circle (km) for latitude and longitude, or euclidean]",
)
@time_limit_option
@output_option("Write the shipments as CSV.")
@click.option("--plot", metavar="FILE", callback=check_picture_name, help="Draw the shipments.")
@json_option
@report_option
@reading_options
def transport(
    table: str,
    rate: float,
    output: str | None,
    plot: str | None,
    as_json: bool,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Find the cheapest way to move stock, with the prices that prove it.

    TABLE is a file, or - for standard input. It is either a table of costs, with a row for each
    supplier, a column for each customer, a column named supply and a row named demand; or a list
    of places, with their coordinates and their stock before and after. A blank cost means that
    there is no route. Surplus supply stays where it is.

    \b
    Example:
      printf 'name,x,before,after\\nA,0,1,2\\nB,1,2,3\\nC,2,4,2\\n' | tightfit transport -
    """
    if not 1e-100 <= rate <= 1e100:
        raise click.BadParameter("it must be a number from 1e-100 to 1e100.", param_hint="--rate")
    from tightfit.cli.shipping import plan_for
    from tightfit.files.writing import write_csv

    plan = plan_for(table, reading, options).scaled(rate)
    shipments = plan.to_frame()
    if output is not None:
        write_csv(shipments, output)
    if plot is not None:
        save_plot(plan.plot, plot, (9, 6))
    lines = _lines(plan, shipments)
    write_report(lines, plan.certificate, of_plan(plan))
    if as_json:
        fields = {"cost": plan.cost, "shipments": shipments.to_dict("records")}
        for name in ("supply_prices", "demand_prices", "surplus"):
            fields[name] = getattr(plan, name).to_dict()
        say_json(fields | {"certificate": plan.certificate})
    else:
        say(*lines, "", *certificate_lines(plan.certificate, "plan"))


def _lines(plan: "TransportPlan", shipments: "pd.DataFrame") -> list[str]:
    lines = ["Nothing needs to move."]
    if len(shipments):
        lines = _table(["from", "to", "amount", "unit cost", "cost"], shipments.to_numpy().tolist())
    lines += ["", f"Total cost: {plan.cost:.12g}"]
    if (surplus := math.fsum(plan.surplus)) > 0:
        kept = list(plan.surplus[plan.surplus > 0].items())
        lines += [
            "",
            f"A surplus of {surplus:.12g} stays where it is.",
            *_table(["supplier", "keeps"], kept),
        ]
    if len(shipments):
        lines += ["", "Prices: on no route is the cost below the sum of the two."]
        lines += [*_table(["supplier", "price"], list(plan.supply_prices.items())), ""]
        lines += _table(["customer", "price"], list(plan.demand_prices.items()))
    return lines


def _table(header: list[str], rows: Sequence[Any]) -> list[str]:
    more = [f"... and {len(rows) - _SHOWN:,} more, which --json shows"] * (len(rows) > _SHOWN)
    return [*table_lines(header, rows[:_SHOWN], digits=10), *more]
