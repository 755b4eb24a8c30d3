"""Decide what a column of text holds: numbers, dates, truth values or words."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tightfit.core.errors import InputError
from tightfit.features.dates import is_date, read_dates, read_timestamps

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "nat", "null", "#n/a", "#na", "<na>", "\\n"}
    | {"?", ".", "..", "...", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "***", "****"}
)
# Among words these are answers, as in "garden: none". Among numbers they can only be gaps.
_MISSING_NUMBER = frozenset({"none", "missing"})
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}"
_FORMS = {
    ".": re.compile(rf"[-+]?(?:(?:\d++|{_GROUPED})(?:\.\d*)?|\.\d+){_EXPONENT}|[-+]?[iI]nf"),
    ",": re.compile(
        rf"[-+]?(?:(?:\d++|[1-9]\d{{0,2}}(?:\.\d{{3}})+)(?:,\d*)?|,\d+){_EXPONENT}|[-+]?[iI]nf"
    ),
}
_CURRENCY = "$€£¥₹"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?)(?P<currency>[{_CURRENCY}]?) ?(?P<inner>[-(]?)"
    rf"(?P<digits>[1-9]\d{{0,2}}(?:[ ']\d{{3}})+(?:[.,]\d+)?|[.,]?\d[\d.,]*+{_EXPONENT})"
    rf"(?P<unit> ?[%{_CURRENCY}]| ?°[CF]?| [^\W\d][\w/]{{0,7}})?(?P<close>\)?)"
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019\uff0e", "--   '.")
_PROBE = 1000


@dataclass(frozen=True)
class Style:
    """How a file writes its cells.

    ``decimal`` is the user's word. Without it each column's own cells decide, and where they fit
    both marks, ``usual_decimal`` does.
    """

    decimal: str | None = None
    usual_decimal: str | None = None
    dates: str | None = None
    na: tuple[str, ...] = ()
    on_note: Callable[[str], Any] = lambda note: None

    @property
    def na_numbers(self) -> list[float]:
        """The values of those codes for missing that are numbers."""
        codes = [code.replace(",", ".") for code in self.na]
        return [float(code) for code in codes if _FORMS["."].fullmatch(code)]


def key(word: str) -> str:
    """Return a word without its letter case, spacing, Unicode form and final full stop."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).removesuffix(".")


def is_number(word: str) -> bool:
    """Say whether a cell is a number in any spelling."""
    if word.replace(".", "", 1).isdecimal():
        return True
    bare = _bare(word)[0]
    return bool(_FORMS["."].fullmatch(bare) or _FORMS[","].fullmatch(bare))


def is_padded(word: str) -> bool:
    """Say whether a cell is a code such as 007, which a number would not preserve."""
    return len(word) > 1 and word[0] == "0" and word.isdecimal()


def is_long_code(word: str) -> bool:
    """Say whether a cell is a run of more digits than a float holds, as a card's number is."""
    return len(word) > 15 and word.isdecimal()


def decimal_mark(words: Iterable[str]) -> str | None:
    """Return the mark that more of the numbers need, or None if they do not tell."""
    point, comma = _FORMS["."].fullmatch, _FORMS[","].fullmatch
    lead = sum(bool(point(word)) - bool(comma(word)) for word in words)
    return None if lead == 0 else "." if lead > 0 else ","


def odd_number(words: list[str]) -> int | None:
    """Return the position of a number whose unit or decimal mark is not that of the others."""
    bare, units = zip(*map(_bare, words), strict=True)
    form, usual = _FORMS[decimal_mark(bare) or "."], Counter(units).most_common(1)[0][0]
    odd = (j for j, unit in enumerate(units) if unit != usual or not form.fullmatch(bare[j]))
    return next(odd, None)


def distinct_words(column: pd.Series) -> tuple[Any, list[str]]:
    """Return each row's position in a list of trimmed words, or -1 for a missing cell."""
    codes, distinct = pd.factorize(column)
    return codes, [str(word).strip() for word in distinct.tolist()]


def as_typed(column: pd.Series, style: Style) -> pd.Series:
    """Return trimmed text, in which only empty cells and the user's codes are missing."""
    return _trimmed(column, {"", *style.na}.__contains__, max(map(len, ["", *style.na])))


def interpret(column: pd.Series, style: Style) -> pd.Series:
    """Return the column as numbers, dates or truth values if all of it is such, else as text."""
    gaps = MISSING | {code.lower() for code in style.na}
    top = [word for word in distinct_words(column.iloc[:_PROBE])[1] if word.lower() not in gaps]
    if len(top) > _PROBE / 2 and (dates := read_timestamps(column, top[0])) is not None:
        return dates
    is_code = all(map(str.isdecimal, top)) and any(map(is_padded, top))
    if not is_code and any(all(map(test, top)) for test in (_may_be_number, is_date, _is_truth)):
        codes, words = distinct_words(column)
        known = np.array([word.lower() not in gaps for word in words] + [False])
        places = np.where(known, np.cumsum(known) - 1, -1)[codes]
        present = list(itertools.compress(words, known))
        if (values := _values(present, style, column.name, places.min(initial=0) < 0)) is not None:
            return _spread(column, places, pd.Series(values))
        top = present
    spared = "NA" if "NA" not in style.na and _are_region_codes(top) else None
    longest = max(map(len, gaps))
    return _trimmed(column, lambda word: word.lower() in gaps and word != spared, longest)


