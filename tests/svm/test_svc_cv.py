import numpy as np
import pytest
from sklearn import metrics, svm
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
)

from svm.machine_oracles import check_kernel, classes, kernel_matrix
from tightfit import SVC, SVCCV, ConvergenceWarning, GridEdgeWarning, InputError

GRID = {"C": [0.5, 8], "gamma": [0.05, 0.4]}


@pytest.mark.parametrize(
    ("count", "columns", "scoring", "cv"),
    [
        (2, 4, "f1", 3),
        (2, 4, "roc_auc", ShuffleSplit(2, test_size=0.3, train_size=0.5, random_state=0)),
        (3, 4, "accuracy", 3),
        (3, 70, "f1_macro", KFold(3)),
    ],
)
def test_the_scores_are_those_of_a_grid_search(count, columns, scoring, cv):
    X, y = classes(240, columns, count=count)
    X /= np.sqrt(columns / 4)
    theirs = GridSearchCV(svm.SVC(tol=1e-8), GRID, scoring=scoring, cv=cv).fit(X, y)
    ours = SVCCV(GRID["C"], GRID["gamma"], cv, scoring, tol=1e-9).fit(X, y)
    for name in "mean_test_score", "std_test_score":
        np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], atol=1e-9)
    assert theirs.best_params_ == {"C": ours.C_, "gamma": ours.gamma_}
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(4)])
def test_precision_and_recall_are_those_of_refitting(cv, kernel, count):
    X, y = classes(45, 3, count=count)
    model = SVCCV([2], [0.5], cv, kernel=kernel).fit(X, y)
    said = cross_val_predict(svm.SVC(C=2, gamma=0.5, kernel=kernel, tol=1e-8), X, y, cv=cv)
    average = "binary" if count == 2 else "macro"
    expected = metrics.precision_recall_fscore_support(y, said, average=average)[:3]
    found = [model.cv_results_[name][0] for name in ("precision", "recall", "f1")]
    np.testing.assert_allclose(found, expected)
    np.testing.assert_array_equal(model.confusion_matrix_, metrics.confusion_matrix(y, said))


def test_groups_stay_together_and_a_precomputed_kernel_is_split():
    X, y = classes(90, 3)
    groups, K = np.arange(90) // 6, kernel_matrix("rbf", X, X)
    model = SVCCV([1], cv=3, kernel="precomputed").fit(K, y, groups=groups)
    said = cross_val_predict(svm.SVC(gamma=1, tol=1e-8), X, y, groups=groups, cv=GroupKFold(3))
    assert model.cv_results_["accuracy"][0] == pytest.approx(np.mean(said == y))
    assert model.gamma_ is None


def test_a_counted_grid_grows_and_a_given_one_warns():
    X = np.random.default_rng(0).uniform(0, 1, (300, 1))
    y = (np.sin(25 * X[:, 0]) > 0) ^ (np.arange(300) % 10 == 0)
    grown = SVCCV(Cs=[1], gammas=3).fit(X, y)
    assert grown.best_score_ > 0.8
    assert grown.gamma_ > SVC().fit(X, y).kernel_.gamma
    with pytest.warns(GridEdgeWarning, match="gamma"):
        SVCCV([10], [0.1, 1, 100]).fit(X, y)


@pytest.mark.parametrize("cv", ["loo", KFold(3)])
def test_a_fold_may_lack_a_class(cv):
    X, y = np.arange(9.0)[:, None], [0, 0, 0, 0, 1, 1, 1, 1, 2]
    assert SVCCV([1], [1], cv).fit(X, y).confusion_matrix_[2, 2] == 0


def test_folds_that_stop_early_warn():
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        SVCCV([1, 100], [1], time_limit=0).fit(*classes(1500, 3))


@pytest.mark.parametrize(
    "option",
    [{"Cs": []}, {"Cs": [0]}, {"gammas": 0}, {"cv": 1}, {"cv": "x"}, {"scoring": "neg_log_loss"}],
)
def test_a_bad_search_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        SVCCV(**option).fit(*classes(30, 2))


@pytest.mark.parametrize(
    ("rows", "gamma", "C"), [(500, 1.0, 1e3), (400, 1e-5, 1e7), (1600, 0.5, 10)]
)
def test_folds_that_step_in_float32_are_solved_in_float64(rows, gamma, C):
    X, y = classes(rows, 6)
    train, test = np.arange(50, rows), np.arange(50)
    seen = []

    def scorer(model, votes, truth):
        seen.append(model.decision_function(votes))
        return 0.0

    SVCCV([C], [gamma], [(train, test)], scorer, tol=1e-7).fit(X, y)
    alone = SVC(C=C, gamma=gamma, tol=1e-7).fit(X[train], y[train])
    check_kernel(alone, kernel_matrix("rbf", X[train], X[train], gamma), y[train], C, rounding=1e-6)
    np.testing.assert_allclose(seen[0], alone.decision_function(X[test]), atol=2e-3)
