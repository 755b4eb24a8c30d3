"""Race tightfit against POT. Both are exact, and every race checks that they agree to 1e-9."""

import os
import subprocess
import sys
import tempfile

import numpy as np
import ot
import pandas as pd
from ot.lp.solver_circle import wasserstein1_circle
from scipy.spatial.distance import cdist

import tightfit
from benchmarks.harness import DATA, Figure, Ratio, duration, least_time, peak_megabytes

ACCURACY = 1e-9
SECONDS = 0.5  # Each contestant repeats for this long, and its least time counts.
DOTMARK = DATA / "transport/dotmark"
SMOOTH = ("CauchyDensity", "GRFsmooth", "LogGRF")
OTHERS = (
    "ClassicImages",
    "GRFmoderate",
    "GRFrough",
    "LogitGRF",
    "MicroscopyImages",
    "Shapes",
    "WhiteNoise",
)
BINS = 64


def race(title, ours, rival, theirs, goal):
    ours()  # This loads the compiled code.
    seconds, answer = least_time(ours, SECONDS)
    rival_seconds, rival_answer = least_time(theirs, SECONDS)
    np.testing.assert_allclose(answer, rival_answer, rtol=ACCURACY)
    return Ratio(title, seconds, rival, rival_seconds, goal)


def emd2(a, b, cost):
    """Call POT without its limit of 100,000 iterations, at which it returns a wrong plan."""
    return ot.emd2(a, b, cost, numItermax=2**40)


def race_matrix(title, a, b, cost, goal):
    def ours():
        result = tightfit.solve_transport(a, b, cost)
        assert result.certificate.status == "optimal"
        return result.cost

    return race(title, ours, "POT emd2", lambda: emd2(a, b, cost), goal)


def race_clouds(n, m, metric, goal, dimensions=2, even=False, shift=0.0):
    rng = np.random.default_rng(n + m)
    a, b = (np.full(k, 1 / k) if even else rng.dirichlet(np.ones(k)) for k in (n, m))
    if metric == "random":
        cost, kind = rng.random((n, m)), "random costs"
    else:
        cost = cdist(rng.random((n, dimensions)), rng.random((m, dimensions)) + shift, metric)
        kind = f"{metric}, {dimensions}-D" + ", clouds apart" * (shift > 0)
    return race_matrix(f"{n:,} x {m:,}, {kind}" + ", equal masses" * even, a, b, cost, goal)


def points():
    return [
        race_clouds(4000, 4000, "sqeuclidean", 3, even=True),
        race_clouds(4000, 4000, "sqeuclidean", 3),
        race_clouds(4000, 4000, "euclidean", 3),
        race_clouds(4000, 4000, "euclidean", 3, shift=1.0),
        race_clouds(4000, 4000, "sqeuclidean", 3, dimensions=10),
        race_clouds(4000, 4000, "random", 1),
    ]


def dotmark(side, classes, goal):
    grid = np.indices((side, side)).reshape(2, -1).T
    cost, results = cdist(grid, grid, "sqeuclidean"), []
    for name in classes:
        files = (DOTMARK / f"{name}/data{side}_100{k}.csv.gz" for k in (3, 4))
        a, b = (pd.read_csv(file, header=None).to_numpy(float).ravel() for file in files)
        results.append(
            race_matrix(f"{name}, {side} x {side}", a / a.sum(), b / b.sum(), cost, goal)
        )
    return results


def histograms():
    return np.random.default_rng(1).dirichlet(np.ones(BINS), 200), np.triu_indices(200, 1)


def circle():
    H, (first, second) = histograms()
    places = np.tile(np.arange(BINS)[:, None] / BINS, len(first))

    def in_batches(size):
        parts = (slice(start, start + size) for start in range(0, len(first), size))
        batches = [(places[:, k], places[:, k], H[first[k]].T, H[second[k]].T) for k in parts]
        return lambda: np.concatenate(
            [wasserstein1_circle(*batch, require_sort=False) for batch in batches]
        )

    # POT is fastest on batches that fit in the cache, so it gets its best size.
    rivals = [in_batches(size) for size in (50, 200, 1000, len(first))]
    return [
        race(
            "200 histograms on a circle",
            lambda: tightfit.pairwise_emd(H, period=1)[first, second],
            "POT wasserstein1_circle",
            min(rivals, key=lambda rival: least_time(rival, SECONDS)[0]),
            30,
        )
    ]


def ground():
    H, pairs = histograms()
    rng, grid = np.random.default_rng(2), np.indices((8, 8)).reshape(2, -1).T
    random = rng.random((BINS, BINS))
    costs = {
        "distances on a grid": cdist(grid, grid),
        "squared distances on a grid": cdist(grid, grid, "sqeuclidean"),
        "symmetric random costs": random + random.T,
    }
    return [
        race(
            f"200 histograms, {name}",
            lambda cost=cost: tightfit.pairwise_emd(H, cost=cost)[pairs],
            "POT emd2 in a loop",
            lambda cost=cost: [emd2(H[i], H[j], cost) for i, j in zip(*pairs, strict=True)],
            3,
        )
        for name, cost in costs.items()
    ]


def cities():
    table = pd.read_csv(DATA / "transport/cities15000.csv.gz", keep_default_na=False)
    rng, results = np.random.default_rng(3), []
    sides = [table.iloc[rng.permutation(len(table))[:30_000]] for _ in range(2)]
    x, z = (side[["latitude", "longitude"]].to_numpy() for side in sides)
    people = [(side["population"] / side["population"].sum()).to_numpy() for side in sides]
    tightfit.transport_points(x[:2000], z[:2000], metric="great_circle")
    for name, masses in {
        "equal masses": (None, None),
        "by population": people,
        "population to equal masses": (people[0], None),
    }.items():

        def solve(masses=masses):
            return tightfit.transport_points(x, z, *masses, "great_circle")

        seconds, (megabytes, result) = least_time(lambda: peak_megabytes(solve), 0)
        assert result.certificate.status == "optimal"
        measured = f"{duration(seconds)}, {megabytes:.0f} MB"
        results.append(Figure(f"30,000 x 30,000 cities, {name}", measured, "under 1 GB"))
    return results


def compilation():
    calls = {
        "solve_transport": "solve_transport(x[0], x[0], x)",
        "transport_points": "transport_points(x[:, :2], x[:, 2:4])",
        "pairwise_emd with a cost": "pairwise_emd(x[:, :9], cost=x[:9, :9])",
        "pairwise_emd on a circle": "pairwise_emd(x, period=1)",
    }
    results = []
    for name, call in calls.items():
        code = f"import numpy, tightfit; x = numpy.random.rand(400, 400); tightfit.{call}"
        with tempfile.TemporaryDirectory() as cache:

            def start(code=code, cache=cache):
                environment = os.environ | {"NUMBA_CACHE_DIR": cache}
                subprocess.run(
                    [sys.executable, "-c", code], env=environment, check=True, capture_output=True
                )

            first, later = (least_time(start, 0)[0] for _ in range(2))
        measured = f"{duration(first)} at first, {duration(later)} later"
        results.append(Figure(f"a process that calls {name}", measured, "compiles in 20 s"))
    return results


RACES = {
    "points": points,
    "dotmark32": lambda: dotmark(32, SMOOTH + OTHERS, 3),
    "smooth64": lambda: dotmark(64, SMOOTH, 10),
    "dotmark64": lambda: dotmark(64, OTHERS, 3),
    "circle": circle,
    "ground": ground,
    "cities": cities,
    "compilation": compilation,
}
