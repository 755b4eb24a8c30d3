"""Show the coefficients of a linear model."""

from typing import TYPE_CHECKING, Any

from tightfit.cli.output import table_lines

if TYPE_CHECKING:
    from tightfit.features.table import EncodedTable

_SHOWN = 50


def linear_fields(table: "EncodedTable", model: Any) -> dict[str, Any]:
    """Return a model's ``intercept`` and ``coefficients``, by class if each class has its own."""
    classes = {"classes": model.classes_.tolist()} if hasattr(model, "classes_") else {}
    if model.coef_.size == len(table.names):
        return classes | coefficient_fields(table, model.coef_, model.intercept_)
    each = [
        coefficient_fields(table, *row) for row in zip(model.coef_, model.intercept_, strict=True)
    ]
    return classes | {
        key: {name: own[key] for name, own in zip(classes["classes"], each, strict=True)}
        for key in each[0]
    }


def linear_lines(table: "EncodedTable", model: Any) -> list[str]:
    """Tabulate a model's coefficients, under a title for each class."""
    classes = getattr(model, "classes_", None)
    if classes is None or model.coef_.size == len(table.names):
        title = [] if classes is None else [f"Log odds of {classes[1]} against {classes[0]}"]
        return ["", *title, *coefficient_lines(table, model.coef_, model.intercept_)]
    shown, lines = max(_SHOWN // len(classes), 5), []
    for name, coef, intercept in zip(classes, model.coef_, model.intercept_, strict=True):
        lines += ["", f"Score of {name}", *coefficient_lines(table, coef, intercept, shown)]
    return lines


def coefficient_fields(table: "EncodedTable", coef: Any, intercept: Any) -> dict[str, Any]:
    """Return ``intercept`` and ``coefficients`` for the JSON, from one output's values."""
    named = dict(zip(table.names, coef.ravel().tolist(), strict=True))
    return {"intercept": float(intercept), "coefficients": named}


def coefficient_lines(
    table: "EncodedTable", coef: Any, intercept: Any, shown: int = _SHOWN
) -> list[str]:
    """Tabulate one output's coefficients that are not zero, the largest effect first."""
    coef = coef.ravel()
    effects = table.deviations() * coef
    used = sorted(coef.nonzero()[0], key=lambda j: -abs(effects[j]))
    rows = [(table.names[j], coef[j], float(f"{effects[j]:.4g}")) for j in used[:shown]]
    header = ["", "coefficient", "per std. dev."]
    lines = table_lines(header, [("Intercept", float(intercept), ""), *rows])
    if len(used) > shown:
        lines.append(f"and {len(used) - shown:,} smaller ones, which --json lists")
    return lines
