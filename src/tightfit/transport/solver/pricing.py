"""Passes over all routes: which would save most, and what the prices prove."""

import math
from typing import NamedTuple

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel
from tightfit.transport.costs import Costs, Points, Position, Routes, column_at, read, row_length
from tightfit.transport.intrinsics import lesser, lowest_bit
from tightfit.transport.problem import Problem
from tightfit.transport.solver.simplex import Shortlist
from tightfit.transport.solver.tree import Node

_STRETCH = 64  # The bits in a word.
_MOST_FLOORS = 2**24
_CROWD = 2.0


class _Best(NamedTuple):
    """Row i has room for routes from ``slots[i]`` to ``slots[i + 1]``, and ``found[i]`` of them."""

    slots: IndexArray
    columns: AnyArray
    values: FloatArray
    found: IndexArray


class Pricer:
    """Finds each supplier's best routes, and skips the stretches that cannot hold one.

    For each stretch of each row it keeps a floor under ``cost - v``. Between passes the floor
    sinks by the most that a price in the stretch has risen.
    """

    def __init__(self, costs: Costs, supply: AnyArray, demand: AnyArray) -> None:
        suppliers, customers = len(supply), len(demand)
        self.costs, self.shares = costs, demand / demand.sum()
        # A supplier needs routes to as many customers as its stock can serve.
        served = supply / supply.sum() * np.count_nonzero(demand)
        self.appetites = np.where(supply > 0, (1 + served) / 2, 0.0)
        self.width = _STRETCH * (1 + suppliers * customers // (_STRETCH * _MOST_FLOORS))
        # The rows of a route list have different columns, so they share no stretches.
        stretches = 0 if isinstance(costs, Routes) else -(-customers // self.width)
        self.floors = np.full((suppliers, stretches), -np.inf)
        self.risen = np.zeros(stretches)
        self.previous = np.zeros(customers)

    def best_routes(
        self, u: FloatArray, v: FloatArray, margin: float, count: int
    ) -> tuple[Shortlist, FloatArray]:
        """Return about ``count`` routes a supplier, of least ``cost - u - v`` below ``margin``.

        Also return ``u``, lowered until no route has a reduced cost below 0.
        """
        _track_rises(self.previous, v, self.width, self.risen)
        slots = np.zeros(len(u) + 1, np.intp)
        slots[1:] = (count * self.appetites + 1).clip(max=len(v)).astype(np.intp).cumsum()
        best = _Best(slots, np.empty(slots[-1], Node), np.empty(slots[-1]), np.zeros_like(slots))
        lowered, memory = u.copy(), (self.floors, self.risen, self.width)

        def scan(start: int, stop: int) -> None:
            # Rows that all chose the same few columns would leave the others without routes.
            fair = count / 2 + (slots[stop] - slots[start]) * self.shares
            quota = (1 + _CROWD * fair).astype(np.intp)
            _scan(self.costs, start, stop, lowered, v, margin, quota, *memory, best)

        threads.run_ranges(scan, len(u), _work(self.costs))
        return _mix(best), lowered


def highest_prices(problem: Problem, rows: IndexArray, u: FloatArray) -> FloatArray:
    """Return each customer's least ``cost - u`` from some suppliers, or ``inf`` without a route."""
    costs, customers = problem.costs, len(problem.masses.demand) - 1
    parts: list[FloatArray] = []

    def scan(start: int, stop: int) -> None:
        parts.append(_column_minima(costs, rows[start:stop], u[start:stop], customers))

    threads.run_ranges(scan, len(rows), _work(costs) * len(rows) / len(problem.keeping))
    return np.append(np.minimum.reduce(parts), (problem.keeping[rows] - u).min(initial=np.inf))


def _work(costs: Costs) -> int:
    return 2 * len(costs.x) * costs.z.size if isinstance(costs, Points) else costs.values.size


@kernel
def _track_rises(previous: FloatArray, v: FloatArray, width: int, risen: FloatArray) -> None:
    for stretch in range(len(risen)):
        most = -np.inf
        for j in range(stretch * width, min((stretch + 1) * width, len(v))):
            if v[j] > -np.inf:
                rounding = 4 * EPSILON * (abs(v[j]) + abs(previous[j]) + abs(risen[stretch]))
                most = max(most, v[j] - previous[j] + rounding)
                previous[j] = v[j]
        if most > -np.inf:
            risen[stretch] += most


@kernel
def _scan(
    costs: Costs,
    first_row: int,
    end_row: int,
    u: FloatArray,
    v: FloatArray,
    margin: float,
    quota: IndexArray,
    floors: FloatArray,
    risen: FloatArray,
    width: int,
    best: _Best,
) -> None:
    """Find the best routes of some rows, and lower their u."""
    slots, columns, values, found = best
    buffer, keys = np.empty(width), np.empty(len(v))
    stretch = 0
    for i in range(first_row, end_row):
        if u[i] == -np.inf:
            continue
        length, lowest, bar = row_length(costs, i), u[i], u[i] + margin
        base, room, empty = slots[i], min(slots[i + 1] - slots[i], length), bar
        for slot in range(room):
            keys[slot] = empty
        stretches = (length + width - 1) // width
        # Neighbouring rows are often alike, and a good first stretch sets a low bar early.
        turn = stretch if stretch < stretches else 0
        for _ in range(stretches):
            t, turn = turn, turn + 1 if turn + 1 < stretches else 0
            if len(risen) and floors[i, t] - risen[t] >= max(bar, lowest):
                continue
            start, count = Position(t * width), Position(min(width, length - t * width))
            read(costs, i, start, count, buffer)
            least, near = np.inf, Position(0)
            for k in range(count):
                key = buffer[k] - v[column_at(costs, i, start + k)]
                least = lesser(least, key)
                near |= Position(key < bar) << (k & Position(_STRETCH - 1))
            if len(risen):
                floors[i, t] = least + risen[t]
            if least < lowest:
                lowest, stretch = least, max(t - 1, 0)
            while near:  # In a wide stretch, a bit stands for every 64th route.
                for k in range(lowest_bit(near), count, Position(_STRETCH)):
                    j = column_at(costs, i, start + k)
                    key = buffer[k] - v[j]
                    if key < bar and quota[j] > 0:
                        bar = _displace(keys, columns, values, base, room, key, j, buffer[k])
                near &= near - Position(1)
        held = base
        for slot in range(room):
            if keys[slot] < empty:
                columns[held], values[held] = columns[base + slot], values[base + slot]
                quota[columns[held]] -= 1
                held += 1
        u[i], found[i] = lowest, held - base


@inlined
def _displace(
    keys: FloatArray,
    columns: AnyArray,
    values: FloatArray,
    base: int,
    room: int,
    key: float,
    column: Position,
    value: float,
) -> float:
    """Put a route in place of the worst in a heap, and return the key that is now the worst."""
    first, end, slot, one = Position(base), Position(room), Position(0), Position(1)
    while slot + slot + one < end:
        left = slot + slot + one
        right = min(left + one, end - one)
        child = right if keys[right] > keys[left] else left
        if keys[child] <= key:
            break
        keys[slot] = keys[child]
        columns[first + slot], values[first + slot] = columns[first + child], values[first + child]
        slot = child
    keys[slot], columns[first + slot], values[first + slot] = key, column, value
    return keys[0]


@kernel
def _mix(best: _Best) -> Shortlist:
    """Mix the routes, so that each block that the simplex searches is a fair sample."""
    slots, columns, values, found = best
    n, total = len(slots) - 1, 0
    for i in range(n):
        total += found[i]
    routes = Shortlist(np.empty(total, Node), np.empty(total, Node), np.empty(total))
    stride = int(0.6180339887 * total) + 1
    while math.gcd(stride, total) > 1:
        stride += 1
    k = 0
    for i in range(n):
        for slot in range(slots[i], slots[i] + found[i]):
            routes.supplier[k], routes.customer[k] = i, n + columns[slot]
            routes.cost[k] = values[slot]
            k += stride - (total if k + stride >= total else 0)
    return routes


@kernel
def _column_minima(costs: Costs, rows: IndexArray, u: FloatArray, customers: int) -> FloatArray:
    least, buffer = np.full(customers, np.inf), np.empty(customers)
    for r in range(len(rows)):
        i, price = rows[r], u[r]
        count = Position(row_length(costs, i))
        read(costs, i, Position(0), count, buffer)
        for k in range(count):
            j = column_at(costs, i, k)
            least[j] = lesser(least[j], buffer[k] - price)
    return least
