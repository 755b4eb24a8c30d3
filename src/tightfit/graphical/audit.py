"""Score a given precision matrix afresh against the graphical lasso's problem."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import covariance as foreign

from tightfit.core import checks, threads
from tightfit.core.certificate import Certificate, Status, relative_gap
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.base import Network
from tightfit.graphical.classes import Pooled, check_classes
from tightfit.graphical.covariance import Sample, covariance_of
from tightfit.graphical.discriminant import SparseDiscriminant
from tightfit.graphical.graphical_lasso import GraphicalLasso
from tightfit.graphical.graphical_lasso_cv import GraphicalLassoCV
from tightfit.graphical.linear_algebra import Compressed
from tightfit.graphical.penalty import check_alpha
from tightfit.graphical.solver.components import solve
from tightfit.graphical.walk import Walk

MODELS = (
    GraphicalLasso,
    GraphicalLassoCV,
    SparseDiscriminant,
    foreign.GraphicalLasso,
    foreign.GraphicalLassoCV,
)


def certify(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Audit the symmetric part of ``precision_``, with a bound from solving on.

    The objective is infinite unless that is positive definite.
    """
    began = time.perf_counter()
    if offset is not None:
        raise InputError("A precision matrix has no offset. Subtract it from X.")
    if tol is None:
        tol = model.tol if isinstance(model, Network) else 1e-6
    tol = checks.check_number("tol", tol, 0)
    P = checks.check_floats("precision_", model.precision_)
    checks.check_finite("precision_", P)
    stop, d = StoppingRule(tol / 100), len(P)
    with threads.using(None), _walk(model, X, y, sample_weight, stop) as walk:
        _check_columns(model, X, len(walk.units), d)
        alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
        problem = walk.problem(check_alpha(alpha, X, d, walk.penalize_diagonal))
        objective = problem.objective(Compressed.of_dense((P + P.T) / 2))
        best = solve(problem, stop)
    bound = min(best.score.bound, objective)
    status = Status.OPTIMAL if relative_gap(objective, bound, d) <= tol else Status.SUBOPTIMAL
    seconds = time.perf_counter() - began
    return Certificate(status, objective, bound, d, best.certificate.iterations, seconds, best.W)


@contextmanager
def _walk(model: Any, X: Any, y: Any, sample_weight: Any, stop: StoppingRule) -> Iterator[Walk]:
    shaping = getattr(model, "standardize", False), getattr(model, "penalize_diagonal", False)
    if isinstance(model, SparseDiscriminant):
        sample = Sample.of(X, sample_weight)
        classes, codes = check_classes(y, sample.weights)
        yield Pooled.of(sample, codes, len(classes)).walk(*shaping)
        return
    kind = getattr(model, "covariance", None)
    with covariance_of(X, sample_weight, kind, model.assume_centered, stop) as covariance:
        yield Walk.of(covariance, *shaping)


def _check_columns(model: Any, X: Any, given: int, fitted: int) -> None:
    if given != fitted:
        raise InputError(f"X has {given} columns, but the model was fitted to {fitted}.")
    names, known = checks.column_names(X), getattr(model, "feature_names_in_", None)
    if names and known is not None and (wrong := np.flatnonzero(known != np.array(names))).size:
        j = wrong[0]
        raise InputError(f"Column {j} of X is {names[j]!r}, but the model has {known[j]!r} there.")
