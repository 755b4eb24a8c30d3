"""The sweep of the noise models. An answer is a fitted model, or an intercept and coefficients."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import optimize, sparse
from sklearn import linear_model

import tightfit
from benchmarks import problems
from benchmarks.contest import SECONDS, Contest, Timed
from benchmarks.harness import ENVIRONMENTS
from benchmarks.paths.exchange import write_problem

Likeliest = tightfit.MaximumLikelihoodRegressor
NOISES = {
    "laplace": lambda rng, X: rng.laplace(size=len(X)),
    "uniform": lambda rng, X: rng.uniform(-1, 1, len(X)),
    "cauchy": lambda rng, X: rng.standard_cauchy(len(X)),
    "fanning": lambda rng, X: np.exp(X[:, 0] / 2) * rng.standard_exponential(len(X)),
}


def simulated(rows, columns, noise="laplace", layout=np.asarray, used=None):
    """Return a source of AR(1) columns, and a target made of ``used`` of them plus noise."""

    def source(seed):
        X, rng = problems.simulate(rows, columns, seed)[0], np.random.default_rng(seed + 1)
        coef = rng.standard_normal(columns) * (rng.permutation(columns) < (used or columns))
        return layout(X), 1 + X @ coef + NOISES[noise](rng, X)

    return source


def frame(X):
    return pd.DataFrame(X).add_prefix("x")


def real(name, target, folder="regression", layout=np.asarray):
    def source(_):
        X, y = problems.table(name, target, folder)
        return layout(X), y.astype(float)

    return source


def tied(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 5, (50_000, 8))
    return X, np.round(X @ rng.standard_normal(8) + rng.laplace(size=len(X)))


def categories(seed):
    """Three factors of 101 levels as indicators, and five numbers."""
    rng, n = np.random.default_rng(seed), 50_000
    parts = [sparse.eye_array(101, format="csr")[rng.integers(101, size=n)][:, 1:] for _ in "abc"]
    X = sparse.hstack([*parts, rng.standard_normal((n, 5))], format="csr")
    return X, X @ rng.standard_normal(305) + rng.laplace(size=n)


def counts(seed):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((2000, 5000), density=0.01, format="csc", rng=rng)
    return X, X[:, :40] @ (5 * rng.standard_normal(40)) + 0.1 * rng.laplace(size=2000)


def plain(X):
    return X if sparse.issparse(X) else np.asarray(X, float)


def scored(X, y, loss, violation=lambda coef: 0.0):
    """Return the objective of an answer, given that of its residuals and coefficients."""

    def objective(answer):
        fitted = hasattr(answer, "coef_")
        intercept, coef = (answer.intercept_, answer.coef_) if fitted else (answer[0], answer[1:])
        return loss(y - plain(X) @ coef - intercept, coef) if violation(coef) < 1e-6 else np.inf

    return objective


def quantreg(X, y, quantile, methods, alpha=0, weights=()):
    """Run some of quantreg's methods on the matrix ready made, and offer the quickest first."""
    with tempfile.TemporaryDirectory() as name:
        write_problem(folder := Path(name), plain(X), y, np.asarray(weights, float), 0)
        script = ENVIRONMENTS / "quantreg/bin/Rscript", Path(__file__).with_name("peers.R")
        subprocess.run(
            [*script, *map(str, (folder, quantile, alpha, SECONDS)), *methods], check=True
        )
        runs = sorted((np.fromfile(folder / each) for each in methods), key=lambda run: run[0])
    for run in runs:
        yield partial(Timed, run[0], run[1:])


