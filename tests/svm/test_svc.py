import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris

import tightfit
from svm.machine_oracles import check_kernel, classes, kernel_matrix
from tightfit import SVC, ConvergenceWarning, InputError, load, save

KERNELS = ["rbf", "laplacian", "poly", "linear"]


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(
    ("rows", "columns", "density", "C"),
    [(30, 2, 1, 1), (1300, 5, 1, 20), (700, 120, 1, 1), (700, 80, 0.1, 5), (70, 2000, 1, 1)],
)
def test_the_certificate_holds_in_plain_numpy(name, rows, columns, density, C):
    X, y = classes(rows, columns, density=density)
    X = sparse.csr_array(X) if density < 1 else X
    weights = np.random.default_rng(1).integers(0, 3, rows)
    model = SVC(kernel=name, C=C, coef0=1).fit(X, y, weights)
    K = kernel_matrix(name, X, X, model.kernel_.gamma, coef0=1)
    assert model.certificate_.status == "optimal"
    check_kernel(model, K, y, C * weights)
    values = K[:, model.support_] @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-9)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_the_bound_holds_when_stopped(limit):
    X, y = classes(1500, 4)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = SVC(C=30, gamma=1, tol=1e-14, **limit).fit(X, y)
    assert model.certificate_.status == "stopped"
    check_kernel(model, kernel_matrix("rbf", X, X), y, 30)


@pytest.mark.parametrize("name", ["rbf", "poly", "linear"])
@pytest.mark.parametrize("count", [2, 4])
def test_the_attributes_are_those_of_libsvm(name, count):
    X, y = classes(240, 6, count=count)
    options = {"kernel": name, "class_weight": {0: 2.0}, "decision_function_shape": "ovo"}
    ours, theirs = (kind(tol=1e-9, **options).fit(X, y) for kind in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    for attribute in ["dual_coef_", "intercept_", "support_vectors_"] + ["coef_"] * (
        name == "linear"
    ):
        np.testing.assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3)
    for shape in "ovo", "ovr":
        ours.decision_function_shape = theirs.decision_function_shape = shape
        np.testing.assert_allclose(
            ours.decision_function(X), theirs.decision_function(X), atol=1e-3
        )


@pytest.mark.parametrize("count", [2, 3])
def test_precomputed_and_callable_kernels_equal_the_built_in_one(count):
    X, y = classes(200, 4, count=count)

    def function(A, B):
        return kernel_matrix("rbf", A, B, 0.3)

    expected = SVC(gamma=0.3, tol=1e-10).fit(X, y).decision_function(X[:9] + 1)
    called = SVC(kernel=function, tol=1e-10).fit(X, y)
    given = SVC(kernel="precomputed", tol=1e-10).fit(function(X, X), y)
    assert called.certificate_.status == given.certificate_.status == "optimal"
    np.testing.assert_allclose(called.decision_function(X[:9] + 1), expected, atol=1e-5)
    np.testing.assert_allclose(given.decision_function(function(X[:9] + 1, X)), expected, atol=1e-5)


def test_an_indefinite_kernel_is_never_optimal():
    X, y = classes(200, 4)
    K = kernel_matrix("rbf", X, X) - 0.01 * np.eye(200)
    models = [
        SVC(kernel="precomputed").fit(K, y),
        SVC(kernel="sigmoid", gamma=2).fit(X, y),
        SVC(kernel="poly", coef0=-1, degree=2).fit(X, y),
        SVC(kernel=lambda A, B: np.tanh(A @ B.T), cache_size=0).fit(X, y),
    ]
    assert [(m.certificate_.status, m.certificate_.bound) for m in models] == [
        ("local", -np.inf)
    ] * 4


def test_a_large_kernel_matrix_is_never_held():
    X, y = classes(6000, 5)
    SVC().fit(X[:900], y[:900]).predict(X)
    tracemalloc.start()
    try:
        SVC().fit(X, y).predict(X)
        assert tracemalloc.get_traced_memory()[1] < 6000**2
    finally:
        tracemalloc.stop()


def test_shifting_iris_does_not_change_the_machine():
    X, y = load_iris(return_X_y=True)
    model = SVC(kernel="linear").fit(X[50:] + 1e4, y[50:])
    assert model.certificate_.objective == pytest.approx(15.75987, abs=1e-5)
    np.testing.assert_allclose(model.coef_[0], [-0.595, -0.976, 2.032, 2.006], atol=1e-3)


