"""The two kinds of table that ``tightfit transport`` reads, and their plans."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tightfit.cli.output import note, shows_progress
from tightfit.cli.remarks import without_remarks
from tightfit.cli.tables import read_table
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.labels import check_distinct, listing
from tightfit.features.totals import without_totals
from tightfit.transport.masses import check_stock
from tightfit.transport.points import transport_points
from tightfit.transport.result import TransportPlan
from tightfit.transport.solve import solve_transport

_BEFORE = ("before", "stock_before", "supply", "have", "current", "stock")
_AFTER = ("after", "stock_after", "demand", "need", "target", "wanted")
_LATITUDE, _LONGITUDE = ("latitude", "lat"), ("longitude", "lon", "lng", "long")
_NAME = ("name", "place", "station", "city", "location", "site", "id")
_FOR_PLACES = ("name", "before", "after", "coordinate", "metric")


def plan_for(path: str, reading: dict[str, Any], options: dict[str, Any]) -> TransportPlan:
    """Read a table of either kind and return its cheapest plan, with any surplus left in place."""
    # Names such as 007 and NA must stay as typed.
    typed = [0, *([options["name"]] if options["name"] else _NAME)]
    table = read_table(path, text=typed, **reading)
    limits = {
        "allow_surplus": True,
        "time_limit": options["time_limit"],
        "verbose": shows_progress(),
    }
    supply, naming = _find(table, ["supply"]), _naming_column(table)
    if supply is not None and naming is not None:
        if given := [name for name in _FOR_PLACES if options[name]]:
            raise InputError(f"--{given[0]} is for a list of places, but {path} is a cost table.")
        return solve_transport(*_cost_table(table, supply, naming, reading), **limits)
    return _rebalance(without_totals(table, note), options, reading, limits)


def _naming_column(table: pd.DataFrame) -> str | None:
    """Return the column that names a row demand. In a list of places, that may be their kind."""
    is_list = _find(table, _AFTER) is not None
    for name in table.columns[: 1 if is_list else None]:
        if table[name].dtype.kind == "O" and (table[name].map(_key) == "demand").any():
            return str(name)
    return None


def _cost_table(
    table: pd.DataFrame, supply: str, naming: str, reading: dict[str, Any]
) -> tuple[pd.Series, pd.Series, pd.DataFrame]:
    table = table.loc[without_totals(table[[naming, supply]], note).index]
    demand_row = table[naming].map(_key) == "demand"
    if demand_row.sum() > 1:
        raise InputError("The table has two rows named demand.")
    if table[naming].isna().any():
        raise InputError(f"Row {table[naming].isna().idxmax() + 1} has no name.")
    names = pd.Index(table[naming]).rename(None)
    check_distinct("The column of names", names)
    table = without_remarks(table.drop(columns=naming), supply)
    cells = pd.DataFrame({name: _numbers(table[name], names, reading) for name in table}, names)
    is_supplier = ~demand_row.to_numpy()
    costs = cells[is_supplier].drop(columns=supply)
    demand = cells[~is_supplier].drop(columns=supply).iloc[0]
    if costs.empty:
        raise InputError("A cost table needs a row for a supplier and a column for a customer.")
    for side, stock in ("supply", cells[supply][is_supplier]), ("demand", demand):
        if stock.isna().any():
            raise InputError(f"The {side} of {listing(stock.index[stock.isna()])} is blank.")
    return cells[supply][is_supplier], demand, costs.fillna(np.inf)


def _rebalance(
    table: pd.DataFrame, options: dict[str, Any], reading: dict[str, Any], limits: dict[str, Any]
) -> TransportPlan:
    stock = [
        _column(table, side, options[side], usual)
        for side, usual in (("before", _BEFORE), ("after", _AFTER))
    ]
    axes, metric = _coordinates(table, options["coordinate"], options["metric"])
    names = _place_names(table, options["name"], [*stock, *axes])
    numbers = {name: _numbers(table[name], names, reading) for name in [*stock, *axes]}
    for name, values in numbers.items():
        if not np.isfinite(values).all():
            raise InputError(
                f"{name} is blank or infinite for {listing(names[~np.isfinite(values)])}."
            )
    if metric == "great_circle" and (beyond := np.abs(numbers[axes[0]]) > 90).any():
        raise InputError(
            f"{axes[0]} is beyond 90 degrees for {listing(names[beyond])}, so it is no latitude."
        )
    before, after = (check_stock(name, numbers[name], names) for name in stock)
    rounding = 0.0 if before.whole and after.whole else 16 * EPSILON * after.total
    if after.total - before.total > rounding:
        raise InfeasibleError(
            f"{stock[1]} totals {after.total:.15g}, which is {after.total - before.total:.6g} "
            f"above the {before.total:.15g} in {stock[0]}. Lower the demand, or add stock."
        )
    have, need = before.values, after.values
    if metric != "sqeuclidean":  # Where no detour pays, stock that is wanted stays where it is.
        have, need = (have - need).clip(min=0), (need - have).clip(min=0)
    if need.sum() > have.sum() and rounding:
        need = need * (have.sum() / need.sum())
    points = pd.DataFrame(np.column_stack([numbers[name] for name in axes]), names)
    # A place that neither sends nor receives has no price of interest.
    senders, receivers = (
        side > 0 if side.any() else np.arange(len(side)) == 0 for side in (have, need)
    )
    plan = transport_points(
        points[senders], points[receivers], have[senders], need[receivers], metric, **limits
    )
    return replace(plan, surplus=plan.surplus.where(plan.surplus > rounding, 0.0))


def _coordinates(
    table: pd.DataFrame, given: Sequence[str], metric: str | None
) -> tuple[list[str], str]:
    latitude, longitude = _find(table, _LATITUDE), _find(table, _LONGITUDE)
    if given:
        axes = [_column(table, "coordinate", name, ()) for name in given]
    elif latitude and longitude:
        axes = [latitude, longitude]
    else:
        axes = [found for name in ("x", "y", "z") if (found := _find(table, [name]))]
        axes = axes or [_column(table, "coordinate", None, ["position"])]
    on_globe = len(axes) == 2 and set(axes) == {latitude, longitude}
    metric = metric or ("great_circle" if on_globe else "euclidean")
    if on_globe and metric == "great_circle":
        axes = [str(latitude), str(longitude)]
    return axes, metric


def _place_names(table: pd.DataFrame, given: str | None, used: list[str]) -> pd.Index:
    """Return a distinct name for each row, with the row's number where that takes one."""
    column = _column(table, "name", given, ()) if given else _find(table, _NAME)
    if column is None and table.columns[0] not in used:
        column = table.columns[0]
    rows = pd.Series([f"row {k + 1}" for k in table.index], table.index)
    names = rows if column is None else table[column].fillna(rows).astype(str)
    if (twice := names.duplicated(keep=False)).any():
        note(f"{twice.sum():,} places share their names, so the number of the row is added.")
    return pd.Index(names.where(~twice, names + " (" + rows + ")")).rename(None)


