"""The fits are optimal by independent solvers, and their certificates can be checked by hand."""

import warnings

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, stats
from sklearn import linear_model

from reference import data_file, simulate
from tightfit import ConvergenceWarning, InfeasibleError, QuantileRegressor, UnboundedError
from tightfit import MaximumLikelihoodRegressor as Likeliest

NOISES = ["gaussian", "laplace", "uniform"]
LIMITS = {
    "none": ({}, lambda w: []),
    "bounds": ({"bounds": optimize.Bounds(0, 0.6)}, lambda w: [w >= 0, w <= 0.6]),
    "fixed": ({"bounds": ([2] + [-9] * 5, [2] + [9] * 5)}, lambda w: [w[0] == 2, cp.abs(w) <= 9]),
    "simplex": (
        {"bounds": (0, None), "constraints": optimize.LinearConstraint(np.ones(6), 1, 1)},
        lambda w: [w >= 0, cp.sum(w) == 1],
    ),
    "ordered": (
        {"constraints": [optimize.LinearConstraint(sparse.csr_array(np.diff(np.eye(6)).T), 0)]},
        lambda w: [cp.diff(w) >= 0],
    ),
    "ball": (
        {"bounds": (-0.2, None), "constraints": lambda w: [cp.norm(w) <= 0.7]},
        lambda w: [w >= -0.2, cp.norm(w) <= 0.7],
    ),
}


def loss(noise, r, weights):
    """The documented objective, of numbers or of a CVXPY expression."""
    share = weights / weights.sum()
    if noise == "uniform":
        return cp.max(cp.abs(r[weights > 0]))
    return share @ (cp.abs(r) if noise == "laplace" else cp.square(r) / 2)


def optimum(noise, X, y, weights, limits=lambda w: []):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    problem = cp.Problem(cp.Minimize(loss(noise, y - X @ w - b, weights)), limits(w))
    return problem.solve(cp.CLARABEL)


def pinball(model, X, y):
    r, q = y - model.predict(X), model.quantile
    return np.maximum(q * r, (q - 1) * r).mean() + model.alpha * np.abs(model.coef_).sum()


def assert_proven(model, objective, best):
    certificate = model.certificate_
    assert certificate.status == "optimal"
    assert certificate.objective == pytest.approx(objective, rel=1e-9)
    assert certificate.objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("kind", LIMITS)
def test_a_weighted_fit_matches_cvxpy(noise, kind):
    (X, y), (options, limits) = simulate(60, 6), LIMITS[kind]
    weights = np.random.default_rng(0).integers(0, 4, 60)
    model = Likeliest(noise, **options).fit(X, y, weights)
    objective = loss(noise, y - model.predict(X), weights).value
    assert_proven(model, objective, optimum(noise, X, y, weights, limits))
    assert all(np.max(each.violation()) < 1e-8 for each in limits(cp.Constant(model.coef_)))


@pytest.mark.parametrize("noise", ["laplace", "uniform"])
@pytest.mark.parametrize("kind", ["simplex", "ball"])
def test_constraints_hold_when_only_some_rows_are_solved_for(noise, kind):
    (X, y), (options, limits) = simulate(2500, 6), LIMITS[kind]
    model = Likeliest(noise, **options).fit(X, y)
    objective = loss(noise, y - model.predict(X), np.ones(2500)).value
    assert_proven(model, objective, optimum(noise, X, y, np.ones(2500), limits))


@pytest.mark.parametrize("noise", NOISES)
def test_a_coefficient_on_its_bound_is_exactly_there(noise):
    X = np.random.default_rng(0).uniform(size=(300, 6))
    coef = Likeliest(noise, bounds=(0, 0.3)).fit(X, X @ [2, 2, 2, -2, 0.1, 0.2]).coef_
    assert {0.0, 0.3} <= set(coef)
    assert not ((coef > 0) & (coef < 1e-9) | (coef < 0) | (coef > 0.3)).any()


