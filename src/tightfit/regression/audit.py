"""Score given coefficients afresh against their problem."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.certificate import Certificate, Status, relative_gap
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.base import LinearModel
from tightfit.regression.elastic_net import ElasticNet, Lasso
from tightfit.regression.elastic_net_cv import ElasticNetCV, LassoCV
from tightfit.regression.foreign import FOREIGN, restated
from tightfit.regression.glm import GLM, GLMCV
from tightfit.regression.least_squares.linear_regression import LinearRegression
from tightfit.regression.least_squares.ridge import Ridge
from tightfit.regression.least_squares.ridge_cv import RidgeCV
from tightfit.regression.logistic import LogisticRegression, LogisticRegressionCV
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.nonconvex import (
    BridgeRegression,
    MCPRegression,
    MCPRegressionCV,
    SCADRegression,
    SCADRegressionCV,
)
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.penalties.base import paid
from tightfit.regression.prediction import check_columns
from tightfit.regression.sample import Sample, check_sample
from tightfit.regression.setting import Setting, mean_losses
from tightfit.regression.solver.newton.firth import FirthProblem

MODELS = (
    *FOREIGN,
    Path,
    *(ElasticNet, ElasticNetCV, Lasso, LassoCV, LinearRegression, Ridge, RidgeCV),
    *(GLM, GLMCV, LogisticRegression, LogisticRegressionCV),
    *(MCPRegression, MCPRegressionCV, SCADRegression, SCADRegressionCV, BridgeRegression),
)


def certify(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None) -> Any:
    """Audit every step of a path, or a fitted estimator: ours or scikit-learn's."""
    if isinstance(model, Path):
        X = check_columns(X, model.n_columns, model.names, "The path")
        sample = check_sample(X, y, sample_weight, offset, model.setting.form)
        _check_classes(model.classes, sample)
        fits = model.alphas, model.coefs, model.intercepts
        return _certify(sample, model.setting, model.l1_ratio, *fits, 1e-6 if tol is None else tol)
    ours = model._stated() if isinstance(model, LinearModel) else restated(model)
    names = getattr(model, "feature_names_in_", None)
    coef = np.atleast_2d(checks.check_floats("coef_", model.coef_))
    X = check_columns(X, coef.shape[1], None if names is None else list(names), "The model")
    sample, setting = ours._state(X, y, sample_weight, offset)
    _check_classes(getattr(model, "classes_", None), sample)
    alpha, l1_ratio = ours._strength()
    intercept = np.broadcast_to(checks.check_floats("intercept_", model.intercept_), len(coef))
    fit = np.array([alpha]), coef[None], intercept[None]
    tol = ours.tol if tol is None else tol
    return _certify(sample, setting, l1_ratio, *fit, tol, getattr(ours, "firth", False))[0]


def _check_classes(classes: Any, sample: Sample) -> None:
    if classes is None or sample.classes is None:
        return
    if (own := classes.tolist()) != (given := sample.classes.tolist()):
        raise InputError(f"y has the classes {given}, but the model was fitted to {own}.")


