"""What the outer loop asks of an inner solver, and what the iterative ones share."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cluster import convoy
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.base import Evaluation
from tightfit.regression.penalties.base import clip, restricted
from tightfit.regression.problem import Problem
from tightfit.regression.solver.start import Start

_WORTH_A_THREAD = 300_000
_ROUGH = 0.03  # The precision of a solve that only leads the way to another.


class _Solved(NamedTuple):
    alpha: float
    variables: IndexArray
    coef: FloatArray


class Inner(ABC):
    """Solves on a working set, and holds the current coefficients of all variables."""

    descending = False
    """Whether solving, rather than certifying, is now the larger cost."""
    takes_all = False
    """Whether it has no use for a working set."""

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule) -> None:
        self.problem, self.stop = problem, stop
        self.coef = start.coef.copy()
        self.variables = np.arange(0)
        """The variables of the latest solve, in the order of its result."""

    def held(self) -> IndexArray:
        """Return the variables that the next working set must contain."""
        held = self.coef != 0
        held[self.problem.loss.intercepts] = True
        return held.nonzero()[0]

    def evaluate(self, variables: IndexArray, coefs: FloatArray, by_rows: bool) -> Evaluation:
        """Evaluate the latest solve. A solver may know of a better dual point than the residual."""
        return self.problem.loss.evaluate(variables, coefs, by_rows)

    @abstractmethod
    def try_harder(self, afresh: bool) -> None:
        """Answer a failed certificate that no variable outside the working set explains."""

    @abstractmethod
    def solve(
        self, chosen: IndexArray, correlations: FloatArray, alphas: FloatArray, roughly: bool
    ) -> FloatArray:
        """Return a row of coefficients for each alpha, unfinished if time runs out.

        ``correlations`` are those of all variables at ``coef``.
        """


class Walker(Inner):
    """An inner solver that moves from one alpha to the next, and learns from the way so far."""

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule) -> None:
        super().__init__(problem, start, stop)
        self._precision = stop.tol
        self._roughly = False
        self._solved: list[_Solved] = []  # The last two.
        self._attempts: dict[float, _Solved] = {}  # The last batch.

    @property
    def precision(self) -> float:
        """The relative gap that the current solve aims for."""
        return _ROUGH if self._roughly else self._precision

    def try_harder(self, afresh: bool) -> None:
        self._precision /= 4

    def solve(
        self, chosen: IndexArray, correlations: FloatArray, alphas: FloatArray, roughly: bool
    ) -> FloatArray:
        self._roughly = roughly
        values = self._gather(chosen, correlations)
        self.penalty = restricted(self.problem.penalty, self.variables)
        self._prepare(alphas)
        out, parts = np.empty((len(alphas), len(self.variables))), 1
        # A nonconvex answer depends on the way to it, which must not depend on the threads.
        if values > _WORTH_A_THREAD and self.penalty.is_convex and self.coef.any():
            parts = max(min(threads.available(), len(alphas) // 2, 4), 1)
        # Copies of the solver share the alphas. A later one must first catch up, so it gets fewer.
        ends = [round(len(alphas) * (part / parts) ** 0.7) for part in range(parts + 1)]
        run: Callable[..., Any] = threads.run
        if (abreast := self.problem.loss.side_by_side) and self.penalty.is_convex:
            parts, run = min(abreast, len(alphas)), convoy.together
            ends = [len(alphas) * part // parts for part in range(parts + 1)]
        solvers = [*(self._copy() for _ in range(parts - 1)), self]
        cuts = [slice(*ends[part : part + 2]) for part in range(parts)]
        run(lambda i: solvers[i]._walk(alphas[cuts[i]], out[cuts[i]]), range(parts))
        self._attempts = {a: _Solved(a, self.variables, out[i]) for i, a in enumerate(alphas)}
        return out

    @abstractmethod
    def _gather(self, chosen: IndexArray, correlations: FloatArray) -> int:
        """Set ``variables`` and gather their loss. Return the values that a pass over it reads."""

    def _prepare(self, alphas: FloatArray) -> None:
        """Do the work that the threads would otherwise each do."""

    @abstractmethod
    def _advance(self, coef: FloatArray, alphas: FloatArray, out: FloatArray) -> int:
        """Move ``coef`` for a slice of time. Return how many alphas that solved into ``out``."""

    def _copy(self) -> Self:
        twin = copy.copy(self)
        twin.coef = self.coef.copy()
        return twin

    def _walk(self, alphas: FloatArray, out: FloatArray) -> None:
        coef, done = self.coef[self.variables], 0
        while done < len(alphas):
            count = self._advance(coef, alphas[done:], out[done:])
            done += count
            latest = range(done - min(count, 2), done)
            new = [_Solved(alphas[i], self.variables, out[i]) for i in latest]
            self._solved = [*self._solved, *new][-2:]
            if self.stop.out_of_time():
                out[done:] = coef
                break
        self.coef[self.variables] = coef

    def _pace(self, earlier: float, later: float) -> float:
        """Return the distance between two alphas, on the scale where the path is straightest."""
        return earlier - later

    def _predict(self, coef: FloatArray, alpha: float) -> FloatArray:
        """Return an earlier attempt at this alpha, or continue the line through the last two."""

        def solution(solved: _Solved) -> FloatArray:
            if solved.variables is self.variables:
                return solved.coef
            everywhere = np.zeros(len(self.coef))
            everywhere[solved.variables] = solved.coef
            return everywhere[self.variables]

        if alpha in self._attempts:
            return solution(self._attempts[alpha])
        known = [each.alpha for each in self._solved]
        if len(known) < 2 or not 0 < alpha < known[-1] < known[-2]:
            return coef
        ahead = self._pace(known[-1], alpha) / self._pace(known[-2], known[-1])
        if ahead >= 8:
            return coef
        guess = coef + (coef - solution(self._solved[0])) * ahead
        return clip(self.penalty, np.where(guess * coef > 0, guess, 0.0))
