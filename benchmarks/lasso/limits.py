"""Measure start-up, compilation, small fits and memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import problems
from peers.exchange import least_time
from sklearn import linear_model

import tightfit

COMMAND = Path(sys.executable).with_name("tightfit")


def _process(*command, repeats=7, **variables):
    """Return the least time of a whole process."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=env | variables)
        times.append(time.perf_counter() - start)
    return min(times)


def measure():
    """Yield each limit's name, what was measured, and the goal."""
    bare = _process(sys.executable, "-c", "pass")
    imported = _process(sys.executable, "-c", "import tightfit")
    yield "`import tightfit`", f"{imported - bare:.3f} s", "0.1 s"
    yield "`tightfit --help`", f"{_process(COMMAND, '--help'):.2f} s", "0.3 s"

    baseline = _process(sys.executable, "-c", "import sklearn.linear_model")
    for label, data in [
        ("example:diabetes", ["example:diabetes"]),
        ("hitters", [problems.DATA / "regression/hitters.csv.gz", "--target", "Salary"]),
        ("riboflavin", [problems.DATA / "regression/riboflavin.csv.gz", "--target", "y"]),
    ]:
        if len(data) > 1 and not data[0].exists():
            continue
        later = _process(COMMAND, "fit", *data)
        with tempfile.TemporaryDirectory() as empty:
            first = _process(COMMAND, "fit", *data, repeats=1, NUMBA_CACHE_DIR=empty)
        extra = f"{later - baseline:.2f} s more than importing `sklearn.linear_model`"
        yield f"`tightfit fit` on {label}", extra, "0.5 s if small"
        yield "its first run's compilation", f"{first - later:.0f} s", "20 s"

    X, y = problems.simulate(100, 10, seed=11)
    tightfit.Lasso(0.1).fit(X, y)
    ours = least_time(lambda: tightfit.Lasso(0.1).fit(X, y), 2)[0]
    theirs = least_time(lambda: linear_model.Lasso(0.1).fit(X, y), 2)[0]
    yield "`Lasso.fit`, 100 x 10", f"{1e3 * ours:.2f} ms", f"scikit-learn's {1e3 * theirs:.2f} ms"

    if sys.platform == "linux":
        for name in ("wide", "tall", "tall-cv", "reuters", "reuters-standardised"):
            if name.startswith("reuters") and not problems.DATA.exists():
                continue
            command = [sys.executable, Path(__file__).with_name("memory.py"), name]
            peak = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            goal = "half, plus one layout" if name.startswith("reuters") else "half the input"
            yield f"peak memory, `{name}`", peak.strip(), goal