def _certify(
    sample: Sample,
    setting: Setting,
    l1_ratio: float,
    alphas: FloatArray,
    coefs: FloatArray,
    intercepts: FloatArray,
    tol: float,
    firth: bool = False,
) -> list[Certificate]:
    """Certify steps of coefficients in the user's units."""
    began, targets = time.perf_counter(), sample.rows.n_targets
    intercepts = intercepts.reshape(len(alphas), -1)
    coefs = coefs.reshape(*intercepts.shape, -1)
    if coefs.shape[1] != targets:
        raise InputError(f"y has {targets} targets, but the model was fitted to {coefs.shape[1]}.")
    if not (np.isfinite(coefs).all() and np.isfinite(intercepts).all()):
        raise InputError("The model's coefficients or intercept contain NaN or infinity.")
    feasible = ((coefs >= setting.lower) & (coefs <= setting.upper)).all(axis=(1, 2))
    feasible &= setting.fit_intercept | (intercepts == 0).all(axis=1)
    columns = np.flatnonzero(coefs.any(axis=(0, 1)))
    fits = columns, coefs[:, :, columns], intercepts
    with threads.using(None):
        solver = PathSolver(setting, sample.matrix(setting, len(alphas) * targets), l1_ratio)
        if firth:
            return [_of_firth(solver, fits, tol)]
        levels, units = (
            alphas ** (1 / setting.form.exponent),
            setting.objective_units(solver.data, alphas),
        )
        objectives = mean_losses(setting, solver.data, *fits)
        for problem, variables, values in solver.candidates(*fits):
            objectives += paid(problem.penalty, levels, variables, np.ascontiguousarray(values))
        null = sum(problem.loss.null_loss for problem in solver.problems)
        sizes = np.maximum(objectives, EPSILON * null)
        objectives = np.where(feasible, objectives, np.inf)
        if solver.problems[0].penalty.is_convex or not alphas.any():
            solver.warm_start(columns, fits[1][0], intercepts[0])
            solved = solver.solve(alphas, StoppingRule(tol / 100), sample).certificates
            numbers = zip((units * objectives).tolist(), (units * sizes).tolist(), strict=True)
            found = [_bounded(*pair, best, tol) for pair, best in zip(numbers, solved, strict=True)]
        else:
            gains = _gains(solver, levels, fits, objectives)
            numbers = zip(objectives.tolist(), sizes.tolist(), strict=True)
            found = [_local(*pair, gain, tol) for pair, gain in zip(numbers, gains, strict=True)]
    seconds = (time.perf_counter() - began) / len(alphas)
    return [replace(each, seconds=seconds) for each in found]


def _bounded(objective: float, size: float, best: Certificate, tol: float) -> Certificate:
    bound = min(best.bound, objective)
    status = Status.OPTIMAL if relative_gap(objective, bound, size) <= tol else Status.SUBOPTIMAL
    return Certificate(status, objective, bound, size, best.iterations)


def _local(objective: float, size: float, gain: float, tol: float) -> Certificate:
    share = float(gain / size) if gain else 0.0
    status = Status.LOCAL if share <= tol else Status.SUBOPTIMAL
    return Certificate(status, objective, -math.inf, size, stationarity=share)


def _gains(solver: PathSolver, alphas: FloatArray, fits: Any, objectives: FloatArray) -> FloatArray:
    """Return what one coefficient, and the best intercept under squared loss, can gain."""
    gains, scored = np.zeros((2, len(alphas)))
    for problem, variables, values in solver.candidates(*fits):
        for steps in (slice(first, first + 16) for first in range(0, len(alphas), 16)):
            coefs = np.ascontiguousarray(values[steps])
            evaluation = problem.loss.evaluate(variables, coefs, by_rows=True)
            scores = problem.score(alphas[steps], variables, coefs, evaluation, 0.0)
            assert scores.stationarity is not None
            gains[steps] = np.maximum(gains[steps], scores.stationarity * scores.sizes)
            scored[steps] += scores.objectives
    return np.maximum(gains, objectives - scored)


def _of_firth(solver: PathSolver, fits: Any, tol: float) -> Certificate:
    ((problem, used, values),) = solver.candidates(*fits)
    assert isinstance(problem.loss, Likelihood)
    coef, free = np.zeros(len(problem.loss.columns)), problem.entry.lower < problem.entry.upper
    coef[used] = values[0]
    if (at := FirthProblem(problem.loss, free.nonzero()[0]).at(coef[free])) is None:
        return _local(math.inf, 1.0, math.inf, tol)
    gain = np.square(at.whitener @ at.pulls).sum() / 2
    return _local(at.objective, max(abs(at.objective), problem.loss.null_loss), gain, tol)
