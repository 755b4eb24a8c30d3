"""The models of the regression engine: any family, penalised or not."""

import re
from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.coefficients import linear_fields, linear_lines
from tightfit.cli.models import Model, Outcome, refuse_folds
from tightfit.cli.summary import summary_of
from tightfit.core.errors import InputError, SeparationError

if TYPE_CHECKING:
    from tightfit.cli.request import Request
    from tightfit.features.target import Supervised

# Each model's title, penalty and default share of l1.
_KINDS = {
    "lasso": ("Lasso", "l1", 1.0),
    "elastic-net": ("Elastic net", "l1", 0.5),
    "ridge": ("Ridge", "l2", 0.0),
    "mcp": ("MCP", "mcp", 1.0),
    "scad": ("SCAD", "scad", 1.0),
    "ols": ("Least squares", "l1", 1.0),
    "logistic": ("Logistic regression", "l1", 1.0),
    "glm": ("GLM", "l1", 1.0),
}
_UNPENALISED = ("ols", "logistic", "glm")
_BAD_TARGET = re.compile(r"\by is (\S+) at row (\d+)")


def _fit(request: "Request") -> Outcome:
    from tightfit.regression.glm import GLM, GLMCV

    options = request.options
    (title, penalty, ratio), alpha = _KINDS[options["model"]], options["alpha"]
    if alpha is None and options["model"] in _UNPENALISED:
        alpha = 0.0
    _refuse_idle_options(options, alpha)
    rows, family = _rows(request, unpenalised=alpha == 0)
    if family == "multinomial" and options["offset"]:
        raise InputError("--offset would add the same to every class, which changes nothing.")
    table, ratio = rows.table, ratio if options["l1_ratio"] is None else options["l1_ratio"]
    shared = {"l1_ratio": ratio, "penalty": penalty, "gamma": options["gamma"], **request.limits()}
    data = table.matrix(), rows.y, rows.weights, rows.offset
    model: Any
    try:
        if alpha is None:
            model = GLMCV(family, cv=request.folds(rows), rule=options["rule"], **shared)
            model.fit(*data, groups=rows.groups, refill=table.matrix if table.has_gaps else None)
        else:
            robust = options["robust"] or options["weight_kind"] == "sampling"
            model = GLM(family, alpha, firth=options["firth"], robust=robust, **shared).fit(*data)
    except SeparationError as error:
        raise _in_the_files_terms(error, table.names) from None
    except InputError as error:
        if options["scheduler"] or not (found := _BAD_TARGET.search(str(error))):
            raise
        place = f"{rows.target!r} is {found[1]} in data row {rows.frame.index[int(found[2])] + 1}"
        raise InputError(str(error).replace(found[0], place)) from None

    fields = {"family": family, "alpha": model.alpha_ if alpha is None else alpha}
    fields |= {"l1_ratio": ratio, **linear_fields(table, model), "cross_validation": None}
    kind = "" if family == "gaussian" and options["model"] != "glm" else f" ({family})"
    lines = [f"{title}{kind} for {rows.target}: {len(rows.y):,} rows, {len(table.names):,} columns"]
    if alpha is None:
        fields["cross_validation"] = _validation(model, options["seed"])
        lines += _validation_lines(fields["cross_validation"], model)
    if alpha == 0 and (summary := summary_of(model, table, options)):
        return Outcome(rows, model, model.certificate_, fields | summary[0], lines + summary[1])
    used = int(model.coef_.reshape(-1, len(table.names)).any(axis=0).sum())
    lines += [f"At alpha {fields['alpha']:.4g} the model uses {used:,} of the columns"]
    return Outcome(rows, model, model.certificate_, fields, lines + linear_lines(table, model))


def _refuse_idle_options(options: dict[str, Any], alpha: float | None) -> None:
    """Refuse an option that another one leaves without effect."""
    if alpha != 0 and (options["robust"] or options["firth"] or options["weight_kind"]):
        raise InputError("--robust, --firth and --weight-kind are for a fit without --alpha.")
    if alpha == 0 and options["l1_ratio"] is not None:
        raise InputError("--l1-ratio shapes a penalty, so it needs an --alpha above 0.")
    if options["weight_kind"] and not options["weight"]:
        raise InputError("--weight-kind needs --weight.")
    if alpha is not None:
        refuse_folds("--alpha")


