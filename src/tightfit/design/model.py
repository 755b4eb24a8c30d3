"""The terms of a model, and the columns that they give for settings of the factors."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement, product
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_finite, check_floats
from tightfit.core.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

DEGREES = {"linear": 1, "interaction": 2, "quadratic": 2, "cubic": 3}
Term = tuple[str, ...]  # The factors that are multiplied. A repeat is a power.


@dataclass(frozen=True)
class Numeric:
    """A factor that enters the model as ``(value - center) / scale``."""

    name: str
    center: float
    scale: float

    def labels(self, power: int, full: bool) -> list[str]:
        return [self.name if power == 1 else f"{self.name}^{power}"]

    def code(self, values: Any, source: str, full: bool) -> FloatArray:
        numbers = check_floats(f"{self.name!r} in {source}", values)
        check_finite(f"{self.name!r} in {source}", numbers)
        return ((numbers - self.center) / self.scale)[None]


@dataclass(frozen=True)
class Categorical:
    """A factor with named levels.

    Its contrasts compare each level with the mean of those before it. They are orthonormal, so no
    criterion depends on the order of the levels. A term that has no lower term to be compared with
    takes one indicator for each level instead.
    """

    name: str
    levels: list[Any]

    def labels(self, power: int, full: bool) -> list[str]:
        return [f"{self.name}[{level}]" for level in self.levels[0 if full else 1 :]]

    def code(self, values: Any, source: str, full: bool) -> FloatArray:
        import pandas as pd

        places = pd.Index(self.levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
        if places.min(initial=0) < 0:
            row = int(np.argmin(places))
            raise InputError(
                f"{self.name!r} in {source} is {list(values)[row]!r} at row {row}. "
                f"Its levels are {', '.join(map(str, self.levels))}."
            )
        size = len(self.levels)
        if full:
            return np.eye(size)[:, places]
        later, level = np.arange(1, size)[:, None], np.arange(size)
        contrasts = (later * (level == later) - (level < later)) / np.sqrt(
            later * (later + 1) / size
        )
        return contrasts[:, places]


Factor = Numeric | Categorical


@dataclass(frozen=True)
class Model:
    """Factors, and the products of them that are the model's terms."""

    factors: dict[str, Factor]
    terms: list[Term]

    @property
    def width(self) -> int:
        """The number of coefficients."""
        return sum(prod(map(len, self._labels(term))) for term in self.terms)

    @property
    def names(self) -> list[str]:
        """The name of each coefficient."""
        parts = (part for term in self.terms for part in product(*self._labels(term)))
        return ["*".join(part) or "Intercept" for part in parts]

    def _labels(self, term: Term) -> list[list[str]]:
        powers = Counter(term).items()
        return [self.factors[f].labels(power, self._is_full(f, term)) for f, power in powers]

    def _is_full(self, name: str, term: Term) -> bool:
        """Say whether a category needs all its levels, as nothing spans the rest of the term."""
        rest = tuple(each for each in term if each != name)
        if not isinstance(self.factors[name], Categorical) or rest in self.terms:
            return False
        earlier = self.terms[: self.terms.index(term)]
        return not any(
            tuple(each for each in other if each != f) == rest
            for other in earlier
            for f in other
            if isinstance(self.factors[f], Categorical)
        )

    def matrix(self, runs: "DataFrame", source: str) -> FloatArray:
        """Return the model matrix for settings of the factors."""
        if missing := [name for name in self.factors if name not in runs.columns]:
            raise InputError(f"There is no column for the factor {missing[0]!r} in {source}.")
        keys = [[(name, self._is_full(name, term)) for name in term] for term in self.terms]
        coded = {
            (name, full): self.factors[name].code(runs[name], source, full)
            for name, full in dict.fromkeys(key for term in keys for key in term)
        }
        columns = np.ones((self.width, len(runs)))
        parts = (part for term in keys for part in product(*(coded[key] for key in term)))
        for column, part in zip(columns, parts, strict=True):
            for values in part:
                column *= values
        return columns.T


def can_shift(name: str, terms: list[Term]) -> bool:
    """Say whether adding a constant to a factor leaves the span of the terms as it is."""
    lower = {term[:i] + term[i + 1 :] for term in terms for i, f in enumerate(term) if f == name}
    return lower <= set(terms)


def read_terms(model: Any, numeric: dict[str, bool]) -> list[Term]:
    """Return the terms of a named model, or of a list such as ``["a", "a^2", "a*b"]``.

    ``numeric`` says for each factor whether it has powers.
    """
    if isinstance(model, str) and model in DEGREES:
        choose = combinations if model == "interaction" else combinations_with_replacement
        terms = [term for size in range(DEGREES[model]) for term in choose(numeric, size + 1)]
        return [term for term in terms if all(numeric[f] or term.count(f) == 1 for f in term)]
    if not (isinstance(model, list | tuple) and model):
        raise InputError(
            f"model must be {', '.join(map(repr, DEGREES))} or a list of terms, not {model!r}."
        )
    return list(dict.fromkeys(_read_term(str(text), numeric) for text in model))


def _read_term(text: str, numeric: dict[str, bool]) -> Term:
    names: list[str] = []
    for part in [text] if text in numeric else map(str.strip, text.split("*")):
        power = None if part in numeric else re.fullmatch(r"(.*?)\s*\^\s*([1-9]\d?)", part)
        names += [power[1]] * int(power[2]) if power else [part]
    for name in names:
        if name not in numeric:
            raise InputError(
                f"The term {text!r} names {name!r}, but the factors are {', '.join(numeric)}."
            )
        if names.count(name) > 1 and not numeric[name]:
            raise InputError(f"The term {text!r} has a power of {name!r}, which is categorical.")
    return tuple(sorted(names, key=list(numeric).index))
