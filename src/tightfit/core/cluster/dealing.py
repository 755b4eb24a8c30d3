"""Deal partitioned rows into folds, by a rule that each worker applies to its own rows."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from tightfit.core import checks
from tightfit.core.arrays import AnyArray, IndexArray
from tightfit.core.cluster.classes import Census, codes_of, flat
from tightfit.core.cluster.partitions import Piece
from tightfit.core.errors import InputError
from tightfit.core.matrix.partitioned import PartitionedRows
from tightfit.core.seeds import check_seed

_MOST_FOLDS = 100


@dataclass(frozen=True, eq=False)
class Deal:
    """A row's fold follows from its group, or from its rank among the rows of its stratum.

    ``ends`` holds, for each stratum, the rank at which each fold ends. A piece's note is its
    number and the rank of its first row in each stratum.
    """

    count: int
    seed: int | None
    labels: AnyArray | None
    ends: IndexArray

    def __call__(self, piece: Piece) -> IndexArray:
        if (groups := piece.values["groups"]) is not None:
            groups = flat(groups)
            if groups.dtype.kind in "fiub":  # A gap makes one partition's whole numbers floats.
                groups = groups + np.float64(0)
            return (pd.util.hash_array(groups) % self.count).astype(np.intp)
        (number, firsts), size = piece.note, piece.values["X"].shape[0]
        codes = np.zeros(size) if self.labels is None else codes_of(piece.values["y"], self.labels)
        random, folds = np.random.default_rng([self.seed or 0, number]), np.empty(size, np.intp)
        for stratum, first in enumerate(firsts):
            rows = np.flatnonzero(codes == stratum)
            ranks = first + np.arange(len(rows))
            if self.seed is None:
                folds[rows] = np.searchsorted(self.ends[stratum], ranks, side="right")
            else:
                folds[rows] = random.permutation(ranks % self.count)
        return folds


def deal(
    rows: PartitionedRows, cv: Any, groups: Any, census: Census | None, products: bool
) -> list[PartitionedRows]:
    """Return the held-out rows of each fold, all measured in one pass.

    Without a shuffle or groups, the folds are those that scikit-learn gives in memory.
    """
    count, seed, stratified = _check_cv(cv, groups is not None, census is not None)
    counts, labels, order = np.array(rows.lengths)[:, None], None, np.zeros(1, np.intp)
    if stratified and census is not None:
        counts, labels, order = census.counts, census.labels, census.arrival
    sizes = counts.sum(axis=0)
    if sizes.sum() < count:
        raise InputError(f"cv asks for {count} folds, but X has only {sizes.sum()} rows.")
    # The strata stand in one line, whose places go to the folds in turn. That sets their shares.
    before = np.array([sizes[order < rank].sum() for rank in order])[:, None] - np.arange(count)
    shares = -((-before - sizes[:, None]) // count) + -before // count
    notes = list(enumerate(counts.cumsum(axis=0) - counts))
    folds = rows.dealt(Deal(count, seed, labels, shares.cumsum(axis=1)), notes, groups, products)
    if len(folds) < 2:
        raise InputError("Fewer than 2 folds hold a row with weight. Use more groups, or shuffle.")
    return folds


def _check_cv(cv: Any, has_groups: bool, has_classes: bool) -> tuple[int, int | None, bool]:
    """Return the number of folds, any seed that shuffles, and whether classes are strata."""
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    seed, stratified = None, has_classes
    if cv is None or isinstance(cv, Integral):
        count = checks.check_integer("cv", 5 if cv is None else cv, 2)
    elif type(cv) in ((GroupKFold,) if has_groups else (KFold, StratifiedKFold)):
        count, stratified = cv.n_splits, type(cv) is StratifiedKFold
        if stratified and not has_classes:
            raise InputError("StratifiedKFold needs classes, but this fit has none.")
        if cv.shuffle:
            seed = int(check_seed(cv.random_state).integers(2**31))
    else:
        raise InputError(
            "For partitioned rows, cv must be a number, KFold or StratifiedKFold; or with groups, "
            f"a number or GroupKFold. It is a {type(cv).__name__}."
        )
    if count > _MOST_FOLDS:
        raise InputError(f"Partitioned rows take at most {_MOST_FOLDS} folds, not {count}.")
    return count, seed, stratified
