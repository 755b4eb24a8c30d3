import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import graphical_reference as ref
from graphical_reference import assert_fit_is_certified, chain
from tightfit import (
    ConvergenceWarning,
    GraphicalLasso,
    GraphicalLassoCV,
    GridEdgeWarning,
    InputError,
)
from tightfit.graphical import search
from tightfit.graphical.path import graphical_lasso_path

ALPHAS = [5, 0.3, 0.1, 0.03, 1e-4]


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("shape", [(15, 30), (100, 260)])
def test_each_step_of_a_path_is_the_single_fit(shape, diagonal, two_threads):
    X, options = chain(*shape), {"standardize": True, "penalize_diagonal": diagonal}
    path, S = graphical_lasso_path(X, 7, eps=0.2, **options), ref.covariance(X)
    assert path.n_edges[0] == 0 < path.n_edges[1]
    assert path.alphas[-1] == pytest.approx(0.2 * path.alphas[0])
    assert len(path.edges(-1)) == path.to_frame()["edges"].iloc[-1]
    for alpha, P, certificate in zip(path.alphas, path.precisions, path.certificates, strict=True):
        single = GraphicalLasso(alpha, tol=1e-9, **options).fit(X).certificate_
        value = ref.objective(S, P.toarray(), ref.costs(S, alpha, **options))
        assert certificate.bound <= single.objective
        assert value == pytest.approx(certificate.objective)
        assert value - single.bound <= 1.001e-6 * len(S)


@pytest.mark.parametrize("memory", [0, 1e9])
@pytest.mark.parametrize(
    "cv", [KFold(3), ShuffleSplit(2, test_size=9, train_size=30, random_state=0)]
)
def test_held_out_scores_are_those_of_separate_fits(cv, memory, monkeypatch):
    monkeypatch.setattr(search, "_FOLD_MEMORY", memory)
    X = chain(45, 12) + 1e7
    X[0, 0] += 20  # It shows if held-out rows leak into the scaling.
    model = GraphicalLassoCV(alphas=ALPHAS, cv=cv, standardize=True, tol=1e-10).fit(X)
    for k, (train, test) in enumerate(cv.split(X)):
        for alpha, score in zip(ALPHAS, model.cv_results_[f"split{k}_test_score"], strict=True):
            P = GraphicalLasso(alpha, standardize=True, tol=1e-10).fit(X[train]).precision_
            density = stats.multivariate_normal(X[train].mean(axis=0), np.linalg.inv(P))
            assert score == pytest.approx(density.logpdf(X[test]).mean(), rel=1e-4)
    assert model.alpha_ == ALPHAS[model.cv_results_["mean_test_score"].argmax()]
    assert_fit_is_certified(model, X)


def test_the_extended_bic_follows_its_formula_and_finds_a_chain(two_threads):
    n, d = 600, 110
    X = chain(n, d)
    model, S = GraphicalLassoCV(criterion="ebic", standardize=True).fit(X), ref.covariance(X)
    expected = [
        n * ref.objective(S, P, 0 * S) + np.count_nonzero(np.triu(P, 1)) * np.log(n * d**2)
        for P in (each.toarray() for each in model.path_.precisions)
    ]
    np.testing.assert_allclose(model.cv_results_["ebic"], expected)
    assert model.alpha_ == model.path_.alphas[np.argmin(expected)]
    assert model.precision_.diagonal(1).all()
    assert len(model.edges()) < 2 * d
    assert_fit_is_certified(model, X)


@pytest.mark.parametrize("criterion", ["cv", "ebic"])
def test_the_default_grid_grows_past_a_hundredfold_in_mixed_units(criterion):
    model = GraphicalLassoCV(criterion=criterion).fit(load_breast_cancer().data)
    assert model.path_.alphas[-1] < model.alpha_ < 1e-9 * model.path_.alphas[0]


@pytest.mark.parametrize(("alphas", "edge"), [([0.9, 0.8], "smallest"), ([1e-2, 1e-3], "largest")])
def test_a_choice_at_the_edge_of_given_values_is_reported(alphas, edge):
    with pytest.warns(GridEdgeWarning, match=edge):
        GraphicalLassoCV(alphas=alphas, standardize=True).fit(chain(20, 15))


@pytest.mark.parametrize("criterion", ["cv", "ebic"])
def test_weights_are_repeated_rows_in_the_grid_and_the_choice(criterion):
    X, weights, groups = chain(60, 6), np.arange(60) % 3, np.arange(60) // 15
    rows = np.arange(60).repeat(weights)
    weighted = GraphicalLassoCV(criterion=criterion, cv=4).fit(X, None, weights, groups)
    repeated = GraphicalLassoCV(criterion=criterion, cv=GroupKFold(4))
    repeated.fit(X[rows], groups=groups[rows])
    np.testing.assert_allclose(weighted.path_.alphas, repeated.path_.alphas)
    assert weighted.alpha_ == pytest.approx(repeated.alpha_)


def test_the_search_passes_a_rise_in_the_criterion_while_the_first_edges_enter():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((150, 1)) + 0.8 * rng.standard_normal((150, 20))
    model = GraphicalLassoCV(criterion="ebic", standardize=True).fit(X)
    ebic = model.cv_results_["ebic"]
    assert ebic[1] > ebic[0] > ebic.min()


def test_a_column_that_is_constant_in_one_fold_does_no_harm():
    X = np.column_stack([chain(40, 4), np.arange(40) == 3]) + 0.1
    model = GraphicalLassoCV(standardize=True).fit(X)
    assert np.abs(model.cv_results_["mean_test_score"]).max() < 100
    assert_fit_is_certified(model, X)


def test_a_time_limit_ends_the_search_and_says_so():
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        model = GraphicalLassoCV(time_limit=0).fit(X := chain(30, 5))
    assert len(model.path_.alphas) == 1
    assert_fit_is_certified(model, X, tol=None)


@pytest.mark.parametrize(
    "options",
    [{"alphas": []}, {"alphas": [1, -1]}, {"alphas": 0.1}, {"alphas": 1}, {"criterion": "aic"}],
)
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        GraphicalLassoCV(**options).fit(chain(20, 3))
