"""Optimal weights by CVXPY, and one plain scoring function for every answer."""

import warnings

import cvxpy as cp
import numpy as np


def objective(V, weights, criterion):
    weights = np.maximum(weights, 0)
    sizes = np.linalg.eigvalsh((V.T * weights) @ V / weights.sum())
    if sizes[0] <= 0:
        return np.inf
    return {"D": -np.log(sizes).sum(), "A": (1 / sizes).sum(), "E": 1 / sizes[0]}[criterion]


def cvxpy_weights(V, criterion, solver, tolerance, seconds):
    """Return the weights. The moments are one linear map, which CVXPY compiles fastest."""
    size, terms = V.shape
    weights = cp.Variable(size, nonneg=True)
    information = cp.Variable((terms, terms), symmetric=True)
    a, b = np.triu_indices(terms)
    rules = [cp.sum(weights) == 1, information[a, b] == (V[:, a] * V[:, b]).T @ weights]
    if criterion == "D":
        loss = -cp.log_det(information)
    elif criterion == "A":
        loss = cp.matrix_frac(np.eye(terms), information)
    else:
        loss = -cp.lambda_min(information)
    options = {"eps": tolerance, "time_limit_secs": seconds}
    if solver == "CLARABEL":
        options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
        options["time_limit"] = seconds
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The answer is scored afterwards.
        try:
            cp.Problem(cp.Minimize(loss), rules).solve(solver, **options)
        except cp.SolverError:
            return np.ones(size)
    return np.ones(size) if weights.value is None else weights.value