def _values(words: list[str], style: Style, name: Any, has_gaps: bool) -> Any:
    if not words:
        return np.empty(0)
    if all(map(_is_truth, words)):
        truths = np.array([word.lower() == "true" for word in words])
        return truths.astype(str).astype(object) if has_gaps else truths
    numbers = _numbers(words, style, name)
    return read_dates(words, style.dates) if numbers is None else numbers


def _trimmed(column: pd.Series, is_gap: Callable[[str], bool], longest_gap: int) -> pd.Series:
    """Strip the words and blank the gaps, with no Python step for each of a million ids."""
    if isinstance(column.dtype, pd.StringDtype) and len(column) > _PROBE:
        if 2 * column.iloc[:_PROBE].nunique() > _PROBE:
            column = column.str.strip()
            words = column[column.str.len() <= longest_gap].unique().dropna().tolist()
        else:
            words = column.unique().dropna().tolist()
        if any(word != word.strip() for word in words):
            column = column.str.strip()
        found = [word for word in map(str.strip, words) if is_gap(word)]
        return column.mask(column.isin(found)) if found else column
    codes, words = distinct_words(column)
    return _spread(column, codes, pd.Series([np.nan if is_gap(w) else w for w in words]))


def _may_be_number(word: str) -> bool:
    return is_number(word) or word.lower() in _MISSING_NUMBER


def _is_truth(word: str) -> bool:
    return word.lower() in ("true", "false")


def _spread(column: pd.Series, codes: Any, values: pd.Series) -> pd.Series:
    held = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    spread = pd.api.extensions.take(held, codes, allow_fill=True)
    return pd.Series(spread, index=column.index, name=column.name, copy=False)


def _are_region_codes(words: list[str]) -> bool:
    """Say whether NA would be Namibia or North America among these words."""
    codes = all(word.isupper() and len(word) <= 5 for word in words)
    return codes and any(len(word) == 2 for word in words) and "YES" not in words


def _bare(word: str) -> tuple[str, str]:
    """Split an amount such as ``($1 200.50)`` into a plain signed number and its unit."""
    found = _AMOUNT.fullmatch(word if word.isascii() else word.translate(_TYPOGRAPHY))
    if not found or ((signs := found["sign"] + found["inner"]) == "(") != bool(found["close"]):
        return word, ""
    digits = found["digits"].replace(" ", "").replace("'", "")
    return signs.replace("(", "-") + digits, found["currency"] + (found["unit"] or "").strip()


def _numbers(words: list[str], style: Style, name: Any) -> Any:
    """Return the words' values, or None unless all are numbers of one form and unit."""
    if not all(map(_may_be_number, words[:_PROBE])):
        return None
    known = np.array([word.lower() not in _MISSING_NUMBER for word in words])
    words = [word for word, is_known in zip(words, known, strict=True) if is_known]
    if all(map(str.isdecimal, words)) and (
        any(map(is_padded, words)) or all(map(is_long_code, words))
    ):
        return None
    unit = ""
    if (mark := _fitting_mark(words, style, name)) is None:
        words, units = map(list, zip(*map(_bare, words), strict=True))
        unit = max(units)
        # People leave a currency sign off some cells, but 5 beside 5% or 5 kg is another matter.
        if not set(units) <= ({unit, ""} if unit in _CURRENCY else {unit}):
            return None
        if (mark := _fitting_mark(words, style, name)) is None:
            return None
    grouping = "," if mark == "." else "."
    values = np.full(len(known), np.nan)
    values[known] = [float(word.replace(grouping, "").replace(",", ".")) for word in words]
    values[np.isin(values, style.na_numbers)] = np.nan
    if unit:
        how = "fractions, so that 50% is 0.5" if unit == "%" else f"numbers in {unit}"
        style.on_note(f"Read {name!r} as {how}.")
    if unit == "%":
        return values / 100
    whole = (np.abs(values) < 2**53).all() and not any(mark in word for word in words)
    return values.astype(np.int64) if whole and (values % 1 == 0).all() else values


def _fitting_mark(words: list[str], style: Style, name: Any) -> str | None:
    """Return the decimal mark under which every word is a number."""
    marks = [mark for mark in style.decimal or ".," if all(map(_FORMS[mark].fullmatch, words))]
    if len(marks) < 2:
        return marks[0] if marks else None
    unclear = next((word for word in words if "," in word or "." in word), None)
    if unclear and not style.usual_decimal:
        raise InputError(
            f"In column {name!r}, the mark in {unclear} may stand for decimals or thousands. "
            "Give --decimal ',' or --decimal '.'."
        )
    return style.usual_decimal or "."
