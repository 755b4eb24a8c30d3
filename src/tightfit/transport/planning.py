"""From checked input to a ``TransportPlan``, in the user's names and units."""

import math
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.jit import kernel
from tightfit.core.labels import Labels, listing, names_at
from tightfit.core.progress import ignore, progress
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import Costs, Points
from tightfit.transport.masses import Stock, balance
from tightfit.transport.problem import Candidate, Problem, Shipments, UnreachableDemandError
from tightfit.transport.result import TransportPlan
from tightfit.transport.solver.outer import STEPS, Solver
from tightfit.transport.solver.pricing import Pricer, highest_prices
from tightfit.transport.solver.small import is_small


class Request(NamedTuple):
    """What to solve. The costs may hold the places in another ``order``, a pair of indices."""

    supply: Stock
    demand: Stock
    costs: Costs
    allow_surplus: bool = False
    order: tuple[IndexArray, IndexArray] | None = None


def make_plan(
    request: Request, stop: StoppingRule, n_jobs: int | None, verbose: bool
) -> TransportPlan:
    """Solve, and warn if a limit ended the solve."""
    supply, demand = request.supply, request.demand
    masses = balance(supply, demand, request.allow_surplus)
    if request.order is not None:
        rows, columns = request.order
        need = masses.demand[np.append(columns, -1)]
        masses = masses._replace(supply=masses.supply[rows], demand=need)
    problem = Problem(request.costs, masses, np.zeros(len(supply.values)))
    with ExitStack() as stack:
        if n_jobs is not None or not is_small(len(supply.values), len(demand.values)):
            stack.enter_context(threads.using(n_jobs))
        advance = stack.enter_context(progress("Shipping", STEPS, True)) if verbose else ignore
        try:
            solver = Solver(problem, stop, advance)
            candidate, certificate = solver.solve() if demand.total else _nothing_to_ship(problem)
        except UnreachableDemandError as error:
            raise infeasible(error, request) from None
        u, v = _quoted_prices(problem, candidate, request.allow_surplus)
    check_total(certificate.objective)
    stop.warn_if_stopped([certificate], stacklevel=4)

    shipped = _delivered(*candidate.shipments, len(u), len(v), masses.unit)
    rows, columns, amounts, unit_costs, surplus = shipped
    if request.order is not None:
        rows, columns = request.order[0][rows], request.order[1][columns]
        back = np.argsort(request.order[0])
        u, surplus, v = u[back], surplus[back], v[np.argsort(request.order[1])]
    if supply.total > 2 * demand.total:  # The solver saw no more of a supply than it could use.
        surplus += np.maximum(supply.values - 2 * demand.total, 0)
    return TransportPlan(
        certificate.objective,
        certificate,
        _named(u, request.supply.labels, "supply_price"),
        _named(v, request.demand.labels, "demand_price"),
        _named(surplus, request.supply.labels, "surplus"),
        rows,
        columns,
        amounts,
        unit_costs,
    )


def check_total(cost: float) -> float:
    """Return a plan's cost, unless it is beyond float64."""
    if not math.isfinite(cost):
        raise InputError("The total cost overflows. Change the unit of the costs or of the stock.")
    return cost


def _nothing_to_ship(problem: Problem) -> tuple[Candidate, Certificate]:
    none, masses = np.zeros(0, np.intp), problem.masses
    u, v = np.zeros(len(masses.supply)), np.full(len(masses.demand), -np.inf)
    candidate = Candidate(Shipments(none, none, none.astype(np.int64), np.zeros(0)), u, v, 0.0)
    return candidate, Certificate(Status.OPTIMAL, 0.0, 0.0, 0.0)


