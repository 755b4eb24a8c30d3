"""Contests under squared loss. One function in plain NumPy scores every answer."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import problems
from benchmarks.contest import Contest
from benchmarks.paths import foreign

TOLERANCES = [10.0**-power for power in range(2, 13)]
NO_LIMIT = 10**6


def simulated(rows, columns, layout="C", density=None, **options):
    """Return a function of a seed that gives X, in some layout, and y."""

    def load(seed):
        if density:
            rng = np.random.default_rng(seed)
            X = sparse.random_array((rows, columns), density=density, format=layout, rng=rng)
            mean = X @ (rng.standard_normal(columns) * (rng.random(columns) < 200 / columns))
            return X, mean + mean.std() / 3 * rng.standard_normal(rows)
        X, y = problems.simulate(rows, columns, seed, **options)
        if layout == "frame":
            return pd.DataFrame(X).add_prefix("x"), pd.Series(y)
        return (X.astype(np.float32) if layout == "float32" else np.asarray(X, order=layout)), y

    return load


def table(name, target):
    """Return a function of a seed that gives a public table, standardised."""

    def load(seed):
        X, y = problems.table(name, target)
        return problems.standardized(X)[0], y

    return load


@dataclass
class Data:
    """The user's X and y, and both as peers in other processes get them: centred, in float64."""

    X: object
    y: object

    def __post_init__(self):
        self.prepared = self.X if sparse.issparse(self.X) else np.array(self.X, float)
        if not sparse.issparse(self.X):
            self.prepared -= self.prepared.mean(axis=0)
        self.centred = np.asarray(self.y) - np.mean(self.y)
        self.largest = np.abs(self.prepared.T @ self.centred).max() / len(self.centred)

    def elsewhere(self, peers, alphas, folds=0):
        """Return the calls of some peers that run in other processes."""
        problem = self.prepared, self.centred, alphas, "gaussian", folds
        return {peer.name: foreign.calls(peer, *problem) for peer in peers}

    def scores(self, answer, penalty):
        """Return the objective of each step of a model, a path or another process's answer."""
        if isinstance(answer, np.ndarray):
            coefs = answer[:, 0, 1:]
        else:
            coefs = np.atleast_2d(answer.coef_ if hasattr(answer, "coef_") else answer.coefs)
        residuals = self.centred[:, None] - self.prepared @ coefs.astype(float).T
        return residuals.var(axis=0) / 2 + penalty(np.abs(coefs.astype(float)))


def fitting(model, X, y):
    """Return the call that fits a model."""
    return partial(model.fit, X, y)


def tightening(kind, X, y, **options):
    """Return the calls that fit an iterative estimator, from loosely to tightly."""
    return [fitting(kind(tol=tol, max_iter=NO_LIMIT, **options), X, y) for tol in TOLERANCES]


def predicting(ours, theirs, X, y, rows=None):
    """Return the contest of two models' predictions, for all rows or the first few."""
    new = X[:rows]
    calls = [partial(model.fit(X, y).predict, new) for model in (ours, theirs)]
    return Contest(calls[0], {"scikit-learn": calls[1:]})
