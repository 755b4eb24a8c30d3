"""The small languages of ``--factor``, ``--forbid`` and ``--cost``. None of it is evaluated."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from tightfit.cli.output import note
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InputError
from tightfit.design.candidates import even_levels, matches

_NUMBER = re.compile(r"[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_NUMERALS = re.compile(r"[-+.:\d\s]+")


def _number(text: str) -> float | None:
    """Read a number. A code such as 007 stays text."""
    if not _NUMBER.fullmatch(text := text.strip()) or not math.isfinite(value := float(text)):
        return None
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _numbers(parts: Sequence[str]) -> list[float] | None:
    found = [value for part in parts if (value := _number(part)) is not None]
    return found if len(found) == len(parts) else None


def read_factors(texts: Sequence[str]) -> dict[str, Any]:
    """Return the ``factors`` of ``candidate_runs``."""
    factors: dict[str, Any] = {}
    for text in texts:
        name, _, levels = (part.strip() for part in text.partition("="))
        parts = [part.strip() for part in levels.split(",")]
        span = _numbers(levels.split(":")) or []
        if name in factors:
            raise InputError(f"--factor names {name!r} twice.")
        if name and len(span) == 2:
            factors[name] = tuple(span)
        elif name and len(span) == 3 and isinstance(span[2], int):
            factors[name] = even_levels(name, span[0], span[1], span[2])
        elif name and all(parts) and len(set(parts)) > 1:
            factors[name] = _numbers(parts) or _categories(text, parts)
        else:
            raise InputError(
                f"Cannot read --factor {text}. Give a range, as in temp=20:80 or temp=20:80:7, "
                "or at least two levels, as in catalyst=A,B,C."
            )
    return factors


def _categories(text: str, parts: list[str]) -> list[str]:
    """Return levels that are not all numbers, unless they are a mistyped range."""
    spans = [":" in part for part in parts]
    if not all(spans) and any(spans) and _NUMERALS.fullmatch("".join(parts)):
        raise InputError(
            f"Cannot read --factor {text}. Give one range or a list of levels, and write decimals "
            "with a point, as in dose=0.5:1.5."
        )
    words = [part for part in parts if _number(part) is None]
    if len(words) < len(parts):
        note(f"In --factor {text}, {words[0]!r} is no number, so all the levels are categories.")
    return parts


def _setting(runs: pd.DataFrame, name: str, text: str) -> Any:
    """Return a level or a range, as ``matches`` takes it."""
    if name not in runs.columns:
        raise InputError(f"There is no factor {name!r}. The factors are {', '.join(runs.columns)}.")
    if runs[name].dtype.kind not in "fiu":
        return next((level for level in runs[name].unique() if str(level) == text), text)
    span = _numbers(text.split(":"))
    if span is None or len(span) > 2 or span[0] > span[-1]:
        raise InputError(f"{name} takes a number, or a rising range such as 1:5, not {text!r}.")
    return tuple(span) if len(span) == 2 else span[0]


def forbidden(text: str, runs: pd.DataFrame) -> Any:
    """Say which runs match a rule such as ``temp=70:80,catalyst=B,C``."""
    found: dict[str, Any] = {}
    name = None
    for part in text.split(","):
        if "=" in part:
            name, _, part = (each.strip() for each in part.partition("="))
        if name is None:
            raise InputError(f"Cannot read --forbid {text}. Write it as in temp=70:80,catalyst=C.")
        found[name] = found.get(name, False) | matches(
            runs, name, _setting(runs, name, part.strip())
        )
    return np.all(list(found.values()), axis=0)


def read_costs(texts: Sequence[str], runs: pd.DataFrame) -> FloatArray:
    """Add up the parts of each run's cost."""
    total = np.zeros(len(runs))
    for text in texts:
        subject, _, amount = text.rpartition(":")
        rate = _number(amount)
        if text in runs.columns:
            subject, rate = text, 1.0
        name, equals, level = (part.strip() for part in subject.partition("="))
        if rate is not None and not subject:
            total += rate
        elif rate is not None and subject in runs.columns:
            if runs[subject].dtype.kind not in "fiu" or runs[subject].isna().any():
                raise InputError(f"--cost needs a number in every row of {subject!r}.")
            total += rate * runs[subject].to_numpy(np.float64)
        elif rate is not None and equals:
            total += rate * matches(runs, name, _setting(runs, name, level))
        else:
            raise InputError(
                f"Cannot read --cost {text}. Give a number, NAME=LEVEL:AMOUNT, NAME:RATE or one of "
                f"the columns {', '.join(runs.columns)}."
            )
    return total
