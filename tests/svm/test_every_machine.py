"""What holds for every support vector classifier."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.utils import estimator_checks

from svm.machine_oracles import check_kernel, check_linear, classes, kernel_matrix, kernel_objective
from tightfit import SVC, SVCCV, InputError, LinearSVC, MultipleKernelSVC
from tightfit.files.models.archive import load, save
from tightfit.svm.audit import certify

TIGHT = {"tol": 1e-9}
MACHINES = [
    LinearSVC(**TIGHT),
    LinearSVC(loss="hinge", **TIGHT),
    SVC(**TIGHT),
    SVC(kernel="linear", **TIGHT),
    SVC(kernel="laplacian", **TIGHT),
    SVCCV([2], [0.3], "loo", **TIGHT),
    MultipleKernelSVC([("rbf", [0]), ("laplacian", None)], tol=1e-7),
]
every_machine = pytest.mark.parametrize("machine", MACHINES, ids=repr)


@estimator_checks.parametrize_with_checks(
    [LinearSVC(), SVC(), SVCCV(2, 1, 2), MultipleKernelSVC([("rbf", None), ("linear", None)])],
)
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@every_machine
def test_a_list_of_words_may_not_hide_a_gap_or_a_number(machine):
    X = np.arange(8.0).reshape(4, 2)
    with pytest.raises(InputError, match="y is nan at row 1"):
        clone(machine).fit(X, ["a", np.nan, "b", "b"])
    with pytest.raises(InputError, match="mixes text and numbers"):
        clone(machine).fit(X, ("a", 1, "a", 1))


def assert_same(first, second, X, Z=None):
    assert first.certificate_.objective == pytest.approx(second.certificate_.objective, rel=1e-6)
    values = first.decision_function(X), second.decision_function(X if Z is None else Z)
    np.testing.assert_allclose(*values, atol=2e-3)


@every_machine
@pytest.mark.parametrize("count", [2, 3])
def test_weights_equal_repeated_rows(machine, count):
    X, y = classes(50, 4, count=count)
    times = np.random.default_rng(0).integers(0, 4, 50)
    machine = clone(machine).set_params(class_weight="balanced")
    repeated = clone(machine).fit(X.repeat(times, axis=0), y.repeat(times))
    assert_same(machine.fit(X, y, times), repeated, X)


@every_machine
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_shift_changes_nothing(machine, store):
    X, y = classes(170 if not isinstance(machine, SVCCV) else 40, 4)
    assert_same(clone(machine).fit(X, y), clone(machine).fit(store(X + 1e4), y), X, store(X + 1e4))


def scrambled(X):
    """Return CSR rows whose entries are split in two and out of order."""
    A = sparse.csr_array(X[:, ::-1])
    layout = A.data.repeat(2) / 2, (X.shape[1] - 1 - A.indices).repeat(2), 2 * A.indptr
    return sparse.csr_array(layout, shape=X.shape)


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@every_machine
def test_storage_does_not_matter_and_is_not_changed(machine):
    X, y = classes(40, 20, density=0.5)
    X = (4 * X).round()
    expected = clone(machine).fit(X, y)
    stores = [sparse.csc_matrix, scrambled, np.asfortranarray, np.float32, np.int8, read_only]
    for store in [*stores, pd.DataFrame]:
        before = pickle.dumps(stored := store(X))
        assert_same(expected, clone(machine).fit(stored, y), X, stored)
        assert store is pd.DataFrame or pickle.dumps(stored) == before


@every_machine
def test_rows_repeated_with_opposite_labels_teach_nothing(machine):
    X = classes(30, 3)[0]
    model = clone(machine).fit(np.vstack([X, X]), np.repeat([0, 1], 30))
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(60 * getattr(model, "C_", 1))
    np.testing.assert_allclose(model.decision_function(X), 0, atol=1e-6)


@every_machine
def test_a_class_without_weight_is_left_out(machine):
    X, y = classes(45, 3, count=3)
    assert_same(clone(machine).fit(X, y, y > 0), clone(machine).fit(X[y > 0], y[y > 0]), X)


@every_machine
@pytest.mark.parametrize("count", [2, 3])
def test_certify_agrees_and_notices_a_spoiled_model(machine, count):
    X, y = classes(60, 3, count=count)
    weights = np.arange(60) % 3
    model = clone(machine).set_params(class_weight={0: 2}).fit(X, y, weights)
    found = certify(model, X, y, weights, None, 1e-6)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(model.certificate_.objective, rel=1e-9)
    spoiled = copy.deepcopy(model)
    spoiled.intercept_ += 0.5
    worse = certify(spoiled, X, y, weights, None, 1e-4)
    assert worse.status == "suboptimal"
    assert worse.bound == pytest.approx(found.objective, rel=1e-5)
    with pytest.raises(InputError, match="classes"):
        certify(model, X, y + 1, weights, None, None)


@pytest.mark.parametrize("name", ["rbf", "poly", "linear", "precomputed", "callable", "sparse"])
def test_certify_audits_scikit_learns_svc(name):
    X, y = classes(200, 4)
    K = kernel_matrix(name if name in ("poly", "linear") else "rbf", X, X, 0.25)
    rows = {"precomputed": K, "sparse": sparse.csr_matrix(X)}.get(name, X)
    kernel = {"callable": lambda A, B: kernel_matrix("rbf", A, B, 0.25), "sparse": "rbf"}
    model = svm.SVC(kernel=kernel.get(name, name), gamma="auto", C=3)
    assert (
        certify(model.set_params(tol=1e-7).fit(rows, y), rows, y, None, None, None).status
        == "optimal"
    )
    found = certify(model.set_params(tol=0.9).fit(rows, y), rows, y, None, None, None)
    assert found.status == "suboptimal"
    if name != "sparse":
        assert found.objective == pytest.approx(kernel_objective(model, K, y, 3))


@pytest.mark.parametrize("machine", [LinearSVC(), SVC(), SVC(kernel="linear")], ids=repr)
@pytest.mark.parametrize("count", [2, 3])
def test_probabilities_are_calibrated_on_new_rows(machine, count):
    X, y = classes(3600, 3, count=count, noise=1.0)
    model = clone(machine).set_params(probability=True).fit(X[:600], y[:600])
    found = model.predict_proba(X[600:])
    np.testing.assert_allclose(found.sum(axis=1), 1)
    peer = CalibratedClassifierCV(machine, ensemble=False).fit(X[:600], y[:600])
    assert log_loss(y[600:], found) < 1.02 * log_loss(y[600:], peer.predict_proba(X[600:]))
    for group in np.array_split(found[:, 1].argsort(), 3) if count == 2 else ():
        assert found[group, 1].mean() == pytest.approx(y[600:][group].mean(), abs=0.08)
    assert not hasattr(machine, "predict_proba")


@pytest.mark.parametrize("machine", [LinearSVC, SVC, MultipleKernelSVC])
def test_probabilities_stay_modest_on_noise_and_survive_a_lone_row(machine):
    X = np.random.default_rng(0).standard_normal((100, 200))
    found = machine(C=100, probability=True).fit(X, np.arange(100) % 2).predict_proba(-X[::-1] / 2)
    assert np.abs(found - 0.5).max() < 0.4
    assert np.isfinite(machine(probability=True).fit(X[:4], [0, 0, 0, 1]).predict_proba(X)).all()


@pytest.mark.parametrize("machine", [LinearSVC, SVC, SVCCV, MultipleKernelSVC])
def test_bad_input_is_named(machine):
    X, y = classes(10, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    cases = [
        ((X, ["x"] * 10), {}, "one class, 'x'"),
        ((X, y, y), {}, "one class, 1 among the rows with a positive weight"),
        ((frame.assign(b=np.nan), y), {}, "NaN at row 0, column 'b'"),
        ((X * 1e200, y), {}, "overflow"),
        ((X, y[:9]), {}, "inconsistent"),
        ((X, [None] + ["a", "b", "c"] * 3), {}, "y is None at row 0"),
        ((X, y, -y), {}, "negative"),
        ((X, y), {"class_weight": {5: 1}}, "5, which is not a class"),
        ((X, y), {"class_weight": {1: -1}}, "class_weight"),
        ((X, y), {"tol": -1}, "tol"),
        ((X, y), {"Cs" if machine is SVCCV else "C": np.inf}, "C"),
    ]
    for arguments, options, message in cases:
        with pytest.raises(InputError, match=message):
            machine(**options).fit(*arguments)


def test_pictures_keep_names_as_text():
    X, y = classes(40, 3)
    frame, labels = pd.DataFrame(X, columns=["$a^$", "b", "c"]), np.array(["$x^$", "_y"])[y]
    figure, search = Figure(), SVCCV(2, 2).fit(frame, labels)
    axes = figure.subplots(1, 3)
    SVC().fit(frame.iloc[:, :2], labels).plot(frame.iloc[:, :2], labels, axes[0])
    search.plot(frame, labels, axes[1])
    search.plot(ax=axes[2])
    figure.draw_without_rendering()
    assert [text.get_text() for text in axes[0].get_legend().get_texts()] == ["$x^$", "_y"]


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.integers(0, 10**6))
def test_awkward_problems_are_certified(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([2, 5, 30, 200]), rng.choice([1, 3, 25, 130])
    X = rng.standard_normal((rows, columns)) * 10.0 ** rng.integers(-1, 2, columns)
    X = X.round() if rng.random() < 0.3 else X
    X = X[rng.integers(rows, size=rows)] if rng.random() < 0.3 else X
    X[:, 0] = rng.choice([0, 7]) if rng.random() < 0.3 else X[:, 0]
    y = X[:, -1] > 0 if rng.random() < 0.4 else rng.random(rows) < rng.choice([0.05, 0.5])
    weights = rng.choice([0, 1e-3, 1, 30], rows) if rng.random() < 0.4 else np.ones(rows)
    y[:2], weights[:2], C = [False, True], 1, 10.0 ** rng.integers(-4, 4)
    linear = LinearSVC(C=C, loss=rng.choice(["hinge", "squared_hinge"])).fit(X, y, weights)
    check_linear(linear, X, y, weights, rounding=1e-6)
    model = SVC(C=C, kernel=rng.choice(["rbf", "laplacian", "poly", "linear"])).fit(X, y, weights)
    K = kernel_matrix(model.kernel, X, X, model.kernel_.gamma)
    check_kernel(model, K, y, C * weights, rounding=1e-5)
    assert linear.certificate_.status == model.certificate_.status == "optimal"


@every_machine
def test_a_saved_machine_predicts_the_same_from_a_polars_frame(machine, tmp_path):
    X, y = classes(45, 3, count=3)
    frame, labels = pl.DataFrame(X), pl.Series(np.array(["a", "b", "c"])[y])
    model = clone(machine).set_params(probability=True).fit(frame, labels)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(frame), model.predict_proba(frame))
    assert certify(loaded, frame, labels, None, None, 1e-6).status == "optimal"
