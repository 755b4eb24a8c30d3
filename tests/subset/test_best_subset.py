import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils import estimator_checks

from reference import data_file, simulate
from subset.oracles import awkward_table, enumerate_subsets, objective
from tightfit import BestSubset, ConvergenceWarning, InputError
from tightfit.regression.subset import copying, frontier, narrow, root, swaps
from tightfit.regression.subset.audit import certify


def assert_every_size_is_best(model, X, y, weights=None):
    options = {"keep": model.keep or (), "fit_intercept": model.fit_intercept}
    best = enumerate_subsets(X, y, max(model.subsets_), weights, **options)
    null = enumerate_subsets(X, y, 0, weights, (), model.fit_intercept)[0]
    rounding = 1e-16 * null + 1e-28 * np.mean(y**2)
    for size, each in model.subsets_.items():
        proof = each.certificate
        reached = objective(X[:, each.columns], y, each.coef, each.intercept, weights)
        assert proof.status == "optimal"
        assert set(options["keep"]) <= set(each.columns)
        assert len(each.columns) <= size
        assert proof.objective == pytest.approx(reached, rel=1e-7, abs=rounding)
        assert reached == pytest.approx(best[size], rel=1e-6, abs=rounding)
        assert proof.bound <= best[size] * (1 + 1e-7) + rounding


def noise(rows, columns, seed=0, correlation=0.8):
    X, _ = simulate(rows, columns, seed, correlation=correlation)
    return X, np.random.default_rng(seed + 1).standard_normal(rows)


@pytest.fixture
def _without_guesses(monkeypatch):
    """Swaps find nearly every small optimum, which would hide a tree that prunes too much."""
    monkeypatch.setattr(swaps, "guess", lambda *_: None)
    monkeypatch.setattr(narrow, "search", lambda *_: None)


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_awkward_tables_agree_with_enumeration(first, monkeypatch):
    if first == 300:  # As for a large table.
        monkeypatch.setattr(copying, "_MOST_VALUES", 0)
    for seed in range(first, first + 100):
        X, y, weights, k, options = awkward_table(seed)
        given = sparse.csr_array(X) if seed % 4 == 0 else X
        assert_every_size_is_best(BestSubset(k, **options).fit(given, y, weights), X, y, weights)


@pytest.mark.usefixtures("_without_guesses")
@pytest.mark.parametrize(
    "limits",
    [
        [],
        [(frontier, "_SHORTEST_SLICE", 1.0), (frontier, "_LONGEST_SLICE", 5000.0)],
        [(root, "_MOST_STACK_VALUES", 1)],
        [(root, "_ALWAYS_SQUARE", 0), (copying, "_MOST_VALUES", 0)],
    ],
    ids=["whole", "short slices", "two levels", "wide root"],
)
def test_the_tree_alone_finds_the_best_however_it_is_cut_up(limits, monkeypatch):
    for limit in limits:
        monkeypatch.setattr(*limit)
    for seed in range(400, 480):
        X, y, weights, k, options = awkward_table(seed)
        assert_every_size_is_best(BestSubset(k, **options).fit(X, y, weights), X, y, weights)
    for rows in 12, 60:
        X, y = noise(rows, 17)
        assert_every_size_is_best(BestSubset(5).fit(X, y), X, y)


def test_the_best_six_of_diabetes_are_not_the_greedy_ones():
    X, y = load_diabetes(return_X_y=True)
    model = BestSubset(6).fit(X, y)
    assert model.support_.nonzero()[0].tolist() == [1, 2, 3, 4, 5, 8]
    assert ((y - model.predict(X)) ** 2).sum() == pytest.approx(1271493.997, abs=1e-3)


def test_a_pair_that_helps_only_together_is_found():
    X, y = noise(300, 60, correlation=0.0)
    X[:, 41] = X[:, 7] + 1e-3 * (y + 0.1 * X[:, 41])
    model = BestSubset(2).fit(X, y)
    assert model.support_.nonzero()[0].tolist() == [7, 41]
    assert model.certificate_.status == "optimal"


