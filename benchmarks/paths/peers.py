"""The Python peers: ``python -m benchmarks.paths.peers PEER FOLDER FAMILY``. See ``exchange.py``.

Each function returns intercepts, and coefficients as steps x columns. With folds it
cross-validates too. A Gaussian answer is scored at its best intercept, so it need not give one.
"""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.harness import least_time
from benchmarks.paths.exchange import read_problem

NO_LIMIT = 10**6
GAMMA = 3.0


def centring(X):
    """Return the arguments that centre sparse columns implicitly. Dense ones arrive centred."""
    if not sparse.issparse(X):
        return {}
    return {"X_offset": np.asarray(X.mean(axis=0)).ravel(), "X_scale": np.ones(X.shape[1])}


def chosen_by(search, X, y, alphas):
    """Return a path that holds a cross-validating estimator's answer at the step it chose."""
    search.fit(X, y)
    coefs = np.full((len(alphas), X.shape[1]), np.nan)
    coefs[np.argmin(np.abs(alphas - search.alpha_))] = search.coef_
    return 0, coefs


def scikit_learn(X, y, family, alphas, folds, tol):
    from sklearn.linear_model import LassoCV, lasso_path

    options = {"alphas": alphas, "tol": tol, "max_iter": NO_LIMIT}
    if folds:
        return chosen_by(LassoCV(cv=folds, n_jobs=-1, **options), X, y, alphas)
    return 0, lasso_path(X, y, copy_X=False, **options, **centring(X))[1].T


def celer(X, y, family, alphas, folds, tol):
    from celer import celer_path

    options = {"alphas": alphas, "tol": tol, "max_iter": 1000}
    return 0, celer_path(X, y, "lasso", prune=True, **options, **centring(X))[1].T


def adelie(X, y, family, alphas, folds, tol, threads=1):
    import adelie as ad

    wrap = ad.matrix.sparse if sparse.issparse(X) else ad.matrix.dense
    matrix, loss = wrap(X, n_threads=threads), getattr(ad.glm, family)(y)
    options = {"tol": tol, "n_threads": threads, "early_exit": False, "progress_bar": False}
    if folds:
        grid = {"min_ratio": alphas[-1] / alphas[0], "lmda_path_size": len(alphas)}
        ad.cv_grpnet(matrix, loss, n_folds=folds, seed=0, **grid, **options)
    limits = {"max_iters": 100 * NO_LIMIT, "irls_tol": tol}
    state = ad.grpnet(matrix, loss, lmda_path=alphas, **limits, **options)
    return state.intercepts, state.betas


def adelie_threads(*problem):
    return adelie(*problem, threads=os.cpu_count())


def _single(models, X, y, family, alpha, tol, **options):
    """Fit under a ridge penalty, or at an alpha of 0 without one."""
    if family == "gaussian":
        model = models.LinearRegression().fit(X, y)
    else:
        options |= {"C": 1 / (len(y) * alpha)} if alpha else {"penalty": None}
        model = models.LogisticRegression(tol=tol, max_iter=1000, **options).fit(X, y)
    return model.intercept_, np.atleast_2d(model.coef_)


def scikit_learn_newton(X, y, family, alphas, folds, tol):
    from sklearn import linear_model

    return _single(linear_model, X, y, family, alphas[0], tol, solver="newton-cholesky")


def scikit_learn_lbfgs(X, y, family, alphas, folds, tol):
    from sklearn import linear_model

    return _single(linear_model, X, y, family, alphas[0], tol)


def intelex(X, y, family, alphas, folds, tol):
    from sklearnex import linear_model

    return _single(linear_model, X, y, family, alphas[0], tol)


def glum(X, y, family, alphas, folds, tol):
    from glum import GeneralizedLinearRegressor

    options = {"family": family, "l1_ratio": 1, "gradient_tol": tol}
    if len(alphas) == 1:
        model = GeneralizedLinearRegressor(alpha=alphas[0], **options).fit(X, y)
        return model.intercept_, model.coef_[None]
    model = GeneralizedLinearRegressor(alpha=list(alphas), alpha_search=True, **options).fit(X, y)
    return model.intercept_path_, model.coef_path_


def picasso(X, y, family, alphas, folds, tol, penalty="mcp", gamma=GAMMA):
    import pycasso

    def path(X, y):
        solver = pycasso.Solver(X, y, lambdas=alphas, penalty=penalty, gamma=gamma, prec=tol)
        solver.train()
        return solver.coef()["beta"]

    def error(fold):
        held = np.arange(len(y)) * folds // len(y) == fold
        return (y[held, None] - X[held] @ path(X[~held], y[~held]).T).var(axis=0)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(error, range(folds)))
    return 0, path(X, y)


def skglm(X, y, family, alphas, folds, tol):
    from skglm import MCPRegression

    model = MCPRegression(gamma=GAMMA, tol=tol, fit_intercept=False)
    return 0, model.path(X, y, alphas)[1].T


def intelex_ridge(X, y, family, alphas, folds, tol):
    from sklearnex.linear_model import Ridge

    return 0, Ridge(alphas[0]).fit(X, y).coef_[None]


def picasso_scad(*problem):
    return picasso(*problem, penalty="scad", gamma=3.7)


def skglm_root(X, y, family, alphas, folds, tol):
    from skglm import datafits, penalties, solvers

    solver = solvers.AndersonCD(tol=tol, fit_intercept=False, ws_strategy="fixpoint")
    return 0, solver.path(X, y, datafits.Quadratic(), penalties.L0_5(alphas[0]), alphas)[1].T


def main(peer, folder, family):
    warnings.simplefilter("ignore")
    answers, sys.stdout = os.fdopen(os.dup(1), "w", buffering=1), sys.stderr
    os.dup2(2, 1)  # What a peer prints must not pass for a time.
    solve, folder = globals()[peer], Path(folder)
    X, y, alphas, folds = read_problem(folder)
    if solve in (
        scikit_learn_newton,
        scikit_learn_lbfgs,
        intelex,
        intelex_ridge,
    ):  # These prefer rows.
        X = np.ascontiguousarray(X)
    solve(X, y, family, alphas[:3], 0, 1e-2)
    print("ready", file=answers)
    for line in sys.stdin:
        tol, seconds = map(float, line.split())
        best, (levels, coefs) = least_time(
            lambda tol=tol: solve(X, y, family, alphas, folds, tol), seconds
        )
        coefs = coefs.toarray() if sparse.issparse(coefs) else coefs
        np.column_stack([np.zeros(len(coefs)) + levels, coefs]).tofile(folder / "coefs")
        print(best, file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
