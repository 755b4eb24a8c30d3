"""Find good subsets of every size by swaps within a growing pool of promising columns."""

import numpy as np

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset import tableau
from tightfit.regression.subset.problem import Problem

_LAST_COLUMNS = 128  # So few are taken in without being scored.
_BEYOND = 3  # Coming down from a larger size finds columns that help only together.
_MOST_SCORES = 3_000_000
_SLICE = 100_000_000  # The swaps that are scored on the way to one size, or through them all.


def guess(problem: Problem, most: int, restarts: int, stop: StoppingRule) -> list[IndexArray]:
    """Return a good subset for each number of added columns, from 0 to ``most``."""
    pool = _Pool(problem, most)
    if most:
        pool.widen(0)
        pool.climb(0, most)
    rng = np.random.default_rng(0)
    swept = False
    # Near an exact fit, chance offers ever more swaps that help a little.
    pool.allowed = max(_SLICE, problem.data.rows.whole.n_values * most / 2) * max(restarts / 10, 1)
    while most and pool.work < pool.allowed and not stop.out_of_time():
        before = pool.losses[most]
        if pool.widen(most):
            pool.climb(most, most)
            swept = False
        if pool.losses[most] < before:
            continue
        if swept:
            break
        pool.shake(restarts, rng, stop)
        pool.sweep()
        swept = True
        if pool.losses[most] == before:
            break
    if most and not swept:
        pool.sweep()
    return [pool.columns[members - 1] for members in pool.members[: most + 1]]


class _Pool:
    """Some columns, their Gram matrix, and the best members yet for each number added."""

    state: tableau.Tableau
    size: int

    def __init__(self, problem: Problem, most: int) -> None:
        self.problem, self.most = problem, most
        self.work, self.allowed = 0.0, np.inf
        self.columns, self.outside = problem.base.columns, problem.free
        self.gram = problem.gram(self.columns)
        self.members = [np.arange(1, len(self.columns) + 1)] * (most + _BEYOND + 1)
        self.losses = np.full(len(self.members), np.inf)
        self.crossed: dict[int, FloatArray] = {}
        """The products of some members with every column."""
        self._load(0)
        self.kept = self.members[0] = self.state.members[: self.size].copy()

    def widen(self, added: int) -> bool:
        """Take in the columns that do most for one subset, and say whether any were left."""
        if not len(self.outside):
            return False
        chosen, count = np.arange(len(self.outside)), 48 + 2 * self.most
        if len(self.columns) > 1.5 * count:
            count //= 2
        if len(self.outside) > max(_LAST_COLUMNS, count) and not self.problem.data.has_gram:
            gains = self._gains(added)[self.outside]
            chosen = np.sort(np.argpartition(gains, -count)[-count:])
        self.columns = np.append(self.columns, self.outside[chosen])
        self.outside = np.delete(self.outside, chosen)
        self.gram = self.problem.gram(self.columns, self.gram)
        return True

    def climb(self, start: int, added: int) -> None:
        """Go from the best subset of one size to another, directly and by way of a larger one."""
        self._load(start)
        for step in (added, added + _BEYOND, added):
            self._settle(step)

    def sweep(self) -> None:
        """Go down through every size from the largest, and up through them from the smallest."""
        self._load(self.most)
        for added in range(self.most - 1, 0, -1):
            self._settle(added, _SLICE // self.most)
        self._load(0)
        for added in range(1, self.most + 1):
            self._settle(added, _SLICE // self.most)

    def shake(self, restarts: int, rng: np.random.Generator, stop: StoppingRule) -> None:
        """Force a few random members out of the largest subset, refill it, and swap again."""
        self._load(self.most)
        fixed, barred = len(self.kept), np.zeros(len(self.gram), bool)
        best, size = tableau.copied(self.state), self.size
        for _ in range(restarts):
            if size < fixed + 2 or self.work > self.allowed or stop.out_of_time():
                return
            for share in rng.random(min(int(rng.integers(2, 5 + self.most // 4)), size - fixed)):
                place = fixed + int(share * (self.size - fixed))
                barred[self.state.members[place]] = True
                self.size = tableau.drop(self.state, self.size, place)
            self._move(self.most, barred, _SLICE)
            barred[:] = False
            if self._settle(self.most):
                best, size = tableau.copied(self.state), self.size
            else:
                self.state, self.size = tableau.copied(best), size

    def _gains(self, added: int) -> FloatArray:
        """Score every column of the data as an entrant to one subset."""
        problem, data = self.problem, self.problem.data
        self._load(added)
        size, state = self.size, self.state
        columns, coef = self.columns[state.members[:size] - 1], state.slopes[:size, 0]
        if not size:
            return problem.target_correlations**2
        if size * data.n_columns > max(_MOST_SCORES, data.rows.whole.n_values / 16):
            return problem.correlations(columns, np.append(1.0, -coef)[None])[0] ** 2
        members = columns.tolist()
        if new := [column for column in members if column not in self.crossed]:
            rows = problem.correlations(np.array(new), np.eye(len(new) + 1)[1:])
            self.crossed.update(zip(new, rows, strict=True))
        # As in the pool, variable 0 is the target.
        crossed = np.empty((size, data.n_columns + 1))
        crossed[:, 0] = problem.target_correlations[columns]
        for row, column in zip(crossed, members, strict=True):
            row[1:] = self.crossed[column]
        self.crossed = dict(zip(members, crossed[:, 1:], strict=True))
        slopes = state.inverse[:size, :size] @ crossed
        squares = 1 - np.einsum("ij,ij->j", slopes, crossed)
        products = np.append(1.0, problem.target_correlations) - coef @ crossed
        whole = tableau.Tableau(state.members, state.inverse, slopes, squares, products)
        return tableau.entry_gains(whole, size, len(self.kept))[1:]

    def _load(self, added: int) -> None:
        room = len(self.problem.base.columns) + len(self.members)
        self.state, self.size = tableau.empty(self.gram, room), 0
        for member in self.members[added].tolist():
            self.size = tableau.add(self.gram, self.state, self.size, member)

    def _move(self, added: int, barred: BoolArray, scores: int) -> None:
        fixed, before = len(self.kept), self.size
        each = (fixed + added) * len(self.gram)
        limits = fixed, fixed + added, barred, min(10 * added, 1 + scores // each)
        self.size, swaps = tableau.settle(self.gram, self.state, before, *limits)
        self.work += each * (1 + 2 * swaps + abs(self.size - before))

    def _settle(self, added: int, scores: int = _SLICE) -> bool:
        """Move to a size, and record the subset if it is the best yet."""
        self._move(added, np.zeros(len(self.gram), bool), scores)
        loss = self.state.squares[0]
        if better := loss + 1e-9 * abs(loss) + 1e-14 < self.losses[added]:
            self.losses[added], self.members[added] = loss, self.state.members[: self.size].copy()
        return bool(better)
