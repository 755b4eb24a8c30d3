"""Invariances, known faults, bad input, audits and the command."""

import json

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.utils import estimator_checks

from reference import simulate
from tightfit import InputError, QuantileRegressor
from tightfit import MaximumLikelihoodRegressor as Likeliest
from tightfit.cli.main import main
from tightfit.regression.noise import audit

FREE = [
    Likeliest("laplace"),
    Likeliest("uniform"),
    Likeliest("gaussian"),
    Likeliest("gaussian", bounds=(-1e30, None)),
    QuantileRegressor(0.3, alpha=0),
]
ALL = [*FREE, Likeliest("laplace", bounds=(0, 1)), QuantileRegressor(alpha=0.01)]


def certify(model, X, y, sample_weight=None, offset=None):
    return audit.certify(model, X, y, sample_weight, offset, None)


@estimator_checks.parametrize_with_checks([*FREE[:3], QuantileRegressor()])
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", FREE[1:3])
def test_column_names_are_checked(model):
    estimator_checks.check_dataframe_column_names_consistency("tightfit", clone(model))


@pytest.mark.parametrize("model", ALL)
def test_weights_equal_repeated_rows_in_any_order_and_storage(model):
    X, y = simulate(61, 4, density=0.6)
    X, weights = X.astype(np.float32), np.arange(61) % 4
    X.flags.writeable = False
    expected = clone(model).fit(X.repeat(weights, 0)[::-1].astype(float), y.repeat(weights)[::-1])
    for stored in X, np.asfortranarray(X), sparse.csc_matrix(X), pd.DataFrame(X):
        found = clone(model).fit(stored, y, weights)
        assert found.coef_ == pytest.approx(expected.coef_, abs=1e-7)
        assert found.certificate_.objective == pytest.approx(expected.certificate_.objective)


@pytest.mark.parametrize("model", ALL)
def test_large_sparse_input_equals_dense(model):
    X, y = simulate(12_000, 45, density=0.05)
    X[:, 0] += 1e6 + np.arange(len(y)) % 7
    found, dense = clone(model).fit(sparse.csr_array(X), y), clone(model).fit(X, y)
    assert found.certificate_.objective == pytest.approx(dense.certificate_.objective)


@pytest.mark.parametrize("model", FREE)
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_and_offsets_change_nothing(model, unit):
    (X, y), scales = simulate(50, 3), np.array([1e7, 1, 1e-7])
    plain, moved = clone(model).fit(X, y), clone(model).fit(X * scales + [1.7e9, 1e4, 0], y * unit)
    assert moved.coef_ * scales / unit == pytest.approx(plain.coef_, abs=1e-7)


@pytest.mark.parametrize("model", FREE)
def test_a_timestamp_column_loses_no_other(model):
    i = np.arange(12)
    model = clone(model).fit(np.column_stack([1.7e9 + 2592000 * i, i % 2]), 5 + 2 * i + 3 * (i % 2))
    assert model.coef_ == pytest.approx([1 / 1296000, 3], rel=1e-9)
    assert model.certificate_.status == "optimal"


@pytest.mark.parametrize("model", FREE)
def test_dependent_and_constant_columns_get_modest_coefficients(model):
    c = np.array([3.1, 7.4, 12.9, 18.2, 25.6])
    model = clone(model).fit(np.column_stack([c, c + 273.15, np.full(5, 0.1)]), 1 + 2 * c)
    assert model.coef_ == pytest.approx([1, 1, 0], abs=1e-6)
    assert model.predict([[10, 283.15, 0.1]]) == pytest.approx([21])


@pytest.mark.parametrize("noise", ["gaussian", "laplace", "uniform"])
def test_bounds_do_not_push_dependent_columns_away(noise):
    levels = np.arange(30) % 3
    model = Likeliest(noise, bounds=(0, None)).fit(np.eye(3)[levels], 5 + levels**2)
    assert model.coef_ == pytest.approx([0, 1, 4], abs=1e-9)


@pytest.mark.parametrize("model", FREE)
def test_nearly_dependent_columns_are_all_used(model):
    x, y = np.linspace(1, 2, 60), np.random.default_rng(0).standard_normal(60)
    hard = clone(model).fit(np.vander(x, 8)[:, :-1], y)
    easy = clone(model).fit(np.polynomial.legendre.legvander(2 * x - 3, 7)[:, 1:], y)
    assert hard.certificate_.objective == pytest.approx(easy.certificate_.objective, rel=1e-6)


@pytest.mark.parametrize("model", [Likeliest("laplace"), QuantileRegressor(alpha=0)])
@pytest.mark.parametrize(("unit", "outlier"), [(1e-8, 30), (1, 1e12)])
def test_a_median_fit_heeds_neither_the_unit_nor_an_outlier(model, unit, outlier):
    model.fit(np.arange(1, 8)[:, None], np.array([1, 3, 2, 5, 4, 7, outlier]) * unit)
    assert np.append(model.coef_, model.intercept_) / unit == pytest.approx([1.2, -0.2])


