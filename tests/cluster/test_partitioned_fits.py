"""Fits to Dask arrays and frames equal those in memory. The scheduler here is a plain loop."""

import functools
import pickle
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut, StratifiedKFold

import tightfit as tf
from tightfit.core.cluster.medians import medians
from tightfit.core.cluster.partitions import Partitions
from tightfit.regression.losses import remembered

CHUNKS = (0, 700, 1, 0, 1299, 400)
N, P = sum(CHUNKS), 12
random = np.random.default_rng(0)
X = random.normal(size=(N, P)) + 0.5 * random.normal(size=(N, 1))
SIGNAL = X[:, :4] @ [0.8, -0.6, 0.4, 0.2]
Y = {
    "gaussian": SIGNAL + random.normal(size=N),
    "binomial": (random.random(N) < special.expit(SIGNAL)) * 1,
    "multinomial": np.array(["c", "a", "b"])[np.digitize(SIGNAL + random.normal(size=N), [-1, 1])],
    "poisson": random.poisson(np.exp(SIGNAL / 2)) * (np.arange(N) != 700),
    "gamma": random.gamma(2, np.exp(SIGNAL / 2)),
    "shares": np.where(np.arange(N) < 700, 1, random.binomial(4, special.expit(SIGNAL)) / 4),
    "several": np.column_stack([SIGNAL, -SIGNAL]) + random.normal(size=(N, 2)),
}
WEIGHTS = random.integers(0, 4, N) * (np.arange(N) < 2000)


@pytest.fixture(autouse=True)
def passes():
    """List what each call of the scheduler returns."""
    results = []

    def get(graph, keys, **_):
        results.append(dask.get(graph, keys))
        return results[-1]

    with dask.config.set(scheduler=get):
        yield results


def cut(values, chunks=CHUNKS):
    return da.from_array(values, chunks=(chunks, *values.shape[1:]))


def assert_same_fit(found, wanted):
    ours, theirs = found.certificate_, wanted.certificate_
    assert ours.status == theirs.status
    assert abs(ours.objective - theirs.objective) <= found.tol * abs(theirs.objective)
    assert ours.bound <= theirs.objective + 1e-11 * abs(theirs.objective)


FITS = [
    (tf.LinearRegression(), "gaussian"),
    (tf.LinearRegression(fit_intercept=False), "several"),
    (tf.Ridge(30.0), "several"),
    (tf.Lasso(0.02), "gaussian"),
    (tf.ElasticNet(0.05, positive=True, standardize=True), "gaussian"),
    (tf.MCPRegression(0.05), "gaussian"),
    (tf.RidgeCV(), "gaussian"),
    (tf.RidgeCV(8, cv=3), "several"),
    (tf.LassoCV(), "gaussian"),
    (tf.ElasticNetCV(l1_ratio=[0.3, 1], alphas=20, cv=KFold(7)), "gaussian"),
    (tf.LogisticRegression(), "binomial"),
    (tf.LogisticRegression(C=np.inf), "multinomial"),
    (tf.LogisticRegression(C=0.02, l1_ratio=1, class_weight="balanced"), "multinomial"),
    (tf.GLM("binomial"), "shares"),
    (tf.GLM("binomial", firth=True), "binomial"),
    (tf.GLM("poisson", 0.01), "poisson"),
    (tf.GLM("gamma"), "gamma"),
]


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(("model", "kind"), FITS, ids=str)
def test_uneven_and_empty_partitions_give_the_fit_in_memory(model, kind, weights):
    y, given = Y[kind], None if weights is None else cut(weights)
    wanted, found = clone(model).fit(X, y, weights), clone(model).fit(cut(X), cut(y), given)
    assert_same_fit(found, wanted)
    np.testing.assert_allclose(found.coef_, wanted.coef_, atol=2e-3)
    assert getattr(found, "alpha_", 0) == pytest.approx(getattr(wanted, "alpha_", 0))
    assert found.score(cut(X), cut(y), given) == pytest.approx(found.score(X, y, weights))
    if getattr(wanted, "uncertainty_", None):
        pd.testing.assert_frame_equal(found.summary(), wanted.summary(), atol=1e-4)
        assert found.aic_ == pytest.approx(wanted.aic_)


