"""Stock, checked and counted in whole units, so that shipping it loses nothing to rounding."""

import math
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray
from tightfit.core.checks import check_floats
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.core.labels import Labels, name_of, names_at

_BITS = 61  # All the stock together is under 2^61 units.
_LARGEST, _SMALLEST = 1e150, 1e-150


class Stock(NamedTuple):
    """One side's masses. ``epsilon`` is their relative rounding, and 0 if they are exact."""

    values: FloatArray
    total: float
    epsilon: float
    whole: bool
    labels: Labels


class Masses(NamedTuple):
    """Balanced masses in multiples of ``unit``.

    ``demand`` ends with an extra customer, who takes the surplus. ``rounding`` is the share of a
    demand that may go unmet because the input was rounded.
    """

    supply: AnyArray
    demand: AnyArray
    unit: float
    rounding: float


def check_stock(name: str, given: Any, labels: Labels = None) -> Stock:
    """Return a vector of masses that are finite and not negative."""
    values = np.array(check_floats(name, given))
    if values.ndim != 1 or not values.size:
        raise InputError(f"{name} must have one number for each place, not shape {values.shape}.")
    total, whole, faulty = _survey(values)
    if faulty >= 0:
        raise InputError(
            f"{name} is {describe_mass(values[faulty])} at {name_of(labels, faulty)}. "
            "Stock must be a finite number of at least 0."
        )
    if total > _LARGEST or 0 < total < _SMALLEST:
        raise InputError(f"{name} totals {total:g}. Change its unit: the limits are 1e±150.")
    epsilon = precision(given)
    return Stock(values, total, 0.0 if whole and total * epsilon <= 2 else epsilon, whole, labels)


def precision(given: Any) -> float:
    """Return the relative rounding of an array's type."""
    kind = getattr(given, "dtype", None)
    name = "" if kind is None or getattr(kind, "itemsize", 0) == 8 else str(kind).lower()
    return 2.0**-23 if "float32" in name else 2.0**-10 if "float16" in name else EPSILON


def describe_mass(value: float) -> str:
    """Say what is wrong with a mass."""
    return "NaN" if math.isnan(value) else f"negative ({value:g})" if value < 0 else "infinite"


def balance(supply: Stock, demand: Stock, allow_surplus: bool) -> Masses:
    """Count both sides in one unit, and make their totals equal."""
    places = len(supply.values) + len(demand.values)
    share = max(supply.epsilon, demand.epsilon) * (2 + math.sqrt(places) / 2)
    rounding = share * demand.total
    excess = supply.total - demand.total
    if excess < -rounding:
        raise InfeasibleError(
            f"Demand totals {demand.total:.15g}, which is {-excess:.6g} above the supply of "
            f"{supply.total:.15g}. Lower the demand, or add a supplier.",
            proof={
                "customers": names_at(demand.labels, np.flatnonzero(demand.values)),
                "suppliers": names_at(supply.labels, np.flatnonzero(supply.values)),
                "shortfall": -excess,
            },
        )
    if excess > rounding and not allow_surplus:
        raise InputError(
            f"Supply totals {supply.total:.15g}, which is {excess:.6g} above the demand of "
            f"{demand.total:.15g}. Pass allow_surplus=True to leave the surplus where it is."
        )
    values, total = supply.values, supply.total
    if excess > demand.total:  # A supply that is as good as unlimited must not set the unit.
        values = np.minimum(values, 2 * demand.total)
        total = float(values.sum())
    unit = math.ldexp(1.0, math.frexp(total)[1] - _BITS)
    counted = count_units(values, demand.values, 1 / unit, 1 / unit, allow_surplus)
    return Masses(*counted, unit, share)


@kernel
def _survey(values: FloatArray) -> tuple[float, bool, int]:
    """Return the total, whether all are whole, and the first that is not a mass, or -1."""
    whole = True
    for i in range(len(values)):
        if not 0 <= values[i] < np.inf:
            return 0.0, False, i
        whole &= values[i] == np.floor(values[i])
    total = 0.0
    for start in range(0, len(values), 256):  # Summing by blocks keeps the rounding small.
        part = 0.0
        for i in range(start, min(start + 256, len(values))):
            part += values[i]
        total += part
    return total, whole, -1


@kernel
def count_units(
    supply: FloatArray, demand: FloatArray, per_supply: float, per_demand: float, keep: bool
) -> tuple[AnyArray, AnyArray]:
    """Return both sides as integers. Unless a surplus is kept, the supply is scaled to fit."""
    have, need = np.zeros(len(supply), np.int64), np.zeros(len(demand) + 1, np.int64)
    total = _count(supply, per_supply, have)
    excess = total - _count(demand, per_demand, need)
    if keep and excess > 0:
        need[-1] = excess
    elif excess:
        share, largest = excess / total, 0
        for i in range(len(have)):
            change = integer(share * have[i])
            have[i] -= change
            excess -= change
            largest = i if have[i] > have[largest] else largest
        have[largest] -= excess
    return have, need


@subroutine
def _count(values: FloatArray, factor: float, out: AnyArray) -> int:
    total = 0
    for i in range(len(values)):
        out[i] = np.int64(np.rint(values[i] * factor))
        total += out[i]
    return total
