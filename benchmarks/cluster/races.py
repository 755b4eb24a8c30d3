"""Fits on two worker processes, each with one thread, on loopback."""

import os
import pickle
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import Path
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client

import tightfit as tf
from benchmarks.cluster.problems import Problem, partition
from benchmarks.cluster.sides import ours, theirs
from benchmarks.harness import Figure, Ratio, duration, least_time
from tightfit.core.cluster import convoy, partitions
from tightfit.core.cluster.connection import local_cluster

TALL, WIDE = Problem([250_000] * 8, 50, 0.5), Problem([50_000] * 8, 200, 0.9)
# Each plan is a solver, whether it is helped, and a max_iter that is known not to be too many.
LOGISTIC = {
    "tall": (
        TALL,
        [("newton", False, 2), ("newton", True, 2), ("lbfgs", True, 9), ("admm", False, 1)],
    ),
    "wide": (WIDE, [("newton", False, 1), ("newton", True, 1)]),
    "ridge": (TALL._replace(penalty="l2", strength=1.0), [("lbfgs", True, 8)]),
}
FILES, ROWS, COLUMNS, WORKER_MEMORY = 200, 50_000, 50, 650e6


@contextmanager
def counting():
    """Yield a list that gets the bytes of each pass's function, and of its sum."""
    sizes, plain = [], partitions.Partitions.sum_each

    def counted(self, requests):
        totals = plain(self, requests)
        if not convoy.is_member():
            sent = partitions.pack([each.function for each in requests], lean=True)
            sizes.append((len(sent), len(pickle.dumps(totals))))
        return totals

    with patch.object(partitions.Partitions, "sum_each", counted):
        yield sizes


def logistic(name):
    problem, plans = LOGISTIC[name]
    with local_cluster(2) as cluster, Client(cluster):
        data = problem.persisted()
        with counting() as sizes:
            ours(problem, *data)  # The workers import it.
        seconds, model = min(
            (least_time(lambda: ours(problem, *data), 0) for _ in "12"), key=itemgetter(0)
        )
        best = problem.objective(*data, model)
    runs = theirs(problem, best, plans)
    others = "; ".join(
        f"{run.name}, max_iter={run.iterations}: {duration(run.seconds)}, {run.excess:.0e} above"
        for run in runs
    )
    title = f"logistic, {name}, {sum(problem.lengths):,} x {problem.columns}, persisted"
    passes = Figure(title, f"{len(sizes)} passes; bytes out and back {sizes}")
    return [Ratio(title, seconds, runs[0].name, runs[0].seconds, 3, others), passes]


def write(folder, number):
    X, targets = partition(number, ROWS, COLUMNS)
    frame = pd.DataFrame(X).add_prefix("x").assign(**targets)
    frame.to_parquet(Path(folder, f"{number:03}.parquet"), compression=None, use_dictionary=False)


def peak(process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1.024e-3


def beyond_memory():
    """Fit Parquet files that hold three times the workers' memory, and then the same in memory."""
    names = [f"x{j}" for j in range(COLUMNS)]
    fits = [("LassoCV", tf.LassoCV, "gaussian"), ("logistic", tf.LogisticRegression, "binomial")]
    figures, found = [], {}
    with tempfile.TemporaryDirectory() as folder:
        with local_cluster(2, memory_limit=WORKER_MEMORY) as cluster, Client(cluster) as client:
            dask.compute([dask.delayed(write)(folder, number) for number in range(FILES)])
            table, workers = dd.read_parquet(folder), list(client.run(os.getpid).values())
            Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
            for title, model, target in fits:
                model().fit(table.partitions[:4][names], table.partitions[:4][target])
                with counting() as sizes:
                    before, start = loopback_bytes(), time.perf_counter()
                    found[title] = model().fit(table[names], table[target])
                    seconds, moved = time.perf_counter() - start, loopback_bytes() - before
                traffic = f"{moved / 1e6:.1f} MB on loopback; bytes out and back {sizes}"
                figures.append(
                    Figure(title, f"{len(sizes)} passes, {duration(seconds)}, {traffic}")
                )
            memory = f"client {peak():.0f} MB, workers {[round(peak(each)) for each in workers]} MB"
            size = f"{FILES * ROWS * COLUMNS * 8 / 1e9:g} GB of X"
            figures.append(Figure(size, memory, "client under 500 MB"))

            threading.Timer(1, psutil.Process(workers[0]).kill).start()
            seconds, again = least_time(
                lambda: tf.LassoCV().fit(table[names], table["gaussian"]), 0
            )
            assert workers[0] not in client.run(os.getpid).values()
            same = np.array_equal(again.coef_, found["LassoCV"].coef_)
            figures.append(Figure("LassoCV, a worker killed", f"{duration(seconds)}, same: {same}"))
        frame = pd.read_parquet(folder)
    X = frame[names].to_numpy()
    for title, model, target in fits:
        proof, wanted = found[title].certificate_, model().fit(X, frame[target]).certificate_
        apart = f"{proof.status}, {abs(proof.objective / wanted.objective - 1):.0e} apart"
        figures.append(Figure(f"{title} against the objective in memory", apart, "1e-6"))
    return figures


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


RACES = {
    "beyond-memory": beyond_memory,
    **{f"logistic-{name}": partial(logistic, name) for name in LOGISTIC},
}
