"""Check histograms, and scale each to a total of 1."""

from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_floats
from tightfit.core.errors import InputError
from tightfit.core.jit import kernel
from tightfit.core.labels import Labels, aligned, is_pandas, labelled, name_of
from tightfit.transport.masses import Stock, describe_mass, precision


class Histograms(NamedTuple):
    """Rows that total 1. ``epsilon`` is the rounding of the type that they came in."""

    values: FloatArray
    epsilon: float
    bins: Labels

    def stock(self, row: int) -> Stock:
        return Stock(self.values[row], 1.0, self.epsilon, False, self.bins)


def check_histograms(
    name: str, given: Any, dimensions: int, bins: Labels, owner: str
) -> Histograms:
    """Return one histogram or a table of them, with labelled bins in the order of ``bins``."""
    if dimensions == 1:
        given, bins = aligned(name, labelled(given)[0], bins, owner, strict=True)
    elif is_pandas(given) and given.ndim == 2:
        turned, bins = aligned(name, given.T, bins, owner, strict=True)
        given = turned.to_numpy().T
    values = check_floats(name, given)
    if values.ndim != dimensions or not values.size:
        wanted = "one mass for each bin" if dimensions == 1 else "one histogram in each row"
        raise InputError(f"{name} must have {wanted}, not shape {values.shape}.")
    values = np.array(values, order="C", ndmin=2)
    row, column = _scale(values)
    if row >= 0:
        subject = name if dimensions == 1 else f"Row {row} of {name}"
        if column < 0:
            raise InputError(f"{subject} is zero everywhere, so it is not a distribution.")
        raise InputError(
            f"{subject} is {describe_mass(values[row, column])} at {name_of(bins, column)}. "
            "A mass must be a finite number of at least 0."
        )
    return Histograms(values, precision(given), bins)


@kernel
def _scale(values: FloatArray) -> tuple[int, int]:
    """Scale the rows in place. Return the first faulty row and column, or -1."""
    for i in range(len(values)):
        largest = total = 0.0
        for j in range(values.shape[1]):
            if not 0 <= values[i, j] < np.inf:
                return i, j
            largest = max(largest, values[i, j])
        if largest == 0:
            return i, -1
        for j in range(values.shape[1]):  # In two steps, since the total may overflow.
            values[i, j] /= largest
            total += values[i, j]
        for j in range(values.shape[1]):
            values[i, j] /= total
    return -1, -1
