import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from svm.machine_oracles import check_kernel, classes, coefficients, kernel_matrix
from tightfit import SVC, ConvergenceWarning, InputError, MultipleKernelSVC

MIXES = {
    "varied": [("linear", [0, 1]), ("rbf", slice(0, 3)), ("laplacian", [3, 5]), ("poly", None)],
    "of low rank": [("linear", [j]) for j in range(6)],
    "repeated": [("rbf", None), ("rbf", None)],
    "single": [("rbf", [0, 1])],
}


def scaled_kernels(model, X, weights):
    parts = zip(model.kernel_.kernels, model.kernel_.columns, strict=True)
    found = [kernel_matrix(k.name, X[:, at], X[:, at], k.gamma) for k, at in parts]
    return [K / np.average(K.diagonal(), weights=weights) for K in found]


@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize(("rows", "C"), [(50, 0.05), (120, 100), (400, 1)])
def test_the_certificate_holds_for_every_mix(mix, rows, C):
    X, y = classes(rows, 6, seed=rows)
    X[:, 1] += 100
    weights = np.random.default_rng(0).integers(0, 3, rows)
    model = MultipleKernelSVC(MIXES[mix], C).fit(X, y, weights)
    assert model.certificate_.status == "optimal"
    assert model.kernel_weights_.min() >= 0
    assert model.kernel_weights_.sum() == pytest.approx(1)
    kernels = scaled_kernels(model, X, weights)
    K = np.tensordot(model.kernel_weights_, kernels, 1)
    check_kernel(model, K, y, C * weights, kernels, rounding=1e-7)
    values = K @ coefficients(model, rows) + model.intercept_
    np.testing.assert_allclose(model.decision_function(X), values, atol=1e-6)


def test_the_bound_holds_when_stopped():
    X, y = classes(200, 6)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = MultipleKernelSVC(MIXES["varied"], max_iter=1).fit(X, y)
    kernels = scaled_kernels(model, X, None)
    check_kernel(model, np.tensordot(model.kernel_weights_, kernels, 1), y, 1, kernels)


def test_many_classes_share_the_best_mix():
    X, y = classes(90, 4, count=3)
    model = MultipleKernelSVC([("linear", None), ("rbf", [0])]).fit(X, y)
    first, second = scaled_kernels(model, X, None)
    fits = [SVC(kernel="precomputed").fit(t * first + (1 - t) * second, y) for t in np.r_[0:1:21j]]
    least = min(each.certificate_.objective for each in fits)
    assert model.certificate_.bound <= least
    assert model.certificate_.objective <= least * (1 + 1e-4)


def test_columns_of_noise_get_no_weight_by_name_or_in_sparse_rows():
    X = np.random.default_rng(0).standard_normal((200, 3))
    frame, y = pd.DataFrame(X, columns=["a", "b", "c"]), X[:, 0] > 0
    named = MultipleKernelSVC([("linear", "a"), ({"kernel": "linear"}, ["b", "c"])], 0.01)
    masked = MultipleKernelSVC([("linear", 0), ("linear", [False, True, True])], 0.01)
    assert named.fit(frame, y).kernel_weights_.tolist() == [1, 0]
    assert masked.fit(sparse.csr_array(X), y).kernel_weights_.tolist() == [1, 0]


def test_an_indefinite_part_leaves_no_bound():
    model = MultipleKernelSVC([("rbf", None), ({"kernel": "sigmoid", "gamma": 3}, None)])
    assert model.fit(*classes(60, 3)).certificate_.bound == -np.inf
    assert model.certificate_.status == "local"


@pytest.mark.parametrize(
    ("kernels", "message"),
    [
        ([], "list of"),
        (["rbf"], "list of"),
        ([("rbf", [7])], "do not index"),
        ([("rbf", [])], "at least one column"),
        ([("rbf", ["a"])], "lacks"),
        ([({"width": 1}, None)], "width"),
        ([("linear", [2])], "diagonal"),
    ],
)
def test_a_bad_mix_is_named(kernels, message):
    X, y = classes(20, 3)
    with pytest.raises(InputError, match=message):
        MultipleKernelSVC(kernels).fit(X * [1, 1, 0], y)
