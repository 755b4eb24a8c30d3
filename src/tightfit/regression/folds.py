"""Each fold's training matrix and held-out error. A fold is a set of weights, not a copy."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.lanes import padded
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import Moments, measure, starting_shift, sums_about
from tightfit.core.matrix.rows import Rows
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.splits import Split
from tightfit.regression.path import Path
from tightfit.regression.sample import Sample
from tightfit.regression.setting import Setting, mean_losses

Refill = Callable[[IndexArray], Any]


@dataclass(frozen=True)
class Fold:
    """A training matrix, and the held-out rows with a shift for them and maybe their sums."""

    train: DataMatrix
    test: Rows
    shift: FloatArray
    sums: Moments | None

    def errors(self, path: Path) -> FloatArray:
        """Return the held-out mean deviance of each step, averaged over any targets."""
        if path.setting.form.responses is not None:
            centered = self.train.centered
            data = DataMatrix(self.test, centered, measure(self.test, centered, products=False))
            return 2 * mean_losses(path.setting, data, path.columns, path.values, path.intercepts)
        return self.squared_errors(path).mean(axis=0)

    def squared_errors(self, path: Path) -> FloatArray:
        """Return the held-out mean squared errors, as targets x steps."""
        coefs = path.values.reshape(len(path.alphas), self.test.n_targets, len(path.columns))
        return np.array([self._errors(t, path.columns, coefs[:, t]) for t in range(coefs.shape[1])])

    def _errors(self, target: int, columns: IndexArray, coefs: FloatArray) -> FloatArray:
        p, sums = self.test.n_columns, self.sums
        intercepts = self.train.intercepts(target, columns, coefs, about=self.shift)
        if sums is not None and sums.products is not None:
            used, v = np.append(columns, p + target), np.column_stack([coefs, -np.ones(len(coefs))])
            squares = ((v @ sums.products[np.ix_(used, used)]) * v).sum(axis=1)
            squares += 2 * intercepts * (v @ sums.first[used])
            return np.maximum(squares / sums.weight + intercepts**2, 0.0)

        def of_block(block: Block, steps: slice) -> FloatArray:
            kept, count = block.kept, len(coefs[steps])
            fitted = block.times(columns, self.shift[:p], padded(coefs[steps].T))[kept, :count]
            actual = block.targets[kept, target] - self.shift[p + target]
            return block.weights[kept] @ (actual[:, None] - fitted - intercepts[steps]) ** 2

        batches = [slice(first, first + 16) for first in range(0, len(coefs), 16)]
        squares = [self.test.sum(functools.partial(of_block, steps=steps)) for steps in batches]
        return np.concatenate(squares) / self.test.weight


class Folds:
    """The matrix of all rows, and each fold's on request.

    On tall data a fold's training sums are the total less its held-out sums, so that one pass
    serves every fold.
    """

    def __init__(
        self,
        sample: Sample,
        setting: Setting,
        splits: list[Split],
        steps: int,
        refill: Refill | None,
    ) -> None:
        self._steps, self._refill = steps // (len(splits) + 1), refill
        if setting.form.responses is not None:
            splits = _with_every_outcome(sample, setting.form.has_classes, splits)
        self.sample, self.setting, self.splits = sample, setting, splits
        self._held: list[Moments] = []
        rows, total = sample.rows, None
        fits = len(splits) * rows.n_columns**2 <= rows.n_values / 4
        if refill is None and fits and setting.wants_gram(rows, steps) and self._is_partition():
            shift = starting_shift(rows, setting.fit_intercept)
            self._held = threads.run(lambda s: sums_about(self._test(rows, s), shift, True), splits)
            total = functools.reduce(operator.add, self._held)
        self.whole = sample.matrix(setting, steps, total)
        if self.whole.moments is not total:  # The shift had to be corrected.
            self._held = []

    def _is_partition(self) -> bool:
        n = len(self.sample.weights)
        held = np.concatenate([split.test for split in self.splits])
        return len(held) == n and bool(np.bincount(held, minlength=n).all())

    @staticmethod
    def _test(rows: Rows, split: Split) -> Rows:
        return rows.reweighted(rows.whole.weights * split.test_counts(len(rows.whole.weights)))

    def fold(self, index: int) -> Fold:
        """Return one fold."""
        split, rows, whole = self.splits[index], self.sample.rows, self.whole
        counts, shift = split.train_counts(len(rows.whole.weights)), whole.shift
        if self._refill is not None:
            rows = self._refilled(self._refill, counts.nonzero()[0])
            shift = starting_shift(rows, whole.centered)
        train, test = rows.reweighted(rows.whole.weights * counts), self._test(rows, split)
        sums = None
        if self._refill is None and whole.has_gram:
            sums = self._held[index] if self._held else sums_about(test, shift, products=True)
            if split.train is None:
                rest = whole.moments - sums
                if rest.weight > 1e-3 * whole.weight and not rest.cancelled(whole.centered).any():
                    return Fold(DataMatrix(train, whole.centered, rest), test, shift, sums)
        return Fold(self.setting.matrix(train, self._steps), test, shift, sums)

    def _refilled(self, refill: Refill, train: IndexArray) -> Rows:
        sample, X = self.sample, checks.check_matrix(refill(train))
        if X.shape != sample.X.shape:
            raise InputError(f"refill returned shape {X.shape}, but X has {sample.X.shape}.")
        checks.check_finite("What refill returned", X, sample.rows.names)
        whole = sample.rows.whole
        return Rows.of(X, whole.targets, sample.weights, sample.rows.names, whole.offsets)


def _with_every_outcome(sample: Sample, has_classes: bool, splits: list[Split]) -> list[Split]:
    """Keep a class's rows, or the counts above zero, in training if a fold would have none.

    No fit exists without them, since an intercept would run away.
    """
    targets, weights = sample.rows.whole.targets, sample.weights
    shows = targets > 0
    if has_classes and sample.flat:
        shows = np.column_stack([shows, targets < 1])
    shows &= (weights > 0)[:, None]
    kept = []
    for split in splits:
        trained = split.train_counts(len(weights))
        if (lacking := ~shows[trained > 0].any(axis=0)).any():
            needed = np.asarray(shows[:, lacking].any(axis=1))
            train = np.repeat(np.arange(len(weights)), trained + needed)
            split = Split(split.test[~needed[split.test]], train)
        kept += [split] * bool(weights[split.test].any())
    if not kept:
        raise InputError("No fold can hold out a row without losing a class. Give the penalty.")
    return kept
