"""Solve under squared loss, by whichever method the working set's shape favours."""

import math
from typing import Self

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.quadratic import Gram, SparsePanel, n_values
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.gaussian import Gaussian
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.active_set import ENTRANTS, SIZE, ActiveSet, follow
from tightfit.regression.solver.descent import descend
from tightfit.regression.solver.gathering import MANY_ROWS, Gatherer
from tightfit.regression.solver.inner import Walker
from tightfit.regression.solver.start import Start

_SLICE = 3e8  # Values that a kernel may read before Python sees the clock and Ctrl-C again.
_LARGEST_FACTOR = 10_000
_TINY = 2000  # On so few values, more digits cost less than the call.
_QUICK, _AT_ONCE = 100_000, 10
_MOST_SWEEPS = 20_000


class SquaredSolver(Walker):
    """The active-set method, or coordinate descent. A curved penalty takes the latter.

    The active-set method costs about the same on any problem of one size, while descent may need
    ten sweeps or a million. So descent is tried only where it should win, gets a few times the
    work that the active-set method would need, and hands over if that is not enough.
    """

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule) -> None:
        super().__init__(problem, start, stop)
        assert isinstance(problem.loss, Gaussian)
        self._gatherer = Gatherer(problem.loss, MANY_ROWS if problem.penalty.is_convex else 0)
        self._alpha = start.alpha
        self._sweeps = 30.0  # What descent last needed for one alpha.
        self._patience = 1500
        self._active = ActiveSet.empty(0)
        self._members = np.empty(0, np.intp)  # The factor's columns, in its order.

    def held(self) -> IndexArray:
        held = self.coef != 0
        held[self._members] = True
        return held.nonzero()[0]

    def try_harder(self, afresh: bool) -> None:
        super().try_harder(afresh)
        self._patience = min(2 * self._patience, _MOST_SWEEPS)
        if afresh:
            self._members = self._members[:0]

    def _gather(self, chosen: IndexArray, correlations: FloatArray) -> int:
        self._model = self._gatherer.model(chosen, self.coef, correlations)
        self.variables = self._gatherer.columns
        return n_values(self._model)

    def _copy(self) -> Self:
        twin = super()._copy()
        twin._active = self._active.resized(len(self._members), len(self._active.members))
        return twin

    def _advance(self, coef: FloatArray, alphas: FloatArray, out: FloatArray) -> int:
        straight = isinstance(self.penalty, Penalty)
        worth = self._cost_in_sweeps(coef, alphas) if straight else math.inf
        self.descending = straight and worth > self._sweeps
        if worth > self._sweeps:
            # Where a solve is as quick as a call, and cannot hand over, one call takes several.
            quick = not self.penalty.is_convex and n_values(self._model) < _QUICK and coef.any()
            some = alphas[: _AT_ONCE if quick and alphas[0] not in self._attempts else 1]
            count = self._descend(coef, some, 3 * worth, out)
        else:
            count = self._follow(self.penalty, coef, alphas, out)
        if count:
            self._alpha = alphas[count - 1]
        return count

    def _cost_in_sweeps(self, coef: FloatArray, alphas: FloatArray) -> float:
        """Estimate the active-set method's mean cost for each alpha, in sweeps of descent."""
        size = np.count_nonzero(coef)
        if not 64 <= size <= _LARGEST_FACTOR:
            return 0.0 if size < 64 else math.inf
        # A ridge term changes the factor with every alpha, so that all columns enter anew.
        entrants = float(size)
        if not self.penalty.l2.any():
            fall = 1 - alphas[-1] / self._alpha if alphas[-1] < self._alpha else 0.05
            rebuilding = 0.0 if len(self._members) else 1.0
            entrants *= min((1.4 * fall + rebuilding) / len(alphas), 1.0)
        sweep, products = n_values(self._model) * size / len(coef), 0.0
        if isinstance(self._model, SparsePanel):
            sweep, products = 12 * sweep, entrants / 2
        elif not isinstance(self._model, Gram):
            sweep, products = 2 * sweep, entrants / 8
        return size**2 * (entrants / 6 + 4) / sweep + products + 5

    def _follow(
        self, penalty: Penalty, coef: FloatArray, alphas: FloatArray, out: FloatArray
    ) -> int:
        """Run the active-set method for a slice of time. Return how many alphas it solved."""
        size, active, model = len(self._members), self._active, self._model
        if len(active.members) < size + ENTRANTS:
            wanted = int(1.5 * max(size, int(np.count_nonzero(coef)))) + 141
            active = self._active = active.resized(size, min(wanted, len(coef) + ENTRANTS))
        active.counters[SIZE] = size
        if size:
            places = np.empty(len(self.coef), np.intp)
            places[self.variables] = np.arange(len(coef))
            active.members[:size] = places[self._members]
        rounds = int(_SLICE / (n_values(model) + ENTRANTS * len(active.members) ** 2)) + 2
        precision, spread = self._precision / 100, self.problem.loss.spread
        done = follow(model, penalty, alphas, precision, spread, coef, active, out, rounds)
        self._members = self.variables[active.members[: active.counters[SIZE]]]
        return done

    def _descend(self, coef: FloatArray, alphas: FloatArray, budget: float, out: FloatArray) -> int:
        """Run descent. Return how many alphas it solved, or 0 to leave one to the active set."""
        coef[:] = self._predict(coef, alpha := alphas[0])
        precision = self.precision * (1e-8 if n_values(self._model) < _TINY else 1.0)
        floor = max(precision**2, 4 * EPSILON) * self.problem.loss.spread
        allowed = self.penalty.allowance(alpha, coef, precision) + floor
        at_once = int(_SLICE / (4 * n_values(self._model) + 1)) + 15
        sweeps = solved = 0
        # Stationarity can come long before the allowance is met, as the certificate will tell.
        early = not self.penalty.is_convex and n_values(self._model) >= _TINY
        most = self._patience if early else _MOST_SWEEPS
        smooth = self.penalty.is_convex and not isinstance(self.penalty, Penalty)
        if smooth := smooth and len(coef) <= _LARGEST_FACTOR:  # Sweep for as long as a step takes.
            at_once = min(at_once, 30 + len(coef) // 4)
        while not (solved or sweeps >= min(budget, most) or self.stop.out_of_time()):
            limit = int(min(at_once, budget - sweeps + 1, most))
            more, solved = descend(self._model, self.penalty, alphas, allowed, coef, out, limit)
            sweeps += more
            if smooth and not solved:
                self._step_by_newton(coef, alpha)
                allowed = self.penalty.allowance(alpha, coef, precision) + floor
        self._members = self._members[:0]
        self._sweeps = sweeps if solved else max(2 * sweeps, min(budget, 1e9))
        if not solved:
            out[0] = coef
        return solved or int(math.isinf(budget))

    def _step_by_newton(self, coef: FloatArray, alpha: float) -> None:
        """Solve exactly under a convex penalty's tangent, since correlation stalls descent."""
        self._members, tangent = self._members[:0], self.penalty.tangent(coef)
        while not self._follow(tangent, coef, np.array([alpha]), np.empty((1, len(coef)))):
            if self.stop.out_of_time():
                return
