"""Linear discriminant analysis on a sparse precision matrix."""

from typing import TYPE_CHECKING, Any

from tightfit.cli.coefficients import coefficient_fields, coefficient_lines, linear_fields
from tightfit.cli.models import Model, Outcome, refuse_folds
from tightfit.cli.output import note, table_lines

if TYPE_CHECKING:
    from tightfit.cli.request import Request
    from tightfit.features.table import EncodedTable

_SHOWN = 3
_SLOW_COLUMNS = 3000


def _fit(request: "Request") -> Outcome:
    from tightfit.graphical.discriminant import SparseDiscriminant

    alpha = request.options["alpha"]
    if alpha is not None:
        refuse_folds("--alpha")
    rows = request.rows(classes=True, unpenalised=alpha == 0)
    table, folds = rows.table, request.folds(rows) if alpha is None else None
    X, refill = table.matrix(), table.matrix if table.has_gaps else None
    if folds and len(table.names) > _SLOW_COLUMNS:
        note(f"Choosing alpha for {len(table.names):,} columns takes minutes. --alpha skips that.")
    model = SparseDiscriminant("cv" if alpha is None else alpha, cv=folds, **request.limits())
    model.fit(X, rows.y, rows.weights, refill=refill, names=table.names)

    classes, edges = model.classes_.tolist(), len(model.edges())
    accuracy = float(model.score(X, rows.y, rows.weights))
    fields = {"alpha": model.alpha_, "classes": classes, "n_edges": edges}
    fields["training_accuracy"] = accuracy
    lines = [
        f"Sparse discriminant for {rows.target}: {len(rows.y):,} rows, {len(classes)} classes",
        f"{edges:,} edges among {len(table.names):,} columns at alpha {model.alpha_:.4g}",
        f"{accuracy:.1%} of the training rows are classified correctly",
    ]
    if alpha is None:
        fields["cv_brier_score"] = brier = float(model.cv_results_["brier_score"].min())
        lines.append(f"Cross-validation chose alpha, with a held-out Brier score of {brier:.4g}")
    if len(classes) == 2:
        linear = table, model.coef_, model.intercept_[0]
        fields |= coefficient_fields(*linear)
        lines += ["", f"Log odds of {classes[1]} against {classes[0]}", *coefficient_lines(*linear)]
    else:
        fields |= linear_fields(table, model)
        lines += ["", *_class_lines(table, model)]
    return Outcome(rows, model, model.certificate_, fields, lines)


def _class_lines(table: "EncodedTable", model: Any) -> list[str]:
    """Tabulate the columns that move each class's score most, per standard deviation."""
    body = []
    for k, effects in enumerate(model.coef_ * table.deviations()):
        order = abs(effects).argsort()[::-1][:_SHOWN]
        largest = ", ".join(f"{table.names[j]} {effects[j]:+.3g}" for j in order)
        body.append((str(model.classes_[k]), float(model.priors_[k]), largest))
    return table_lines(["class", "share", "largest coefficients, per std. dev."], body, 3)


MODELS = [Model("lda", _fit, ("alpha", "weight", "group", "folds"))]
