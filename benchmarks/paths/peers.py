"""The Python peers' lasso paths: ``python lasso.py PEER FOLDER TOLERANCE SECONDS``.

Each function returns coefficients as steps x columns. With folds it cross-validates too.
"""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
from exchange import least_time, read_problem
from scipy import sparse

NO_LIMIT = 10**6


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
    return coefs


def scikit_learn(X, y, alphas, folds, tol):
    from sklearn.linear_model import LassoCV, lasso_path

    options = {"alphas": alphas, "tol": tol, "max_iter": NO_LIMIT}
    if folds:
        return chosen_by(LassoCV(cv=folds, n_jobs=-1, **options), X, y, alphas)
    return lasso_path(X, y, copy_X=False, **options, **centring(X))[1].T


def celer(X, y, alphas, folds, tol):
    from celer import LassoCV, celer_path

    options = {"alphas": alphas, "tol": tol, "max_iter": 1000}
    if folds:
        return chosen_by(LassoCV(cv=folds, n_jobs=-1, **options), X, y, alphas)
    return celer_path(X, y, "lasso", prune=True, **options, **centring(X))[1].T


def adelie(X, y, alphas, folds, tol, threads=1):
    import adelie as ad

    wrap = ad.matrix.sparse if sparse.issparse(X) else ad.matrix.dense
    matrix, loss = wrap(X, n_threads=threads), ad.glm.gaussian(y)
    options = {"tol": tol, "n_threads": threads, "early_exit": False, "progress_bar": False}
    if folds:
        grid = {"min_ratio": alphas[-1] / alphas[0], "lmda_path_size": len(alphas)}
        ad.cv_grpnet(matrix, loss, n_folds=folds, seed=0, **grid, **options)
    return ad.grpnet(matrix, loss, lmda_path=alphas, max_iters=100 * NO_LIMIT, **options).betas


def adelie_threads(X, y, alphas, folds, tol):
    return adelie(X, y, alphas, folds, tol, threads=os.cpu_count())


def main(peer, folder, tolerance, seconds):
    warnings.simplefilter("ignore")
    solve, folder = globals()[peer], Path(folder)
    X, y, alphas, folds = read_problem(folder)
    solve(X, y, alphas[:2], 0, float(tolerance))
    best, coefs = least_time(lambda: solve(X, y, alphas, folds, float(tolerance)), float(seconds))
    np.ascontiguousarray(coefs.toarray() if sparse.issparse(coefs) else coefs).tofile(
        folder / "coefs"
    )
    np.array([best]).tofile(folder / "seconds")


if __name__ == "__main__":
    main(*sys.argv[1:])