def pinball(source, methods, quantile=0.5, alpha=0, weighted=False, bounds=None):
    """The median without a penalty is fitted as Laplace noise."""

    def build(seed):
        X, y = source(seed)
        weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) if weighted else None
        model = tightfit.QuantileRegressor(quantile, alpha=alpha)
        if quantile == 0.5 and not alpha:
            model = Likeliest("laplace", bounds=bounds)
        peers = {}
        if methods:
            given = quantile, methods.split(), alpha, weights if weighted else ()
            peers["quantreg"] = quantreg(X, y, *given)
        for solver in ("highs", "highs-ipm") if alpha else ():
            peer = linear_model.QuantileRegressor(quantile=quantile, alpha=alpha, solver=solver)
            peers[f"scikit-learn {solver}"] = [partial(peer.fit, X, y)]

        def loss(r, coef):
            losses = np.maximum(quantile * r, (quantile - 1) * r)
            return np.average(losses, weights=weights) + alpha * np.abs(coef).sum()

        return Contest(partial(model.fit, X, y, weights), peers, scored(X, y, loss))

    return build


def uniform(source):
    """HiGHS gets the linear program ready made, both as it is usually written and as its dual."""

    def build(seed):
        X, y = source(seed)
        A = np.column_stack([np.ones(len(y)), X])
        G, h = np.column_stack([np.vstack([A, -A]), np.ones(2 * len(y))]), np.append(y, -y)
        c, solve = np.eye(G.shape[1])[-1], partial(optimize.linprog, options={"presolve": False})

        def dual(method):
            return -solve(-h, A_eq=G.T, b_eq=c, method=method).eqlin.marginals[:-1]

        peers = {
            "HiGHS interior point": [partial(dual, "highs-ipm")],
            "HiGHS simplex": [lambda: solve(c, -G, -h, bounds=(None, None)).x[:-1]],
        }
        objective = scored(X, y, lambda r, _: np.abs(r).max())
        return Contest(partial(Likeliest("uniform").fit, X, y), peers, objective)

    return build


def squares(source, positive):
    def build(seed):
        X, y = source(seed)

        def centred(solve):
            means, level = X.mean(axis=0), y.mean()
            coef = solve(X - means, y - level)[0]
            return np.append(level - means @ coef, coef)

        peers = {
            "SciPy nnls" if positive else "NumPy lstsq": [
                partial(centred, optimize.nnls if positive else np.linalg.lstsq)
            ],
            "scikit-learn": [partial(linear_model.LinearRegression(positive=positive).fit, X, y)],
        }
        model = Likeliest(bounds=(0, None) if positive else None)
        return Contest(partial(model.fit, X, y), peers, scored(X, y, lambda r, _: r @ r))

    return build


def convex(source, noise, loss, limits=lambda coef: [], constraints=None):
    """The peer states ``loss`` and ``limits`` in CVXPY, for each solver that takes them."""

    def build(seed):
        X, y = source(seed)

        def solve(solver):
            terms = cp.Variable(X.shape[1] + 1)
            total = cp.sum(loss(y - X @ terms[1:] - terms[0])) / len(y)
            cp.Problem(cp.Minimize(total), limits(terms[1:])).solve(solver)
            return terms.value

        def violation(coef):
            return max((np.max(each.violation()) for each in limits(cp.Constant(coef))), default=0)

        peers = {f"CVXPY {name}": [partial(solve, name.upper())] for name in ("Clarabel", "SCS")}
        objective = scored(X, y, lambda r, _: loss(cp.Constant(r)).value.sum(), violation)
        model = Likeliest(noise or loss, constraints=constraints)
        return Contest(partial(model.fit, X, y), peers, objective)

    return build


def prediction(source, rows):
    def build(seed):
        X, y = source(seed)
        models = tightfit.QuantileRegressor(alpha=0), linear_model.QuantileRegressor(alpha=0)
        ours, theirs = (partial(each.fit(X[:100], y[:100]).predict, X[:rows]) for each in models)
        return Contest(ours, {"scikit-learn": [theirs]})

    return build


def ball(coef):
    return [cp.norm(coef) <= 1]


def mixture(coef):
    return [coef >= 0, cp.sum(coef) == 1]


