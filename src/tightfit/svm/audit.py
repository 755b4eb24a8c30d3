"""Certify a fitted support vector machine afresh, from its attributes."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.utils.validation import check_is_fitted, validate_data

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.svm import pairs
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.gram.mixture import Mixture
from tightfit.svm.labelled import Labelled, check_labelled
from tightfit.svm.linear.rest import OneAgainstRest
from tightfit.svm.linear.solver import solve
from tightfit.svm.linear_svc import LinearSVC
from tightfit.svm.mixing import Mixing
from tightfit.svm.multiple_kernel_svc import MultipleKernelSVC
from tightfit.svm.points import dense
from tightfit.svm.svc import SVC
from tightfit.svm.svc_cv import SVCCV

MODELS = (LinearSVC, SVC, SVCCV, MultipleKernelSVC, svm.SVC)


def certify(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Score the model on this data, and solve on from it for a tight bound."""
    began = time.perf_counter()
    check_is_fitted(model)
    if offset is not None:
        raise InputError("A support vector machine takes no offset.")
    if tol is None:
        tol = 1e-4 if type(model) is svm.SVC else model.tol
    stop = StoppingRule(checks.check_number("tol", tol, 0) / 20)
    with threads.using(None):
        data = _check_data(model, X, y, sample_weight)
        audit = _linear if isinstance(model, LinearSVC) else _kernel
        value, proofs, dual = audit(model, data, stop)
    bound = min(sum(each.bound for each in proofs), value)
    iterations = max(each.iterations for each in proofs)
    status = Status.OPTIMAL if value - bound <= tol * value else Status.SUBOPTIMAL
    if bound == -math.inf and value <= (1 + tol) * sum(each.objective for each in proofs):
        status = Status.LOCAL
    work = iterations, time.perf_counter() - began
    alpha = np.abs(dual[0] if len(dual) == 1 else dual)
    return Certificate(status, value, bound, abs(value), *work, dual=alpha)


def objective(model: Any, X: Any, y: Any) -> float:
    """Return the objective of a kernel machine on rows without weights."""
    with threads.using(None):
        return _objective(model, _kernel_of(model), _check_data(model, X, y, None))


def _check_data(model: Any, X: Any, y: Any, sample_weight: Any) -> Labelled:
    weights = dict(zip(model.classes_.tolist(), model.class_weight_.tolist(), strict=True))
    if isinstance(model.class_weight, dict):  # It may have given a class no weight.
        weights = model.class_weight
    data = check_labelled(X, y, sample_weight, None)
    if set(data.classes.tolist()) >= set(model.classes_.tolist()):
        data = check_labelled(data.X, y, sample_weight, weights)
    if data.classes.tolist() != model.classes_.tolist():
        raise InputError(
            f"y has the classes {data.classes.tolist()}, but the model has "
            f"{model.classes_.tolist()}."
        )
    if not callable(getattr(model, "kernel", None)):
        validate_data(
            model, X if hasattr(X, "columns") else data.X, reset=False, skip_check_array=True
        )
    return data


def _start(model: Any, rows: int) -> FloatArray:
    """Return the model's dual coefficients. They are only a start, so other rows do no harm."""
    coef = dense(model.dual_coef_)
    dual, inside = np.zeros((len(coef), rows)), model.support_ < rows
    dual[:, model.support_[inside]] = coef[:, inside]
    return dual


def _linear(
    model: LinearSVC, data: Labelled, stop: StoppingRule
) -> tuple[float, list[Certificate], FloatArray]:
    machines, value, solutions = OneAgainstRest(data, *model._setting()), 0.0, []
    fitted = dense(model.coef_), np.ravel(model.intercept_), _start(model, len(data.codes))
    for positive, coef, intercept, dual in zip(machines.positives, *fitted, strict=True):
        problem, plane = machines.problem(positive), machines.from_user_units(coef, intercept, dual)
        value += problem.objective(plane.weights, problem.shortfalls(plane.weights))
        if not problem.design.one:
            plane.weights[-1] = 0.0
        solutions.append(solve(problem, stop, plane))
    dual = machines.to_user_units([each.plane for each in solutions])[2]
    return value, [each.certificate for each in solutions], dual


def _kernel(
    model: Any, data: Labelled, stop: StoppingRule
) -> tuple[float, list[Certificate], FloatArray]:
    problems, start = pairs.OneAgainstOne(data), _start(model, len(data.codes))
    C, kernel = _cost_of(model), _kernel_of(model)
    value = _objective(model, kernel, data)
    if isinstance(kernel, Mixture):
        mixing = Mixing(problems, kernel.parts(data.X, model.cache_size), kernel.scales, C)
        _, dual, certificate = mixing.solve(stop, kernel.weights, start)
        return value, [certificate], dual
    machines = problems.solve(kernel.within(data.X, model.cache_size), C, stop, start)
    return value, machines.certificates, machines.dual


def _cost_of(model: Any) -> float:
    return model.C_ if isinstance(model, SVCCV) else model.C


def _kernel_of(model: Any) -> Kernel | Mixture:
    if type(model) is svm.SVC:  # It keeps the settled gamma under no public name.
        return Kernel(model.kernel, float(model._gamma), model.degree, float(model.coef0))
    if not isinstance(model, MultipleKernelSVC):
        return model.kernel_
    weights = np.asarray(model.kernel_weights_, float)
    if weights.min() < 0 or abs(weights.sum() - 1) > 1e-9:
        raise InputError("kernel_weights_ must not be negative, and must total 1.")
    assert isinstance(model.kernel_, Mixture)
    return replace(model.kernel_, weights=weights)


def _objective(model: Any, kernel: Kernel | Mixture, data: Labelled) -> float:
    """Return the objective of the function by which the model predicts."""
    coef, counts, support = (
        dense(model.dual_coef_),
        model.n_support_,
        model.support_.astype(np.intp),
    )
    vectors = model.support_vectors_
    if not vectors.shape[0]:
        if support.max(initial=0) >= len(data.codes):
            raise InputError("X must be the rows that this model was fitted to.")
        vectors = data.X[support]

    def values(rows: Any) -> FloatArray:
        if not len(support):
            return np.zeros((rows.shape[0], len(model.intercept_)))
        gram = kernel.between(rows, support, vectors)
        return pairs.decision_values(gram, np.arange(rows.shape[0]), coef, counts)

    if (weights := getattr(model, "primal_coef_", None)) is None:
        own, fitted, total = values(vectors), values(data.X) + model.intercept_, 0.0
    else:
        own, total = np.zeros((len(support), len(weights))), (weights**2).sum() / 2
        fitted = data.X @ weights.T + model.intercept_
    owners, costs = np.repeat(np.arange(len(counts)), counts), _cost_of(model) * data.costs
    for k, pair in enumerate(pairs.all_pairs(len(counts))):
        for code, layer, sign in zip(pair, pairs.layers(pair), (1, -1), strict=True):
            rows = data.codes == code
            total += coef[layer, owners == code] @ own[owners == code, k] / 2
            total += costs[rows] @ np.maximum(1 - sign * fitted[rows, k], 0)
    return float(total)
