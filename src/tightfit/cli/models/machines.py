"""Support vector machines on numbers, categories and text."""

from typing import TYPE_CHECKING

import click

from tightfit.cli.models import Model, Outcome
from tightfit.svm.gram import kernels

if TYPE_CHECKING:
    from tightfit.cli.request import Request

_POSITIVE = click.FloatRange(min=0, min_open=True)
COST = click.Option(
    ["--C", "-C", "C"],
    type=_POSITIVE,
    help="The weight of a machine's loss.  [default: by cross-validation]",
)
DEGREE = click.Option(["--degree"], type=click.IntRange(min=1), help="The degree of a polynomial.")
_SHARED = (
    click.Option(
        ["--text"],
        metavar="COLUMN",
        multiple=True,
        help="A column of free text, whose words are counted. Repeatable.",
    ),
    click.Option(
        ["--dictionary"], metavar="FILE", help="Count only these words and phrases, one on a line."
    ),
    click.Option(["--balanced"], is_flag=True, help="Give every class the same total weight."),
    COST,
)
_KERNEL = click.Option(
    ["--kernel"],
    type=click.Choice([*kernels.NAMES, "linear"], case_sensitive=False),
    default="rbf",
    show_default=True,
    help="The kernel of svm. That of poly is (gamma x.z + 1)^degree, by default cubic.",
)
_GAMMA = click.Option(
    ["--kernel-gamma"], type=_POSITIVE, help="The kernel's gamma.  [default: by cross-validation]"
)
_LOSS = click.Option(
    ["--loss"],
    type=click.Choice(["squared-hinge", "hinge"], case_sensitive=False),
    default="squared-hinge",
    show_default=True,
    help="The loss of linear-svm.",
)


def _fit(request: "Request") -> Outcome:
    from tightfit.cli.machines import fit_machine

    options = request.options
    if options["dictionary"] is not None and not options["text"]:
        raise click.UsageError("--dictionary needs --text, to name the column that it is found in.")
    if options["degree"] is not None and options["kernel"] != "poly":
        raise click.UsageError("--degree needs --kernel poly.")
    if options["kernel_gamma"] is not None and options["kernel"] == "linear":
        raise click.UsageError("--kernel linear has no gamma.")
    return fit_machine(request)


_TAKES = ("weight", "group", "folds")
MODELS = [
    Model("svm", _fit, _TAKES, (*_SHARED, _KERNEL, _GAMMA, DEGREE)),
    Model("linear-svm", _fit, _TAKES, (*_SHARED, _LOSS)),
]
