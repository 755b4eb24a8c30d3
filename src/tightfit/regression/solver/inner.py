"""Solve on a working set, by whichever inner method its shape favours."""

import math

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.quadratic import Gram, Quadratic, n_values
from tightfit.core.stopping import StoppingRule
from tightfit.regression.penalty import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.active_set import ENTRANTS, SIZE, ActiveSet, follow
from tightfit.regression.solver.descent import descend

_SLICE = 2e8  # Values that a kernel may read before Python can see the clock and Ctrl-C again.
_LARGEST_FACTOR = 10_000
_SWEEPS_AT_LEAST = 60  # What descent is assumed to need before it has been tried.


class InnerSolver:
    """Holds the current coefficients and factor, and moves them from one alpha to the next.

    The active-set method costs about the same on any problem of one size, while descent may need
    ten sweeps or a million. So descent is tried only where it should win, gets as much work as
    the active-set method would cost, and hands over if that is not enough.
    """

    def __init__(self, problem: Problem, start: FloatArray, stop: StoppingRule) -> None:
        self.coef = start.copy()
        self._problem = problem
        self._stop = stop
        self._has_ridge = bool(problem.penalty.l2.any())
        self._precision = stop.tol
        self._sweeps = float(_SWEEPS_AT_LEAST)
        self._active = ActiveSet.empty(0)
        self._members = np.empty(0, np.intp)  # The factor's columns, in its order.
        self._trail: list[tuple[float, IndexArray, FloatArray]] = []  # The last two solutions.

    def held(self) -> IndexArray:
        """Return the columns that the next working set must contain."""
        held = self.coef != 0
        held[self._members] = True
        return held.nonzero()[0]

    def try_harder(self) -> None:
        """Answer a failed certificate that no column outside the working set explains."""
        self._precision /= 10
        self._members = self._members[:0]

    def solve(self, model: Quadratic, columns: IndexArray, alphas: FloatArray) -> FloatArray:
        """Return the coefficients of ``columns`` for each alpha, unfinished if time runs out."""
        penalty, coef = self._problem.penalty.restricted(columns), self.coef[columns]
        out = np.empty((len(alphas), len(columns)))
        done = 0
        while done < len(alphas):
            worth = self._cost_in_sweeps(model, coef)
            if worth > self._sweeps and (
                solved := self._descend(model, penalty, columns, coef, alphas[done:], out[done:], worth)
            ):
                done += solved
            else:
                done += self._follow(model, penalty, columns, coef, alphas[done:], out[done:])
            if self._stop.out_of_time():
                out[done:] = coef
                break
        self.coef[columns] = coef
        return out

    def _cost_in_sweeps(self, model: Quadratic, coef: FloatArray) -> float:
        """Estimate the active-set method's cost for one alpha, in sweeps of descent."""
        size = np.count_nonzero(coef)
        if size > _LARGEST_FACTOR:
            return math.inf
        if size < 100:
            return 0.0
        sweep = n_values(model) * size / len(coef) * (1 if isinstance(model, Gram) else 2)
        if not isinstance(model, Gram) and len(model) > 2:
            sweep *= 4
        entrants = size / 16 if len(self._members) and not self._has_ridge else size
        triangles = size**2 * (entrants / 8 + 4)
        return triangles / sweep + (0 if isinstance(model, Gram) else entrants / 6) + 5

    def _follow(
        self,
        model: Quadratic,
        penalty: Penalty,
        columns: IndexArray,
        coef: FloatArray,
        alphas: FloatArray,
        out: FloatArray,
    ) -> int:
        """Run the active-set method for a slice of time. Return how many alphas it solved."""
        size, active = len(self._members), self._active
        active.counters[SIZE] = size
        if len(active.members) < min(size + ENTRANTS, len(columns)):
            capacity = min(2 * max(size, np.count_nonzero(coef)) + 141, len(columns) + ENTRANTS)
            active = self._active = active.enlarged(capacity)
        if size:
            places = np.empty(len(self.coef), np.intp)
            places[columns] = np.arange(len(columns))
            active.members[:size] = places[self._members]
        rounds = int(_SLICE / (n_values(model) + ENTRANTS * size**2 + 1)) + 2
        precision, spread = self._precision / 100, self._problem.loss.spread
        done = follow(model, penalty, alphas, precision, spread, coef, active, out, rounds)
        self._members = columns[active.members[: active.counters[SIZE]]]
        self._trail = [(alphas[i], columns, out[i]) for i in range(max(done - 2, 0), done)]
        return done

    def _descend(
        self,
        model: Quadratic,
        penalty: Penalty,
        columns: IndexArray,
        coef: FloatArray,
        alphas: FloatArray,
        out: FloatArray,
        most_sweeps: float,
    ) -> int:
        """Run descent on the next two alphas side by side. Return how many it solved."""
        spread, most_sweeps = self._problem.loss.spread, min(2 * most_sweeps, 1e5)
        at_once = int(_SLICE / (n_values(model) + 1)) + 30
        count = min(2, len(alphas))

        def one(step: int) -> float:
            alpha, w = alphas[step], out[step]
            w[:] = self._predict(alpha, penalty, columns, coef)
            # A violation v adds about v |w| to the gap at a kink, and v^2 / 2 over a ridge term.
            paid = alpha * (penalty.l1 @ np.abs(w) + penalty.l2 @ w**2 / 2)
            allowed = np.maximum(
                self._precision * alpha * penalty.l1,
                np.sqrt(self._precision * paid * alpha * penalty.l2 / len(w)),
            ) + max(self._precision**2, 4 * EPSILON) * spread
            sweeps, solved = 0, False
            while not solved and sweeps < most_sweeps and not self._stop.out_of_time():
                limit = int(min(at_once, most_sweeps - sweeps + 1))
                more, solved = descend(model, penalty, alpha, allowed, w, limit)
                sweeps += more
            return sweeps if solved or most_sweeps >= 1e5 else math.inf

        sweeps = threads.run(one, range(count))
        STATS.append((np.count_nonzero(coef), n_values(model), sweeps))
        self._sweeps = min(max(sweeps), 2 * most_sweeps)
        done = count if max(sweeps) < math.inf else 0
        coef[:] = out[max(done - 1, 0)]
        self._members = self._members[:0]
        self._trail = [*self._trail, *((alphas[i], columns, out[i]) for i in range(done))][-2:]
        return done

    def _predict(
        self, alpha: float, penalty: Penalty, columns: IndexArray, coef: FloatArray
    ) -> FloatArray:
        """Continue the line through the last two solutions, which the lasso path follows."""
        if len(self._trail) < 2:
            return coef
        (earlier, old_columns, old_coef), (later, _, _) = self._trail
        if not (alpha < later < earlier and later - alpha < 3 * (earlier - later)):
            return coef
        before = np.zeros(len(self.coef))
        before[old_columns] = old_coef
        guess = coef + (coef - before[columns]) * ((later - alpha) / (earlier - later))
        return penalty.clip(np.where(guess * coef > 0, guess, 0.0))

STATS = []
