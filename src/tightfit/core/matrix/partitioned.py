"""Rows in the partitions of a Dask array or frame, which never come to this process."""

import copy
import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.cluster.partitions import Partitions, Piece, width_of
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import Moments, NotFiniteError, measure
from tightfit.core.matrix.rows import Part, Rows, block_of

NO_WEIGHT = "X has no row with a positive weight."
_WIDEST_WEIGHT = 1e50

# Turns a partition's inputs and checked weights into its targets, weights and offsets.
Reader = Callable[[dict[str, Any], FloatArray], tuple[FloatArray, FloatArray, FloatArray | None]]


class Sums(dict[Any, Any]):
    """Values that add up key by key."""

    def __add__(self, other: Self) -> "Sums":
        return Sums(self | other | {key: self[key] + other[key] for key in self if key in other})


@dataclass(frozen=True)
class _Survey:
    """What one pass learns of some rows, so that no later pass has to ask."""

    moments: Moments
    shiftable: Any
    lightest: float
    sums: Sums

    @classmethod
    def of(cls, rows: Rows, products: bool) -> Self:
        targets, offsets = rows.totals()
        plain = rows.whole.weights.min() == rows.whole.weights.max() == 1
        lightest, odd = (1.0, np.zeros(2, int)) if plain else (rows.lightest(), rows.odd_weights())
        sums = Sums(rows=rows.n_rows, values=rows.n_values, odd=odd)
        sums.update(targets=targets, offsets=offsets)
        moments = measure(rows, True, products)
        return cls(moments, ~np.isnan(rows.typical_values()), lightest, sums)

    def __add__(self, other: Self) -> "_Survey":
        # Each part was summed about its own centre. The heavier one's is also near the joint mean.
        shiftable, parts = self.shiftable & other.shiftable, (self.moments, other.moments)
        shift = max(parts, key=lambda each: each.weight).shift * shiftable
        moments, lightest = parts[0].about(shift) + parts[1].about(shift), other.lightest
        return _Survey(moments, shiftable, min(self.lightest, lightest), self.sums + other.sums)


def _no_targets(values: dict[str, Any], weights: FloatArray) -> tuple[FloatArray, FloatArray, None]:
    return np.empty((len(weights), 0)), weights, None


