"""The separators' cases of the ``svm`` sweep."""

from functools import partial

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog
from sklearn import svm
from sklearn.preprocessing import PolynomialFeatures

import tightfit
from benchmarks.contest import Contest
from benchmarks.separation.races import ACCURACY, C, simulate, with_cvxpy
from benchmarks.svm import inputs


def with_libsvm(X, y, tol):
    """A huge C gives the hard margin."""
    model = svm.SVC(kernel="linear", C=1e9, tol=tol).fit(X, y)
    return np.linalg.norm(a := model.coef_[0]) / (y * (X @ a + model.intercept_)).min()


def with_highs(X, y):
    """The dual program has a constraint for each column, and is the quicker form."""
    rows = np.vstack([X.T, np.ones(len(y))]) * y
    return -linprog(-np.ones(len(y)), A_eq=rows, b_eq=np.zeros(len(rows)), bounds=(0, 1)).fun


def contest(X, y, goal, *names):
    model, y = tightfit.Separator(goal, C=C), np.where(y > 0, 1.0, -1.0)
    peers = {
        "LIBSVM": [partial(with_libsvm, X, y, 10.0**-power) for power in range(3, 8)],
        "HiGHS": [partial(with_highs, X, y)],
        "CVXPY": [partial(with_cvxpy, X, y, goal)],
    }
    chosen = {name: peers[name] for name in names}
    return Contest(lambda: model.fit(X, y).certificate_.objective, chosen, float, ACCURACY)


def ellipsoid(rows, columns, seed):
    X = inputs.simulate(rows, columns, seed, curved=False)[0]
    radii = np.linalg.norm(X, axis=1)
    y = np.where(radii < np.median(radii), 1, -1)
    X = X * np.where(y > 0, 0.95, 1.05)[:, None]
    model, (j, k) = tightfit.Separator(basis="ellipsoid"), np.triu_indices(columns)

    def theirs():
        P, q, b = (
            cp.Variable((columns, columns), symmetric=True),
            cp.Variable(columns),
            cp.Variable(),
        )
        a = cp.hstack([q, cp.multiply(np.where(j == k, 1, 2), P[j, k])])
        values = PolynomialFeatures(include_bias=False).fit_transform(X) @ a + b
        problem = cp.Problem(
            cp.Minimize(cp.norm(a)), [cp.multiply(y, values) >= 1, P << -np.eye(columns)]
        )
        return problem.solve(cp.CLARABEL)

    return Contest(
        lambda: model.fit(X, y).certificate_.objective, {"CVXPY": [theirs]}, float, ACCURACY
    )


def single(X, y):
    return X.astype(np.float32), y


CASES = {
    "Separator, margin, 100 x 10": lambda seed: contest(
        *simulate(100, 10, "margin", seed), "margin", "LIBSVM", "CVXPY"
    ),
    "Separator, margin, golub": lambda seed: contest(*inputs.golub(), "margin", "LIBSVM"),
    "Separator, slack, 20,000 x 20 float32": lambda seed: contest(
        *single(*simulate(20_000, 20, "slack", seed)), "slack", "HiGHS", "CVXPY"
    ),
    "Separator, tradeoff, spam": lambda seed: contest(*inputs.spam(), "tradeoff", "CVXPY"),
    "Separator, ellipsoid, 2,000 x 4": partial(ellipsoid, 2000, 4),
}