def _numbers(column: pd.Series, names: pd.Index, reading: dict[str, Any]) -> FloatArray:
    """Return a column as numbers, with NaN for a blank, or name a cell that is not one."""
    cells = column
    if column.dtype.kind not in "fiu":
        cells = column.astype(object).where(column.isna(), column.astype(str))
        # The first column is read as text. Only a comma before three digits could mark thousands.
        decimal_comma = cells.astype(str).str.contains(r",(?:\d{1,2}|\d{4,})$").any()
        if reading["decimal"] == "," or (reading["decimal"] is None and decimal_comma):
            cells = cells.str.replace(",", ".")
    values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=math.nan)
    if (wrong := np.isnan(values) & column.notna().to_numpy()).any():
        row = int(wrong.argmax())
        raise InputError(
            f"Column {column.name!r} has {column.iloc[row]!r} for {names[row]!r}, not a number."
        )
    return values


def _column(table: pd.DataFrame, option: str, given: str | None, usual: Sequence[str]) -> str:
    if found := given if given in table.columns else _find(table, [given] if given else usual):
        return found
    columns = f"The columns are {listing(table.columns)}."
    if given:
        raise InputError(f"There is no column {given!r}. {columns}")
    raise InputError(
        "The table must have a supply column and a demand row, or else a row for each place with "
        f"its coordinates and its stock before and after. Name a column with --{option}. {columns}"
    )


def _find(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    """Return the first of some columns that the table has, in any letter case."""
    columns = {_key(column): column for column in reversed(table.columns)}
    return next((columns[_key(name)] for name in names if _key(name) in columns), None)


def _key(name: Any) -> str:
    return "_".join(str(name).casefold().split())
