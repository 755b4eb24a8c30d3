"""The margin between two classes, or the proof that there is none."""

from typing import TYPE_CHECKING, Any

import click

from tightfit.cli.coefficients import coefficient_fields, coefficient_lines
from tightfit.cli.models import Model, Outcome
from tightfit.cli.output import say_json, table_lines

if TYPE_CHECKING:
    from tightfit.cli.request import Request
    from tightfit.features.target import Supervised

_SHOWN = 50
_OPTIONS = (
    click.Option(
        ["--goal"],
        type=click.Choice(["margin", "slack", "tradeoff"], case_sensitive=False),
        default="margin",
        show_default=True,
        help="What a separator seeks: the widest margin, the least slack, or a mix set by --C (1).",
    ),
    click.Option(
        ["--basis"],
        type=click.Choice(["linear", "quadratic", "ellipsoid", "polynomial"], case_sensitive=False),
        default="linear",
        show_default=True,
        help="The shape of a separator. A polynomial is cubic unless --degree says otherwise.",
    ),
    click.Option(
        ["--file-units"],
        is_flag=True,
        help="Measure a separator's margin in the file's units, not in standard deviations.",
    ),
)


def _fit(request: "Request") -> Outcome:
    import numpy as np

    from tightfit.core.errors import InfeasibleError, InputError
    from tightfit.svm.separation.separator import Separator

    options = request.options
    goal, basis, standardize = options["goal"], options["basis"], not options["file_units"]
    if options["C"] is not None and goal != "tradeoff":
        raise click.UsageError("--C needs --goal tradeoff.")
    if options["degree"] is not None and basis != "polynomial":
        raise click.UsageError("--degree needs --basis polynomial.")
    rows = request.rows(classes=True)
    if (count := len(np.unique(rows.y))) > 2:
        raise InputError(
            f"A separator takes two classes, and {rows.target!r} has {count}. "
            "Keep the rows of two, or use --model svm."
        )
    given = {name: options[name] for name in ("C", "degree") if options[name] is not None}
    fitted = Separator(goal, basis, standardize=standardize, **given, **request.limits())
    try:
        fitted.fit(rows.table.matrix(), rows.y, rows.weights)
    except InfeasibleError as error:
        raise InfeasibleError(_overlap(request, rows, error.proof), error.proof) from None
    slack = float(fitted.slack_.sum() if rows.weights is None else rows.weights @ fitted.slack_)
    outer, inner = classes = fitted.classes_.tolist()
    wrong = int(np.count_nonzero(fitted.slack_ >= 1))
    fields = {"goal": goal, "basis": basis, "classes": classes, "standardized": standardize}
    fields |= {"margin": fitted.margin_, "slack": slack, "rows_misclassified": wrong}
    where = "standard deviations" if standardize else "the file's units"
    lines = [
        f"Separator ({basis}, {goal}) for {rows.target}: {len(rows.y):,} rows",
        f"positive for {inner}, negative for {outer}",
        f"margin {fitted.margin_:.6g}, the slab's full width, in {where}",
        f"total slack {slack:.6g}; rows on the wrong side: {wrong:,}",
        "",
    ]
    terms, shown = _terms(rows, fitted)
    return Outcome(rows, fitted, fitted.certificate_, fields | terms, lines + shown)


def _terms(rows: "Supervised", fitted: Any) -> tuple[dict[str, Any], list[str]]:
    """Return the coefficients, for the JSON and as lines."""
    from tightfit.svm.separation.basis import degree_of, monomial_names

    names, coef, intercept = rows.table.names, fitted.coef_[0], float(fitted.intercept_[0])
    degree, fields = degree_of(fitted.basis, fitted.degree), {}
    if degree == 1:
        if fitted.closest_points_ is not None:
            points = [dict(zip(names, point, strict=True)) for point in fitted.closest_points_]
            fields["closest_points"] = points
        linear = rows.table, coef, intercept
        return fields | coefficient_fields(*linear), coefficient_lines(*linear)
    terms = dict(zip(monomial_names(names, degree), coef.tolist(), strict=True))
    frame = zip(names, fitted.origin_.tolist(), fitted.unit_.tolist(), strict=True)
    moved = [row for row in frame if row[1:] != (0, 1)]
    largest = sorted(terms.items(), key=lambda term: -abs(term[1]))[:_SHOWN]
    lines = table_lines(["", "coefficient"], [("Intercept", intercept), *largest])
    if len(terms) > _SHOWN:
        lines.append(f"and {len(terms) - _SHOWN:,} smaller ones, which --json lists")
    if moved:
        lines += ["", "The terms are made of (column - origin) / unit:"]
        lines += table_lines(["", "origin", "unit"], moved[:_SHOWN])
    frames = {name: {"origin": origin, "unit": unit} for name, origin, unit in moved}
    return {"intercept": intercept, "coefficients": terms, "columns": frames}, lines


def _overlap(request: "Request", rows: "Supervised", proof: dict[str, Any]) -> str:
    """Put the proof in the file's terms, and print it whole if JSON was asked for."""
    import numpy as np

    from tightfit.core.wording import listed

    basis, used, weights = request.options["basis"], proof["rows"], proof["weights"]
    places = (rows.frame.index[used] + 1).tolist()
    one = used[rows.y[used] == rows.y[used[0]]]
    point = dict(zip(rows.table.names, weights[one] @ rows.table.matrix()[one], strict=True))
    if click.get_current_context().params["as_json"]:
        evidence = {"point": point, "data_rows": places, "weights": weights[used]}
        say_json({"model": "separator", "separable": False, "certificate": None, "proof": evidence})
    sides = [
        f"data rows {listed([str(row) for row in np.compress(rows.y[used] == label, places)])} "
        f"of class {label}"
        for label in np.unique(rows.y)
    ]
    outer, inner = np.unique(rows.y)
    more = {
        "linear": "",
        "ellipsoid": f" Around it, class {inner} spreads at least as far in every direction. The "
        f"class that sorts last goes inside: to enclose {outer}, rename it.",
    }.get(basis, " Their monomials average to the same values too.")
    return (
        f"The classes cannot be separated with the {basis} basis. The point "
        f"({listed([f'{name} {value:.6g}' for name, value in point.items()])}) lies in both "
        f"convex hulls: it is an average of {sides[0]}, and of {sides[1]}.{more} "
        "Use --goal slack or --goal tradeoff, or another --basis."
    )


MODELS = [Model("separator", _fit, ("weight", "C", "degree"), _OPTIONS)]
