"""Apply a loaded model to the rows of a file."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tightfit.cli.tables import read_table
from tightfit.completion.ids import columns_for
from tightfit.core.errors import InputError
from tightfit.core.wording import counted
from tightfit.features.encoding import Encoding, is_sparse, select
from tightfit.features.table_model import TableModel
from tightfit.features.target import find_column


def predictions(
    model: Any, data: str, reading: dict[str, Any], keep: Sequence[str]
) -> pd.DataFrame:
    """Return the columns to ``keep``, ``prediction``, and any probabilities, row for row."""
    if not hasattr(model, "predict") or not hasattr(model, "certificate_"):
        raise InputError(f"A {type(model).__name__} makes no predictions. Load it in Python.")
    rates = hasattr(model, "knows")
    typed = rates or [*keep, *getattr(model, "text_columns", ())]
    kept, note = list(dict.fromkeys(keep)), reading["on_note"]
    # An empty row among the others keeps its place, so that the result lines up with the file.
    frame = read_table(data, **reading, text=typed, empty="inner")
    copied = select(frame, kept, "--keep names")
    found = _ratings(model, frame, note) if rates else _rows(model, frame, note)
    return pd.concat([copied, pd.DataFrame(found)], axis=1)


def _rows(model: Any, frame: pd.DataFrame, note: Callable[[str], Any]) -> dict[str, Any]:
    if not isinstance(model, TableModel):
        model = TableModel(model, "", _plain_columns(model, frame))
    values, probabilities = model.outputs(frame, note)
    values = values.reshape(len(frame), -1)
    names = [f"prediction{f'_{j + 1}' if j else ''}" for j in range(values.shape[1])]
    found = dict(zip(names, values.T, strict=True))
    if probabilities is not None:
        labels = (f"probability={label}" for label in model.classes_)
        found |= dict(zip(labels, probabilities.T, strict=True))
    return found


def _plain_columns(estimator: Any, frame: pd.DataFrame) -> Encoding:
    """Say which columns an estimator that was fitted in Python takes."""
    count = estimator.n_features_in_
    if hasattr(estimator, "feature_names_in_"):
        return Encoding.of_numbers(estimator.feature_names_in_.tolist())
    if any(map(is_sparse, frame.dtypes)):  # As scikit-learn reads svmlight: from 0 if 0 is used.
        names = [f"x{j + ('x0' not in frame)}" for j in range(count)]
        return replace(Encoding.of_numbers([]), sparse_numbers=names)
    if frame.shape[1] != count:
        raise InputError(
            f"The model was fitted on {counted(count, 'column')} without names, but the table has "
            f"{frame.shape[1]:,}. Give those columns alone, in their order."
        )
    return Encoding.of_numbers(frame.columns.tolist())


def _ratings(model: Any, frame: pd.DataFrame, note: Callable[[str], Any]) -> dict[str, Any]:
    if frame.shape[1] < 2:
        raise InputError("A model of ratings needs a table that begins with a user and an item.")
    user, item = _pair_columns(model, frame)
    pairs = pd.DataFrame(
        {0: _as_ids(frame[user], model.users_), 1: _as_ids(frame[item], model.items_)}
    )
    if (unknown := ~model.knows(pairs)).any():
        note(
            f"The fit never saw the user or the item of {counted(unknown.sum(), 'row')}, first in "
            f"data row {np.argmax(unknown) + 1}. Used the mean and the effects that are known."
        )
    return {"prediction": model.predict(pairs)}


def _pair_columns(model: Any, frame: pd.DataFrame) -> list[str]:
    """Find the user and the item by the fit's names, else as ``tightfit recommend`` does."""
    with contextlib.suppress(InputError):
        if names := getattr(model, "pair_names_", None):
            return [find_column(frame, name) for name in names]
    return columns_for(["user", "item"], frame.columns, {})[0]


def _as_ids(words: pd.Series, known: pd.Index) -> pd.Series:
    """Return the model's own id for each word that spells one. A file cannot tell 7 from "7"."""
    exact = {str(each): each for each in known.tolist()}
    # A column of whole numbers that has a gap is often saved as 7.0, in either table.
    spelled = {
        word.removesuffix(".0") + ending: each
        for word, each in exact.items()
        if word.removesuffix(".0").removeprefix("-").isdecimal()
        for ending in ("", ".0")
    } | exact
    return pd.Series([spelled.get(word, word) for word in words.fillna("").tolist()], dtype=object)
