"""Ratings to test on, and their objectives in plain NumPy and CVXPY."""

import cvxpy as cp
import numpy as np


def simulate(rows=20, columns=14, share=0.6, rank=2, noise=0.3, seed=0):
    """Return pairs, their ratings and the whole low-rank matrix. No row or column is empty."""
    rng = np.random.default_rng(seed)
    truth = rng.standard_normal((rows, rank)) @ rng.standard_normal((rank, columns))
    known = rng.random(truth.shape) < share
    steps = np.arange(max(rows, columns))
    known[steps % rows, steps % columns] = True
    pairs = rng.permutation(np.argwhere(known))
    return pairs, truth[tuple(pairs.T)] + noise * rng.standard_normal(len(pairs)), truth


def as_matrix(pairs, values, unknown=np.nan):
    matrix = np.full(pairs.max(axis=0) + 1, unknown)
    matrix[tuple(pairs.T)] = 0
    np.add.at(matrix, tuple(pairs.T), values)
    return matrix


def spectral_norm(pairs, values):
    return np.linalg.norm(as_matrix(pairs, values, 0.0), 2)


def objective(model, pairs, values):
    """Return the documented objective of any of the three estimators."""
    P, Q = model.user_factors_, model.item_factors_
    nuclear = np.linalg.norm(P @ Q.T, "nuc")
    if hasattr(model, "C_"):
        return nuclear + model.C_ * np.maximum(1 - values * model.decision_function(pairs), 0).sum()
    squares = np.sum((values - model.predict(pairs)) ** 2)
    if not hasattr(model, "rank"):
        return squares / 2 + model.alpha_ * nuclear if model.alpha_ else nuclear
    s, t = model.shrinkage_ or (0, 0)
    effects = s * np.sum(model.user_effects_**2) + t * np.sum(model.item_effects_**2)
    return squares + model.alpha_ * (np.sum(P**2) + np.sum(Q**2)) + effects


def optimum(model, pairs, values):
    """Return the least objective at any rank, by an interior-point method."""
    shape, (users, items) = tuple(pairs.max(axis=0) + 1), pairs.T
    X, b, c = cp.Variable(shape), cp.Variable(shape[0]), cp.Variable(shape[1])
    x, nuclear, constraints = X[users, items], cp.normNuc(X), []
    if hasattr(model, "C_"):
        goal = nuclear + model.C_ * cp.sum(cp.pos(1 - cp.multiply(values, x)))
    elif hasattr(model, "rank") and model.shrinkage_:
        goal = cp.sum_squares(values - model.mean_ - b[users] - c[items] - x)
        goal += model.shrinkage_[0] * cp.sum_squares(b) + model.shrinkage_[1] * cp.sum_squares(c)
        goal += 2 * model.alpha_ * nuclear
    else:
        left = values - model.mean_ - model.user_effects_[users] - model.item_effects_[items]
        goal = (cp.sum_squares(left - x) / 2 + model.alpha_ * nuclear) * (
            1 + hasattr(model, "rank")
        )
        if not model.alpha_:
            goal, constraints = nuclear, [x == left]
    return cp.Problem(cp.Minimize(goal), constraints).solve("CLARABEL")