@pytest.mark.filterwarnings("ignore::tightfit.GridEdgeWarning")
@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (tf.LassoCV(alphas=[0.3, 0.01], cv=7), "gaussian"),
        (tf.GLMCV("multinomial", alphas=[0.05, 0.03], cv=3), "multinomial"),
        (tf.LogisticRegressionCV(Cs=[0.002, 0.01], cv=3, class_weight={0: 3}), "binomial"),
    ],
)
def test_unshuffled_folds_are_scikit_learns(model, kind):
    wanted, found = clone(model).fit(X, Y[kind]), clone(model).fit(cut(X), cut(Y[kind]))
    for name, values in wanted.cv_results_.items():
        np.testing.assert_allclose(found.cv_results_[name], values, rtol=1e-3)


def test_shuffled_folds_follow_the_seed_and_mix_sorted_rows():
    order = np.argsort(Y["gaussian"])
    data = cut(X[order]), cut(Y["gaussian"][order])
    errors = [
        tf.LassoCV(alphas=5, cv=KFold(4, shuffle=True, random_state=seed)).fit(*data).mse_path_
        for seed in (0, 0, 1)
    ]
    assert np.array_equal(errors[0], errors[1])
    assert not np.array_equal(errors[0], errors[2])
    assert errors[0].min(axis=0).max() < 1.2


def test_a_group_stays_in_one_fold():
    groups = random.integers(0, 40, N)
    marks, y = cut(np.eye(40)[groups]), cut(random.normal(size=40)[groups])
    assert tf.LassoCV(alphas=5).fit(marks, y).mse_path_.min() < 1e-3
    assert tf.LassoCV(alphas=5).fit(marks, y, groups=cut(groups)).mse_path_.mean(1).min() > 0.3


@pytest.mark.parametrize(
    ("model", "kind"),
    [(tf.LassoCV(), "gaussian"), (tf.LinearRegression(), "gaussian"), (tf.GLM("gamma"), "gamma")],
)
def test_a_large_offset_changes_nothing(model, kind, passes):
    exact = np.round(X * 64) / 64
    exact[:, 5], exact[700, 6] = 3.0, 1e4  # A constant column, and a partition of one outlier.
    wanted = clone(model).fit(exact, Y[kind])
    found = clone(model).fit(cut(exact + 2.0**30), cut(Y[kind]))
    assert_same_fit(found, wanted)
    np.testing.assert_allclose(found.coef_, wanted.coef_, atol=1e-7)
    assert found.coef_[5] == 0


@pytest.mark.parametrize(
    ("fit", "kind", "most"),
    [
        (tf.Lasso(0.01).fit, "gaussian", 1),
        (tf.Ridge().fit, "gaussian", 1),
        (tf.GraphicalLasso().fit, "gaussian", 1),
        (tf.fit_path, "gaussian", 2),
        (tf.ElasticNetCV(l1_ratio=[0.5, 1], cv=10).fit, "gaussian", 2),
        (tf.GraphicalLassoCV(alphas=4).fit, "gaussian", 2),
        (tf.LogisticRegression().fit, "binomial", 10),
        (tf.LogisticRegression(C=np.inf).fit, "binomial", 10),
        (functools.partial(tf.fit_path, family="binomial", alphas=32), "binomial", 16),
        (tf.LogisticRegressionCV(cv=3).fit, "binomial", 15),
    ],
)
def test_a_fit_takes_few_passes(fit, kind, most, passes):
    fit(cut(X), cut(Y[kind]))
    assert len(passes) <= most


