"""Guess the best subset of each size, then prove as much as is within reach."""

import functools
import math
import time

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.certificate import Certificate, Status
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset import fits, narrow, swaps
from tightfit.regression.subset.copying import NARROW
from tightfit.regression.subset.fits import Fits
from tightfit.regression.subset.frontier import Frontier
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.root import Root, is_invertible

FEW_COLUMNS = 40  # The tree finds the best of these sooner than restarts do.
_MOST_COLUMNS = 2000  # For the triangle of all columns, which gives any bound above zero.
_MOST_WIDE_VALUES = 2_000_000
_QUICK_COLUMNS = 500  # Up to here that triangle is made even when time is up.
_PER_SECOND = 5e9  # What enumeration gets through, roughly.
_SIDE_WORK = 1e10  # About a second on one core.
_RESTARTS = 10
_THOROUGH_WORK = 2.5e8
_SWAP_WORK = 50  # For each value of X, where no proof follows and no restarts were asked for.


class Solver:
    """The best fit yet, and a bound, for each number of columns added to those that are kept."""

    fits: Fits
    bounds: FloatArray

    def __init__(
        self, problem: Problem, stop: StoppingRule, restarts: int | None, all_sizes: bool = False
    ) -> None:
        self.problem, self.stop, self.all_sizes = problem, stop, all_sizes
        self.restarts, self.rounds, self.most = restarts, 0, -1
        self.is_finished = False

    @property
    def losses(self) -> FloatArray:
        """The loss of each best fit."""
        return self.fits.losses

    def is_proven(self, added: int) -> bool:
        """Say whether one size is within ``tol`` of its bound."""
        loss = self.fits.losses.item(added)
        return loss - self.bounds.item(added) <= self.problem.margin(loss)

    def guess(self, most: int, every_size: bool = False) -> None:
        """Find good fits that add up to ``most`` columns, or as many as can be of use.

        The effort goes into the largest size, unless ``every_size`` is a candidate.
        """
        problem, free, known = self.problem, self.problem.free, self.most + 1
        if (most := min(most, len(free), problem.sample.n_rows)) < known:
            return
        bounds, self.most = np.zeros(most + 1), most
        if known:
            bounds[:known] = self.bounds
        self.fits = fits.with_room(self.fits if known else None, most + 1, len(problem.kept) + most)
        subsets, factor, proven = self._kept_alone(), None, None
        if most and len(free) <= NARROW:
            factor = problem.factor(np.concatenate([problem.kept, free]))
            proven = narrow.search(problem, factor, subsets)
        if most and proven is None:
            swaps.guess(problem, subsets, *self._effort(every_size), self.stop)
        if most and most == len(free):  # A search passes over a column of very little use.
            subsets[most, -most:] = free
        fits.improve(self.fits, subsets, factor or problem.factor(subsets), problem.noise)
        self.bounds = bounds if proven is None else np.minimum(proven, self.losses)
        self.bounds[0] = self.losses[0]
        self.is_finished = proven is not None and all(map(self.is_proven, range(most + 1)))

    def prove(self, lead: int, enough: list[float], advance: Advance = ignore) -> None:
        """Prove the size ``lead``, and each other size or that its loss is at least ``enough``.

        Without ``all_sizes``, the others get a limited effort once the lead is settled.
        """
        if self.is_finished:
            advance(self.most)
            return
        if self.most and not len(self.problem.keep):
            self.bounds[1] = max(self.bounds[1], self.problem.null_loss - self.problem.most_gain())
        wanted = dict(enumerate(enough)) | {lead: math.inf}
        wanted = {s: e for s, e in wanted.items() if self.bounds[s] < e and not self.is_proven(s)}
        full = self._time_left()
        side = full if self.all_sizes else min(_SIDE_WORK, full)
        if self.all_sizes or lead not in wanted or self._is_within_reach(lead, full):
            allowed = dict.fromkeys(wanted, side) | {lead: full}
            if wanted := {s: e for s, e in wanted.items() if self._is_within_reach(s, allowed[s])}:
                self._branch(lead, wanted, advance)
        self.bounds = np.minimum(np.maximum.accumulate(self.bounds[::-1])[::-1], self.losses)

    def prove_up_to(self, lead: int, advance: Advance = ignore) -> None:
        """Prove one size and those below it."""
        self.prove(lead, [math.inf] * lead, advance)

    def certificate(self, added: int, seconds: float) -> Certificate:
        """Return what is proven of one size, in the user's units."""
        loss, unit = self.fits.losses.item(added), self.problem.unit**2 / 2
        status = Status.OPTIMAL
        if not (self.is_finished or self.is_proven(added)):
            status = Status.STOPPED if self.rounds >= self.stop.max_iter else Status.BOUNDED
        bound, size = min(self.bounds.item(added), loss), max(loss, EPSILON)
        return Certificate(
            status, loss * unit, bound * unit, size * unit, self.rounds or 1, seconds
        )

    @functools.cached_property
    def _root(self) -> Root:
        return Root(self.problem)

    def _effort(self, every_size: bool) -> tuple[int, float]:
        """Return the restarts and the multiplications for swaps."""
        values, restarts = self.problem.n_values, self.restarts
        if restarts is None and not self._is_within_reach(self.most, self._time_left()):
            return (0, 4 * _SWAP_WORK * values) if every_size else (_RESTARTS, _SWAP_WORK * values)
        restarts = _RESTARTS if restarts is None else restarts
        work = max(_THOROUGH_WORK, values * self.most * 2) * max(restarts / _RESTARTS, 1)
        return restarts if len(self.problem.free) > FEW_COLUMNS else 0, work

    def _time_left(self) -> float:
        """Return the multiplications that the time limit has room for."""
        return _PER_SECOND * min(self.stop.deadline - time.perf_counter(), 1e6)

    def _is_within_reach(self, added: int, allowed: float) -> bool:
        """Say whether so many multiplications in the tree could raise one size's bound."""
        count, rows = len(self.problem.free), self.problem.sample.n_rows
        if count <= rows:
            return count <= _QUICK_COLUMNS or (count <= _MOST_COLUMNS and allowed > 0)
        if is_invertible(self.problem):
            # No node has a bound until its columns are fewer than the rows.
            return math.comb(count - rows + added - 1, added - 1) * count**2 <= allowed
        work = math.comb(count, min(added, count // 2)) * rows
        return rows * count <= _MOST_WIDE_VALUES and work <= allowed

    def _branch(self, lead: int, enough: dict[int, float], advance: Advance) -> None:
        frontier = Frontier(self.problem, self._root, self.losses.copy(), enough, self.stop)
        live, end = frontier.live(), math.inf
        advance(self.most - len(live))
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
        if frontier.found:
            problem, subsets = self.problem, self._kept_alone()
            for size, columns in frontier.found.items():
                subsets[size, len(problem.kept) :][: len(columns)] = columns
            fits.improve(self.fits, subsets, problem.factor(subsets), problem.noise)

    def _kept_alone(self) -> IndexArray:
        """Return a table of subsets in which no size has added anything yet."""
        subsets = np.empty_like(self.fits.columns)
        subsets.fill(-1)
        subsets[:, : len(self.problem.kept)] = self.problem.kept
        return subsets
