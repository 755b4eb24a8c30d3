"""Ratings on a cluster, behind the same methods as ``Entries``.

They are dealt once into shards of whole rows, and once into shards of whole columns. Values such
as a residual are recipes that each worker follows when it needs them. The factors stay with the
client, which sends them out with each pass.
"""

import functools
import uuid
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from tightfit.completion.entries import Entries, aligned, dot
from tightfit.completion.ids import check_pairs, locate, number
from tightfit.completion.ratings import Axis, Ratings, check_values, scale_of
from tightfit.completion.row_descent import Rule
from tightfit.core.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tightfit.core.cluster.classes import flat
from tightfit.core.cluster.partitions import Partitions, Piece
from tightfit.core.errors import InputError
from tightfit.core.matrix.partitioned import Sums

_SHARD = 10_000_000  # Ratings in a shard, at most, unless one row has more.
_PLENTY = 32  # Up to so many shards, there is one for each partition.

Recipe = Callable[[Entries], AnyArray]


@dataclass
class Values:
    """One number for each entry. ``recipe(rows)`` makes those of the shard with these rows."""

    shards: "Shards"
    recipe: Callable[[slice], Recipe]
    dtype: Any

    def dot(self, other: "Values") -> float:
        """Return the inner product."""

        def of_shard(shard: Entries, first: Recipe, second: Recipe | None) -> float:
            return dot(values := first(shard), values if second is None else second(shard))

        return self.shards.sum(
            of_shard,
            lambda rows: (self.recipe(rows), None if other is self else other.recipe(rows)),
        )


def _stored(mean: float, unit: float, dtype: Any, shard: Entries) -> AnyArray:
    return ((shard.values - mean) / unit).astype(dtype, copy=False)


def _predicted(P: AnyArray, Q: AnyArray, effects: list[AnyArray], shard: Entries) -> AnyArray:
    return shard.predictions(aligned(P, P.dtype), aligned(Q, Q.dtype), *map(np.array, effects))


def _difference(first: Recipe, second: Recipe, shard: Entries) -> AnyArray:
    return shard.holding(first(shard)).minus(second(shard)).values


