"""The ground under histograms: bins on a line or a circle, or any costs between them."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.transport.closed_form import along_line, cumulative, interleaved, round_circle
from tightfit.transport.costs import Costs, Matrix, Points, Routes, tabulate
from tightfit.transport.histograms import Histograms
from tightfit.transport.masses import Masses, balance
from tightfit.transport.pairs import distances_under, is_metric, leave_common_mass
from tightfit.transport.planning import Request, check_total, infeasible
from tightfit.transport.problem import EXACT, Problem, UnreachableDemandError
from tightfit.transport.solver.outer import Solver
from tightfit.transport.solver.small import is_small

_TASK = 4_000_000  # Values read by one task: some milliseconds.
_STORED_BINS = 2048


class Line(NamedTuple):
    """Bins at ``positions`` on a line or, with a ``period``, on a circle."""

    positions: FloatArray
    period: float | None
    squared: bool

    def is_symmetric(self) -> bool:
        return True

    def distances(self, H: Histograms, G: Histograms, advance: Advance) -> FloatArray:
        places = self.positions if self.period is None else self.positions % self.period
        order = places.argsort(kind="stable")
        places = places[order]
        first = cumulative(H.values, order)
        second = first if G is H else cumulative(G.values, order)
        out = np.empty((len(first), len(second)))
        if self.period is None:
            fill = partial(along_line, first, second, places, self.squared, G is H, out)
            _in_tasks(fill, out.size, len(places) * (10 if self.squared else 1), 1, advance)
            return out
        steps, groups = np.empty(len(places)), interleaved(second)
        np.subtract(places[1:], places[:-1], out=steps[:-1])
        steps[-1] = max(self.period - (places[-1] - places[0]), 0.0)
        fill, tasks = (
            partial(round_circle, first, groups, steps, G is H, out),
            len(first) * len(groups),
        )
        _in_tasks(fill, tasks, 24 * len(steps), out.size / tasks, advance)
        return out


class Network(NamedTuple):
    """Any costs between bins. ``metric`` says that they are known to be distances."""

    costs: Costs
    metric: bool = False

    def is_symmetric(self) -> bool:
        if isinstance(self.costs, Matrix):
            return np.array_equal(self.costs.values, self.costs.values.T)
        return isinstance(self.costs, Points)

    def distances(self, H: Histograms, G: Histograms, advance: Advance) -> FloatArray:
        costs, metric = self.costs, self.metric
        n, m = H.values.shape[1], G.values.shape[1]
        out, mirrored = np.empty((len(H.values), len(G.values))), G is H and self.is_symmetric()
        if isinstance(costs, Points) and (is_small(n, m) or n <= min(_STORED_BINS, 16 * out.size)):
            costs = tabulate(costs)
        # The test takes n^3 steps, which only enough pairs repay.
        if isinstance(costs, Matrix) and n == m <= min(1024, 128 * out.size):
            metric = metric or is_metric(costs.values)
        if not isinstance(costs, Routes):
            fill = partial(distances_under, H.values, G.values, costs, metric, mirrored, out)
            # Pairs that the kernel may leave undone are counted when they are done.
            first_pass, advance = (advance, ignore) if is_small(n, m) else (ignore, advance)
            _in_tasks(fill, out.size, 40 * min(n * m, 2**16) + n + m, 1, first_pass)
        else:
            out[:] = np.nan

        def solve(pair: int) -> None:
            i, j = divmod(pair, out.shape[1])
            if not (mirrored and j < i):
                request = Request(H.stock(i), G.stock(j), costs)
                out[i, j] = _distance(request, metric)
                if mirrored:
                    out[j, i] = out[i, j]
            advance(1)

        undone = np.isnan(out).ravel().nonzero()[0].tolist()
        advance(out.size - len(undone))
        threads.run(solve, undone)
        return out


def _in_tasks(
    fill: Callable[[int, int], None], items: int, work: int, pairs: float, advance: Advance
) -> None:
    """Call ``fill`` on ranges of items. Each holds some ``pairs`` and reads ``work`` values."""
    if items == 1:
        fill(0, 1)
        return advance(round(pairs))
    # Half of a mirrored table is skipped, so the threads need several tasks each.
    size = max(1, min(_TASK, max(items * work // (4 * threads.available()), _TASK // 10)) // work)

    def task(start: int) -> None:
        stop = min(start + size, items)
        fill(start, stop)
        advance(round(stop * pairs) - round(start * pairs))

    threads.run(task, range(0, items, size))
    return None


def _distance(request: Request, metric: bool) -> float:
    """Solve one pair with the full solver."""
    costs, masses = request.costs, balance(request.supply, request.demand, False)
    if metric:
        leave_common_mass(masses.supply, masses.demand)
    rows, columns = masses.supply.nonzero()[0], masses.demand.nonzero()[0]
    if not len(rows):
        return 0.0
    if isinstance(costs, Points):
        demand = np.append(masses.demand[columns], 0)
        costs, masses = (
            costs.subset(rows, columns),
            Masses(masses.supply[rows], demand, *masses[2:]),
        )
    stop = StoppingRule(EXACT)
    try:
        certificate = Solver(Problem(costs, masses, np.zeros(len(masses.supply))), stop).solve()[1]
    except UnreachableDemandError as error:
        raise infeasible(error, request) from None
    stop.warn_if_stopped([certificate])
    return check_total(certificate.objective)
