"""Least squares and GLMs against glmnet, adelie, scikit-learn, intelex and glum."""

from functools import partial

import numpy as np
from scipy import special
from sklearn.datasets import load_svmlight_file

from benchmarks import problems
from benchmarks.harness import DATA
from benchmarks.paths.race import Race
from benchmarks.paths.tuning import ADELIE, ADELIE_THREADS, GLMNET, python_peer

PATHS = [ADELIE_THREADS, ADELIE, GLMNET]
NEWTON = python_peer("scikit-learn", "scikit_learn_newton", 1e-4)
LBFGS = python_peer("scikit-learn's L-BFGS", "scikit_learn_lbfgs", 1e-4)
INTELEX = python_peer("intelex", "intelex", 1e-4, "regression")
GLUM = python_peer("glum", "glum", 1e-4, "regression")


def simulate(family, rows, columns, seed=11):
    """Return AR(1) columns, and responses whose predictor is made of up to 40 of them."""
    X, rng = problems.simulate(rows, columns, seed)[0], np.random.default_rng(seed + 1)
    used = rng.choice(columns, min(columns, 40), replace=False)
    eta = X[:, used] @ rng.standard_normal((len(used), 4))
    eta /= eta.std(axis=0)
    if family == "multinomial":
        return X, (2.5 * eta + rng.gumbel(size=eta.shape)).argmax(axis=1)
    if family == "gamma":
        return X, rng.gamma(2, np.exp(eta[:, 0]))
    if family == "poisson":
        return X, rng.poisson(np.exp(0.5 + eta[:, 0])).astype(float)
    return X, (rng.random(rows) < special.expit(3 * eta[:, 0])).astype(float)


def golub():
    X, y = problems.table("golub", "class", "classification")
    return X, (y == "AML").astype(float)


def w8a():
    X, y = load_svmlight_file(DATA / "classification/w8a.svm.gz")
    return X, (y > 0).astype(float)


def _simulated(title, family, shape, depth, goal, peers):
    title = f"{title}, {shape[0]:,} x {shape[1]:,}"
    return Race(title, partial(simulate, family, *shape), depth, goal, peers, family, memory=True)


RACES = {
    "logistic-path": _simulated("l1 logistic path", "binomial", (2000, 5000), 2e-2, 3, PATHS),
    "golub": Race("l1 logistic path, golub", golub, 2e-2, 3, PATHS[::-1], "binomial"),
    "w8a": Race("l1 logistic path, w8a", w8a, 2e-2, 3, PATHS[::-1], "binomial"),
    "reuters": Race(
        "l1 logistic path, Reuters tf-idf",
        problems.reuters,
        5e-3,
        3,
        PATHS[::-1],
        "binomial",
        standardize=False,
        memory=True,
    ),
    "poisson": _simulated("Poisson path", "poisson", (2000, 5000), 2e-2, 2, PATHS),
    # adelie's multinomial penalty groups the classes, which is another problem.
    "multinomial": _simulated("4-class path", "multinomial", (2000, 2000), 2e-2, 2, [GLMNET]),
    "logistic": _simulated(
        "logistic", "binomial", (400_000, 60), 0, 3, [INTELEX, NEWTON, LBFGS, GLUM]
    ),
    "least-squares": Race(
        "least squares, 500,000 x 100",
        partial(problems.simulate, 500_000, 100, 11),
        0,
        1,
        [INTELEX, NEWTON],
        memory=True,
    ),
}