def test_every_size_of_longley_is_right():
    table = np.loadtxt(data_file("nist/Longley.dat"), skiprows=60)
    X, y = table[:, 1:], table[:, 0]
    model = BestSubset(6).fit(X, y)
    assert_every_size_is_best(model, X, y)
    assert model.intercept_ == pytest.approx(-3482258.63459582, rel=1e-9)
    assert model.coef_[[0, 5]] == pytest.approx([15.0618722713733, 1829.15146461355], rel=1e-9)


def test_all_of_filips_powers_reach_the_certified_residual():
    y, x = np.loadtxt(data_file("nist/Filip.dat"), skiprows=60).T
    proof = BestSubset(10).fit(x[:, None] ** np.arange(1, 11), y).certificate_
    assert 2 * len(y) * proof.objective == pytest.approx(0.795851382172941e-3, rel=1e-6)


def test_a_timestamp_does_not_hide_a_small_column():
    i = np.arange(12)
    model = BestSubset(2).fit(
        np.column_stack([1.7e9 + 2592000 * i, i % 2]), 5 + 2 * i + 3 * (i % 2)
    )
    assert model.coef_ == pytest.approx([1 / 1296000, 3], rel=1e-9)
    assert model.certificate_.status == "optimal"


def test_dependent_and_constant_columns_give_modest_coefficients():
    c = np.array([3.1, 7.4, 12.9, 18.2, 25.6])
    model = BestSubset(3).fit(np.column_stack([c, c + 273.15, np.full(5, 0.1)]), 1 + 2 * c)
    assert sorted(model.coef_) == pytest.approx([0, 0, 2])
    assert model.predict([[10, 283.15, 0.1]]) == pytest.approx([21])


@pytest.mark.parametrize("k", [5, "bic"])
@pytest.mark.parametrize("shape", [(60, 12), (80, 700), (3000, 45)])
def test_storage_units_order_and_threads_do_not_change_the_answer(shape, k):
    X, y = simulate(*shape, density=0.7, true_columns=8)
    X, rng = X.astype(np.float32).astype(float), np.random.default_rng(0)

    def fit(X, y, **options):
        return BestSubset(k, max_k=6, **options).fit(X, y).coef_

    coef = fit(X, y)
    for layout in sparse.csr_array, sparse.csc_matrix, np.asfortranarray, pd.DataFrame, np.float32:
        assert fit(layout(X), y) == pytest.approx(coef, rel=1e-7)
    units, order = 10.0 ** rng.integers(-6, 7, shape[1]), rng.permutation(shape[0])
    assert fit((X + 1e3) * units, 1e-6 * y) * units * 1e6 == pytest.approx(coef, rel=1e-7)
    assert fit(X[order], y[order], n_jobs=1) == pytest.approx(coef, rel=1e-7)


@pytest.mark.parametrize("k", [3, "bic"])
def test_weights_equal_repeated_rows(k):
    X, y = simulate(30, 9)
    counts = np.random.default_rng(0).integers(0, 4, 30)
    weighted = BestSubset(k).fit(X, y, counts)
    repeated = BestSubset(k).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.coef_ == pytest.approx(repeated.coef_)
    assert weighted.certificate_.objective == pytest.approx(repeated.certificate_.objective)


def test_columns_are_kept_by_name_number_or_mask():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    for keep in "age", ["age"], 0, [-10], X.columns == "age":
        model = BestSubset(3, keep=keep).fit(X, y)
        assert model.to_frame()["columns"].to_dict() == {
            1: ["age"],
            2: ["age", "bmi"],
            3: ["age", "bmi", "s5"],
        }