def test_zero_weights_keep_the_row_numbers():
    model = SVC(kernel="linear").fit([[9], [0], [1], [3], [4]], [0, 0, 0, 1, 1], [0, 1, 1, 1, 1])
    assert model.support_.tolist() == [2, 3]
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [1, -2])


@pytest.mark.parametrize("options", [{"kernel": "linear"}, {"C": 1e6}, {"gamma": 1e3}])
def test_unscaled_columns_are_solved(options):
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(**options).fit(X, y)
    K = kernel_matrix(model.kernel, X, X, model.kernel_.gamma)
    assert model.certificate_.status == "optimal"
    check_kernel(model, K, y, model.C, rounding=1e-6)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        ("precomputed", np.ones((4, 3)), "square"),
        ("precomputed", np.triu(np.ones((4, 4))), "symmetric"),
        (lambda A, B: np.ones(3), np.eye(4), "shape"),
        (lambda A, B: A @ B.T * np.nan, np.eye(4), "NaN"),
        ("poly", 1e60 * np.eye(4), "overflow"),
        ("cosine", np.eye(4), "kernel must be"),
    ],
)
def test_a_bad_kernel_is_named(kernel, X, message):
    with pytest.raises(InputError, match=message):
        SVC(kernel=kernel, gamma=1).fit(X, [0, 0, 1, 1])


@pytest.mark.parametrize(("rows", "count"), [(60, 2), (400, 2), (300, 3)])
def test_a_linear_kernel_is_solved_on_very_unequal_scales(rows, count, tmp_path):
    X, y = classes(rows, 3, count=count)
    X = X * [1e-2, 1, 1e8] + [0, 1e3, 0]
    model = SVC(kernel="linear").fit(X, y)
    assert model.certificate_.status == "optimal"
    save(model, tmp_path / "m")
    audited = tightfit.certify(load(tmp_path / "m"), X, y)
    assert audited.status == "optimal"
    assert audited.objective == pytest.approx(model.certificate_.objective, rel=1e-7)
    if count == 2:
        w, values = model.coef_[0], model.decision_function(X)
        np.testing.assert_allclose(values, X @ w + model.intercept_, atol=1e-9)
        objective = w @ w / 2 + np.maximum(1 - (2 * y - 1) * values, 0).sum()
        wanted = tightfit.LinearSVC(loss="hinge").fit(X, y).certificate_.objective
        assert objective == pytest.approx(wanted, rel=2e-4)


def test_the_certificate_is_for_the_machine_as_returned_after_many_steps():
    X = 32.0 * np.array(
        [1, -1, 0, 0, 0, 0, -1, 2, 1, 1, 0, 0, 2, 0, 1, -2, 2, 0, 3, -2, 0, 2, 2, -1]
    )
    y, C = np.array(list(map(int, "110100011000100101111001"))), 221.96189046858646
    model = SVC(kernel="linear", C=C, class_weight={1: 20}).fit(X[:, None], y)
    slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X[:, None]), 0)
    objective = model.coef_.item() ** 2 / 2 + C * (1 + 19 * y) @ slack
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-6)


def test_many_steps_on_a_small_problem_leave_no_drift_in_the_objective():
    first = [1, 0, 2, 2, 0, 1, -2, 0, -1, 0, 2, 2, -2, 0, 1, 0, 0, 2, -1, 0]
    second = [1, -1, 3, 2, 0, 0, -2, 1, -1, -1, 2, 4, -2, -1, 1, 0, -1, 2, 0, 0]
    y = np.array([0, 1, 2, 1, 1, 1, 0, 0, 2, 1, 1, 0, 2, 1, 0, 2, 2, 1, 1, 1])
    X, C = np.c_[first, second], 7581.025631126179
    model = SVC(C=C, kernel="linear").fit(X, y)
    signs = np.transpose([1.0 * (y == i) - (y == j) for i, j in [(0, 1), (0, 2), (1, 2)]])
    slack = np.maximum(abs(signs) - signs * (X @ model.coef_.T + model.intercept_), 0)
    objective = np.square(model.coef_).sum() / 2 + C * slack.sum()
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-9)
