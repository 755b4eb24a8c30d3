"""The correlation matrices that the races run on: seeded simulations and public prices."""

import numpy as np
import pandas as pd
from scipy import linalg, signal

from benchmarks.harness import DATA


def chain(rows, columns, seed=0, correlation=0.6):
    """Return AR(1) columns, whose true graph is a chain."""
    shocks = np.random.default_rng(seed).standard_normal((rows, columns))
    shocks[:, 1:] *= np.sqrt(1 - correlation**2)
    return signal.lfilter([1.0], [1.0, -correlation], shocks, axis=1)


def random_graph(rows, columns, seed=0, degree=6):
    """Return Gaussian rows whose precision matrix has edges at random places."""
    rng = np.random.default_rng(seed)
    edges = np.triu(rng.random((columns, columns)) < degree / columns, 1)
    P = edges * rng.choice([-1.0, 1.0], edges.shape) * rng.uniform(0.5, 1, edges.shape)
    P += P.T
    P += np.eye(columns) * (0.1 - linalg.eigvalsh(P, subset_by_index=(0, 0))[0])
    return linalg.solve_triangular(linalg.cholesky(P), rng.standard_normal((columns, rows))).T


def factors(rows, columns, seed=0, count=5):
    """Return columns that a few hidden factors move together, which conditions S badly."""
    rng = np.random.default_rng(seed)
    common = rng.standard_normal((rows, count)) @ rng.standard_normal((count, columns))
    return common + rng.standard_normal((rows, columns))


def stock_returns():
    """Return the daily log returns of 452 stocks."""
    prices = pd.read_csv(DATA / "graphical" / "sp500_prices.csv.gz")
    return np.diff(np.log(prices.to_numpy()), axis=0)


def correlations(X):
    """Return the correlation matrix, exactly symmetric."""
    S = np.corrcoef(X, rowvar=False)
    return (S + S.T) / 2
