"""Solve on a working set, by whichever inner method its shape favours."""

import copy
import math

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.quadratic import Gram, SparsePanel, n_values
from tightfit.core.stopping import StoppingRule
from tightfit.regression.solver.active_set import ENTRANTS, SIZE, ActiveSet, follow
from tightfit.regression.solver.descent import descend
from tightfit.regression.solver.start import Start
from tightfit.regression.solver.working_set import Subproblem

_SLICE = 3e8  # Values that a kernel may read before Python sees the clock and Ctrl-C again.
_WORTH_A_THREAD = 300_000
_LARGEST_FACTOR = 10_000
_ROUGH = 0.03  # The precision of a solve that only leads the way to another.
_MOST_SWEEPS = 20_000


class InnerSolver:
    """Holds the current coefficients and factor, and moves them from one alpha to the next.

    The active-set method costs about the same on any problem of one size, while descent may need
    ten sweeps or a million. So descent is tried only where it should win, gets a few times the
    work that the active-set method would need, and hands over if that is not enough.
    """

    def __init__(self, start: Start, spread: float, stop: StoppingRule) -> None:
        self.coef = start.coef.copy()
        self._alpha = start.alpha
        self._roughly = False
        self.descending = False
        self._spread = spread
        self._stop = stop
        self._precision = stop.tol
        self._sweeps = 30.0  # What descent last needed for one alpha.
        self._active = ActiveSet.empty(0)
        self._members = np.empty(0, np.intp)  # The factor's columns, in its order.
        self._solved: list[tuple[float, IndexArray, FloatArray]] = []  # Recent, the latest last.

    def held(self) -> IndexArray:
        """Return the columns that the next working set must contain."""
        held = self.coef != 0
        held[self._members] = True
        return held.nonzero()[0]

    def try_harder(self, afresh: bool) -> None:
        """Answer a failed certificate that no column outside the working set explains."""
        self._precision /= 4
        if afresh:
            self._members = self._members[:0]

    def solve(self, sub: Subproblem, alphas: FloatArray, roughly: bool) -> FloatArray:
        """Return the working set's coefficients for each alpha, unfinished if time runs out."""
        self._roughly = roughly
        out = np.empty((len(alphas), len(sub.columns)))
        parts = 1
        if n_values(sub.model) > _WORTH_A_THREAD and self.coef.any():
            parts = max(min(threads.available(), len(alphas) // 2, 4), 1)
        # Copies of the solver share the alphas. A later one must first catch up, so it gets fewer.
        ends = [round(len(alphas) * (part / parts) ** 0.7) for part in range(parts + 1)]
        solvers = [*(self._copy() for _ in range(parts - 1)), self]
        cuts = [slice(*ends[part : part + 2]) for part in range(parts)]
        threads.run(lambda i: solvers[i]._walk(sub, alphas[cuts[i]], out[cuts[i]]), range(parts))
        self._solved = [*self._solved[:1], *zip(alphas, [sub.columns] * len(out), out, strict=True)]
        return out

    def _copy(self) -> "InnerSolver":
        twin = copy.copy(self)
        twin.coef = self.coef.copy()
        twin._active = self._active.resized(len(self._members), len(self._active.members))
        return twin

    def _walk(self, sub: Subproblem, alphas: FloatArray, out: FloatArray) -> None:
        coef, done = self.coef[sub.columns], 0
        while done < len(alphas):
            worth = self._cost_in_sweeps(sub, coef, alphas[done:])
            self.descending = worth > self._sweeps
            if self.descending:
                count = self._descend(sub, coef, alphas[done], 3 * worth)
                out[done] = coef
            else:
                count = self._follow(sub, coef, alphas[done:], out[done:])
            done += count
            if count:
                self._alpha = alphas[done - 1]
            self._solved = [
                *self._solved,
                *((alphas[i], sub.columns, out[i]) for i in range(done - min(count, 2), done)),
            ]
            if self._stop.out_of_time():
                out[done:] = coef
                break
        self.coef[sub.columns] = coef

    def _cost_in_sweeps(self, sub: Subproblem, coef: FloatArray, alphas: FloatArray) -> float:
        """Estimate the active-set method's mean cost for each alpha, in sweeps of descent."""
        size = np.count_nonzero(coef)
        if not 64 <= size <= _LARGEST_FACTOR:
            return 0.0 if size < 64 else math.inf
        # A ridge term changes the factor with every alpha, so that all columns enter anew.
        entrants = float(size)
        if not sub.penalty.l2.any():
            fall = 1 - alphas[-1] / self._alpha if alphas[-1] < self._alpha else 0.05
            rebuilding = 0.0 if len(self._members) else 1.0
            entrants *= min((1.4 * fall + rebuilding) / len(alphas), 1.0)
        sweep, products = n_values(sub.model) * size / len(coef), 0.0
        if isinstance(sub.model, SparsePanel):
            sweep, products = 12 * sweep, entrants / 2
        elif not isinstance(sub.model, Gram):
            sweep, products = 2 * sweep, entrants / 8
        return size**2 * (entrants / 6 + 4) / sweep + products + 5

    def _follow(
        self, sub: Subproblem, coef: FloatArray, alphas: FloatArray, out: FloatArray
    ) -> int:
        """Run the active-set method for a slice of time. Return how many alphas it solved."""
        size, active = len(self._members), self._active
        if len(active.members) < size + ENTRANTS:
            capacity = min(
                int(1.5 * max(size, int(np.count_nonzero(coef)))) + 141, len(coef) + ENTRANTS
            )
            active = self._active = active.resized(size, capacity)
        active.counters[SIZE] = size
        if size:
            places = np.empty(len(self.coef), np.intp)
            places[sub.columns] = np.arange(len(coef))
            active.members[:size] = places[self._members]
        rounds = int(_SLICE / (n_values(sub.model) + ENTRANTS * len(active.members) ** 2)) + 2
        precision = self._precision / 100
        done = follow(
            sub.model, sub.penalty, alphas, precision, self._spread, coef, active, out, rounds
        )
        self._members = sub.columns[active.members[: active.counters[SIZE]]]
        return done

    def _descend(self, sub: Subproblem, coef: FloatArray, alpha: float, budget: float) -> int:
        """Run descent for one alpha. Return 0 if the active-set method must finish it, else 1."""
        penalty, precision = sub.penalty, _ROUGH if self._roughly else self._precision
        coef[:] = self._predict(sub, coef, alpha)
        # A violation v adds about v |w| to the gap at a kink, and v^2 / 2 over a ridge term.
        paid = alpha * (penalty.l1 @ np.abs(coef) + penalty.l2 @ coef**2 / 2)
        ridge = np.sqrt(precision * paid * alpha * penalty.l2 / len(coef))
        floor = max(precision**2, 4 * EPSILON) * self._spread
        allowed = np.maximum(precision * alpha * penalty.l1, ridge) + floor
        at_once = int(_SLICE / (4 * n_values(sub.model) + 1)) + 15
        sweeps, solved = 0, False
        while not (solved or sweeps >= min(budget, _MOST_SWEEPS) or self._stop.out_of_time()):
            limit = int(min(at_once, budget - sweeps + 1))
            more, solved = descend(sub.model, penalty, alpha, allowed, coef, limit)
            sweeps += more
        self._members = self._members[:0]
        self._sweeps = sweeps if solved else max(2 * sweeps, min(budget, 1e9))
        return int(solved or math.isinf(budget))

    def _predict(self, sub: Subproblem, coef: FloatArray, alpha: float) -> FloatArray:
        """Return an earlier attempt at this alpha, or continue the line through the last two."""

        def solution(index: int) -> FloatArray:
            everywhere = np.zeros(len(self.coef))
            everywhere[self._solved[index][1]] = self._solved[index][2]
            return everywhere[sub.columns]

        known = [entry[0] for entry in self._solved]
        if alpha in known:
            return solution(len(known) - 1 - known[::-1].index(alpha))
        if len(known) < 2 or not 0 < known[-1] - alpha < 8 * (known[-2] - known[-1]):
            return coef
        guess = coef + (coef - solution(-2)) * ((known[-1] - alpha) / (known[-2] - known[-1]))
        return sub.penalty.clip(np.where(guess * coef > 0, guess, 0.0))
