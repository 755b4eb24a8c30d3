"""The simulated rows, which tightfit and dask-ml both make from the same seeds."""

from typing import NamedTuple

import numpy as np
from scipy import special


def partition(seed, rows, columns, correlation=0.5):
    """Return AR(1) columns, and a target of each family."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] *= (1 - correlation**2) ** 0.5
        X[j] += correlation * X[j - 1]
    signal = (np.cos(np.arange(columns)) * (np.arange(columns) % 2 == 0) * 3 / columns**0.5) @ X
    return X.T, {
        "binomial": 1.0 * (random.random(rows) < special.expit(signal - 0.5)),
        "gaussian": signal + random.standard_normal(rows),
        "poisson": 1.0 * random.poisson(np.exp(signal / 3)),
    }


class Problem(NamedTuple):
    """The summed loss, plus ``strength`` times a penalty, ``"l1"`` or ``"l2"``.

    dask-ml would penalise an intercept, so a penalised problem has none.
    """

    lengths: list
    columns: int
    correlation: float
    family: str = "binomial"
    penalty: str | None = None
    strength: float = 0.0
    order: str = "C"
    dtype: str = "float64"
    seed: int = 0

    def persisted(self, ones=False):
        """Return X, with a column of ones if asked, and y, in the workers' memory."""
        import dask
        import dask.array as da
        from distributed import wait

        def make(number, rows):
            X, targets = partition(1000 * self.seed + number, rows, self.columns, self.correlation)
            X = np.column_stack([X, np.ones(rows)]) if ones else X
            return np.asarray(X, self.dtype, order=self.order), targets[self.family]

        width = self.columns + ones
        parts = [(dask.delayed(make)(*each), each[1]) for each in enumerate(self.lengths)]
        X = da.concatenate([da.from_delayed(part[0], (n, width), self.dtype) for part, n in parts])
        y = da.concatenate([da.from_delayed(part[1], (n,), float) for part, n in parts])
        X, y = dask.persist(X, y)
        wait([X, y])
        return X, y

    def objective(self, X, y, model):
        """Score either side's model. The loss is half the deviance."""
        coef = np.ravel(model.coef_).astype(float)
        eta = X @ coef + float(np.ravel(model.intercept_)[0])
        if self.family == "binomial":
            losses = np.logaddexp(0, eta) - y * eta
        elif self.family == "poisson":
            losses = np.exp(eta) - y * eta + special.xlogy(y, y) - y
        else:
            losses = (y - eta) ** 2 / 2
        size = np.abs(coef).sum() if self.penalty == "l1" else coef @ coef / 2
        return float(losses.sum()) + self.strength * size
