"""Fits on two worker processes, each with one thread, on loopback."""

import json
import os
import pickle
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client

import tightfit as tf
from benchmarks.cluster.problems import log_loss, partition, persisted
from benchmarks.harness import ENVIRONMENTS, ROOT, Figure, Ratio, duration, least_time
from tightfit.core.cluster import partitions
from tightfit.core.cluster.connection import local_cluster

# Partitions, their rows, columns and correlation; then the iterations that dask-ml starts from.
PROBLEMS = {
    "tall": ((8, 250_000, 50, 0.5), {"newton": 2, "lbfgs": 9}),
    "wide": ((8, 50_000, 200, 0.9), {"newton": 1}),
}
FILES, ROWS, COLUMNS, WORKER_MEMORY = 200, 50_000, 50, 650e6


@contextmanager
def counting():
    """Yield a list that gets the bytes of each pass's function, and of its sum."""
    sizes, plain = [], partitions.Partitions.sum

    def counted(self, function, *more, **named):
        total = plain(self, function, *more, **named)
        sizes.append((len(partitions.pack(function, lean=True)), len(pickle.dumps(total))))
        return total

    with patch.object(partitions.Partitions, "sum", counted):
        yield sizes


def logistic(name):
    problem, solvers = PROBLEMS[name]
    with local_cluster(2) as cluster, Client(cluster):
        tf.LogisticRegression(C=np.inf).fit(*persisted(8, 1000, 3, 0.0))  # The workers import it.
        X, y = persisted(*problem)
        seconds, model = least_time(lambda: tf.LogisticRegression(C=np.inf).fit(X, y), 1)
        assert model.certificate_.status == "optimal"
        goal = log_loss(X, y, model.coef_[0], model.intercept_[0]) * (1 + 1e-6)
    plans = [(each, helped, count) for each, count in solvers.items() for helped in (False, True)]
    command = [ENVIRONMENTS / "cluster/bin/python", "-m", "benchmarks.cluster.peers"]
    argument = json.dumps([problem, goal, plans])
    lines = subprocess.check_output([*command, argument], cwd=ROOT, text=True).splitlines()
    runs = sorted(map(json.loads, lines), key=lambda run: run[-1])
    others = "; ".join(
        f"{solver}{' helped' * helped}, max_iter={count}: {duration(took)}"
        for solver, helped, count, took in runs
    )
    solver, _, _, took = next(run for run in runs if not run[1])
    title = f"logistic, {problem[0] * problem[1]:,} x {problem[2]}, persisted"
    return [Ratio(title, seconds, f"dask-ml {solver}", took, 3, others)]


def write(folder, number):
    X, numbers, classes = partition(number, ROWS, COLUMNS)
    frame = pd.DataFrame(X).add_prefix("x").assign(numbers=numbers, classes=classes)
    frame.to_parquet(Path(folder, f"{number:03}.parquet"), compression=None, use_dictionary=False)


def peak(process="self"):
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1.024e-3


def beyond_memory():
    """Fit Parquet files that hold three times the workers' memory, and then the same in memory."""
    names = [f"x{j}" for j in range(COLUMNS)]
    fits = [("LassoCV", tf.LassoCV, "numbers"), ("logistic", tf.LogisticRegression, "classes")]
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
            seconds, again = least_time(lambda: tf.LassoCV().fit(table[names], table["numbers"]), 0)
            assert workers[0] not in client.run(os.getpid).values()
            same = np.array_equal(again.coef_, found["LassoCV"].coef_)
            figures.append(Figure("LassoCV, a worker killed", f"{duration(seconds)}, same: {same}"))
        frame = pd.read_parquet(folder)
    X = frame[names].to_numpy()
    for title, model, target in fits:
        ours, wanted = found[title].certificate_, model().fit(X, frame[target]).certificate_
        apart = f"{ours.status}, {abs(ours.objective / wanted.objective - 1):.0e} apart"
        figures.append(Figure(f"{title} against the objective in memory", apart, "1e-6"))
    return figures


def loopback_bytes():
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


RACES = {
    "beyond-memory": beyond_memory,
    "logistic-tall": lambda: logistic("tall"),
    "logistic-wide": lambda: logistic("wide"),
}
