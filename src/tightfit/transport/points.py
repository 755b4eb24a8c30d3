"""``transport_points``: the cheapest plan between two clouds of points."""

from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.checks import check_choice, check_finite, check_flag, check_floats
from tightfit.core.errors import InputError
from tightfit.core.labels import aligned, is_pandas, labelled
from tightfit.core.stopping import StoppingRule
from tightfit.transport.costs import METRICS, Matrix, Points, tabulate
from tightfit.transport.masses import Stock, check_stock
from tightfit.transport.planning import Request, make_plan, threads_for
from tightfit.transport.problem import EXACT
from tightfit.transport.result import TransportPlan
from tightfit.transport.solver.grouping import group
from tightfit.transport.solver.small import is_small


def transport_points(
    x: Any,
    z: Any,
    supply: Any = None,
    demand: Any = None,
    metric: str = "sqeuclidean",
    allow_surplus: bool = False,
    *,
    tol: float = EXACT,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> TransportPlan:
    """Move the stock at the points ``x`` to the points ``z``, over the least total distance.

    This is `solve_transport` with ``cost_ij = metric(x_i, z_j)``, computed as it is needed, so
    that the memory grows with the number of points and not with the number of pairs.

    Parameters
    ----------
    x, z : array or DataFrame
        One row for each point. A vector holds points on a line.
    supply, demand : array, Series or None
        The stock at each point. One that is left out is spread evenly, with the other's total, or
        with a total of 1 if both are left out.
    metric : {"sqeuclidean", "euclidean", "manhattan", "great_circle"}
        For ``"great_circle"`` a point is its latitude and longitude in degrees, and the distance
        is in kilometres on a sphere of radius 6371.0088.
    allow_surplus, tol, max_iter, time_limit, n_jobs, verbose
        As in `solve_transport`.

    Returns
    -------
    TransportPlan

    Examples
    --------
    >>> transport_points([[0, 0], [1, 0]], [[1, 2], [0, 2]]).cost
    4.0
    """
    stop = StoppingRule(tol, max_iter, time_limit)
    check_choice("metric", metric, METRICS)
    if is_pandas(x) and is_pandas(z) and x.ndim == z.ndim == 2 and set(x) == set(z):
        z = aligned("the columns of z", z.T, x.columns, "the columns of x")[0].T
    supply, suppliers = aligned("supply", supply, labelled(x)[1], "x")
    demand, customers = aligned("demand", demand, labelled(z)[1], "z")
    x, z = check_points("x", x, metric), check_points("z", z, metric)
    if x.shape[1] != z.shape[1]:
        raise InputError(f"x has {x.shape[1]} coordinates a point, but z has {z.shape[1]}.")
    have = None if supply is None else _check_per_point("supply", supply, suppliers, x)
    need = None if demand is None else _check_per_point("demand", demand, customers, z)
    total = have.total if have else need.total if need else 1.0
    have = have or check_stock("supply", np.full(len(x), total / len(x)), suppliers)
    need = need or check_stock("demand", np.full(len(z), total / len(z)), customers)

    costs, order = distances_between(x, z, metric), None
    allow_surplus = check_flag("allow_surplus", allow_surplus)
    if x.shape[1] == 1 or not is_small(len(x), len(z)):
        with threads_for(len(x), len(z), n_jobs):
            sides = threads.run(_arranged, [costs.x, costs.z.T], serial=len(x) + len(z) < 10_000)
        (rows, first), (columns, second) = sides
        costs, order = Points(first, np.ascontiguousarray(second.T), costs.metric), (rows, columns)
    request = Request(have, need, _stored_if_cheaper(costs, n_jobs), allow_surplus, order)
    locations = x[:, :2], z[:, :2]
    return make_plan(request, stop, n_jobs, verbose, locations, metric == "great_circle")


def _arranged(points: FloatArray) -> tuple[IndexArray, FloatArray]:
    """Put neighbours side by side, so that pricing can skip whole stretches of a row."""
    points = np.ascontiguousarray(points)
    order = points[:, 0].argsort() if points.shape[1] == 1 else group(points, 4)[0]
    return order, points.take(order, axis=0)


def _check_per_point(name: str, given: Any, labels: Any, points: FloatArray) -> Stock:
    stock = check_stock(name, given, labels)
    if len(stock.values) != len(points):
        raise InputError(f"{name} has {len(stock.values)} entries for {len(points)} points.")
    return stock


def check_points(name: str, given: Any, metric: str) -> FloatArray:
    """Return a copy with one row for each point. On the globe, latitude comes first."""
    points = np.array(check_floats(name, given), order="C")
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or not points.size:
        raise InputError(f"{name} must have one row for each point, not shape {points.shape}.")
    if not np.abs(points).max() <= 1e70:
        check_finite(name, points)
        raise InputError(f"{name} has a coordinate above 1e70. Change its unit.")
    if metric != "great_circle":
        return points
    if points.shape[1] != 2:
        raise InputError(f"{name} must have two columns, latitude and longitude in degrees.")
    if str(next(iter(getattr(given, "columns", [""])))).lower().startswith(("lon", "lng")):
        points = points[:, ::-1].copy()
    if (beyond := np.abs(points[:, 0]) > 90).any():
        raise InputError(
            f"{name} has the latitude {points[beyond, 0][0]:g} at row {np.argmax(beyond)}. "
            "Give latitude first, from -90 to 90 degrees, and then longitude."
        )
    return points


def distances_between(x: FloatArray, z: FloatArray, metric: str) -> Points:
    """Return the distances between checked points, without computing them."""
    if metric == "great_circle":
        x, z = _unit_vectors(x), _unit_vectors(z)
    return Points(x, np.ascontiguousarray(z.T), METRICS.index(metric))


def _unit_vectors(degrees: FloatArray) -> FloatArray:
    latitude, longitude = np.radians(degrees).T
    ring = np.cos(latitude)
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)])


def _stored_if_cheaper(points: Points, n_jobs: int | None) -> Points | Matrix:
    """Store a tiny table, or one of up to 128 MB whose entries are dear to compute again."""
    (n, dimensions), m = points.x.shape, points.z.shape[1]
    if is_small(n, m) and dimensions > 1:
        return tabulate(points)
    if dimensions > 8 and n * m <= 2**24:
        with threads.using(n_jobs):
            return tabulate(points)
    return points
