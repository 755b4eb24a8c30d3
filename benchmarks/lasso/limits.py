"""Measure the machine, start-up, compilation and small fits."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import linear_model

import tightfit
from benchmarks import problems
from benchmarks.harness import DATA, Figure, Ratio, least_time

COMMAND = Path(sys.executable).with_name("tightfit")
FITS = {
    "example:diabetes": ["example:diabetes"],
    "hitters": [DATA / "regression/hitters.csv.gz", "--target", "Salary"],
    "riboflavin": [DATA / "regression/riboflavin.csv.gz", "--target", "y"],
    "saheart, logistic": [DATA / "classification/saheart.csv.gz", "--target", "chd"],
}


def _process(*command, repeats=5, **variables):
    """Return the least time of a whole process."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=env | variables)
        times.append(time.perf_counter() - start)
    return min(times)


def _fits():
    return {name: data for name, data in FITS.items() if len(data) == 1 or data[0].exists()}


def machine():
    square, tall = np.ones((2000, 2000)), np.ones((100_000, 400))
    rate = 2 * 2000**3 / least_time(lambda: square @ square, 1)[0] / 1e9
    speed = tall.nbytes / least_time(lambda: tall @ tall[0], 0.5)[0] / 1e9
    gram = least_time(lambda: tall.T @ tall, 1)[0]
    return [
        Figure("float64 matrix product", f"{rate:.0f} GFLOP/s"),
        Figure("reading memory", f"{speed:.0f} GB/s"),
        Figure("NumPy's `X.T @ X`, 100,000 x 400", f"{gram:.3f} s"),
    ]


def start_up():
    bare = _process(sys.executable, "-c", "pass")
    imported = _process(sys.executable, "-c", "import tightfit") - bare
    baseline = _process(sys.executable, "-c", "import sklearn.linear_model")
    figures = [
        Figure("`import tightfit`", f"{imported:.3f} s", "0.1 s"),
        Figure("`tightfit --help`", f"{_process(COMMAND, '--help'):.2f} s", "0.3 s"),
        Figure("importing `sklearn.linear_model`", f"{baseline:.2f} s"),
    ]
    for name, data in _fits().items():
        more = _process(COMMAND, "fit", *data) - baseline
        figures.append(Figure(f"`tightfit fit` on {name}", f"{more:.2f} s more", "0.5 s if small"))
    return figures


def compilation():
    figures = []
    for name, data in _fits().items():
        with tempfile.TemporaryDirectory() as empty:
            first, later = (
                _process(COMMAND, "fit", *data, repeats=1, NUMBA_CACHE_DIR=empty) for _ in range(2)
            )
        figures.append(Figure(f"compiling for {name}", f"{first - later:.0f} s", "20 s"))
    return figures


def small_fits():
    X, y = problems.simulate(100, 10, seed=11)
    ratios = []
    for name, options in (
        ("Lasso", {"alpha": 0.1}),
        ("Ridge", {}),
        ("LinearRegression", {}),
        ("LogisticRegression", {}),
    ):
        target = y > 0 if name == "LogisticRegression" else y
        models = [getattr(package, name)(**options) for package in (tightfit, linear_model)]
        ours, theirs = (
            least_time(partial(m.fit(X, target).fit, X, target), 0.5)[0] for m in models
        )
        ratios.append(Ratio(f"{name}, 100 x 10", ours, "scikit-learn", theirs, 1))
    return ratios
