"""Each side's fit of a problem."""

import json
import subprocess
from typing import NamedTuple

import numpy as np

import tightfit as tf
from benchmarks.harness import ENVIRONMENTS, ROOT

ACCURACY = 1e-6


class Run(NamedTuple):
    """dask-ml's run. ``excess`` is its objective's relative distance above tightfit's."""

    name: str
    iterations: int
    seconds: float
    excess: float


def ours(problem, X, y):
    if problem.family != "binomial":
        model = tf.GLM("poisson") if problem.family == "poisson" else tf.LinearRegression()
    elif problem.penalty is None:
        model = tf.LogisticRegression(C=np.inf)
    else:
        ratio = float(problem.penalty == "l1")
        model = tf.LogisticRegression(C=1 / problem.strength, l1_ratio=ratio, fit_intercept=False)
    assert model.fit(X, y).certificate_.status == "optimal"
    return model


def theirs(problem, best, plans):
    """Run each plan: a solver, whether it is helped, and the ``max_iter`` to search from."""
    command = [ENVIRONMENTS / "cluster/bin/python", "-m", "benchmarks.cluster.peers"]
    argument = json.dumps([problem, best * (1 + ACCURACY), plans])
    lines = subprocess.check_output([*command, argument], cwd=ROOT, text=True).splitlines()
    return [
        Run(f"dask-ml {solver}{', helped' * helped}", count, seconds, objective / best - 1)
        for (solver, helped, _), (count, seconds, objective) in zip(
            plans, map(json.loads, lines), strict=True
        )
    ]