def test_an_early_end_has_a_valid_bound():
    X, y = noise(300, 56)
    best = BestSubset(10, all_sizes=True).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        stopped = BestSubset(10, max_iter=1).fit(X, y)
    hurried = BestSubset(10, time_limit=0).fit(X, y)
    assert [each.certificate_.status for each in (best, stopped, hurried)] == [
        "optimal",
        "stopped",
        "bounded",
    ]
    for size, each in best.subsets_.items():
        optimum = each.certificate.objective
        for early in stopped.subsets_[size].certificate, hurried.subsets_[size].certificate:
            assert 0 < early.bound <= optimum * (1 + 1e-12) <= early.objective * (1 + 1e-6)


def test_other_sizes_do_not_hold_up_a_proven_answer():
    X, noisy = noise(600, 150, correlation=0.5)
    model = BestSubset(30, time_limit=None).fit(X, X[:, ::5] @ (1 / X.std(axis=0)[::5]) + noisy)
    assert model.support_.nonzero()[0].tolist() == list(range(0, 150, 5))
    assert model.certificate_.status == "optimal"
    assert model.subsets_[15].certificate.status == "bounded"


@pytest.mark.parametrize("keep", [[], [5, 6]])
def test_on_wide_data_no_swap_helps_and_the_status_is_bounded(keep):
    X, y = simulate(50, 600, true_columns=12)
    model = BestSubset(8, keep=keep).fit(X, y)
    proof, chosen = model.certificate_, model.support_.nonzero()[0]
    assert (proof.status, proof.bound, len(chosen)) == ("bounded", 0, 8)
    assert proof.objective == pytest.approx(objective(X, y, model.coef_, model.intercept_))
    for leaving in set(chosen) - set(keep):
        best = enumerate_subsets(X, y, 8, keep=[j for j in chosen if j != leaving])[8]
        assert best >= proof.objective * (1 - 1e-9)


@pytest.mark.parametrize("columns", [60, 150])
def test_small_subsets_of_wide_data_are_proven(columns):
    X, y = noise(15, columns)
    assert_every_size_is_best(BestSubset(2).fit(X, y), X, y)


def test_an_exact_fit_of_wide_data_is_proven():
    X, _ = simulate(60, 2000)
    model = BestSubset().fit(X, X[:, [3, 700, 900, 1500]] @ [1, -2, 1, 3])
    assert model.support_.nonzero()[0].tolist() == [3, 700, 900, 1500]
    assert model.certificate_.status == "optimal"


def test_large_sparse_columns_are_scored_by_the_residual():
    X = sparse.random_array((2000, 400_000), density=2e-4, format="csc", rng=0)
    X = sparse.hstack([X, sparse.random_array((2000, 10), density=0.3, rng=1)], format="csc")
    y = X[:, -10:].sum(axis=1) + 0.01 * np.random.default_rng(0).standard_normal(2000)
    assert BestSubset(10).fit(X, y).support_[-10:].all()


@pytest.mark.parametrize("seed", range(4))
def test_bic_is_least_over_all_subsets(seed):
    X, y = simulate(50, 11, seed)
    best = np.array(list(enumerate_subsets(X, y, 11).values()))
    bic = 50 * np.log(2 * best) + np.arange(12) * math.log(50)
    model = BestSubset("bic").fit(X, y)
    assert model.selection_["bic"] == pytest.approx(bic)
    assert model.k_ == bic.argmin()


def test_bic_rules_out_larger_sizes_without_proving_them():
    model = BestSubset("bic").fit(*simulate(400, 45))
    least = model.selection_["least_bic"]
    assert model.certificate_.status == "optimal"
    assert least.min() >= model.selection_["bic"][model.k_] - 400 * 1e-6


def test_the_sizes_grow_while_the_best_is_at_their_end():
    X, y = noise(400, 33)
    y = X @ 1.2 ** np.arange(33) + 0.1 * y
    assert BestSubset("bic").fit(X, y).k_ == 33
    assert BestSubset("bic", max_k=4).fit(X, y).k_ == 4


