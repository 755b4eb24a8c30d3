import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.utils import estimator_checks

from ratings_reference import as_matrix, simulate
from reference import data_file
from tightfit import (
    InputError,
    MatrixCompletion,
    MatrixFactorization,
    MaxMarginFactorization,
    certify,
)

MODELS = [MatrixCompletion(1.0), MatrixFactorization(3, 1.0), MaxMarginFactorization(0.5)]
DEFAULTS = [MatrixCompletion(), MatrixFactorization(), MaxMarginFactorization()]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
regressors = pytest.mark.parametrize("model", MODELS[:2] + DEFAULTS[:2], ids=repr)


def data_for(model, *shape, **options):
    pairs, values, _ = simulate(*shape, **options)
    return pairs, (values > 0).astype(float) if is_classifier(model) else values.round()


def scores(model, pairs):
    return getattr(model, "decision_function", model.predict)(pairs)


@every_model
@pytest.mark.parametrize("shape", [(20, 14), (14, 20)])
def test_every_form_of_input_gives_the_same_model(model, shape):
    pairs, values = data_for(model, *shape)
    assert (values == 0).any()
    model, matrix = clone(model).set_params(tol=1e-7), as_matrix(pairs, values)
    stored = sparse.coo_array((values, tuple(pairs.T)))
    expected = model.fit(pairs, values).complete()
    forms = [
        (matrix,),
        (np.asfortranarray(matrix, np.float32),),
        (np.ma.masked_invalid(matrix),),
        (pd.DataFrame(matrix).convert_dtypes(),),
        (pl.DataFrame(matrix, nan_to_null=True),),
        (stored,),
        (sparse.csc_matrix(stored),),
        (pairs[::-1].tolist(), values[::-1].tolist()),
        (pairs.astype(float), pd.Series(values)),
        (pairs.astype(np.uint64) + np.uint64(2**63), values),
        (pairs.astype(object) + 10**30, values),
        (pd.DataFrame({"u": [f"u{u:02}" for u in pairs[:, 0]], "i": pairs[:, 1] - 5}), values),
        (pl.DataFrame({"u": pairs[:, 0] * 10**15, "i": [f"{i:02}" for i in pairs[:, 1]]}), values),
    ]
    for form in forms:
        before = pickle.dumps(form)
        np.testing.assert_allclose(model.fit(*form).complete(), expected, atol=1e-3)
        assert pickle.dumps(form) == before
        if len(form) == 2:
            assert model.knows(form[0]).all()


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
@pytest.mark.parametrize("unit", [1e-30, 1e-6, 1e9, 1e60])
def test_the_unit_and_the_origin_of_the_ratings_do_not_matter(model, unit):
    pairs, values = data_for(model)
    model = clone(model).set_params(tol=1e-7)
    expected = model.fit(pairs, values).complete()
    model.set_params(alpha=unit).fit(pairs, (values + 1e6) * unit)
    np.testing.assert_allclose(model.complete() / unit - 1e6, expected, atol=5e-3)


def test_repeated_pairs_are_repeated_observations():
    pairs, values, _ = simulate()
    once = MatrixCompletion(1.0, fit_effects=False, tol=1e-8).fit(pairs, values)
    twice = clone(once).set_params(alpha=2.0).fit([*pairs, *pairs], [*values + 1, *values - 1])
    np.testing.assert_allclose(twice.complete(), once.complete(), atol=1e-3)


@pytest.mark.parametrize("model", [MatrixFactorization(8, 3.0), MatrixCompletion()], ids=repr)
def test_a_seed_gives_the_same_bits_on_any_number_of_threads(model, monkeypatch):
    from tightfit.core import threads

    monkeypatch.setattr(threads, "_shared", threads._Shared())
    threads._shared.cores = 3
    pairs, values, _ = simulate(900, 500, share=0.12, rank=3, noise=2)
    one, many = (clone(model).set_params(n_jobs=n).fit(pairs, values) for n in (1, 3))
    np.testing.assert_array_equal(one.user_factors_, many.user_factors_)


@regressors
def test_unknown_ids_and_ids_of_another_type_are_flagged(model):
    model = clone(model).fit([(1, 10), (1, 11), (2, 10), (2, 11)], [5, 4, 2, 1])
    asked = [("1", "10"), (3, 12), (None, np.nan), (1, 12), (1.0, 10)]
    assert model.knows(asked).tolist() == [False, False, False, False, True]
    assert model.predict(asked)[:3].tolist() == [3, 3, 3]
    assert model.predict(asked)[3] == pytest.approx(3 + model.user_effects_[0])
    assert model.user_effects_[0] > 0
    assert model.predict([]).shape == (0,)


