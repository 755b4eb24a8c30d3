"""The transport problem, and what a plan with its prices proves."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.transport.costs import Costs, net_cost
from tightfit.transport.masses import Masses

EXACT = 1e-9  # The relative gap that counts as optimal by default.
_CANCELLED = 1e-4  # A total below this share of its terms is summed exactly.
_BLUR = 1e-7  # A cost is blurred if the noise is above this share of it.


class Problem(NamedTuple):
    """Ship all of the supply at least cost. ``keeping`` is the cost to the surplus's customer."""

    costs: Costs
    masses: Masses
    keeping: FloatArray


class Shipments(NamedTuple):
    """The routes that a plan uses, with their flows in units. Some may lead to the surplus."""

    rows: IndexArray
    columns: IndexArray
    flows: AnyArray
    costs: FloatArray


class Candidate(NamedTuple):
    """A plan, and prices with ``u_i + v_j <= C_ij``. A place without stock is priced at -inf.

    ``noise`` is the least saving that the solver could tell from rounding.
    """

    shipments: Shipments
    u: FloatArray
    v: FloatArray
    noise: float


class Proof(NamedTuple):
    """A plan's cost, and the most that another plan for the same masses can save on it.

    ``gross_cost`` and ``gross_value`` add up the sizes of what is paid and of the prices. The plan
    is ``blurred`` if it needs routes so dear that rounding hides the costs of many others.
    """

    objective: float
    gap: float
    gross_cost: float
    gross_value: float
    blurred: bool

    @property
    def size(self) -> float:
        """What the gap is measured against. Only a cost of exactly 0 needs a stand-in."""
        return abs(self.objective) or EPSILON * self.gross_value


class UnreachableDemandError(Exception):
    """Some customers need more than all the suppliers with a route to them have."""

    def __init__(self, customers: IndexArray, suppliers: IndexArray, shortfall: float) -> None:
        self.customers, self.suppliers, self.shortfall = customers, suppliers, shortfall


def prove(candidate: Candidate, unit: float) -> Proof:
    """Return what a candidate proves."""
    shipments, u, v, noise = candidate
    proof = Proof(*weigh(*shipments, u, v, noise, unit))
    if abs(proof.objective) < _CANCELLED * proof.gross_cost < np.inf:
        # Huge rewards and costs that cancel would round the other costs out of the total.
        pairs = zip(shipments.flows.tolist(), shipments.costs.tolist(), strict=True)
        total = sum(flow * Fraction(cost) for flow, cost in pairs) * Fraction(unit)
        return proof._replace(objective=float(total))
    return proof


@kernel
def weigh(
    rows: IndexArray,
    columns: IndexArray,
    flows: AnyArray,
    costs: FloatArray,
    u: FloatArray,
    v: FloatArray,
    noise: float,
    unit: float,
) -> tuple[float, float, float, float, bool]:
    """Return the fields of a ``Proof``.

    The gap is what the shipments pay beyond their prices, so nothing cancels in it. It includes a
    margin, since the prices respect each route only up to their own rounding.
    """
    objective = gap = gross_cost = gross_value = 0.0
    paid = hidden = 0
    spare = abs(v[-1]) if v[-1] > -np.inf else 0.0
    for start in range(0, len(flows), 256):  # Summing by blocks keeps the rounding small.
        part = 0.0
        for k in range(start, min(start + 256, len(flows))):
            mass, cost, have, need = flows[k] * unit, costs[k], u[rows[k]], v[columns[k]]
            part += mass * cost
            gap += mass * abs(net_cost(cost, have, need))
            gross_cost += mass * abs(cost)
            # Stock that is kept adds no rounding, but another plan might ship it.
            kept = columns[k] == len(v) - 1
            gross_value += mass * (abs(have + need) if kept else abs(have) + abs(need) + spare)
            paid += cost != 0
            hidden += 0 < abs(cost) < noise / _BLUR
        objective += part
    return objective, gap + 8 * EPSILON * gross_value, gross_cost, gross_value, 16 * hidden > paid
