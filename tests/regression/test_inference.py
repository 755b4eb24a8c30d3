"""Standard errors, tests and intervals agree with statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

from likelihoods import simulate_family
from reference import simulate
from tightfit import GLM, InputError, LinearRegression, LogisticRegression

LINKS = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def assert_same_table(summary, theirs, level=0.95):
    columns = theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(1 - level)
    assert list(summary) == ["coef", "std_err", "statistic", "p_value", "lower", "upper"]
    assert summary.to_numpy() == pytest.approx(np.column_stack(columns), rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("robust", [False, "HC0", "HC1"])
@pytest.mark.parametrize("meaning", [None, "precision", "frequency"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_least_squares_tables_agree(robust, meaning, fit_intercept):
    X, y = simulate(40, 3, density=0.8)
    design = sm.add_constant(X) if fit_intercept else X
    weights = np.ones(40, int) + (meaning is not None) * (np.arange(40) % 3)
    if meaning == "precision":
        peer = sm.WLS(y, design, weights)
    else:
        peer = sm.OLS(y.repeat(weights), design.repeat(weights, axis=0))
    theirs = peer.fit(cov_type=robust or "nonrobust")
    model = LinearRegression(fit_intercept=fit_intercept).fit(sparse.csr_array(X), y, weights)
    assert_same_table(model.summary(0.9, robust, meaning), theirs, 0.9)
    for kind in ("mean", "observation"):
        extra = {"weights": 1.0} if meaning == "precision" else {}
        expected = theirs.get_prediction(design[:5], **extra).conf_int(obs=kind == "observation")
        limits = model.predict_interval(X[:5], kind=kind, robust=robust, weights=meaning)
        assert limits == pytest.approx(expected)
    if meaning != "precision":
        found = model.log_likelihood_, model.aic_, model.bic_, model.deviance_, model.scale_**2
        assert found == pytest.approx(
            (theirs.llf, theirs.aic, theirs.bic, theirs.ssr, theirs.scale)
        )


@pytest.mark.parametrize("family", LINKS)
@pytest.mark.parametrize("robust", [False, "HC0"])
def test_glm_tables_agree(family, robust):
    X, y = simulate_family(family, 90, 3)
    weights, offset = 1 + np.arange(90) % 2, np.linspace(-0.3, 0.4, 90)
    design = sm.add_constant(X)
    rows = [np.repeat(each, weights, axis=0) for each in (y, design, offset)]
    peer = sm.GLM(*rows[:2], LINKS[family], offset=rows[2])
    theirs = peer.fit(tol=1e-13, cov_type=robust or "nonrobust")
    model = GLM(family).fit(X, y, weights, offset)
    assert_same_table(model.summary(robust=robust), theirs)
    names = {"log_likelihood_": "llf", "aic_": "aic", "bic_": "bic_llf", "scale_": "scale"}
    for ours, name in (
        names | {"deviance_": "deviance", "null_deviance_": "null_deviance"}
    ).items():
        assert getattr(model, ours) == pytest.approx(getattr(theirs, name), rel=1e-5)
    expected = theirs.get_prediction(design[:4], offset=offset[:4]).conf_int()
    limits = model.predict_interval(X[:4], kind="mean", offset=offset[:4], robust=robust)
    assert limits == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("robust", [False, "HC0"])
@pytest.mark.parametrize("model", [GLM("multinomial"), LogisticRegression(penalty=None)])
def test_each_class_is_compared_with_the_first(model, robust):
    X, y = simulate_family("multinomial", 150, 3)
    theirs = sm.MNLogit(y, sm.add_constant(X)).fit(disp=0, cov_type=robust or "nonrobust")
    summary = model.fit(X, y).summary(robust=robust)
    assert summary["coef"].to_numpy() == pytest.approx(theirs.params.T.ravel(), abs=1e-5)
    assert summary["std_err"].to_numpy() == pytest.approx(theirs.bse.T.ravel(), rel=1e-5)
    assert (model.aic_, model.bic_) == pytest.approx((theirs.aic, theirs.bic))


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_intervals_cover_new_observations(family):
    X, y = simulate_family(family, 4000, 2, strength=0.1)
    low, high = GLM(family).fit(X[:2000], y[:2000]).predict_interval(X[2000:], 0.9).T
    assert 0.88 < ((low <= y[2000:]) & (y[2000:] <= high)).mean() < 0.995


@pytest.mark.parametrize("unit", [1e-8, 1, 1e7])
def test_tests_do_not_depend_on_a_columns_unit(unit):
    row = LinearRegression().fit(np.arange(1, 6)[:, None] * unit, [2, 1, 4, 3, 5]).summary().iloc[1]
    assert (row["coef"] * unit, row["std_err"] * unit) == pytest.approx((0.8, 0.34641016))
    assert row["p_value"] == pytest.approx(0.104088, abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_collinear_columns_are_named_and_leave_the_others_alone(family):
    X, y = simulate_family("poisson", 60, 3)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    plain = GLM(family).fit(frame, y).summary()
    summary = GLM(family).fit(frame.assign(d=frame.a - 2 * frame.b, k=4.0), y).summary()
    expected = {"Intercept": "", "a": "b, d", "b": "a, d", "c": "", "d": "a, b", "k": "Intercept"}
    assert summary["collinear_with"].to_dict() == expected
    assert summary["std_err"].isna().tolist() == [bool(names) for names in expected.values()]
    kept = ["Intercept", "c"]
    assert summary.loc[kept, list(plain)].to_numpy() == pytest.approx(plain.loc[kept], rel=1e-4)


def test_the_ellipsoids_surface_is_where_the_joint_test_rejects():
    X, y = simulate(30, 2)
    region = LinearRegression().fit(X, y).confidence_ellipsoid(0.9)
    point = region.center + np.linalg.solve(region.root, [0.6, 0, 0.8])
    theirs = sm.OLS(y, sm.add_constant(X)).fit()
    assert theirs.f_test((np.eye(3), point)).pvalue == pytest.approx(0.1)
    X, y = simulate_family("poisson", 50, 2)
    region = GLM("poisson").fit(X, y).confidence_ellipsoid(terms=["x0", "x1"])
    covariance = sm.GLM(y, sm.add_constant(X), LINKS["poisson"]).fit().cov_params()[1:, 1:]
    expected = np.linalg.inv(covariance) / stats.chi2.ppf(0.95, 2)
    assert region.matrix == pytest.approx(expected, rel=1e-4)


def test_what_has_no_standard_errors_says_why():
    X, y = simulate(20, 2)
    with pytest.raises(InputError, match="unpenalised"):
        GLM(alpha=0.1).fit(X, y).summary()
    model = LinearRegression().fit(X, y, np.linspace(0.5, 2, 20))
    with pytest.raises(InputError, match="say what they mean"):
        model.summary()
    pd.testing.assert_frame_equal(
        model.summary(weights="sampling"), model.summary(robust=True, weights="precision")
    )
    with pytest.raises(InputError, match="no degrees of freedom"):
        LinearRegression().fit(X[:3], y[:3]).summary()