class Shards:
    """Ranges of whole rows, which the workers hold. The scheduler can rebuild a lost one."""

    def __init__(
        self, source: Partitions, cells: Any, notes: Any, counts: tuple[IndexArray, IndexArray]
    ) -> None:
        """Deal out the rows, columns and values that ``cells`` finds in each piece."""
        self.counts, total = counts, int(counts[0].sum())
        wanted = max(min(source.count, _PLENTY), -(-total // _SHARD))
        ends = np.searchsorted(counts[0].cumsum(), np.linspace(0, total, wanted + 1)[1:-1])
        cuts = np.unique([0, *ends, len(counts[0])])
        self.rows, width = [slice(*pair) for pair in pairwise(cuts.tolist())], len(counts[1])

        def deal(piece: Piece) -> list[Any]:
            found = cells(piece)
            owners = np.searchsorted(cuts, found[0], side="right") - 1
            order, ends = (
                np.argsort(owners, kind="stable"),
                np.bincount(owners, minlength=len(cuts)),
            )
            places = np.split(order, ends.cumsum()[:-2])
            return [tuple(each[mine] for each in found) for mine in places]

        name = f"tightfit-shard-{uuid.uuid4().hex}"
        joins = [functools.partial(_joined, rows, width) for rows in self.rows]
        self.partitions = source.shuffled(name, deal, notes, joins)

    def sum(self, function: Callable[..., Any], note: Callable[[slice], tuple[Any, ...]]) -> Any:
        """Add up ``function(shard, *note(rows))`` over the shards."""
        width = len(self.counts[1])
        return self.partitions.sum(
            lambda piece: function(_entries(piece, width), *piece.note), list(map(note, self.rows))
        )

    def select(self, chosen: Any, counts: tuple[IndexArray, IndexArray], turn: bool) -> "Shards":
        """Deal anew the entries ``chosen(shard)``, or all, by columns if asked to ``turn``."""
        width = len(self.counts[1])

        def cells(piece: Piece) -> tuple[AnyArray, ...]:
            shard = _in_place(_entries(piece, width), piece.note)
            shard = shard if chosen is None else shard.select(chosen(shard))
            return *(shard.rows(), shard.columns)[:: -1 if turn else 1], shard.values

        return Shards(self.partitions, cells, self.rows, counts)

    @functools.cached_property
    def transposed(self) -> "Shards":
        return self.select(None, self.counts[::-1], turn=True)


def _joined(rows: slice, width: int, *parts: Any) -> list[AnyArray]:
    own, columns, values = map(np.concatenate, zip(*parts, strict=True))
    own, shape = (own - rows.start).astype(np.uint32), (rows.stop - rows.start, width)
    shard = Entries.gather(own, columns.astype(np.uint32), values, shape)
    return [shard.starts, shard.columns, shard.values]


def _entries(piece: Piece, width: int) -> Entries:
    # Arrays that came over the network may be read-only, which would compile the kernels again.
    starts, columns, values = (np.require(each, None, "W") for each in piece.values["X"])
    return Entries(starts, columns, values, width)


def _in_place(shard: Entries, rows: slice) -> Entries:
    """Number a shard's rows as in the whole matrix."""
    starts = np.pad(shard.starts, (rows.start, 0))
    return Entries(starts, shard.columns, shard.values, shard.n_columns)


@dataclass(frozen=True)
class PartitionedEntries:
    """The part of ``Entries`` that a factorization of fixed rank uses.

    Without ``own`` values, it holds the ratings less ``mean`` over ``unit``.
    """

    shards: Shards
    mean: float
    unit: float
    dtype: Any = np.float64
    own: Values | None = None

    @functools.cached_property
    def values(self) -> Values:
        stored = functools.partial(_stored, self.mean, self.unit, self.dtype)
        return self.own or Values(self.shards, lambda rows: stored, self.dtype)

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.counts), self.n_columns

    @property
    def n_columns(self) -> int:
        return len(self.shards.counts[1])

    @property
    def counts(self) -> IndexArray:
        return self.shards.counts[0]

    def column_counts(self) -> IndexArray:
        return self.shards.counts[1]

    def in_precision(self, dtype: Any) -> Self:
        assert self.own is None
        return replace(self, dtype=np.dtype(dtype))

    def compacted(self) -> Self:
        return self

    def transposed(self) -> Self:
        assert self.own is None
        return replace(self, shards=self.shards.transposed)

    def predictions(self, P: AnyArray, Q: AnyArray, *effects: AnyArray) -> Values:
        P, Q, *kept = map(np.copy, (P, Q, *effects))  # The engine changes its own in place.

        def recipe(rows: slice) -> Recipe:
            return functools.partial(_predicted, P[rows], Q, kept and [kept[0][rows], kept[1]])

        return Values(self.shards, recipe, P.dtype)

    def sum_of_squares(self, P: AnyArray, Q: AnyArray) -> float:
        predictions = self.predictions(P, Q)
        return predictions.dot(predictions)

    def minus(self, predictions: Values) -> Self:
        def recipe(rows: slice) -> Recipe:
            return functools.partial(
                _difference, self.values.recipe(rows), predictions.recipe(rows)
            )

        return replace(self, own=Values(self.shards, recipe, predictions.dtype))

    def _sum(self, function: Callable[..., Any], *by_row: AnyArray) -> Any:
        """Add up a function of each shard with these values, and of its part of some arrays."""
        return self.shards.sum(
            lambda shard, recipe, *own: function(shard.holding(recipe(shard)), *map(np.array, own)),
            lambda rows: (self.values.recipe(rows), *(each[rows] for each in by_row)),
        )

    def row_sums(self, column_effects: FloatArray) -> FloatArray:
        return np.concatenate(self._sum(lambda shard: [shard.row_sums(column_effects)]))

    def column_sums(self, row_effects: FloatArray) -> FloatArray:
        return self._sum(Entries.column_sums, row_effects)

    def times(self, block: AnyArray) -> FloatArray:
        return np.concatenate(self._sum(lambda shard: [shard.times(block)]))

    def normal_times(self, block: AnyArray) -> FloatArray:
        return self._sum(lambda shard: shard.normal_times(block))

    def gram(self) -> FloatArray:
        return np.array(self._sum(Entries.gram))

    def improve(
        self, factors: AnyArray, effects: AnyArray, other: tuple[AnyArray, ...], rule: Rule
    ) -> list[float]:
        def of_shard(shard: Entries, own: AnyArray, levels: AnyArray) -> list[Any]:
            own, still = aligned(own, own.dtype), (aligned(other[0], own.dtype), *other[1:])
            return [(shard.improve(own, levels, still, rule), own, levels)]

        sums, *parts = zip(*self._sum(of_shard, factors, effects), strict=True)
        for whole, each in zip((factors, effects), parts, strict=True):
            np.concatenate(each, out=whole)
        return np.sum(sums, axis=0).tolist()

    def divided(self, choose: Callable[[Entries], BoolArray]) -> tuple[Self, Self] | None:
        def of_shard(shard: Entries, rows: slice) -> Sums:
            shard = _in_place(shard, rows)
            shard = shard.select(choose(shard))
            return Sums(rows=[shard.counts[rows]], columns=shard.column_counts())

        found = self.shards.sum(of_shard, lambda rows: (rows,))
        counts = np.concatenate(found["rows"]), found["columns"]
        if not 0 < counts[0].sum() < len(self):
            return None
        others = self.counts - counts[0], self.column_counts() - counts[1]
        rest = self.shards.select(lambda shard: ~choose(shard), others, turn=False)
        chosen = self.shards.select(choose, counts, turn=False)
        return replace(self, shards=rest), replace(self, shards=chosen)


@dataclass(frozen=True)
class _Counts:
    """Some ids, and how many ratings each has."""

    ids: pd.Index
    counts: IndexArray

    @classmethod
    def of(cls, ids: Any, kind: str, counts: IndexArray | None = None) -> "_Counts":
        distinct, codes = number(ids, kind)
        return cls(distinct, np.bincount(codes, counts).astype(np.intp))

    def __add__(self, other: Self) -> "_Counts":
        ids = self.ids.append(other.ids)
        plain = ids.to_numpy() if ids.dtype.kind in "iuf" else ids.array
        return self.of(plain, "id", np.append(self.counts, other.counts))


def check_partitions(X: Any, y: Any, centre: bool) -> tuple[Ratings, float, float]:
    """Return ratings that are shifted and scaled as by ``normalise``, their mean and their unit."""
    if y is None:
        raise InputError("Partitioned ratings must be pairs of user and item, with y beside them.")
    source = Partitions(X=X, y=y)

    def read(piece: Piece) -> tuple[Any, Any, FloatArray]:
        values = check_values(flat(piece.values["y"]), "row {}".format)
        return *check_pairs(piece.values["X"]), values.astype(float)

    def survey(piece: Piece) -> Sums | None:
        if not piece.values["X"].shape[0]:
            return None
        users, items, values = read(piece)
        found = Sums(users=_Counts.of(users, "user"), items=_Counts.of(items, "item"))
        return found + Sums(total=values.sum(), ends=[values.min(), values.max()])

    if (found := source.sum(survey)) is None:
        raise InputError("There must be at least 1 known rating.")
    sides, ends = [found["users"], found["items"]], found["ends"]
    mean, unit = scale_of(centre, min(ends), max(ends), found["total"] / sides[0].counts.sum())
    ids, flipped = [side.ids for side in sides], len(sides[0].ids) < len(sides[1].ids)
    turn = slice(None, None, -1 if flipped else 1)

    def cells(piece: Piece) -> tuple[AnyArray, ...]:
        if not piece.values["X"].shape[0]:
            return np.zeros(0, np.uint32), np.zeros(0, np.uint32), np.zeros(0)
        *pairs, values = read(piece)
        codes = [locate(*both).astype(np.uint32) for both in zip(ids, pairs, strict=True)]
        return *codes[turn], values

    shards = Shards(source, cells, None, tuple(side.counts for side in sides[turn]))
    users, items = (Axis(index, np.arange(len(index))) for index in ids)
    entries: Any = PartitionedEntries(shards, float(mean), unit)
    return Ratings(users, items, entries, flipped, None), float(mean), unit
