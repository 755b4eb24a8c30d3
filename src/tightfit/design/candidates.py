"""``candidate_runs``: the runs to choose from, and their model matrix."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import floor, isfinite, log10, prod
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import AnyArray, BoolArray, FloatArray
from tightfit.core.checks import check_finite, check_flag, check_integer
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.design.model import Categorical, Factor, Model, Numeric, Term, can_shift, read_terms
from tightfit.design.space import MOST_TERMS

if TYPE_CHECKING:
    from pandas import DataFrame

_COMFORTABLE = 20_000  # Ranges get fewer levels by default, to keep the grid this small.
_MOST_RUNS = 20_000_000
_MOST_VALUES = 500_000_000


@dataclass(frozen=True, eq=False)
class Candidates:
    """Runs to choose from. ``optimal_design`` takes them, and NumPy sees their ``matrix``.

    Attributes
    ----------
    runs : DataFrame
        The settings of the factors, in the user's units.
    matrix : ndarray
        The model matrix, with one row for each run.
    terms : list of str
        The names of its columns.
    """

    runs: "DataFrame" = field(repr=False)
    matrix: FloatArray = field(repr=False)
    terms: list[str]
    model: Model = field(repr=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of runs and of terms."""
        return self.matrix.shape

    def expand(self, settings: Any, name: str = "settings") -> FloatArray:
        """Return the model matrix for a table of other settings, coded as the candidates are."""
        if isinstance(settings, Candidates):
            settings = settings.runs
        return self.model.matrix(_as_frame(settings, name), name)


def candidate_runs(
    factors: Any,
    model: Any = "quadratic",
    *,
    levels: int | None = None,
    forbid: Any = None,
    intercept: bool = True,
    coded: bool = True,
) -> Candidates:
    """Build every combination of the factors' levels, and the model matrix for them.

    Parameters
    ----------
    factors : dict or frame
        For each name, a range as the tuple ``(low, high)``, or a list of levels. Levels that are
        not numbers are categories. A frame lists the runs themselves.
    model : "linear", "interaction", "quadratic", "cubic" or list of str
        A list names the terms, as in ``["temp", "temp^2", "temp*catalyst"]``.
    levels : int, optional
        How many even steps a range has. The default is 5, or 11 for a cubic, and fewer where the
        grid would pass 20,000 runs.
    forbid : dict, function, or list of them, optional
        Runs to leave out. A dict gives, for some factors, a level, a list of levels or a range,
        and forbids the runs that match them all. A function takes the frame of runs, and returns
        True for those to leave out.
    intercept : bool
        Whether the model has a constant term.
    coded : bool
        Scale each numeric factor to run from -1 to 1. Only A and E designs depend on this.
        A factor is not centred where that would change the model, as without an intercept.

    Returns
    -------
    Candidates

    Examples
    --------
    >>> candidates = candidate_runs({"temp": (20, 80), "catalyst": ["A", "B"]})
    >>> len(candidates), candidates.terms
    (10, ['Intercept', 'temp', 'catalyst[B]', 'temp^2', 'temp*catalyst[B]'])
    """
    if isinstance(factors, Mapping):
        runs = _grid(factors, model, levels)
    elif hasattr(factors, "columns"):
        runs = _as_frame(factors, "factors")
    else:
        raise InputError('factors must be a dict such as {"temp": (20, 80)}, or a frame of runs.')
    if not runs.size:
        raise InputError("factors is empty. Give at least one factor and its levels.")
    if forbid is not None:
        runs = runs[~_forbidden(runs, forbid)]
        runs = runs.reset_index(drop=True) if isinstance(factors, Mapping) else runs
        if runs.empty:
            raise InfeasibleError("Every run is forbidden. Forbid fewer, or add levels.")
    terms = read_terms(model, {name: runs[name].dtype.kind in "fiu" for name in runs})
    if len(terms) > MOST_TERMS:
        raise InputError(
            f"The model has over {MOST_TERMS} terms. Use fewer factors, or a smaller model."
        )
    used = {name for term in terms for name in term}
    coded = check_flag("coded", coded)
    constant: list[Term] = [()] if check_flag("intercept", intercept) else []
    terms = constant + terms
    coding = {
        name: _factor(name, runs[name], coded, can_shift(name, terms))
        for name in runs
        if name in used
    }
    built = Model(coding, terms)
    if built.width > MOST_TERMS or built.width * len(runs) > _MOST_VALUES:
        raise InputError(
            f"The model has {built.width:,} terms for {len(runs):,} runs. The limits are "
            f"{MOST_TERMS} terms and {_MOST_VALUES:,} values. Use fewer levels, or a smaller model."
        )
    return Candidates(runs, built.matrix(runs, "factors"), built.names, built)