def _rows(request: "Request", unpenalised: bool) -> tuple["Supervised", str]:
    """Prepare the table, and name the family."""
    model, family = request.options["model"], request.options["family"]
    if model == "logistic" and family not in (None, "binomial", "multinomial"):
        raise InputError(f"--family {family} needs --model glm.")
    family = "gaussian" if model == "ols" else family
    classes = {None: model == "logistic" or None, "binomial": None, "multinomial": True}
    rows = request.rows(classes.get(family, False), unpenalised)
    if family is None and rows.has_classes:
        return rows, "binomial" if rows.n_classes == 2 else "multinomial"
    return rows, family or "gaussian"


def _in_the_files_terms(error: SeparationError, names: list[str]) -> SeparationError:
    message = re.sub(r"(?<=['*])x(\d+)\b", lambda found: names[int(found[1])], str(error))
    for python, flag in ("firth=True", "--firth"), ("l1_ratio", "--l1-ratio"):
        message = message.replace(python, flag)
    return SeparationError(message.replace("a penalty", "a penalty (--model lasso)"), error.proof)


def _validation(model: Any, seed: int) -> dict[str, Any]:
    results = model.cv_results_
    step = int((results["alpha"] == model.alpha_).argmax())
    error = "mean_squared_error" if model.family_ == "gaussian" else "mean_deviance"
    return {
        "folds": model.deviance_path_.shape[1],
        "seed": seed,
        "rule": model.rule,
        "alpha_min": model.alpha_min_,
        "alpha_1se": model.alpha_1se_,
        "at_edge": model.alpha_at_edge_,
        error: results["mean_deviance"][step],
        "standard_error": results["standard_error"][step],
    }


def _validation_lines(found: dict[str, Any], model: Any) -> list[str]:
    error = "mean_squared_error" if model.family_ == "gaussian" else "mean_deviance"
    spread = float(f"{found['standard_error']:.2g}")
    lines = [
        f"Held-out {error.replace('_', ' ')} {found[error]:.4g} "
        f"(standard error {spread:g}) over {found['folds']} folds"
    ]
    if found["at_edge"]:
        first = model.alpha_min_ == model.path_.alphas[0]
        edge = "largest: no column helps" if first else "smallest that could help or be fitted"
        lines.append(f"The best alpha is the {edge}")
    return lines


GAMMA = click.Option(
    ["--gamma"], type=float, help="How slowly MCP or SCAD flattens.  [default: 3 and 3.7]"
)
ROBUST = click.Option(["--robust"], is_flag=True, help="Give sandwich (HC1) standard errors.")
FIRTH = click.Option(
    ["--firth"], is_flag=True, help="Use Firth's correction, which is finite under separation."
)
WEIGHT_KIND = click.Option(
    ["--weight-kind"],
    type=click.Choice(["frequency", "precision", "sampling"]),
    help="What --weight means for the standard errors.  [default: frequency, if whole numbers]",
)
_ROWS = ("weight", "offset")
_PENALISED = (*_ROWS, "family", "alpha", "group", "folds", "rule")
_LIKELIHOOD = (*_ROWS, "family", "alpha", "l1_ratio"), (ROBUST, WEIGHT_KIND, FIRTH)
MODELS = [
    Model("lasso", _fit, _PENALISED),
    Model("elastic-net", _fit, (*_PENALISED, "l1_ratio")),
    Model("ridge", _fit, _PENALISED),
    Model("mcp", _fit, (*_PENALISED, "l1_ratio"), (GAMMA,)),
    Model("scad", _fit, (*_PENALISED, "l1_ratio"), (GAMMA,)),
    Model("ols", _fit, _ROWS, (ROBUST, WEIGHT_KIND)),
    Model("logistic", _fit, *_LIKELIHOOD),
    Model("glm", _fit, *_LIKELIHOOD),
]
