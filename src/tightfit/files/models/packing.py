"""Turn a model into JSON values and a list of arrays."""

import dataclasses
import datetime
import enum
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from sklearn.base import BaseEstimator

from tightfit.core.arrays import AnyArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import InputError
from tightfit.files.models.classes import name_of

ARRAY_KINDS = "biufSUMm"
_SEQUENCES: dict[type, str] = {tuple: "tuple", set: "set", frozenset: "set"}
# These only steer the search for a model. They are kept if they are a number or a name.
_STEERING = ("cv", "random_state", "scoring")


class Packer:
    """Packs values, and gathers the arrays that they refer to by position."""

    def __init__(self) -> None:
        self.arrays: list[AnyArray] = []
        self._places: dict[int, int] = {}

    def pack(self, value: Any, where: str) -> Any:
        """Return the JSON for a value. ``where`` names it if it cannot be saved."""
        if name := name_of(type(value)):
            return self._object(name, value, where)
        if isinstance(value, np.number | np.bool_ | np.datetime64) and not isinstance(value, float):
            return {"type": "scalar", "array": self._array(np.asarray(value), where)}
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, np.ndarray):
            return self._array(value, where)
        if isinstance(value, list):
            return [self.pack(each, where) for each in value]
        if type(value) in _SEQUENCES:
            return {"type": _SEQUENCES[type(value)], "items": self.pack(list(value), where)}
        kind, parts = _parts(value, where)
        return {"type": kind} | {key: self.pack(part, where) for key, part in parts.items()}

    def _array(self, array: AnyArray, where: str) -> Any:
        if array.dtype.kind not in ARRAY_KINDS:
            items = self.pack(array.ravel().tolist(), where)
            return {"type": "objects", "shape": list(array.shape), "items": items}
        if id(array) not in self._places:  # The list keeps it alive, so its id stays its own.
            self._places[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"type": "array", "number": self._places[id(array)]}

    def _object(self, name: str, value: Any, where: str) -> Any:
        if isinstance(value, enum.Enum):
            return {"type": "choice", "class": name, "value": value.value}
        where = name if isinstance(value, BaseEstimator) else where
        state = {key: self.pack(part, f"{where}.{key}") for key, part in _state(value).items()}
        return {"type": "object", "class": name, "attributes": state}


def _state(value: Any) -> dict[str, Any]:
    """Return an object's attributes, without those that nothing needs once it is fitted."""
    if isinstance(value, tuple):
        return dict(zip(value._fields, value, strict=True))  # type: ignore[attr-defined]
    if not isinstance(value, BaseEstimator):
        state = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, Certificate):
            del state["dual"]
        return state
    return {
        key: part
        for key, part in value.__getstate__().items()
        if not isinstance(getattr(type(value), key, None), functools.cached_property)
        and not (key in _STEERING and not isinstance(part, int | np.integer | str | None))
        and not key.startswith(("_sklearn", "_metadata"))
    }


def _parts(value: Any, where: str) -> tuple[str, dict[str, Any]]:
    """Return the type of a library's value, and the plainer values that make it up."""
    if isinstance(value, Mapping):
        return "dict", {"keys": list(value), "values": list(value.values())}
    if isinstance(value, slice | range):
        return type(value).__name__, {"items": [value.start, value.stop, value.step]}
    if isinstance(value, datetime.date):
        kind = "datetime" if isinstance(value, datetime.datetime) else "date"
        return kind, {"value": value.isoformat()}
    if sparse.issparse(value) and value.ndim == 2:
        held = value if value.format == "csc" else value.tocsr()
        layout = f"{held.format}_{'matrix' if sparse.isspmatrix(held) else 'array'}"
        arrays = {name: getattr(held, name) for name in ("data", "indices", "indptr")}
        return "sparse", {"layout": layout, "shape": list(map(int, held.shape)), **arrays}
    if isinstance(value, pd.Index):
        return "index", {"values": value.to_numpy(), "name": value.name}
    if isinstance(value, pd.Series):
        return "series", {"values": value.to_numpy(), "index": value.index, "name": value.name}
    if isinstance(value, pd.DataFrame):
        values = [column.to_numpy() for _, column in value.items()]
        return "frame", {"values": values, "index": value.index, "columns": value.columns}
    if isinstance(value, optimize.Bounds):
        return "bounds", {"lower": value.lb, "upper": value.ub}
    if isinstance(value, optimize.LinearConstraint):
        return "constraint", {"matrix": value.A, "lower": value.lb, "upper": value.ub}
    if callable(value):
        name = getattr(value, "__name__", type(value).__name__)
        raise InputError(
            f"Cannot save {where}, the function {name}: a model file holds no code. "
            "Use a built-in choice."
        )
    raise InputError(
        f"Cannot save {where}, which holds a {type(value).__name__}: a model file holds only "
        "plain values and tightfit's own classes."
    )