@pytest.mark.parametrize("rare", [False, True])
@pytest.mark.parametrize("C", [1.0, np.inf])
@pytest.mark.parametrize("kind", ["binomial", "multinomial"])
def test_hessians_of_a_share_of_the_rows_change_no_fit(kind, C, rare, passes, monkeypatch):
    monkeypatch.setattr(remembered, "_WAIT", 0.0)  # Otherwise so few rows would all be read.
    picks = np.random.default_rng(2).integers(0, N, 20_000)
    rows, y = X[picks, :4], Y[kind][picks]
    if rare:
        rows[:, 3] = np.arange(len(rows)) % 400 == 1
    shared = cut(rows, 7000) + da.zeros(4)  # Partitions with a common task count as held.
    found = tf.LogisticRegression(C=C).fit(shared, y)
    assert len(passes) <= 15
    assert_same_fit(found, tf.LogisticRegression(C=C).fit(rows, y))


def test_what_comes_back_does_not_grow_with_the_rows(passes):

    sizes = []
    for times in 1, 4:
        chunks = tuple(times * size for size in CHUNKS)
        rows = [cut(np.repeat(each, times, axis=0), chunks) for each in (X, Y["binomial"])]
        tf.LogisticRegression(C=np.inf).fit(*rows)
        sizes.append(max(len(pickle.dumps(result)) for result in passes))
    assert sizes[1] < 1.05 * sizes[0] < 10_000


def test_a_path_with_offsets_equals_the_one_in_memory():
    options = {"family": "poisson", "alphas": 4, "eps": 0.05}
    wanted = tf.fit_path(X, Y["poisson"], offset=X[:, 7], **options)
    found = tf.fit_path(cut(X), cut(Y["poisson"]), offset=cut(X[:, 7]), **options)
    for ours, theirs in zip(found.certificates, wanted.certificates, strict=True):
        assert ours.status == "optimal"
        assert ours.objective == pytest.approx(theirs.objective, rel=1e-6)
    lazy = found.predict(cut(X), offset=cut(X[:, 7]))
    np.testing.assert_allclose(lazy.compute(), found.predict(X, X[:, 7]))


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (tf.Lasso(0.05), "gaussian"),
        (tf.Ridge(), "gaussian"),
        (tf.LogisticRegression(C=0.2, l1_ratio=1), "binomial"),
        (tf.LogisticRegression(), "binomial"),
    ],
)
def test_sparse_partitions_too_wide_for_a_gram_matrix(model, kind):
    rare = sparse.random_array((600, 1010), density=0.01, rng=0)
    wide, y = sparse.hstack([X[:600] + 1e4, rare], format="csr"), Y[kind][:600]
    parts = da.from_array(wide, chunks=(400, -1), asarray=False)
    assert_same_fit(clone(model).fit(parts, y), clone(model).fit(wide, y))


def test_dependent_columns_give_the_shortest_fit():
    twice = np.column_stack([X, X[:, 0] + X[:, 1]])
    wanted = tf.LinearRegression().fit(twice, Y["gaussian"])
    found = tf.LinearRegression().fit(cut(twice, 60), Y["gaussian"])
    np.testing.assert_allclose(found.coef_, wanted.coef_, atol=1e-9)


def test_the_bound_holds_after_one_iteration():
    best = tf.GLM("binomial").fit(X, Y["binomial"]).certificate_.objective
    with pytest.warns(tf.ConvergenceWarning):
        early = tf.GLM("binomial", max_iter=1).fit(cut(X), cut(Y["binomial"])).certificate_
    assert early.bound <= best < early.objective


def test_separation_is_found():
    with pytest.raises(tf.SeparationError, match="x3"):
        tf.GLM("binomial").fit(cut(X[:, :4]), cut(X[:, 3] > 0))


def test_certify_audits_on_partitions():
    model = tf.Lasso(0.02).fit(X, Y["gaussian"])
    assert tf.certify(model, cut(X), cut(Y["gaussian"])).status == "optimal"
    model.coef_ *= 0.9
    assert tf.certify(model, cut(X), cut(Y["gaussian"])).status == "suboptimal"


