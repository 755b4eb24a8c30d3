"""Least squares and ridge agree with closed forms, certified values and scikit-learn."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_diabetes

from reference import data_file, simulate
from tightfit import (
    GLM,
    GridEdgeWarning,
    LinearRegression,
    Ridge,
    RidgeCV,
    certify,
    fit_path,
    ridge_bias_variance,
)

DEGREES = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": None}
DEGREES |= {f"Wampler{k}": 5 for k in range(1, 6)}


@pytest.mark.parametrize("name", DEGREES)
def test_nists_certified_values_are_met(name):
    file = data_file(f"nist/{name}.dat")
    table, degree = np.loadtxt(file, skiprows=60), DEGREES[name]
    certified = np.array(re.findall(r"B\d+ +(\S+) +(\S+) *\n", file.read_text())).astype(float)
    X = table[:, 1:] if degree is None else table[:, 1:] ** np.arange(1, degree + 1)
    model = LinearRegression(fit_intercept="NoInt" not in name).fit(X, table[:, 0])
    summary = model.summary()
    assert model.certificate_.status == "optimal"
    digits = 10 if name == "Longley" else 7
    assert summary["coef"].to_numpy() == pytest.approx(certified[:, 0], rel=10.0**-digits, abs=0)
    assert summary["std_err"].to_numpy() == pytest.approx(certified[:, 1], rel=1e-6, abs=1e-9)


LINEAR = [LinearRegression(), Ridge(0), GLM()]


@pytest.mark.parametrize("model", LINEAR)
def test_a_timestamp_does_not_hide_another_column(model):
    i = np.arange(12)
    X, y = np.column_stack([1.7e9 + 2592000 * i, i % 2]), 5 + 2 * i + 3 * (i % 2)
    assert model.fit(X, y).coef_ == pytest.approx([1 / 1296000, 3], rel=1e-11)


@pytest.mark.parametrize("model", LINEAR)
def test_dependent_and_constant_columns_get_modest_coefficients(model):
    c = np.array([3.1, 7.4, 12.9, 18.2, 25.6])
    model.fit(np.column_stack([c, c + 273.15, np.full(5, 0.1)]), 1 + 2 * c)
    assert model.coef_ == pytest.approx([1, 1, 0])
    assert model.predict([[10, 283.15, 0.1]]) == pytest.approx(21)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_ridge_weights_equal_repeated_rows(layout):
    X, y, weights = np.array([[0.0], [0], [1], [3]]), np.array([1, 2, 2, 6]), [3, 1, 0, 2]
    repeated = Ridge(1).fit(layout(X.repeat(weights, axis=0)), y.repeat(weights))
    for model in (Ridge(1).fit(layout(X), y, weights), repeated):
        assert (model.coef_[0], model.intercept_) == pytest.approx((19 / 13, 107 / 78))


def ridge_by_qr(X, y, alpha, weights):
    means, roots = np.average(X, axis=0, weights=weights), np.sqrt(weights)[:, None]
    stacked = np.vstack([(X - means) * roots, np.sqrt(alpha) * np.eye(X.shape[1])])
    level, lengths = np.average(y, weights=weights), np.linalg.norm(stacked, axis=0)
    right = np.append((y - level) * roots[:, 0], np.zeros(X.shape[1]))
    coef = np.linalg.lstsq(stacked / lengths, right, rcond=1e-15)[0] / lengths
    return coef, level - means @ coef


@pytest.mark.parametrize("shape", [(40, 6), (15, 40), (20, 19)])
@pytest.mark.parametrize("spread", [1, 1e7])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_ridge_and_its_leave_one_out_errors_are_exact(shape, spread, layout):
    X, y = simulate(*shape, density=0.7)
    X[:, 0] *= spread
    weights, alphas = 1.0 + np.arange(len(y)) % 3, np.geomspace(1e3, 1e-2, 10)
    with pytest.warns(GridEdgeWarning):
        RidgeCV([1e20, 1e21]).fit(layout(X), y, weights)
    model = RidgeCV([1e30, *alphas, 0]).fit(layout(X), y, weights)
    for step in (0, 5, 9):
        missed = []
        for row in range(len(y)):
            coef, level = ridge_by_qr(X, y, alphas[step], weights * (np.arange(len(y)) != row))
            missed.append(y[row] - X[row] @ coef - level)
        expected = np.average(np.square(missed), weights=weights)
        assert model.cv_results_["mean_mse"][step + 1] == pytest.approx(expected)
        coef, level = ridge_by_qr(X, y, alphas[step], weights)
        best = weights @ (y - X @ coef - level) ** 2 + alphas[step] * coef @ coef
        single = Ridge(alphas[step]).fit(layout(X), y, weights).certificate_
        for proof in (single, model.path_.certificates[step + 1]):
            assert proof.status == "optimal"
            assert proof.objective == pytest.approx(best)
            assert proof.bound <= best * (1 + 1e-10)


def test_the_default_grid_follows_the_units():
    X, y = load_diabetes(return_X_y=True)
    model = RidgeCV().fit(X / 100, y)
    assert -model.best_score_ == pytest.approx(2999.8, abs=0.05)
    assert model.alpha_ == pytest.approx(4e-7, rel=0.2)
    assert not model.alpha_at_edge_
    paths = [fit_path(X, y * unit, penalty="l2") for unit in (1, 1e-9)]
    assert paths[0].alphas == pytest.approx(paths[1].alphas)


@pytest.mark.filterwarnings("ignore::tightfit.GridEdgeWarning")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": 3},
        {"fit_intercept": False},
        {"scoring": "neg_mean_absolute_error"},
        {"alpha_per_target": True},
        {"store_cv_results": True},
    ],
)
def test_ridge_cv_is_scikit_learns_model(options):
    X, y = simulate(30, 12)
    Y, alphas = (
        np.column_stack([y, np.random.default_rng(0).standard_normal(30)]),
        [300, 10, 1, 0.1],
    )
    ours, theirs = (kind(alphas, **options).fit(X, Y) for kind in (RidgeCV, linear_model.RidgeCV))
    for name in ("alpha_", "best_score_", "coef_", *["cv_results_"] * ours.store_cv_results):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name))
    assert certify(ours, X, Y).status == certify(theirs, X, Y).status == "optimal"


@pytest.mark.parametrize("shape", [(30, 5), (8, 20)])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}])
def test_dependent_columns_give_scikit_learns_shortest_solution(shape, options):
    X, y = simulate(*shape)
    X = np.column_stack([X, 30 * X[:, 0] - X[:, 1]])
    theirs = linear_model.LinearRegression(**options).fit(X, y)
    assert LinearRegression(**options).fit(X, y).coef_ == pytest.approx(theirs.coef_)
    assert certify(theirs, X, y).status == "optimal"


def test_positive_least_squares_is_scikit_learns_model():
    X, y = simulate(40, 8)
    ours, theirs = (
        k(positive=True).fit(X, y) for k in (LinearRegression, linear_model.LinearRegression)
    )
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-9)


def test_a_large_sparse_ridge_fit_meets_its_conditions():
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((3000, 9000), density=0.001, rng=rng), rng.standard_normal(3000)
    model = Ridge(0.5).fit(X, y)
    slopes = X.T @ (y - model.predict(X)) - 0.5 * model.coef_
    assert slopes @ slopes / 0.5 <= 1e-6 * model.certificate_.objective


@pytest.mark.parametrize("shape", [(20, 4), (6, 9)])
def test_bias_and_variance_match_the_hat_matrix(shape):
    X, alphas = simulate(*shape)[0], [0.1, 3.0, 100.0]
    coef, centred = np.linspace(-1, 2, shape[1]), X - X.mean(axis=0)
    table = ridge_bias_variance(X, coef, 1.5, alphas)
    for alpha in alphas:
        hat = np.linalg.solve(centred.T @ centred + alpha * np.eye(shape[1]), centred.T)
        bias, variance = ((hat @ centred @ coef - coef) ** 2).sum(), 1.5**2 * (hat**2).sum()
        assert table.loc[alpha].tolist() == pytest.approx([bias, variance, bias + variance])


@pytest.mark.parametrize("model", [*LINEAR, Ridge(), RidgeCV()])
@pytest.mark.parametrize("columns", [2, 9])
def test_constant_columns_alone_give_the_mean(model, columns):
    X = np.ones((3, columns))
    assert model.fit(X, [1, 2, 6]).predict(X) == pytest.approx(3)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "levels"), [(700, 3), (5000, 2), (50_000, 4), (300_000, 7)])
def test_a_full_set_of_indicators_depends_on_the_intercept(rows, levels, layout):
    rng = np.random.default_rng(rows)
    level = rng.integers(levels, size=rows)
    y = level + rng.standard_normal(rows)
    model = LinearRegression().fit(layout(np.eye(levels)[level]), y)
    means = np.bincount(level, y) / np.bincount(level)
    assert (model.rank_, model.certificate_.status) == (levels, "optimal")
    np.testing.assert_allclose(model.coef_, means - means.mean(), atol=1e-9)
