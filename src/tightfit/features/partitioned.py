"""Split a Dask frame into its target and its encoded columns, which stay on the cluster."""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray
from tightfit.core.cluster.medians import medians
from tightfit.core.cluster.partitions import Partitions, Piece
from tightfit.core.errors import InputError
from tightfit.core.matrix.partitioned import PartitionedRows, Sums
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.core.wording import counted, listed
from tightfit.features import cells, table
from tightfit.features.digests import MOST_LEVELS, Digest, digests
from tightfit.features.encoding import Category, Encoding
from tightfit.features.faults import refuse_missing_codes
from tightfit.features.target import Roles, read_target
from tightfit.features.text import Weighting


@dataclass(frozen=True)
class PartitionedTable:
    """What a command needs of an ``EncodedTable``. Every fold gets the medians of all rows."""

    encoding: Encoding
    X: Any
    spreads: FloatArray
    is_kept: bool = False
    """Whether the workers hold X."""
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


class ScaledTable:
    """What a machine needs of a ``TextTable`` that has no text."""

    def __init__(self, rows: PartitionedSupervised) -> None:
        self._table, self.names = rows.table, rows.table.names
        found = PartitionedRows(Partitions(X=rows.table.X, sample_weight=rows.weights))
        data = DataMatrix(found, True, found.surveyed(False))
        measured = np.arange(data.n_columns) < len(rows.table.encoding.numbers)
        factors = np.where(measured, data.factor, 1.0)
        self._weighting = Weighting([], [], data.means * measured, factors)
        self.sizes = np.where(measured, data.varies, np.sqrt(np.abs(data.means)))
        """The root mean square of each scaled column."""

    def learn(self) -> tuple[Weighting, Any]:
        """Return the weighting that all rows teach, and the rows under it."""
        scale = functools.partial(self._weighting.apply, counts=[])
        X = self._table.X.map_blocks(scale, meta=np.zeros((0, 0)))
        return self._weighting, X.persist() if self._table.is_kept else X


class _Survey:
    """One pass over the rows that have a cell in each of the ``required`` columns."""

    def __init__(self, frame: Any, required: list[str], target: str) -> None:
        def of_piece(piece: Piece) -> Sums:
            whole = piece.values["X"]
            rows, gaps = whole.dropna(subset=required), whole[required].isna().to_numpy()
            lacking = np.bincount(gaps[gaps.any(axis=1)].argmax(axis=1), minlength=len(required))
            found = Sums(columns=Sums(digests(rows, piece.note, target)), lengths=[len(rows)])
            return found + Sums(lacking=lacking, notes=list(whole.attrs.get("notes", ())))

        self.required, self.partitions = required, Partitions(X=frame)
        found = self.partitions.sum(of_piece, range(self.partitions.count))
        self.columns: dict[str, Digest] = found["columns"]
        self.kinds = {name: each.kind(name) for name, each in self.columns.items()}
        self.lengths, self.rows = found["lengths"], sum(found["lengths"])
        self.notes = list(dict.fromkeys(found["notes"]))
        self.lacking = found["lacking"]
        """How many rows each required column was the first to cost."""
        if self.rows < 2:
            worst = required[self.lacking.argmax()]
            cause = f" Most gaps are in {worst!r}." * bool(self.lacking.any())
            raise InputError(f"A fit needs at least 2 rows, but {self.rows} can be used.{cause}")

    def gaps(self, name: str) -> int:
        return self.rows - self.columns[name].known

    def is_idle(self, name: str) -> str | None:
        """Say why ``encode`` would leave out a column, unless it is text of few levels."""
        column = self.columns[name]
        if self.kinds[name] == "text":
            many = len(column.counts) > MOST_LEVELS and column.distinct > column.known / 2
            return "identifiers" if many else None
        if column.spread is None or column.spread.ends[0] == column.spread.ends[-1]:
            return "constant" if column.known else "empty"
        whole = column.spread.is_whole and not self.gaps(name)
        return "identifiers" if whole and column.distinct > max(0.9 * self.rows, 2) else None