class PartitionedRows(Rows):
    """A pass runs on the workers. Each makes its partition ``Rows`` in memory, and sums those."""

    is_partitioned = True
    stays_home = ("partitions", "_notes", "_survey", "_lengths", "_folds")

    def __init__(self, partitions: Partitions, read: Reader = _no_targets, n_targets: int = 0):
        X = partitions.inputs["X"]
        self.partitions, self._read = partitions, read
        self.unit, self.n_columns, self.n_targets = 1.0, width_of(X), n_targets
        self.names, self.is_sparse = checks.column_names(X), sparse.issparse(X._meta)
        self.is_streamed, self._offsets = partitions.is_streamed, False
        self._survey: _Survey | None = None
        self._lengths: list[int] = []
        self._deal: Any = None
        self._notes: Sequence[Any] | None = None
        self._chosen: list[int] = []
        self._folds: dict[int, _Survey] = {}

    @property
    def whole(self) -> Block:  # type: ignore[override]
        raise InputError(
            "This option needs all rows in one place, so it does not work on a Dask array or "
            "frame. Leave it out, or fit a sample that is in memory."
        )

    def sum(self, function: Callable[[Block], Part]) -> Part:
        return self.sum_partitions(lambda whole: self._as_rows(whole).sum(function))

    def sum_partitions(self, function: Callable[[Block], Part]) -> Part:
        """Add up ``function`` of each partition as one block."""

        def of_piece(piece: Piece) -> Part | None:
            return None if (whole := self._block(piece)) is None else function(whole)

        return self.partitions.sum(of_piece, self._notes)

    def _as_rows(self, whole: Block) -> Rows:
        return Rows(whole, self.n_columns, self.names)

    def _block(self, piece: Piece) -> Block | None:
        """Return a partition's rows, or None if none has weight. Folds share one reading."""
        if self._read not in piece.shared:
            piece.shared[self._read] = self._checked(piece.values)
        if (whole := piece.shared[self._read]) is None or self._deal is None:
            return whole
        if self._deal not in piece.shared:
            piece.shared[self._deal] = self._deal(piece)
        chosen = np.bincount(self._chosen, minlength=self._deal.count) > 0
        weights = whole.weights * chosen[piece.shared[self._deal]]
        return whole.reweighted(weights) if weights.any() else None

    def _checked(self, values: dict[str, Any]) -> Block | None:
        if not (weights := weights_of(values, values["X"].shape[0])).any():
            return None
        X = checks.check_matrix(values["X"])
        if X.shape[1] != self.n_columns:
            raise InputError(f"X has {X.shape[1]} columns, but should have {self.n_columns}.")
        targets, weights, offsets = self._read(values, weights)
        return block_of(X, targets, weights, offsets) if weights.any() else None

    def _surveyed(self, piece: Piece, products: bool, deal: Any = None) -> Sums:
        """Measure a partition, or each fold's part of it, and find values that are not finite."""
        found, X = Sums(lengths=[piece.values["X"].shape[0]]), piece.values["X"]
        if (whole := self._block(piece)) is None:
            return found
        rows = self._as_rows(whole)
        found["offsets"] = rows.has_offsets
        try:
            if rows.n_rows < X.shape[0]:  # The sums may skip these rows.
                checks.check_finite("X", checks.check_matrix(X), self.names)
            if deal is None:
                return found + Sums(all=_Survey.of(rows, products))
            folds = deal(piece)
            for fold in np.unique(folds[rows.whole.kept]).tolist():
                held = rows.reweighted(rows.whole.weights * (folds == fold))
                found[fold] = _Survey.of(held, products)
        except NotFiniteError:
            checks.check_finite("X", checks.check_matrix(X), self.names)
            raise
        return found

    def _known(self, products: bool = False) -> _Survey:
        """Return the survey, after a pass if there is none yet or it lacks the products."""
        if self._survey is None and self._folds:
            parts = (self._folds[fold] for fold in self._chosen)
            known = functools.reduce(operator.add, parts)
            self._survey = known
        if self._survey is None or (products and self._survey.moments.products is None):
            found = self.partitions.sum(lambda piece: self._surveyed(piece, products), self._notes)
            if "all" not in found:
                raise InputError(NO_WEIGHT)
            if found["all"].moments.weight < 1 / _WIDEST_WEIGHT:
                raise InputError(f"sample_weight totals under {1 / _WIDEST_WEIGHT:g}. Rescale it.")
            self._survey, self._lengths = found["all"], found["lengths"]
            self._offsets = bool(found["offsets"])
        assert self._survey is not None
        return self._survey

    def dealt(self, deal: Any, notes: Sequence[Any], groups: Any, products: bool) -> list[Self]:
        """Return the rows of each fold that has weight, given the rule that finds a row's fold."""
        dealt = copy.copy(self)
        # With the same partitions, all rows and the folds can share a pass.
        dealt.partitions = self.partitions = Partitions(**self.partitions.inputs, groups=groups)
        found = dealt.partitions.sum(lambda piece: self._surveyed(piece, products, deal), notes)
        dealt._folds = {fold: found[fold] for fold in range(deal.count) if fold in found}
        dealt._deal, dealt._notes = deal, notes
        self._survey = dealt._only(list(dealt._folds))._known()
        return [dealt._only([fold]) for fold in dealt._folds]

    def others(self) -> Self:
        """Return the rows of the other folds."""
        return self._only([fold for fold in self._folds if fold not in self._chosen])

    def _only(self, folds: list[int]) -> Self:
        part = copy.copy(self)
        part._chosen, part._survey = folds, None
        return part

    def surveyed(self, products: bool) -> Moments:
        moments = self._known(products).moments
        return moments if products else replace(moments, products=None)

    @property
    def lengths(self) -> list[int]:
        """The number of rows in each partition, with or without weight."""
        self._known()
        return self._lengths

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._known().sums["rows"]

    @property
    def n_values(self) -> int:
        return self._known().sums["values"]

    @property
    def has_offsets(self) -> bool:
        self._known()
        return self._offsets

    @property
    def weight(self) -> float:
        return self._known().moments.weight

    def lightest(self) -> float:
        return self._known().lightest

    def totals(self) -> tuple[FloatArray, FloatArray | float]:
        return self._known().sums["targets"], self._known().sums["offsets"]

    def odd_weights(self) -> IndexArray:
        return self._known().sums["odd"]

    def typical_values(self) -> FloatArray:
        return np.where(self._known().shiftable, self._known().moments.shift, np.nan)

    def thinned(self, step: int) -> None:
        """Return None, since a few rows of every partition take as long to read as all."""


@functools.lru_cache(maxsize=3)
def _ones(bits: int) -> FloatArray:
    """Return weights to share. A worker gives freed memory back, so a new array is slow to fill."""
    return np.ones(2**bits)


def weights_of(values: dict[str, Any], count: int) -> FloatArray:
    """Return one partition's checked weights, all of which may be zero."""
    if (given := values.get("sample_weight")) is None or not count:
        return _ones(count.bit_length())[:count]
    if not np.any(checks.check_floats("sample_weight", given)):
        return np.zeros(count)
    weights = np.array(checks.check_weights(given, count))
    if weights.max() > _WIDEST_WEIGHT:
        raise InputError(f"sample_weight exceeds {_WIDEST_WEIGHT:g}. Rescale it.")
    return weights
