"""Ratings in any of their forms, checked and laid out for the solvers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.completion.entries import Entries
from tightfit.completion.ids import check_pairs, named_for, number
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, BoolArray, IndexArray
from tightfit.core.checks import refuse_partitioned
from tightfit.core.errors import InfeasibleError, InputError

Item = TypeVar("Item")
HUGE = 10_000_000  # From so many ratings, memory is worth some trouble.
_LARGEST = 1e140  # Sums of squares must not overflow.


@dataclass(frozen=True)
class Axis:
    """All the users or all the items, and the positions of those that have a rating."""

    ids: pd.Index
    rated: IndexArray

    def spread(self, values: AnyArray) -> AnyArray:
        """Return a row for each id from a row for each rated one, with zeros for the others."""
        if len(self.rated) == len(self.ids):
            return values
        out = np.zeros((len(self.ids), *values.shape[1:]), values.dtype)
        out[self.rated] = values
        return out


@dataclass(frozen=True)
class Ratings:
    """The entries have no empty row or column. If ``flipped``, their rows are the items.

    So they never have more columns than rows, and the spectral norm is bounded on the small side.
    """

    users: Axis
    items: Axis
    entries: Entries
    flipped: bool
    input_rows: AnyArray | None  # Each rating's row, in the order of the input.

    def in_input_order(self, values: AnyArray) -> AnyArray:
        """Rearrange values that belong to the entries."""
        assert self.input_rows is not None
        out = np.empty_like(values)
        out[np.argsort(self.input_rows, kind="stable")] = values
        return out

    def turned(self, first: Item, second: Item) -> tuple[Item, Item]:
        """Turn what belongs to users and items into that of rows and columns, or back."""
        return (second, first) if self.flipped else (first, second)

    def pair(self, entry: int) -> tuple[Any, Any]:
        """Return the user and the item of an entry."""
        row = np.searchsorted(self.entries.starts, entry, side="right") - 1
        places = zip(
            self.turned(row, self.entries.columns[entry]), (self.users, self.items), strict=True
        )
        user, item = (axis.ids[[axis.rated[place]]].tolist()[0] for place, axis in places)
        return user, item

    def pattern(self) -> Any:
        """Return a sparse matrix of users by items that is true where there is a rating."""
        if not isinstance(self.entries, Entries):  # They stay on their cluster.
            return None
        entries = self.entries.transposed() if self.flipped else self.entries
        columns = entries.columns.view(np.int32)
        if len(self.items.rated) < len(self.items.ids):
            columns = self.items.rated.astype(np.int32)[columns]
        starts = np.append(0, self.users.spread(entries.counts).cumsum()).astype(np.int32)
        shape = len(self.users.ids), len(self.items.ids)
        return sparse.csr_array((np.ones(len(columns), bool), columns, starts), shape)


def check_ratings(
    X: Any, y: Any, ordered: bool = False, convert: Callable[[Any], AnyArray] | None = None
) -> Ratings:
    """Take pairs and their ratings; or, without ``y``, a matrix. The result owns its values."""
    refuse_partitioned("X", X)
    if y is None:
        shape, ids, values = _known_cells(X)
    else:
        shape, ids, values = None, check_pairs(X), _one_column(y)
        if len(values) != len(ids[0]):
            raise InputError(
                f"There are {len(ids[0])} pairs but {len(values)} ratings: "
                "inconsistent numbers of samples."
            )
    if not 0 < len(values) < 2**31:
        raise InputError(f"There must be from 1 to 2**31 - 1 known ratings, not {len(values)}.")
    values = values if convert is None else convert(values)
    place = "row {}".format if y is not None else lambda e: f"row {ids[0][e]}, column {ids[1][e]}"
    values = check_values(values, place)
    both = list(zip(ids, ("user", "item"), strict=True))
    (users, rows), (items, columns) = threads.run(lambda x: number(*x), both, len(values) < 1e5)
    axes = [Axis(index, np.arange(len(index))) for index in (users, items)]
    if shape is not None:
        axes = [Axis(pd.RangeIndex(n), x.ids.to_numpy()) for n, x in zip(shape, axes, strict=True)]
    sizes = len(users), len(items)
    if flipped := sizes[0] < sizes[1]:
        rows, columns, sizes = columns, rows, sizes[::-1]
    entries = Entries.gather(rows, columns, values, sizes)
    return Ratings(axes[0], axes[1], entries, flipped, rows if ordered else None)


def check_values(values: AnyArray, place: Callable[[int], str]) -> AnyArray:
    """Return ratings as finite numbers, or name the place of the first that is not one."""
    numbers = values
    if values.dtype.kind in "cmM":
        raise InputError(f"Ratings must be real numbers, not {values.dtype}.")
    if values.dtype.kind not in "fiub":
        numbers = np.fromiter(map(_as_float, values), float, len(values))
    if not -_LARGEST <= float(numbers.min()) <= float(numbers.max()) <= _LARGEST:
        first = int(np.argmin(np.abs(numbers.astype(float)) <= _LARGEST))
        value = values[[first]].tolist()[0]
        shown = {"nan": "NaN", "inf": "infinity"}.get(repr(value), repr(value))
        fault = "is too large" if math.isfinite(numbers[first]) else "is not a finite number"
        raise InputError(f"The rating at {place(first)} {fault}: {shown}. Correct or drop it.")
    return numbers


def normalise(entries: Entries, centre: bool) -> tuple[float, float]:
    """Shift and scale the values in place, to suit float32. Return their mean and their unit."""
    values = entries.values
    mean, unit = scale_of(centre, float(values.min()), float(values.max()), float(values.mean()))
    if len(values) > HUGE:  # Then whole and half stars stay exact in float32.
        mean -= math.remainder(mean, unit / 2**20)
    values -= mean
    values /= unit
    return mean, unit


def scale_of(centre: bool, low: float, high: float, mean: float) -> tuple[float, float]:
    """Return what to subtract from ratings, and a power of four, which scales without rounding."""
    mean = min(max(mean, low), high) if centre else 0.0
    unit = 4.0 ** (math.frexp(max(high - mean, mean - low, 1e-290))[1] // 2)
    return mean, 1.0 if high == low == mean else unit


def first_of_repeats(ratings: Ratings) -> BoolArray:
    """Mark one entry of each cell. Raise if a cell's ratings differ, as nothing can match both."""
    entries = ratings.entries
    cells = entries.rows().astype(np.int64) * entries.n_columns + entries.columns
    _, firsts, groups = np.unique(cells, return_index=True, return_inverse=True)
    clashes = np.flatnonzero(entries.values != entries.values[firsts[groups]])
    if len(clashes):
        user, item = pair = ratings.pair(clashes[0])
        raise InfeasibleError(
            f"User {user!r} rates item {item!r} in two different ways, so no matrix matches the "
            "ratings exactly. Use an alpha above 0, or average the repeats.",
            proof=pair,
        )
    marks = np.zeros(len(entries), bool)
    marks[firsts] = True
    return marks


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _one_column(y: Any) -> AnyArray:
    if sparse.issparse(y) or np.ma.is_masked(y):
        raise InputError("ratings must be a plain array, with one number for each pair.")
    try:
        values = np.asarray(y)
    except ValueError:
        values = np.asarray(y, object)
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise InputError(f"ratings must have one entry for each pair, not shape {values.shape}.")
    return values.reshape(-1)


