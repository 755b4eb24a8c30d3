"""The built-in kernels. Each is a function of an overlap of two rows and of their own overlaps.

The overlap is a sum over columns that is zero where either row is, so sparse rows cost only their
nonzeros. A new kernel needs only this file: a named tuple of the parameters that it uses, out of
``gamma``, ``coef0`` and ``degree``, and a function under ``@define``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tightfit.core.jit import Function, method
from tightfit.svm.gram.strip import absolute, exp2, filled, larger, smaller

_LOG2_E = 1 / math.log(2)


@dataclass(frozen=True)
class Kind:
    """What the rest of the package knows of a kernel. See ``define``."""

    formula: Any
    norm: int
    radial: Callable[[Any, Any], Any] | None
    definite: Callable[[Any], bool]


KINDS: dict[str, Kind] = {}


def term(formula: Any, x: float, z: Any) -> Any:
    """Return what one column adds to the overlap of a row with a strip of rows."""


def value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    """Return a strip of kernel values."""


def _product(formula: Any, x: float, z: Any) -> Any:
    return x * z


def _shared_length(formula: Any, x: float, z: Any) -> Any:
    # This is (|x| + |z| - |x - z|) / 2, as the product is (x^2 + z^2 - (x - z)^2) / 2.
    return absolute(smaller(larger(z, min(x, 0.0)), max(x, 0.0)))


def define(
    name: str,
    formula: type,
    norm: int = 2,
    radial: Callable[[Any, Any], Any] | None = None,
    definite: Callable[[Any], bool] = lambda formula: True,
) -> Callable[[Function], Function]:
    """Make a function the ``value`` of a new kernel.

    ``own_x + own_z - 2 overlap`` is the distance ``sum |x - z|^norm``, for a norm of 1 or 2. A
    kernel of that distance alone also gives itself as ``radial(formula, distances)`` in NumPy,
    for rows so long that the difference would lose its digits. ``definite(formula)`` says whether
    every matrix is positive semidefinite; if not, each is tested.
    """
    KINDS[name] = Kind(formula, norm, radial, definite)
    method(term, formula)(_product if norm == 2 else _shared_length)
    return method(value, formula)


def is_of_products(formula: Any) -> bool:
    """Say whether a formula's overlap is the inner product."""
    return any(kind.norm == 2 for kind in KINDS.values() if kind.formula is type(formula))


def _decay(formula: Any, distances: Any) -> Any:
    return np.exp(-np.minimum(formula.gamma * distances, 300))


class Gaussian(NamedTuple):
    """``exp(-gamma |x - z|_2^2)``."""

    gamma: float


class Laplacian(NamedTuple):
    """``exp(-gamma |x - z|_1)``."""

    gamma: float


@define("laplacian", Laplacian, norm=1, radial=_decay)
@define("rbf", Gaussian, radial=_decay)
def _exponential(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return exp2((overlap + overlap - (own_x + own_z)) * (formula.gamma * _LOG2_E))


class Polynomial(NamedTuple):
    """``(gamma x . z + coef0)^degree``."""

    gamma: float
    coef0: float
    degree: int


@define("poly", Polynomial, definite=lambda formula: formula.coef0 >= 0)
def _power(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    base, power = formula.gamma * overlap + formula.coef0, filled(1.0)
    for _ in range(formula.degree):
        power = power * base
    return power


class Sigmoid(NamedTuple):
    """``tanh(gamma x . z + coef0)``."""

    gamma: float
    coef0: float


@define("sigmoid", Sigmoid, definite=lambda formula: False)
def _tanh(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return 1.0 - 2.0 / (1.0 + exp2((formula.gamma * overlap + formula.coef0) * (2 * _LOG2_E)))