@regressors
def test_empty_rows_and_columns_fall_back_on_the_effects(model):
    model = clone(model).fit([[5, 4, np.nan], [2, 1, np.nan], [np.nan] * 3])
    whole = model.complete()
    assert whole[2, 2] == 3
    assert whole[0, 2] > 3 > whole[1, 2]
    assert whole[2, 0] > 3 > whole[2, 1]
    assert model.knows([(0, 0), (2, 0), (0, 2)]).tolist() == [True, False, False]


def test_max_margin_gives_unknown_ids_no_score_and_the_commoner_class():
    model = MaxMarginFactorization(1).fit([(1, 1), (1, 2), (2, 1)], ["no", "no", "yes"])
    assert model.decision_function([("1", 1)]) == 0
    assert model.predict([("1", 1), (2, 1), (1, 2)]).tolist() == ["no", "yes", "no"]


def test_neighbouring_huge_ids_stay_apart():
    pairs = [(2**62, 1), (2**62 + 1, 1)]
    model = MatrixCompletion(0).fit(pairs, [1, 5])
    np.testing.assert_allclose(model.predict(pairs), [1, 5])
    assert model.knows(np.array([[2.0**62, 1], [0.5, 1]])).tolist() == [True, False]


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize("matrix", [[[1]], [[1, 1, 1]], [[1], [-1]], np.ones((5, 4))], ids=str)
def test_degenerate_matrices_are_ordinary(model, matrix):
    model = clone(model).fit(matrix)
    assert model.certificate_.status == "optimal"
    assert np.isfinite(model.complete()).all()


@every_model
def test_recommendations_are_the_best_unrated_items(model):
    pairs, values = data_for(model, 14, 20)
    model = clone(model).fit([(f"u{u}", f"i{i}") for u, i in pairs], values)
    unrated = [f"i{i}" for i in range(20) if i not in pairs[pairs[:, 0] == 3, 1]]
    expected = pd.Series(scores(model, [("u3", item) for item in unrated]), unrated).nlargest(4)
    top = model.recommend("u3", 4)
    assert list(top.columns) == ["item", "score"]
    assert top["item"].tolist() == expected.index.tolist()
    np.testing.assert_allclose(top["score"], expected)
    assert sorted(model.recommend("u3", 99)["item"]) == sorted(unrated)
    assert model.recommend_all(4).query("user == 'u3'")["item"].tolist() == top["item"].tolist()
    best_effects = model.items_[np.argsort(-model.item_effects_, kind="stable")[:3]]
    assert model.recommend("nobody", 3)["item"].tolist() == best_effects.tolist()


@every_model
def test_a_new_user_with_an_old_users_ratings_gets_the_same_scores(model):
    pairs, values = data_for(model)
    model = clone(model).set_params(tol=1e-8).fit(pairs, values)
    before, own = model.complete(), pairs[:, 0] == 5
    model.add_user("twin", {**dict(zip(pairs[own, 1], values[own], strict=True)), "novel": 1})
    np.testing.assert_allclose(model.complete(), np.vstack([before, before[5]]), atol=2e-3)
    assert model.recommend("twin")["item"].tolist() == model.recommend(5)["item"].tolist()
    assert model.knows([("twin", 0), (5, 0)]).all()
    with pytest.raises(InputError, match="already has ratings"):
        model.add_user(5, {0: 1})
    with pytest.raises(InputError, match="knows none"):
        model.add_user("other", {"novel": 1})


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
def test_the_automatic_penalty_is_about_as_good_as_the_best(model):
    pairs, values, truth = simulate(200, 120, share=0.25, rank=3, noise=1)
    name = "C" if is_classifier(model) else "alpha"

    def error(penalty):
        fitted = clone(model).set_params(**{name: penalty})
        if is_classifier(model):
            return np.mean(fitted.fit(pairs, np.sign(values)).complete() * truth <= 0)
        return np.sqrt(np.mean((fitted.fit(pairs, values).complete() - truth) ** 2))

    grid = [0.05, 0.1, 0.2, 1] if is_classifier(model) else [2, 5, 8, 12, 20]
    assert error("auto") <= 1.06 * min(map(error, grid))


