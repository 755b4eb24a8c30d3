"""Guess the best subset of each size, then prove as much as is within reach."""

import functools
import math
import time

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset import swaps
from tightfit.regression.subset.frontier import Frontier
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.root import Root, is_invertible

FEW_COLUMNS = 40  # The tree finds the best of these sooner than restarts do.
_MOST_COLUMNS = 2000  # For the triangle of all columns, which gives any bound above zero.
_MOST_WIDE_VALUES = 2_000_000
_QUICK_COLUMNS = 500  # Up to here that triangle is made even when time is up.
_PER_SECOND = 5e9  # What enumeration gets through, roughly.
_SIDE_WORK = 1e10  # About a second on one core.


class Solver:
    """The best fit yet, and a bound, for each number of columns added to those that are kept."""

    def __init__(
        self, problem: Problem, stop: StoppingRule, restarts: int, all_sizes: bool = False
    ) -> None:
        self.problem, self.stop, self.all_sizes = problem, stop, all_sizes
        self.restarts = restarts if len(problem.free) > FEW_COLUMNS else 0
        self.fits, self.bounds = [problem.base], np.array([problem.base.loss])
        self.rounds = 0

    @property
    def losses(self) -> FloatArray:
        """The loss of each best fit."""
        return np.array([fit.loss for fit in self.fits])

    def is_proven(self, added: int) -> bool:
        """Say whether one size is within ``tol`` of its bound."""
        loss = self.fits[added].loss
        return bool(loss - self.bounds[added] <= self.problem.margin(loss))

    def guess(self, most: int) -> None:
        """Find good fits that add up to ``most`` columns, or as many as can be of use."""
        most = min(most, len(self.problem.free), self.problem.data.rows.n_rows)
        if (more := most + 1 - len(self.fits)) > 0:
            self.fits += self.fits[-1:] * more
            self.bounds = np.append(self.bounds, np.zeros(more))
            subsets = swaps.guess(self.problem, most, self.restarts, self.stop)
            if most == len(self.problem.free):  # Swaps pass over a column of very little use.
                subsets[most] = self.problem.free
            self._adopt(dict(enumerate(subsets)))

    def prove(self, lead: int, enough: FloatArray, advance: Advance = ignore) -> None:
        """Prove the size ``lead``, and each other size or that its loss is at least ``enough``.

        Without ``all_sizes``, the others get a limited effort once the lead is settled.
        """
        self._bound_by_correlation()
        wanted = dict(enumerate(enough.tolist())) | {lead: math.inf}
        wanted = {s: e for s, e in wanted.items() if self.bounds[s] < e and not self.is_proven(s)}
        full = _PER_SECOND * min(self.stop.deadline - time.perf_counter(), 1e6)
        side = full if self.all_sizes else min(_SIDE_WORK, full)
        if self.all_sizes or lead not in wanted or self._is_within_reach(lead, full):
            allowed = dict.fromkeys(wanted, side) | {lead: full}
            if wanted := {s: e for s, e in wanted.items() if self._is_within_reach(s, allowed[s])}:
                self._branch(lead, wanted, advance)
        self.bounds = np.minimum(np.maximum.accumulate(self.bounds[::-1])[::-1], self.losses)

    def prove_up_to(self, lead: int, advance: Advance = ignore) -> None:
        """Prove one size and those below it."""
        self.prove(lead, np.full(lead, np.inf), advance)

    def certificate(self, added: int, seconds: float) -> Certificate:
        """Return what is proven of one size, in the user's units."""
        loss = self.fits[added].loss
        status = Status.OPTIMAL if self.is_proven(added) else Status.BOUNDED
        if status is Status.BOUNDED and self.rounds >= self.stop.max_iter:
            status = Status.STOPPED
        losses = loss, min(float(self.bounds[added]), loss), max(loss, EPSILON)
        return Certificate(status, *losses, max(self.rounds, 1), seconds).scaled(
            self.problem.unit**2 / 2
        )

    @functools.cached_property
    def _root(self) -> Root:
        return Root(self.problem)

    def _bound_by_correlation(self) -> None:
        """A single column is judged by its correlation with the target alone."""
        problem, rounding = self.problem, self.problem.data.rounding
        if len(self.fits) > 1 and not len(problem.keep):
            margin = 2 * (rounding[:-1].max() + rounding[-1] / problem.unit) ** 2
            gain = (problem.target_correlations**2).max() + margin
            self.bounds[1] = max(self.bounds[1], problem.null_loss - gain)

    def _is_within_reach(self, added: int, allowed: float) -> bool:
        """Say whether so many multiplications in the tree could raise one size's bound."""
        count, rows = len(self.problem.free), self.problem.data.rows.n_rows
        if count <= rows:
            return count <= _QUICK_COLUMNS or (count <= _MOST_COLUMNS and allowed > 0)
        if is_invertible(self.problem):
            # No node has a bound until its columns are fewer than the rows.
            return math.comb(count - rows + added - 1, added - 1) * count**2 <= allowed
        work = math.comb(count, min(added, count // 2)) * rows
        return rows * count <= _MOST_WIDE_VALUES and work <= allowed

    def _branch(self, lead: int, enough: dict[int, float], advance: Advance) -> None:
        frontier = Frontier(self.problem, self._root, self.losses, enough, self.stop)
        live, end = frontier.live(), math.inf
        advance(len(self.fits) - 1 - len(live))
        while live and self.rounds < self.stop.max_iter and not self.stop.out_of_time():
            if not (self.all_sizes or lead in live):
                end = min(end, 2 * frontier.work + _SIDE_WORK)
            if frontier.work >= end:
                break
            frontier.search(lead, end - frontier.work)
            before, live = live, frontier.live()
            advance(len(before) - len(live))
            self.rounds += 1
        for size in enough:
            self.bounds[size] = max(self.bounds[size], frontier.bound(size))
        self._adopt(frontier.found)

    def _adopt(self, subsets: dict[int, IndexArray]) -> None:
        """Fit proposed subsets accurately, and keep each that improves on its size."""
        kept = self.problem.base.columns
        proposed = {
            size: np.append(kept, np.setdiff1d(columns, kept)) if len(kept) else np.sort(columns)
            for size, columns in subsets.items()
            if size
        }
        fits = self.problem.fit(list(proposed.values())) if proposed else []
        for size, fit in zip(proposed, fits, strict=True):
            if fit.loss < self.fits[size].loss:
                self.fits[size] = fit
        for size in range(1, len(self.fits)):
            if self.fits[size - 1].loss <= self.fits[size].loss + 1e-28:
                self.fits[size] = self.fits[size - 1]
