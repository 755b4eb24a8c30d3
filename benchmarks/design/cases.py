"""The sweep of designs: weights, whole runs, ellipsoids and candidates.

AlgDesign gets its default of 5 restarts, and 20 or 60 if its design is not yet as good.
"""

from functools import partial

import numpy as np
import pandas as pd
import patsy
from sklearn.datasets import load_diabetes, load_iris
from sklearn.preprocessing import PolynomialFeatures

import tightfit
from benchmarks.contest import Contest
from benchmarks.design.peers import cvxpy_weights, in_r, objective
from benchmarks.design.races import grid, scattered
from benchmarks.harness import DATA

MIXED = {"time": (1, 9), "heat": (20, 80), "metal": list("ABC"), "site": list("WXYZ")}


def score(V, criterion):
    """Return the loss of a design or of amounts, on a scale where ratios are efficiencies."""

    def loss(answer):
        found = objective(V, getattr(answer, "weights", answer), criterion)
        return np.exp(found / V.shape[1]) if criterion == "D" else found

    return loss


def conic(V, criterion, limits=lambda weights: []):
    ladders = {"Clarabel": (1e-7, 1e-9), "SCS": (1e-3, 1e-4, 1e-5, 1e-6, 1e-8)}
    return {
        f"CVXPY {name}": [
            partial(cvxpy_weights, V, criterion, name.upper(), each, limits=limits)
            for each in tolerances
        ]
        for name, tolerances in ladders.items()
    }


def weights(draw, criterion, seed, form=np.asarray):
    given = form(draw(seed))
    V = np.asarray(given, float)
    # Where the conic solvers take minutes, only AlgDesign is tried.
    peers = conic(V, criterion) if V.size < 200_000 else {}
    if criterion != "E":
        peers["AlgDesign"] = [partial(in_r, V, criterion, 0, each) for each in (100, 3000)]
    return Contest(partial(tightfit.optimal_design, given, criterion), peers, score(V, criterion))


def limited(criterion, capped, seed):
    V = scattered(600, 3, seed)
    cost = 1 + np.abs(V[:, 1:4]).sum(axis=1)
    options = {"bounds": (0, 0.01)} if capped else {"cost": cost, "budget": 2.5}
    peers = conic(V, criterion, lambda w: [w <= 0.01 if capped else cost @ w <= 2.5])
    ours = partial(tightfit.optimal_design, V, criterion, **options)
    return Contest(ours, peers, score(V, criterion))


def runs(draw, criterion, count, seed):
    V = draw(seed)
    peer = {"AlgDesign": [partial(in_r, V, criterion, count, each) for each in (5, 20, 60)]}
    ours = partial(tightfit.optimal_design, V, criterion, count, random_state=seed)
    return Contest(ours, peer, score(V, criterion))


def ellipsoid(draw, seed):
    given = draw(seed)
    points = np.asarray(given, float)

    def size(answer):
        """Return the squared mean radius, of an ellipsoid or of the one that weights give."""
        if hasattr(answer, "volume"):
            return np.exp(answer.certificate.objective / points.shape[1])
        shares = np.maximum(answer, 0)
        offsets = points - np.average(points, 0, shares)
        shape = (offsets.T * shares) @ offsets
        reach = (offsets @ np.linalg.inv(shape) * offsets).sum(axis=1).max()
        return reach * np.exp(np.linalg.slogdet(shape)[1] / len(shape))

    peers = {"R cluster": [partial(in_r, points, "hull", 0, digits) for digits in (5, 6, 7)]}
    if points.size < 5000:
        scaled = (points - points.mean(axis=0)) / points.std(axis=0)
        peers |= conic(np.column_stack([scaled, np.ones(len(points))]), "D")
    return Contest(partial(tightfit.enclosing_ellipsoid, given), peers, size)


def every_run(levels):
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def numeric_candidates(factors, count, seed):
    ranges = {f"x{j}": (-1, 1) for j in range(factors)}
    levels = dict.fromkeys(ranges, np.linspace(-1, 1, count))
    return Contest(
        partial(tightfit.candidate_runs, ranges, levels=count),
        {"scikit-learn": [lambda: PolynomialFeatures(2).fit_transform(every_run(levels))]},
    )


def mixed_candidates(seed):
    levels = MIXED | {name: np.linspace(*MIXED[name], 5) for name in ("time", "heat")}
    formula = "(time + heat + metal + site) ** 2 + I(time ** 2) + I(heat ** 2)"
    return Contest(
        partial(tightfit.candidate_runs, MIXED),
        {"patsy": [lambda: patsy.dmatrix(formula, every_run(levels))]},
    )


def on_grid(factors, levels):
    return lambda seed: grid(factors, levels)


def normal(*shape):
    return lambda seed: np.random.default_rng(seed).normal(size=shape)


def polynomial(seed):
    return np.polynomial.legendre.legvander(np.linspace(-1, 1, 201), 5)


def patients(seed):
    return pd.DataFrame(21 * load_diabetes().data).assign(constant=1.0).rename(columns=str)


def screening(seed):
    return tightfit.candidate_runs({f"x{j}": [-1, 1] for j in range(11)}, "linear").matrix


def cities(seed):
    return pd.read_csv(DATA / "transport/cities15000.csv.gz")[["latitude", "longitude"]]


def single(values):
    return values.astype(np.float32)


CASES = {
    "weights D, grid 9 x 6": partial(weights, on_grid(2, 3), "D"),
    "weights A, polynomial 201 x 6": partial(weights, polynomial, "A"),
    "weights E, grid 125 x 10": partial(weights, on_grid(3, 5), "E"),
    "weights I, diabetes frame 442 x 11": partial(weights, patients, "I", form=pd.DataFrame),
    "weights D, normal 1,000 x 20, float32": partial(weights, normal(1000, 20), "D", form=single),
    "weights A, normal 5,000 x 100": partial(weights, normal(5000, 100), "A"),
    "weights D, grid 6,561 x 45": partial(weights, on_grid(8, 3), "D"),
    "weights D, scattered 100,000 x 10": partial(weights, partial(scattered, 100_000, 3), "D"),
    "weights D, budget 600 x 10": partial(limited, "D", False),
    "weights A, bounds 600 x 10": partial(limited, "A", True),
    "runs D, 8 of 9 x 6": partial(runs, on_grid(2, 3), "D", 8),
    "runs I, 14 of 125 x 10": partial(runs, on_grid(3, 5), "I", 14),
    "runs D, 15 of 625 x 15": partial(runs, on_grid(4, 5), "D", 15),
    "runs D, 30 of mixed 300 x 27": partial(
        runs, lambda seed: tightfit.candidate_runs(MIXED).matrix, "D", 30
    ),
    "runs D, 12 of screening 2,048 x 12": partial(runs, screening, "D", 12),
    "runs A, 25 of scattered 3,000 x 15": partial(runs, partial(scattered, 3000, 4), "A", 25),
    "runs D, 100 of normal 2,000 x 20": partial(runs, normal(2000, 20), "D", 100),
    "ellipsoid 20 x 2": partial(ellipsoid, normal(20, 2)),
    "ellipsoid of iris 150 x 4": partial(ellipsoid, lambda seed: load_iris().data),
    "ellipsoid of 34,006 cities, frame": partial(ellipsoid, cities),
    "ellipsoid 3,000 x 30": partial(ellipsoid, normal(3000, 30)),
    "candidates 25 x 6": partial(numeric_candidates, 2, 5),
    "candidates 300 x 27, mixed": mixed_candidates,
    "candidates 390,625 x 45": partial(numeric_candidates, 8, 5),
}
