"""Answers are optimal and certificates true, on every shape that takes another route."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model

from awkward import awkward_problem
from reference import Reference, data_file, simulate
from tightfit import ConvergenceWarning, ElasticNet, Lasso, fit_path

SHAPES = {
    "small": (50, 8, 1.0),
    "small and wide": (20, 60, 1.0),
    "wide": (150, 3000, 1.0),
    "tall, in blocks": (30_000, 40, 1.0),
    "many rows and columns": (1600, 700, 1.0),
    "sparse and wide": (600, 4000, 0.03),
    "sparse and tall": (4000, 50, 0.1),
}


def problem(shape):
    rows, columns, density = SHAPES[shape]
    X, y = simulate(rows, columns, density=density, true_columns=20)
    return (X if density == 1 else sparse.csr_array(X)), y


@pytest.mark.parametrize("l1_ratio", [1.0, 0.2])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_step_of_a_path_closes_the_gap(shape, l1_ratio):
    X, y = problem(shape)
    weights = np.random.default_rng(1).choice([0, 0.5, 2], len(y))
    path = fit_path(X, y, l1_ratio=l1_ratio, alphas=25, sample_weight=weights)
    reference = Reference(X, y, weights, l1_ratio=l1_ratio, standardize=True)
    reference.check_path(path, conic=False)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.2, 0.0])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_single_fit_closes_the_gap(shape, l1_ratio, fit_intercept):
    X, y = problem(shape)
    options = {"l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    model = ElasticNet(0.01 if l1_ratio else 1.0, **options).fit(X, y)
    Reference(X, y, **options).check_optimal(model, conic=False)


@pytest.mark.parametrize("shape", ["small", "small and wide", "sparse and tall"])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_bounds_and_penalty_factors_match_a_conic_solver(shape, l1_ratio):
    X, y = problem(shape)
    rng, p = np.random.default_rng(2), X.shape[1]
    options = {
        "l1_ratio": l1_ratio,
        "standardize": True,
        "penalty_factor": np.r_[0, 0, rng.choice([0.3, 1, 4], p - 2)],
        "bounds": (rng.choice([-np.inf, -0.2, 0, 0.05], p), rng.choice([np.inf, 0.3], p)),
    }
    Reference(X, y, **options).check_path(fit_path(X, y, alphas=5, **options))


def test_constraints_hold_on_a_working_set_too():
    X, y = simulate(40, 1500)
    lower = np.r_[0.1, np.full(1499, -0.05)]
    options = {"bounds": (lower, np.inf), "penalty_factor": np.r_[1, 0, np.ones(1498)]}
    Reference(X, y, **options).check_optimal(Lasso(0.05, **options).fit(X, y))


@given(st.integers(0, 2**32 - 1), st.sampled_from([1.0, 1e-2, 1e-4, 0.0]))
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_awkward_problem_gets_a_false_certificate(seed, share):
    X, y, weights, options = awkward_problem(seed)
    alpha = share * fit_path(X, y, alphas=1, sample_weight=weights, **options).alphas[0]
    model = ElasticNet(alpha, **options).fit(X, y, weights)
    Reference(X, y, weights, **options).check(
        alpha, model.coef_, model.intercept_, model.certificate_
    )
    if share >= 1e-2:
        assert model.certificate_.status == "optimal"


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_an_early_stop_warns_and_keeps_a_valid_bound(limit):
    X, y = simulate(60, 2000, true_columns=30)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        early = Lasso(0.01, **limit).fit(X, y)
    best = Lasso(0.01).fit(X, y)
    assert early.certificate_.status == "stopped"
    assert early.n_iter_ == 1
    reference = Reference(X, y)
    reference.check(0.01, early.coef_, early.intercept_, early.certificate_, conic=False)
    assert early.certificate_.bound <= reference.objective(0.01, best.coef_, best.intercept_)


def test_a_path_out_of_time_still_certifies_every_step():
    X, y = simulate(60, 2000)
    with pytest.warns(ConvergenceWarning, match="of 30 fits"):
        late = fit_path(X, y, alphas=30, time_limit=0)
    for mine, best in zip(late.certificates, fit_path(X, y, alphas=30).certificates, strict=True):
        assert mine.bound <= best.objective * (1 + 1e-12)
        assert mine.objective >= best.bound


def test_a_tolerance_beyond_float64_ends_with_a_warning():
    X, y = simulate(40, 100)
    with pytest.warns(ConvergenceWarning, match="rounding"):
        path = fit_path(X, y, alphas=20, tol=0)
    assert max(each.relative_gap for each in path.certificates) < 1e-11


def test_alpha_zero_is_least_squares():
    X, y = simulate(50, 8)
    model = Lasso(0).fit(X, y)
    expected = np.linalg.lstsq(np.c_[X, np.ones(50)], y)[0]
    np.testing.assert_allclose(np.r_[model.coef_, model.intercept_], expected, rtol=1e-9)


def test_alpha_zero_with_positive_is_nonnegative_least_squares():
    X, y = simulate(50, 12)
    model = Lasso(0, positive=True, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, optimize.nnls(X, y)[0], atol=1e-9)


def test_nearly_dependent_unpenalised_columns_are_not_called_optimal():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 30))
    X = np.c_[a, a + 1e-11 * b]  # y = b is fitted exactly, by coefficients of 1e11.
    with pytest.warns(ConvergenceWarning):
        certificate = Lasso(0).fit(X, b).certificate_
    assert certificate.bound <= 1e-3 * b.var()


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize("positive", [False, True])
def test_changing_the_import_gives_scikit_learns_model(name, positive):
    X, y = simulate(80, 15)
    weights = np.linspace(0.1, 2, 80)
    theirs = getattr(linear_model, name)(0.1, positive=positive, tol=1e-13, max_iter=10**6)
    ours = {"Lasso": Lasso, "ElasticNet": ElasticNet}[name](0.1, positive=positive)
    np.testing.assert_allclose(
        ours.fit(X, y, weights).coef_, theirs.fit(X, y, weights).coef_, atol=1e-8
    )
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


@pytest.mark.parametrize(
    ("name", "target"), [("riboflavin", "y"), ("gasoline_nir", "octane"), ("diabetes64", "y")]
)
def test_strongly_correlated_tables_are_solved(name, target):
    X = pd.read_csv(data_file(f"regression/{name}.csv.gz"))
    y = X.pop(target)
    Reference(X, y, standardize=True).check_path(fit_path(X, y, eps=1e-4), conic=False)
