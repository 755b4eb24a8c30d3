"""The options that ``recommend`` and ``complete`` share, and the estimator that they describe."""

from collections.abc import Callable
from typing import Any

import click

from tightfit.cli.options import (
    json_option,
    output_option,
    seed_option,
    time_limit_option,
    tol_option,
)
from tightfit.cli.output import shows_progress

_OPTIONS = [
    click.option(
        "--alpha",
        type=click.FloatRange(min=0),
        help="The penalty. 0 matches the known values.  [default: by held-out values]",
    ),
    seed_option("Picks what is held out."),
    tol_option("1e-4", 1e-4),
    time_limit_option,
    output_option("Write the result as CSV."),
    json_option,
]


def solver_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def refuse_unless(options: dict[str, Any], name: str, *models: str) -> None:
    """Refuse an option that the model would ignore."""
    if options[name] is not None and options["model"] not in models:
        raise click.UsageError(f"--{name} needs --model {' or '.join(models)}.")


def estimator(options: dict[str, Any]) -> Any:
    """Return the estimator that the options ask for."""
    import tightfit

    kind = {
        "completion": "MatrixCompletion",
        "factorization": "MatrixFactorization",
        "max-margin": "MaxMarginFactorization",
    }[options["model"]]
    names = ("alpha", "rank", "C", "tol", "time_limit")
    given = {name: options[name] for name in names if options.get(name) is not None}
    return getattr(tightfit, kind)(**given, random_state=options["seed"], verbose=shows_progress())


def describe(model: Any, options: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """Return a fitted model's rank and penalty, as JSON fields and as a line of text."""
    name = "C" if options["model"] == "max-margin" else "alpha"
    penalty, rank = getattr(model, f"{name}_"), int((model.singular_values_ > 0).sum())
    how = ", chosen on held-out values" if len(model.cv_results_) else ""
    fields = {"model": options["model"], name: penalty, "rank": rank}
    return fields, f"Model: {options['model']} of rank {rank}, with {name} {penalty:.4g}{how}"
