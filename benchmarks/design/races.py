"""Race optimal designs against CVXPY and AlgDesign."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd

import tightfit
from benchmarks.design.peers import cvxpy_weights, in_r, objective
from benchmarks.harness import Figure, Ratio, duration, least_time, peak_megabytes

ACCURACY = 1e-6
RESTARTS = 60
LIMIT = 6.0  # The seconds after which a conic solver is cut off.
TOLERANCES = {"SCS": (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8), "CLARABEL": (1e-7, 1e-8, 1e-9)}


def grid(factors, levels):
    ranges = {f"x{j}": (-1, 1) for j in range(factors)}
    return tightfit.candidate_runs(ranges, levels=levels).matrix


def scattered(size, factors, seed=0):
    points = np.random.default_rng(seed).uniform(-1, 1, (size, factors))
    return tightfit.candidate_runs(pd.DataFrame(points)).matrix


def _accurate_time(V, proof, criterion, solver, limit):
    """Tighten the tolerance until the answer is accurate. Return the time, and a remark."""
    for tolerance in TOLERANCES[solver]:
        call = partial(cvxpy_weights, V, criterion, solver, tolerance, limit)
        seconds, weights = least_time(call, 0)
        error = (objective(V, weights, criterion) - proof.bound) / proof.size
        if error <= ACCURACY:
            return seconds, f"{solver} {duration(seconds)} at {tolerance:g}"
        if seconds > limit:
            break
    return np.inf, f"{solver} off by {error:.0e} after {duration(seconds)}"


def weights(title, load):
    V, found = load(), []
    for criterion, goal in (("D", 100), ("A", 20), ("E", 20)):
        call = partial(tightfit.optimal_design, V, criterion)
        call()
        seconds, design = least_time(call, 0.3)
        assert design.certificate.status == "optimal"
        best, remarks = LIMIT, []
        for solver in TOLERANCES:
            cvxpy_weights(V[::50], criterion, solver, 1e-2, 1)  # This loads the code.
            taken, remark = _accurate_time(V, design.certificate, criterion, solver, best)
            best, remarks = min(best, taken), [*remarks, remark]
        rival = "CVXPY" if best < LIMIT else "CVXPY over"
        found.append(
            Ratio(f"{criterion} weights, {title}", seconds, rival, best, goal, "; ".join(remarks))
        )
    return found


def _own_runs(V, runs, restarts):
    """Return the median time and the worst objective of three seeds."""
    times, values = [], []
    for seed in range(3):
        call = partial(tightfit.optimal_design, V, "D", runs, restarts=restarts, random_state=seed)
        seconds, design = least_time(call, 0)
        times.append(seconds)
        values.append(objective(V, design.counts, "D"))
    return float(np.median(times)), max(values)


def whole_runs(title, load, runs):
    V = load()
    tightfit.optimal_design(np.eye(2) + 0.5, n_runs=3)  # This loads the compiled code.
    (seconds, ours), (brief, hasty) = _own_runs(V, runs, None), _own_runs(V, runs, 4)
    rival = in_r(V, "D", runs, RESTARTS)
    rival_seconds, theirs = rival.seconds, objective(V, rival.answer, "D")
    remarks = f"{ours:.3f} against {theirs:.3f}; with restarts=4, {hasty:.3f} in {duration(brief)}"
    return [Ratio(f"{runs} runs, {title}", seconds, "AlgDesign", rival_seconds, 20, remarks)]


def large():
    found = []
    million, wide = scattered(1_000_000, 5), grid(10, 3)
    for title, V, options in [
        *((f"{name} weights, 1,000,000 x 21", million, {"criterion": name}) for name in "DAE"),
        ("40 runs, 1,000,000 x 21", million, {"n_runs": 40}),
        ("D weights, grid 59,049 x 66", wide, {}),
    ]:
        call = partial(tightfit.optimal_design, V, **options)
        megabytes, (seconds, _) = peak_megabytes(partial(least_time, call, 0))
        added = f"{megabytes:.0f} MB beyond an input of {V.nbytes / 1e6:.0f} MB"
        found.append(Figure(title, f"{duration(seconds)}, {added}"))
    return found


def compilation():
    script = "import tightfit; tightfit.optimal_design([[1, 0], [1, 1], [1, 2]], n_runs=3)"
    with tempfile.TemporaryDirectory() as folder:
        settings = {"env": os.environ | {"NUMBA_CACHE_DIR": folder}, "capture_output": True}
        call = partial(subprocess.run, [sys.executable, "-c", script], check=True, **settings)
        cold, warm = least_time(call, 0)[0], least_time(call, 0)[0]
    return [Figure("compiling the search for whole runs", duration(cold - warm), "20 s")]


RACES = {
    "grid": partial(weights, "grid 3,125 x 21", partial(grid, 5, 5)),
    "scattered": partial(weights, "scattered 3,125 x 21", partial(scattered, 3125, 5)),
    "runs": partial(whole_runs, "grid 15,625 x 28", partial(grid, 6, 5), 40),
    "runs-scattered": partial(
        whole_runs, "scattered 15,625 x 28", partial(scattered, 15_625, 6), 40
    ),
    "runs-small": partial(whole_runs, "grid 625 x 15", partial(grid, 4, 5), 20),
    "runs-wide": partial(whole_runs, "grid 6,561 x 45", partial(grid, 8, 3), 55),
    "large": large,
    "compilation": compilation,
}
