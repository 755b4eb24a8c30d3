"""The least slack, alone or traded off against the norm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray
from tightfit.core.piecewise import merging
from tightfit.core.piecewise.exact import Exact
from tightfit.core.piecewise.program import Answer, Program, Solver
from tightfit.core.stopping import StoppingRule
from tightfit.svm.separation.curved import Curved
from tightfit.svm.separation.problem import Problem


def rounds(problem: Problem, stop: StoppingRule) -> Iterator[Answer]:
    """Yield ever better answers. A row's slack is a one-sided loss on ``sign - decision value``."""
    design, bowl = problem.design, problem.bowl
    start, signed = np.zeros(design.width), problem.signs * problem.costs
    solver: Solver = Exact(design.coarseness, stop)
    if bowl is not None:
        start, solver = bowl.start, Curved(problem, bowl, stop)
    elif problem.goal == "tradeoff":
        solver = _WithNorm(solver, problem)
    slopes = np.minimum(signed, 0.0), np.maximum(signed, 0.0)
    fit = merging.Fit(design, problem.signs, *slopes, Program.empty(design.width))
    return merging.rounds(fit, start, solver)


@dataclass(frozen=True)
class _WithNorm:
    """A ``Solver`` that adds the norm ``|a|``, as the least ``|a|^2 / 2t + t / 2`` over t.

    For a given t that is a support vector machine, whose multipliers combine the rows into ``a/t``.
    The right t makes that vector's length, the pull, equal to 1. While the same rows lie on the
    slab's edge, the squared pull is linear in ``1 / t^2``, so a secant step is exact.
    """

    inner: Solver
    problem: Problem

    def __call__(self, program: Program, start: FloatArray) -> Answer:
        units, k = self.problem.units, program.kinks
        rows = sparse.diags_array(units, shape=(len(units), len(start)), format="csr")
        best, least = Answer(start, np.zeros(k), 0.0), self._objective(program, start)
        t = self.problem.norm(start) or float(np.median(units))
        low, high, last, theta = 0.0, math.inf, None, start
        for _ in range(40):
            squares = Program.of_squares(rows / math.sqrt(t), np.zeros(len(units)))
            found = self.inner(program.then(squares), theta)
            theta, energy = found.theta, float(found.dual[k:] @ found.dual[k:])
            if (objective := self._objective(program, theta)) < least:
                best, least = replace(best, theta=theta), objective
            excess = max(math.sqrt(energy / t), 1.0)
            if (bound := (found.bound + energy / 2) / excess) > best.bound:
                best = replace(best, dual=found.dual[:k] / excess, bound=bound)
            if least - best.bound <= 1e-9 * least or not found.finished or low > high * (1 - 1e-12):
                break
            pull = self.problem.norm(theta) / t
            if abs(pull - 1) < 1e-10:
                break
            low, high = (t, high) if pull > 1 else (low, t)
            t, last = _next_guess((t, pull), last, low, high), (t, pull)
        return replace(best, finished=found.finished)

    def _objective(self, program: Program, theta: FloatArray) -> float:
        return program.loss(program.y - program.A @ theta) + self.problem.norm(theta)


def _next_guess(
    now: tuple[float, float], last: tuple[float, float] | None, low: float, high: float
) -> float:
    """Return a t between ``low`` and ``high``, from the last two pairs of t and pull."""
    t, pull = now
    factor = pull
    if last is not None and last[0] != t:
        slope = (pull**2 - last[1] ** 2) / (1 - (t / last[0]) ** 2)
        square = 1 + (1 - pull**2) / slope if slope > 0 else 0.0
        factor = square**-0.5 if square > 0 else (10 * pull if pull > 1 else 0.0)
    guess = t * max(factor, 1e-3)
    return guess if low < guess < high or not 0 < low < high < math.inf else math.sqrt(low * high)
