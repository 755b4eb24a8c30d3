"""Regression under Laplace or uniform noise, and of a quantile."""

from typing import TYPE_CHECKING

import click

from tightfit.cli.coefficients import coefficient_fields, coefficient_lines
from tightfit.cli.models import Model, Outcome

if TYPE_CHECKING:
    from tightfit.cli.request import Request

_SCALE = click.Option(
    ["--scale"],
    type=click.FloatRange(min=0, min_open=True),
    help="The known mean size of laplace noise, or half-width of uniform.  [default: estimated]",
)
_QUANTILE = click.Option(
    ["--quantile"],
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.5,
    show_default=True,
    help="The quantile that --model quantile fits. It has no penalty without --alpha.",
)


def _fit_likelihood(request: "Request") -> Outcome:
    from tightfit.core.errors import InfeasibleError
    from tightfit.core.wording import listed
    from tightfit.regression.noise.likelihood import MaximumLikelihoodRegressor

    noise, scale = request.options["model"], request.options["scale"]
    rows = request.rows(classes=False, unpenalised=True)
    fitted = MaximumLikelihoodRegressor(noise, scale=scale, **request.limits())
    try:
        fitted.fit(rows.table.matrix(), rows.y, rows.weights)
    except InfeasibleError as error:
        places = [str(row + 1) for row in rows.frame.index[error.proof["rows"]]]
        raise InfeasibleError(
            f"Uniform noise of half-width {scale:g} is too narrow: any fit misses one of the data "
            f"rows {listed(places, 12)} by {error.proof['least_scale']:.10g} or more. "
            "Raise --scale, or leave it out.",
            error.proof,
        ) from None
    linear = rows.table, fitted.coef_, fitted.intercept_
    fields = {"scale": fitted.scale_, "log_likelihood": fitted.log_likelihood_}
    meaning = "half-width" if noise == "uniform" else "mean absolute noise"
    lines = [
        f"{noise.capitalize()} noise model for {rows.target}: {len(rows.y):,} rows",
        f"scale ({meaning}) {fitted.scale_:.6g}, log-likelihood {fitted.log_likelihood_:.6g}",
        "",
        *coefficient_lines(*linear),
    ]
    return Outcome(rows, fitted, fitted.certificate_, fields | coefficient_fields(*linear), lines)


def _fit_quantile(request: "Request") -> Outcome:
    from tightfit.regression.noise.quantile import QuantileRegressor

    quantile, alpha = request.options["quantile"], request.options["alpha"] or 0.0
    rows = request.rows(classes=False, unpenalised=not alpha)
    fitted = QuantileRegressor(quantile, alpha=alpha, standardize=True, **request.limits())
    fitted.fit(rows.table.matrix(), rows.y, rows.weights)
    linear = rows.table, fitted.coef_, fitted.intercept_
    fields = {"quantile": quantile, "alpha": alpha, **coefficient_fields(*linear)}
    penalty = f", alpha {alpha:g}" if alpha else ""
    title = f"Quantile {quantile:g} of {rows.target}: {len(rows.y):,} rows{penalty}"
    lines = [title, "", *coefficient_lines(*linear)]
    return Outcome(rows, fitted, fitted.certificate_, fields, lines)


MODELS = [
    Model("laplace", _fit_likelihood, ("weight",), (_SCALE,)),
    Model("uniform", _fit_likelihood, ("weight",), (_SCALE,)),
    Model("quantile", _fit_quantile, ("weight", "alpha"), (_QUANTILE,)),
]
