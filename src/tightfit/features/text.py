"""Turn a table with columns of free text into rows for a support vector machine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.features.table import EncodedTable
from tightfit.features.terms import TermCounter

_WORDS = r"\w\w+"


@dataclass(frozen=True)
class Vocabulary:
    """The terms that are counted in one column: a dictionary's, or else its own words."""

    column: str
    terms: list[str]
    is_dictionary: bool

    def count(self, frame: pd.DataFrame) -> Any:
        """Return how often each row holds each term."""
        texts = _texts(frame[self.column])
        if self.is_dictionary:
            return TermCounter(self.terms).transform(texts)
        return CountVectorizer(token_pattern=_WORDS, vocabulary=self.terms).transform(texts)


@dataclass(frozen=True)
class Weighting:
    """How the encoded table and the counts of terms are put on one scale.

    The table becomes ``(matrix - centres) * factors``. A count n becomes ``(1 + log n)`` times
    its term's rarity, and each text then gets the length 1.
    """

    vocabularies: list[Vocabulary]
    rarities: list[FloatArray]
    centres: FloatArray
    factors: FloatArray

    def transform(self, matrix: Any, frame: pd.DataFrame) -> Any:
        """Return new rows, from their encoded table (None if there is none) and their cells."""
        return self.apply(matrix, [each.count(frame) for each in self.vocabularies])

    def apply(self, matrix: Any, counts: list[Any]) -> Any:
        """Return rows whose terms are already counted."""
        blocks = []
        if sparse.issparse(matrix):
            ones = sparse.csr_array(np.ones((matrix.shape[0], 1)))
            centred = matrix - ones @ sparse.csr_array(self.centres[None])
            blocks.append(centred @ sparse.diags_array(self.factors))
        elif matrix is not None:
            blocks.append(np.multiply(matrix - self.centres, self.factors, order="C"))
        for counted, rarity in zip(counts, self.rarities, strict=True):
            values = (1 + np.log(counted.data)) * rarity[counted.indices]
            layout = values, counted.indices, counted.indptr
            blocks.append(normalize(sparse.csr_array(layout, shape=counted.shape)))
        if len(blocks) == 1:
            return blocks[0]
        return sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")


class TextTable:
    """An encoded table, if there is one, beside the counted terms of some columns of text."""

    def __init__(
        self,
        table: EncodedTable | None,
        frame: pd.DataFrame,
        columns: list[str],
        dictionary: list[str] | None,
        weights: FloatArray | None,
    ) -> None:
        self.table = table
        self.weights = np.ones(len(frame)) if weights is None else weights
        counted = [_count(frame, column, dictionary) for column in columns]
        self.vocabularies = [each[0] for each in counted]
        self.counts = [each[1] for each in counted]
        terms = [f"{each.column}: {term}" for each in self.vocabularies for term in each.terms]
        self.names = (table.names if table else []) + terms

    def learn(self, train: IndexArray | slice = slice(None)) -> tuple[Weighting, Any]:
        """Return the weighting that some rows teach, and every row under it."""
        weights = np.zeros(len(self.weights))
        weights[train] = self.weights[train]
        rarities = []
        for counts in self.counts:
            holders = weights @ (counts > 0)
            rarities.append((1 + np.log((1 + weights.sum()) / (1 + holders))) * (holders > 0))
        matrix, centres, factors = None, np.zeros(0), np.zeros(0)
        if self.table is not None:
            matrix, count = self.table.matrix(train), self.table.numbers.shape[1]
            centres, factors = np.zeros(matrix.shape[1]), np.ones(matrix.shape[1])
            numbers = matrix[:, :count].toarray() if sparse.issparse(matrix) else matrix[:, :count]
            shares, first = weights / (weights.sum() or 1.0), numbers[weights.argmax()]
            centres[:count] = first + shares @ (numbers - first)
            deviations = np.sqrt(shares @ (numbers - centres[:count]) ** 2)
            factors[:count] = 1 / np.where(deviations > 0, deviations, np.inf)
            if self.counts:  # The table then weighs about as much as one text.
                factors /= np.sqrt(count + len(self.table.encoding.categories) or 1)
        weighting = Weighting(self.vocabularies, rarities, centres, factors)
        return weighting, weighting.apply(matrix, self.counts)


@dataclass(frozen=True)
class WeightedClassifier:
    """A classifier that was fitted to rows under a weighting."""

    weighting: Weighting
    classifier: Any

    def predict(self, matrix: Any, frame: pd.DataFrame) -> Any:
        """Return the classes of new rows, from what ``Weighting.transform`` takes."""
        return self.classifier.predict(self.weighting.transform(matrix, frame))


def _texts(column: pd.Series) -> list[str]:
    return [str(cell) for cell in column.astype(object).where(column.notna(), "")]


def _count(
    frame: pd.DataFrame, column: str, dictionary: list[str] | None
) -> tuple[Vocabulary, Any]:
    if frame[column].dtype.kind in "fiubmM":
        raise InputError(f"Column {column!r} holds no text.")
    if dictionary is not None:
        vocabulary = Vocabulary(column, dictionary, True)
        if not (counts := vocabulary.count(frame)).nnz:
            raise InputError(f"No term of the dictionary occurs in column {column!r}.")
        return vocabulary, counts
    counter = CountVectorizer(token_pattern=_WORDS)
    try:
        counts = counter.fit_transform(_texts(frame[column]))
    except ValueError:
        raise InputError(f"Column {column!r} holds no word of two or more letters.") from None
    return Vocabulary(column, counter.get_feature_names_out().tolist(), False), counts
