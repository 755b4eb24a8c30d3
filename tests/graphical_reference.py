"""The graphical lasso's objective and bound in plain NumPy, and inputs for its tests."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from reference import simulate


def standardized(X):
    return (X - X.mean(axis=0)) / X.std(axis=0)


def covariance(X):
    return np.atleast_2d(np.cov(X, rowvar=False, bias=True))


def chain(rows, columns, seed=0, correlation=0.6):
    return simulate(rows, columns, seed, correlation=correlation)[0]


def wine():
    return standardized(load_wine().data)


def breast_cancer():
    return standardized(load_breast_cancer().data)


def costs(S, alpha, standardize=False, penalize_diagonal=False):
    units = np.sqrt(S.diagonal()) if standardize else np.ones(len(S))
    matrix = alpha * np.outer(units, units)
    if not penalize_diagonal:
        np.fill_diagonal(matrix, 0)
    return matrix


def log_det(matrix):
    """Raise unless the matrix is positive definite."""
    return 2 * np.log(np.linalg.cholesky(matrix).diagonal()).sum()


def objective(S, P, cost):
    return (S * P).sum() - log_det(P) + cost[P != 0] @ np.abs(P[P != 0])


def assert_certified(S, cost, P, certificate, tol=1e-6):
    """Recompute what a certificate claims. With ``tol=None`` the gap may be of any size."""
    W, d = certificate.dual, len(S)
    scale = np.sqrt(np.outer(W.diagonal(), W.diagonal()))
    rounding = 1e-13 * (np.abs(P) * scale).sum() + 1e-13 * abs(certificate.objective)
    assert (P == P.T).all()
    assert (W == W.T).all()
    assert abs(objective(S, P, cost) - certificate.objective) <= rounding
    assert (np.abs(W - S) <= cost + 1e-12 * scale).all()
    assert certificate.bound <= log_det(W) + d + rounding
    assert certificate.relative_gap == certificate.gap / d >= 0
    if tol is not None:
        assert certificate.status == "optimal"
        assert objective(S, P, cost) - log_det(W) - d <= tol * d + rounding


def assert_fit_is_certified(model, X, tol=1e-6):
    S = X if getattr(model, "covariance", None) else covariance(X)
    alpha = getattr(model, "alpha_", None) or model.alpha
    cost = costs(S, alpha, model.standardize, model.penalize_diagonal)
    assert_certified(S, cost, model.precision_, model.certificate_, tol)
