"""The labels of rows and columns. Labelled input is matched by name, never by position."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from tightfit.core.arrays import AnyArray, IndexArray
from tightfit.core.errors import InputError

Labels = Any  # A pandas Index, or None.
_NAMED = 8


def is_pandas(value: Any) -> bool:
    """Recognise a Series or a frame, without importing pandas for plain arrays."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.Series | pandas.DataFrame)


def labelled(value: Any) -> tuple[Any, Labels]:
    """Return a value and the labels of its rows. A dictionary becomes a Series."""
    if type(value) is np.ndarray:
        return value, None
    if isinstance(value, Mapping):
        import pandas as pd

        value = pd.Series(dict(value))
    return value, value.index if is_pandas(value) else None


def aligned(
    name: str, value: Any, labels: Labels, owner: str, strict: bool = False
) -> tuple[Any, Labels]:
    """Put the rows of ``value`` in the order of ``labels``, and return the labels that apply.

    Rows that are only numbered 0, 1, ... carry no names, and go by position beside named ones.
    With ``strict``, or as the keys of a dictionary, they are names if the other side shares some.
    """
    strict = strict or isinstance(value, Mapping)
    value, own = labelled(value)
    if own is None or labels is None or own.equals(labels):
        return value, own if labels is None else labels
    extra, missing = own[~own.isin(labels)], labels[~labels.isin(own)]
    if len(extra) or len(missing):
        if (is_numbered(own) or is_numbered(labels)) and (len(extra) == len(own) or not strict):
            return value, labels if is_numbered(own) else own
        has, lacks, which = (name, owner, extra) if len(extra) else (owner, name, missing)
        raise InputError(
            f"{has} has {listing(which)}, which {lacks} lacks. Use the same labels in both, "
            "or pass plain arrays."
        )
    check_distinct(name, own)
    check_distinct(owner, labels)
    return value.iloc[own.get_indexer(labels)], labels


def aligned_square(name: str, value: Any, labels: Any, owner: str) -> Any:
    """Put both the rows and the columns of a frame in the order of ``labels``."""
    if labels is None or not (is_pandas(value) and value.ndim == 2):
        return value
    import pandas as pd

    labels = pd.Index(labels)
    # As read from a file, a matrix names only its columns, and its rows follow those.
    unnamed = is_numbered(value.index) and value.columns.dtype.kind != "i"
    if unnamed and len(value) == value.shape[1]:
        value = value.set_axis(value.columns)
    value = aligned(name, value, labels, owner)[0]
    return aligned(name, value.T, labels, owner)[0].T


def is_numbered(labels: Labels) -> bool:
    """Say whether the labels are 0, 1, ..."""
    return labels.dtype.kind == "i" and np.array_equal(labels, np.arange(len(labels)))


def check_distinct(name: str, labels: Labels) -> None:
    """Refuse a label that stands for two rows."""
    if not labels.is_unique:
        raise InputError(f"{name} has {listing(labels[labels.duplicated()].unique())} twice.")


def name_of(labels: Labels, position: int) -> str:
    """Name one row in a message."""
    known = labels is not None and position < len(labels)
    return listing(labels[position : position + 1]) if known else f"position {position}"


def names_at(labels: Labels, positions: IndexArray) -> AnyArray:
    """Return the labels of some rows, or without labels their positions."""
    return positions if labels is None else labels[positions].to_numpy()


def listing(names: Any) -> str:
    """Name the first few of some labels in a message."""
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(repr, names[:_NAMED].tolist())) + more
