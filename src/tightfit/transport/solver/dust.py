"""Sweep out the tiny shipments that only carry the rounding of fractional stock.

Left in, they would clutter the plan, and on a route that costs 1e20 they would outweigh all of it.
"""

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.transport.masses import Masses
from tightfit.transport.problem import Candidate, Shipments

LEAP = 1e4  # A cost this many times the others is not paid for rounding's sake.


def swept(candidate: Candidate, masses: Masses) -> Candidate:
    """Return the plan without dust. Its arrays are reused."""
    shipments = candidate.shipments
    count = _sweep(*shipments, masses.supply, masses.demand, masses.rounding)
    if count == len(shipments.flows):
        return candidate
    return Candidate(Shipments._make(each[:count] for each in shipments), *candidate[1:])


def shipped_masses(shipments: Shipments, masses: Masses) -> Masses:
    """Return the masses that a swept plan ships exactly."""
    supply, demand = np.zeros_like(masses.supply), np.zeros_like(masses.demand)
    np.add.at(supply, shipments.rows, shipments.flows)
    np.add.at(demand, shipments.columns, shipments.flows)
    return masses._replace(supply=supply, demand=demand)


@kernel
def _sweep(
    rows: IndexArray,
    columns: IndexArray,
    flows: AnyArray,
    costs: FloatArray,
    supply: AnyArray,
    demand: AnyArray,
    rounding: float,
) -> int:
    """Move the shipments that are not dust to the front, and return their number."""
    slack, dearest = 0.0, 0.0
    for j in range(len(demand) - 1):
        slack += rounding * demand[j]
    for k in range(len(flows)):
        if flows[k] > slack:
            dearest = max(dearest, abs(costs[k]))
    count = 0
    for k in range(len(flows)):
        i, j = rows[k], columns[k]
        share = 1e-3 if costs[k] > LEAP * dearest else 64 * EPSILON
        # A surplus may be dust as a whole, so only its supplier gives the measure.
        ends = min(supply[i], demand[j]) if j < len(demand) - 1 else supply[i]
        if flows[k] > min(slack, share * ends):
            rows[count], columns[count], flows[count], costs[count] = i, j, flows[k], costs[k]
            count += 1
    return count
