import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import NotFittedError

from reference import Reference, simulate
from tightfit import ElasticNet, ElasticNetCV, InputError, Lasso, LassoCV, certify, fit_path

X, y = simulate(70, 20, correlation=0.95)
WEIGHTS = np.linspace(0, 2, 70)


@pytest.mark.parametrize(
    "model",
    [
        Lasso(0.1),
        Lasso(0),
        ElasticNet(0.1, standardize=True, bounds=(-0.2, 0.5), penalty_factor=np.arange(20)),
        ElasticNet(0.1, fit_intercept=False),
        LassoCV(rule="1se"),
        ElasticNetCV(l1_ratio=[0.2, 0.9]),
    ],
    ids=str,
)
def test_an_audit_confirms_our_own_fit(model):
    audit = certify(model.fit(X, y, WEIGHTS), sparse.csr_array(X), y, WEIGHTS)
    assert audit.status == "optimal"
    assert audit.objective == pytest.approx(model.certificate_.objective, rel=1e-10)


@pytest.mark.parametrize("tol", [0.9, 1e-12])
@pytest.mark.parametrize(
    "options", [{"l1_ratio": 1.0}, {"l1_ratio": 0.5, "positive": True}], ids=str
)
def test_an_audit_measures_scikit_learns_true_excess(tol, options):
    model = linear_model.ElasticNet(0.01, tol=tol, max_iter=10**6, **options).fit(X, y, WEIGHTS)
    before, audit = model.coef_.copy(), certify(model, X, y, WEIGHTS)
    reference = Reference(X, y, WEIGHTS, **options)
    reference.check(0.01, model.coef_, model.intercept_, audit)
    assert audit.status == ("suboptimal" if tol == 0.9 else "optimal")
    assert audit.bound == pytest.approx(reference.optimum(0.01), rel=1e-7)
    np.testing.assert_array_equal(model.coef_, before)


@pytest.mark.parametrize("name", ["Lasso", "LassoCV", "ElasticNetCV"])
def test_scikit_learns_other_lassos_are_audited(name):
    model = getattr(linear_model, name)(tol=1e-10, max_iter=10**6).fit(X, y)
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize("attribute", ["coef_", "intercept_"])
def test_a_spoiled_answer_loses_its_status(attribute):
    model = Lasso(0.1).fit(X, y)
    setattr(model, attribute, getattr(model, attribute) + 0.05)
    audit = certify(model, X, y)
    assert audit.status == "suboptimal"
    Reference(X, y).check(0.1, model.coef_, model.intercept_, audit)


def test_a_broken_constraint_has_an_infinite_objective():
    model = Lasso(0.01).fit(X, y).set_params(positive=True)
    audit = certify(model, X, y)
    assert (audit.status, audit.objective) == ("suboptimal", np.inf)
    assert audit.to_dict()["gap"] is None


def test_a_path_is_audited_step_by_step():
    Y = np.c_[y, -y]
    path = fit_path(X, Y, l1_ratio=0.5, alphas=20, offset=WEIGHTS)
    path.coefs[7, 1, 0] += 1
    statuses = [each.status for each in certify(path, X, Y, offset=WEIGHTS)]
    assert statuses == ["optimal"] * 7 + ["suboptimal"] + ["optimal"] * 12


def test_what_cannot_be_audited_is_refused():
    with pytest.raises(InputError, match="MultiTaskLasso"):
        certify(linear_model.MultiTaskLasso().fit(X, np.c_[y, y]), X, np.c_[y, y])
    with pytest.raises(NotFittedError):
        certify(Lasso(), X, y)
    frame = pd.DataFrame(X).add_prefix("x")
    with pytest.raises(InputError, match="another order"):
        certify(Lasso().fit(frame, y), frame.iloc[:, ::-1], y)