def _known_cells(M: Any) -> tuple[tuple[int, int], tuple[Any, Any], AnyArray]:
    """Return a matrix's shape, the rows and columns of its known cells, and their values."""
    names = [str(name).lower() for name in getattr(M, "columns", ())]
    if len(names) in (2, 3, 4, 5) and (
        names[0] in ("user", "userid", "user_id")
        or (named_for("user", names) and named_for("item", names))
    ):
        raise InputError(
            "This table looks like a list of ratings, not a matrix of users by items. "
            "Call fit(table[[user, item]], table[rating])."
        )
    hidden = np.ma.getmask(M)
    try:
        matrix: Any = M if sparse.issparse(M) else np.asarray(M)
    except ValueError:
        raise InputError(
            "The rows of the matrix of ratings must all have the same length."
        ) from None
    if matrix.ndim != 2:
        raise InputError(
            f"Without ratings, X must be a matrix of users by items, not of shape {matrix.shape}."
        )
    if sparse.issparse(matrix):
        cells = matrix.tocoo()
        return matrix.shape, (cells.row, cells.col), cells.data
    if matrix.dtype.kind == "U" and not isinstance(M, np.ndarray):
        matrix = np.asarray(M, object)  # Beside text, NumPy would spell out NaN.
    known = ~(pd.isna(matrix) | hidden)
    rows, columns = np.nonzero(known)
    return matrix.shape, (rows, columns), matrix[known]
