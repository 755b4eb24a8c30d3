import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer

from svm.machine_oracles import check_linear, classes
from tightfit import ConvergenceWarning, InputError, LinearSVC, load, save
from tightfit.svm.linear import systems
from tightfit.svm.linear.design import Design

LOSSES = ["hinge", "squared_hinge"]
SHAPES = {
    "small": lambda: classes(40, 3),
    "tall": lambda: classes(12_000, 12),
    "tall and sparse": lambda: classes(9000, 60, density=0.2),
    "square": lambda: classes(250, 150),
    "wide": lambda: classes(60, 3000),
    "wide and sparse": lambda: classes(400, 2000, density=0.01),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_certificate_holds_in_plain_numpy(shape, intercept, loss):
    X, y = SHAPES[shape]()
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = LinearSVC(loss=loss, fit_intercept=intercept, C=0.7).fit(X, y, weights)
    assert model.certificate_.status == "optimal"
    assert intercept or not model.intercept_.any()
    assert weights[model.support_].all()
    check_linear(model, X, y, weights)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_the_bound_holds_when_stopped(shape, loss, limit):
    X, y = SHAPES[shape]()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = LinearSVC(loss=loss, **limit).fit(X, y)
    stopped = model.certificate_.status == "stopped"
    assert [each.category for each in caught] == [ConvergenceWarning] * stopped
    check_linear(model, X, y)


@pytest.mark.parametrize("loss", LOSSES)
def test_without_an_intercept_it_is_liblinears_model(loss):
    X, y = classes(300, 6, count=3)
    options = {"loss": loss, "fit_intercept": False, "tol": 1e-9}
    theirs = svm.LinearSVC(max_iter=10**6, random_state=0, **options).fit(X, y)
    np.testing.assert_allclose(LinearSVC(**options).fit(X, y).coef_, theirs.coef_, atol=1e-4)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("C", [1e-8, 1, 1e8])
def test_unscaled_columns_and_extreme_costs_are_solved(C, loss):
    X, y = load_breast_cancer(return_X_y=True)
    model = LinearSVC(loss=loss, C=C).fit(X, y)
    assert model.certificate_.status == "optimal"
    check_linear(model, X, y, rounding=1e-6)


@pytest.mark.parametrize("factored", [2500, 20])
def test_sparse_words_beside_a_column_of_huge_numbers_are_solved(factored, monkeypatch):
    monkeypatch.setattr(systems, "_MOST_FACTORED", factored)
    X, y = classes(200, 900, density=0.02)
    X[:, 1] = 1e4 * np.random.default_rng(0).standard_normal(200)
    model = LinearSVC(loss="hinge").fit(sparse.csr_array(X), y)
    assert model.certificate_.status == "optimal"
    check_linear(model, X, y)


@pytest.mark.parametrize(("loss", "slope"), [("hinge", 1), ("squared_hinge", 0.8)])
def test_the_intercept_is_not_penalised(loss, slope):
    model = LinearSVC(loss=loss).fit([[100], [101], [103], [104]], [0, 0, 1, 1])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [slope, -102 * slope])


def test_sparse_coefficients_predict_the_same():
    X, y = classes(50, 4)
    model = LinearSVC().fit(X, y)
    values = model.decision_function(X)
    np.testing.assert_array_equal(model.sparsify().decision_function(X), values)
    assert isinstance(model.densify().coef_, np.ndarray)


@pytest.mark.parametrize("option", [{"penalty": "l1"}, {"multi_class": "crammer_singer"}])
def test_another_problem_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        LinearSVC(**option).fit(*classes(20, 2))


def test_a_tiny_cost_still_moves_the_intercept_to_the_larger_class():
    X = np.random.default_rng(0).standard_normal((200, 3))
    y = np.arange(200) < 103
    model = LinearSVC(loss="hinge", C=1e-4).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.intercept_[0] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, sparse.csc_array])
def test_support_vectors_give_the_coefficients_and_stay_out_of_files(layout, tmp_path):
    X, y = classes(200, 4)
    given = layout(X + 100)
    model = LinearSVC(loss="hinge", tol=1e-9).fit(given, y, np.arange(200) % 3)
    vectors = sparse.csr_array(model.support_vectors_).toarray()
    assert np.array_equal(vectors, X[model.support_] + 100)
    assert model.dual_coef_ @ vectors == pytest.approx(model.coef_, abs=1e-3)
    assert model.n_support_.tolist() == np.unique(y[model.support_], return_counts=True)[1].tolist()
    save(model, tmp_path / "m")
    for other in load(tmp_path / "m"), pickle.loads(pickle.dumps(model)):
        with pytest.raises(AttributeError, match="no training rows"):
            _ = other.support_vectors_
    assert hasattr(model, "support_vectors_")


def test_support_vectors_are_not_read_from_rows_that_were_rescaled():
    X, y = classes(200, 4)
    model = LinearSVC().fit(X, y)
    X *= 2
    with pytest.raises(AttributeError, match="changed since the fit"):
        _ = model.support_vectors_


def test_a_large_float32_array_is_read_in_place_and_certified_in_float64():
    X, y = classes(21_000, 100)
    X = np.ascontiguousarray(X, np.float32)
    assert np.shares_memory(Design(X, True).points.values, X)
    model = LinearSVC(loss="hinge").fit(X, y)
    assert model.certificate_.status == "optimal"
    check_linear(model, X.astype(float), y)
