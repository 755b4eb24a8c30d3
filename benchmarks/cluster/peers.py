"""Time dask-ml's solvers on a cluster like tightfit's. It runs in the peers' environment."""

import json
import logging
import sys
import time
import warnings

from dask_ml.linear_model import LogisticRegression
from distributed import Client, LocalCluster

from benchmarks.cluster.problems import log_loss, persisted


def attempt(data, solver, iterations, helped):
    """Return the seconds and the loss. ``helped`` spares it two steps that it takes by default."""
    options = {"fit_intercept": False, "solver_kwargs": {"normalize": False}} if helped else {}
    model = LogisticRegression(solver=solver, C=1e300, tol=0, max_iter=iterations, **options)
    start = time.perf_counter()
    model.fit(*data)
    seconds = time.perf_counter() - start
    return seconds, log_loss(*data, model.coef_, model.intercept_)


def main(problem, goal, plans):
    """Raise each plan's iterations until the loss is at most ``goal``, and print its time."""
    warnings.simplefilter("ignore")
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    quiet = {"dashboard_address": None, "silence_logs": logging.ERROR}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback, **quiet) as at, Client(at):
        attempt(persisted(4, 1000, 3, 0.0), "newton", 1, False)  # The workers import it.
        for solver, helped, iterations in plans:
            data = persisted(*problem, ones=helped)
            while (found := attempt(data, solver, iterations, helped))[1] > goal:
                iterations += 1
            print(json.dumps([solver, helped, iterations, found[0]]), flush=True)


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
