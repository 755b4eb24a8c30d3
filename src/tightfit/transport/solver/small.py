"""A whole solve in one kernel, for problems so small that steps in Python would cost the most."""

from typing import Any

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.transport.costs import Points, Position, Routes, tabulate
from tightfit.transport.intrinsics import lesser, lowest_bit
from tightfit.transport.problem import Candidate, Problem, Shipments
from tightfit.transport.solver.simplex import NOISE, Shortlist, improve
from tightfit.transport.solver.tree import (
    Node,
    Tree,
    lacks_only_rounding,
    plant,
    prices,
    raise_penalty,
    reprice,
    unshipped,
    used_routes,
)

_GROWTH = 4
_PATIENCE = 6  # Rises of the penalty that may ship nothing before the solve gives up.


def is_small(suppliers: int, customers: int) -> bool:
    """Say whether a problem suits ``solve_small``, which takes milliseconds at most."""
    return suppliers * customers <= 2**16 and suppliers + customers <= 2**10


def try_small(problem: Problem) -> Candidate | None:
    """Return the best plan, or None if the problem is too large or needs more care."""
    costs, masses, keeping = problem
    if not is_small(len(keeping), customers := len(masses.demand) - 1):
        return None
    costs = costs.filled(customers) if isinstance(costs, Routes) else costs
    values = (tabulate(costs) if isinstance(costs, Points) else costs).values
    met, shipments, u, v, noise = solve_small(values, *masses[:2], keeping, masses.rounding)
    return Candidate(Shipments(*shipments), u, v, noise) if met else None


@kernel
def solve_small(
    costs: FloatArray, supply: AnyArray, demand: AnyArray, keeping: FloatArray, rounding: float
) -> tuple[bool, tuple[AnyArray, AnyArray, AnyArray, FloatArray], FloatArray, FloatArray, float]:
    """Return whether all demand is met, and the fields of a ``Candidate``."""
    n, m = costs.shape
    u, v = np.empty(n), np.empty(m + 1)
    for j in range(m + 1):
        v[j] = 0.0 if demand[j] else -np.inf
    for i in range(n):
        u[i] = np.inf if supply[i] else -np.inf
    _lower(costs, keeping, u, v)
    penalty = _first_penalty(costs, u, v)
    tree = plant(supply, demand, u, v, penalty)
    ends, listed = np.empty((2, n * (m + 1)), Node), np.empty(n * (m + 1))
    noise, unmet, idle = NOISE * reprice(tree), unshipped(tree), 0
    while noise < 1e280:
        count, least = _gather(costs, keeping, tree, penalty / 2, ends, listed)
        if least >= -noise and (not unmet or idle >= _PATIENCE):
            break
        routes = Shortlist(ends[0, :count], ends[1, :count], listed[:count])
        noise = improve(tree, routes, integer(2**62))[1]
        idle = idle + 1 if unshipped(tree) == unmet else 0
        unmet = unshipped(tree)
        if unmet and idle < _PATIENCE:
            raise_penalty(tree, (_GROWTH - 1) * penalty)
            penalty *= _GROWTH
            noise = NOISE * reprice(tree)
    u, v = prices(tree)
    _lower(costs, keeping, u, v)
    met = noise < 1e280 and (not unmet or lacks_only_rounding(tree, demand, rounding))
    return met, used_routes(tree), u, v, noise


@subroutine
def _lower(costs: FloatArray, keeping: FloatArray, u: FloatArray, v: FloatArray) -> None:
    """Lower the suppliers' prices until no route has a reduced cost below 0."""
    for i in range(len(u)):
        least = lesser(u[i], keeping[i] - v[-1])
        for j in range(costs.shape[1]):
            least = lesser(least, costs[i, j] - v[j])
        u[i] = least if least < np.inf else 0.0


@subroutine
def _first_penalty(costs: FloatArray, u: FloatArray, v: FloatArray) -> float:
    """Return the typical step from a supplier's cheapest route to its next cheapest."""
    largest, logarithms, counted = 0.0, 0.0, 0
    for i in range(len(u)):
        if u[i] == -np.inf:
            continue
        floor, least = 2.0**-30 * abs(u[i]), np.inf
        for j in range(costs.shape[1]):
            reduced = costs[i, j] - v[j] - u[i]
            least = lesser(least, reduced if reduced > floor else np.inf)
        largest = max(largest, abs(u[i]))
        if least < np.inf:
            logarithms += np.log(least)
            counted += 1
    typical = np.exp(logarithms / counted) if counted else max(largest, 1e-300)
    # Beside ties, the only other costs may be huge ones that stand for forbidden routes.
    return min(typical, 16 * largest) if largest else typical


@subroutine
def _gather(
    costs: FloatArray,
    keeping: FloatArray,
    tree: Tree,
    reach: float,
    ends: AnyArray,
    listed: FloatArray,
) -> tuple[int, float]:
    """List the routes of reduced cost below ``reach``. Return their number and the least one."""
    (n, m), level = costs.shape, tree.level
    count: Any = Position(0)
    least = 0.0
    for i in range(n):
        if level[i] == -np.inf:
            continue
        for start in range(Position(0), Position(m), Position(64)):
            near = Position(0)
            for k in range(min(Position(64), Position(m) - start)):
                reduced = costs[i, start + k] - level[i] + level[Position(n) + start + k]
                near |= Position(reduced < reach) << k
                least = lesser(least, reduced)
            while near:
                j = start + lowest_bit(near)
                near &= near - Position(1)
                ends[0, count], ends[1, count], listed[count] = i, Position(n) + j, costs[i, j]
                count += Position(1)
        reduced = keeping[i] - level[i] + level[n + m]
        ends[0, count], ends[1, count], listed[count] = i, n + m, keeping[i]
        count += Position(reduced < reach)
        least = lesser(least, reduced)
    return integer(count), least
