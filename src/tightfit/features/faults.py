"""Refuse cells that would spoil a fit without anybody noticing."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.core.wording import listed
from tightfit.features import cells
from tightfit.features.dates import date_fault

_NINES = re.compile(r"-9|-0\.99+|-?9\.99+|-?99+(?:\.9+)?")


def misfit(column: pd.Series, position: int, holds: str, advice: str) -> InputError:
    """Return the error that names a cell which does not belong in its column."""
    cell = str(column.iloc[position])[:60]
    return InputError(
        f"Column {column.name!r} holds {holds}, but {_row(column.index, position)} has {cell!r}. "
        f"{advice}."
    )


def _row(index: pd.Index, position: int) -> str:
    return f"data row {(index[position] if index.dtype.kind in 'iu' else position) + 1}"


def refuse_infinities(frame: pd.DataFrame, values: FloatArray) -> None:
    """Name the first infinite cell of a frame with these values."""
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"Column {frame.columns[column]!r} is infinite in {_row(frame.index, row)}. "
            "Correct or empty the cell."
        )


def refuse_stray_words(column: pd.Series) -> None:
    """Refuse text that is mostly numbers or dates, which would otherwise turn into categories."""
    codes, words = cells.distinct_words(column)
    if not words or any(map(cells.is_padded, words)):
        return
    if fault := date_fault(words):
        advice = f"{fault[1]}, or drop the column"
        raise misfit(column, int(np.argmax(codes == fault[0])), "dates", advice)
    numeric = np.array([cells.is_number(word) for word in words])
    counts = np.bincount(codes[codes >= 0])
    numbers, others, strays = numeric.sum(), (~numeric).sum(), counts[~numeric].sum()
    # Many different words among whole numbers make a code, such as that of a ticket.
    fractions = sum(not word.isdecimal() for word in itertools.compress(words, numeric))
    is_measured = fractions > max(5, others / 4) or (numbers > max(5, others) and others < 20)
    if is_measured or strays <= max(0.1 * counts.sum(), numbers >= 2):
        odd = int(np.argmin(numeric)) if others else cells.odd_number(words)
        if odd is not None:
            advice = "Correct the cell, give it to --na if it means missing, or drop the column"
            raise misfit(column, int(np.argmax(codes == odd)), "numbers", advice)


def refuse_missing_codes(names: Sequence[str], values: FloatArray) -> None:
    """Refuse a number, such as -999, that plainly stands for a missing cell.

    It is a column's least or greatest value, far from the rest, and either all nines or a round
    negative number that several columns repeat.
    """
    found: list[tuple[float, str]] = []
    for extremes in np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0):
        possible = [x for x in np.unique(extremes[extremes == extremes.round(4)]) if _may_code(x)]
        for j in np.flatnonzero(np.isin(extremes, possible)).tolist():
            if _is_isolated(extremes[j], values[:, j]):
                found.append((float(extremes[j]), names[j]))
    spread = Counter(code for code, _ in found)
    codes = [code for code, count in spread.items() if count > 1 or _is_nines(code)]
    if codes:
        where = listed(list(dict.fromkeys(name for code, name in found if code in codes)))
        spelled = [f"{code:.15g}" for code in codes[:5]]
        raise InputError(
            f"Cells of {' and '.join(spelled)} lie far from all others in {where}, like a code "
            f"for missing. Give {' '.join(f'--na {code}' for code in spelled)} if they are "
            "missing, or --keep-codes if they were measured."
        )


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.15g}"))


def _may_code(value: float) -> bool:
    return _is_nines(value) or (value <= -50 and value % 1 == 0)


def _is_isolated(code: float, column: FloatArray) -> bool:
    repeats = np.count_nonzero(column == code)
    rest = column[(column != code) & ~np.isnan(column)]
    if len(rest) < 10 or (low := rest.min()) == (high := rest.max()):
        return False
    distance = max(low - code, code - high) / (high - low)
    if not _is_nines(code):
        return bool(repeats > 1 and distance > 1)
    if code < 0 <= low and repeats > 1:
        return bool(code <= -99 or distance > 1)
    # A price of 99 or 9.99 may well top a few cheap ones.
    if abs(code) < 999:
        return bool(repeats > 1 and distance > 5)
    return bool(distance > (3 if repeats > 1 else 8))
