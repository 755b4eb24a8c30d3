"""``tightfit fit``: a sparse linear model from a table."""

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.output import note, plain, say
from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from tightfit.features.target import Supervised

_SHOWN = 50


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to explain. An example has its own.")
@click.option(
    "--model",
    type=click.Choice(["lasso", "elastic-net"], case_sensitive=False),
    default="lasso",
    show_default=True,
)
@click.option(
    "--family",
    type=click.Choice(["gaussian"], case_sensitive=False),
    help="Treat a target of two values as numbers.",
)
@click.option(
    "--alpha",
    type=click.FloatRange(min=0),
    help="The penalty on standardised columns.  [default: by cross-validation]",
)
@click.option(
    "--l1-ratio", type=click.FloatRange(0, 1), help="The elastic net's share of l1.  [default: 0.5]"
)
@click.option("--drop", metavar="COLUMN", multiple=True, help="Leave a column out. Repeatable.")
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
@click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Shuffles the rows into folds.",
)
@click.option(
    "--tol",
    type=click.FloatRange(min=0),
    default=1e-6,
    show_default=True,
    help="The relative gap that counts as optimal.",
)
@click.option(
    "--time-limit",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="Stop, and certify what there is.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def fit(
    data: str,
    target: str | None,
    drop: tuple[str, ...],
    family: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a sparse linear model to a table, and prove it optimal.

    DATA is a CSV or TSV file, compressed or not; - for standard input; or example:diabetes.
    Columns are standardised, text becomes categories, and missing cells are filled.

    \b
    Example:
      tightfit fit example:diabetes --rule 1se
    """
    if target is None and not data.startswith("example:"):
        raise click.UsageError("Name the column to explain with --target.")
    if options["l1_ratio"] is not None and options["model"] == "lasso":
        raise click.UsageError("--l1-ratio needs --model elastic-net.")
    from tightfit.features.target import split_table
    from tightfit.files.table import read_table

    rows = split_table(read_table(data), "target" if target is None else target, drop)
    values = set(rows.y.tolist())
    if len(values) == 1:
        raise InputError(f"The target {rows.target!r} is constant, so there is nothing to explain.")
    if len(values) == 2 and family is None:
        raise InputError(
            f"The target {rows.target!r} has two values, which means classes. tightfit fits "
            "numeric targets: add --family gaussian to treat these as numbers."
        )
    for line in rows.notes:
        note(line)
    result = _fit(rows, **options)
    if as_json:
        click.echo(json.dumps(result, indent=2, allow_nan=False))
    else:
        _print(result, rows)


def _fit(
    rows: "Supervised",
    model: str,
    alpha: float | None,
    l1_ratio: float | None,
    folds: int,
    rule: str,
    seed: int,
    **limits: Any,
) -> dict[str, Any]:
    """Return the result in the form that ``--json`` prints."""
    from sklearn.model_selection import KFold

    from tightfit.regression.elastic_net import ElasticNet
    from tightfit.regression.elastic_net_cv import ElasticNetCV

    if l1_ratio is None:
        l1_ratio = 1.0 if model == "lasso" else 0.5
    table, n = rows.table, len(rows.y)
    shared = {"l1_ratio": l1_ratio, "standardize": True, "verbose": sys.stderr.isatty(), **limits}
    validation = None
    if alpha is None:
        if n < 3:
            raise InputError("Cross-validation needs at least 3 rows with a target. Give --alpha.")
        splitter = KFold(min(folds, n), shuffle=True, random_state=seed)
        fitted = ElasticNetCV(
            cv=splitter, rule=rule, eps=1e-2 if len(table.names) > n else 1e-3, **shared
        )
        fitted.fit(table.matrix(), rows.y, refill=table.matrix if table.has_gaps else None)
        alpha, step = fitted.alpha_, fitted.alphas_.tolist().index(fitted.alpha_)
        validation = {
            "folds": splitter.n_splits,
            "seed": seed,
            "rule": rule,
            "alpha_min": fitted.alpha_min_,
            "alpha_1se": fitted.alpha_1se_,
            "at_edge": fitted.alpha_at_edge_,
            "mean_squared_error": fitted.cv_results_["mean_mse"][step],
            "standard_error": fitted.cv_results_["standard_error"][step],
        }
    else:
        fitted = ElasticNet(alpha, **shared).fit(table.matrix(), rows.y)
    return {
        "model": model,
        "target": rows.target,
        "rows_used": n,
        "alpha": alpha,
        "l1_ratio": l1_ratio,
        "intercept": fitted.intercept_,
        "coefficients": dict(zip(table.names, fitted.coef_.tolist(), strict=True)),
        "cross_validation": validation,
        "certificate": fitted.certificate_.to_dict(),
        "notes": rows.notes,
    }


def _print(result: dict[str, Any], rows: "Supervised") -> None:
    coefficients, validation = result["coefficients"], result["cross_validation"]
    effects = dict(
        zip(coefficients, rows.table.deviations() * list(coefficients.values()), strict=True)
    )
    used = sorted(
        (name for name in coefficients if coefficients[name]), key=lambda name: -abs(effects[name])
    )
    kept = f"{len(used):,} of {len(coefficients):,} columns kept"
    say(f"{result['model'].capitalize()} for {rows.target}: {result['rows_used']:,} rows, {kept}")
    if validation:
        rule = " (one-standard-error rule)" if validation["rule"] == "1se" else ""
        say(
            f"alpha {result['alpha']:.4g}, by {validation['folds']}-fold cross-validation{rule}",
            f"held-out root mean squared error {validation['mean_squared_error'] ** 0.5:.4g}, "
            f"against the target's standard deviation of {rows.y.std():.4g}",
        )
        if validation["at_edge"]:
            say("The least error is at the edge of the range of alpha, where it has levelled off.")
    else:
        say(f"alpha {result['alpha']:.4g}, as given")
    width = max(len(plain(name)) for name in ["Intercept", *used[:_SHOWN]])
    say(
        "",
        f"{'':{width}}  {'coefficient':>13}  {'per std. dev.':>13}",
        f"{'Intercept':{width}}  {result['intercept']:13.6g}",
    )
    say(
        *(
            f"{plain(name):{width}}  {coefficients[name]:13.6g}  {effects[name]:13.4g}"
            for name in used[:_SHOWN]
        )
    )
    if len(used) > _SHOWN:
        say(f"and {len(used) - _SHOWN:,} smaller ones, which --json lists")
    proof = result["certificate"]
    say(
        "",
        f"Certificate: {proof['status']}",
        f"objective {proof['objective']:.10g}; no fit at this alpha is below {proof['bound']:.10g} "
        f"(relative gap {proof['relative_gap']:.1e})",
    )
