"""Pack a function for another process, without what only this one needs."""

import io
import pickle
from dataclasses import replace
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import Moments
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix


def pack(function: Any, lean: bool) -> bytes:
    """Return bytes from which ``pickle.loads`` rebuilds a closure and all that it refers to.

    A pass over partitions is ``lean``: it needs the columns' scales, and not their products.
    """
    file = io.BytesIO()
    packer = _Packer(file, pickle.HIGHEST_PROTOCOL)
    packer.lean = lean
    packer.dump(function)
    return file.getvalue()


class _Packer(cloudpickle.Pickler):
    """Leaves out caches, and the attributes that a class lists in ``stays_home``."""

    lean = False

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, DataMatrix):
            state = {name: each for name, each in vars(value).items() if name != "gram"}
            return _blank, (kind,), state | {"memo": {}}
        if isinstance(value, Moments) and self.lean:
            return kind, tuple(vars(replace(value, products=None)).values())
        if names := getattr(kind, "stays_home", ()):
            return _blank, (kind,), vars(value) | dict.fromkeys(names)
        if kind is Rows:  # Its blocks are views, each of which would become a copy.
            return Rows, (value.whole, value.n_columns, value.names, value.unit)
        if isinstance(value, Block):
            return kind, (value.X, value.targets, value.weights, value.offsets)
        if kind is WeakKeyDictionary:
            return kind, ()
        if hasattr(kind, "get_compile_result"):  # A kernel sent by value would be compiled anew.
            return _imported, (value.py_func.__module__, value.py_func.__name__)
        return super().reducer_override(value)


def _blank(kind: type) -> Any:
    return object.__new__(kind)


def _imported(module: str, name: str) -> Any:
    return getattr(import_module(module), name)
