"""Read dates in their usual spellings, and never guess between day and month."""

import contextlib
import re
from typing import Any

import numpy as np
import pandas as pd

from tightfit.core.arrays import FloatArray

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AP]M)?"
    r" ?(?P<zone>Z|UTC|[-+]\d\d(?::?\d\d)?)?)?"
)
_YEAR, _DAY = r"(?P<year>\d{4}|\d\d)", r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_NAME = r"(?P<month>[a-z]{3,9})"
_YEAR_FIRST, _YEAR_LAST, *_NAMED = (
    re.compile(form + _TIME, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        # With points and a short year, only 01.02.24 is a date: 1.2.24 is a version.
        rf"(?!\d\.\d+\.\d\d\b|\d+\.\d\.\d\d\b)"
        rf"(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}[-./ ]*{_NAME}[-.,/ ]*{_YEAR}",
        rf"{_NAME}\.? {_DAY},? (?P<year>\d{{4}})",
    )
)
_WHOLE_MONTHS = [re.compile(r"(?P<year>[12]\d{3})-(?P<month>\d\d)")]
_WHOLE_MONTHS.append(re.compile(rf"{_NAME}[- ](?P<year>\d{{4}})", re.IGNORECASE))
# With points only 18.00.00 is a time: 18.00 is a number.
_CLOCK = re.compile(
    r"([01]?\d|2[0-4])(?::|\.(?=\d\d\.))([0-5]\d)(?:[:.]([0-5]\d(?:\.\d+)?))? ?(?:([AP])\.?M\.?)?",
    re.IGNORECASE | re.ASCII,
)
_PROBE = 100


def read_dates(words: list[str], order: str | None) -> Any:
    """Return the words as datetimes in UTC, or None unless each is one certain date."""
    if not all(map(is_date, words[:_PROBE])):
        return None
    readings = [dates for dates in _readings(words, order) if not np.isnat(dates).any()]
    return readings[0] if readings and (readings[0] == readings[-1]).all() else None


def read_timestamps(column: pd.Series, first: str) -> pd.Series | None:
    """Return a column in ISO 8601 as datetimes, many times faster than word by word."""
    if not (_YEAR_FIRST.fullmatch(first) and column.dtype == "str"):
        return None
    if getattr(column.dtype, "storage", None) == "pyarrow":
        with contextlib.suppress(ValueError):  # It is ten times faster, but takes no time zone.
            return column.astype("timestamp[us][pyarrow]").astype("datetime64[us]")
    dates = pd.Series(_from_iso(column), column.index, name=column.name, copy=False)
    # pandas also takes a bare year, or "now".
    is_whole = dates.count() == column.count() and column.str.len().min() >= 8
    return dates if is_whole else None


def is_date(word: str) -> bool:
    """Say whether a cell is spelled like a date."""
    return _match(word) is not None


def date_fault(words: list[str]) -> tuple[int, str] | None:
    """If text is mostly dates, return the position of a word that is no certain date, and why."""
    shaped = [bool(found and "day" in found.groupdict()) for found in map(_match, words[:_PROBE])]
    if 2 * sum(shaped) <= len(shaped):
        return None
    readings = _readings(words, None)
    unread = min(map(np.isnat, readings), key=np.count_nonzero)
    if 2 * unread.sum() > len(words):
        return None
    if unread.any():
        return int(unread.argmax()), "Write a date like the others or empty the cell"
    unclear = readings[0] != readings[-1]
    advice = "Give --dates dmy if the day comes first or --dates mdy if the month does"
    return (int(unclear.argmax()), advice) if unclear.any() else None


def days(column: pd.Series) -> FloatArray:
    """Return datetimes as days since 1970-01-01 UTC, and durations as days."""
    if column.dtype.kind == "M":
        column = column.dt.as_unit("us") - pd.Timestamp(0, unit="s", tz=column.dt.tz)
    return np.asarray(column / pd.Timedelta(days=1), np.float64)


def hours(word: str) -> float:
    """Return a time of day, such as 18:30 or 6:30 PM, as hours since midnight. Otherwise NaN."""
    if not (found := _CLOCK.fullmatch(word)):
        return np.nan
    hour, minute, second, half = found.groups()
    whole = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    return whole + int(minute) / 60 + float(second or 0) / 3600


def _match(word: str) -> re.Match[str] | None:
    for form in (_YEAR_FIRST, _YEAR_LAST, *_NAMED, *_WHOLE_MONTHS):
        if found := form.fullmatch(word):
            return found if found["month"].isdecimal() or _month(found["month"]) else None
    return None


def _month(name: str) -> int:
    return int(name) if name.isdecimal() else _MONTHS.get(name.lower(), 0)


def _readings(words: list[str], order: str | None) -> list[Any]:
    """Return the dates under each order of day and month that they may have."""
    matches = [_match(word) for word in words]
    # Nobody puts the month first between points.
    is_open = any(found and found.re is _YEAR_LAST and found["mark"] != "." for found in matches)
    orders = [order] if order else ["dmy", "mdy"] if is_open else ["dmy"]
    return [_from_iso([_iso(found, each) if found else "" for found in matches]) for each in orders]


def _iso(found: re.Match[str], order: str) -> str:
    parts = found.groupdict()
    year, month, day = int(parts["year"]), _month(parts["month"]), int(parts.get("day", 1))
    if found.re is _YEAR_LAST and order == "mdy":
        month, day = day, month
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # As POSIX reads two digits.
    date = f"{year:04}-{month:02}-{day:02}"
    if not parts.get("hour"):
        return date
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    zone = parts["zone"] or ""
    return f"{date}T{hour:02}{parts['rest']}{'' if zone.isalpha() else zone}"


def _from_iso(words: list[str] | pd.Series) -> Any:
    cells = pd.Series(words, copy=False)
    dates = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True, cache=False)
    return dates.dt.tz_localize(None).dt.as_unit("us").to_numpy()
