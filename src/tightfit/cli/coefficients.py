"""Show the coefficients of a linear model."""

from typing import TYPE_CHECKING, Any

from tightfit.cli.output import table_lines

if TYPE_CHECKING:
    from tightfit.features.table import EncodedTable

_SHOWN = 50


def coefficient_fields(table: "EncodedTable", coef: Any, intercept: Any) -> dict[str, Any]:
    """Return ``intercept`` and ``coefficients`` for the JSON, from one output's values."""
    named = dict(zip(table.names, coef.ravel().tolist(), strict=True))
    return {"intercept": float(intercept), "coefficients": named}


def coefficient_lines(table: "EncodedTable", coef: Any, intercept: Any) -> list[str]:
    """Tabulate one output's coefficients that are not zero, the largest effect first."""
    coef = coef.ravel()
    effects = table.deviations() * coef
    used = sorted(coef.nonzero()[0], key=lambda j: -abs(effects[j]))
    rows = [(table.names[j], coef[j], float(f"{effects[j]:.4g}")) for j in used[:_SHOWN]]
    header = ["", "coefficient", "per std. dev."]
    lines = table_lines(header, [("Intercept", float(intercept), ""), *rows])
    if len(used) > _SHOWN:
        lines.append(f"and {len(used) - _SHOWN:,} smaller ones, which --json lists")
    return lines
