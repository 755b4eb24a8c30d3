"""Persisted partitions on two worker processes, beside dask-ml's fastest solver when helped."""

import atexit
from functools import cache, partial

from distributed import Client

from benchmarks.cluster.problems import Problem
from benchmarks.cluster.sides import ours, theirs
from benchmarks.contest import Contest, Timed
from tightfit.core.cluster.connection import local_cluster

SOLVERS = {None: ("newton", 0), "l2": ("lbfgs", 4), "l1": ("proximal_grad", 4)}
UNEVEN = [3_000, 400_000, 20_000, 150_000, 7, 250_000, 60_000, 117_000]
PROBLEMS = {
    "logistic, 20,000 x 10": Problem([5_000] * 4, 10, 0.3),
    "logistic, 4,000,000 x 8": Problem([250_000] * 16, 8, 0.3),
    "logistic, 1,000,000 x 30 in 100 partitions": Problem([10_000] * 100, 30, 0.7),
    "logistic, 1,000,000 x 20 in uneven partitions": Problem(UNEVEN, 20, 0.5),
    "logistic, 120,000 x 500": Problem([30_000] * 4, 500, 0.5),
    "logistic, 600,000 x 80, float32 by columns": Problem(
        [100_000] * 6, 80, 0.8, order="F", dtype="float32"
    ),
    "ridge logistic, 800,000 x 60": Problem([100_000] * 8, 60, 0.5, penalty="l2", strength=1.0),
    "lasso logistic, 400,000 x 40": Problem([50_000] * 8, 40, 0.3, penalty="l1", strength=1000.0),
    "Poisson, 1,000,000 x 30": Problem([125_000] * 8, 30, 0.5, "poisson"),
    "least squares, 800,000 x 100": Problem([100_000] * 8, 100, 0.5, "gaussian"),
}


@cache
def connect():
    atexit.register((cluster := local_cluster(2)).close)
    atexit.register(Client(cluster).close)


def contest(problem, seed):
    connect()
    problem, (solver, first) = problem._replace(seed=seed), SOLVERS[problem.penalty]
    data = problem.persisted()
    best = problem.objective(*data, ours(problem, *data))

    def peer():
        (run,) = theirs(problem, best, [(solver, True, first)])
        yield lambda: Timed(run.seconds, best * (1 + run.excess))

    def objective(answer):
        return answer if isinstance(answer, float) else problem.objective(*data, answer)

    return Contest(partial(ours, problem, *data), {f"dask-ml {solver}": peer()}, objective)


CASES = {title: partial(contest, problem) for title, problem in PROBLEMS.items()}