def test_standardising_penalises_columns_of_unit_variance():
    X, y = simulate(50, 5)
    scaled = QuantileRegressor(alpha=0.05).fit(X / X.std(axis=0), y)
    model = QuantileRegressor(alpha=0.05, standardize=True).fit(X, y)
    assert model.coef_ * X.std(axis=0) == pytest.approx(scaled.coef_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Likeliest("cauchy"), "noise must be"),
        (Likeliest("laplace", scale=0), "scale must be positive"),
        (Likeliest(scale=-1), "scale must be"),
        (Likeliest(bounds=(0, [1, 2])), "one for each of the 3 columns"),
        (Likeliest(constraints=optimize.LinearConstraint(np.ones(4), 0)), "without the intercept"),
        (Likeliest(constraints=optimize.LinearConstraint(np.ones(3), np.nan)), "NaN"),
        (Likeliest(constraints=optimize.NonlinearConstraint(sum, 0, 1)), "NonlinearConstraint"),
        (Likeliest(constraints=lambda w: None), "must return CVXPY constraints"),
        (Likeliest(constraints=lambda w: cp.norm(w) >= 1), "not convex"),
        (Likeliest(lambda r: cp.sqrt(cp.abs(r))), "not convex"),
        (Likeliest(lambda r: 1.0), "must take a CVXPY vector"),
        (Likeliest(cp.sum_squares), "not their sum"),
        (QuantileRegressor(1), "strictly between"),
        (QuantileRegressor(alpha=-1), "alpha must be"),
        (QuantileRegressor(fit_intercept="no"), "True or False"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*simulate(10, 3), np.arange(10))


@pytest.mark.parametrize("model", FREE)
def test_bad_data_is_named(model):
    X, y = simulate(10, 2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame.loc[3, "b"] = np.nan
    for weights in None, np.arange(10) != 3:
        with pytest.raises(InputError, match="NaN at row 3, column 'b'"):
            model.fit(frame, y, weights)
    with pytest.raises(InputError, match="one target at a time"):
        model.fit(X, X)
    with pytest.raises(InputError, match="Rescale"):
        model.fit(X * 1e200, y)


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="up to 4,000 columns"):
        Likeliest("uniform").fit(np.eye(2, 4001), [0, 1])


@pytest.mark.parametrize(
    "model",
    [
        *ALL,
        Likeliest(cp.huber, constraints=lambda w: [cp.norm1(w) <= 0.5]),
        linear_model.QuantileRegressor(alpha=0.01),
    ],
)
def test_an_audit_passes_a_fit_and_fails_a_spoiled_one(model):
    (X, y), weights, offset = simulate(40, 3), np.arange(40) % 3, np.arange(40.0)
    model = clone(model).fit(X, y, weights)
    assert type(model) in audit.MODELS
    good = certify(model, X, y + offset, weights, offset)
    model.intercept_ += 0.5
    spoiled = certify(model, X, y, weights)
    assert (good.status, spoiled.status) == ("optimal", "suboptimal")
    assert spoiled.bound == pytest.approx(good.objective)


@pytest.mark.parametrize(
    "limit", [{"bounds": (0, 0.1)}, {"constraints": lambda w: cp.norm(w) <= 0.1}]
)
def test_an_audit_gives_no_credit_for_breaking_a_constraint(limit):
    X, y = simulate(40, 3)
    found = certify(Likeliest("laplace").fit(X, y).set_params(**limit), X, y)
    assert (found.status, found.objective) == ("suboptimal", np.inf)


def test_plain_gaussian_noise_has_the_standard_errors_of_least_squares():
    X, y = np.arange(1, 6)[:, None] * 1e-8, [2, 1, 4, 3, 5]
    model = Likeliest().fit(X, y)
    assert model.summary().loc["x0", "std_err"] == pytest.approx(3.4641e7, rel=1e-5)
    assert model.confidence_ellipsoid(0.9).center == pytest.approx([0.6, 8e7])
    with pytest.raises(InputError, match="Gaussian noise without bounds"):
        model.set_params(noise="laplace").fit(X, y).summary()


def test_a_plot_shows_the_residuals():
    from matplotlib.figure import Figure

    X, y = simulate(30, 2)
    model = Likeliest("uniform").fit(X, y)
    drawn = model.plot(X, y, Figure().subplots()).lines[-1].get_ydata()
    assert drawn == pytest.approx(y - model.predict(X))


def run(*arguments):
    X, y = simulate(40, 2)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "n": np.arange(40) % 3, "y": y})
    text = frame.assign(a=frame.a.mask(frame.index == 0)).to_csv(index=False)
    command = ["fit", "-", "--target", "y", "--weight", "n", "--model", *arguments]
    return CliRunner().invoke(main, command, input=text), frame


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        (["laplace"], Likeliest("laplace")),
        (["uniform", "--scale", "50"], Likeliest("uniform", scale=50)),
        (["quantile", "--quantile", "0.8"], QuantileRegressor(0.8, alpha=0)),
        (["quantile", "--alpha", "0.1"], QuantileRegressor(alpha=0.1, standardize=True)),
    ],
)
def test_the_command_matches_python(arguments, model):
    done, frame = run(*arguments, "--json")
    result, model = json.loads(done.stdout), model.fit(frame[["a", "b"]], frame.y, frame.n)
    assert list(result["coefficients"].values()) == pytest.approx(model.coef_)
    assert result["rows_used"] == (40 if "--alpha" in arguments else 39)
    assert result.get("log_likelihood") == pytest.approx(getattr(model, "log_likelihood_", None))
    assert "Certificate: optimal" in run(*arguments)[0].stdout


def test_the_command_names_the_rows_that_narrow_noise_cannot_reach():
    done, frame = run("uniform", "--scale", "0.01")
    dual = Likeliest("uniform").fit(frame[["a", "b"]], frame.y, frame.n).certificate_.dual
    assert done.exit_code == 3
    assert f"data rows {', '.join(map(str, dual.nonzero()[0] + 1))} by" in done.stderr
    assert run("laplace", "--quantile", "0.3")[0].exit_code == 2


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_column_of_zeros_is_fitted_under_a_convex_constraint():
    model = Likeliest(constraints=lambda w: [cp.norm(w - 2) <= 1], fit_intercept=False)
    model.fit(np.zeros((5, 1)), np.arange(5.0))
    assert model.certificate_.status == "optimal"
    assert abs(model.coef_[0] - 2) <= 1 + 1e-7
