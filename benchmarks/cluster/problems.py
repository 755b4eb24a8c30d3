"""The simulated rows, which tightfit and dask-ml both make from the same seeds."""

import numpy as np
from scipy import special


def partition(number, rows, columns, correlation=0.5):
    """Return AR(1) columns, a Gaussian target, and classes from a logistic model."""
    random = np.random.default_rng(number)
    X = random.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] *= (1 - correlation**2) ** 0.5
        X[j] += correlation * X[j - 1]
    signal = (np.cos(np.arange(columns)) * (np.arange(columns) % 2 == 0) * 3 / columns**0.5) @ X
    classes = 1.0 * (random.random(rows) < special.expit(signal - 0.5))
    return X.T, signal + random.standard_normal(rows), classes


def persisted(count, rows, columns, correlation, ones=False):
    """Return X, with a column of ones if asked, and the classes, in the workers' memory."""
    import dask
    import dask.array as da
    from distributed import wait

    def make(number):
        X, _, y = partition(number, rows, columns, correlation)
        return np.ascontiguousarray(np.column_stack([X, np.ones(rows)]) if ones else X), y

    parts = [dask.delayed(make)(number) for number in range(count)]
    X = da.concatenate([da.from_delayed(each[0], (rows, columns + ones), float) for each in parts])
    y = da.concatenate([da.from_delayed(each[1], (rows,), float) for each in parts])
    X, y = dask.persist(X, y)
    wait([X, y])
    return X, y


def log_loss(X, y, coef, intercept):
    """Return the summed log loss, which is the objective of both sides."""
    predictors = X[:, : len(coef)] @ coef + intercept
    return float((np.logaddexp(0, predictors) - y * predictors).sum())
