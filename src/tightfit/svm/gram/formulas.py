"""What a kernel in ``kernels/`` is: a function of two rows' overlap and of their own overlaps.

The overlap is a sum over columns that is zero where either row is, so sparse rows cost only their
nonzeros.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from tightfit.core.jit import method
from tightfit.svm.gram import kernels
from tightfit.svm.gram.strip import absolute, larger, smaller


@dataclass(frozen=True)
class Kind:
    """What the rest of the package knows of a kernel. See ``define``."""

    formula: Any
    norm: int
    radial: Callable[[Any, Any], Any] | None
    definite: Callable[[Any], bool]


_KINDS: dict[str, Kind] = {}


def term(formula: Any, x: float, z: Any) -> Any:
    """Return what one column adds to the overlap of a row with a strip of rows."""


def value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    """Return a strip of kernel values, by the arithmetic of ``strip.py``."""


def _product(formula: Any, x: float, z: Any) -> Any:
    return x * z


def _shared_length(formula: Any, x: float, z: Any) -> Any:
    # This is (|x| + |z| - |x - z|) / 2, as the product is (x^2 + z^2 - (x - z)^2) / 2.
    return absolute(smaller(larger(z, min(x, 0.0)), max(x, 0.0)))


def define(
    formula: type,
    norm: int = 2,
    radial: Callable[[Any, Any], Any] | None = None,
    definite: Callable[[Any], bool] = lambda formula: True,
) -> None:
    """Declare the kernel of a file, which also gives its ``value`` with ``core.jit.method``.

    ``formula`` is a named tuple of the parameters that it uses, out of ``gamma``, ``coef0`` and
    ``degree``. ``own_x + own_z - 2 overlap`` is the distance ``sum |x - z|^norm``, for a norm of 1
    or 2. A kernel of that distance alone also gives itself as ``radial(formula, distances)`` in
    NumPy, for rows so long that the difference would lose its digits. ``definite(formula)`` says
    whether every matrix is positive semidefinite; if not, each is tested.
    """
    if any(kind.formula.__name__ == formula.__name__ for kind in _KINDS.values()):
        # Numba tells named tuples apart by their names, and would run the other's code.
        raise TypeError(f"Another kernel's formula is called {formula.__name__}. Rename this one.")
    _KINDS[formula.__module__] = Kind(formula, norm, radial, definite)
    method(term, formula)(_product if norm == 2 else _shared_length)


@functools.cache
def kinds() -> dict[str, Kind]:
    """Return the built-in kernels by their names."""
    files = {name: import_module(f"{kernels.__name__}.{name}") for name in kernels.NAMES}
    return {name: _KINDS[file.__name__] for name, file in files.items()}


def is_of_products(formula: Any) -> bool:
    """Say whether a formula's overlap is the inner product."""
    return _KINDS[type(formula).__module__].norm == 2


def decay(formula: Any, distances: Any) -> Any:
    """Return ``exp(-gamma distances)``, as a kernel's ``radial``."""
    return np.exp(-np.minimum(formula.gamma * distances, 300))
