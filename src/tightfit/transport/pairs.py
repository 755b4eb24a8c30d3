"""The earth mover's distances between many pairs of histograms, under any ground cost."""

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.transport.costs import Matrix, Points, excerpt
from tightfit.transport.intrinsics import lesser, read_only
from tightfit.transport.masses import count_units
from tightfit.transport.problem import EXACT, weigh
from tightfit.transport.solver.small import is_small, solve_small

_UNITS = 2.0**60  # In a histogram's total of 1.
_ROUNDING = 4 * EPSILON
_is_small = subroutine(is_small)


@kernel
def distances_under(
    H: FloatArray,
    G: FloatArray,
    costs: Matrix | Points,
    metric: bool,
    mirrored: bool,
    out: FloatArray,
    start: int,
    stop: int,
) -> None:
    """Fill a flat range of ``out``, with NaN where a pair is too large or needs more care."""
    rows, columns = np.empty(H.shape[1], np.intp), np.empty(G.shape[1] + 1, np.intp)
    for pair in range(start, stop):
        first, second = pair // len(G), pair % len(G)
        if mirrored and second < first:
            continue
        have, need = count_units(H[first], G[second], _UNITS, _UNITS, False)
        if metric:
            leave_common_mass(have, need)
        n, m = _compress(have, rows), _compress(need, columns)
        need[m] = 0  # Nobody takes a surplus.
        distance = np.nan if n else 0.0
        if n and _is_small(n, m):
            distance = _proven_cost(costs, rows, columns, have[:n], need[: m + 1])
        out[first, second] = distance
        if mirrored:
            out[second, first] = distance


@kernel
def leave_common_mass(have: AnyArray, need: AnyArray) -> None:
    """Take out the mass that two histograms share. Under a metric, it need not move."""
    for k in range(len(have)):
        common = min(have[k], need[k])
        have[k] -= common
        need[k] -= common


@subroutine
def _compress(masses: AnyArray, places: IndexArray) -> int:
    """Move the masses above 0 to the front, note where they were, and return their number."""
    count = 0
    for k in range(len(masses)):
        mass = masses[k]
        masses[count], places[count] = mass, k
        count += mass > 0
    return count


@subroutine
def _proven_cost(
    costs: Matrix | Points, rows: IndexArray, columns: IndexArray, have: AnyArray, need: AnyArray
) -> float:
    table, cheapest = np.empty((len(have), len(need) - 1)), 0.0
    excerpt(costs, rows, columns, table)
    for i in range(len(have)):
        for j in range(len(need) - 1):
            cheapest = lesser(cheapest, table[i, j])
    met, shipped, u, v, noise = solve_small(
        read_only(table), have, need, np.zeros(len(have)), _ROUNDING
    )
    objective, gap = weigh(*shipped, u, v, noise, 1 / _UNITS)[:2]
    proven = min(gap, objective - cheapest) <= EXACT * abs(objective)
    return objective if met and proven else np.nan


@kernel
def is_metric(costs: FloatArray) -> bool:
    """Say whether staying is free and no detour is cheaper, up to rounding, in a square table."""
    least, most = np.inf, 0.0
    for i in range(len(costs)):
        if costs[i, i] != 0:
            return False
        for via in range(len(costs)):
            first_leg, broken = costs[i, via], 0
            for j in range(len(costs)):
                broken += costs[i, j] > (first_leg + costs[via, j]) * (1 + 2.0**-42)
            if broken or not 0 <= first_leg < np.inf:
                return False
            least, most = min(least, first_leg) if first_leg else least, max(most, first_leg)
    # What rounding leaves of a difference must not be sent along a route that is as good as shut.
    return most <= 1e9 * least
