"""Generalised linear models reach the documented optimum, or say that there is none."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.model_selection import KFold

from likelihoods import FAMILIES, Likelihood, half_deviances, simulate_family
from tightfit import (
    GLM,
    GLMCV,
    ConvergenceWarning,
    InputError,
    LogisticRegression,
    LogisticRegressionCV,
    SeparationError,
    certify,
    fit_path,
)
from tightfit.regression.form import Form
from tightfit.regression.losses import corrected
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.sample import check_sample
from tightfit.regression.setting import check_setting

OPTIONS = [
    {"alpha": 0.0},
    {"alpha": 0.02},
    {"alpha": 0.02, "l1_ratio": 0.5, "standardize": False},
    {"alpha": 0.1, "l1_ratio": 0.0, "fit_intercept": False},
    {"alpha": 0.03, "penalty_factor": np.array([0, 0, 1, 1, 2, 1, 1, 0.5])},
    {"alpha": 0.01, "bounds": (np.array([0.05, *[-0.1] * 7]), 0.2)},
    {"alpha": 0.0, "bounds": (0.0, np.inf)},
]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("number", range(len(OPTIONS)))
def test_a_fit_is_optimal_with_weights_and_offsets(family, number):
    X, y = simulate_family(family, 120, 8, seed=number, density=0.7)
    rng = np.random.default_rng(number)
    weights = rng.choice([0, 0.5, 1, 3], 120) if number % 2 else None
    offset = (
        rng.normal(0, 0.3, (120, 3) if family == "multinomial" else 120) if number % 3 else None
    )
    reference = Likelihood(family, X, y, weights, offset, **OPTIONS[number])
    for layout in (np.asarray, sparse.csr_array):
        model = GLM(family, **OPTIONS[number]).fit(layout(X), y, weights, offset)
        reference.check_optimal(model)
    assert certify(model, X, y, weights, offset).status == "optimal"
    model.coef_ = np.clip(model.coef_ * 0.8, reference.lower, reference.upper)
    assert certify(model, X, y, weights, offset).status == "suboptimal"


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("layout", [np.asarray, sparse.csc_array])
def test_every_step_of_a_wide_path_meets_its_conditions(family, layout):
    X, y = simulate_family(family, 60, 300, density=0.5, strength=2)
    path, reference = fit_path(layout(X), y, family, alphas=30), Likelihood(family, X, y)
    assert {each.status for each in path.certificates} == {"optimal"}
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        _, slopes, level = reference.loss(coef, intercept)
        slopes = (slopes - np.outer(level, reference.means)) / (alpha * reference.l1)
        assert abs(slopes).max() <= 1 + 1e-5
        assert abs((slopes + np.sign(coef)) * coef).sum() <= 1e-4 * abs(coef).sum()


def test_a_large_path_that_stops_early_is_within_its_gaps():
    X, y = simulate_family("binomial", 1500, 150, strength=3)
    path, reference = fit_path(X, y, "binomial", eps=0.005), Likelihood("binomial", X, y)
    assert {each.status for each in path.certificates} == {"optimal"}
    for k in (60, 80, 99):
        reference.check(path.alphas[k], path.coefs[k], path.intercepts[k], path.certificates[k])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("error", [1e-4, 1e-2, 1])
def test_a_corrected_dual_point_is_a_bound_whatever_step_it_is_given(family, error):
    X, y = simulate_family(family, 80, 5, strength=2)
    rng, form, alphas = np.random.default_rng(0), Form(family), np.full(20, 0.02)
    model, sample = GLM(family, 0.02, 0.5).fit(X, y), check_sample(X, y, form=form)
    setting = check_setting(sample.rows, form, True, True, None, None, False)
    solver = PathSolver(setting, sample.matrix(setting, 1), 0.5)
    fit = np.arange(5), model.coef_[None], np.array([model.intercept_])
    ((problem, variables, best),) = solver.candidates(*fit)
    coefs = best + error * rng.standard_normal((20, len(variables)))
    anchor = rng.standard_normal(len(variables))
    steps = [corrected.LastStep(best[0], anchor, ratio) for ratio in np.linspace(0, 2, 20)]
    found = corrected.evaluate(problem.loss, variables, coefs, steps)
    scores = problem.score(alphas, variables, coefs, found, 1e-6)
    optimum = Likelihood(family, X, y, l1_ratio=0.5).optimum(0.02)
    assert (scores.bounds <= optimum * (1 + 1e-11)).all()
    assert error > 1e-4 or scores.bounds[0] >= optimum * (1 - 1e-4)


def test_a_slight_penalty_on_dependent_and_separating_columns_is_certified():
    rng = np.random.default_rng(0)
    levels = rng.choice(12, (4000, 3), p=np.array([2] + [20] * 11) / 222)
    X, y = np.eye(12)[levels].reshape(4000, -1), rng.random(4000) < levels[:, 0] / 15
    assert LogisticRegression(C=1e7, l1_ratio=1).fit(X, y).certificate_.status == "optimal"


def test_a_fit_with_an_offset_warns_if_it_is_used_without_one():
    X, y, offset = [[0], [0], [1], [1]], [1, 5, 4, 8], np.log([1, 2, 1, 2])
    model = GLM("poisson").fit(X, y, offset=offset)
    path = fit_path(X, y, "poisson", alphas=[0.0], offset=offset)
    for call in (model.predict, model.predict_interval, path.predict, lambda X: model.score(X, y)):
        with pytest.warns(UserWarning, match="fitted with an offset"):
            call(X)
    assert model.predict(X, offset=0) == pytest.approx([2, 2, 4, 4])
    assert path.predict(X, offset)[:, 0] == pytest.approx([2, 4, 4, 8])
    assert model.fit(X, y).predict(X) == pytest.approx([3, 3, 6, 6])


@pytest.mark.parametrize("ratio", [0.0, 0.05])
@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_a_fit_too_large_to_factor_is_optimal(family, ratio):
    rng = np.random.default_rng(0)
    X = sparse.random_array((400, 7000), density=0.005, rng=rng)
    y = rng.integers(0, 2 if family == "binomial" else 3, 400)
    model = GLM(family, 0.002, ratio, standardize=False).fit(X, y)
    reference = Likelihood(family, X, y, l1_ratio=ratio, standardize=False)
    slopes = reference.loss(model.coef_, model.intercept_)[1] + 0.002 * reference.l2 * model.coef_
    left = np.where(
        model.coef_ == 0,
        np.maximum(abs(slopes) - 0.002 * ratio, 0),
        slopes + 0.002 * ratio * np.sign(model.coef_),
    )
    assert model.certificate_.status == "optimal"
    assert (left**2).sum() / (2 * 0.002 * (1 - ratio)) <= 1e-6 * model.certificate_.objective


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
@pytest.mark.parametrize("alpha", [0, 0.003])
def test_the_bound_holds_after_an_early_stop(family, limit, alpha):
    X, y = simulate_family(family, 300, 80 if alpha else 6)
    model = GLM(family, alpha, **limit).fit(X, y)
    assert model.certificate_.status == "stopped"
    Likelihood(family, X, y).check(alpha, model.coef_, model.intercept_, model.certificate_)


@pytest.mark.parametrize(
    ("load", "C", "ratio"),
    [(load_iris, 1e6, 1), (load_wine, 1e6, 1), (load_wine, 1e9, 0), (load_digits, 1e3, 1)],
)
def test_classes_that_are_all_but_separated_are_certified(load, C, ratio):
    X, y = load(return_X_y=True)
    model = LogisticRegression(C=C, l1_ratio=ratio).fit(X, y)
    assert model.certificate_.status == "optimal"
    residuals = np.eye(y.max() + 1)[y] - model.predict_proba(X)
    pulls, used = C * residuals.T @ (X - X.mean(axis=0)), model.coef_ != 0
    slopes = np.sign(model.coef_) if ratio else model.coef_
    assert pulls[used] == pytest.approx(slopes[used], abs=0.01)
    assert (np.abs(pulls[~used]) <= ratio + 0.01).all()


@pytest.mark.parametrize("ratio", [0, 1])
def test_huge_counts_under_a_slight_penalty_are_certified(ratio):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 20))
    y = rng.poisson(1e14 * np.exp(0.7 * X[:, 0])).astype(float)
    model = GLM(family="poisson", alpha=1.0, l1_ratio=ratio).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert model.coef_ == pytest.approx(0.7 * np.eye(20)[0], abs=1e-7)


def test_a_stopped_fit_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        GLM("poisson", max_iter=1).fit(*simulate_family("poisson", 50, 3))


@pytest.mark.parametrize("seed", range(40))
def test_an_awkward_problem_is_solved_or_proven_separated(seed):
    rng, family = np.random.default_rng(seed), FAMILIES[seed % 4]
    n, p = rng.integers(12, 50), rng.integers(2, 9)
    X, y = simulate_family(family, n, p, seed, rng.choice([0.4, 1]), rng.choice([1, 4]))
    X[:, -1] = rng.choice([0, 1, -2]) * X[:, 0] + rng.choice([0, 5])
    X *= 10.0 ** rng.integers(-4, 5, p)
    options = {"alpha": rng.choice([0, 0, 1e-4, 0.05]), "l1_ratio": rng.choice([0, 0.5, 1])}
    reference = Likelihood(family, X, y, **options)
    try:
        reference.check_optimal(GLM(family, **options).fit(X, y))
    except SeparationError as error:
        move = X @ np.atleast_2d(error.proof["direction"]).T + error.proof["intercept"]
        before, after = (half_deviances(family, y, t * move / abs(move).max())[0] for t in (0, 30))
        assert options["alpha"] == 0
        assert (after <= before + 1e-6).all()
        assert after.sum() < before.sum() - 1e-3


def test_tall_data_reaches_the_maximum_from_a_subsample():
    X, y = simulate_family("binomial", 40_000, 4)
    model = GLM("binomial").fit(X, y)
    design = np.column_stack([np.ones(len(y)), X])
    p = special.expit(X @ model.coef_ + model.intercept_)
    score = design.T @ (y - p)
    assert score @ np.linalg.solve(design.T * (p * (1 - p)) @ design, score) < 1e-10


def test_unscaled_columns_do_not_stall_the_fit():
    X, y = load_breast_cancer(return_X_y=True)
    model = LogisticRegression(C=1).fit(X, y)
    loss = half_deviances("binomial", y, model.decision_function(X)[:, None])[0].sum()
    assert loss + (model.coef_**2).sum() / 2 == pytest.approx(53.794611, abs=1e-6)


@pytest.mark.parametrize("model", [GLM("binomial"), LogisticRegression(C=math.inf)])
def test_a_timestamp_column_changes_nothing(model):
    X = np.repeat([[0, 1.7e9], [0, 1.71e9], [1, 1.7e9], [1, 1.71e9]], 4, axis=0)
    y = np.concatenate([np.arange(4) < events for events in (1, 2, 2, 3)])
    assert model.fit(X, y).coef_.ravel() == pytest.approx(np.log(3) * np.array([1, 1e-7]))


def test_counts_of_zero_are_ordinary():
    model = GLM("poisson").fit([[0], [0], [0], [1], [1], [1]], [0, 1, 2, 0, 4, 8])
    assert (model.intercept_, model.coef_[0]) == pytest.approx((0, math.log(4)), abs=1e-6)


SEPARATED = {
    "complete": ("binomial", [1, 2, 3, 4, 5, 6], [0, 0, 0, 1, 1, 1]),
    "partial": ("binomial", [1, 2, 3, 3, 5, 6], [0, 0, 0, 1, 1, 1]),
    "level of zeros": ("poisson", [0, 0, 0, 0, 1, 1], [3, 1, 0, 2, 0, 0]),
    "one of three classes": ("multinomial", [1, 2, 1, 2, 5, 6], [0, 0, 1, 1, 2, 2]),
}


@pytest.mark.parametrize("case", SEPARATED)
@pytest.mark.parametrize(
    "options", [{}, {"alpha": 0.1, "penalty_factor": [1, 0]}, {"bounds": ([0, -np.inf], None)}]
)
def test_separation_names_the_column_and_the_ways_out(case, options):
    family, dose, y = SEPARATED[case]
    X = pd.DataFrame({"noise": [1, 0, 1, 1, 0, 1], "dose": dose})
    with pytest.raises(SeparationError, match=r"'dose'.*penalty") as caught:
        GLM(family, **options).fit(X, y)
    assert "dose" in caught.value.proof["columns"]


@pytest.mark.parametrize("case", ["complete", "partial", "level of zeros"])
def test_firths_estimate_maximises_the_corrected_likelihood(case):
    family, dose, y = SEPARATED[case]
    X, y = np.array(dose, float)[:, None], np.array(y)
    design = np.column_stack([np.ones(6), X])

    def objective(beta):
        eta = design @ beta
        weights = np.exp(eta) if family == "poisson" else special.expit(eta) * special.expit(-eta)
        prior = np.linalg.slogdet(design.T * weights @ design)[1] / 2
        return (half_deviances(family, y, eta[:, None])[0].sum() - prior) / 6

    best = optimize.minimize(objective, np.zeros(2), method="Nelder-Mead", tol=1e-12)
    model = GLM(family, firth=True).fit(X, y)
    assert model.certificate_.status == certify(model, X, y).status == "local"
    assert model.certificate_.objective == pytest.approx(best.fun)
    assert model.summary()["coef"].to_numpy() == pytest.approx(best.x, abs=1e-5)


def test_firths_objective_follows_the_columns_units():
    X, y = simulate_family("binomial", 40, 3)
    plain, scaled = (GLM("binomial", firth=True).fit(X * u, y) for u in (1, [1e-6, 1, 1e7]))
    shift = math.log(1e-6 * 1e7) / 40
    assert scaled.certificate_.objective == pytest.approx(plain.certificate_.objective - shift)


def test_shares_with_trials_equal_the_rows_behind_them():
    X, events, trials = np.arange(4.0)[:, None], np.array([1, 2, 2, 5]), np.array([4, 5, 3, 6])
    rows = np.repeat(X, trials, axis=0)
    y = np.concatenate([np.arange(n) < k for n, k in zip(trials, events, strict=True)])
    grouped, single = GLM("binomial").fit(X, events / trials, trials), GLM("binomial").fit(rows, y)
    pd.testing.assert_frame_equal(grouped.summary(), single.summary(), rtol=1e-5)


@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3}])
def test_logistic_regression_is_scikit_learns_model(load, class_weight):
    X, y = load(return_X_y=True)
    weights, options = 1 + np.arange(len(y)) % 3, {"C": 0.3, "class_weight": class_weight}
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    theirs.fit(X, y, weights)
    ours = LogisticRegression(**options).fit(X, y, weights)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-5)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-6)
    assert certify(theirs, X, y, weights).objective == pytest.approx(ours.certificate_.objective)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learns_default_logistic_fit_on_raw_columns_is_found_out():
    X, y = load_breast_cancer(return_X_y=True)
    certificate = certify(linear_model.LogisticRegression().fit(X, y), X, y)
    assert certificate.status == "suboptimal"
    assert certificate.bound == pytest.approx(53.794611, abs=1e-5)


@pytest.mark.filterwarnings("ignore::tightfit.GridEdgeWarning")
@pytest.mark.parametrize("family", FAMILIES)
def test_held_out_deviances_are_those_of_separate_fits(family):
    X, y = simulate_family(family, 90, 12, density=0.6)
    weights, offset = 1 + np.arange(90) % 2, np.linspace(-0.2, 0.2, 90)
    folds, alphas = list(KFold(3).split(X)), [0.05, 0.01]
    model = GLMCV(family, alphas=alphas, cv=folds, tol=1e-11)
    model.fit(sparse.csr_array(X), y, weights, offset)
    for number, (train, test) in enumerate(folds):
        for step, alpha in enumerate(alphas):
            fit = GLM(family, alpha).fit(X[train], y[train], weights[train], offset[train])
            held = Likelihood(family, X[test], y[test], weights[test], offset[test])
            expected = 2 * held.loss(fit.coef_, fit.intercept_)[0]
            assert model.deviance_path_[step, number] == pytest.approx(expected)


def test_a_class_of_one_row_does_not_break_cross_validation():
    X, y = simulate_family("multinomial", 60, 4)
    y[7] = 9
    model = GLMCV("multinomial", cv=KFold(3), alphas=10).fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 9]
    assert np.isfinite(model.deviance_path_).all()


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::tightfit.GridEdgeWarning")
@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_logistic_cross_validation_scores_as_scikit_learn_does(scoring):
    X, y = load_iris(return_X_y=True)
    options = {"Cs": [0.01, 1, 30], "scoring": scoring, "use_legacy_attributes": True}
    theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", tol=1e-12, **options)
    ours = LogisticRegressionCV(tol=1e-12, **options).fit(X, y)
    scores = theirs.fit(X, y).scores_[2].reshape(5, 3)  # Release 1.10 adds an axis for l1_ratios.
    assert ours.scores_[2] == pytest.approx(scores, rel=1e-4)
    assert pytest.approx(theirs.C_) == ours.C_


def test_alpha_is_one_over_c():
    X, y = simulate_family("binomial", 80, 4)
    by_alpha, by_c = (
        LogisticRegression(**given).fit(X, y) for given in ({"alpha": 4}, {"C": 0.25})
    )
    assert by_alpha.coef_ == pytest.approx(by_c.coef_)
    search = LogisticRegressionCV(alphas=[1e6, 1, 1e-6], scoring="neg_log_loss").fit(X, y)
    assert search.Cs_ == pytest.approx([1e-6, 1, 1e6])
    for both in (LogisticRegression(C=2, alpha=2), LogisticRegressionCV(Cs=[1], alphas=[1])):
        with pytest.raises(InputError, match="only one"):
            both.fit(X, y)


def test_the_default_grid_of_c_follows_the_units():
    X, y = simulate_family("binomial", 100, 5)
    plain, small = (LogisticRegressionCV().fit(X * unit, y) for unit in (1, 1e-6))
    assert pytest.approx(plain.C_ * 1e12) == small.C_


@pytest.mark.parametrize("family", FAMILIES)
def test_the_score_is_the_share_of_deviance_explained(family):
    X, y = simulate_family(family, 80, 3)
    model = GLM(family).fit(X, y)
    assert model.score(X, y) == pytest.approx(1 - model.deviance_ / model.null_deviance_)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (GLM("poisson"), [1, -2, 3], "negative.*row 1"),
        (GLM("gamma"), [1, 2, 0], "above 0.*row 2"),
        (GLM("binomial"), [0, 1, 2], "3 classes"),
        (GLM("binomial"), [1, 1, 1], "only one class"),
        (GLM("multinomial"), [0.5, 1, 2], "continuous"),
        (LogisticRegression(), [np.nan, "a", "b"], "nan at row 0"),
        (GLM("probit"), [0, 1, 0], "family must be"),
        (GLM("gamma", firth=True), [1, 2, 3], "firth needs"),
        (LogisticRegression(C=0), [0, 1, 0], "C must be"),
        (LogisticRegression(class_weight={7: 2}), [0, 1, 0], "names 7"),
        (LogisticRegressionCV(refit=False), [0, 1, 0], "refit"),
    ],
)
def test_bad_input_names_its_cause(model, y, message):
    with pytest.raises(InputError, match=message):
        model.fit([[1], [2], [3]], y)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_warm_start_from_data_in_other_units_is_dropped(family):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    y = 1.0 * (X[:, 0] + rng.normal(size=40) > 0)
    warm = GLM(family=family, alpha=0.01, warm_start=True).fit(X / 1e9, y).fit(X, y)
    assert warm.certificate_.status == "optimal"
    np.testing.assert_allclose(warm.coef_, GLM(family=family, alpha=0.01).fit(X, y).coef_)
