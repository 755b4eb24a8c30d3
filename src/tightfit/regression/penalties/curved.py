"""What the penalties that are not straight in ``|w|`` share."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.jit import inlined
from tightfit.regression.penalties.base import paid, value
from tightfit.regression.penalties.elastic_net import Penalty


class _Arrays(NamedTuple):
    l1: FloatArray
    l2: FloatArray
    lower: FloatArray
    upper: FloatArray
    reach: FloatArray
    shape: FloatArray


class Curved(_Arrays):
    """An elastic net whose l1 term bends. ``shape`` is gamma or the power.

    The penalty acts on ``t = |w| / sqrt(reach)``, with the strength ``alpha * l1 * sqrt(reach)``.
    """

    __slots__ = ()
    default: float
    least: float
    """The shape must be above this."""

    @classmethod
    def check_shape(cls, shape: Any) -> float:
        """Return the user's gamma, or the default for None."""
        if shape is None:
            return cls.default
        if not (isinstance(shape, int | float | np.number) and cls.least < shape < math.inf):
            raise InputError(
                f"gamma must be a finite number above {cls.least:g} for {cls.__name__}, "
                f"not {shape!r}."
            )
        return float(shape)

    @classmethod
    def bending(cls, straight: Penalty, units: FloatArray, shape: float) -> Self:
        """Bend an elastic net on coefficients that are ``units`` times those penalised."""
        reach = 1 / np.where(units > 0, units, 1.0) ** 2
        return cls(*straight, reach, np.full(len(units), shape))

    @staticmethod
    def exponent(shape: float) -> float:
        """Return the power of the solver's alpha that is the user's."""
        return 1.0

    @property
    def is_convex(self) -> bool:
        """Whether a bound can be proven."""
        return False

    def thresholds(self) -> FloatArray:
        """Return the correlation per unit of alpha above which zero is not a column's best."""
        raise NotImplementedError

    def dual_terms(self, *candidates: Any) -> FloatArray:
        """If convex, do what the function ``dual_terms`` does for the elastic net."""
        raise NotImplementedError

    def tangent(self, coef: FloatArray) -> Penalty:
        """If convex, return the elastic net with the same slope and curvature at ``coef``."""
        raise NotImplementedError

    def stiff_alpha(self, correlations: FloatArray) -> float:
        """If convex, return an alpha at which each coefficient is about 1% of its correlation."""
        raise NotImplementedError

    def allowance(self, alpha: float, coef: FloatArray, precision: float) -> FloatArray:
        """Return how far each correlation may be from stationary.

        A violation v hides a gain of ``v^2 / 2`` on one column, and more on correlated ones.
        """
        cost = paid(self, np.array([alpha]), np.arange(len(coef)), coef[None])[0]
        return np.full(len(coef), 0.1 * math.sqrt(precision * cost))


@inlined
def better(
    penalty: Any, j: int, alpha: float, z: float, h: float, best: float, other: float
) -> float:
    """Return ``other``, moved inside the bounds, if it beats ``best`` in the proximal problem."""
    other = min(max(other, penalty.lower[j]), penalty.upper[j])
    rise = (other - best) * (h * (other + best) / 2 - z)
    return (
        other if rise + value(penalty, j, alpha, other) < value(penalty, j, alpha, best) else best
    )


@inlined
def best_of(
    penalty: Any, j: int, alpha: float, z: float, h: float, sizes: tuple[float, ...]
) -> float:
    """Return the best of zero, and of the given sizes with the sign of z, within the bounds."""
    best = min(max(0.0, penalty.lower[j]), penalty.upper[j])
    for size in sizes:
        best = better(penalty, j, alpha, z, h, best, math.copysign(size, z))
    return best


@inlined
def stationary(pull: float, curvature: float, low: float, high: float) -> float:
    """Return the v from low to high that minimises ``curvature v^2 / 2 - pull v``, if convex.

    If not, the minimum is at an end, which the neighbouring pieces cover.
    """
    return min(max(pull / curvature, low), high) if curvature > 0 else low