def test_the_defaults_beat_the_effects_on_lecture_evaluations():
    frame = pd.read_csv(data_file("ratings/insteval.csv.gz"))
    train, test = train_test_split(frame, test_size=0.2, random_state=0)
    fitted = [MatrixCompletion(a).fit(train[["s", "d"]], train["y"]) for a in ("auto", 1e9)]
    auto, effects = (each.score(test[["s", "d"]], test["y"]) for each in fitted)
    assert auto > effects > 0.15


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (([(1, 1), (1, 2)], [1, "good"]), "row 1 is not a finite number: 'good'"),
        (([(1, 1), (1, 2)], [np.nan, 1]), "row 0 is not a finite number: NaN"),
        (([(1, 1), (1, 2)], [1, None]), "row 1 is not a finite number"),
        (([(1, 1), (1, 2)], [1, 1e200]), "too large"),
        (([(1, 1), (None, 2)], [1, 2]), "user is missing at row 1"),
        (([(1, 1), (1, [2])], [1, 2]), "Each item must be"),
        (([(1, 1), (1, 2)], [1]), "2 pairs but 1 ratings"),
        (([(1, 1, 5)], [1]), "Row 0 of pairs"),
        ((np.ones((2, 3)), [1, 2]), "two columns"),
        (([[1, np.inf], [2, 3]],), "row 0, column 1 is not a finite number: infinity"),
        (([[1, np.nan], ["x", 3]],), "row 1, column 0 is not a finite number: 'x'"),
        (([[1j]],), "real numbers"),
        (([[np.nan]],), "known ratings"),
        (([1, 2],), "matrix of users by items"),
        ((pd.DataFrame({"userId": [1], "movieId": [2], "rating": [3]}),), "list of ratings"),
    ],
)
def test_bad_ratings_are_named(data, message):
    with pytest.raises(InputError, match=message):
        MatrixCompletion().fit(*data)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MatrixCompletion(-1), "alpha"),
        (MatrixCompletion("cv"), "'auto' or a number"),
        (MatrixCompletion(fit_effects="no"), "fit_effects"),
        (MatrixCompletion(shrinkage=(1, 2, 3)), "shrinkage"),
        (MatrixCompletion(random_state="x"), "random_state"),
        (MatrixFactorization(0), "rank"),
        (MatrixFactorization(10**9), "at most"),
        (MaxMarginFactorization(0), "C must"),
        (MaxMarginFactorization(), "3 values"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit([[1, 2], [3, 1]])


def test_a_huge_sparse_matrix_is_never_made_dense():
    matrix = sparse.coo_array(([1.0, 2.0], ([0, 99_999], [5, 99_999])))
    model = MatrixCompletion(0.1).fit(matrix)
    assert model.predict([(0, 5)]) < model.predict([(99_999, 99_999)])
    with pytest.raises(InputError, match="Use predict"):
        model.complete()


@every_model
def test_a_grid_search_and_a_pickle_work(model):
    pairs, values = data_for(model)
    name, grid = ("C", [1e-3, 0.5]) if is_classifier(model) else ("alpha", [1e3, 0.5])
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(model, {name: grid}, cv=folds).fit(pairs, values)
    assert search.best_params_ == {name: 0.5}
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(copy.predict(pairs), search.predict(pairs))
    assert len(copy.plot().patches) == copy.rank_


@pytest.mark.parametrize("model", DEFAULTS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learn_checks_that_need_no_features_pass(model, check):
    """The other checks fit tables of features, and the estimators' tags tell them not to."""
    getattr(estimator_checks, check)(type(model).__name__, model)


@every_model
def test_a_frame_of_pairs_is_matched_by_its_names(model):
    pairs, values = data_for(model, 20, 14)
    frame = pd.DataFrame(pairs, columns=["who", "what"])
    model, turned = clone(model).fit(frame, values), frame[["what", "who"]]
    for each in turned, pl.DataFrame(turned.to_dict("list")):
        assert np.array_equal(scores(model, each), scores(model, pairs))
    assert certify(model, turned, values).objective == pytest.approx(model.certificate_.objective)


@every_model
def test_the_labels_of_a_pivoted_frame_are_not_silently_taken_for_positions(model):
    pairs, values = data_for(model, 20, 14)
    M = pd.DataFrame(as_matrix(pairs, values)).rename(index=lambda row: row + 1)
    model = clone(model).fit(M)
    assert model.complete().shape == M.shape
    for ask in lambda: model.recommend(1), model.recommend_all, lambda: model.predict([(1, 0)]):
        with pytest.warns(UserWarning, match="row and column numbers"):
            ask()
    known = M.stack().dropna()
    assert model.fit(known.index.to_frame(), known).knows([(20, 0), (0, 0)]).tolist() == [1, 0]


@pytest.mark.parametrize("names", [["movieId", "userId", "rating"], ["Customer ID", "film", "r"]])
def test_a_list_of_ratings_is_not_taken_for_a_matrix(names):
    with pytest.raises(InputError, match="looks like a list of ratings"):
        MatrixCompletion().fit(pd.DataFrame([[1, 1, 5], [1, 2, 3]], columns=names))
