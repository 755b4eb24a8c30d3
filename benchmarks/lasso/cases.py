"""The sweep of least squares, ridge, the lasso and the elastic net."""

from functools import partial

import celer
import numpy as np
from scipy import sparse
from sklearn import linear_model

import tightfit
from benchmarks import problems
from benchmarks.contest import Contest
from benchmarks.lasso.contests import Data, fitting, predicting, simulated, table, tightening
from benchmarks.paths.tuning import ADELIE, ADELIE_THREADS, GLMNET, python_peer

SCIKIT_LEARN = python_peer("scikit-learn", "scikit_learn", 1e-4)
INTELEX = python_peer("intelex", "intelex", 1e-4, "regression", tunable=False)
INTELEX_RIDGE = python_peer("intelex", "intelex_ridge", 1e-4, "regression", tunable=False)


def single(load, share, l1_ratio=1.0, peers=(GLMNET,)):
    """One fit at a share of the largest useful alpha."""

    def build(seed):
        data = Data(*load(seed))
        X, y, alpha = data.X, data.y, share * data.largest / l1_ratio
        options = {"alpha": alpha, "l1_ratio": l1_ratio}
        tall = not sparse.issparse(X) and X.shape[0] > X.shape[1]
        calls = {
            "scikit-learn": tightening(linear_model.ElasticNet, X, y, precompute=tall, **options),
            "celer": tightening(celer.ElasticNet, X, y, **options),
        }
        if l1_ratio == 1:
            calls |= data.elsewhere(peers, [alpha])

        def penalty(sizes):
            return alpha * (l1_ratio * sizes + (1 - l1_ratio) / 2 * sizes**2).sum(axis=1)

        ours = fitting(tightfit.ElasticNet(**options), X, y)
        return Contest(ours, calls, partial(data.scores, penalty=penalty))

    return build


def path(load, depth, peers, folds=0):
    """A path of 100 alphas, alone or with folds."""

    def build(seed):
        data = Data(*load(seed))
        alphas = data.largest * np.geomspace(1, depth, 100)

        def ours():
            if folds:
                return tightfit.LassoCV(alphas=alphas, cv=folds).fit(data.X, data.y).path_
            return tightfit.fit_path(data.X, data.y, alphas=alphas, standardize=False)

        def objective(answer):  # scikit-learn's search gives only the step that it chose.
            scores = data.scores(answer, lambda sizes: alphas[: len(sizes)] * sizes.sum(axis=1))
            return np.nan_to_num(scores) if len(scores) == len(alphas) else np.inf

        return Contest(ours, data.elsewhere(peers, alphas, folds), objective)

    return build


def net_search(load):
    """The elastic net's search over three ratios, judged by the fit that it chooses."""

    def build(seed):
        data = Data(*load(seed))
        options = {"l1_ratio": [0.2, 0.5, 0.9], "cv": 5}
        options["alphas"] = data.largest * np.geomspace(1, 1e-2, 50)
        ours = fitting(tightfit.ElasticNetCV(**options), data.X, data.y)

        def objective(model):
            a, r = model.alpha_, model.l1_ratio_
            return data.scores(model, lambda w: a * (r * w + (1 - r) / 2 * w**2).sum(axis=1))

        calls = tightening(linear_model.ElasticNetCV, data.X, data.y, n_jobs=-1, **options)
        return Contest(ours, {"scikit-learn": calls}, objective)

    return build


def linear(load, alpha=0.0, search=False):
    """Least squares, ridge, or ridge with the best of 30 alphas by leaving one out."""

    def build(seed):
        data = Data(*load(seed))
        X, y, name, options = data.X, data.y, "LinearRegression", {}
        if search:
            name, options = "RidgeCV", {"alphas": np.geomspace(1e-3, 1e6, 30)}
        elif alpha:
            name, options = "Ridge", {"alpha": alpha}
        ours, theirs = (
            fitting(getattr(tightfit, name)(**options), X, y),
            getattr(linear_model, name),
        )
        calls = {"scikit-learn": [fitting(theirs(**options), X, y)]}
        if sparse.issparse(X) and not search:
            calls = {
                "scikit-learn": [
                    fitting(theirs(tol=10.0**-k, **options), X, y) for k in range(2, 12)
                ]
            }
        elif not search and X.shape[0] > X.shape[1]:  # intelex always squares the columns.
            calls |= data.elsewhere([INTELEX_RIDGE if alpha else INTELEX], [alpha])

        def objective(answer):
            strength = getattr(answer, "alpha_", alpha) / (2 * len(y))
            return data.scores(answer, lambda sizes: strength * (sizes**2).sum(axis=1))

        return Contest(ours, calls, objective)

    return build


