"""Turn JSON values and arrays back into a model. Nothing in them chooses code to run."""

import dataclasses
import datetime
import enum
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from sklearn.base import BaseEstimator

from tightfit.core.arrays import AnyArray
from tightfit.files.models.classes import class_named

_LAYOUTS = ("csr_array", "csc_array", "csr_matrix", "csc_matrix")


class UnknownClass(Exception):
    """The file names a class that this release does not save."""


def unpack(node: Any, arrays: Sequence[AnyArray]) -> Any:
    """Return the value that a node stands for. One that makes no sense raises an exception."""
    if isinstance(node, list):
        return [unpack(each, arrays) for each in node]
    if not isinstance(node, dict):
        return node
    if node["type"] == "array":
        return arrays[node["number"]]
    if node["type"] in ("object", "choice"):
        if (kind := class_named(node["class"])) is None:
            raise UnknownClass(node["class"])
        if issubclass(kind, enum.Enum):
            return kind(node["value"])
        return _object(kind, {k: unpack(part, arrays) for k, part in node["attributes"].items()})
    parts = {key: unpack(part, arrays) for key, part in node.items() if key != "type"}
    return _MAKERS[node["type"]](**parts)


def _object(kind: type, state: dict[str, Any]) -> Any:
    """Build an object. What the file lacks keeps its default."""
    if not issubclass(kind, BaseEstimator):
        if dataclasses.is_dataclass(kind):  # A later release may have done away with a field.
            state = {f.name: state[f.name] for f in dataclasses.fields(kind) if f.name in state}
        return kind(**state)
    if methods := [key for key in state if key.startswith("__") or callable(getattr(kind, key, 0))]:
        raise ValueError(f"{methods[0]} is no attribute")
    model = kind()
    vars(model).update(state)
    return model


def _objects(shape: list[int], items: list[Any]) -> AnyArray:
    return np.fromiter(items, object, len(items)).reshape(shape)


def _sparse(layout: str, shape: list[int], data: Any, indices: Any, indptr: Any) -> Any:
    kind = getattr(sparse, _LAYOUTS[_LAYOUTS.index(layout)])
    matrix = kind((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)  # Compiled code trusts the indices.
    return matrix


def _frame(values: list[AnyArray], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(values)), index).set_axis(columns, axis=1)


_MAKERS: dict[str, Callable[..., Any]] = {
    "float": lambda value: float(value),
    "scalar": lambda array: array[()],
    "objects": _objects,
    "tuple": lambda items: tuple(items),
    "set": lambda items: set(items),
    "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
    "slice": lambda items: slice(*items),
    "range": lambda items: range(*items),
    "date": lambda value: datetime.date.fromisoformat(value),
    "datetime": lambda value: pd.Timestamp(value),
    "sparse": _sparse,
    "index": lambda values, name: pd.Index(values, name=name, tupleize_cols=False),
    "series": lambda values, index, name: pd.Series(values, index, name=name),
    "frame": _frame,
    "bounds": lambda lower, upper: optimize.Bounds(lower, upper),
    "constraint": lambda matrix, lower, upper: optimize.LinearConstraint(matrix, lower, upper),
}
