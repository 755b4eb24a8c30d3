"""Small problems that are hard in several ways at once."""

import numpy as np
from scipy import sparse


def awkward_problem(seed):
    """Return X, y, the weights, and the options that state the problem."""
    rng = np.random.default_rng(seed)

    def sometimes(chance=0.25):
        return rng.random() < chance

    n, p = rng.integers(1, 40), rng.integers(1, 40)
    X = rng.standard_normal((n, p))
    if sometimes():
        X += rng.choice([1, 10, 300]) * rng.standard_normal((n, 1))
    if sometimes():
        X = np.round(X)
    if sometimes():
        X *= rng.random((n, p)) < 0.3
    if sometimes():
        X[:, rng.integers(p)] = rng.choice([-1, 1, 3]) * X[:, rng.integers(p)]
    if sometimes():
        X[:, rng.integers(p)] = X[:, rng.integers(p)] + X[:, rng.integers(p)]
    if sometimes():
        X[:, rng.integers(p)] = rng.choice([0, 0.1, 7])
    if sometimes():
        X[rng.integers(n)] = X[rng.integers(n)]
    y = X @ (rng.standard_normal(p) * (rng.random(p) < 0.3))
    y += rng.choice([0, 1e-4, 1, 1]) * rng.standard_normal(n) + rng.choice([0, 100])
    options = {"l1_ratio": rng.choice([1, 1, 1, 0.5, 0.999, 0]), "standardize": sometimes(0.5)}
    options["fit_intercept"] = sometimes(0.8)
    if sometimes():
        X *= 2.0 ** rng.integers(-14, 14, p)
    if options["fit_intercept"] and sometimes(0.1):
        X[:, rng.integers(p)] += 1e4
    unit = 10.0 ** rng.integers(-9, 9) if sometimes() else 1.0
    if sometimes():
        options["penalty_factor"] = rng.choice([0, 0.5, 1, 1, 1, 20], p)
    if sometimes():
        lower = rng.choice([-np.inf, -1, -0.1, 0, 0.2], p, p=[0.4, 0.2, 0.2, 0.15, 0.05])
        upper = np.maximum(lower, rng.choice([np.inf, np.inf, 1e9, 0.3, 0], p))
        options["bounds"] = (unit * lower, unit * upper)
    options["positive"] = sometimes(0.15)
    weights = None
    if sometimes(0.4):
        weights = rng.choice([0, 0.3, 1, 1, 50], n)
        weights[rng.integers(n)] = 1
    layout = rng.choice([np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_matrix])
    return layout(X), unit * y, weights, options
