"""A primal-dual interior-point method, with Mehrotra's corrector, for a few candidates."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import WorstVariance
from tightfit.design.problem import Dual, Subproblem
from tightfit.design.region import FEASIBLE
from tightfit.design.solver.newton import cholesky_solver, factorise, quadratic_forms
from tightfit.design.solver.pairing import Move, make_pairing

_MOST_STEPS = 150
_SMALL = 60
_PATIENCE = 8  # Steps without a better point, once the barrier is no longer what holds it back.


@dataclass(frozen=True)
class Point:
    """An iterate, whose ``gap`` is infinite until it is feasible.

    ``room_below`` and ``room_above`` divide the distance to each limit by the limit's multiplier.
    They tend to 0 where the limit binds, and grow elsewhere.
    """

    x: FloatArray
    dual: Dual
    value: float
    gap: float
    room_below: FloatArray
    room_above: FloatArray


@dataclass(frozen=True)
class _Direction:
    slacks: FloatArray
    multipliers: FloatArray
    prices: FloatArray
    move: Move


class InteriorPoint:
    """The state of the method, in shares of the total.

    ``slacks`` stacks the shares, their distances to the upper limits, and those of the
    inequalities. Each has an entry in ``multipliers``. The first of the rows is the total.
    """

    def __init__(self, problem: Subproblem, warm: FloatArray | None = None) -> None:
        self.problem, region = problem, problem.region
        count = len(problem.rows)
        matrix = region.matrix.tocsr() if region.has_rows else region.matrix
        self.kept = np.flatnonzero(np.diff(matrix.indptr) if region.has_rows else [])
        self.matrix = np.ones((1 + len(self.kept), count))
        if region.has_rows:
            self.matrix[1:] = matrix[self.kept].toarray()
        self.limits = np.append(1.0, region.limits[self.kept] / region.total)
        self.unequal = 1 + np.flatnonzero(~region.equal[self.kept])
        self.capped = np.flatnonzero(region.upper < region.total)
        self.caps = region.upper[self.capped] / region.total
        self.of_x = slice(count)
        self.of_caps = slice(count, count + len(self.capped))
        self.of_rows = slice(count + len(self.capped), None)

        x = np.full(count, 1 / count)
        if region.has_rows or self.capped.size:
            warm = None  # These have multipliers that the weights alone do not suggest.
        # How far a warm start is moved from the boundary. The guess for E is the roughest.
        blend = 0.1 if isinstance(problem.criterion, WorstVariance) else 0.03
        if warm is not None:
            x = blend * x + (1 - blend) * warm / warm.sum()
        x[self.capped] = np.minimum(x[self.capped], 0.7 * self.caps)
        spare = (self.limits - self.matrix @ x)[self.unequal]
        self.slacks = np.concatenate([x, self.caps - x[self.capped], np.maximum(abs(spare), 0.1)])
        self.information = problem.information(x * region.total)
        self.pairing = make_pairing(problem.criterion, self.information, warm is not None)
        scores = np.square(problem.rows @ self.pairing.factor).sum(axis=1) * region.total
        level = float(x @ scores) or 1.0  # The rows may all be zero.
        self.multipliers = 0.5 * level / count / self.slacks
        self.prices = np.zeros(len(self.limits))
        self.prices[0] = 1.5 * level
        self.prices[self.unequal] = self.multipliers[self.of_rows]
        if warm is not None:
            self.prices[0] = level * (1 + blend)
            self.multipliers = np.maximum(self.prices[0] - scores, blend * level)
        self.frugal = count > _SMALL and isinstance(problem.criterion, WorstVariance)
        self.best, self.steps, self.idle = self._point(), 0, 0

    def advance(self, accuracy: float, stop: StoppingRule) -> Point:
        """Step until the relative gap is at most ``accuracy``, and return the best point.

        Where the weights are no part of the proof, digits beyond the tolerance are taken only while
        they are cheap.
        """
        with suppress(np.linalg.LinAlgError, FloatingPointError), np.errstate(all="raise"):
            np.seterr(under="ignore")
            while self.best.gap > accuracy and self.steps < _MOST_STEPS and self.idle < _PATIENCE:
                if stop.out_of_time():
                    break
                self.steps += 1
                self._step()
                point = self._point()
                spent = self._complementarity() < 1e-3 * min(self.best.gap, 1e-6)
                self.idle = self.idle + 1 if spent and point.gap > 0.9 * self.best.gap else 0
                slow = self.frugal and point.gap > self.best.gap / 8
                if slow and point.gap < min(stop.tol, 1e-6) / 3:
                    self.idle = _PATIENCE
                if point.gap <= self.best.gap:
                    self.best = point
            return self.best
        self.idle = _PATIENCE  # Rounding has ended the method.
        return self.best

    def _complementarity(self) -> float:
        return float(self.slacks @ self.multipliers) + self.pairing.complementarity()

    def _point(self) -> Point:
        region = self.problem.region
        x = self.slacks[self.of_x] * region.total
        prices = np.zeros(len(region.limits))
        prices[self.kept] = self.prices[1:] / region.total
        dual = Dual(self.pairing.factor, prices)
        information = self.information
        value, gap = self.problem.criterion.value(information), np.inf
        if region.violation(x) <= FEASIBLE:
            gap = 1 - value / self.problem.prove(dual).ceiling
        room = (
            self.slacks / self.multipliers * float(np.vdot(dual.factor, information @ dual.factor))
        )
        above = np.full(len(x), np.inf)
        above[self.capped] = room[self.of_caps]
        return Point(x, dual, value, gap, room[self.of_x], above)

    def _step(self) -> None:
        pairing, slacks, multipliers = self.pairing, self.slacks, self.multipliers
        self._linearise()
        trial = self._direction(0.0, None)
        step = 1 / max(self._shrinkage(trial), 1.0)
        now = self._complementarity()
        hoped = (slacks + step * trial.slacks) @ (multipliers + step * trial.multipliers)
        hoped += pairing.complementarity(trial.move, step)
        mu = max(hoped / now, 0.03) ** 2 * now / (len(slacks) + pairing.pairs)
        direction = self._direction(mu, trial)
        step = 1 / max(self._shrinkage(direction) / (0.9 + 0.095 * step), 1.0)
        if step < 0.1:  # The trial was too far off to learn from, so return towards the path.
            direction = self._direction(0.7 * now / (len(slacks) + pairing.pairs), None)
            step = 1 / max(self._shrinkage(direction) / 0.9, 1.0)
        self.slacks = slacks + step * direction.slacks
        self.multipliers = multipliers + step * direction.multipliers
        self.prices = self.prices + step * direction.prices
        pairing.take(direction.move, step)
        self.information = self.problem.information(
            self.slacks[self.of_x] * self.problem.region.total
        )
        pairing.recentre(self.information)

    def _linearise(self) -> None:
        """Factorise the Newton system, and its Schur complement on the rows."""
        pairing = self.pairing
        self.turned = self.problem.rows @ (pairing.frame * np.sqrt(self.problem.region.total))
        self.ratios = self.multipliers / self.slacks
        diagonal = self.ratios[self.of_x].copy()
        diagonal[self.capped] += self.ratios[self.of_caps]
        self.solve = factorise(self.turned, pairing.sides, pairing.free, diagonal)
        self.responses = self.solve(self.matrix.T)
        schur = self.matrix @ self.responses
        schur[self.unequal, self.unequal] += 1 / self.ratios[self.of_rows]
        self.solve_rows = cholesky_solver(schur.copy, schur.diagonal() + 1e-300)

    def _direction(self, mu: float, trial: _Direction | None) -> _Direction:
        """Return Newton's direction towards the central point for ``mu``."""
        x = self.slacks[self.of_x]
        wanted = (mu if trial is None else mu - trial.slacks * trial.multipliers) / self.slacks
        aim = self.pairing.aim(mu, None if trial is None else trial.move)
        off_caps = self.caps - x[self.capped] - self.slacks[self.of_caps]
        pull = quadratic_forms(self.turned, self.pairing.settle(aim))
        pull += wanted[self.of_x] - self.prices @ self.matrix
        pull[self.capped] -= wanted[self.of_caps] - self.ratios[self.of_caps] * off_caps
        off_rows = self.limits - self.matrix @ x
        off_rows[self.unequal] -= wanted[self.of_rows] / self.ratios[self.of_rows]

        change, prices = self.solve(pull[:, None])[:, 0], np.zeros(len(self.prices))
        for _ in range(2):  # The second round removes the first one's rounding from the rows.
            excess = self.matrix @ change - off_rows
            excess[self.unequal] -= prices[self.unequal] / self.ratios[self.of_rows]
            more = self.solve_rows(excess)
            change, prices = change - self.responses @ more, prices + more

        spare = (wanted - self.multipliers)[self.of_rows] - prices[self.unequal]
        slacks = np.concatenate(
            [change, off_caps - change[self.capped], spare / self.ratios[self.of_rows]]
        )
        multipliers = wanted - self.multipliers - self.ratios * slacks
        prices[self.unequal] = multipliers[self.of_rows]
        move = self.pairing.follow(aim, (self.turned.T * change) @ self.turned)
        return _Direction(slacks, multipliers, prices, move)

    def _shrinkage(self, direction: _Direction) -> float:
        """Return one over the step that reaches the boundary."""
        return max(
            -float((direction.slacks / self.slacks).min()),
            -float((direction.multipliers / self.multipliers).min()),
            self.pairing.shrinkage(direction.move),
        )
