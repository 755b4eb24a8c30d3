"""Split a Dask frame into its target and its encoded columns, which stay on the cluster."""

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray
from tightfit.core.cluster.partitions import Partitions, Piece
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features import cells
from tightfit.features.encoding import Category, Encoding
from tightfit.features.target import Roles

_MOST_LEVELS = 1000


class _Survey(NamedTuple):
    """One partition's complete rows. ``numbers`` holds lows, highs, means and variances."""

    rows: int
    dropped: int
    gaps: pd.Series
    numbers: FloatArray
    words: dict[str, Counter[Any]]


@dataclass(frozen=True)
class PartitionedTable:
    """What a command needs of an ``EncodedTable``."""

    encoding: Encoding
    X: Any
    spreads: FloatArray
    has_gaps = False

    @property
    def names(self) -> list[str]:
        return self.encoding.names

    def matrix(self) -> Any:
        return self.X

    def deviations(self) -> FloatArray:
        return self.spreads


@dataclass(frozen=True)
class PartitionedSupervised:
    """What a command needs of a ``Supervised``, in Dask arrays."""

    target: str
    y: Any
    weights: Any
    offset: Any
    groups: Any
    n_classes: int
    frame: Any
    table: PartitionedTable
    notes: list[str]

    @property
    def has_classes(self) -> bool:
        return self.n_classes > 0

    @property
    def encoded(self) -> PartitionedTable:
        return self.table


def split_partitions(
    frame: Any, roles: Roles, classes: bool | None, unpenalised: bool
) -> PartitionedSupervised:
    """Do as ``split_table``, in one pass. Incomplete rows are dropped: a median needs them all."""
    target, weight, offset, group, explaining = roles.find(frame)
    own = [target, weight, offset, group]
    frame = frame[list(dict.fromkeys(explaining + [name for name in own if name]))]
    kinds = {name: kind.kind for name, kind in frame.dtypes.items()}
    for name in filter(None, (weight, offset, target if classes is False else None)):
        if kinds[name] not in "fiub":
            raise InputError(f"Column {name!r} holds {frame.dtypes[name]}, but numbers are needed.")
    numbers = [name for name in explaining if kinds[name] in "fiubmM"]
    words = [name for name in explaining if name not in numbers]
    dates = [name for name in numbers if kinds[name] in "mM"]
    plain = Encoding(numbers, dates, np.zeros(len(numbers)), [], [], [])
    parts = Partitions(X=frame).sum(lambda piece: [_survey(piece, plain, words, target)])
    lengths, notes = [part.rows for part in parts], _dropped(parts, target)
    filled = [part for part in parts if part.rows]
    lows, highs, means, variances = np.transpose([part.numbers for part in filled], (1, 0, 2))
    average = functools.partial(np.average, axis=0, weights=[part.rows for part in filled])
    varies = lows.min(axis=0) < highs.max(axis=0)
    spreads = np.sqrt(average(variances + (means - average(means)) ** 2))[varies]
    counts: dict[str, Counter[Any]] = {
        name: sum((each.words[name] for each in filled), Counter()) for name in (*words, target)
    }
    found = (_category(name, counts[name], unpenalised) for name in words)
    categories, kept = [each for each in found if each], np.array(numbers)[varies].tolist()
    dates = [name for name in dates if name in kept]
    encoding = Encoding(kept, dates, np.full(len(kept), np.nan), [], categories, [])
    if not encoding.names:
        raise InputError("No column is left to fit with.")
    if categories:
        count = counted(len(encoding.names) - len(kept), "indicator")
        notes.append(f"Encoded {listed([each.name for each in categories])} as {count}.")
    used = {*kept, *(each.name for each in categories)}
    if constant := [name for name in explaining if name not in used]:
        notes.append(
            f"Left out {counted(len(constant), 'column')} as constant: {listed(constant)}."
        )
    spreads = np.concatenate([spreads, *(np.sqrt(c.shares * (1 - c.shares)) for c in categories)])
    labels = _labels(target, counts[target], kinds[target] not in "fiub", classes)
    X, *columns = _arrays(frame, lengths, encoding, own, labels)
    table, n_classes = PartitionedTable(encoding, X, spreads), len(set(labels.values()))
    return PartitionedSupervised(target, *columns, n_classes, frame, table, notes)  # type: ignore[call-arg]