def _as_frame(table: Any, name: str) -> "DataFrame":
    import pandas as pd

    if hasattr(table, "columns") and not isinstance(table, pd.DataFrame):
        table = {column: table[column].to_numpy() for column in table.columns}
    try:
        frame = pd.DataFrame(table).rename(columns=str).infer_objects()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table with a column for each factor: {error}") from None
    if frame.columns.has_duplicates:
        raise InputError(f"{name} repeats {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_range(value: Any) -> bool:
    return isinstance(value, tuple) and len(value) == 2 and all(map(_is_number, value))


def even_levels(name: str, low: float, high: float, count: int) -> AnyArray:
    """Return even steps from ``low`` to ``high``, as a person would write them."""
    if not (low < high and isfinite(high - low)):
        raise InputError(f"The range of {name!r} must rise and be finite, not {low} to {high}.")
    if not 2 <= count <= _MOST_RUNS:
        raise InputError(f"The range of {name!r} needs 2 to {_MOST_RUNS:,} levels, not {count:,}.")
    values = np.linspace(low, high, count)
    values[1:-1] = np.round(values[1:-1], 9 - floor(log10((high - low) / count))) + 0.0
    whole = (values == np.round(values)).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values


def _grid(factors: Mapping[Any, Any], model: Any, count: int | None) -> "DataFrame":
    import pandas as pd

    listed = {}
    for name, given in factors.items():
        if isinstance(given, str | Mapping) or not np.iterable(given):
            raise InputError(f"{name!r} must be a (low, high) tuple or a list, not {given!r}.")
        if not _is_range(given):
            values = given if hasattr(given, "dtype") else list(given)
            listed[name] = pd.Series(values).infer_objects().drop_duplicates()
    ranges, others = len(factors) - len(listed), prod(map(len, listed.values()))
    if count is None:
        terms = read_terms(model, dict.fromkeys(map(str, factors), True))
        power = max((term.count(name) for term in terms for name in term), default=1)
        choices = (4 * power - 1, 2 * power + 1) if power > 2 else (5, 3)
        count = next((n for n in choices if others * n**ranges <= _COMFORTABLE), power + 1)
    count = check_integer("levels", count, 2)
    if (size := others * count**ranges) > _MOST_RUNS:
        raise InputError(
            f"The grid has {size:,} runs, and the limit is {_MOST_RUNS:,}. Use fewer levels, or "
            "give a table of sampled runs."
        )
    columns, repeats = {}, size
    for name, given in factors.items():
        series = (
            listed[name]
            if name in listed
            else pd.Series(even_levels(name, given[0], given[1], count))
        )
        if series.empty:
            raise InputError(f"{name!r} has no levels.")
        repeats //= len(series)
        columns[name] = series.array.take(np.arange(size) // max(repeats, 1) % len(series))
    return _as_frame(columns, "factors")


def _factor(name: str, values: Any, coded: bool, shifted: bool) -> Factor:
    if values.isna().any():
        raise InputError(
            f"{name!r} is missing at row {np.argmax(values.isna())}. Fill it or drop it."
        )
    if values.dtype.kind in "mMc":
        raise InputError(f"{name!r} holds {values.dtype}. Turn it into real numbers, or into text.")
    if values.dtype.kind not in "fiu":
        return Categorical(name, values.unique().tolist())
    check_finite(repr(name), values.to_numpy(np.float64))
    low, high = float(values.min()), float(values.max())
    if not coded:
        return Numeric(name, 0.0, 1.0)
    if not shifted:
        return Numeric(name, 0.0, max(-low, high) or 1.0)
    return Numeric(name, low / 2 + high / 2, high / 2 - low / 2 or 1.0)


def _forbidden(runs: "DataFrame", forbid: Any) -> BoolArray:
    out = np.zeros(len(runs), bool)
    for rule in forbid if isinstance(forbid, list | tuple) else [forbid]:
        if isinstance(rule, Mapping) and rule:
            out |= np.all([matches(runs, *each) for each in rule.items()], axis=0)
            continue
        found = np.asarray(rule(runs.copy()) if callable(rule) else None)
        if found.dtype != bool or found.shape != out.shape:
            raise InputError(
                "forbid must hold dicts of levels, or functions that return True or False for "
                "each row of the frame of runs."
            )
        out |= found
    return out


def matches(runs: "DataFrame", name: str, wanted: Any) -> BoolArray:
    """Say which runs have a factor at a level, at one of a list of them, or in a closed range."""
    if name not in runs.columns:
        raise InputError(f"There is no factor {name!r}. The factors are {', '.join(runs.columns)}.")
    column = runs[name]
    numeric = column.dtype.kind in "fiu"
    if _is_range(wanted) and numeric:
        return column.between(*wanted).to_numpy(bool)
    found = np.zeros(len(runs), bool)
    for level in wanted if np.iterable(wanted) and not isinstance(wanted, str) else [wanted]:
        hits = column == level
        if numeric and _is_number(level):
            hits = abs(column - level) <= 1e-12 * (column.max() - column.min())
        if not hits.any():
            raise InputError(f"{level!r} is none of the levels of {name!r}.")
        found |= hits.to_numpy(bool)
    return found