@pytest.mark.parametrize("model", [tf.GraphicalLasso(0.05), tf.GraphicalLassoCV(alphas=4)])
def test_graphs_equal_those_in_memory(model):
    wanted, found = clone(model).fit(X + 1e6), clone(model).fit(cut(X + 1e6))
    assert_same_fit(found, wanted)
    np.testing.assert_allclose(found.precision_, wanted.precision_, atol=1e-6)
    assert found.score(cut(X + 1e6)) == pytest.approx(wanted.score(X + 1e6))


def test_parquet_files_keep_their_names_and_predict_lazily(tmp_path, passes):
    frame = pd.DataFrame(X, columns=[f"c{j}" for j in range(P)]).assign(y=Y["multinomial"])
    for k in range(8):
        frame.iloc[300 * k : 300 * (k + 1)].to_parquet(tmp_path / f"{k}.parquet")
    table, names = dd.read_parquet(tmp_path), list(frame.columns[:P])
    model = tf.LogisticRegression().fit(table[names], table["y"])
    assert_same_fit(model, tf.LogisticRegression().fit(frame[names], frame["y"]))
    assert model.feature_names_in_.tolist() == names
    passes.clear()
    lazy, wanted = model.predict(table[names]), model.predict(frame[names])
    chances = model.predict_proba(table[names])
    model.fit(X[:, :2], Y["binomial"])
    assert not passes
    assert (lazy.compute() == wanted).all()
    assert chances.compute().shape == (N, 3)


def test_columns_cut_into_chunks_and_other_chunks_of_y_are_joined():
    parts = da.from_array(X, chunks=(1000, 5)), da.from_array(Y["gaussian"], chunks=333)
    assert_same_fit(tf.Ridge().fit(*parts), tf.Ridge().fit(X, Y["gaussian"]))


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, "binomial"),
        ({"loss": "hinge"}, "binomial"),
        ({"loss": "hinge", "C": 0.01, "class_weight": "balanced"}, "multinomial"),
        ({"C": 100.0, "fit_intercept": False}, "multinomial"),
        ({"loss": "hinge", "C": 1000.0}, "separable"),
    ],
)
def test_linear_machines_equal_those_in_memory(options, kind):
    y, rows = Y.get(kind, SIGNAL > 0), X + 1e5 * options.get("fit_intercept", True)
    found = tf.LinearSVC(**options).fit(cut(rows), cut(y), cut(WEIGHTS))
    wanted = tf.LinearSVC(**options).fit(rows, y, WEIGHTS)
    assert_same_fit(found, wanted)
    audited = tf.certify(found, rows, y, WEIGHTS)
    assert audited.objective == pytest.approx(found.certificate_.objective, rel=1e-8)
    assert found.score(cut(rows), cut(y)) == found.score(rows, y)


@pytest.mark.parametrize("alpha", [3.0, "auto"])
def test_partitioned_ratings_give_the_factorization_in_memory(alpha):
    random = np.random.default_rng(1)
    users, items = random.integers(0, 60, 16_000), random.integers(0, 300, 16_000)
    tastes = random.normal(size=(60, 2))[users] * random.normal(size=(300, 2))[items]
    table = pd.DataFrame({"user": [f"u{each}" for each in users], "item": 7 * items})
    table["rating"] = 3 + tastes.sum(axis=1) + random.normal(size=len(table)) / 2
    parts, pair = dd.from_pandas(table, npartitions=3), ["user", "item"]
    wanted = tf.MatrixFactorization(2, alpha).fit(table[pair], table["rating"])
    found = tf.MatrixFactorization(2, alpha).fit(parts[pair], parts["rating"])
    assert_same_fit(found, wanted)
    assert found.alpha_ == pytest.approx(wanted.alpha_, rel=1e-3)
    np.testing.assert_allclose(found.predict(parts[pair]), wanted.predict(table[pair]), atol=0.01)
    assert found.knows([("u1", 7), ("u1", 8)]).tolist() == [True, False]
    with pytest.warns(UserWarning, match="rated items may appear"):
        assert len(found.recommend("u1", 3)) == 3


