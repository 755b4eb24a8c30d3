"""What the partitions of a table tell of each column, in a size that does not grow with them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.features.faults import refuse_infinities, refuse_stray_words
from tightfit.features.table import NUMBERING, measurable

MOST_LEVELS = 1000
_HASHES = 4096  # So many of the least hashes count the different values to about 2%.


@dataclass(frozen=True)
class Spread:
    """Some numbers. ``ends`` holds the two least and the two greatest, each at most twice."""

    count: int
    mean: float
    squares: float
    """The sum of the squared distances from the mean."""
    ends: FloatArray
    middle: FloatArray
    """Two numbers between which the middle values lie."""
    is_whole: bool

    @classmethod
    def of(cls, values: FloatArray) -> Self:
        values, n = np.sort(values), len(values)
        middle, whole = values[[(n - 1) // 2, n // 2]], bool((np.rint(values) == values).all())
        return cls(n, values.mean(), n * values.var(), _ends(values), middle, whole)

    def __add__(self, other: Self) -> "Spread":
        count, apart = self.count + other.count, other.mean - self.mean
        return Spread(
            count,
            self.mean + apart * (other.count / count),
            self.squares + other.squares + apart**2 * (self.count * other.count / count),
            _ends(np.sort(np.append(self.ends, other.ends))),
            np.sort(np.append(self.middle, other.middle))[[0, -1]],
            self.is_whole and other.is_whole,
        )

    def stand_in(self) -> FloatArray:
        """Return a dozen numbers at most, whose extremes are as isolated as the real ones."""
        filler = np.unique(self.ends)[:2][-1]
        return np.append(self.ends, [filler] * (min(self.count, 12) - len(self.ends)))


def _ends(ordered: FloatArray) -> FloatArray:
    firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    firsts = np.union1d(firsts[:2], firsts[-2:])
    seconds = firsts[firsts + 1 < len(ordered)] + 1
    return ordered[np.union1d(firsts, seconds[ordered[seconds] == ordered[seconds - 1]])]


@dataclass(frozen=True)
class Digest:
    """One column. ``kinds`` maps what it holds, such as ``"dates"``, to a partition that does."""

    known: int = 0
    kinds: dict[str, int] = field(default_factory=dict)
    spread: Spread | None = None
    counts: Counter[Any] = field(default_factory=Counter)
    """Of text or a target, for at most one value more than ``MOST_LEVELS``."""
    hashes: AnyArray = field(default_factory=lambda: np.zeros(0, np.uint64))
    fault: str | None = None
    """How one partition's text looks like numbers or dates with a stray word."""

    def __add__(self, other: Self) -> "Digest":
        both = self.spread and other.spread and self.spread + other.spread
        return Digest(
            self.known + other.known,
            self.kinds | other.kinds,
            both or self.spread or other.spread,
            Counter(dict(islice((self.counts + other.counts).items(), MOST_LEVELS + 1))),
            np.union1d(self.hashes, other.hashes)[:_HASHES],
            self.fault or other.fault,
        )

    @property
    def distinct(self) -> float:
        """About how many different values there are, in text or under a name such as ``id``."""
        if len(self.hashes) < _HASHES:
            return len(self.hashes)
        return (_HASHES - 1) * 2.0**64 / float(self.hashes[-1])

    def kind(self, name: str) -> str:
        """Return what the column holds in every partition, or refuse one that holds a mixture."""
        kinds = {kind for kind in self.kinds if kind != "truth values" or "text" not in self.kinds}
        if self.fault and (len(kinds) > 1 or _stray(self.stand_in(name))):
            raise InputError(self.fault)
        if len(kinds) > 1:
            where = [f"{kind} in partition {number}" for kind, number in self.kinds.items()]
            raise InputError(f"Column {name!r} holds {' but '.join(where)}. Correct or drop it.")
        return kinds.pop() if kinds else "numbers"

    def stand_in(self, name: str, gaps: int = 0) -> pd.Series:
        """Return the counted values. None is repeated more than a rule on shares could notice."""
        values, counts = zip(*self.counts.most_common(), (None, gaps), strict=True)
        repeats = np.minimum(counts, 2 * MOST_LEVELS + 2)
        column = pd.Series(np.array(values, object).repeat(repeats), dtype=object, name=name)
        return column if "text" in self.kinds else column.infer_objects()


def _stray(column: pd.Series) -> str | None:
    try:
        refuse_stray_words(column)
    except InputError as error:
        return str(error)
    return None


def digests(frame: pd.DataFrame, number: int, target: str) -> dict[str, Digest]:
    """Digest each column of the partition with this number."""
    frame, dates, times = measurable(frame)
    kinds = dict.fromkeys(dates, "dates") | dict.fromkeys(times, "times of day")
    return {
        str(name): _digest(column.dropna(), number, kinds.get(name), name == target)
        for name, column in frame.items()
    }


def _digest(column: pd.Series, number: int, kind: str | None, counted: bool) -> Digest:
    if not len(column):
        return Digest()
    spread, fault, hashes, counts = None, None, np.zeros(0, np.uint64), Counter[Any]()
    if column.dtype.kind in "fiub":
        kind = kind or ("truth values" if column.dtype.kind == "b" else "numbers")
        values = column.to_numpy(np.float64)
        refuse_infinities(column.to_frame(), values[:, None])
        spread = Spread.of(values)
        if NUMBERING.fullmatch(str(column.name)):
            hashes = np.unique(pd.util.hash_array(values))[:_HASHES]
    elif not isinstance(column.dtype, pd.CategoricalDtype) and (found := _stray(column)):
        fault = f"In partition {number}: {found}"
    if kind in (None, "truth values") or counted:
        seen = column.value_counts(sort=False)
        seen = seen[seen > 0]
        counts.update(seen.head(MOST_LEVELS + 1).to_dict())
        hashes = np.unique(pd.util.hash_array(seen.index.to_numpy()))[:_HASHES]
    return Digest(len(column), {kind or "text": number}, spread, counts, hashes, fault)
