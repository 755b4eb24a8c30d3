"""Show the standard errors and statistics of an unpenalised fit."""

import math
import re
from typing import TYPE_CHECKING, Any

from tightfit.cli.output import note, table_lines
from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from tightfit.features.table import EncodedTable

_STATISTICS = ("deviance", "null_deviance", "log_likelihood", "aic", "bic", "scale", "rank")
_HEADER = ["", "coefficient", "std. error", "statistic", "p", "lower 95%", "upper 95%"]


def summary_of(
    model: Any, table: "EncodedTable", options: dict[str, Any]
) -> tuple[dict[str, Any], list[str]] | None:
    """Return the JSON's fields and the lines. If there are no standard errors, say why."""
    try:
        frame = model.summary(robust=options["robust"], weights=options["weight_kind"])
    except InputError as error:
        note("No standard errors. " + str(error).replace("weights=", "--weight-kind "))
        return None
    constant = "Intercept"
    while constant in table.names:
        constant = f"({constant})"
    terms, classes = [constant, *table.names], list(getattr(model, "classes_", ()))
    others = frame.pop("collinear_with").tolist() if "collinear_with" in frame else []
    found, lines = [], []
    for k in range(len(frame) // len(terms)):
        part = frame.iloc[k * len(terms) : (k + 1) * len(terms)]
        found.append(dict(zip(terms, part.to_dict("records"), strict=True)))
        body = [
            [term, row[0], *("" if math.isnan(x) else float(f"{x:.4g}") for x in row[1:])]
            for term, row in zip(terms, part.to_numpy().tolist(), strict=True)
        ]
        title = [f"Log odds of {classes[k + 1]} against {classes[0]}"] if classes else []
        lines += ["", *title, *table_lines(_HEADER, body)]
    collinear = {
        term: [terms[int(j) + 1] if j else constant for j in re.findall(r"x(\d+)|Intercept", on)]
        for term, on in zip(terms, others, strict=False)
        if on
    }
    lines += [f"{term} is collinear with {', '.join(on)}" for term, on in collinear.items()]
    fields = {name: getattr(model, f"{name}_") for name in _STATISTICS}
    explained = 1 - model.deviance_ / model.null_deviance_ if model.null_deviance_ else 0.0
    fit = f"Deviance {model.deviance_:.6g}, of {model.null_deviance_:.6g} without the columns"
    if model.family_ == "gaussian":
        fit = f"R squared {explained:.4g}, residual standard deviation {model.scale_:.6g}"
    criteria = f"AIC {model.aic_:.6g}, BIC {model.bic_:.6g}"
    lines += ["", fit, f"Log-likelihood {model.log_likelihood_:.6g}, {criteria}"]
    fields["summary"] = found[0] if len(found) == 1 else dict(zip(classes[1:], found, strict=True))
    return fields | {"collinear": collinear}, lines
