from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn import model_selection as splitters

from reference import Reference, simulate
from tightfit import ElasticNet, ElasticNetCV, LassoCV
from tightfit.regression.search import Search

pytestmark = pytest.mark.filterwarnings("ignore::tightfit.GridEdgeWarning")
ALPHAS = [1.0, 0.2, 0.03]
SPLITTERS = {
    "k-fold": splitters.KFold(4, shuffle=True, random_state=0),
    "repeated": splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    "shuffled": splitters.ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
    "time series": splitters.TimeSeriesSplit(3),
    "bootstrap": [(np.arange(40) // 2, np.arange(20, 40))],
}


def errors_by_hand(X, y, weights, folds, **options):
    def error(alpha, train, test):
        model = ElasticNet(alpha, tol=1e-10, **options).fit(X[train], y[train], weights[train])
        squares = (model.predict(X[test]) - y[test]) ** 2
        return np.average(squares, axis=0, weights=weights[test]).mean()

    return [[error(alpha, *fold) for fold in folds] for alpha in ALPHAS]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(400, 6), (60, 1200)], ids=str)
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_held_out_errors_equal_separate_fits(splitter, shape, form):
    X, y = simulate(*shape, density=0.7)
    weights = np.random.default_rng(0).choice([0, 1, 3.5], len(y))
    options = {"l1_ratio": 0.9, "standardize": True}
    model = ElasticNetCV(alphas=ALPHAS, cv=SPLITTERS[splitter], tol=1e-10, **options)
    model.fit(form(X), y, weights)
    folds = list(splitters.check_cv(SPLITTERS[splitter]).split(X))
    expected = errors_by_hand(X, y, weights, folds, **options)
    np.testing.assert_allclose(model.mse_path_, expected, rtol=1e-5)
    Reference(X, y, weights, **options).check_optimal(model, conic=False)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_subtracting_a_fold_survives_outliers_and_rare_columns(form, fit_intercept):
    X, y = simulate(400, 6)
    X[:, 0], X[:, 1] = np.arange(400) < 5, np.arange(400) >= 5  # Constant outside the first fold.
    X[150, 2], y[399] = 1e9, 1e7
    X[:, 3] += 1e7 * fit_intercept
    options = {"l1_ratio": 0.5, "standardize": fit_intercept, "fit_intercept": fit_intercept}
    model = ElasticNetCV(alphas=ALPHAS, cv=4, **options).fit(form(X), y)
    expected = errors_by_hand(X, y, np.ones(400), list(splitters.KFold(4).split(X)), **options)
    np.testing.assert_allclose(model.mse_path_, expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{}, {"positive": True}, {"l1_ratio": [0.3, 1.0]}], ids=str)
def test_the_choice_is_scikit_learns(options):
    X, y = simulate(50, 40, seed=1)  # The best alpha is inside the grid, which so does not grow.
    theirs = linear_model.ElasticNetCV(tol=1e-12, max_iter=10**6, **options).fit(X, y)
    ours = ElasticNetCV(**options).fit(X, y)
    for name in ("alphas_", "mse_path_", "alpha_", "l1_ratio_", "coef_", "intercept_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-6, 1e-9)


def test_the_one_standard_error_rule_takes_the_largest_alpha_within_reach():
    X, y = simulate(90, 25)
    model = LassoCV(rule="1se").fit(X, y)
    means, best = model.mse_path_.mean(axis=1), model.mse_path_.mean(axis=1).argmin()
    limit = means[best] + model.mse_path_[best].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alpha_1se_ == model.alphas_[means <= limit].max()
    assert model.alpha_min_ == model.alphas_[best] < model.alpha_
    Reference(X, y).check_optimal(model)
    np.testing.assert_array_equal(model.cv_results_["n_nonzero"], (model.path_.coefs != 0).sum(1))


@pytest.mark.parametrize("cv", [3, splitters.GroupKFold(3)], ids=str)
def test_groups_share_a_fold(cv):
    X, y = simulate(60, 5)
    groups = np.arange(60) % 7
    model = LassoCV(alphas=ALPHAS, cv=cv).fit(X, y, groups=groups)
    folds = list(splitters.GroupKFold(3).split(X, y, groups))
    np.testing.assert_allclose(
        model.mse_path_, errors_by_hand(X, y, np.ones(60), folds, l1_ratio=1)
    )


def test_several_targets_share_the_alpha_of_their_mean_error():
    X, y = simulate(60, 5)
    Y, folds = np.c_[y, X[:, 0] + y[::-1]], list(splitters.LeaveOneOut().split(X))
    model = LassoCV(alphas=ALPHAS, cv=splitters.LeaveOneOut()).fit(X, Y)
    expected = errors_by_hand(X, Y, np.ones(60), folds, l1_ratio=1)
    np.testing.assert_allclose(model.mse_path_, expected, rtol=1e-7)
    assert model.coef_.shape == (2, 5)


def test_a_grown_grid_equals_the_same_alphas_given():
    X, y = simulate(60, 900)
    grown = LassoCV(alphas=5, eps=0.5).fit(X, y)
    given = LassoCV(alphas=grown.alphas_).fit(X, y)
    assert len(grown.alphas_) > 5
    np.testing.assert_allclose(grown.mse_path_, given.mse_path_, rtol=1e-6)
    np.testing.assert_allclose(grown.path_.coefs, given.path_.coefs, atol=1e-7)


def test_noiseless_data_end_at_a_level_edge_and_say_so():
    X = simulate(50, 4)[0]
    model = LassoCV().fit(X, X @ [1, 2, 3, 4])
    np.testing.assert_allclose(model.coef_, [1, 2, 3, 4], rtol=1e-3)
    assert model.alpha_at_edge_


def test_a_constant_target_gives_the_null_model():
    model = LassoCV().fit(simulate(20, 3)[0], np.full(20, 0.1))
    assert (model.intercept_, model.certificate_.status) == (0.1, "optimal")
    assert not model.coef_.any()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_errors_too_large_to_square_have_a_standard_error():
    search = SimpleNamespace(errors=np.array([[[1e200, 3e200], [1.0, 3.0], [1.0, np.inf]]]))
    np.testing.assert_allclose(Search.standard_errors(search), [[1e200, 1.0, np.nan]])
