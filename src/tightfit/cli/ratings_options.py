"""The options that ``recommend`` and ``complete`` share, and the estimator that they describe."""

from collections.abc import Callable
from typing import Any

import click

from tightfit.cli.output import shows_progress

_OPTIONS = [
    click.option(
        "--alpha",
        type=click.FloatRange(min=0),
        help="The penalty. 0 matches the known values.  [default: by held-out values]",
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        show_default=True,
        help="Picks what is held out.",
    ),
    click.option(
        "--tol",
        type=click.FloatRange(min=0),
        default=1e-4,
        show_default=True,
        help="The relative gap that counts as optimal.",
    ),
    click.option(
        "--time-limit",
        type=click.FloatRange(min=0),
        metavar="SECONDS",
        help="Stop a fit, and certify what there is.",
    ),
    click.option("--output", "-o", metavar="FILE", help="Write the result as CSV."),
    click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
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
