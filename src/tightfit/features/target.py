"""Split a table into its target and the columns that explain it."""

import difflib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted, listed
from tightfit.features import cells
from tightfit.features.faults import refuse_infinities, refuse_missing_codes, refuse_stray_words
from tightfit.features.table import (
    EncodedTable,
    NoColumnError,
    encode,
)
from tightfit.features.totals import without_totals

_MOST_CLASSES, _FEW_CLASSES = 1000, 20


@dataclass(frozen=True)
class Roles:
    """The columns that play a part other than explaining, as the user named them."""

    target: str
    weight: str | None = None
    offset: str | None = None
    group: str | None = None
    ignored: tuple[str, ...] = ()

    def find(
        self, frame: pd.DataFrame
    ) -> tuple[str, str | None, str | None, str | None, list[str]]:
        """Return the frame's target, weight, offset and group, and the columns that explain."""
        target = find_column(frame, self.target)
        weight, offset, group = (
            None if name is None else find_column(frame, name)
            for name in (self.weight, self.offset, self.group)
        )
        others = {find_column(frame, name) for name in self.ignored} | {weight, offset, group}
        if target in others:
            raise InputError(
                f"{target!r} is the target, so it cannot be dropped or serve otherwise."
            )
        explaining = [name for name in frame.columns if name != target and name not in others]
        return target, weight, offset, group, explaining


@dataclass(frozen=True)
class Supervised:
    """The rows that a model is fitted to. ``frame`` holds all their columns as they were read."""

    target: str
    y: AnyArray
    has_classes: bool
    weights: FloatArray | None
    offset: FloatArray | None
    groups: IndexArray | None
    frame: pd.DataFrame
    encoded: EncodedTable | None
    notes: list[str]

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for numbers."""
        return len(np.unique(self.y)) if self.has_classes else 0

    @property
    def table(self) -> EncodedTable:
        """The columns that explain the target."""
        if self.encoded is None:
            raise InputError("No column is left to fit with.")
        return self.encoded


def find_column(frame: pd.DataFrame, wanted: str) -> str:
    """Return the column of that name, whatever its letter case and spacing."""
    names = list(frame.columns)
    if wanted in names:
        return wanted
    key = cells.key(wanted)
    if len(alike := [name for name in names if cells.key(name) == key]) == 1:
        return str(alike[0])
    close = alike or difflib.get_close_matches(wanted, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listed(names, 20)}."
    raise InputError(f"There is no column {wanted!r}. {hint}")


def split_table(
    frame: pd.DataFrame,
    roles: Roles,
    classes: bool | None,
    unpenalised: bool = False,
    may_be_bare: bool = False,
) -> Supervised:
    """Drop the rows without a target, and encode the columns that have no other role.

    ``classes`` says whether the target is read as classes. If None, text or two values are.
    """
    target, weight, offset, group, explaining = roles.find(frame)
    notes: list[str] = []
    frame = without_totals(frame, notes.append, unnamed=True, target=target)
    for name, role in (target, "a target"), (weight, "a weight"), (offset, "an offset"):
        if name is not None:
            frame = _keep(frame, frame[name].notna(), f"without {role}", notes)
    encoded = None
    if explaining or not may_be_bare:
        if unpenalised:
            frame, explaining = _complete_rows(frame, explaining, notes)
        _refuse_too_few(frame, target)
        encoded = _encode(frame[explaining], unpenalised, may_be_bare)
    _refuse_too_few(frame, target)
    y, has_classes = read_target(_reread(frame[target]), classes)
    if not (has_classes or frame.attrs.get("keep_codes")):
        refuse_missing_codes([target], y[:, None])
    weights = None if weight is None else _numbers(frame[weight])
    if weights is not None and weights.min() < 0:
        row = frame.index[np.argmax(weights < 0)] + 1
        raise InputError(f"The weight {weight!r} is negative in data row {row}.")
    return Supervised(
        target,
        y,
        has_classes,
        weights,
        None if offset is None else _numbers(frame[offset]),
        None if group is None else pd.factorize(_unified(frame[group]), use_na_sentinel=False)[0],
        frame,
        encoded,
        notes + (encoded.notes if encoded else []),
    )


def _keep(frame: pd.DataFrame, kept: pd.Series, why: str, notes: list[str]) -> pd.DataFrame:
    if kept.all():
        return frame
    notes.append(f"Dropped {counted(int((~kept).sum()), 'row')} {why}.")
    return frame[kept]


def _refuse_too_few(frame: pd.DataFrame, target: str) -> None:
    if len(frame) < 2:
        raise InputError(
            f"A fit needs at least 2 rows with a target, but {target!r} has {len(frame)} to use."
        )


def _complete_rows(
    frame: pd.DataFrame, explaining: list[str], notes: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Drop the rows with a gap in any column that the model will use. Return the columns too."""
    gappy = frame.columns[frame.isna().any() & frame.columns.isin(explaining)].tolist()
    gaps = frame[[name for name in gappy if _is_used(frame[name].dropna())]].isna()
    while gaps.shape[1]:
        counts = gaps.sum(axis=1)
        if (complete := int((counts == 0).sum())) < 2:
            raise InputError(
                f"Almost every row has a missing cell, most often in {gaps.sum().idxmax()!r}. Drop "
                "that column, or fit a penalised model, which fills the gaps."
            )
        costs = gaps[counts == 1].sum().sort_values(ascending=False, kind="stable")
        # A column that the complete rows cannot use must not cost the others their rows.
        idle = (name for name in costs.index[costs > 0] if not _is_used(frame[name][counts == 0]))
        if (name := next(idle, None)) is None:
            if costs.iloc[0] > complete:
                notes.append(
                    f"Without {costs.index[0]}, {complete + costs.iloc[0]:,} rows would be "
                    f"complete instead of {complete:,}."
                )
            break
        notes.append(f"Left out {name}, which has gaps and tells nothing in the complete rows.")
        gaps, explaining = gaps.drop(columns=name), [each for each in explaining if each != name]
    why = f"with a missing cell in {listed(gaps.columns.tolist())}"
    return _keep(frame, ~gaps.any(axis=1), why, notes), explaining


