"""Solve for one alpha after another, each from the answer before."""

import functools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.covariance import Covariance
from tightfit.graphical.penalty import Penalty
from tightfit.graphical.problem import Problem
from tightfit.graphical.solver.components import Solution, refuse_constants, solve
from tightfit.graphical.solver.start import Warm

_SIDE_BY_SIDE = range(100, 8000)  # Variables. Fewer gain no time, and more need the memory.
_LONGEST_STEP = 0.1  # After a larger fall in alpha, the earlier graph says little of the next.


@dataclass
class Walk:
    """A covariance matrix, and the units in which its entries are penalised."""

    covariance: Covariance
    units: FloatArray
    penalize_diagonal: bool
    _last: tuple[float, Solution] | None = field(default=None, init=False)

    @classmethod
    def of(
        cls,
        covariance: Covariance,
        standardize: Any,
        penalize_diagonal: Any,
        variances: FloatArray | None = None,
    ) -> "Walk":
        """Check the user's flags. Standardising divides by ``variances``, or the matrix's own."""
        if not checks.check_flag("standardize", standardize):
            variances = np.ones(len(covariance.matrix))
        units = np.sqrt(covariance.matrix.diagonal() if variances is None else variances)
        return cls(covariance, units, checks.check_flag("penalize_diagonal", penalize_diagonal))

    def problem(self, alpha: float | FloatArray) -> Problem:
        """Return the problem for one penalty, or for a matrix of them."""
        penalty = Penalty.of(alpha, self.units, self.penalize_diagonal)
        return Problem(self.covariance.matrix, penalty, self.covariance.labels)

    def entry_points(self) -> FloatArray:
        """Return the alpha below which each variable has an edge."""
        refuse_constants(problem := self.problem(1.0))
        return problem.entry_points()

    def step(self, alpha: float, stop: StoppingRule, advance: Advance = ignore) -> Solution:
        """Solve for the next alpha. This overwrites the W of the step before."""
        warm = self._warm(alpha)
        self._last = None
        solution = solve(self.problem(alpha), stop, warm, advance)
        if alpha > 0 and math.isfinite(solution.score.bound):
            self._last = alpha, solution
        return solution

    def along(
        self, alphas: FloatArray, stop: StoppingRule, advance: Advance = ignore
    ) -> Iterator[Solution]:
        """Yield each alpha's solution. Its W is valid until the next is asked for.

        A sweep keeps one core busy, so two walks take the alphas in turn, side by side.
        """
        walks = [self, replace(self)] if len(self.units) in _SIDE_BY_SIDE else [self]
        for first in range(0, len(alphas), len(walks)):
            pairs = zip(walks, alphas[first : first + len(walks)].tolist(), strict=False)
            steps = [functools.partial(walk.step, alpha, stop, advance) for walk, alpha in pairs]
            yield from threads.run(operator.call, steps)

    def _warm(self, alpha: float) -> Warm | None:
        if self._last is None:
            return None
        before, solution = self._last
        near = _LONGEST_STEP <= alpha / before <= 1
        return Warm(solution.precision, solution.W, alpha / before) if near else None
