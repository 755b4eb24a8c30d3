"""Score a fitted noise model or quantile regression afresh."""

import math
from typing import Any

import numpy as np
from sklearn import linear_model

from tightfit.core import checks, threads
from tightfit.core.certificate import Certificate
from tightfit.core.errors import InputError
from tightfit.core.piecewise.program import audited
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise import likelihood, quantile
from tightfit.regression.prediction import check_columns

MODELS = (
    likelihood.MaximumLikelihoodRegressor,
    quantile.QuantileRegressor,
    linear_model.QuantileRegressor,
)


def certify(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Compare a model's objective with the bound of a new solve.

    A model that breaks its own constraints has an infinite objective.
    """
    stop = StoppingRule(getattr(model, "tol", 1e-6) if tol is None else tol)
    coef = checks.check_floats("coef_", model.coef_).ravel()
    intercept = float(checks.check_floats("intercept_", model.intercept_))
    if not (np.isfinite(coef).all() and math.isfinite(intercept)):
        raise InputError("The model's coefficients or intercept contain NaN or infinity.")
    names = getattr(model, "feature_names_in_", None)
    check_columns(X, len(coef), None if names is None else list(names), "The model")
    family = likelihood if isinstance(model, likelihood.MaximumLikelihoodRegressor) else quantile
    with threads.using(None):
        problem = family.problem_of(model, X, y, sample_weight, offset)
        best = problem.solve(stop)
        theta = problem.data.design.from_user(coef, intercept - problem.data.level)
        allowed = (model.fit_intercept or intercept == 0) and problem.constraints.hold(theta)
        objective = problem.objective(coef, intercept) if allowed else math.inf
    return audited(best.certificate, objective, stop.tol)
