"""The transport problem, and what a plan with its prices proves."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import kernel, subroutine
from tightfit.core.lanes import difference
from tightfit.transport.costs import Costs
from tightfit.transport.masses import Masses

EXACT = 1e-9  # The relative gap that counts as optimal by default.
# An objective below this share of the terms that sum to it is at their rounding level.
CANCELLED = 1e-4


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
    """A plan's cost, the bound that its prices prove, and the sizes of the two sums' terms."""

    objective: float
    bound: float
    gross_cost: float
    gross_value: float

    @property
    def size(self) -> float:
        return max(abs(self.objective), CANCELLED * self.gross_cost)


class UnreachableDemandError(Exception):
    """Some customers need more than all the suppliers with a route to them have."""

    def __init__(self, customers: IndexArray, suppliers: IndexArray, shortfall: float) -> None:
        self.customers, self.suppliers, self.shortfall = customers, suppliers, shortfall


def prove(problem: Problem, candidate: Candidate) -> Proof:
    """Return what a candidate proves."""
    masses, (shipments, u, v, _) = problem.masses, candidate
    sums = weigh(masses.supply, masses.demand, shipments.flows, shipments.costs, u, v, masses.unit)
    proof = Proof(*sums)
    if abs(proof.objective) < CANCELLED * proof.gross_cost < np.inf:
        # Huge rewards and costs that cancel would round the other costs out of the total.
        pairs = zip(shipments.flows.tolist(), shipments.costs.tolist(), strict=True)
        total = float(sum(flow * Fraction(cost) for flow, cost in pairs) * Fraction(masses.unit))
        return proof._replace(objective=total, bound=min(proof.bound, total))
    return proof


@kernel
def weigh(
    supply: AnyArray,
    demand: AnyArray,
    flows: AnyArray,
    costs: FloatArray,
    u: FloatArray,
    v: FloatArray,
    unit: float,
) -> tuple[float, float, float, float]:
    """Return the fields of a ``Proof``. The bound is lowered by a margin for rounding."""
    # With spare stock priced at 0, no amount of it adds to the rounding.
    shift, needed = v[-1] if demand[-1] else 0.0, 0
    for j in range(len(demand) - 1):
        needed += demand[j]
    objective, gross_cost = _worth(flows, costs, 0.0, unit)
    have, gross_have = _worth(supply, u, -shift, unit)
    need, gross_need = _worth(demand, v, shift, unit)
    gross_value = gross_have + gross_need + abs(shift) * (needed * unit)
    bound = have + need - 8 * EPSILON * gross_value
    return objective, min(bound, objective), gross_cost, gross_value


@subroutine
def _worth(counts: AnyArray, prices: FloatArray, zero: float, unit: float) -> tuple[float, float]:
    net = gross = 0.0
    for start in range(0, len(counts), 64):  # Summing by blocks keeps the rounding small.
        part = 0.0
        for k in range(start, min(start + 64, len(counts))):
            term = np.float64(counts[k]) * unit * difference(prices[k], zero) if counts[k] else 0.0
            part += term
            gross += abs(term)
        net += part
    return net, gross