def split_partitions(
    frame: Any,
    roles: Roles,
    classes: bool | None,
    unpenalised: bool,
    style: cells.Style,
    keep_codes: bool,
    every_median: bool,
) -> PartitionedSupervised:
    """Do as ``split_table``. It takes one pass, and a few more if cells are missing.

    Only the columns with gaps get a median, unless ``every_median`` is wanted for new rows.
    """
    target, weight, offset, group, explaining = roles.find(frame)
    own = [target, weight, offset, group]
    frame = frame[list(dict.fromkeys(explaining + [name for name in own if name]))]
    needs = {target: "a target", weight: "a weight", offset: "an offset"}
    required = [name for name in needs if name is not None]
    survey = _Survey(frame, required, target)
    notes = survey.notes + [
        f"Dropped {counted(count, 'row')} without {needs[name]}."
        for name, count in zip(required, survey.lacking.tolist(), strict=True)
        if count
    ]
    _check_roles(survey, target, weight, offset, classes)
    encoding, told = _encode(survey, explaining, unpenalised)
    used = [*encoding.numbers, *(each.name for each in encoding.categories)]
    gappy = [name for name in explaining if name in used and survey.gaps(name)]
    if unpenalised and gappy:
        before, survey = survey, _Survey(frame, required + gappy, target)
        dropped = counted(before.rows - survey.rows, "row")
        notes.append(f"Dropped {dropped} with a missing cell in {listed(gappy)}.")
        encoding, told = _encode(survey, explaining, unpenalised)
    labels = _labels(target, survey.columns[target], classes)
    if not keep_codes:
        _refuse_codes(survey, encoding.numbers + [target] * (not labels))
    encoding = _with_medians(replace(encoding, na=list(style.na)), survey, every_median)
    X, *columns = _arrays(frame, survey, encoding, own, labels)
    found = PartitionedTable(encoding, X, _deviations(survey, encoding))
    rest = len(set(labels.values())), frame, found, list(dict.fromkeys(notes + told))
    return PartitionedSupervised(target, *columns, *rest)  # type: ignore[call-arg]


def _check_roles(
    survey: _Survey, target: str, weight: str | None, offset: str | None, classes: bool | None
) -> None:
    for name in filter(None, (target, weight, offset)):
        may_be_text = name == target and classes is not False
        if survey.kinds[name] not in ("numbers", "truth values", *["text"] * may_be_text):
            needed = "numbers or classes" if may_be_text else "numbers"
            raise InputError(
                f"Column {name!r} holds {survey.kinds[name]}, but {needed} are needed."
            )
    if weight and (spread := survey.columns[weight].spread) and spread.ends[0] < 0:
        raise InputError(f"The weight {weight!r} is negative, down to {spread.ends[0]:g}.")


def _encode(survey: _Survey, names: list[str], drop_first: bool) -> tuple[Encoding, list[str]]:
    """Return the encoding without its medians, and its notes."""
    left_out: dict[str, list[str]] = {"empty": [], "constant": [], "identifiers": []}
    numbers, categories = [], []
    for name in names:
        if why := survey.is_idle(name):
            left_out[why].append(name)
        elif survey.kinds[name] != "text":
            numbers.append(name)
        elif category := _category(survey, name, drop_first, left_out):
            categories.append(category)
    dates, times = ([n for n in numbers if survey.kinds[n] == k] for k in ("dates", "times of day"))
    encoding = Encoding(numbers, dates, np.full(len(numbers), np.nan), [], categories, [], times)
    gaps = np.array([[survey.gaps(name) for name in numbers]])
    unknown = sum(survey.gaps(each.name) for each in categories)
    return encoding, table.checked_notes(encoding, gaps, unknown, left_out)


def _category(
    survey: _Survey, name: str, drop_first: bool, left_out: dict[str, list[str]]
) -> Category | None:
    column, gaps = survey.columns[name], survey.gaps(name)
    _refuse_many(name, column)
    found = table.category_of(column.stand_in(name, gaps).astype("category"), drop_first, left_out)
    if found is None:
        return None
    words, counts = zip(*column.counts.items(), *[(None, gaps)] * bool(gaps), strict=True)
    marks = found[0].indicators(pd.Series(words, dtype=object), (), lambda note: None)
    return replace(found[0], shares=np.array(counts) @ marks / survey.rows)


