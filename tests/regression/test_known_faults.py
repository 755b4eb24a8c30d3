"""Inputs on which other packages have given wrong answers."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.model_selection import KFold

from tightfit import ElasticNet, ElasticNetCV, GridEdgeWarning, Lasso, LassoCV, fit_path

either_storage = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


@either_storage
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("alpha", [0, 1e-12])
def test_a_timestamp_does_not_hide_another_column(form, standardize, alpha):
    i = np.arange(12)
    X, y = np.c_[1.7e9 + 2592000 * i, i % 2], 5 + 2 * i + 3 * (i % 2)
    model = Lasso(alpha, standardize=standardize).fit(form(X), y)
    np.testing.assert_allclose(model.coef_, [1 / 1296000, 3], rtol=1e-9)
    np.testing.assert_allclose(model.predict(X), y, rtol=1e-9)


@either_storage
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("alpha", [0, 1e-8])
def test_dependent_and_constant_columns_get_modest_coefficients(form, l1_ratio, alpha):
    c = np.array([3.1, 7.4, 12.9, 18.2, 25.6])
    X = np.c_[c, c + 273.15, np.full(5, 0.1)]
    model = ElasticNet(alpha, l1_ratio=l1_ratio).fit(form(X), 1 + 2 * c)
    assert model.coef_[:2].sum() == pytest.approx(2)
    assert np.abs(model.coef_).sum() == pytest.approx(2)
    assert model.coef_[2] == 0
    assert model.predict([[10, 283.15, 0.1]])[0] == pytest.approx(21)


@either_storage
def test_weights_and_storage_do_not_change_a_ridge_fit(form):
    X, y, weights = np.array([[0.0], [0], [1], [3]]), np.array([1, 2, 2, 6]), [3, 1, 0, 2]
    ridge = ElasticNet(1 / 6, l1_ratio=0)  # A summed loss with alpha 1, over a weight of 6.
    for data in [(form(X), y, weights), (form(X.repeat(weights, 0)), y.repeat(weights))]:
        ridge.fit(*data)
        assert (ridge.coef_[0], ridge.intercept_) == pytest.approx((19 / 13, 107 / 78))


@pytest.mark.parametrize("unit", [1, 1e-6, 1e-9])
def test_the_stopping_rule_is_free_of_the_unit_of_y(unit):
    X, y = load_diabetes(return_X_y=True)
    model = Lasso(0.1 * unit).fit(X, y * unit)
    assert model.certificate_.objective / unit**2 == pytest.approx(1629.05454, abs=1e-5)
    assert np.flatnonzero(model.coef_ == 0).tolist() == [0, 5, 7]


def test_the_grid_follows_the_weights():
    data = [[0], [1], [2], [3]], [0, 1, 1, 8]
    path = fit_path(*data, sample_weight=[5, 1, 1, 1], standardize=False)
    assert path.alphas[0] == pytest.approx(2.4375)
    assert LassoCV(cv=2).fit(*data, [5, 1, 1, 1]).alphas_[0] == pytest.approx(2.4375)


@pytest.mark.parametrize("estimator", [LassoCV, ElasticNetCV])
def test_the_grid_grows_to_a_best_alpha_beyond_it(estimator):
    X, y = load_diabetes(return_X_y=True)
    model = estimator(eps=0.3, alphas=10).fit(X / 100, y)
    assert model.alphas_[-1] < model.alpha_ < 0.3 * model.alphas_[0]
    assert model.cv_results_["mean_mse"].min() < 3000


def test_a_column_on_a_huge_scale_does_not_end_the_grid_early():
    X, y = load_diabetes(return_X_y=True)
    timestamps = 1.7e9 + 3e7 * np.random.default_rng(0).random(len(y))
    assert LassoCV().fit(np.c_[X, timestamps], y).cv_results_["mean_mse"].min() < 3050


@pytest.mark.parametrize(("alphas", "edge"), [([1, 2], "smallest"), ([1e-9, 1e-8], "largest")])
def test_a_choice_at_the_edge_of_a_given_grid_is_reported(alphas, edge):
    X, y = load_diabetes(return_X_y=True)
    rows = slice(None) if edge == "smallest" else slice(15)
    with pytest.warns(GridEdgeWarning, match=edge):
        LassoCV(alphas=alphas).fit(X[rows], y[rows])


@either_storage
def test_held_out_rows_do_not_leak_into_the_scaling(form):
    X = form(np.array([[1.0], [2], [3], [4], [5], [60]]))
    model = LassoCV(alphas=[0.5], cv=KFold(2), standardize=True).fit(X, np.arange(1, 7))
    np.testing.assert_allclose(model.mse_path_, [[8.6576, 115.4914]], atol=5e-5)
