"""Score a fitted separator afresh."""

from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.certificate import Certificate
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.piecewise.program import audited
from tightfit.core.stopping import StoppingRule
from tightfit.svm.labelled import check_new_rows
from tightfit.svm.separation import separator
from tightfit.svm.separation.solver import solve

MODELS = (separator.Separator,)


def certify(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Compare a model's objective with the bound of a new solve.

    The objective is infinite if a hard margin has rows inside it, or an ellipsoid is too flat.
    """
    if offset is not None:
        raise InputError("A separator has no offset.")
    stop = StoppingRule(separator.tolerance(model) if tol is None else tol)
    data = separator.check_two_classes(check_new_rows(model, X), y, sample_weight)
    if data.classes.tolist() != model.classes_.tolist():
        raise InputError(
            f"y has the classes {data.classes.tolist()}, but the model has "
            f"{model.classes_.tolist()}."
        )
    coef = checks.check_floats("coef_", model.coef_).ravel()
    intercept = checks.check_floats("intercept_", model.intercept_).item()
    if not np.isfinite([*coef, intercept]).all():
        raise InputError("The model's coefficients or intercept contain NaN or infinity.")
    with threads.using(None):
        problem = separator.problem_of(model, data, model.origin_, model.unit_)
        try:
            best = solve(problem, stop).certificate
        except InfeasibleError as error:
            raise separator.overlap(
                problem, data, error.proof, model.origin_, model.unit_
            ) from None
        objective = problem.objective(problem.design.from_user(coef, intercept))
    dual = problem.design.on_all_rows(np.asarray(best.dual))
    return audited(replace(best, dual=dual), objective, stop.tol)