@pytest.mark.parametrize("shape", [(80, 5), (30, 150)])
@pytest.mark.parametrize(("quantile", "alpha"), [(0.5, 1.0), (0.1, 0.02), (0.95, 0.001)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_quantile_matches_scikit_learn(shape, quantile, alpha, fit_intercept):
    X, y = simulate(*shape)
    options = {"quantile": quantile, "alpha": alpha, "fit_intercept": fit_intercept}
    model = QuantileRegressor(**options).fit(X, y)
    theirs = linear_model.QuantileRegressor(**options).fit(X, y)
    assert_proven(model, pinball(model, X, y), pinball(theirs, X, y))
    assert np.array_equal(model.coef_ == 0, np.abs(theirs.coef_) < 1e-12)


def awkward(kind, n=30_000):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, 4))
    noise = rng.laplace(size=n)
    if kind == "ties":
        X, noise = np.round(X), np.round(noise)
    elif kind == "heavy":
        X, noise = rng.standard_cauchy((n, 4)), rng.standard_cauchy(n)
    elif kind == "rare":
        X[:, 0] = np.arange(n) % 10_000 == 7
    elif kind == "levels":
        X = np.eye(4)[rng.integers(4, size=n)]
    elif kind == "sorted":
        X, noise = np.sort(X, axis=0), noise * np.linspace(0, 9, n)
    elif kind == "sparse":
        X = sparse.random_array((n, 20), density=0.1, format="csc", rng=rng)
    return X, X @ np.arange(X.shape[1]) + noise


KINDS = ["plain", "ties", "heavy", "rare", "levels", "sorted", "sparse"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("quantile", [0.5, 0.98])
def test_the_dual_of_a_large_quantile_fit_proves_it(kind, quantile):
    X, y = awkward(kind)
    model = QuantileRegressor(quantile, alpha=0).fit(X, y)
    u = model.certificate_.dual * len(y)
    assert quantile - 1 - 1e-12 <= u.min() <= u.max() <= quantile + 1e-12
    assert (np.abs(u @ X) <= 1e-9 * abs(X).sum(axis=0)).all()
    assert abs(u.mean()) < 1e-10
    assert_proven(model, pinball(model, X, y), u @ y / len(y))


@pytest.mark.parametrize("kind", KINDS)
def test_the_dual_of_a_large_uniform_fit_proves_it(kind):
    X, y = awkward(kind)
    model = Likeliest("uniform").fit(X, y)
    u = model.certificate_.dual
    assert np.abs(u).sum() <= 1 + 1e-12
    assert np.abs(np.append(u @ X, u.sum())).max() < 1e-9
    assert_proven(model, np.abs(y - model.predict(X)).max(), u @ y)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (Likeliest("laplace"), (5000, 6)),
        (Likeliest("laplace", bounds=(0.1, 1)), (5000, 6)),
        (Likeliest("uniform", bounds=(0.1, 1)), (5000, 6)),
        (Likeliest("gaussian", bounds=(0.1, 1)), (50, 6)),
        (Likeliest(cp.huber, bounds=(0.1, 1)), (50, 6)),
        (QuantileRegressor(alpha=0.02), (40, 300)),
    ],
)
def test_the_bound_holds_however_early_the_fit_ends(model, shape, limit):
    X, y = simulate(*shape)
    best = model.set_params(max_iter=None, time_limit=None).fit(X, y).certificate_
    with warnings.catch_warnings(record=True, action="always") as caught:
        early = model.set_params(**limit).fit(X, y).certificate_
    assert early.bound <= best.objective * (1 + 1e-12)
    assert early.objective >= best.bound * (1 - 1e-12)
    assert [each.category for each in caught] == [ConvergenceWarning] * (early.status == "stopped")
    if getattr(model, "bounds", None):
        assert ((model.coef_ >= 0.1) & (model.coef_ <= 1)).all()


@pytest.mark.parametrize("scale", [None, 7.0])
@pytest.mark.parametrize("bounds", [None, (0, 1)])
@pytest.mark.parametrize("noise", NOISES)
def test_the_scale_and_likelihood_match_scipy(noise, bounds, scale):
    (X, y), weights = simulate(40, 3), np.arange(40) % 3
    model = Likeliest(noise, scale=scale, bounds=bounds).fit(X, y, weights)
    r = np.repeat(y - model.predict(X), weights)
    estimate = {"gaussian": np.sqrt(np.mean(r**2)), "laplace": np.abs(r).mean()}
    assert model.scale_ == pytest.approx(scale or estimate.get(noise, np.abs(r).max()))
    s = model.scale_ * (1 + 1e-12)
    laws = {"gaussian": stats.norm(0, s), "laplace": stats.laplace(0, s)}
    law = laws.get(noise, stats.uniform(-s, 2 * s))
    assert model.log_likelihood_ == pytest.approx(law.logpdf(r).sum())


