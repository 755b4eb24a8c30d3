"""The folds of partitioned rows, and the held-out scores that are sums over them."""

from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.cluster.dealing import deal
from tightfit.core.cluster.lazy import explained
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import starting_shift, sums_about
from tightfit.core.matrix.partitioned import PartitionedRows
from tightfit.regression.folds import Fold, Folds
from tightfit.regression.path import Path
from tightfit.regression.sample import Sample
from tightfit.regression.search import Scorer
from tightfit.regression.setting import Setting


class PartitionedFolds(Folds):
    """One pass measures every fold. The sums of the others add up to a fold's training sums."""

    def __init__(self, sample: Sample, setting: Setting, cv: Any, groups: Any) -> None:
        assert isinstance(sample.rows, PartitionedRows)
        self.sample, self.setting = sample, setting
        gram = setting.wants_gram(sample.rows, 1)
        self.splits: list[Any] = deal(sample.rows, cv, groups, sample.census, gram)
        self.whole = sample.matrix(setting, 1)

    def fold(self, index: int) -> Fold:
        test, whole, form = self.splits[index], self.whole, self.setting.form
        train = test.others()
        if form.responses is not None:
            means = train.totals()[0] / train.weight
            if not means.all() or (form.has_classes and means.max() > 1 - 1e-15):
                raise InputError(
                    f"Fold {index} holds every row of a class, or every count above zero, so the "
                    "others have no fit. Shuffle the folds, or give the penalty."
                )
        sums = sums_about(test, whole.shift, True) if whole.has_gram else None
        return Fold(self.setting.matrix(train, 1), test, whole.shift, sums)


def summed_scorer(scoring: Any, sample: Sample) -> Scorer:
    """Return minus the score of each step, if the workers can sum it."""
    offered: dict[str, Scorer] = {"r2": _unexplained, "neg_mean_squared_error": Fold.errors}
    if sample.classes is not None:
        offered = {"accuracy": lambda fold, path: -_accuracy(fold, path, sample.class_factors)}
        if sample.class_factors is None:
            offered["neg_log_loss"] = lambda fold, path: fold.errors(path) / 2
    if not (isinstance(scoring, str) and scoring in offered):
        names = " or ".join(map(repr, offered))
        raise InputError(f"For these partitioned rows, scoring must be {names}, not {scoring!r}.")
    return offered[scoring]


def _unexplained(fold: Fold, path: Path) -> FloatArray:
    sums = sums_about(fold.test, starting_shift(fold.test, True), False)
    variances = sums.second / sums.weight - (sums.first / sums.weight) ** 2
    return -explained(fold.squared_errors(path), variances[fold.test.n_columns :, None])


def _accuracy(fold: Fold, path: Path, factors: FloatArray | None) -> FloatArray:
    columns, shift = path.columns, fold.shift[: fold.test.n_columns]
    coefs = path.values.reshape(len(path.alphas), fold.test.n_targets, len(columns))
    levels = path.intercepts.reshape(coefs.shape[:2]) + coefs @ shift[columns]

    def codes(table: FloatArray) -> Any:
        return (table[0] > 0).astype(np.intp) if len(table) == 1 else table.argmax(axis=0)

    def of_block(block: Block) -> FloatArray:
        actual = codes(block.targets.T)
        weights = block.weights if factors is None else block.weights / factors[actual]
        steps = zip(coefs, levels, strict=True)
        scores = (block.apply(columns, shift, coef) + level[:, None] for coef, level in steps)
        return np.array([*(weights @ (codes(each) == actual) for each in scores), weights.sum()])

    sums = fold.test.sum(of_block)
    return sums[:-1] / sums[-1]
