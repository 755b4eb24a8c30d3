"""Where the search for weights begins: an allocation that is allowed."""

from functools import partial

import numpy as np
from scipy import linalg, sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.waiting import interruptibly
from tightfit.design.problem import Problem
from tightfit.design.region import FEASIBLE, Region, largest

_HIGHS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def spanning(problem: Problem, among: IndexArray, blind_spots: FloatArray) -> IndexArray:
    """Pick from ``among`` one candidate for each blind spot, as far apart as possible."""
    images = problem.space.rows(among) @ blind_spots
    order = linalg.qr(images.T, mode="r", pivoting=True, check_finite=False)[1]
    return among[order[: blind_spots.shape[1]]]


def allowed_start(problem: Problem, likely: IndexArray) -> FloatArray:
    """Return an allocation in the region that identifies the model, or prove that none does."""
    region, space = problem.region, problem.space
    x = _any_point(problem, likely)
    x = _shift_towards(region, x, spanning(problem, likely, np.eye(space.dimension)))
    while (blind_spots := problem.blind_spots(np.flatnonzero(x))).size:
        scores = space.scores(blind_spots)
        scores[(scores <= space.negligible**2) | (region.upper == 0) | (x > 0)] = 0
        helpful = largest(scores, 10 * space.dimension)
        helpful = helpful[scores[helpful] > 0]
        moved = x
        if helpful.size:
            moved = _shift_towards(region, x, spanning(problem, helpful, blind_spots))
            for among in (np.union1d(likely, helpful), np.flatnonzero(region.upper)):
                if not scores @ moved:
                    vertex = _maximise(region, scores, np.union1d(among, np.flatnonzero(x)))
                    moved = 0.9 * x + 0.1 * vertex
        if not scores @ moved:
            raise space.unidentified(blind_spots, "The runs that the constraints allow")
        x = moved
    return x


def _shift_towards(region: Region, x: FloatArray, places: IndexArray) -> FloatArray:
    """Move some of x to these places, if the region has room for that."""
    change = -x
    change[places] += region.total / len(places)
    rises = np.append(change[places], region.matrix @ change)
    rooms = np.append((region.upper - x)[places], region.limits - region.matrix @ x)
    rises[len(places) :][region.equal] = np.abs(rises[len(places) :][region.equal])
    blocking = rises > 1e-15 * region.total
    share = 0.9 * np.min(rooms[blocking] / rises[blocking], initial=1.0)
    return x + share * change if share > 10 * FEASIBLE else x


def _any_point(problem: Problem, likely: IndexArray) -> FloatArray:
    region = problem.region
    scores = np.zeros(problem.space.size)
    if region.has_rows:  # For a lone budget, this finds the cheapest allocation.
        scores -= region.matrix.sum(axis=0)
    elif region.upper[likely[0]] >= region.total:
        scores[likely[0]] = 1
    else:
        scores = problem.space.leverages
    places, amounts = region.fill(scores)
    x = np.zeros(problem.space.size)
    # What rounding leaves over must not pass for a run that identifies a term.
    x[places] = np.where(amounts > 1e-13 * region.total, amounts, 0)
    if region.violation(x) <= FEASIBLE:
        return x
    nothing = np.zeros_like(x)
    try:
        return _maximise(region, nothing, np.union1d(likely, places))
    except InfeasibleError:
        return _maximise(region, nothing, np.flatnonzero(region.upper))


def _maximise(region: Region, scores: FloatArray, among: IndexArray) -> FloatArray:
    """Maximise ``scores @ x`` by a linear program on some candidates."""
    from scipy.optimize import linprog

    part = region.restrict(among)
    matrix = sparse.csr_array(part.matrix)
    rows = sparse.vstack([matrix, -matrix[part.equal]])
    limits = np.append(part.limits, -part.limits[part.equal]) / part.total
    # The last variable is the worst excess over a limit. Its multipliers prove infeasibility.
    seeking = not scores.any()
    solve = partial(
        linprog,
        np.append(-scores[among] / (scores.max() or 1.0), 1.0),
        A_ub=sparse.hstack([rows, np.full((len(limits), 1), -1.0)]),
        b_ub=limits,
        A_eq=np.append(np.ones(len(among)), 0.0)[None],
        b_eq=[1.0],
        bounds=np.column_stack(
            [np.zeros(len(among) + 1), np.append(part.upper / part.total, np.inf if seeking else 0)]
        ),
        options=_HIGHS,
    )
    found = interruptibly(solve)
    if found.x is None or found.x[-1] > FEASIBLE:
        raise InfeasibleError(
            "No weights meet the constraints, the budget and the bounds together. Loosen one.",
            proof=None if found.x is None else -found.ineqlin.marginals @ rows,
        )
    x = np.zeros(len(scores))
    x[among] = np.where(found.x[:-1] > 1e-13, found.x[:-1], 0) * part.total
    return x
