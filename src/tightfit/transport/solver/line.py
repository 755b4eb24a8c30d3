"""Plans between points on a line, where it is cheapest to keep the stock in order.

Every metric is convex in the distance there. So the prices that make each step of that staircase
break even respect all other routes (Monge's property).
"""

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.transport.costs import METRICS, Points
from tightfit.transport.problem import Candidate, Problem, Shipments


def is_on_line(problem: Problem) -> bool:
    """Say whether all of the supply is shipped between sorted points with one coordinate."""
    costs = problem.costs
    return (
        isinstance(costs, Points)
        and len(costs.z) == 1
        and not problem.masses.demand[-1]
        and all((side[1:] >= side[:-1]).all() for side in (costs.x, costs.z[0]))
    )


def keep_order(problem: Problem) -> Candidate:
    """Return the best plan for a problem that ``is_on_line``."""
    costs, masses = problem.costs, problem.masses
    assert isinstance(costs, Points)
    squared = METRICS[costs.metric] == "sqeuclidean"
    shipments, u, v = _climb(costs.x[:, 0], costs.z[0], masses.supply, masses.demand, squared)
    return Candidate(Shipments(*shipments), u, v, 0.0)


@kernel
def _climb(
    x: FloatArray, z: FloatArray, supply: AnyArray, demand: AnyArray, squared: bool
) -> tuple[tuple[IndexArray, IndexArray, AnyArray, FloatArray], FloatArray, FloatArray]:
    """Use up the masses in order. No price of a place with stock rests on one without."""
    n, m = len(x), len(z)
    ends, flows, costs = np.empty((2, n + m), np.intp), np.empty(n + m, np.int64), np.empty(n + m)
    u, v = np.empty(n), np.empty(m + 1)
    i = j = count = 0
    while supply[i] == 0:
        i += 1
    while demand[j] == 0:
        j += 1
    for early in range(j + 1):
        v[early] = _cost(x[i] - z[early], squared)
    for early in range(i + 1):
        u[early] = _cost(x[early] - z[0], squared) - v[0]
    have, need = supply[i], demand[j]
    while True:
        amount = min(have, need)
        if amount > 0:
            ends[0, count], ends[1, count] = i, j
            flows[count], costs[count] = amount, _cost(x[i] - z[j], squared)
            have, need, count = have - amount, need - amount, count + 1
        if have == 0 and i + 1 < n:
            i += 1
            u[i], have = _cost(x[i] - z[j], squared) - v[j], supply[i]
        elif j + 1 < m:
            j += 1
            v[j], need = _cost(x[i] - z[j], squared) - u[i], demand[j]
        else:
            break
    v[m] = -np.inf
    return (ends[0, :count], ends[1, :count], flows[:count], costs[:count]), u, v


@inlined
def _cost(step: float, squared: bool) -> float:
    return step * step if squared else abs(step)
