"""Find good subsets of every size by swaps within a growing pool of promising columns."""

from collections.abc import Sequence

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset import tableau, walks
from tightfit.regression.subset.problem import Problem

_LAST_COLUMNS = 128  # So few are taken in without being scored.
_BEYOND = 3  # Coming down from a larger size finds columns that help only together.
_MOST_SCORES = 3_000_000
_SLICE = 250_000_000  # The multiplications for the swaps at one size, or through them all.
_LEAST_ROUNDS = 3  # Fewer would miss columns that the first, by correlation alone, passes over.
_ROUND_WORK = 500_000  # What Python spends on widening the pool, in multiplications.


def guess(
    problem: Problem, subsets: IndexArray, restarts: int, allowed: float, stop: StoppingRule
) -> None:
    """Fill in a good subset for each size. Past ``allowed`` multiplications, only finish."""
    most = len(subsets) - 1
    pool = _Pool(problem, most, allowed)
    pool.widen(0)
    pool.climb(0)
    rounds, swept = 0, False
    while (pool.work < allowed or rounds < _LEAST_ROUNDS) and not stop.out_of_time():
        before, rounds = pool.losses[most], rounds + 1
        if pool.widen(most):
            pool.climb(most)
            swept = False
        if pool.losses[most] < before:
            continue
        if swept:
            break
        pool.shake(restarts, stop)
        pool.sweep()
        swept = True
        if pool.losses[most] == before:
            break
    if not swept:
        pool.sweep()
    fixed = pool.walker.tally[walks.FIXED]
    subsets[:, -most:] = pool.columns[pool.walker.members[: most + 1, fixed : fixed + most]]


class _Pool:
    """Some columns after -1 for the target, their products, and the best members of each size."""

    def __init__(self, problem: Problem, most: int, allowed: float) -> None:
        self.problem, self.most, self.allowed = problem, most, allowed
        kept, sizes = problem.kept, most + _BEYOND + 1
        members = np.zeros((sizes, len(kept) + sizes), np.intp)
        self.losses = np.full(sizes, np.inf)
        self.walker = walks.Walker(members, self.losses, np.zeros(5, np.intp))
        self.crossed: dict[int, FloatArray] = {}
        """The products of some members with every column."""
        if problem.copy is None:
            self.columns, self.outside = np.append(-1, kept), problem.free
            self._take_gram(problem.gram(kept))
        else:
            Z, _, scales = problem.copy
            self.columns, self.outside = np.arange(-1, len(scales) - 1), kept[:0]
            gram, known = np.empty((len(scales),) * 2), np.zeros(len(scales), bool)
            self._take(tableau.Products(gram, np.sign(scales), known, Z))
        if len(kept):  # The Gram matrix may find one of them dependent.
            members[:, : len(kept)] = self.columns.searchsorted(kept)
            self._walk(0)
            self.walker.tally[walks.FIXED] = fixed = self.walker.tally[walks.SIZE]
            members[:, :fixed], members[:, fixed:] = self.state.members[:fixed], 0

    @property
    def work(self) -> int:
        """The multiplications so far."""
        return int(self.walker.tally[walks.WORK])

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
        self._take_gram(self.problem.gram(self.columns[1:], self.products.gram))
        return True

    def climb(self, start: int) -> None:
        """Go from the best subset of one size to the largest, directly and by way of a larger."""
        # Near an exact fit, chance offers ever more swaps that help a little.
        swap = 5 * self.most * len(self.columns)
        allowed = max((self.allowed - self.work) / 8, swap * (4 + self.most / 8))
        self._walk(start, [self.most, self.most + _BEYOND, self.most], allowed)

    def sweep(self) -> None:
        """Go down through every size from the largest, and up through them from the smallest."""
        allowed = min(self.allowed - self.work, 2 * _SLICE) / (2 * self.most)
        count = _SLICE // (self.most * len(self.columns)) + 1
        for top in range(self.most, 1, -count):
            self._walk(top, range(top - 1, max(top - count - 1, 0), -1), allowed)
        for low in range(0, self.most, count):
            self._walk(low, range(low + 1, min(low + count, self.most) + 1), allowed)

    def shake(self, restarts: int, stop: StoppingRule) -> None:
        """Force a few random members out of the largest subset, refill it, and swap again."""
        tally = self.walker.tally
        tally[walks.SHAKES] = restarts
        while tally[walks.SHAKES] and self.work + 1 < self.allowed and not stop.out_of_time():
            self._walk(self.most, (), self.allowed - self.work)
        tally[walks.SHAKES] = 0

    def _gains(self, added: int) -> FloatArray:
        """Score every column of the data as an entrant to one subset."""
        problem, (n, p), tally = self.problem, self.problem.sample.X.shape, self.walker.tally
        self._walk(added)
        size, state, values = int(tally[walks.SIZE]), self.state, problem.n_values
        columns, coef = self.columns[state.members[:size]], state.slopes[:size, 0]
        if not size:
            return problem.target_correlations**2
        tally[walks.WORK] += _ROUND_WORK + 2 * values + n * len(self.columns) * (12 + size // 2)
        if size * p > max(_MOST_SCORES, values / 16) or size * values > self.allowed / 2:
            return problem.correlations(columns, np.append(1.0, -coef)[None])[0] ** 2
        members = columns.tolist()
        if new := [column for column in members if column not in self.crossed]:
            rows = problem.correlations(np.array(new), np.eye(len(new) + 1)[1:])
            self.crossed.update(zip(new, rows, strict=True))
        tally[walks.WORK] += len(new) * values // 3 + (20 + size // 3) * size * p
        # As in the pool, variable 0 is the target.
        crossed = np.empty((size, p + 1))
        crossed[:, 0] = problem.target_correlations[columns]
        for row, column in zip(crossed, members, strict=True):
            row[1:] = self.crossed[column]
        self.crossed = dict(zip(members, crossed[:, 1:], strict=True))
        slopes = state.inverse[:size, :size] @ crossed
        squares = 1 - np.einsum("ij,ij->j", slopes, crossed)
        products = np.append(1.0, problem.target_correlations) - coef @ crossed
        whole = tableau.Tableau(state.members, state.inverse, slopes, squares, products)
        gains = np.full(p + 1, -1.0)
        tableau.entry_gains(whole, size, int(tally[walks.FIXED]), gains)
        return gains[1:]

    def _take_gram(self, gram: FloatArray) -> None:
        known = np.ones(len(gram), bool)
        self._take(tableau.Products(gram, gram.diagonal().copy(), known, gram[:0]))

    def _take(self, products: tableau.Products) -> None:
        self.products, self.barred = products, np.zeros(len(products.gram), bool)
        self.state = tableau.empty(len(products.gram), self.walker.members.shape[1])
        self.walker.tally[walks.SIZE] = -1

    def _walk(self, start: int, steps: Sequence[int] = (), allowed: float = 0) -> None:
        state = self.products, self.state, self.walker, self.barred
        walks.walk(*state, start, np.array(steps, np.intp), int(min(allowed, _SLICE)))