@pytest.mark.parametrize("unit", [1.0, 1e-7, 1e7])
@pytest.mark.parametrize(
    ("function", "law"),
    [
        (lambda r: 2 * cp.logistic(r) - r + 5, stats.logistic),
        (lambda r: cp.sum(r + cp.exp(-r)), stats.gumbel_r),
    ],
)
def test_a_given_density_is_maximised(function, law, unit):
    X, y = simulate(50, 2)
    model = Likeliest(function, scale=2 * unit).fit(X, y * unit)
    best = optimize.minimize(lambda t: -law.logpdf(y - X @ t[:2], t[2], 2).sum(), np.zeros(3))
    assert model.certificate_.status == "optimal"
    assert model.coef_ / unit == pytest.approx(best.x[:2], abs=1e-4)
    assert model.log_likelihood_ == pytest.approx(-best.fun - 50 * np.log(unit))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "function",
    [
        cp.huber,
        lambda r: cp.square(cp.pos(cp.abs(r) - 0.5)),
        lambda r: cp.abs(r) + cp.square(r),
        lambda r: cp.huber(cp.multiply(np.linspace(1, 2, 40), r)),
        lambda r: cp.huber(cp.cumsum(r)),
    ],
)
def test_any_convex_loss_has_a_valid_bound_after_each_round(function, unit):
    (X, y), weights = simulate(40, 4), 1 + np.arange(40) % 3
    X[:, 3], y[0] = X[:, 0], 50
    w, b = cp.Variable(4), cp.Variable()
    mean = weights @ function(unit * (y - X @ w - b)) / weights.sum()
    cp.Problem(cp.Minimize(mean / (unit**2 if unit < 1 else unit))).solve(cp.CLARABEL)
    for rounds in 1, 2, None:
        with warnings.catch_warnings(action="ignore"):
            model = Likeliest(function, max_iter=rounds).fit(X, unit * y, weights)
        assert model.certificate_.bound <= mean.value * (1 + 1e-10)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective <= mean.value * (1 + 1e-6)


def test_hubers_density_is_normalised():
    X, y = simulate(30, 2)
    model = Likeliest(lambda r: cp.huber(r, 1.3) / 2).fit(X, y)
    area = np.sqrt(2 * np.pi) * (2 * stats.norm.cdf(1.3) - 1) + 2 * np.exp(-(1.3**2) / 2) / 1.3
    wanted = -30 * (model.certificate_.objective + np.log(area))
    assert model.log_likelihood_ == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize("kind", ["none", "simplex", "ball"])
def test_the_absolute_value_as_a_function_is_laplace_noise(kind):
    (X, y), weights = simulate(50, 6), np.arange(50) % 4
    given, named = (Likeliest(n, scale=1, **LIMITS[kind][0]) for n in (cp.abs, "laplace"))
    given.fit(X, y, weights), named.fit(X, y, weights)
    assert_proven(
        given, np.average(np.abs(y - given.predict(X)), 0, weights), named.certificate_.bound
    )
    assert given.log_likelihood_ == pytest.approx(named.log_likelihood_)


def test_a_loss_that_is_no_density_has_no_likelihood_or_no_minimum():
    X, y = simulate(20, 2)
    assert np.isnan(Likeliest(cp.norm).fit(X, y).log_likelihood_)
    with pytest.raises(UnboundedError, match="both directions"):
        Likeliest(lambda r: r).fit(X, y)
    with pytest.raises(InfeasibleError, match="Widen the noise"):
        Likeliest(lambda r: -cp.log(1 - r) - cp.log(1 + r), scale=0.01).fit(X, y)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_convex_constraint_holds_in_any_unit(unit):
    X, y = simulate(50, 4)
    small = Likeliest("laplace", constraints=lambda w: cp.sum_squares(w) <= unit**2 / 4)
    plain = Likeliest("laplace", constraints=lambda w: cp.norm(w) <= 0.5).fit(X, y)
    assert small.fit(X / unit, y).coef_ / unit == pytest.approx(plain.coef_, abs=1e-4)
    assert np.linalg.norm(small.coef_) <= 0.5 * unit * (1 + 1e-8)


@pytest.mark.parametrize("noise", [*NOISES, cp.abs])
def test_conflicting_constraints_come_with_a_proof(noise):
    X, y = simulate(20, 3)
    total = optimize.LinearConstraint([[1, 1, 0], [0, 0, 1]], [3, -5], [4, 5])
    with pytest.raises(InfeasibleError, match="lower limit of row 0 of constraints") as caught:
        Likeliest(noise, bounds=(0, 1), constraints=total).fit(X * [1e-5, 1, 1e5], y)
    A, b, multipliers = (caught.value.proof[key] for key in ("A", "b", "multipliers"))
    assert sorted(A.round(9).tolist()) == [[-1, 0, 0], [0, -1, 0], [1, 1, 0]]
    assert multipliers.min() > 0
    assert np.abs(multipliers @ A).max() < 1e-9 * (multipliers @ b)
    with pytest.raises(InfeasibleError, match="No coefficients meet"):
        Likeliest(noise, bounds=(1, 2), constraints=lambda w: [cp.norm(w) <= 1]).fit(X, y)
    with pytest.raises(InfeasibleError, match="column 1 at least 2 and at most 1"):
        Likeliest(noise, bounds=([0, 2, 0], 1)).fit(X, y)