def _refuse_many(name: str, column: Digest) -> None:
    if len(column.counts) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has more than {MOST_LEVELS:,} different values, which is the limit "
            "for categories and classes on a cluster. Merge the rare ones, or drop the column."
        )


def _labels(target: str, column: Digest, classes: bool | None) -> dict[Any, Any]:
    """Return the class of each of the target's values, or nothing if they are numbers."""
    if classes or "text" in column.kinds:
        _refuse_many(target, column)
    values = column.stand_in(target)
    y, has_classes = read_target(values, classes)
    return dict(zip(values, y.tolist(), strict=True)) if has_classes else {}


def _refuse_codes(survey: _Survey, names: list[str]) -> None:
    spreads = (survey.columns[name].spread for name in names)
    few = pd.DataFrame([each.stand_in() for each in spreads if each])
    if names:
        refuse_missing_codes(names, few.to_numpy().T)


def _with_medians(encoding: Encoding, survey: _Survey, every: bool) -> Encoding:
    wanted = [name for name in encoding.numbers if every or survey.gaps(name)]
    if not wanted:
        return encoding
    spreads: Any = [survey.columns[name].spread for name in wanted]
    counts, middles = np.array([s.count for s in spreads]), np.array([s.middle for s in spreads])
    some, required, found = (
        replace(encoding, numbers=wanted),
        survey.required,
        encoding.medians.copy(),
    )

    def columns(piece: Piece) -> FloatArray:
        return some.measured(piece.values["X"].dropna(subset=required))

    found[np.isin(encoding.numbers, wanted)] = medians(survey.partitions, columns, counts, middles)
    return replace(encoding, medians=found)


def _deviations(survey: _Survey, encoding: Encoding) -> FloatArray:
    spreads: Any = (survey.columns[name].spread for name in encoding.numbers)
    of_levels = (each.shares * (1 - each.shares) for each in encoding.categories)
    return np.sqrt(np.concatenate([[each.squares / each.count for each in spreads], *of_levels]))


def _arrays(
    frame: Any, survey: _Survey, encoding: Encoding, own: list[Any], labels: dict[Any, Any]
) -> list[Any]:
    """Return X and then each role's column, or None. One read of a partition serves them all."""
    import dask
    import dask.array as da

    prepare = dask.delayed(functools.partial(_prepare, survey.required, encoding, own, labels))
    pieces = zip(frame.simplify().to_delayed(optimize_graph=False), survey.lengths, strict=True)
    ready = [(prepare(piece), length) for piece, length in pieces]

    def array(place: int, *width: int) -> Any:
        blocks = [da.from_delayed(each[place], (n, *width), float) for each, n in ready]
        return da.concatenate(blocks)

    columns = (None if name is None else array(1 + k) for k, name in enumerate(own))
    return [array(0, len(encoding.names)), *columns]


def _prepare(
    required: list[str],
    encoding: Encoding,
    own: list[Any],
    labels: dict[Any, Any],
    frame: pd.DataFrame,
) -> list[Any]:
    if not len(frame := frame.dropna(subset=required)):
        return [np.zeros((0, len(encoding.names))), *[np.zeros(0)] * len(own)]
    roles = table.measurable(frame[list(dict.fromkeys(filter(None, own)))])[0]
    columns = [None if name is None else roles[name].to_numpy() for name in own]
    if labels:
        codes, found = pd.factorize(roles[own[0]])
        columns[0] = np.array([labels[each] for each in found])[codes]
    if own[3] is not None and roles[own[3]].dtype.kind not in "fiub":
        codes, words = cells.distinct_words(roles[own[3]])
        columns[3] = np.array([*map(cells.key, words), ""], object)[codes]
    return [encoding.transform(frame, lambda note: None), *columns]
