"""Time dask-ml's solvers on a cluster like tightfit's. It runs in the peers' environment."""

import json
import logging
import sys
import time
import warnings

from dask_ml import linear_model
from distributed import Client, LocalCluster

from benchmarks.cluster.problems import Problem

MODELS = {"binomial": "Logistic", "poisson": "Poisson", "gaussian": "Linear"}
PATIENCE = 6.0  # Seconds. After a longer run that falls short, a solver is given up.


def attempt(problem, data, solver, helped, iterations):
    """Return the seconds and the objective. ``helped`` spares it two steps that it would take."""
    options = {"penalty": problem.penalty or "l2", "C": 1 / (problem.strength or 1e-300), "tol": 0}
    if helped:
        options |= {"fit_intercept": False, "solver_kwargs": {"normalize": False}}
    kind = getattr(linear_model, f"{MODELS[problem.family]}Regression")
    model, start = kind(solver=solver, max_iter=iterations, **options), time.perf_counter()
    model.fit(*data)
    return time.perf_counter() - start, problem.objective(*data, model)


def least(problem, goal, solver, helped, first):
    """Find the least ``max_iter``, from ``first`` on, whose objective is at most ``goal``."""
    data, runs = problem.persisted(ones=helped and not problem.penalty), {}

    def reaches(count):
        runs[count] = attempt(problem, data, solver, helped, count)
        return runs[count][1] <= goal

    low, high = first - 1, first
    while not reaches(high):
        if runs[high][0] > PATIENCE:
            return high, *runs[high]
        low, high = high, high + max(high - first, 1)
    while high - low > max(high // 10, 1):
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    again = attempt(problem, data, solver, helped, high) if runs[high][0] < 3 else runs[high]
    return high, *min(runs[high], again)


def main(problem, goal, plans):
    warnings.simplefilter("ignore")
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    quiet = {"dashboard_address": None, "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback, **quiet) as at, Client(at):
        small = Problem([1000] * 4, 3, 0.0)
        attempt(small, small.persisted(), "newton", False, 1)  # The workers import it.
        for plan in plans:
            print(json.dumps(least(Problem(*problem), goal, *plan)), flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
