"""Solve from estimated prices: pivot on a short list of routes, price all routes, and repeat.

Stock may at first stay unshipped, at its estimated price plus a small penalty. The plan is then a
forest of small trees, in which pivots are cheap and prices stay near their estimates. The penalty
grows only until everything is shipped, so no number in the solve is larger than it has to be.
"""

from collections.abc import Iterator

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import look_up
from tightfit.transport.problem import Candidate, Problem, Shipments, UnreachableDemandError
from tightfit.transport.solver import tree as trees
from tightfit.transport.solver.dust import LEAP
from tightfit.transport.solver.pricing import Pricer, highest_prices
from tightfit.transport.solver.simplex import NOISE, Shortlist, improve

_FIRST_ROUTES = 12  # For each supplier.
_MORE_ROUTES = 6
_SLICE = 30_000_000  # Nodes and routes visited between looks at the clock.


class Rounds:
    """The state of one solve. With ``cautious``, the penalty starts below every saving."""

    def __init__(self, problem: Problem, v: FloatArray, cautious: bool = False) -> None:
        self.problem = problem
        supply, demand = problem.masses.supply, problem.masses.demand
        self.pricer = Pricer(problem.costs, supply, demand[:-1])
        v = np.where(demand > 0, v, -np.inf)
        routes, u = self._price(np.where(supply > 0, np.inf, -np.inf), v, 0.0, _FIRST_ROUTES)
        u[u == np.inf] = 0.0
        self.noise = NOISE * np.abs(np.append(u[supply > 0], v[demand > 0])).max()
        _check_range(self.noise / NOISE)
        reduced = routes.cost - u[routes.supplier] - v[routes.customer - len(u)]
        sides = np.count_nonzero(supply), np.count_nonzero(demand)
        self.penalty = _first_penalty(reduced, self.noise, cautious, min(sides) / max(sides))
        self.tree = trees.plant(supply, demand, u, v, self.penalty)
        self.u, self.v, self.unmet = u, v, trees.unshipped(self.tree)
        self.routes = routes
        if demand[-1]:
            self._extend(_routes_to_surplus(problem))

    def run(self, stop: StoppingRule) -> Iterator[None]:
        """Yield after each round that leaves the plan unfinished."""
        idle = 0
        while True:
            before = self.unmet
            self._pivot(stop)
            u, self.v = trees.prices(self.tree)
            savings, self.u = self._price(u, self.v, -self.noise, _MORE_ROUTES)
            worst = (u[u > -np.inf] - self.u[u > -np.inf]).max()
            settled = self.pivoted and not len(savings.cost)
            if settled and not self.unmet:
                return
            self._extend(savings)
            idle = idle + 1 if settled and self.unmet == before else 0
            # A large saving off the list means that routes are lacking, and not the incentive.
            if self.unmet and self.pivoted and (settled or worst < 1.5 * self.penalty):
                rise = max(self.penalty * (1 if self.unmet < 0.7 * before else 3), 4 * self.noise)
                if idle >= 2:
                    rise = max(rise, self._next_saving())
                    if rise > LEAP * self.penalty and self._lacks_only_rounding():
                        return
                    if rise == np.inf:
                        raise self._unreachable()
                self.penalty += rise
                _check_range(max(self.penalty, self.noise / NOISE))
                trees.raise_penalty(self.tree, rise)
            yield

    def candidate(self) -> Candidate:
        """Return what is shipped so far."""
        return Candidate(Shipments(*trees.used_routes(self.tree)), self.u, self.v, self.noise)

    def completed(self) -> Candidate | None:
        """Ship the rest in order, whatever it costs. Return None if a route is lacking."""
        tree, n = self.tree, self.tree.suppliers
        left = np.where(tree.parent == len(tree.parent) - 1, tree.flow, 0)
        have, need = left[:n].cumsum(), left[n:-1].cumsum()
        cuts = np.setdiff1d(np.append(have, need), 0)
        rows, columns = have.searchsorted(cuts), need.searchsorted(cuts)
        costs = look_up(self.problem.costs, rows, columns)
        costs = np.where(columns == len(need) - 1, self.problem.keeping[rows], costs)
        if np.isinf(costs).any():
            return None
        candidate, rest = self.candidate(), (rows, columns, np.diff(cuts, prepend=0), costs)
        both = map(np.concatenate, zip(candidate.shipments, rest, strict=True))
        return candidate._replace(shipments=Shipments(*both))

    def _pivot(self, stop: StoppingRule) -> None:
        budget = _SLICE + 4 * len(self.routes.cost)
        while True:
            self.pivoted, self.noise = improve(self.tree, self.routes, budget)
            if self.pivoted or stop.out_of_time():
                break
        self.unmet = trees.unshipped(self.tree)

    def _price(
        self, u: FloatArray, v: FloatArray, margin: float, count: int
    ) -> tuple[Shortlist, FloatArray]:
        routes, u = self.pricer.best_routes(u, v[:-1], margin, count)
        return routes, np.minimum(u, self.problem.keeping - v[-1])

    def _extend(self, more: Shortlist) -> None:
        self.routes = Shortlist(*map(np.concatenate, zip(more, self.routes, strict=True)))

    def _next_saving(self) -> float:
        """Return the least reduced cost of a route from spare stock towards unmet demand."""
        n, short = self.tree.suppliers, trees.short_side(self.tree)
        rows = np.flatnonzero(~short[:n] & (self.u > -np.inf))
        u = self.u[rows]
        offers = highest_prices(self.problem, rows, u)
        return float((offers[short[n:]] - self.v[short[n:]]).min())

    def _lacks_only_rounding(self) -> bool:
        masses = self.problem.masses
        return trees.lacks_only_rounding(self.tree, masses.demand, masses.rounding)

    def _unreachable(self) -> UnreachableDemandError:
        n, short = self.tree.suppliers, trees.short_side(self.tree)
        shortfall = self.unmet * self.problem.masses.unit
        return UnreachableDemandError(
            np.flatnonzero(short[n:]), np.flatnonzero(short[:n]), shortfall
        )


def _check_range(price: float) -> None:
    if price > 1e290:
        raise InputError("The plan needs a route that costs over 1e290. Change the cost's unit.")


def _first_penalty(reduced: FloatArray, noise: float, cautious: bool, aspect: float) -> float:
    savings = reduced[reduced > 32 * noise]
    if not len(savings):
        return max(2.0**15 * noise, 1e-300)
    if cautious:  # Even the least saving may be a huge cost that stands for a forbidden route.
        return float(min(savings.min(), max(noise / NOISE, 1e-300)))
    # Where one side has few places, few of the other's lie on a border and need to be moved.
    sample = np.sort(savings[:: len(savings) // 500 + 1])
    return float(sample[int(len(sample) * aspect**0.5 / 2)] / 2)


def _routes_to_surplus(problem: Problem) -> Shortlist:
    supply, demand = problem.masses.supply, problem.masses.demand
    rows = np.flatnonzero(supply)
    surplus = np.full(len(rows), len(supply) + len(demand) - 1, trees.Node)
    return Shortlist(rows.astype(trees.Node), surplus, problem.keeping[rows])
