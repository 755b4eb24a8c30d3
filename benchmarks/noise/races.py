"""Race the noise models. A peer's time counts if its objective is within 1e-6 of the bound."""

import functools
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize
from sklearn import linear_model

import tightfit
from benchmarks import problems
from benchmarks.harness import ENVIRONMENTS, Figure, Ratio, duration, least_time, peak_megabytes
from benchmarks.paths.exchange import write_problem

ACCURACY = 1e-6
SECONDS = 1.0
LIMIT = 15.0
NOISES = {
    "laplace": lambda rng, n: rng.laplace(size=n),
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
}


def simulate(rows, columns, noise):
    """Return AR(1) columns, and a target made of all of them plus noise."""
    X, rng = problems.simulate(rows, columns, seed=3)[0], np.random.default_rng(4)
    return X, 1 + X @ rng.standard_normal(columns) + NOISES[noise](rng, rows)


def ours(model, X, y):
    model.fit(X, y)
    seconds = least_time(lambda: model.fit(X, y), SECONDS)[0]
    assert model.certificate_.status == "optimal"
    return seconds, model.certificate_.bound


def ratio(title, seconds, bound, peers, goal):
    """``peers`` maps a name to its time and objective."""
    accurate = {name: t for name, (t, value) in peers.items() if value <= bound * (1 + ACCURACY)}
    rival = min(accurate, key=accurate.get)
    others = [
        f"{name} {duration(t)}{'' if name in accurate else ', cut off or not accurate'}"
        for name, (t, _) in peers.items()
        if name != rival
    ]
    return [Ratio(title, seconds, rival, accurate[rival], goal, "; ".join(others))]


def quantile(rows, columns, level, methods):
    X, y = simulate(rows, columns, "laplace")
    if level == 0.5:
        title, factor, model = "Laplace noise", 2, tightfit.MaximumLikelihoodRegressor("laplace")
    else:
        title, factor, model = f"quantile {level}", 1, tightfit.QuantileRegressor(level, alpha=0)
    seconds, bound = ours(model, X, y)
    peers = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_problem(folder, X, y, np.empty(0), 0)
        script = [ENVIRONMENTS / "quantreg/bin/Rscript", Path(__file__).with_name("peers.R")]
        for method in methods:
            subprocess.run([*script, folder, str(level), str(SECONDS), method], check=True)
            coefs = np.fromfile(folder / "coefs")
            r = y - X @ coefs[:-1] - coefs[-1]
            loss = factor * np.maximum(level * r, (level - 1) * r).mean()
            peers[f"quantreg {method}"] = np.fromfile(folder / "seconds")[0], loss
    return ratio(f"{title}, {rows:,} x {columns}", seconds, bound, peers, 2)


def penalised(rows, columns, alpha):
    X, y = problems.simulate(rows, columns, seed=5, true_columns=5)
    seconds, bound = ours(tightfit.QuantileRegressor(alpha=alpha), X, y)
    peers = {}
    for solver in "highs", "highs-ipm":
        peer = linear_model.QuantileRegressor(alpha=alpha, solver=solver)
        t = least_time(functools.partial(peer.fit, X, y), SECONDS)[0]
        loss = np.abs(y - peer.predict(X)).mean() / 2 + alpha * np.abs(peer.coef_).sum()
        peers[f"scikit-learn {solver}"] = t, loss
    return ratio(f"median, alpha {alpha}, {rows:,} x {columns:,}", seconds, bound, peers, 2)


def uniform(rows, columns):
    """HiGHS gets the linear program ready made, both as it is usually written and as its dual."""
    X, y = simulate(rows, columns, "uniform")
    seconds, bound = ours(tightfit.MaximumLikelihoodRegressor("uniform"), X, y)
    A = np.column_stack([X, np.ones(rows)])
    G = np.column_stack([np.vstack([A, -A]), np.ones(2 * rows)])
    h, c = np.append(y, -y), np.eye(columns + 2)[-1]
    options = {"presolve": False, "time_limit": LIMIT}  # Presolve finds nothing, and takes time.
    primal = {"c": c, "A_ub": -G, "b_ub": -h, "bounds": (None, None)}
    dual = {"c": -h, "A_eq": G.T, "b_eq": c}
    peers = {}
    for name, form, method in [
        ("HiGHS simplex", primal, "highs-ds"),
        ("HiGHS simplex on the dual", dual, "highs-ds"),
        ("HiGHS interior point on the dual", dual, "highs-ipm"),
    ]:
        call = functools.partial(optimize.linprog, **form, method=method, options=options)
        t, found = least_time(call, SECONDS)
        peers[name] = t, np.inf
        if found.success:
            x = found.x if form is primal else -found.eqlin.marginals
            peers[name] = t, np.abs(y - A @ x[:-1]).max()
    return ratio(f"uniform noise, {rows:,} x {columns}", seconds, bound, peers, 10)


def memory():
    figures = []
    for noise in NOISES:
        for rows in 200_000, 2_000_000:
            X, y = simulate(rows, 20, noise)
            model = tightfit.MaximumLikelihoodRegressor(noise).fit(X[:20_000], y[:20_000])
            peak = peak_megabytes(functools.partial(model.fit, X, y))[0]
            size = (X.nbytes + y.nbytes) / 1e6
            title = f"extra memory, {noise} noise, {rows:,} x 20"
            figures.append(Figure(title, f"{peak:.0f} MB", f"under {size / 2:.0f} MB"))
    return figures


RACES = {
    "laplace": lambda: quantile(200_000, 20, 0.5, ["pfn", "pfnb", "fnb"]),
    "laplace-wide": lambda: quantile(20_000, 100, 0.5, ["pfn", "fnb"]),
    "laplace-tall": lambda: quantile(2_000_000, 5, 0.5, ["pfn", "pfnb"]),
    "laplace-small": lambda: quantile(2_000, 10, 0.5, ["br", "fnb"]),
    "laplace-tiny": lambda: quantile(100, 10, 0.5, ["br"]),
    "quantile": lambda: quantile(200_000, 20, 0.95, ["pfn", "pfnb"]),
    "penalised-tiny": lambda: penalised(100, 10, 0.01),
    "penalised-wide": lambda: penalised(200, 2_000, 0.05),
    "uniform": lambda: uniform(200_000, 20),
    "uniform-wide": lambda: uniform(5_000, 100),
    "memory": memory,
}
