"""Penalised regression, with the penalty given or chosen by cross-validation."""

from typing import TYPE_CHECKING, Any

from tightfit.cli.coefficients import coefficient_fields, coefficient_lines
from tightfit.cli.models import Model, Outcome

if TYPE_CHECKING:
    from tightfit.cli.request import Request


def _fit(request: "Request") -> Outcome:
    from tightfit.regression.elastic_net import ElasticNet
    from tightfit.regression.elastic_net_cv import ElasticNetCV

    options = request.options
    rows = request.rows(classes=False)
    table, alpha, ratio = rows.table, options["alpha"], options["l1_ratio"]
    if ratio is None:
        ratio = 1.0 if options["model"] == "lasso" else 0.5
    shared = {"l1_ratio": ratio, "standardize": True, **request.limits()}
    fitted: Any
    if alpha is None:
        refill = table.matrix if table.has_gaps else None
        fitted = ElasticNetCV(cv=request.folds(rows), rule=options["rule"], **shared)
        alpha = fitted.fit(table.matrix(), rows.y, rows.weights, refill=refill).alpha_
    else:
        fitted = ElasticNet(alpha, **shared).fit(table.matrix(), rows.y, rows.weights)
    linear = table, fitted.coef_, fitted.intercept_
    fields = {"alpha": alpha, "l1_ratio": ratio, **coefficient_fields(*linear)}
    lines = [f"Lasso for {rows.target}: {len(rows.y):,} rows", "", *coefficient_lines(*linear)]
    return Outcome(rows, fitted, fitted.certificate_, fields, lines)


_TAKES = ("alpha", "weight", "group", "folds", "rule")
MODELS = [Model("lasso", _fit, _TAKES), Model("elastic-net", _fit, (*_TAKES, "l1_ratio"))]
