"""The inputs that the races run on: seeded simulations and public tables."""

import numpy as np
import pandas as pd
from scipy import signal, sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.harness import DATA


def simulate(rows, columns, seed, correlation=0.6, true_columns=40, signal_to_noise=3.0):
    """Return AR(1) columns, and a target made of a few of them plus Gaussian noise."""
    rng = np.random.default_rng(seed)
    shocks = rng.standard_normal((rows, columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    X = signal.lfilter([1.0], [1.0, -correlation], shocks, axis=1)
    chosen = rng.choice(columns, min(true_columns, columns), replace=False)
    mean = X[:, chosen] @ rng.standard_normal(len(chosen))
    return X, mean + mean.std() / signal_to_noise * rng.standard_normal(rows)


def table(name, target, folder="regression"):
    """Return a public table's columns and its target."""
    frame = pd.read_csv(DATA / folder / f"{name}.csv.gz")
    return frame.drop(columns=target).to_numpy(float), frame[target].to_numpy()


def reuters(topic="acq"):
    """Return tf-idf of the words and word pairs of Reuters-21578, and who carries ``topic``."""
    stories = pd.read_csv(DATA / "text" / "reuters21578.csv.gz", keep_default_na=False)
    X = TfidfVectorizer(ngram_range=(1, 2), min_df=3).fit_transform(
        stories.title + " " + stories.body
    )
    return X, np.array([topic in topics.split() for topics in stories.topics], dtype=float)


def standardized(X):
    """Return X with unit variances and, unless it is sparse, zero means; and the old deviations."""
    if not sparse.issparse(X):
        return (X - X.mean(axis=0)) / X.std(axis=0), X.std(axis=0)
    X = sparse.csr_array(X)
    deviations = np.sqrt((X * X).mean(axis=0) - X.mean(axis=0) ** 2)
    return sparse.csr_array(
        X @ sparse.diags_array(1 / np.where(deviations > 0, deviations, 1))
    ), deviations
