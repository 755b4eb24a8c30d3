"""The folds of a cross-validation, from anything that scikit-learn takes as ``cv``."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError


@dataclass(frozen=True)
class Split:
    """The rows of one fold. ``train`` is None if it is all the others, which saves its memory."""

    test: IndexArray
    train: IndexArray | None

    def test_counts(self, n_rows: int) -> IndexArray:
        """Return how often each row is held out."""
        return np.bincount(self.test, minlength=n_rows)

    def train_counts(self, n_rows: int) -> IndexArray:
        """Return how often each row is trained on."""
        if self.train is None:
            return 1 - self.test_counts(n_rows)
        return np.bincount(self.train, minlength=n_rows)


def check_splits(
    cv: Any, X: Any, y: Any, groups: Any, weights: FloatArray, stratified: bool = False
) -> list[Split]:
    """Return the folds that hold out some weight. With groups, a number of folds respects them."""
    from sklearn.model_selection import GroupKFold, check_cv

    n, splits = len(weights), []
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        cv = GroupKFold(5 if cv is None else cv)
    every, splitter = np.arange(n), check_cv(cv, y, classifier=stratified)
    for number, (train, test) in enumerate(_explained(splitter.split(X, y, groups), n)):
        try:
            split = Split(every[np.asarray(test)], every[np.asarray(train)])
        except IndexError as error:
            raise InputError(f"Fold {number} of cv does not index the {n} rows: {error}") from None
        trained = split.train_counts(n)
        if not weights[split.test].any():
            continue
        if not weights @ trained:
            raise InputError(f"Fold {number} of cv has no training row with a positive weight.")
        splits.append(
            Split(split.test, None) if (trained + split.test_counts(n) == 1).all() else split
        )
    if not splits:
        raise InputError("cv holds out no row with a positive weight.")
    return splits


def _explained(folds: Iterable[Any], n_rows: int) -> Iterator[Any]:
    try:
        yield from folds
    except ValueError as error:
        raise InputError(f"cv cannot split the {n_rows} rows into its folds: {error}") from None
