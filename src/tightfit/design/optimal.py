"""``optimal_design``: which runs to make."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.checks import (
    check_choice,
    check_finite,
    check_flag,
    check_floats,
    check_integer,
    check_number,
    column_names,
)
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.labels import Labels, labelled
from tightfit.core.seeds import check_seed
from tightfit.core.stopping import StoppingRule
from tightfit.design.candidates import Candidates
from tightfit.design.constraints import Limits, per_candidate, read_limits
from tightfit.design.criteria import NAMES, make_criterion
from tightfit.design.problem import Problem
from tightfit.design.result import Design, numbered_terms
from tightfit.design.solver.plan import best_runs, best_weights
from tightfit.design.solver.rounding import cheapest_runs
from tightfit.design.solver.weights import Solution
from tightfit.design.space import Space, check_rows, triangular_root


def optimal_design(
    V: Any,
    criterion: str = "D",
    n_runs: int | None = None,
    cost: Any = None,
    budget: float | None = None,
    constraints: Any = None,
    *,
    bounds: Any = None,
    existing: Any = None,
    predict_at: Any = None,
    whole_runs: bool = True,
    restarts: int | None = None,
    random_state: Any = 0,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Design:
    """Share an experiment among candidate runs, so that a linear model is estimated best.

    With weights w that total 1 and ``M = sum_k w_k v_k v_k'``, it minimises::

        D: -log det M        E: the largest eigenvalue of M^-1
        A: tr M^-1           I: the mean of v' M^-1 v over the candidates

    Parameters
    ----------
    V : Candidates, array or frame
        From ``candidate_runs``, or the model matrix, with one row for each candidate.
    criterion : "D", "A", "E" or "I"
    n_runs : int, optional
        Choose this many whole runs, with replicates. The weights are then ``counts / n_runs``.
    cost, budget : array and float, optional
        Keep ``cost @ weights``, or with ``n_runs`` ``cost @ counts``, within the budget.
    constraints : LinearConstraint, list of them, or function, optional
        On the weights. A function takes a CVXPY variable and returns convex constraints.
    bounds : (lower, upper) or Bounds, optional
        For each candidate's weight, or with ``n_runs`` its count. ``(0, 1)`` forbids replicates.
    existing : array or frame, optional
        Runs already made, as rows like V's, or as settings of the factors. Each adds
        ``v v' / n_runs`` to M, and none counts towards ``n_runs`` or the budget.
    predict_at : array or frame, optional
        The points over which I averages, in the same form.
    whole_runs : bool
        False lets ``n_runs`` be shared out in fractions.
    restarts, random_state : int
        How many searches for whole runs to make, and their seed. By default they go on while
        they help.
    tol, max_iter, time_limit, n_jobs, verbose
        The relative gap to prove, the limits on work, the threads, and a progress bar.

    Returns
    -------
    Design

    Raises
    ------
    InfeasibleError
        If no allowed design identifies the model.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 5)
    >>> design = optimal_design(np.vander(x, 3), "A")
    >>> design.weights.round(6).tolist(), str(design.certificate.status)
    ([0.25, 0.0, 0.5, 0.0, 0.25], 'optimal')
    """
    started, stop = time.perf_counter(), StoppingRule(tol, max_iter, time_limit)
    name = check_choice(
        "criterion", criterion.upper() if isinstance(criterion, str) else criterion, NAMES
    )
    runs = 1 if n_runs is None else check_integer("n_runs", n_runs, 1)
    check_number("n_runs", runs, 1, 1e9)
    whole = check_flag("whole_runs", whole_runs) and n_runs is not None
    restarts = None if restarts is None else check_integer("restarts", restarts, 0)
    rng = check_seed(random_state)
    if existing is not None and n_runs is None:
        raise InputError(
            "existing needs n_runs, the number of runs to add. For weights, also pass "
            "whole_runs=False."
        )
    if predict_at is not None and name != "I":
        raise InputError('predict_at is only for criterion="I".')
    if isinstance(V, Mapping):
        raise InputError("V is a model matrix. For a dict of factors, pass candidate_runs(V).")
    matrix = V.matrix if isinstance(V, Candidates) else check_rows("V", V)
    size, dimension = matrix.shape
    terms = V.terms if isinstance(V, Candidates) else column_names(V)
    terms = terms or numbered_terms(dimension)
    made = np.zeros((0, dimension)) if existing is None else _like("existing", existing, V, matrix)
    targets = None if predict_at is None else _like("predict_at", predict_at, V, matrix)
    if targets is not None and not targets.any():
        raise InputError("predict_at needs at least one row that is not zero.")
    labels = labelled(_settings(V, matrix))[1]
    costs = _check_cost(cost, budget, size, labels)
    limits = read_limits(size, labels, runs, whole, bounds, constraints)

    with threads.using(n_jobs):
        space = Space(matrix, made, terms, "V")
        forced = np.flatnonzero(limits.lower)
        fixed = space.rows(forced) * np.sqrt(limits.lower[forced])[:, None]
        fixed = triangular_root(np.vstack([made @ space.whitener, fixed]))
        problem = Problem(space, fixed, make_criterion(name, space, targets), limits.region)
        if whole:
            _check_enough_runs(problem, runs)
        cheapest = None
        if costs is not None and budget is not None:
            problem, cheapest = _add_budget(problem, limits, costs, budget, whole)
        curved = None
        if limits.curved is not None:
            from tightfit.design.convex import CurvedSet

            curved = CurvedSet(problem, limits.curved, limits.lower, runs)
        problem, solution = best_weights(problem, curved, stop)
        certificate = _certify(problem, solution, runs, stop, started)
        stop.warn_if_stopped([certificate])
        if whole and problem.region.total:
            from tightfit.design.solver.runs import Effort

            effort = Effort(restarts, rng, check_flag("verbose", verbose))
            solution = best_runs(problem, curved, solution, cheapest, effort, stop)
            finished = certificate.status is Status.OPTIMAL
            certificate = _certify(problem, solution, runs, stop, started)
            if finished and certificate.status is Status.STOPPED:
                certificate = replace(certificate, status=Status.BOUNDED)

    amounts = limits.lower + solution.x
    root = triangular_root(problem.weighted_rows(solution.x))
    spread = space.whitener @ np.linalg.inv(root)
    return Design(
        criterion=name,
        weights=amounts / runs,
        counts=np.round(amounts).astype(np.intp) if whole else None,
        covariance=spread @ spread.T,
        efficiency=min(solution.value / solution.proof.ceiling, 1.0),
        cost=None if costs is None else float(costs @ amounts),
        certificate=certificate,
        terms=list(terms),
        settings=_settings(V, matrix),
        information_root=root @ space.unwhitener,
    )


def _like(name: str, rows: Any, V: Any, matrix: AnyArray) -> FloatArray:
    """Return further rows of the model matrix, from rows or from settings of the factors."""
    if isinstance(V, Candidates) and not isinstance(rows, np.ndarray):
        return V.expand(rows, name)
    names = column_names(V)
    if names and (given := column_names(rows)):
        if missing := [each for each in names if each not in given]:
            raise InputError(f"{name} lacks V's column {missing[0]!r}.")
        rows = rows[names]
    array = np.atleast_2d(check_floats(name, rows))
    if array.ndim != 2 or array.shape[1] != matrix.shape[1]:
        raise InputError(
            f"{name} must have V's {matrix.shape[1]} columns, not shape {array.shape}."
        )
    check_finite(name, array)
    return array


def _settings(V: Any, matrix: AnyArray) -> Any:
    if isinstance(V, Candidates):
        return V.runs
    return V if hasattr(V, "iloc") else matrix


def _check_cost(cost: Any, budget: Any, size: int, labels: Labels) -> FloatArray | None:
    if cost is None:
        if budget is not None:
            raise InputError("A budget needs the cost of each candidate.")
        return None
    if budget is None:
        raise InputError("cost needs a budget, without which it would change nothing.")
    check_number("budget", budget, 0)
    costs = per_candidate("cost", cost, size, labels)
    check_finite("cost", costs)
    if costs.min() < 0:
        raise InputError(f"cost is negative for candidate {np.argmin(costs)}: {costs.min():g}.")
    return costs


def _check_enough_runs(problem: Problem, runs: int) -> None:
    blind_spots = problem.space.blind_spots(problem.fixed)
    if (short := blind_spots.shape[1] - round(problem.region.total)) > 0:
        raise InfeasibleError(
            f"Too few runs: the model has {problem.space.dimension} terms, and needs at least "
            f"{runs + short} {'new ' if len(problem.fixed) else ''}runs, not {runs}.",
            proof=runs + short,
        )


def _add_budget(
    problem: Problem, limits: Limits, costs: FloatArray, budget: float, whole: bool
) -> tuple[Problem, FloatArray | None]:
    """Return the problem with the budget's row, and the cheapest whole runs."""
    region, spent = problem.region, float(costs @ limits.lower)
    cheapest = cheapest_runs(problem, costs) if whole else None
    if cheapest is None:
        places, amounts = region.fill(-costs)
        least = spent + float(costs[places] @ amounts)
        ties = np.flatnonzero((costs <= costs[places[-1]]) & (region.upper > 0))
        strict = budget <= least * (1 + 1e-9) and problem.blind_spots(ties).size > 0
    else:
        least, strict = spent + float(costs @ cheapest), False
    if strict or budget < least * (1 - 1e-13):
        raise InfeasibleError(
            f"The budget of {budget:.12g} cannot be met: a design that identifies the model costs "
            f"{'more than' if strict else 'at least'} {least:.12g}"
            f"{'' if whole or region.total + limits.lower.sum() > 1.5 else ' a run, on average'}.",
            proof=least,
        )
    if spent + costs.max() * region.total > budget:
        region = region.with_rows(costs[None], np.array([max(budget, least) - spent]))
    return replace(problem, region=region), cheapest


def _certify(
    problem: Problem, solution: Solution, runs: int, stop: StoppingRule, started: float
) -> Certificate:
    criterion, factor = problem.criterion, solution.proof.dual.factor
    value, ceiling = solution.value / runs, max(solution.proof.ceiling, solution.value) / runs
    certificate = stop.assess(
        criterion.objective(value),
        criterion.objective(ceiling),
        criterion.size(value),
        solution.iterations,
        time.perf_counter() - started,
    )
    if not factor.size:
        return certificate
    root = problem.space.whitener @ factor / np.sqrt(criterion.polar(factor) * criterion.unit)
    return replace(certificate, dual=root @ root.T)