def _is_used(column: pd.Series) -> bool:
    return len(column) > 1 and _encode(column.to_frame(), True, may_be_bare=True) is not None


def _encode(frame: pd.DataFrame, unpenalised: bool, may_be_bare: bool) -> EncodedTable | None:
    try:
        return encode(frame, drop_first=unpenalised)
    except NoColumnError:
        if may_be_bare:
            return None
        raise


def _reread(column: pd.Series) -> pd.Series:
    """Read text once more, since the word that made it text may have gone with a dropped row."""
    if column.dtype.kind in "mM":
        raise InputError(f"Column {column.name!r} holds dates, but numbers or classes are needed.")
    if column.dtype.kind in "fiub" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    again = cells.interpret(column, cells.Style(usual_decimal="."))
    return again if again.dtype.kind in "fiu" else column


def _numbers(column: pd.Series) -> FloatArray:
    if (column := _reread(column)).dtype.kind not in "fiub":
        refuse_stray_words(column)
        raise InputError(f"Column {column.name!r} holds text, but numbers are needed here.")
    values = column.to_numpy(np.float64)
    refuse_infinities(column.to_frame(), values[:, None])
    return values


def _unified(column: pd.Series) -> pd.Series:
    """Give words that differ only in letter case their commonest spelling."""
    if column.dtype.kind in "fiub":
        return column
    words = column.astype(str).where(column.notna())
    keys = {word: cells.key(word) for word in words.value_counts().index[::-1]}
    spellings = {key: word for word, key in keys.items()}
    return words.map({word: spellings[key] for word, key in keys.items()})


def read_target(column: pd.Series, classes: bool | None) -> tuple[AnyArray, bool]:
    """Return the target's values, and whether they are classes."""
    text = column.dtype.kind not in "fiub"
    if text and classes is not False:
        refuse_stray_words(column)
    y = _unified(column).to_numpy(str) if text and classes is not False else _numbers(column)
    counts = np.unique(y, return_counts=True)[1]
    distinct = len(counts)
    if distinct == 1:
        raise InputError(f"The target {column.name!r} is constant, so there is nothing to explain.")
    if not (text or distinct == 2 if classes is None else classes):
        return y, False
    if distinct > min(_MOST_CLASSES, max(len(y) / 2, 2)):
        raise InputError(
            f"The target {column.name!r} has {distinct:,} different values in {len(y):,} rows, "
            "which is too many for classes."
        )
    if not text and distinct > _FEW_CLASSES and 4 * (lone := int(sum(counts == 1))) > distinct:
        raise InputError(
            f"The target {column.name!r} looks like a quantity, not classes: {lone:,} of its "
            f"{distinct:,} different numbers occur only once. Fit a regression, such as "
            "--model lasso, or write the classes as words."
        )
    return (y if text or (y % 1).any() else y.astype(np.int64)), True
