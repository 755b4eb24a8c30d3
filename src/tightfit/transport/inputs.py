"""Check stock and costs in each form that users give them, and match their labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.checks import check_floats
from tightfit.core.errors import InputError
from tightfit.core.labels import (
    Labels,
    aligned,
    check_distinct,
    is_pandas,
    labelled,
    listing,
    name_of,
)
from tightfit.transport.costs import Costs, Matrix, Routes
from tightfit.transport.masses import check_stock
from tightfit.transport.planning import Request

_ROUTE_COLUMNS = {"source", "destination", "cost"}


def check_problem(supply: Any, demand: Any, cost: Any, allow_surplus: bool) -> Request:
    """Return the problem in the order of the cost table or, for a route list, of the stock."""
    rows, columns = table_labels(cost)
    supply, suppliers = aligned("supply", supply, rows, "the index of cost")
    demand, customers = aligned("demand", demand, columns, "the columns of cost")
    have, need = check_stock("supply", supply, suppliers), check_stock("demand", demand, customers)
    costs = check_costs(cost, (len(have.values), len(need.values)), suppliers, customers)
    return Request(have, need, costs, allow_surplus)


def table_labels(cost: Any) -> tuple[Labels, Labels]:
    """Return the labels of the rows and columns, if the cost is a labelled table."""
    if is_pandas(cost) and cost.ndim == 2 and not _is_route_frame(cost):
        return cost.index, cost.columns
    return None, None


def check_costs(cost: Any, shape: tuple[int, int], suppliers: Labels, customers: Labels) -> Costs:
    """Return costs of the given shape, with no NaN and no ``-inf``."""
    ends: tuple[AnyArray, AnyArray] | None = None
    if type(cost) is np.ndarray:
        values = check_floats("cost", cost)
    elif sparse.issparse(cost):
        _check_shape(cost.shape, shape)
        entries = cost.tocoo()
        ends, values = (entries.row, entries.col), check_floats("cost", entries.data)
    elif listed := _route_list(cost):
        sources, destinations, values = listed
        ends = (
            _positions("supply", sources, suppliers, shape[0]),
            _positions("demand", destinations, customers, shape[1]),
        )
    else:
        values = check_floats("cost", cost)
    if ends is None:
        _check_shape(values.shape, shape)
    if values.size and not values.min() > -np.inf:
        first = np.argmin(values > -np.inf)
        i, j = divmod(int(first), shape[1]) if ends is None else (ends[0][first], ends[1][first])
        raise InputError(
            f"cost is {'NaN' if np.isnan(values.flat[first]) else '-inf'} from "
            f"{name_of(suppliers, i)} to {name_of(customers, j)}. Use inf to forbid a route."
        )
    if ends is None:
        return Matrix.of(values)
    routes = _compress(*ends, values, shape)
    if sparse.issparse(cost) and len(routes.values) < len(values):
        raise InputError("cost stores a route twice. Keep one entry, or call sum_duplicates().")
    return routes


def _check_shape(found: tuple[int, ...], shape: tuple[int, int]) -> None:
    if found != shape:
        hint = " Transpose it." if found == shape[::-1] else ""
        raise InputError(
            f"cost must have a row for each of the {shape[0]} suppliers and a column for each of "
            f"the {shape[1]} customers, not shape {found}.{hint}"
        )


def _is_route_frame(cost: Any) -> bool:
    return all(name in list(getattr(cost, "columns", ())) for name in _ROUTE_COLUMNS)


def _route_list(cost: Any) -> tuple[Any, Any, FloatArray] | None:
    """Return the sources, destinations and costs, if the cost is a list of routes."""
    if _is_route_frame(cost):
        return cost["source"], cost["destination"], check_floats("cost", cost["cost"])
    if isinstance(cost, Mapping) or (is_pandas(cost) and cost.ndim == 1):
        cost, pairs = labelled(cost)
        if pairs.nlevels != 2:
            raise InputError("A Series or dict of costs must be keyed by (source, destination).")
        return pairs.get_level_values(0), pairs.get_level_values(1), check_floats("cost", cost)
    return None


def _positions(name: str, places: Any, labels: Labels, count: int) -> IndexArray:
    import pandas as pd

    labels = pd.RangeIndex(count) if labels is None else labels
    check_distinct(name, labels)
    places = pd.Index(np.asarray(places))
    positions = labels.get_indexer(places)
    if (positions < 0).any():
        unknown = listing(places[positions < 0].unique())
        raise InputError(f"The routes name {unknown}, which {name} lacks. Give it a stock, or 0.")
    return np.asarray(positions)


def _compress(
    rows: AnyArray, columns: AnyArray, values: FloatArray, shape: tuple[int, int]
) -> Routes:
    """Sort the routes by their ends. Of two between the same places, keep the cheaper."""
    keys = rows.astype(np.int64) * shape[1] + columns
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    fresh = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=fresh[1:])
    firsts = fresh.nonzero()[0]
    rows, columns = np.divmod(keys[firsts], shape[1])
    starts = rows.searchsorted(np.arange(shape[0] + 1))
    return Routes(starts, columns, np.minimum.reduceat(values[order], firsts))