def test_cross_validation_selects_afresh_in_each_fold():
    X, y = simulate(48, 8)
    weights, groups = np.arange(48) % 3 + 0.5, np.arange(48) // 4
    errors = np.empty((4, 9))
    for fold, (train, test) in enumerate(GroupKFold(4).split(X, groups=groups)):
        for size, each in BestSubset(8).fit(X[train], y[train], weights[train]).subsets_.items():
            held_out = X[test][:, each.columns], y[test]
            errors[fold, size] = 2 * objective(*held_out, each.coef, each.intercept, weights[test])
    means, spread = errors.mean(axis=0), errors.std(axis=0, ddof=1) / 2
    model = BestSubset("cv", cv=4).fit(X, y, weights, groups=groups)
    assert model.selection_["mean_mse"] == pytest.approx(means)
    assert model.k_ == means.argmin()
    cautious = BestSubset("cv", cv=4, rule="1se").fit(X, y, weights, groups=groups)
    assert cautious.k_ == np.argmax(means <= means.min() + spread[means.argmin()])


def test_cross_validation_is_not_fooled_by_wide_noise():
    X, y = noise(60, 400)
    assert BestSubset("cv", cv=KFold(5), rule="1se").fit(X, y).k_ == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"k": k}, "k must be a whole number") for k in (-1, 2.5, "aic", None, True, [2])),
        ({"k": 1, "keep": [0, 1]}, "less than the 2 columns to keep"),
        ({"keep": [9]}, "keep holds 9"),
        ({"keep": "age"}, "keep holds 'age'"),
        ({"keep": [True, False]}, "mask of 2 entries"),
        ({"max_k": -1}, "max_k must be"),
        ({"rule": "best"}, "rule must be"),
        ({"restarts": -1}, "restarts must be"),
        ({"all_sizes": "no"}, "all_sizes must be"),
        ({"time_limit": -1}, "time_limit must be"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(InputError, match=message):
        BestSubset(**options).fit(*simulate(20, 5))


def test_bad_data_is_named():
    X, y = simulate(20, 5)
    with pytest.raises(InputError, match="one target at a time"):
        BestSubset().fit(X, np.column_stack([y, y]))
    with pytest.raises(InputError, match="at most 500 columns"):
        BestSubset(501).fit(np.eye(600), np.arange(600))
    X[3, 2] = np.nan
    with pytest.raises(InputError, match="NaN at row 3, column 2"):
        BestSubset().fit(X, y)


def test_an_audit_tells_the_best_from_a_worse_and_from_an_unproven_subset():
    X, y = load_diabetes(return_X_y=True)
    model, weights = BestSubset(6, keep=[0]), np.arange(len(y)) % 3
    proof = model.fit(X, y, weights).certificate_
    audit = certify(model, X, y + X[:, 0], weights, X[:, 0], None)
    assert (audit.status, audit.objective) == ("optimal", pytest.approx(proof.objective))
    model.coef_ *= 1.01
    model.intercept_ += 1
    audit = certify(model, X, y, weights, None, None)
    assert audit.status == "suboptimal"
    assert audit.objective == pytest.approx(objective(X, y, model.coef_, model.intercept_, weights))
    assert audit.bound == pytest.approx(proof.objective)
    model.coef_ += 1
    assert certify(model, X, y, weights, None, None).objective == math.inf
    X, y = simulate(50, 600)
    assert certify(BestSubset(8).fit(X, y), X, y, None, None, None).status == "bounded"


def test_the_plot_and_the_table_show_every_size():
    model = BestSubset("cv").fit(*simulate(40, 6))
    frame, line = model.to_frame(), model.plot(Figure().subplots()).lines[0]
    assert frame.index.tolist() == list(range(7))
    assert list(line.get_ydata()) == frame["objective"].dropna().tolist()


@estimator_checks.parametrize_with_checks([BestSubset(), BestSubset(2)])
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("tightfit", BestSubset())
