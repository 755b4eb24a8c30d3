"""Race ``Separator`` against CVXPY. A peer's time counts if it is within 1e-4 of the bound."""

import functools
import warnings

import cvxpy as cp
import numpy as np

import tightfit
from benchmarks import problems
from benchmarks.harness import Figure, Ratio, least_time, peak_megabytes

ACCURACY = 1e-4
SECONDS = 0.7
C = 0.01


def simulate(rows, columns, goal, seed=6):
    """Return AR(1) columns split by a plane: with a gap for a margin, and else with 3% flipped."""
    X, rng = problems.simulate(rows, columns, seed)[0], np.random.default_rng(seed + 1)
    direction = rng.standard_normal(columns)
    direction /= np.linalg.norm(direction)
    y = np.sign(X @ direction)
    if goal == "margin":
        return X + 0.05 * np.outer(y, direction), y
    return X, np.where(rng.random(rows) < 0.03, -y, y)


def with_cvxpy(X, y, goal):
    """Solve, and return the objective of the answer once it is made feasible."""
    a, b = cp.Variable(X.shape[1]), cp.Variable()
    short = 1 - cp.multiply(y, X @ a + b)
    if goal == "margin":  # The square is the quicker form.
        problem = cp.Problem(cp.Minimize(cp.sum_squares(a)), [short <= 0])
    elif goal == "slack":
        problem = cp.Problem(cp.Minimize(cp.sum(cp.pos(short))))
    else:
        problem = cp.Problem(cp.Minimize(cp.norm(a) + C * cp.sum(cp.pos(short))))
    loose = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), ACCURACY / 10)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        problem.solve(cp.CLARABEL, **loose)
    if goal == "margin":
        return np.linalg.norm(a.value) / (1 - short.value.max())
    return problem.objective.value


def race(rows, columns, goal, target):
    X, y = simulate(rows, columns, goal)
    model = tightfit.Separator(goal, C=C).fit(X, y)
    seconds = least_time(lambda: model.fit(X, y), SECONDS)[0]
    assert model.certificate_.status == "optimal"
    rival, objective = least_time(functools.partial(with_cvxpy, X, y, goal), SECONDS)
    assert 0 <= objective <= model.certificate_.bound * (1 + ACCURACY), "CVXPY was not accurate"
    return [Ratio(f"{goal}, {rows:,} x {columns:,}", seconds, "CVXPY", rival, target)]


def memory():
    figures = []
    for goal in "margin", "slack":
        X, y = simulate(1_000_000, 20, goal)
        model = tightfit.Separator(goal).fit(X[:20_000], y[:20_000])
        peak = peak_megabytes(functools.partial(model.fit, X, y))[0]
        title = f"extra memory, {goal}, 1,000,000 x 20"
        figures.append(Figure(title, f"{peak:.0f} MB", f"under {X.nbytes / 2e6 + 100:.0f} MB"))
    return figures


RACES = {
    "margin": lambda: race(50_000, 20, "margin", 10),
    "slack": lambda: race(50_000, 20, "slack", 10),
    "tradeoff": lambda: race(50_000, 20, "tradeoff", 2),
    "margin-wide": lambda: race(5_000, 200, "margin", 10),
    "slack-wide": lambda: race(5_000, 200, "slack", 10),
    "margin-small": lambda: race(200, 5, "margin", 2),
    "slack-small": lambda: race(200, 5, "slack", 2),
    "memory": memory,
}
