"""The hypotheses, checked once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_floats
from tightfit.core.errors import InputError
from tightfit.core.labels import Labels


@dataclass(frozen=True)
class Distributions:
    """The probabilities of the outcomes under each hypothesis, and any labels that they had."""

    rows: list[FloatArray]
    hypotheses: list[str]
    outcomes: Any
    named: bool

    def labels_beside(self, given: Labels) -> Labels:
        """Return the hypotheses' names or, if neither they nor ``given`` use any, their numbers."""
        import pandas as pd

        by_name = self.named or given.isin(self.hypotheses).any()
        return pd.Index(self.hypotheses) if by_name else pd.RangeIndex(len(self.rows))


def check_distributions(given: Sequence[Any]) -> Distributions:
    """Take arrays, or series and dicts, which are matched by their labels."""
    arguments = ["p", "q", *(f"hypothesis {j}" for j in range(2, len(given)))]
    rows, outcomes = [], None
    for name, values in zip(arguments, given, strict=True):
        if isinstance(values, Mapping):
            import pandas as pd

            values = pd.Series(values)
        if hasattr(values, "reindex") and values.ndim == 1:
            outcomes = values.index if outcomes is None else outcomes
            values = _aligned(name, values, outcomes)
        rows.append(check_distribution(name, values))
        if len(rows[-1]) != len(rows[0]):
            raise InputError(
                f"p has {len(rows[0]):,} outcomes but {name} has {len(rows[-1]):,}. "
                "Give every outcome a probability under each hypothesis, even if it is 0."
            )
    names = [getattr(values, "name", None) for values in given]
    named = [name for name in names if name and isinstance(name, str)]
    distinct = len(set(named)) == len(given)
    return Distributions(rows, named if distinct else arguments, outcomes, distinct)


def _aligned(name: str, values: Any, outcomes: Any) -> Any:
    if values.index.has_duplicates:
        raise InputError(f"{name} repeats {values.index[values.index.duplicated()][0]!r}.")
    if values.index.equals(outcomes):
        return values
    if len(unshared := values.index.symmetric_difference(outcomes, sort=False)):
        raise InputError(
            f"The outcome {unshared[0]!r} is not listed under every hypothesis. "
            "Give it a probability under each, even if it is 0."
        )
    return values.reindex(outcomes)


def check_distribution(name: str, values: Any) -> FloatArray:
    """Return numbers that are not negative and that total 1, up to the rounding of their type."""
    array = check_floats(name, values)
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a list of probabilities, not of shape {array.shape}.")
    if not array.min() >= 0:
        place = int(np.argmin(array >= 0))
        raise InputError(
            f"{name} is {'NaN' if np.isnan(array[place]) else f'negative ({array[place]:g})'} at "
            f"position {place}. A probability is a number from 0 to 1."
        )
    with np.errstate(over="ignore"):
        total = float(array.sum())
    if abs(total - 1) > (1e-5 if np.asarray(values).dtype == np.float32 else 1e-8):
        raise InputError(f"{name} totals {total:.10g}, not 1. Divide counts by their sum.")
    return array
