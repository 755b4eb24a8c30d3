"""One call for each solver, large enough to use the thread pool, and a far longer one."""

from functools import partial

import numpy as np

import tightfit


def _table(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns)) + 0.5 * rng.standard_normal((rows, 1))
    return X, X[:, :3] @ [1, -1, 0.5] + rng.standard_normal(rows)


def _classes(rows, columns):
    X, y = _table(rows, columns)
    return X, y > 0


def _ratings(users, items, signs=False):
    rng = np.random.default_rng(0)
    pairs = np.argwhere(rng.random((users, items)) < 0.2)
    P, Q = rng.standard_normal((users, 2)), rng.standard_normal((items, 2))
    ratings = (P[pairs[:, 0]] * Q[pairs[:, 1]]).sum(axis=1) + rng.standard_normal(len(pairs))
    return pairs, np.sign(ratings) if signs else ratings


def _rows(rows, columns):
    return _table(rows, columns)[:1]


def _clouds(points, columns):
    return np.split(_table(2 * points, columns)[0] ** 3, 2)


def _distributions(count, outcomes):
    return np.random.default_rng(0).dirichlet(np.ones(outcomes), count)


def _histograms(count, bins):
    cost = np.random.default_rng(1).random((bins, bins))
    return _distributions(count, bins), None, cost


def _fit(name, **options):
    return lambda *data: getattr(tightfit, name)(**options).fit(*data)


def _call(name, **options):
    return lambda *data: getattr(tightfit, name)(*data, **options)


def _distances(H, G, cost):
    return tightfit.pairwise_emd(H, G, cost=cost)


_signs = partial(_ratings, signs=True)

# The solver, its data, and the shapes of the quick and the long problem.
WORKLOADS = {
    "lasso": (_fit("LassoCV", alphas=10, eps=0.02, cv=2), _table, (100, 4500), (1500, 4000)),
    "logistic": (_fit("GLM", family="binomial", alpha=0.002), _classes, (9000, 50), (2000, 2500)),
    "mcp": (_fit("MCPRegression", alpha=0.01), _table, (9000, 50), (1500, 3000)),
    "quantile": (_fit("QuantileRegressor", alpha=0), _table, (40_000, 10), (5000, 800)),
    "subset": (_fit("BestSubset", k=12), _table, (100, 24), (200, 120)),
    "pursuit": (_call("basis_pursuit"), _table, (20, 20_000), (1000, 3000)),
    "linear-svm": (_fit("LinearSVC", loss="hinge"), _classes, (20_000, 20), (4000, 1200)),
    "kernel-svm": (_fit("SVC", C=10), _classes, (800, 5), (40_000, 10)),
    "mixing": (_fit("MultipleKernelSVC"), _classes, (300, 5), (8000, 10)),
    "separator": (_fit("Separator", goal="tradeoff"), _classes, (20_000, 20), (5000, 800)),
    "graph": (_fit("GraphicalLasso", alpha=0.1), _rows, (300, 150), (300, 1500)),
    "completion": (_fit("MatrixCompletion", alpha=12), _ratings, (400, 200), (2500, 1200)),
    "factors": (_fit("MatrixFactorization", alpha=12), _ratings, (400, 200), (3000, 1500)),
    "max-margin": (_fit("MaxMarginFactorization", C=0.2), _signs, (100, 50), (1200, 800)),
    "design": (_call("optimal_design", n_runs=110, restarts=2), _rows, (1000, 4), (20_000, 100)),
    "ellipsoid": (_call("enclosing_ellipsoid"), _rows, (40_000, 5), (30_000, 100)),
    "detector": (_call("optimal_detector"), _distributions, (3, 500), (20, 5000)),
    "transport": (_call("transport_points"), _clouds, (700, 3), (40_000, 5)),
    "distances": (_distances, _histograms, (30, 16), (1000, 100)),
}


def prepared(name, long=False):
    """Return a call without arguments, whose data is ready."""
    solver, data, *shapes = WORKLOADS[name]
    return partial(solver, *data(*shapes[long]))


def summary(name):
    """Solve the quick problem, and return its status, its objective and its gap."""
    result = prepared(name)()
    if isinstance(result, np.ndarray):
        return "optimal", result.sum(), 0.0
    certificate = getattr(result, "certificate_", None) or result.certificate
    gap = certificate.gap if certificate.status == "optimal" else 0.0
    return str(certificate.status), certificate.objective, gap