@pytest.mark.parametrize("count", [N, N - 1])
def test_medians_are_exact(count):
    values = np.column_stack([X[:, 0], np.sort(np.exp(30 * X[:, 1])), X[:, 2].round(), 0 * SIGNAL])
    values[count:] = np.nan
    ends = np.column_stack([np.nanmin(values, axis=0), np.nanmax(values, axis=0)])
    found = medians(Partitions(X=cut(values)), lambda p: p.values["X"], np.full(4, count), ends)
    np.testing.assert_array_equal(found, np.nanmedian(values, axis=0))


def spoiled(values, value):
    values = values.astype(float)
    values[705] = value
    return cut(values)


FRAME = dd.from_pandas(pd.DataFrame(X).rename(columns=str), npartitions=3)
NUMBERS, CLASSES = cut(Y["gaussian"]), cut(Y["binomial"])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (tf.Lasso(), (spoiled(X, np.nan), NUMBERS), "partition 4: X contains NaN at row 4"),
        (tf.Lasso(), (cut(X), spoiled(SIGNAL, np.inf)), "partition 4: y contains infinity"),
        (tf.Lasso(), (cut(X), NUMBERS, spoiled(WEIGHTS, -1)), "sample_weight is negative"),
        (tf.Lasso(), (cut(X), NUMBERS, 0 * NUMBERS), "no row with a positive weight"),
        (tf.Lasso(), (cut(X), NUMBERS[1:]), "inconsistent numbers"),
        (tf.Lasso(), (FRAME, NUMBERS), "3 partitions but y has 6"),
        (tf.Lasso(), (FRAME, FRAME["0"][FRAME["1"] > 0]), "must hold the same rows"),
        (tf.Lasso(), (FRAME, SIGNAL), "y is in memory"),
        (tf.Lasso(), (FRAME.assign(word="a"), FRAME["0"]), "'word' of X holds"),
        (tf.Lasso(), (NUMBERS, NUMBERS), "rows and columns"),
        (tf.LassoCV(cv=LeaveOneOut()), (cut(X), NUMBERS), "cv must be"),
        (tf.LassoCV(cv=StratifiedKFold()), (cut(X), NUMBERS), "needs classes"),
        (tf.RidgeCV(scoring="r2"), (cut(X), NUMBERS), "takes no scoring"),
        (tf.LogisticRegressionCV(scoring="roc_auc"), (cut(X), CLASSES), "scoring must be"),
        (tf.LogisticRegression(), (cut(X), 0 * CLASSES), "only one class"),
        (tf.LogisticRegression(), (cut(X), NUMBERS), "continuous"),
        (tf.LogisticRegression(), (cut(X), spoiled(Y["binomial"], np.nan)), "no label at row 4"),
        (tf.GLM("binomial"), (cut(X), cut(Y["multinomial"])), "3 classes"),
        (tf.GLM("poisson"), (cut(X), NUMBERS), "cannot be negative"),
        (tf.GLM("poisson"), (cut(X), 0 * CLASSES), "Every count is zero"),
        (tf.GLMCV("binomial"), (cut(X), cut(np.arange(N) == 5)), "every row of a class"),
    ],
)
def test_bad_input_is_named(model, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)


UNABLE = """BestSubset QuantileRegressor MaximumLikelihoodRegressor SVC SVCCV MultipleKernelSVC
Separator SparseDiscriminant MatrixCompletion MaxMarginFactorization"""


@pytest.mark.parametrize("name", UNABLE.split())
@pytest.mark.parametrize("rows", [cut(X[:, :2]), FRAME[["0", "1"]]], ids=["array", "frame"])
def test_other_estimators_refuse_without_computing(name, rows, passes):
    with pytest.raises(tf.InputError, match="cannot work on its partitions"):
        getattr(tf, name)().fit(rows, CLASSES)
    assert not passes


def test_a_fit_in_memory_does_not_import_dask():
    code = (
        "import sys, tightfit as tf; X = [[0.0], [1], [3], [4], [6]]\n"
        "tf.LassoCV(cv=2).fit(X, [0, 1, 2, 5, 4]).predict(X)\n"
        "assert not {'dask', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
