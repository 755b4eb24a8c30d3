"""Count a dictionary's words and phrases in texts."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tightfit.core.arrays import AnyArray
from tightfit.core.errors import InputError

_ASCII = re.compile(r"[a-z0-9_]+|[^\t-\r\x1c- ]")  # Ranges match faster than Unicode's classes.
_ENDS = ""  # In a node of the tree of terms, this key lists the terms that end there.


class TermCounter(TransformerMixin, BaseEstimator):
    """Count how often each text holds each of some words and phrases.

    Only whole words match. Letter case, line breaks and the amount of space do not matter, but
    punctuation does: ``"interest. Rate"`` does not hold ``"interest rate"``. The words inside a
    phrase count for their own terms too. A missing text counts as empty.

    Parameters
    ----------
    terms : list of str
        The words and phrases, in the order of the result's columns.

    Attributes
    ----------
    terms_ : list of str

    Examples
    --------
    >>> counter = TermCounter(["rate", "interest rate", "cut"])
    >>> counter.fit_transform(["Interest\\nrate cut; rates and rate cutters"]).toarray()
    array([[2, 1, 1]])
    """

    def __init__(self, terms: Iterable[str] = ()) -> None:
        self.terms = terms

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the terms. Nothing is learnt from X."""
        self.terms_ = _check_terms(self.terms)
        return self

    def transform(self, X: Any) -> Any:
        """Return a sparse matrix of counts, with a row for each text of X."""
        terms = self.get_feature_names_out()
        tree: dict[str, Any] = {}
        for column, term in enumerate(terms):
            node = functools.reduce(
                lambda at, token: at.setdefault(token, {_ENDS: []}), tokens(term), tree
            )
            node[_ENDS].append(column)
        columns: list[int] = []
        starts = [0]
        for text in check_texts(X):
            columns.extend(_matches(tree, tokens(text)))
            starts.append(len(columns))
        layout = np.ones(len(columns), np.int64), columns, starts
        counts = sparse.csr_matrix(layout, shape=(len(starts) - 1, len(terms)))
        counts.sum_duplicates()
        return counts

    def get_feature_names_out(self, input_features: Any = None) -> AnyArray:
        """Return the terms."""
        check_is_fitted(self)
        return np.array(getattr(self, "terms_", None) or _check_terms(self.terms), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.requires_fit = False
        return tags


def tokens(text: str) -> list[str]:
    """Return the words and punctuation marks of a text, in one letter case and Unicode form."""
    if text.isascii():
        return _ASCII.findall(text.lower())
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return _pattern().findall(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


def check_texts(X: Any) -> list[str]:
    """Return a list, series or one-column table of texts, with "" for a missing one."""
    if isinstance(X, str | bytes) or not isinstance(X, Iterable) or sparse.issparse(X):
        raise InputError(f"X must be a list of texts, not one {type(X).__name__}.")
    if len(shape := getattr(X, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise InputError(f"X must be one column of texts, not shape {shape}.")
        X = np.asarray(X, object)[:, 0]
    texts = list(X)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            if pd.isna(text) is not True:
                raise InputError(f"Row {row} of X is {type(text).__name__}, not text.")
            texts[row] = ""
    return texts


@functools.cache
def _pattern() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which many scripts write their vowels with.
    marks = (c for c in map(chr, range(0x20000)) if unicodedata.category(c)[0] == "M")
    return re.compile(rf"[\w{''.join(marks)}]+|\S")


def _matches(tree: dict[str, Any], words: list[str]) -> list[int]:
    found: list[int] = []
    nodes = list(map(tree.get, words))
    words.append(" ")  # No term goes on with this, so no walk passes the end.
    for place in itertools.compress(itertools.count(), nodes):
        node = nodes[place]
        while node:
            found += node[_ENDS]
            node = node.get(words[place := place + 1])
    return found


def _check_terms(terms: Any) -> list[str]:
    if isinstance(terms, str | bytes | Mapping | set | frozenset | Iterator):
        raise InputError(
            f"terms must be a list of words and phrases, not a {type(terms).__name__}."
        )
    if not isinstance(terms, Iterable) or not (terms := list(terms)):
        raise InputError("terms is empty. List the words and phrases to count.")
    for place, term in enumerate(terms):
        if not (isinstance(term, str) and term.strip()):
            raise InputError(f"terms[{place}] must be a word or phrase, not {term!r}.")
    return [str(term) for term in terms]
