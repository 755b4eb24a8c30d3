"""Tables and weights that are awkward in several ways at once."""

import numpy as np
import pandas as pd
from scipy import sparse


def shape(trial, rows=40, columns=12, tall=4000, wide=120):
    """Mostly small, and now and then large enough for subsamples and working sets."""
    if trial.maybe(0.08):
        return trial.between(rows, tall), trial.between(1, min(columns, 6))
    if trial.maybe(0.12):
        return trial.between(4, trial.pick(1, 4) * rows), trial.between(columns, wide)
    return trial.between(4, rows), trial.between(1, columns)


def table(trial, n, p, octaves=20, offsets=(10, 1e3, 1e6), flaws=0.2):
    """Return X. Most tables lie on a binary grid, so that their dependences are exact."""
    rng = trial.rng
    X = rng.standard_normal((n, p))
    if trial.maybe(0.1):
        X = rng.standard_t(2, (n, p))
    if trial.maybe():
        X += trial.pick(1, 10, 300) * rng.standard_normal((n, 1))
    if trial.maybe(0.7):
        X = np.round(X * (steps := trial.pick(1, 256, 256))) / steps
    if trial.maybe(0.2):
        X *= rng.random((n, p)) < 0.4
    if trial.maybe(flaws / 2):
        levels = min(p, 4)
        X[:, :levels] = np.eye(levels)[rng.integers(levels, size=n)]
    if trial.maybe(flaws):
        X[:, rng.integers(p)] = trial.pick(-1, 1, 3) * X[:, rng.integers(p)]
    if trial.maybe(flaws):
        X[:, rng.integers(p)] = X[:, rng.integers(p)] + X[:, rng.integers(p)]
    if trial.maybe(flaws):
        X[:, rng.integers(p)] = trial.pick(0, 0.1, 7)
    if trial.maybe():
        copies = trial.pick(1, n // 3)
        X[rng.integers(n, size=copies)] = X[rng.integers(n, size=copies)]
    if offsets and trial.maybe(0.2):
        X[:, rng.integers(p)] += trial.pick(*offsets)
    if trial.maybe():
        X *= 2.0 ** rng.integers(-octaves, octaves + 1, trial.pick(1, p, p))
    return X + 0.0


def weights(trial, n):
    """Return None or weights with zeros. The first four rows always count."""
    if not trial.maybe(0.35):
        return None
    levels = trial.pick([0, 1, 1, 2, 3], [0, 0.3, 1, 1, 50], [1e-4, 1, 1, 1e3])
    chosen = trial.rng.choice(levels, n).astype(float)
    chosen[:4] = np.where(chosen[:4] > 0, chosen[:4], 1)
    return chosen


def filled(weights, n):
    return np.ones(n) if weights is None else weights


def stored(trial, X, allow_sparse=True):
    """Return the same numbers in one of the forms that users keep them in."""
    if trial.maybe(0.4) and (X.astype(np.float32) == X).all():
        X = X.astype(np.float32)
    elif trial.maybe() and (X.astype(np.int64) == X).all():
        X = X.astype(np.int64)
    forms = [np.array, np.array, np.asfortranarray, _read_only_view, pd.DataFrame]
    return trial.pick(*forms, *[sparse.csr_array, sparse.csc_matrix] * allow_sparse)(X)


def _read_only_view(X):
    view = np.repeat(X, 2, axis=1)[:, ::2]
    view.flags.writeable = False
    return view


def centred(X, shares):
    """Return X less its weighted means, which is exactly 0 for a constant column, and the means."""
    first = X[shares.argmax()]
    shift = shares @ (X - first)
    return X - first - shift, first + shift


def spread(X, shares):
    return np.sqrt(shares @ centred(X, shares)[0] ** 2)


def positive(sizes):
    """Return sizes that are safe to divide by."""
    return np.where(sizes > 0, sizes, 1.0)


def signal(trial, X):
    """Return a combination of a few columns, of about unit spread, and its coefficients."""
    n, p = X.shape
    even = np.full(n, 1 / n)
    coef = trial.rng.standard_normal(p) * (trial.rng.random(p) < max(0.3, 1.5 / p))
    coef /= positive(spread(X, even))
    coef /= positive(spread(X @ coef, even))
    return centred(X, even)[0] @ coef, coef


def target(trial, X):
    """Return a y for regression, which may be exact, tied, constant, shifted or in any unit."""
    y = signal(trial, X)[0] + trial.pick(0, 1e-4, 0.3, 1, 1) * trial.rng.standard_normal(len(X))
    if trial.maybe(0.15):
        y = np.round(y)
    if trial.maybe(0.1):
        y[trial.rng.integers(len(y))] += trial.pick(30, 1e4)
    y += trial.pick(0, 0, 3, 1e4)
    return y * (trial.power(-9, 9) if trial.maybe() else 1)


def classes(trial, X, count=2, strengths=(0, 1, 3, 100)):
    """Return labels from 0, all of which are among the first four rows."""
    scores = np.column_stack([signal(trial, X)[0] for _ in range(count)])
    y = (trial.pick(*strengths) * scores + trial.rng.gumbel(size=scores.shape)).argmax(axis=1)
    if len(set(y[:4])) < count:
        y[:count] = np.arange(count)
    return y


def orthonormal(X):
    """Return a basis of X's columns, and whether its rank is beyond doubt."""
    U, values, _ = np.linalg.svd(X / positive(np.linalg.norm(X, axis=0)), full_matrices=False)
    return U[:, values > 1e-8], not ((values > 1e-14) & (values < 1e-6)).any()