def test_uniform_noise_that_is_too_narrow_comes_with_a_proof():
    X, y = simulate(500, 3)
    least = Likeliest("uniform").fit(X, y).scale_
    assert Likeliest("uniform", scale=least).fit(X, y).log_likelihood_ > -np.inf
    model = Likeliest("uniform", scale=least * (1 - 1e-6))
    with pytest.raises(InfeasibleError, match="too narrow") as caught:
        model.fit(X, y)
    u = caught.value.proof["multipliers"]
    assert np.abs(np.append(u @ X, u.sum())).max() < 1e-12
    assert u @ y / np.abs(u).sum() == pytest.approx(caught.value.proof["least_scale"])
    assert u @ y / np.abs(u).sum() > model.scale
    assert len(caught.value.proof["rows"]) == 5
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_fit_without_negative_coefficients_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    X, y = np.abs(rng.standard_normal((30, 60))), rng.standard_normal(30)
    model = Likeliest(bounds=(0, None), fit_intercept=False).fit(X, y)
    assert_proven(model, np.mean((y - X @ model.coef_) ** 2) / 2, optimize.nnls(X, y)[1] ** 2 / 60)


def test_stack_loss_has_the_textbook_median_fit():
    table = np.loadtxt(data_file("regression/stackloss.csv.gz"), delimiter=",", skiprows=1)
    model = Likeliest("laplace").fit(table[:, :3], table[:, 3])
    assert model.coef_ == pytest.approx([0.83188, 0.57391, -0.06087], abs=1e-5)
    assert model.intercept_ == pytest.approx(-39.68986, abs=1e-5)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 8), st.sampled_from(NOISES))
def test_small_tied_problems_are_solved(seed, n, p, noise):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 3, (n, p)) * 1.0, rng.integers(0, 3, n) * 1.0
    weights, units = rng.integers(0, 3, n) + np.eye(n)[0], 10.0 ** rng.integers(-6, 7, p)
    model = Likeliest(noise, bounds=(-1 / units, 0.5 / units)).fit(X * units, y, weights)
    best = optimum(noise, X, y, weights, lambda w: [w >= -1, w <= 0.5])
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("columns", [4, 80])
def test_without_an_intercept_the_penalty_is_still_on_standard_deviations(columns):
    X, y = simulate(60, columns)
    X[:, 0], X[:, 1:] = 3.0, X[:, 1:] + 2
    model = QuantileRegressor(alpha=0.05, standardize=True, fit_intercept=False).fit(X, y + 9)
    w = cp.Variable(columns)
    objective = cp.mean(cp.abs(y + 9 - X @ w)) / 2 + 0.05 * X.std(axis=0) @ cp.abs(w)
    best = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    w.value = model.coef_
    assert_proven(model, objective.value, best)


def test_a_zero_column_stays_out_of_a_fit_with_a_fixed_coefficient():
    for seed in range(10):
        X, y = simulate(10, 12, seed)
        X[:, 0], lower, upper = 0.0, np.full(12, -0.1), np.full(12, 0.1)
        lower[[0, 2]], upper[[0, 2]] = (-np.inf, 0.3), (np.inf, 0.3)
        model = Likeliest(bounds=(lower, upper), fit_intercept=False).fit(X, y)
        assert (model.certificate_.status, abs(model.coef_[0]) < 1e-9) == ("optimal", True)


@pytest.mark.parametrize("noise", ["gaussian", "laplace"])
def test_a_bound_that_the_equalities_decide_does_not_bind(noise):
    for seed in range(5):
        X, y = simulate(26, 3, seed)
        X[:, 1] = 0.1
        rows = np.array([[-2.3, 0.7, 1.1], [2.3, 0, -1.1]])
        options = {"bounds": ([-9, 0, -9], 9), "constraints": optimize.LinearConstraint(rows, 0, 0)}
        model = Likeliest(noise, **options).fit(X, y)
        best = optimum(noise, X, y, np.ones(26), lambda w, A=rows: [A @ w == 0, cp.abs(w) <= 9])
        assert_proven(model, loss(noise, y - model.predict(X), np.ones(26)).value, best)


def test_a_constant_target_in_a_ball_is_fitted():
    model = Likeliest("uniform", constraints=lambda w: [cp.norm(w) <= 0.5])
    assert model.fit(np.full((23, 1), 0.1), np.full(23, 3.0)).predict([[0.1]]) == pytest.approx(3)