def _survey(piece: Piece, plain: Encoding, words: list[str], target: str) -> _Survey:
    whole = piece.values["X"]
    frame, numbers = whole.dropna(), np.zeros((4, len(plain.numbers)))
    if len(frame):
        values = plain.transform(frame)
        numbers[:] = values.min(axis=0), values.max(axis=0), values.mean(axis=0), values.var(axis=0)
    counts = {}
    for name in (*words, target):
        seen = frame[name].value_counts(sort=False)
        counts[name] = Counter(seen[seen > 0].head(_MOST_LEVELS + 1).to_dict())
    return _Survey(len(frame), len(whole) - len(frame), whole.isna().sum(), numbers, counts)


def _dropped(parts: list[_Survey], target: str) -> list[str]:
    gaps, dropped = sum(part.gaps for part in parts), sum(part.dropped for part in parts)
    assert isinstance(gaps, pd.Series)
    if (rows := sum(part.rows for part in parts)) < 2:
        cause = f" Most gaps are in {gaps.idxmax()!r}." if dropped else ""
        raise InputError(f"A fit needs at least 2 complete rows, but there are {rows}.{cause}")
    where = listed(gaps.index[gaps > 0].tolist()) if dropped else ""
    return [f"Dropped {counted(dropped, 'row')} with a missing cell in {where}."] * bool(dropped)


def _spellings(name: str, counts: Counter[Any]) -> dict[Any, str]:
    """Give words that differ only in letter case their commonest spelling."""
    if len(counts) > _MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has more than {_MOST_LEVELS:,} different values, which is the limit "
            "for categories and classes on a cluster. Merge the rare ones, or drop the column."
        )
    commonest = {cells.key(str(word)): str(word) for word, _ in counts.most_common()[::-1]}
    return {word: commonest[cells.key(str(word))] for word in counts}


def _category(name: str, counts: Counter[Any], drop_first: bool) -> Category | None:
    totals: Counter[str] = Counter()
    for word, spelling in _spellings(name, counts).items():
        totals[spelling] += counts[word]
    if len(levels := sorted(totals, key=cells.key)) == 1:
        return None
    first = int(drop_first or len(levels) == 2)
    shares = np.array([totals[level] for level in levels[first:]]) / totals.total()
    return Category(name, levels[first:], shares, levels[0] if first else None)


def _labels(target: str, counts: Counter[Any], text: bool, classes: bool | None) -> dict[Any, Any]:
    """Return the class of each of the target's values, or nothing if they are numbers."""
    if len(counts) == 1:
        raise InputError(f"The target {target!r} is constant, so there is nothing to explain.")
    if not (text or len(counts) == 2 if classes is None else classes):
        return {}
    spellings = _spellings(target, counts)
    if text or any(value % 1 for value in counts):
        return spellings
    return {value: int(value) for value in counts}


def _arrays(
    frame: Any, lengths: list[int], encoding: Encoding, own: list[Any], labels: dict[Any, Any]
) -> list[Any]:
    """Return X and then each role's column, or None. One read of a partition serves them all."""
    import dask
    import dask.array as da

    prepare = dask.delayed(functools.partial(_prepare, encoding, own, labels), name="encode")
    pieces = zip(frame.simplify().to_delayed(optimize_graph=False), lengths, strict=True)
    ready = [(prepare(piece), length) for piece, length in pieces if length]

    def array(place: int, *width: int) -> Any:
        blocks = [da.from_delayed(each[place], (n, *width), float) for each, n in ready]
        return da.concatenate(blocks)

    columns = (None if name is None else array(1 + k) for k, name in enumerate(own))
    return [array(0, len(encoding.names)), *columns]


def _prepare(
    encoding: Encoding, own: list[Any], labels: dict[Any, Any], frame: pd.DataFrame
) -> list[Any]:
    frame = frame.dropna()
    columns = [None if name is None else frame[name].to_numpy() for name in own]
    if labels:
        codes, found = pd.factorize(frame[own[0]])
        columns[0] = np.array([labels[each] for each in found])[codes]
    return [encoding.transform(frame), *columns]
