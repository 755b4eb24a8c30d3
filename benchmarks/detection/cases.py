"""The sweep of detectors, against scikit-learn's ROC curve and linear programs in HiGHS."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse, stats
from scipy.optimize import linprog
from sklearn.metrics import roc_curve

import tightfit
from benchmarks.contest import Contest
from benchmarks.harness import DATA


def scaled(masses):
    masses = np.asarray(masses, float)
    return masses / masses.sum(axis=1, keepdims=True)


def uneven(count, size, seed):
    return scaled(np.random.default_rng(seed).random((count, size)) ** 2)


def counts(count, size, seed):
    return scaled(np.random.default_rng(seed).poisson(2, (count, size)))


def gaussians(count, size, seed):
    centres = np.random.default_rng(seed).uniform(0.8, 1.2, (count, 1)).cumsum(axis=0)
    return scaled(stats.norm.pdf(np.linspace(-5, count + 6, size), centres))


def series(count, size, seed):
    labels = [f"outcome {k}" for k in range(size)]
    return [pd.Series(row, labels) for row in uneven(count, size, seed)]


def letters(count, size, seed):
    """The joint counts of three features of the first letters of the alphabet."""
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(DATA / "classification/letter.svm.gz")
    outcomes = np.unique(X[:, 9:12].toarray(), axis=0, return_inverse=True)[1]
    return scaled(pd.crosstab(y, outcomes.ravel()).to_numpy()[:count])


def roc(p, q):
    """Return the false positives and negatives: an outcome is a weighted sample of each class."""
    p, q = np.asarray(p), np.asarray(q)
    scores = np.tile(q / np.maximum(p + q, 1e-300), 2)
    truth, weights = np.arange(2 * len(p)) >= len(p), np.append(p, q)
    taken, found, _ = roc_curve(truth, scores, sample_weight=weights, drop_intermediate=False)
    return taken, 1 - found


def program(rows, method):
    """Return the least worst error, by the linear program over all rules."""
    table = np.array(rows)
    count, size = table.shape
    right = sparse.csr_array((table.ravel(), np.arange(table.size), np.arange(count + 1) * size))
    return linprog(
        np.append(np.zeros(table.size), 1),
        A_ub=-sparse.hstack([right, np.ones((count, 1))]),
        b_ub=-np.ones(count),
        A_eq=sparse.hstack([*[sparse.eye_array(size)] * count, np.zeros((size, 1))]),
        b_eq=np.ones(size),
        method=method,
    ).fun


def objective(answer):
    return answer.certificate.objective if hasattr(answer, "certificate") else answer


def minimax(draw, count, size, seed):
    rows = draw(count, size, seed)

    def crossing():
        taken, missed = roc(*rows)
        return np.interp(0, taken - missed, taken)

    peers = {"roc_curve": [crossing]} if count == 2 else {}
    if count > 2 or size < 100:
        for name, method in ("interior point", "highs-ipm"), ("simplex", "highs-ds"):
            peers[f"HiGHS {name}"] = [partial(program, rows, method)]
    return Contest(partial(tightfit.optimal_detector, *rows), peers, objective)


def limited(draw, size, level, seed):
    p, q = draw(2, size, seed)
    ours = partial(tightfit.optimal_detector, p, q, max_false_positive=level)
    return Contest(ours, {"roc_curve": [lambda: np.interp(level, *roc(p, q))]}, objective)


def weighted(size, seed):
    p, q = uneven(2, size, seed)
    peer = {"roc_curve": [lambda: np.dot([1, 3], roc(p, q)).min()]}
    return Contest(partial(tightfit.optimal_detector, p, q, weight=3), peer, objective)


def least_cost(count, size, seed):
    rows = uneven(count, size, seed)
    cost = np.random.default_rng(seed).random((count, count)) * (1 - np.eye(count))

    def theirs():
        each = sparse.hstack([sparse.eye_array(size)] * count)
        return linprog((cost @ rows / count).ravel(), A_eq=each, b_eq=np.ones(size)).fun

    ours = partial(tightfit.optimal_detector, *rows, cost=cost)
    return Contest(ours, {"HiGHS": [theirs]}, objective)


def curve(draw, size, seed):
    p, q = draw(2, size, seed)
    return Contest(partial(tightfit.detector_tradeoff, p, q), {"roc_curve": [partial(roc, p, q)]})


CASES = {
    "minimax 2 x 4": partial(minimax, uneven, 2, 4),
    "minimax 2 x 3,000, series": partial(minimax, series, 2, 3000),
    "minimax 2 x 1,000,000, counts": partial(minimax, counts, 2, 1_000_000),
    "minimax 3 x 10": partial(minimax, uneven, 3, 10),
    "minimax 4 x 700, Gaussians": partial(minimax, gaussians, 4, 700),
    "minimax 5 x 10,000, counts": partial(minimax, counts, 5, 10_000),
    "minimax 26 letters": partial(minimax, letters, 26, None),
    "minimax 60 x 400": partial(minimax, uneven, 60, 400),
    "Neyman-Pearson 50 outcomes, counts": partial(limited, counts, 50, 0.05),
    "Neyman-Pearson 200,000 outcomes, Gaussians": partial(limited, gaussians, 200_000, 1e-4),
    "weighted 20,000 outcomes": partial(weighted, 20_000),
    "least cost 6 x 500": partial(least_cost, 6, 500),
    "curve 10 outcomes": partial(curve, uneven, 10),
    "curve 5,000 outcomes, series": partial(curve, series, 5000),
    "curve 1,000,000 outcomes": partial(curve, uneven, 1_000_000),
}