F, FLOAT32 = np.asfortranarray, np.float32
SHARES = [optimize.LinearConstraint(np.eye(50), 0), optimize.LinearConstraint(np.ones(50), 1, 1)]
CASES = {
    "Laplace, stackloss": pinball(real("stackloss", "stack.loss"), "br"),
    "Laplace, 100 x 10": pinball(simulated(100, 10), "br fnb"),
    "Laplace, 500 x 5, weights, frame": pinball(
        simulated(500, 5, layout=frame), "br fnb", weighted=True
    ),
    "Laplace, diabetes64": pinball(real("diabetes64", "y"), "br fnb"),
    "Laplace, 2,000 x 10, by columns": pinball(simulated(2000, 10, layout=F), "br fnb pfn"),
    "Laplace, 1,000 x 300": pinball(simulated(1000, 300), "fnb"),
    "Laplace, 20,000 x 100, float32": pinball(simulated(20_000, 100, layout=FLOAT32), "pfn fnb"),
    "Laplace, 50,000 x 30, Cauchy noise, frame": pinball(
        simulated(50_000, 30, "cauchy", frame), "pfn pfnb"
    ),
    "Laplace, 50,000 x 8, tied integers": pinball(tied, "pfn fnb"),
    "Laplace, 2,000,000 x 5": pinball(simulated(2_000_000, 5), "pfn"),
    "Laplace, 50,000 x 305, sparse categories": pinball(categories, "sfn"),
    "Laplace, 5,000 x 20, bounds": pinball(simulated(5000, 20), "fnc", bounds=(0, None)),
    "Laplace, 5,000 x 10, in a ball": convex(simulated(5000, 10), "laplace", cp.abs, ball, ball),
    "quantile 0.95, 200,000 x 20, fanning noise": pinball(
        simulated(200_000, 20, "fanning"), "pfn pfnb", 0.95
    ),
    "quantile 0.01, 10,000 x 10": pinball(simulated(10_000, 10), "br fnb pfn pfnb", 0.01),
    "quantile 0.9, spam": pinball(
        real("spam", "capital_run_length_average", "classification"), "br fnb", 0.9
    ),
    "quantile 0.25, l1, 100 x 10": pinball(simulated(100, 10), "lasso", 0.25, 0.01),
    "median, strong l1, 200 x 2,000": pinball(simulated(200, 2000, used=5), "", alpha=0.1),
    "median, weak l1, riboflavin": pinball(real("riboflavin", "y"), "", alpha=0.005),
    "quantile 0.75, weak l1, 5,000 x 200": pinball(
        simulated(5000, 200, used=20), "lasso", 0.75, 0.002
    ),
    "median, l1, 2,000 x 5,000, sparse": pinball(counts, "", alpha=0.001),
    "uniform, 100 x 10": uniform(simulated(100, 10, "uniform")),
    "uniform, 5,000 x 100, float32": uniform(simulated(5000, 100, "uniform", FLOAT32)),
    "uniform, 50,000 x 20, by columns": uniform(simulated(50_000, 20, "uniform", F)),
    "Gaussian, 10,000 x 50": squares(simulated(10_000, 50), positive=False),
    "Gaussian, 100 x 10, bounds": squares(simulated(100, 10), positive=True),
    "Gaussian, 20,000 x 200, bounds, by columns": squares(simulated(20_000, 200, layout=F), True),
    "Gaussian, 2,000 x 50, shares of 1": convex(
        simulated(2000, 50), "gaussian", cp.square, mixture, SHARES
    ),
    "Huber noise, 200 x 5": convex(simulated(200, 5, "cauchy"), None, lambda r: cp.huber(r, 1.5)),
    "logistic noise, 5,000 x 20": convex(
        simulated(5000, 20), None, lambda r: 2 * cp.logistic(r) - r
    ),
    "predict, 1 x 10, frame": prediction(simulated(100, 10, layout=frame), 1),
    "predict, 200,000 x 20": prediction(simulated(200_000, 20), 200_000),
}
