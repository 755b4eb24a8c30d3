"""Users' and items' ids, which may be of any type, and their positions."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from tightfit.completion.entries import CHUNK
from tightfit.core.arrays import AnyArray, IndexArray
from tightfit.core.checks import refuse_partitioned
from tightfit.core.errors import InputError

ROLES = {
    "user": r"(user|customer|student|reviewer)(id)?",
    "item": r"(item|movie|film|product|book|song)(id)?",
    "rating": r"rating|score|stars|liked?",
}


def named_for(role: str, names: Any) -> list[str]:
    """Return the columns whose names say that they hold a user, item or rating, ids first."""
    bare = {str(name): re.sub(r"[\W_]", "", str(name).lower()) for name in names}
    found = [name for name in bare if re.fullmatch(ROLES[role], bare[name])]
    return sorted(found, key=lambda name: not bare[name].endswith("id"))


def columns_for(roles: list[str], names: Any, told: dict[str, str]) -> tuple[list[str], bool]:
    """Return each role's column: as told, else by name, else in order. Say if any went by order."""
    chosen, names = dict(told), list(names)
    if len(names) > len(roles) and names[0] == "Unnamed: 0":  # The row numbers of pandas or R.
        names = names[1:]
    for role in roles:
        named = named_for(role, [name for name in names if name not in chosen.values()])
        if named and role not in chosen:
            chosen[role] = named[0]
    free = [name for name in names if name not in chosen.values()]
    return [chosen.get(role) or free.pop(0) for role in roles], len(chosen) < len(roles)


def pair_names(pairs: Any) -> list[str] | None:
    """Return the names of a frame's two columns, if they are different texts."""
    names = list(getattr(pairs, "columns", ()))
    named = len(names) == len(set(names)) == 2 and all(isinstance(name, str) for name in names)
    return names if named else None


def in_order(pairs: Any, names: list[str] | None) -> Any:
    """Return pairs with the user first, if they have the fit's names the other way round."""
    return pairs[names] if names and pair_names(pairs) == names[::-1] else pairs


def check_pairs(pairs: Any) -> tuple[Any, Any]:
    """Return the users and the items of a table with two columns. Each keeps its own type."""
    refuse_partitioned("pairs", pairs)
    if isinstance(pairs, list | tuple):
        for row, pair in enumerate(pairs):
            if isinstance(pair, str | bytes) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise InputError(f"Row {row} of pairs must be a user and an item, not {pair!r}.")
        users, items = zip(*pairs, strict=True) if pairs else ((), ())
        return as_ids(users), as_ids(items)
    if not hasattr(pairs, "shape"):
        pairs = np.asarray(pairs)
    if sparse.issparse(pairs) or len(pairs.shape) != 2 or pairs.shape[1] != 2:
        raise InputError(
            f"pairs must be a table of two columns, user and item, not of shape {pairs.shape}. "
            "To fit a matrix of ratings, pass it alone."
        )
    if np.ma.is_masked(pairs):
        raise InputError("pairs has masked entries. Drop their rows.")
    if hasattr(pairs, "iloc"):
        return as_ids(pairs.iloc[:, 0]), as_ids(pairs.iloc[:, 1])
    table = pairs if hasattr(pairs, "columns") else np.asarray(pairs)
    return as_ids(table[:, 0]), as_ids(table[:, 1])


def as_ids(values: Any) -> Any:
    """Return an array of ids, with whole numbers as integers where that loses nothing."""
    if isinstance(values, list | tuple):
        values = np.fromiter(values, object, len(values))
    elif isinstance(getattr(values, "dtype", None), pd.StringDtype):
        return values.array  # pandas hashes these faster than Python's strings.
    elif isinstance(getattr(values, "array", None), pd.arrays.IntegerArray):
        values = values.astype(object)  # A missing id would turn the others into floats.
    array = np.asarray(values)
    if array.dtype == object and pd.api.types.infer_dtype(array, skipna=False) == "integer":
        return np.asarray(pd.Series(array).infer_objects())
    if array.dtype.kind == "f" and (np.abs(array) < 2.0**63).all():
        whole = array.astype(np.int64)
        return whole if (whole == array).all() else array
    return array


def number(ids: Any, kind: str) -> tuple[pd.Index, AnyArray]:
    """Return the distinct ids, sorted if they can be, and each id's position among them."""
    if isinstance(ids, np.ndarray) and ids.dtype.kind in "iu":
        low, high = int(ids.min()), int(ids.max())
        if high - low < 4 * len(ids) + 1000 and high < 2**62:
            return _number_by_table(ids, low, high)
    try:
        try:
            codes, distinct = pd.factorize(ids, sort=True)
        except TypeError:
            codes, distinct = pd.factorize(ids)
    except TypeError as error:
        raise InputError(f"Each {kind} must be a number, text or the like: {error}.") from None
    if codes.min() < 0:
        raise InputError(f"The {kind} is missing at row {np.argmin(codes)}. Drop the row.")
    return pd.Index(distinct, tupleize_cols=False), codes.astype(np.uint32)


def _number_by_table(ids: AnyArray, low: int, high: int) -> tuple[pd.Index, AnyArray]:
    parts = [slice(start, start + CHUNK // 16) for start in range(0, len(ids), CHUNK // 16)]
    present, codes = np.zeros(high - low + 1, bool), np.empty(len(ids), np.uint32)
    for part in parts:
        present[np.subtract(ids[part], low, dtype=np.intp, casting="unsafe")] = True
    table = present.cumsum(dtype=np.uint32) - np.uint32(1)
    for part in parts:
        places = np.subtract(ids[part], low, dtype=np.intp, casting="unsafe")
        table.take(places, out=codes[part], mode="clip")
    return pd.Index(np.flatnonzero(present) + low), codes


def locate(index: pd.Index, ids: Any) -> IndexArray:
    """Return each id's position in ``index``, or -1. The text "1" is not the number 1."""
    wanted = pd.Index(ids, tupleize_cols=False)
    if {index.dtype.kind, wanted.dtype.kind} in ({"f", "i"}, {"f", "u"}):
        # As floats, neighbouring huge integers would be equal.
        index, wanted = index.astype(object), wanted.astype(object)
    try:
        return np.asarray(index.get_indexer(wanted), np.intp)
    except TypeError as error:
        raise InputError(f"An id must be a number, text or the like: {error}.") from None