def _quoted_prices(
    problem: Problem, candidate: Candidate, allow_surplus: bool
) -> tuple[FloatArray, FloatArray]:
    """Fix the constant that prices are free to share, and price the places without stock."""
    u, v, complete = _anchored(candidate.u, candidate.v, problem.masses.supply, allow_surplus)
    if allow_surplus:
        # Spare stock is worth exactly nothing, however much of it there is.
        spare = u > -candidate.noise
        v += u[spare].min(initial=0.0)
        u[spare] = 0.0
    if complete:
        return u, v
    if (empty := v == -np.inf).any():
        rows = np.flatnonzero(u > -np.inf)
        offers = _offers_to(problem, np.flatnonzero(empty), rows, u[rows])
        v[empty] = np.where(offers < np.inf, offers, 0.0)
    if (empty := u == -np.inf).any():
        ceiling = np.where(empty, 0.0 if allow_surplus else np.inf, -np.inf)
        pricer = Pricer(problem.costs, np.ones(len(u)), np.ones(len(v)))
        offers = pricer.best_routes(ceiling, v, 0.0, 1)[1]
        u[empty] = np.where(offers < np.inf, offers, 0.0)[empty]
    return u, v


def _offers_to(
    problem: Problem, columns: IndexArray, rows: IndexArray, u: FloatArray
) -> FloatArray:
    if isinstance(problem.costs, Points):  # Spare the distances to everybody else.
        costs = problem.costs.subset(np.arange(len(problem.keeping)), columns)
        masses = problem.masses._replace(demand=np.zeros(len(columns) + 1, np.int64))
        return highest_prices(Problem(costs, masses, problem.keeping), rows, u)[:-1]
    return highest_prices(problem, rows, u)[columns]


@kernel
def _anchored(
    u: FloatArray, v: FloatArray, supply: AnyArray, highest: bool
) -> tuple[FloatArray, FloatArray, bool]:
    """Make the highest supply price 0, or else the largest supplier's. Say if all are finite."""
    anchor = 0
    for i in range(len(u)):
        anchor = i if (u[i] > u[anchor] if highest else supply[i] > supply[anchor]) else anchor
    new_u, new_v, complete = np.empty(len(u)), np.empty(len(v) - 1), True
    for i in range(len(new_u)):
        new_u[i] = u[i] - u[anchor]
        complete &= u[i] > -np.inf
    for j in range(len(new_v)):
        new_v[j] = v[j] + u[anchor]
        complete &= v[j] > -np.inf
    return new_u, new_v, complete


@kernel
def _delivered(
    rows: IndexArray,
    columns: IndexArray,
    flows: AnyArray,
    costs: FloatArray,
    suppliers: int,
    customers: int,
    unit: float,
) -> tuple[IndexArray, IndexArray, FloatArray, FloatArray, FloatArray]:
    """Part the real shipments from the surplus."""
    ends, reals = np.empty((2, len(rows)), np.intp), np.empty((2, len(rows)))
    surplus, count = np.zeros(suppliers), 0
    for k in range(len(rows)):
        i, j = rows[k], columns[k]
        if j == customers:
            surplus[i] += flows[k] * unit
        else:
            ends[0, count], ends[1, count] = i, j
            reals[0, count], reals[1, count] = flows[k] * unit, costs[k]
            count += 1
    return ends[0, :count], ends[1, :count], reals[0, :count], reals[1, :count], surplus


def _named(values: FloatArray, labels: Labels, name: str) -> Any:
    if labels is None:
        return values
    import pandas as pd

    return pd.Series(values, index=labels, name=name)


def infeasible(error: UnreachableDemandError, request: Request) -> InfeasibleError:
    """Return the error that names the places at fault."""
    need = request.demand.values[error.customers].sum()
    have = request.supply.values[error.suppliers].sum()
    customers = names_at(request.demand.labels, error.customers)
    suppliers = names_at(request.supply.labels, error.suppliers)
    cause = "no supplier with stock has a route there"
    if len(suppliers):
        cause = f"the only suppliers with a route there ({listing(suppliers)}) have {have:.12g}"
    return InfeasibleError(
        f"The demand of {need:.12g} at customer{'s' * (len(customers) > 1)} {listing(customers)} "
        f"cannot be met: {cause}. Allow another route, or lower that demand.",
        proof={"customers": customers, "suppliers": suppliers, "shortfall": error.shortfall},
    )