def prediction(load, name, rows=None, **options):
    def build(seed):
        models = (getattr(package, name)(**options) for package in (tightfit, linear_model))
        return predicting(*models, *load(seed), rows)

    return build


def reuters(seed):
    return problems.reuters()


WIDE = [ADELIE_THREADS, GLMNET]
SMALL = [GLMNET, ADELIE, SCIKIT_LEARN]
CASES = {
    "Lasso, 100 x 10": single(simulated(100, 10), 0.1),
    "Lasso, 500 x 30, frame, weak": single(simulated(500, 30, "frame"), 1e-3),
    "Lasso, 200 x 2,000, by columns, strong": single(simulated(200, 2000, "F"), 0.5),
    "Lasso, 1,000 x 30,000, strong": single(simulated(1000, 30_000), 0.2, peers=WIDE),
    "Lasso, 500 x 5,000, float32, weak": single(simulated(500, 5000, "float32"), 5e-3, peers=WIDE),
    "Lasso, 1,000,000 x 40, by columns": single(simulated(1_000_000, 40, "F"), 1e-2, peers=()),
    "Lasso, 20,000 x 1,000, by columns": single(simulated(20_000, 1000, "F"), 0.05),
    "Lasso, sparse 20,000 x 50,000, strong": single(simulated(20_000, 50_000, "csc", 1e-3), 0.2),
    "Lasso, sparse 200,000 x 2,000, by rows": single(simulated(200_000, 2000, "csr", 5e-3), 0.01),
    "Lasso, Reuters": single(reuters, 0.02),
    "ElasticNet, 300 x 3,000, weak": single(simulated(300, 3000, correlation=0.9), 0.01, 0.2),
    "ElasticNet, 5,000 x 200, frame": single(simulated(5000, 200, "frame"), 0.01, 0.5),
    "ElasticNet, riboflavin": single(table("riboflavin", "y"), 0.05, 0.5),
    "lasso path, 100 x 10": path(simulated(100, 10), 1e-3, SMALL),
    "lasso path, 2,000 x 1,500, float32": path(simulated(2000, 1500, "float32"), 1e-2, WIDE),
    "lasso path, 100 x 200,000, by columns": path(simulated(100, 200_000, "F"), 2e-2, WIDE),
    "lasso path, sparse 5,000 x 20,000": path(simulated(5000, 20_000, "csc", 2e-3), 3e-2, WIDE),
    "LassoCV, 200 x 20, frame": path(simulated(200, 20, "frame"), 1e-3, SMALL[::2], folds=5),
    "LassoCV, 300 x 4,000": path(simulated(300, 4000), 2e-2, WIDE, folds=5),
    "LassoCV, gasoline": path(table("gasoline_nir", "octane"), 1e-2, SMALL[:2], folds=10),
    "ElasticNetCV, 200 x 500": net_search(simulated(200, 500)),
    "LinearRegression, 100 x 10": linear(simulated(100, 10)),
    "LinearRegression, 5,000 x 30, frame": linear(simulated(5000, 30, "frame")),
    "LinearRegression, 2,000,000 x 20, float32": linear(simulated(2_000_000, 20, "float32")),
    "LinearRegression, 20,000 x 600, by columns": linear(simulated(20_000, 600, "F")),
    "LinearRegression, sparse 100,000 x 1,000": linear(simulated(100_000, 1000, "csr", 1e-2)),
    "Ridge, 100 x 10": linear(simulated(100, 10), 1.0),
    "Ridge, 500 x 20,000, weak": linear(simulated(500, 20_000), 1.0),
    "Ridge, 200,000 x 150, strong": linear(simulated(200_000, 150), 1e4),
    "Ridge, Reuters": linear(reuters, 1.0),
    "RidgeCV, diabetes64": linear(table("diabetes64", "y"), search=True),
    "RidgeCV, 50,000 x 100, by columns": linear(simulated(50_000, 100, "F"), search=True),
    "RidgeCV, 400 x 5,000": linear(simulated(400, 5000), search=True),
    "predict, one row of 20": prediction(simulated(100, 20), "Ridge", rows=1),
    "predict, 500,000 x 50, float32": prediction(simulated(500_000, 50, "float32"), "Ridge"),
    "predict, 2,000 x 10,000": prediction(simulated(2000, 10_000), "Lasso", alpha=0.5),
    "predict, 1,000 x 30, frame": prediction(simulated(1000, 30, "frame"), "LinearRegression"),
    "predict, sparse 100,000 x 1,000": prediction(simulated(100_000, 1000, "csr", 1e-2), "Ridge"),
}
