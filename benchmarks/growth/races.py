"""How time and extra memory grow when one dimension of a problem is four times as large."""

from functools import partial

import numpy as np

import tightfit as tf
from benchmarks.harness import Figure, duration, least_time, peak_megabytes
from benchmarks.problems import simulate


def _regression(fit, rows, columns, classes=False):
    X, y = simulate(rows, columns, seed=3)
    return partial(fit, X, y > 0 if classes else y)


def _graph(variables):
    return partial(tf.GraphicalLasso(0.2).fit, simulate(500, variables, seed=3)[0])


def _ratings(users):
    rng = np.random.default_rng(3)
    user, item = np.divmod(rng.choice(users * 2000, 50 * users, replace=False), 2000)
    left, right = rng.standard_normal((users, 5)), rng.standard_normal((2000, 5))
    ratings = (left[user] * right[item]).sum(axis=1) + rng.standard_normal(len(user))
    model = tf.MatrixFactorization(5, alpha=5, random_state=0)
    return partial(model.fit, np.column_stack([user, item]), ratings)


def _design(candidates):
    return partial(tf.optimal_design, simulate(candidates, 15, seed=3)[0])


def _detector(outcomes):
    return partial(tf.optimal_detector, *np.random.default_rng(3).dirichlet(np.ones(outcomes), 2))


def _transport(points):
    return partial(tf.transport_points, *np.random.default_rng(3).random((2, points, 2)))


def _fitting(model, columns, classes=False):
    return lambda rows: _regression(model.fit, rows, columns, classes)


# A title, the smaller size, and a function of the size that gives the call.
PROBLEMS = [
    ("lasso path on 300 rows: columns", 10_000, partial(_regression, tf.fit_path, 300)),
    ("`LassoCV` on 50 columns: rows", 100_000, _fitting(tf.LassoCV(), 50)),
    ("`LogisticRegression` on 50: rows", 100_000, _fitting(tf.LogisticRegression(), 50, True)),
    ("`QuantileRegressor` on 20: rows", 100_000, _fitting(tf.QuantileRegressor(alpha=0), 20)),
    ("`LinearSVC` on 50: rows", 100_000, _fitting(tf.LinearSVC(), 50, True)),
    ("`SVC` on 20: rows, squared", 5000, _fitting(tf.SVC(), 20, True)),
    ("`GraphicalLasso`: variables, cubed", 500, _graph),
    ("`MatrixFactorization`: users", 5000, _ratings),
    ("D weights of 15 terms: candidates", 50_000, _design),
    ("minimax detector: outcomes", 500_000, _detector),
    ("`transport_points`: points, squared", 2000, _transport),
]


def growth():
    figures = []
    for title, size, build in PROBLEMS:
        times, peaks = [], []
        for call in map(build, (size, 4 * size)):
            call()
            times.append(least_time(call, 0.2)[0])
            peaks.append(peak_megabytes(call)[0])
        measured = f"{duration(times[0])}, times {times[1] / times[0]:.1f}"
        figures.append(
            Figure(f"{title}, {size:,}", f"{measured}; {peaks[0]:.0f}, {peaks[1]:.0f} MB")
        )
    return figures


RACES = {"fourfold": growth}
