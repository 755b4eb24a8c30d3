"""A piecewise-linear fit with its rows written out, and what a solver returns for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate, Status, relative_gap
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule


@dataclass(frozen=True)
class Program:
    """Minimise, over theta and with ``r = y - A theta``, the sum of the rows' losses.

    The first rows lose ``max(lower r, upper r)``, where ``lower <= 0 <= upper``. An infinite slope
    makes a row a constraint. Any rows after those lose ``r^2 / 2``.

    Multipliers u with ``A'u = 0``, which lie between the slopes on the first rows, prove the bound
    ``y'u`` less half the sum of their squares on the others.
    """

    A: Any
    y: FloatArray
    lower: FloatArray
    upper: FloatArray

    @classmethod
    def of_squares(cls, A: Any, y: FloatArray) -> Self:
        return cls(A, y, np.empty(0), np.empty(0))

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls.of_squares(np.empty((0, width)), np.empty(0))

    @property
    def kinks(self) -> int:
        """The number of piecewise-linear rows."""
        return len(self.lower)

    def loss(self, r: FloatArray) -> float:
        """Return the sum of the losses at given residuals, taking the constraints as met."""
        k = self.kinks
        slopes = np.where(r[:k] > 0, self.upper, self.lower)
        return float(np.where(np.isinf(slopes), 0.0, slopes) @ r[:k] + r[k:] @ r[k:] / 2)

    def then(self, other: "Program") -> "Program":
        """Append rows. This program must have no squares, and decides the storage."""
        if not len(other.y):
            return self
        if sparse.issparse(self.A):
            A = sparse.vstack([self.A, sparse.csr_array(other.A)], format="csr")
        else:
            A = np.vstack([self.A, other.A.toarray() if sparse.issparse(other.A) else other.A])
        pairs = (self.y, other.y), (self.lower, other.lower), (self.upper, other.upper)
        return Program(A, *map(np.concatenate, pairs))


@dataclass(frozen=True)
class Answer:
    """A point that meets the constraints, and the multipliers that prove ``bound``.

    ``finished`` is false if the time limit ended the solve.
    """

    theta: FloatArray
    dual: FloatArray
    bound: float
    finished: bool = True


Solver = Callable[[Program, FloatArray], Answer]
"""Solves a program from a start that meets its constraints."""


def last_round(rounds: Iterable[Answer], stop: StoppingRule, verbose: bool) -> tuple[Answer, int]:
    """Take a method's rounds until it ends or a limit does. Return the last, and their number.

    ``tol`` ends nothing here: beside one gross outlier, any fit has a small relative gap.
    """
    with progress("Solving", 1, verbose) as advance:
        for count, answer in enumerate(rounds, 1):  # noqa: B007
            if count >= stop.max_iter or stop.out_of_time():
                break
        advance(1)
    return answer, count


def audited(best: Certificate, objective: float, tol: float) -> Certificate:
    """Return the certificate of some other answer, from that of a solve of the same problem."""
    bound = min(best.bound, objective)
    size = max(abs(objective), best.size) if objective < np.inf else best.size
    status = Status.OPTIMAL if relative_gap(objective, bound, size) <= tol else Status.SUBOPTIMAL
    return replace(best, status=status, objective=objective, bound=bound, size=size)


def typical_size(values: FloatArray) -> float:
    """Return the median magnitude of the values that are not mere rounding beside most others."""
    sizes = np.sort(np.abs(values[:: len(values) // 500 + 1]))
    if not sizes.any():
        sizes = np.sort(np.abs(values))
    if not sizes.any():
        return 0.0
    sizes = sizes[sizes > 0]
    sizes = sizes[sizes > 1e-13 * sizes[len(sizes) * 3 // 4]]
    return float(sizes[len(sizes) // 2])
