import re

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from tightfit import InputError, LinearSVC, TermCounter


def counts(terms, *texts):
    return TermCounter(terms).fit_transform(texts).toarray().tolist()


def test_counts_equal_those_of_a_regular_expression():
    rng = np.random.default_rng(0)
    words, gaps = ["oil", "Oil", "soil", "price", "prices", "up"], [" ", "\n", "  ", ", ", "-"]
    texts = ["".join(np.char.add(rng.choice(words, 60), rng.choice(gaps, 60))) for _ in range(20)]
    terms = ["price", "oil price", "oil", "oil oil", "OIL price up", "gas", "oil"]
    patterns = [r"(?i)\b(?=" + r"\s+".join(term.split()) + r"\b)" for term in terms]
    assert counts(terms, *texts) == [[len(re.findall(p, text)) for p in patterns] for text in texts]


def test_punctuation_and_other_scripts_are_matched_as_written():
    assert counts(["S&P 500", "u.s.", "c++", ".*"], "The U.S. s&p\r\n500, C+ and C++") == [
        [1, 1, 1, 0]
    ]
    assert counts(["straße", "café", "moody's"], "STRASSE cafe\u0301 Moody\u2019s cafe") == [
        [1, 1, 1]
    ]
    assert counts(["कम"], "कमी कम") == [[1]]


def test_missing_texts_are_empty_and_a_pipeline_takes_a_frame():
    frame = pd.DataFrame({"story": ["oil up", None, "deal done", "big deal"]})
    pipeline = clone(make_pipeline(TermCounter(["oil", "deal"]), LinearSVC()))
    assert pipeline.fit(frame, [0, 0, 1, 1]).predict(["a deal", np.nan]).tolist() == [1, 0]
    assert pipeline[0].get_feature_names_out().tolist() == ["oil", "deal"]


@pytest.mark.parametrize(
    ("terms", "texts", "message"),
    [
        ([], ["a"], "empty"),
        ("oil", ["a"], "list of words"),
        (["oil", " "], ["a"], r"terms\[1\]"),
        (["oil"], "one text", "list of texts"),
        (["oil"], ["a", 3], "Row 1"),
        (["oil"], np.array([["a", "b"]]), "one column"),
    ],
)
def test_bad_input_is_named(terms, texts, message):
    with pytest.raises(InputError, match=message):
        TermCounter(terms).fit_transform(texts)
