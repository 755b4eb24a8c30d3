"""Designs by CVXPY and by R, and one plain scoring function for every answer."""

import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np

from benchmarks.contest import Timed
from benchmarks.harness import ENVIRONMENTS


def objective(V, weights, criterion):
    weights = np.maximum(weights, 0)
    sizes = np.linalg.eigvalsh((V.T * weights) @ V / weights.sum())
    if sizes[0] <= 0:
        return np.inf
    if criterion == "I":
        return np.trace(np.linalg.solve((V.T * weights) @ V / weights.sum(), V.T @ V)) / len(V)
    return {"D": -np.log(sizes).sum(), "A": (1 / sizes).sum(), "E": 1 / sizes[0]}[criterion]


def cvxpy_weights(V, criterion, solver, tolerance, seconds=60.0, limits=lambda weights: []):
    """Return the weights. The moments are one linear map, which CVXPY compiles fastest."""
    size, terms = V.shape
    weights = cp.Variable(size, nonneg=True)
    information = cp.Variable((terms, terms), symmetric=True)
    a, b = np.triu_indices(terms)
    rules = [cp.sum(weights) == 1, information[a, b] == (V[:, a] * V[:, b]).T @ weights]
    rules += limits(weights)
    if criterion == "D":
        loss = -cp.log_det(information)
    elif criterion in "AI":
        root = np.eye(terms) if criterion == "A" else np.linalg.cholesky(V.T @ V / size)
        loss = cp.matrix_frac(root, information)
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


def in_r(V, criterion, runs, effort):
    """Return the best amounts of ``peers.R``. Restarts are shared among a process for each core."""
    efforts = list(map(len, np.array_split(range(effort), os.cpu_count()))) if runs else [effort]
    with tempfile.TemporaryDirectory() as folder:
        np.asarray(V, float).T.tofile(Path(folder, "matrix"))
        start = ENVIRONMENTS / "algdesign/bin/Rscript", Path(__file__).with_name("peers.R"), folder
        jobs = [
            subprocess.Popen(
                [*start, *map(str, (V.shape[1], runs, share, seed, criterion))],
                stdout=subprocess.PIPE,
                env=os.environ | ({"OPENBLAS_NUM_THREADS": "1"} if runs else {}),
            )
            for seed, share in enumerate(efforts)
            if share
        ]
        answers = [np.array(job.communicate()[0].split(), float) for job in jobs]
    if runs:
        answers.sort(key=lambda answer: objective(V, answer[1:], criterion))
    return Timed(max(answer[0] for answer in answers), answers[0][1:])
