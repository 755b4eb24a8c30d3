"""The inputs of the races: seeded simulations and public tables."""

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from benchmarks import problems
from benchmarks.harness import DATA


def simulate(rows, columns, seed, curved):
    """Return AR(1) columns and two classes, with 3% of the labels flipped."""
    X = np.ascontiguousarray(problems.simulate(rows, columns, seed)[0])
    rng = np.random.default_rng(seed + 1)
    score = X @ rng.standard_normal(columns) / np.sqrt(columns)
    if curved:
        score += X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2])
    return X, ((score > np.median(score)) ^ (rng.random(rows) < 0.03)).astype(int)


def public(name, dense=False):
    """Return one of the tables in LIBSVM's format."""
    X, y = load_svmlight_file(str(DATA / "classification" / f"{name}.svm.gz"))
    layout = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X.toarray() if dense else sparse.csr_matrix(layout, X.shape), y.astype(int)


def reuters():
    """Return tf-idf of words and word pairs, and which stories are about an acquisition."""
    X, y = problems.reuters()
    X.sort_indices()
    return X, y.astype(int)


def golub():
    """Return 72 x 7,129 standardised probe intensities, and the kinds of leukaemia."""
    X, y = problems.table("golub", "class", "classification")
    return problems.standardized(X)[0], (y == "AML").astype(int)


def spam():
    """Return 4,601 x 57 standardised counts, and which messages are spam."""
    X, y = problems.table("spam", "spam", "classification")
    return problems.standardized(X[:, 1:])[0], y
