"""Estimate prices from a problem in which one place stands for each group of neighbours."""

from contextlib import suppress

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import Routes
from tightfit.transport.problem import Problem, UnreachableDemandError
from tightfit.transport.solver.grouping import centres, group
from tightfit.transport.solver.pricing import highest_prices
from tightfit.transport.solver.rounds import Rounds
from tightfit.transport.solver.small import try_small

_GROUP = 5
_FEW = 64  # A side with no more places is not grouped.


def estimate_prices(problem: Problem, stop: StoppingRule) -> FloatArray:
    """Return finite estimates of the customers' prices."""
    costs, masses, keeping = problem
    rows, columns = np.flatnonzero(masses.supply), np.flatnonzero(masses.demand[:-1])
    if isinstance(costs, Routes) or max(len(rows), len(columns)) <= _FEW:
        return np.zeros(len(masses.demand))
    row_features, column_features = costs.features(rows, columns)
    rows, supply = _merge(row_features, rows, masses.supply)
    columns, demand = _merge(column_features, columns, masses.demand)
    merged = masses._replace(supply=supply, demand=np.append(demand, masses.demand[-1]))
    u = _supply_prices(Problem(costs.subset(rows, columns), merged, keeping[rows]), stop)
    v = highest_prices(problem, rows, u)
    known = np.abs(v) < 1e280
    return np.where(known, v, v[known].min() if known.any() else 0.0)


def _merge(
    features: FloatArray, places: IndexArray, all_masses: AnyArray
) -> tuple[IndexArray, AnyArray]:
    """Return each group's central place, and its total mass."""
    masses = all_masses[places]
    if len(places) <= _FEW:
        return places, masses
    order, starts = group(features, _GROUP)
    return places[centres(features, masses, order, starts)], np.add.reduceat(masses[order], starts)


def _supply_prices(problem: Problem, stop: StoppingRule) -> FloatArray:
    if candidate := try_small(problem):
        return candidate.u
    # The central places may lack routes that their neighbours have. That proves nothing.
    with suppress(UnreachableDemandError, InputError):
        rounds = Rounds(problem, estimate_prices(problem, stop))
        for _ in rounds.run(stop):
            if stop.out_of_time():
                break
        return rounds.u
    return np.zeros(len(problem.masses.supply))
