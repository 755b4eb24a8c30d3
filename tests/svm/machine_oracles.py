"""Data, kernels and certificates in plain NumPy, which share no code with the solvers."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist


def classes(rows, columns, seed=0, count=2, density=1.0, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns)) * (rng.random((rows, columns)) < density)
    score = X @ rng.standard_normal(columns) / np.sqrt(columns * density) + X[:, 0] ** 2 / 2
    score += noise * rng.standard_normal(rows)
    return X, np.searchsorted(np.quantile(score, np.arange(1, count) / count), score)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X, float)


def kernel_matrix(name, X, Z, gamma=1.0, degree=3, coef0=0.0):
    X, Z = dense(X), dense(Z)
    if name in ("rbf", "laplacian"):
        return np.exp(-gamma * cdist(X, Z, "sqeuclidean" if name == "rbf" else "cityblock"))
    if name == "sigmoid":
        return np.tanh(gamma * X @ Z.T + coef0)
    return X @ Z.T if name == "linear" else (gamma * X @ Z.T + coef0) ** degree


def signs_of(model, y):
    return np.where(np.asarray(y) == model.classes_[1], 1.0, -1.0)


def coefficients(model, rows):
    coef = np.zeros(rows)
    coef[model.support_] = model.dual_coef_[0]
    return coef


def assert_feasible(alpha, signs, limits, balanced=True):
    assert (alpha >= 0).all()
    assert (alpha <= limits * (1 + 1e-12)).all()
    assert not balanced or abs(alpha @ signs) <= 1e-11 * alpha.sum()


def assert_reported(certificate, objective, bound, rounding=1e-8):
    assert certificate.objective == pytest.approx(objective, rel=rounding)
    assert certificate.bound <= bound + rounding * objective
    if certificate.status == "optimal":
        assert objective - bound <= (1e-4 + rounding) * objective


def check_linear(model, X, y, weights=1.0, rounding=1e-8):
    """Recompute a two-class LinearSVC's certificate."""
    signs, alpha, w = signs_of(model, y), model.certificate_.dual, model.coef_[0]
    costs, squared = model.C * weights * np.ones(len(y)), model.loss == "squared_hinge"
    assert_feasible(alpha, signs, np.inf if squared else costs, model.fit_intercept)
    loss = np.maximum(1 - signs * (X @ w + model.intercept_[0]), 0) ** (1 + squared)
    bound = alpha.sum() - np.sum((X.T @ (alpha * signs)) ** 2) / 2
    bound -= squared * np.sum(alpha[alpha > 0] ** 2 / costs[alpha > 0]) / 4
    assert_reported(model.certificate_, w @ w / 2 + costs @ loss, bound, rounding)


def kernel_objective(model, K, y, costs):
    coef = coefficients(model, len(K))
    loss = np.maximum(1 - signs_of(model, y) * (K @ coef + model.intercept_[0]), 0)
    return coef @ K @ coef / 2 + np.sum(costs * loss)


def check_kernel(model, K, y, costs, rivals=None, rounding=1e-8):
    """Recompute a two-class kernel machine's certificate. ``rivals`` are a mix's kernels."""
    signs, alpha = signs_of(model, y), model.certificate_.dual
    assert_feasible(alpha, signs, costs)
    square = max((alpha * signs) @ each @ (alpha * signs) for each in rivals or [K])
    objective = kernel_objective(model, K, y, costs)
    assert_reported(model.certificate_, objective, alpha.sum() - square / 2, rounding)
