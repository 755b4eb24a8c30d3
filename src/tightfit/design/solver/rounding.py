"""First designs of whole runs."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.waiting import interruptibly
from tightfit.design.problem import Problem
from tightfit.design.region import FEASIBLE, Region, largest


def cheapest_runs(problem: Problem, cost: FloatArray) -> FloatArray:
    """Return the cheapest whole runs that identify the model, within the limits per candidate.

    Such designs are the bases of a matroid, so choosing greedily is exact.
    """
    space, region = problem.space, problem.region
    counts = np.zeros(space.size)
    while (blind_spots := problem.blind_spots(np.flatnonzero(counts))).size:
        scores = np.where((region.upper > 0) & (counts == 0), space.scores(blind_spots), 0)
        if not (helpful := scores > space.negligible**2).any():
            raise space.unidentified(blind_spots, "The runs that the bounds allow")
        counts[np.argmax(np.where(cost == cost[helpful].min(), scores, 0))] = 1
    rest = Region.simplex(max(region.total - counts.sum(), 0), region.upper - counts)
    places, amounts = rest.fill(-cost)
    counts[places] += amounts
    return counts


def round_weights(
    region: Region, x: FloatArray, pool: IndexArray, rng: np.random.Generator
) -> FloatArray | None:
    """Return whole runs near x in the region. None means that the search for them gave up."""
    counts = np.floor(x + 1e-9)
    if missing := round(region.total - counts.sum()):
        # Equal weights are many on a grid, and its first rows alone would identify little.
        left = (x - counts) * rng.uniform(0.999, 1, len(x))
        counts[largest(np.where(counts < region.upper, left, -1), missing)] += 1
    if region.violation(counts) <= FEASIBLE:
        return counts
    for among in (pool, np.flatnonzero(region.upper)):
        found = _nearest_whole(region.restrict(among), x[among])
        if found.x is not None:
            counts = np.zeros(len(x))
            counts[among] = np.round(found.x[: len(among)])
            return counts if region.violation(counts) <= FEASIBLE else None
    if found.status == 2:
        raise InfeasibleError(
            "Weights can meet the constraints, but no whole runs of this number can. "
            "Change the number of runs, or loosen a constraint."
        )
    return None


def _nearest_whole(region: Region, x: FloatArray) -> Any:
    """Minimise the shortfall from x. The variables are the counts, then the shortfalls."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    # HiGHS can take a shortfall whose range is below its tolerance for a contradiction.
    size, used = len(x), np.flatnonzero(x > 1e-4)
    picks = sparse.eye_array(size, format="csr")[used]
    matrix = sparse.block_array(
        [[np.ones((1, size)), None], [region.matrix, None], [picks, sparse.eye_array(len(used))]]
    )
    low = np.concatenate([[region.total], np.where(region.equal, region.limits, -np.inf), x[used]])
    high = np.concatenate([[region.total], region.limits, np.full(len(used), np.inf)])
    # HiGHS lets a row be off by 1e-6, so the rows are magnified.
    solve = partial(
        milp,
        np.append(np.zeros(size), np.ones(len(used))),
        constraints=LinearConstraint(1e4 * matrix, 1e4 * low, 1e4 * high),
        integrality=np.arange(size + len(used)) < size,
        bounds=Bounds(0, np.append(region.upper, np.full(len(used), np.inf))),
        options={"mip_rel_gap": 0.5, "node_limit": 2000, "time_limit": 30},
    )
    return interruptibly(solve)
