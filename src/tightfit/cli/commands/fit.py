"""``tightfit fit``: a model of one column of a table."""

from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from tightfit.cli.models import Model, models
from tightfit.cli.options import (
    drop_option,
    json_option,
    output_option,
    seed_option,
    time_limit_option,
    tol_option,
)
from tightfit.cli.output import certificate_lines, say, say_json
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option, write_report
from tightfit.regression.losses.families import family_names

if TYPE_CHECKING:
    from tightfit.cli.request import Request

_OWN = {option.name: option for model in models().values() for option in model.options}


@click.command()
@click.argument("data")
@click.option(
    "--target", metavar="COLUMN", help="The column to explain.  [default: one named target]"
)
@click.option(
    "--model",
    type=click.Choice(sorted(models()), case_sensitive=False),
    default="lasso",
    show_default=True,
)
@click.option(
    "--family",
    type=click.Choice(family_names(), case_sensitive=False),
    help="The target's distribution.  [default: classes for text or two values, else gaussian]",
)
@click.option(
    "--alpha",
    type=click.FloatRange(min=0),
    help="The penalty on standardised columns.  [default: cross-validated; logistic, glm: 0]",
)
@click.option(
    "--l1-ratio",
    type=click.FloatRange(0, 1),
    help="The penalty's share that is not ridge.  [default: 0.5 for elastic-net, else 1]",
)
@drop_option
@click.option("--weight", metavar="COLUMN", help="How much each row counts.")
@click.option("--offset", metavar="COLUMN", help="A known term, such as the log of an exposure.")
@click.option("--group", metavar="COLUMN", help="Rows that agree on it share a fold.")
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    default=10,
    show_default=True,
    help="Folds of the cross-validation.",
)
@click.option(
    "--rule",
    type=click.Choice(["min", "1se"]),
    default="min",
    show_default=True,
    help="Take the least error, or the sparsest model within one standard error of it.",
)
@seed_option("Shuffles the rows into folds.")
@tol_option("1e-6; 1e-4 for hinge losses")
@time_limit_option
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Fit on a Dask cluster, or with 'local' start one. DATA may then be many files, such as "
    "'data/*.parquet' or 'data/*.csv'.",
)
@reading_options
@output_option("Save the model, for predict.", csv=False)
@report_option
@json_option
def fit(
    data: str, reading: dict[str, Any], output: str | None, as_json: bool, **options: Any
) -> None:
    """Fit a model of one column of a table, and prove how near it is to the optimum.

    DATA is a file; - for standard input; or example:diabetes, example:iris or another of
    scikit-learn's tables. Columns are standardised, and text becomes categories.

    \b
    Example:
      tightfit fit example:diabetes --rule 1se
    """
    model = models()[options["model"]]
    _refuse_foreign_options(model)
    from tightfit.report.fits import of_fit

    request = _request(data, reading, options)
    if options["target"] is None:
        if "target" not in request.frame.columns:
            raise click.UsageError("Name the column to explain with --target.")
        options["target"] = "target"
    outcome = model.fit(request)
    if output:
        from tightfit.cli.saving import save_outcome

        save_outcome(outcome, output, options["offset"])
    rows, certificate = outcome.rows, outcome.certificate
    write_report(outcome.lines, certificate, of_fit(outcome.estimator, rows, outcome.fields))
    if as_json:
        asked = {"model": model.name, "target": rows.target, "rows_used": len(rows.y)}
        say_json(asked | outcome.fields | {"certificate": certificate, "notes": rows.notes})
    else:
        say(*outcome.lines, "", *certificate_lines(certificate, "such fit"))


fit.params.extend(_OWN.values())


def _request(data: str, reading: dict[str, Any], options: dict[str, Any]) -> "Request":
    """Read the table, or open it on a cluster that stays connected until the command ends."""
    if options["scheduler"] is None:
        from tightfit.cli.request import Request
        from tightfit.cli.tables import read_table

        return Request(read_table(data, **reading), options)
    from tightfit.cli.cluster import on_cluster

    saves = (context := click.get_current_context()).params["output"] is not None
    return context.with_resource(on_cluster(data, reading, options, saves))


def _refuse_foreign_options(model: Model) -> None:
    """Refuse an option that the model would ignore."""
    context = click.get_current_context()
    optional = {"family", "alpha", "l1_ratio", "weight", "offset", "group", "folds", "rule", *_OWN}
    for option in fit.params:
        name = str(option.name)
        if name in optional and context.get_parameter_source(name) != ParameterSource.DEFAULT:
            takers = [
                each.name
                for each in models().values()
                if name in each.takes or option in each.options
            ]
            if model.name not in takers:
                raise click.UsageError(f"{option.opts[0]} needs --model {' or '.join(takers)}.")
