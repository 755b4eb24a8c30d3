"""Enumeration and linear programming, and awkward inputs for them to judge."""

import itertools

import numpy as np
from scipy import optimize, sparse


def objective(X, y, coef, intercept, weights=None):
    return np.average((y - X @ coef - intercept) ** 2, weights=weights) / 2


def enumerate_subsets(X, y, k, weights=None, keep=(), fit_intercept=True):
    """Return the least objective of each size from ``len(keep)`` to k."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    table, weights = np.column_stack([X, y])[weights > 0], weights[weights > 0]
    if fit_intercept:
        table = table - table[0]
        table = table - np.average(table, axis=0, weights=weights)
    table = table * np.sqrt(weights / weights.sum())[:, None]
    lengths = np.linalg.norm(table[:, :-1], axis=0)
    Z, target = table[:, :-1] / np.where(lengths > 0, lengths, 1), table[:, -1]
    others, best = [j for j in range(X.shape[1]) if j not in keep], {}
    for size in range(len(keep), min(k, X.shape[1]) + 1):
        subsets = [[*keep, *c] for c in itertools.combinations(others, size - len(keep))]
        stacked = Z.T[np.array(subsets, int)].transpose(0, 2, 1)
        residuals = np.tile(target, (len(subsets), 1))
        if size:
            bases, values, _ = np.linalg.svd(stacked, full_matrices=False)
            residuals -= np.einsum("sij,sj->si", bases, (target @ bases) * (values > 1e-11))
        best[size] = (residuals**2).sum(axis=1).min() / 2
    return best


def awkward_table(seed):
    """Return X, y, the weights, k and the other options of a small table with several traps."""
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 40), rng.integers(1, 12)
    traps = iter(rng.random(12) < 0.3)
    X = rng.standard_normal((n, p))
    if next(traps):
        X += rng.choice([1, 30, 1e4]) * rng.standard_normal((n, 1))
    if next(traps):
        X = np.round(X)
    if next(traps):
        X[:, : min(p, 4)] = np.eye(min(p, 4))[rng.integers(min(p, 4), size=n)]
    if next(traps):
        X[:, rng.integers(p)] = -3 * X[:, rng.integers(p)]
    if next(traps):
        X[:, rng.integers(p)] = X[:, rng.integers(p)] + X[:, rng.integers(p)]
    if next(traps):
        X[:, rng.integers(p)] = rng.choice([0, 0.1])
    y = X @ (rng.standard_normal(p) * (rng.random(p) < 0.5))
    y += rng.choice([0, 1e-4, 1, 1, 1]) * rng.standard_normal(n)
    if next(traps):
        X, y = X * 2.0 ** rng.integers(-30, 30, p), y * 10.0 ** rng.integers(-9, 9)
    weights = None
    if next(traps):
        weights = rng.choice([0, 0.3, 1, 1, 50], n)
        weights[0] = 1
    keep = tuple(np.flatnonzero(rng.random(p) < 0.3).tolist()) if next(traps) else ()
    options = {"keep": keep, "fit_intercept": not next(traps)}
    return X, y, weights, int(rng.integers(len(keep), p + 1)), options


def least_l1(A, b):
    """Return the least l1 norm by HiGHS, or None if the system has no solution."""
    A = sparse.csc_array(A)
    return optimize.linprog(np.ones(2 * A.shape[1]), A_eq=sparse.hstack([A, -A]), b_eq=b).fun


def awkward_system(seed):
    """Return a consistent system with ties, repeats, zeros or dependent equations."""
    rng = np.random.default_rng(seed)
    m, n = rng.integers(1, 25), rng.integers(1, 60)
    traps = iter(rng.random(8) < 0.3)
    A, w = rng.standard_normal((m, n)), rng.standard_normal(n)
    if next(traps):
        A += 30 * rng.standard_normal((m, 1))
    if next(traps):
        A, w = np.sign(np.round(A)), np.round(w)
    if next(traps):
        A *= rng.random((m, n)) < 0.25
    if next(traps):
        A[:, rng.integers(n, size=5)] = A[:, rng.integers(n, size=5)]
    if next(traps):
        A[rng.integers(m)] = A[rng.integers(m)] - 2 * A[rng.integers(m)]
    if next(traps):
        A *= 2.0 ** rng.integers(-6, 6, n)
    return A, A @ (w * (rng.random(n) < rng.choice([0.05, 0.2, 1])))
