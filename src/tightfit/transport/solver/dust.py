"""Sweep out the tiny shipments that only carry the rounding of fractional stock.

Left in, they would clutter the plan, and on a route that costs 1e20 they would outweigh all of it.
"""

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.transport.masses import Masses
from tightfit.transport.problem import Candidate, Problem, Shipments

LEAP = 1e4  # A cost this many times the others is not paid for rounding's sake.


def swept(problem: Problem, candidate: Candidate) -> tuple[Problem, Candidate]:
    """Return the plan without dust, and the problem whose masses it ships exactly."""
    supply, demand, unit, rounding = problem.masses
    if not rounding:
        return problem, candidate
    kept, have, need = _sweep(*candidate.shipments, supply, demand, rounding)
    return (
        Problem(problem.costs, Masses(have, need, unit, rounding), problem.keeping),
        Candidate(Shipments(*kept), *candidate[1:]),
    )


@kernel
def _sweep(
    rows: IndexArray,
    columns: IndexArray,
    flows: AnyArray,
    costs: FloatArray,
    supply: AnyArray,
    demand: AnyArray,
    rounding: float,
) -> tuple[tuple[IndexArray, IndexArray, AnyArray, FloatArray], AnyArray, AnyArray]:
    slack, dearest = 0.0, 0.0
    for j in range(len(demand) - 1):
        slack += rounding * demand[j]
    for k in range(len(flows)):
        if flows[k] > slack:
            dearest = max(dearest, abs(costs[k]))
    have, need, count = np.zeros(len(supply), np.int64), np.zeros(len(demand), np.int64), 0
    for k in range(len(flows)):
        i, j = rows[k], columns[k]
        share = 1e-3 if costs[k] > LEAP * dearest else 64 * EPSILON
        # A surplus may be dust as a whole, so only its supplier gives the measure.
        ends = min(supply[i], demand[j]) if j < len(demand) - 1 else supply[i]
        if flows[k] > min(slack, share * ends):
            rows[count], columns[count], flows[count], costs[count] = i, j, flows[k], costs[k]
            have[i] += flows[count]
            need[j] += flows[count]
            count += 1
    return (rows[:count], columns[:count], flows[:count], costs[:count]), have, need
