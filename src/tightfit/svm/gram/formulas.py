"""The built-in kernels. Each is a function of an overlap of two rows and of their own overlaps.

The overlap is a sum over columns that is zero where either row is, so sparse rows cost only their
nonzeros. A new kernel is a named tuple here with its ``value``, and an entry in ``choice.py``.
"""

import math
from typing import Any, NamedTuple

from tightfit.core.jit import method
from tightfit.svm.gram.strip import absolute, exp2, filled, larger, smaller

_LOG2_E = 1 / math.log(2)


class Gaussian(NamedTuple):
    """``exp(-gamma |x - z|_2^2)``."""

    gamma: float


class Laplacian(NamedTuple):
    """``exp(-gamma |x - z|_1)``."""

    gamma: float


class Polynomial(NamedTuple):
    """``(gamma x . z + coef0)^degree``."""

    gamma: float
    coef0: float
    degree: int


class Sigmoid(NamedTuple):
    """``tanh(gamma x . z + coef0)``."""

    gamma: float
    coef0: float


def term(formula: Any, x: float, z: Any) -> Any:
    """Return what one column adds to the overlap of a row with a strip of rows."""


def value(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    """Return a strip of kernel values."""


@method(term, Gaussian, Polynomial, Sigmoid)
def _product(formula: Any, x: float, z: Any) -> Any:
    return x * z


@method(term, Laplacian)
def _shared_length(formula: Any, x: float, z: Any) -> Any:
    # This is (|x| + |z| - |x - z|) / 2, as the product is (x^2 + z^2 - (x - z)^2) / 2.
    return absolute(smaller(larger(z, min(x, 0.0)), max(x, 0.0)))


@method(value, Gaussian, Laplacian)
def _decay(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return exp2((overlap + overlap - (own_x + own_z)) * (formula.gamma * _LOG2_E))


@method(value, Polynomial)
def _power(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    base, power = formula.gamma * overlap + formula.coef0, filled(1.0)
    for _ in range(formula.degree):
        power = power * base
    return power


@method(value, Sigmoid)
def _tanh(formula: Any, overlap: Any, own_x: Any, own_z: Any) -> Any:
    return 1.0 - 2.0 / (1.0 + exp2((formula.gamma * overlap + formula.coef0) * (2 * _LOG2_E)))
