"""From checked input to a ``TransportPlan``, in the user's names and units."""

import math
from contextlib import AbstractContextManager, nullcontext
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
    request: Request,
    stop: StoppingRule,
    n_jobs: int | None,
    verbose: bool,
    locations: tuple[FloatArray, FloatArray] | None = None,
    on_globe: bool = False,
) -> TransportPlan:
    """Solve, and warn if a limit ended the solve. The last two arguments are for drawing."""
    supply, demand = request.supply, request.demand
    masses = balance(supply, demand, request.allow_surplus)
    if request.order is not None:
        rows, columns = request.order
        masses.demand[:-1] = masses.demand.take(columns)
        masses = masses._replace(supply=masses.supply.take(rows))
    problem = Problem(request.costs, masses, np.zeros(len(supply.values)))
    with (
        threads_for(len(supply.values), len(demand.values), n_jobs),
        progress("Shipping", STEPS, True) if verbose else nullcontext(ignore) as advance,
    ):
        try:
            solver = Solver(problem, stop, advance)
            candidate, certificate = solver.solve() if demand.total else _nothing_to_ship(problem)
        except UnreachableDemandError as error:
            raise infeasible(error, request) from None
        u, v = _quoted_prices(problem, candidate, request.allow_surplus)
    check_total(certificate.objective)
    stop.warn_if_stopped([certificate], stacklevel=4)

    rows, columns, flows, unit_costs = candidate.shipments
    amounts, surplus = np.empty(len(flows)), np.zeros(len(u))
    count = _deliver(rows, columns, flows, unit_costs, len(v), masses.unit, amounts, surplus)
    rows, columns, amounts, unit_costs = (
        rows[:count],
        columns[:count],
        amounts[:count],
        unit_costs[:count],
    )
    if request.order is not None:
        first, second = request.order
        rows, columns = first.take(rows), second.take(columns)
        u, v = _restored(u, first), _restored(v, second)
        surplus = _restored(surplus, first) if masses.demand[-1] else surplus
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
        locations,
        on_globe,
    )


def threads_for(suppliers: int, customers: int, n_jobs: int | None) -> AbstractContextManager[None]:
    """Set up the threads, unless that would take as long as the solve."""
    quick = n_jobs is None and is_small(suppliers, customers)
    return nullcontext() if quick else threads.using(n_jobs)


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
    u, v = candidate.u, candidate.v[:-1]
    complete = _anchor(u, v, problem.masses.supply, allow_surplus)
    if allow_surplus:
        # Spare stock is worth exactly nothing, however much of it there is.
        spare = u > -candidate.noise
        v += u.min(initial=0.0, where=spare)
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
def _anchor(u: FloatArray, v: FloatArray, supply: AnyArray, highest: bool) -> bool:
    """Make the highest supply price 0, or else the largest supplier's. Say if all are finite."""
    anchor = 0
    for i in range(len(u)):
        anchor = i if (u[i] > u[anchor] if highest else supply[i] > supply[anchor]) else anchor
    shift, complete = u[anchor], True
    for i in range(len(u)):
        u[i] -= shift
        complete &= u[i] > -np.inf
    for j in range(len(v)):
        v[j] += shift
        complete &= v[j] > -np.inf
    return complete


@kernel
def _deliver(
    rows: IndexArray,
    columns: IndexArray,
    flows: AnyArray,
    costs: FloatArray,
    customers: int,
    unit: float,
    amounts: FloatArray,
    surplus: FloatArray,
) -> int:
    """Move the real shipments to the front and the rest into ``surplus``. Count the former."""
    count = 0
    for k in range(len(rows)):
        if columns[k] == customers:
            surplus[rows[k]] += flows[k] * unit
        else:
            rows[count], columns[count] = rows[k], columns[k]
            amounts[count], costs[count] = flows[k] * unit, costs[k]
            count += 1
    return count


def _restored(values: FloatArray, order: IndexArray) -> FloatArray:
    out = np.empty_like(values)
    out[order] = values
    return out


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
