"""Score given coefficients afresh against the elastic-net problem."""

import math
import time
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.certificate import Certificate, Status, relative_gap
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.prediction import check_columns
from tightfit.regression.sample import Sample, check_sample
from tightfit.regression.setting import Setting, check_setting


def certify_estimator(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float
) -> Certificate:
    """Audit a fitted lasso or elastic net, ours or scikit-learn's, with or without CV."""
    names = getattr(model, "feature_names_in_", None)
    coef = np.atleast_2d(checks.check_floats("coef_", model.coef_))
    X = check_columns(X, coef.shape[1], None if names is None else list(names), "The model")
    sample = check_sample(X, y, sample_weight, offset)
    shaping = getattr(model, "penalty_factor", None), getattr(model, "bounds", None), model.positive
    standardize = getattr(model, "standardize", False)
    setting = check_setting(sample.rows, model.fit_intercept, standardize, *shaping)
    alpha = checks.check_number(
        "alpha", model.alpha_ if hasattr(model, "alpha_") else model.alpha, 0
    )
    l1_ratio = model.l1_ratio_ if hasattr(model, "l1_ratio_") else getattr(model, "l1_ratio", 1.0)
    intercept = np.broadcast_to(checks.check_floats("intercept_", model.intercept_), len(coef))
    return _certify(sample, setting, l1_ratio, np.array([alpha]), coef[None], intercept[None], tol)[
        0
    ]


def certify_path(
    path: Path, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float
) -> list[Certificate]:
    """Audit every step of a path."""
    X = check_columns(X, path.n_columns, path.names, "The path")
    sample, steps = check_sample(X, y, sample_weight, offset), len(path.alphas)
    coefs, intercepts = (
        path.coefs.reshape(steps, -1, path.n_columns),
        path.intercepts.reshape(steps, -1),
    )
    return _certify(sample, path.setting, path.l1_ratio, path.alphas, coefs, intercepts, tol)


def _certify(
    sample: Sample,
    setting: Setting,
    l1_ratio: float,
    alphas: FloatArray,
    coefs: FloatArray,
    intercepts: FloatArray,
    tol: float,
) -> list[Certificate]:
    """Certify coefficients of shape (steps, targets, columns), with bounds from solving on."""
    began, targets = time.perf_counter(), sample.rows.n_targets
    if coefs.shape[1] != targets:
        raise InputError(f"y has {targets} targets, but the model was fitted to {coefs.shape[1]}.")
    if not (np.isfinite(coefs).all() and np.isfinite(intercepts).all()):
        raise InputError("The model's coefficients or intercept contain NaN or infinity.")
    with threads.using(None):
        solver = PathSolver(setting, sample.matrix(setting, len(alphas) * targets), l1_ratio)
        objectives = sum(
            _objectives(solver, t, alphas, coefs[:, t], intercepts[:, t]) for t in range(targets)
        )
        solver.warm_start(coefs[0])
        solved = solver.solve(alphas, StoppingRule(tol / 100), flat=False).certificates
    floor = EPSILON * sum(problem.loss.null_loss for problem in solver.problems)
    seconds, certificates = (time.perf_counter() - began) / len(alphas), []
    for objective, best in zip(np.asarray(objectives).tolist(), solved, strict=True):
        bound = min(best.bound, objective)
        size = max(objective, floor) if math.isfinite(objective) else best.size
        status = (
            Status.OPTIMAL if relative_gap(objective, bound, size) <= tol else Status.SUBOPTIMAL
        )
        certificates.append(Certificate(status, objective, bound, size, best.iterations, seconds))
    return certificates


def _objectives(
    solver: PathSolver, target: int, alphas: FloatArray, coefs: FloatArray, intercepts: FloatArray
) -> FloatArray:
    """Return one target's objective at each step: infinite where a constraint is broken."""
    data, setting, problem = solver.data, solver.setting, solver.problems[target]
    columns = np.flatnonzero(coefs.any(axis=0))
    scaled, penalty = coefs[:, columns] * data.scale[columns], problem.penalty.restricted(columns)
    batches = np.array_split(scaled, -(-len(scaled) // 16))
    losses = np.concatenate(
        [problem.loss.evaluate(columns, w, by_rows=True).losses for w in batches]
    )
    losses += (intercepts - data.intercepts(target, columns, coefs[:, columns])) ** 2 / 2
    feasible = ((coefs >= setting.lower) & (coefs <= setting.upper)).all(axis=1)
    feasible &= setting.fit_intercept | (intercepts == 0)
    paid = np.abs(scaled) @ penalty.l1 + scaled**2 @ penalty.l2 / 2
    return np.where(feasible, losses + alphas * paid, np.inf)
