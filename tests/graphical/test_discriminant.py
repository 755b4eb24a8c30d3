import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special, stats
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold

import graphical_reference as ref
from tightfit import InputError, SparseDiscriminant


def classes(rows, columns, count=2, shift=1.5):
    X, y = ref.standardized(ref.chain(rows, columns, correlation=0.8)), np.arange(rows) % count
    X[np.arange(rows), 3 * y] += shift
    return X, y


@pytest.mark.parametrize("count", [2, 3])
def test_without_a_penalty_it_is_ordinary_discriminant_analysis(count):
    X, y = load_wine(return_X_y=True)
    X, y = X[y < count], np.array(["b", "a", "c"])[y[y < count]]
    ours, theirs = SparseDiscriminant(0).fit(X, y), LinearDiscriminantAnalysis("lsqr").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_wide_data_get_a_certified_precision_and_its_posterior():
    X, y = classes(30, 70, count=3)
    model = SparseDiscriminant(0.2, priors=[1, 2, 5]).fit(X, y)
    means = np.array([X[y == k].mean(axis=0) for k in range(3)])
    cost = ref.costs(ref.covariance(X), 0.2, standardize=True)
    ref.assert_certified(ref.covariance(X - means[y]), cost, model.precision_, model.certificate_)
    spread = np.linalg.inv(model.precision_)
    logs = np.array([stats.multivariate_normal(mean, spread).logpdf(X) for mean in means]).T
    expected = special.log_softmax(logs + np.log([1, 2, 5]), axis=1)
    np.testing.assert_allclose(model.predict_log_proba(X), expected, atol=1e-8)


def test_the_graph_beats_independence_on_unseen_rows():
    X, y = classes(1080, 100, shift=2)
    graph, none = (SparseDiscriminant(alpha).fit(X[:80], y[:80]) for alpha in (0.2, 5))
    assert graph.score(X[80:], y[80:]) > none.score(X[80:], y[80:]) > 0.5


def test_units_offsets_storage_weights_and_a_constant_column_change_nothing():
    X, y = classes(40, 8)
    weights, units = np.arange(40) % 3, np.logspace(-6, 6, 8)
    rows = np.arange(40).repeat(weights)
    expected = SparseDiscriminant().fit(X[rows], y[rows]).predict_proba(X)
    for other in (X + 1e6) * units, sparse.csr_array(X), np.column_stack([X, np.full(40, 0.1)]):
        model = SparseDiscriminant().fit(other, y, weights)
        np.testing.assert_allclose(model.predict_proba(other), expected, atol=1e-5)
    assert model.coef_[0, -1] == 0


def test_the_chosen_alpha_has_the_least_brier_score_of_separate_fits():
    X, y = classes(60, 10)
    model, trained = SparseDiscriminant("cv", cv=3, tol=1e-10), []
    results = model.fit(X, y, refill=lambda train: trained.append(len(train)) or X).cv_results_
    assert trained == [40, 40, 40]
    assert model.alpha_ == results["alphas"][results["brier_score"].argmin()]
    single = SparseDiscriminant(model.alpha_, tol=1e-10)
    errors = [
        2 * (single.fit(X[train], y[train]).predict_proba(X[test])[:, 1] - y[test]) ** 2
        for train, test in StratifiedKFold(3).split(X, y)
    ]
    assert results["brier_score"].min() == pytest.approx(np.mean(errors), abs=1e-5)


def test_a_fold_may_lack_a_class():
    X, y = classes(21, 5)
    y[-1] = 2
    folds = [(np.arange(10), np.arange(10, 21)), (np.arange(10, 21), np.arange(10))]
    assert np.isfinite(
        SparseDiscriminant("cv", cv=folds).fit(X, y).cv_results_["brier_score"]
    ).all()


def test_a_column_that_only_repeats_the_class_is_named():
    X, y = classes(20, 4)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(leak=y * 0.3)
    with pytest.warns(UserWarning, match="'leak'"):
        assert SparseDiscriminant().fit(frame, y).score(frame, y) == 1


@pytest.mark.parametrize("options", [{"priors": [1]}, {"priors": [1, -1]}, {"alpha": "best"}])
def test_a_bad_parameter_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        SparseDiscriminant(**options).fit(*classes(20, 4))


def test_labelled_priors_are_matched_to_the_classes():
    X, y = load_wine(return_X_y=True, as_frame=True)
    for labels in y, y.map({0: "c", 1: "a", 2: "b"}):
        shares = labels.value_counts(normalize=True)
        model = SparseDiscriminant(0.1, priors=shares).fit(X, labels)
        np.testing.assert_allclose(model.priors_, shares[model.classes_])
