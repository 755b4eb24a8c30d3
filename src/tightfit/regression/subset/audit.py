"""Score a fitted ``BestSubset`` afresh, against a new search for its size."""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.certificate import Certificate, Status
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.prediction import check_columns
from tightfit.regression.subset.best_subset import BestSubset
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.sample import Sample, check_sample
from tightfit.regression.subset.solver import Solver

MODELS = (BestSubset,)


def certify(
    model: BestSubset, X: Any, y: Any, sample_weight: Any, offset: Any, tol: float | None
) -> Certificate:
    """Compare the model with all subsets of ``k_`` columns, within its own ``time_limit``.

    It is ``"suboptimal"`` if a better one is found, and ``"bounded"`` if that stays open.
    """
    start, tol = (
        time.perf_counter(),
        checks.check_number("tol", model.tol if tol is None else tol, 0),
    )
    names = getattr(model, "feature_names_in_", None)
    check_columns(X, len(model.coef_), None if names is None else list(names), "The model")
    sample = check_sample(X, y, sample_weight, model.keep, model.fit_intercept, offset)
    with threads.using(model.n_jobs):
        problem = Problem(sample, tol)
        objective = _objective(model, sample, problem)
        solver = Solver(problem, StoppingRule(tol, None, model.time_limit), model.restarts)
        solver.guess(model.k_ - len(sample.keep))
        solver.prove(added := solver.most, enough=[])
    best = solver.certificate(added, time.perf_counter() - start)
    size = max(objective, best.size) if math.isfinite(objective) else best.size
    audited = replace(best, objective=objective, bound=min(best.bound, objective), size=size)
    if audited.relative_gap <= tol:
        return replace(audited, status=Status.OPTIMAL)
    beaten = objective - best.objective > tol * size
    return replace(audited, status=Status.SUBOPTIMAL if beaten else Status.BOUNDED)


def _objective(model: BestSubset, sample: Sample, problem: Problem) -> float:
    """Return the objective of the fitted attributes, which is infinite if they break a limit."""
    coef, data = checks.check_floats("coef_", model.coef_), problem.data
    if not (np.isfinite(coef).all() and math.isfinite(model.intercept_)):
        raise InputError("The model's coefficients or intercept contain NaN or infinity.")
    columns = np.flatnonzero(coef)
    if len(np.union1d(columns, sample.keep)) > model.k_ or (model.intercept_ and not data.centered):
        return math.inf
    loss = problem.loss(columns, (coef * data.scale)[columns] / problem.unit)
    miss = model.intercept_ - data.intercepts(0, columns, coef[columns])
    return float(loss * problem.unit**2 + miss**2) / 2
