"""The three forms that costs take. A kernel reads any of them a stretch of one row at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.jit import inlined, kernel, method, subroutine
from tightfit.core.lanes import difference

METRICS = ("sqeuclidean", "euclidean", "manhattan", "great_circle")
_EUCLIDEAN, _MANHATTAN, _GREAT_CIRCLE = 1, 2, 3
EARTH_RADIUS = 6371.0088  # The mean radius, in kilometres.
_LANDMARKS = 8
_TILE = 128  # Customers whose coordinates stay in cache while the suppliers pass.

Position = np.uint64  # Unsigned, so that loops over a stretch vectorise.


class Matrix(NamedTuple):
    """A stored cost for every pair. ``inf`` forbids a route."""

    values: FloatArray

    @classmethod
    def of(cls, values: FloatArray) -> "Matrix":
        """Give every array one layout and one flag, so that the kernels compile once."""
        view = np.ascontiguousarray(values).view()
        view.flags.writeable = False
        return cls(view)

    def subset(self, rows: IndexArray, columns: IndexArray) -> "Matrix":
        return Matrix.of(self.values[rows[:, None], columns])

    def reduced(self, u: FloatArray, v: FloatArray) -> "Matrix":
        return Matrix.of(_reduce(self, u, v, self.values.size).reshape(self.values.shape))

    def features(self, rows: IndexArray, columns: IndexArray) -> tuple[FloatArray, FloatArray]:
        """Describe each place by its costs to a few of the other side, as if by coordinates."""
        return _profiles(self.values, rows, columns), _profiles(self.values.T, columns, rows)


def _profiles(values: FloatArray, rows: IndexArray, columns: IndexArray) -> FloatArray:
    # Steps of the golden ratio spread the landmarks over a grid of any width.
    spread = (np.arange(1, _LANDMARKS + 1) * 0.6180339887 % 1 * len(columns)).astype(np.intp)
    profiles = values[rows[:, None], columns[spread]]
    sizes = np.abs(profiles[:: len(rows) // 64 + 1]).ravel()
    sizes = np.sort(sizes[(sizes > 0) & (sizes < 1e300)])
    ceiling = 100 * sizes[len(sizes) // 2] if len(sizes) else 1.0
    profiles = profiles.clip(-ceiling, ceiling) / ceiling
    # Adding a constant to all of a place's costs changes no plan.
    return np.ascontiguousarray(profiles - profiles.mean(axis=1, keepdims=True))


class Routes(NamedTuple):
    """The routes that exist, in compressed rows."""

    starts: IndexArray
    columns: IndexArray
    values: FloatArray

    def filled(self, customers: int) -> Matrix:
        """Return the table in which every other route costs ``inf``."""
        table = np.full((len(self.starts) - 1, customers), np.inf)
        rows = np.arange(len(table)).repeat(self.starts[1:] - self.starts[:-1])
        table[rows, self.columns] = self.values
        return Matrix.of(table)

    def reduced(self, u: FloatArray, v: FloatArray) -> "Routes":
        return self._replace(values=_reduce(self, u, v, self.values.size))


@inlined
def net_cost(cost: float, u: float, v: float) -> float:
    """Return ``cost - u - v`` to two roundings of the result, however large the prices are."""
    total = difference(u, -v)
    part = difference(total, u)
    # Knuth's two-sum: u + v is exactly total + lost.
    lost = difference(difference(u, difference(total, part)), difference(part, v))
    return difference(difference(cost, total), lost)


class Points(NamedTuple):
    """Distances, computed when they are needed. ``z`` has one row for each coordinate.

    Unless they are empty, the prices ``u`` and ``v`` are taken off the distances.
    """

    x: FloatArray
    z: FloatArray
    metric: int
    u: FloatArray = np.zeros(0)
    v: FloatArray = np.zeros(0)

    def subset(self, rows: IndexArray, columns: IndexArray) -> "Points":
        prices = (self.u[rows], self.v[columns]) if len(self.u) else ()
        return Points(self.x[rows], self.z.take(columns, axis=1), self.metric, *prices)

    def reduced(self, u: FloatArray, v: FloatArray) -> "Points":
        return self._replace(u=u, v=v)

    def features(self, rows: IndexArray, columns: IndexArray) -> tuple[FloatArray, FloatArray]:
        return self.x[rows], np.ascontiguousarray(self.z.T[columns])


Costs = Matrix | Routes | Points


def row_length(costs: Any, row: int) -> int:
    """Return how many routes leave a supplier."""
    raise NotImplementedError


def column_at(costs: Any, row: int, position: Any) -> Any:
    """Return the customer at the end of one of those routes."""
    raise NotImplementedError


def read(costs: Any, row: int, start: Any, count: Any, out: FloatArray) -> None:
    """Write the costs of ``count`` of those routes to the beginning of ``out``."""
    raise NotImplementedError


@method(row_length, Matrix)
def _matrix_length(costs: Any, row: int) -> int:
    return costs.values.shape[1]


@method(row_length, Points)
def _points_length(costs: Any, row: int) -> int:
    return costs.z.shape[1]


@method(row_length, Routes)
def _routes_length(costs: Any, row: int) -> int:
    return costs.starts[row + 1] - costs.starts[row]


@method(column_at, Matrix, Points)
def _every_column(costs: Any, row: int, position: Any) -> Any:
    return position


@method(column_at, Routes)
def _listed_column(costs: Any, row: int, position: Any) -> Any:
    return Position(costs.columns[Position(costs.starts[row]) + position])


@method(read, Matrix)
def _read_matrix(costs: Any, row: int, start: Any, count: Any, out: FloatArray) -> None:
    for k in range(count):
        out[k] = costs.values[row, start + k]


@method(read, Routes)
def _read_routes(costs: Any, row: int, start: Any, count: Any, out: FloatArray) -> None:
    for k in range(count):
        out[k] = costs.values[Position(costs.starts[row]) + start + k]


@method(read, Points)
def _read_points(costs: Any, row: int, start: Any, count: Any, out: FloatArray) -> None:
    x, z, metric, u, v = costs
    if metric == _GREAT_CIRCLE:
        a, b, c = x[row, 0], x[row, 1], x[row, 2]
        for k in range(count):
            out[k] = _arc(a, b, c, z[0, start + k], z[1, start + k], z[2, start + k])
    else:
        for k in range(count):
            out[k] = 0.0
        fours = len(z) - len(z) % 4
        for axis in range(0, fours, 4):  # One load and store of the sum serves four coordinates.
            a, b, c, d = x[row, axis], x[row, axis + 1], x[row, axis + 2], x[row, axis + 3]
            for k in range(count):
                j = start + k
                first = _apart(a, z[axis, j], metric) + _apart(b, z[axis + 1, j], metric)
                second = _apart(c, z[axis + 2, j], metric) + _apart(d, z[axis + 3, j], metric)
                out[k] += first + second
        for axis in range(fours, len(z)):
            here = x[row, axis]
            for k in range(count):
                out[k] += _apart(here, z[axis, start + k], metric)
        if metric == _EUCLIDEAN:
            for k in range(count):
                out[k] = np.sqrt(out[k])
    if len(u):
        price = u[row]
        for k in range(count):
            out[k] = net_cost(out[k], price, v[start + k])


@inlined
def _apart(here: float, there: float, metric: int) -> float:
    step = here - there
    return abs(step) if metric == _MANHATTAN else step * step


def _arcsine_series() -> FloatArray:
    """Return ``arcsin(s) / s`` for ``s^2 <= 1/2``, to rounding, in powers of ``4 s^2 - 1``."""

    def ratio(w: Any) -> Any:
        sine = np.sqrt((w + 1) / 4)
        return np.arcsin(sine) / sine

    return np.array(cheb2poly(chebinterpolate(ratio, 19))[::-1], np.float64)


_ARCSINE = _arcsine_series()
_TERMS = len(_ARCSINE)


@subroutine
def _arc(a: float, b: float, c: float, p: float, q: float, r: float) -> float:
    """Return the kilometres between two unit vectors. Unlike arcsin, a polynomial vectorises."""
    near = (a - p) ** 2 + (b - q) ** 2 + (c - r) ** 2
    far = (a + p) ** 2 + (b + q) ** 2 + (c + r) ** 2
    chord = near if near < far else far  # Squared, to the point or to its antipode.
    series = 0.0
    for k in range(_TERMS):
        series = series * (chord - 1) + _ARCSINE[k]
    angle = np.sqrt(chord) * series
    return EARTH_RADIUS * (angle if near < far else np.pi - angle)


def excerpt(costs: Any, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
    """Fill ``out`` with the costs from the first ``rows`` to the first ``columns``."""
    raise NotImplementedError


@method(excerpt, Matrix)
def _excerpt_matrix(costs: Any, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
    for i in range(len(out)):
        for j in range(out.shape[1]):
            out[i, j] = costs.values[rows[i], Position(columns[j])]


@method(excerpt, Points)
def _excerpt_points(costs: Any, rows: IndexArray, columns: IndexArray, out: FloatArray) -> None:
    z = np.empty((len(costs.z), out.shape[1]))
    for axis in range(len(z)):
        for j in range(out.shape[1]):
            z[axis, j] = costs.z[axis, Position(columns[j])]
    chosen = Points(costs.x, z, costs.metric, costs.u, costs.v)
    for i in range(len(out)):
        read(chosen, rows[i], Position(0), Position(out.shape[1]), out[i])


def tabulate(points: Points) -> Matrix:
    """Return all the distances."""
    table = np.empty((len(points.x), points.z.shape[1]))
    work = table.size * len(points.z)
    threads.run_ranges(lambda start, stop: _fill(points, start, stop, table), len(table), work)
    return Matrix.of(table)


@kernel
def _fill(points: Points, start: int, stop: int, table: FloatArray) -> None:
    for first in range(0, table.shape[1], _TILE):
        count = Position(min(_TILE, table.shape[1] - first))
        for row in range(start, stop):
            read(points, row, Position(first), count, table[row, first:])


@kernel
def _reduce(costs: Costs, u: FloatArray, v: FloatArray, routes: int) -> FloatArray:
    """Return ``cost - u - v`` for every route, row after row."""
    out, done = np.empty(routes), 0
    for i in range(len(u)):
        count, row = Position(row_length(costs, i)), out[done:]
        read(costs, i, Position(0), count, row)
        for k in range(count):
            row[k] = net_cost(row[k], u[i], v[column_at(costs, i, k)])
        done += row_length(costs, i)
    return out


@kernel
def look_up(costs: Costs, rows: AnyArray, columns: AnyArray) -> FloatArray:
    """Return the costs of the given routes, with ``inf`` for one that does not exist."""
    found, one = np.full(len(rows), np.inf), np.empty(1)
    for k in range(len(rows)):
        low, high = 0, row_length(costs, rows[k])
        while low < high:
            middle = (low + high) // 2
            column = np.int64(column_at(costs, rows[k], Position(middle)))
            if column == columns[k]:
                read(costs, rows[k], Position(middle), Position(1), one)
                found[k] = one[0]
            low, high = (middle + 1, high) if column < columns[k] else (low, middle)
    return found
