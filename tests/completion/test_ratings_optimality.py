import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning

from ratings_reference import as_matrix, objective, optimum, simulate, spectral_norm
from tightfit import (
    InfeasibleError,
    InputError,
    MatrixCompletion,
    MatrixFactorization,
    MaxMarginFactorization,
)
from tightfit.completion import spectrum
from tightfit.completion.audit import certify

MODELS = [
    MatrixCompletion(1.0),
    MatrixCompletion(0.2, fit_effects=False),
    MatrixCompletion(0, fit_effects=False),
    MatrixCompletion(0),
    MatrixFactorization(9, 1.0),
    MatrixFactorization(9, 0.5, fit_effects=False),
    MaxMarginFactorization(0.4),
    MaxMarginFactorization(5),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


def data_for(model, *shape, **options):
    pairs, values, _ = simulate(*shape, **options)
    return pairs, np.sign(values) if is_classifier(model) else values + 3


@every_model
@pytest.mark.parametrize("shape", [(12, 9), (8, 11)])
def test_the_certificate_brackets_the_conic_optimum(model, shape):
    pairs, values = data_for(model, *shape)
    model = clone(model).fit(pairs, values)
    certificate, best = model.certificate_, optimum(model, pairs, values)
    assert certificate.status == "optimal"
    assert certificate.objective == pytest.approx(objective(model, pairs, values), rel=1e-9)
    assert certificate.bound <= best * (1 + 1e-7)
    assert best * (1 - 1e-7) <= certificate.objective <= best * (1 + 1.001e-4)


@every_model
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}], ids=repr)
def test_a_stopped_fit_has_a_valid_bound(model, limit):
    pairs, values = data_for(model, 40, 30)
    best = clone(model).fit(pairs, values).certificate_
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = clone(model).set_params(**limit).fit(pairs, values)
    assert model.certificate_.status == "stopped"
    assert model.certificate_.bound <= best.objective
    assert model.certificate_.objective == pytest.approx(objective(model, pairs, values), rel=1e-9)


@every_model
def test_a_tight_tolerance_is_reached(model):
    model = clone(model).set_params(tol=1e-8).fit(*data_for(model, 12, 9))
    assert model.certificate_.status == "optimal"
    assert model.certificate_.relative_gap <= 1e-8


@pytest.mark.parametrize("most", [5000, 100], ids=["Cholesky", "random starts"])
def test_the_residual_proves_the_bound(most, monkeypatch):
    monkeypatch.setattr(spectrum, "MOST_FOR_CHOLESKY", most)
    pairs, values, _ = simulate(260, 200, share=0.12, rank=4)
    model = MatrixCompletion(2.5, fit_effects=False).fit(pairs, values)
    residual = values - model.predict(pairs)
    dual = residual * min(1, 2.5 / spectral_norm(pairs, residual))
    assert model.certificate_.status == "optimal"
    assert model.certificate_.bound <= (dual @ values - dual @ dual / 2) * (1 + 1e-12)
    assert model.rank_ == np.linalg.matrix_rank(model.complete()) > 4


def test_a_tiny_penalty_is_proven_by_its_dual():
    pairs, values, _ = simulate(60, 50, share=0.3)
    model = MatrixCompletion(1e-4, fit_effects=False).fit(pairs, values)
    certificate, dual = model.certificate_, model.certificate_.dual
    assert certificate.status == "optimal"
    assert certificate.objective == pytest.approx(objective(model, pairs, values), rel=1e-9)
    assert spectral_norm(pairs, dual) <= 1e-4 * (1 + 1e-12)
    assert certificate.bound == pytest.approx(dual @ values - dual @ dual / 2, rel=1e-12)


def test_a_complete_matrix_has_its_singular_values_soft_thresholded():
    M = np.random.default_rng(0).standard_normal((30, 20))
    model = MatrixCompletion(5, fit_effects=False, tol=1e-9).fit(M)
    sizes = np.linalg.svd(M, compute_uv=False) - 5
    np.testing.assert_allclose(model.singular_values_, sizes[sizes > 0], atol=1e-6)


def test_the_hinge_dual_can_be_checked():
    pairs, values, _ = simulate(30, 45)
    model = MaxMarginFactorization(0.2).fit(pairs, np.sign(values))
    dual = model.certificate_.dual
    assert 0 <= dual.min() <= dual.max() <= 0.2
    assert spectral_norm(pairs, dual * np.sign(values)) <= 1 + 1e-12
    assert dual.sum() == pytest.approx(model.certificate_.bound, rel=1e-12)


@pytest.mark.parametrize(("share", "recovered"), [(0.12, False), (0.5, True)])
def test_exact_completion_matches_and_recovers_from_enough_entries(share, recovered):
    pairs, values, truth = simulate(50, 60, share, rank=3, noise=0)
    model = MatrixCompletion(0, fit_effects=False).fit(pairs, values)
    dual = model.certificate_.dual
    assert np.abs(model.predict(pairs) - values).max() <= 1e-9 * np.abs(values).max()
    assert spectral_norm(pairs, dual) <= 1 + 1e-12
    assert dual @ values == pytest.approx(model.certificate_.bound, rel=1e-12)
    assert model.certificate_.status == "optimal"
    assert np.allclose(model.complete(), truth, atol=1e-7) == recovered == (model.rank_ == 3)


@pytest.mark.parametrize("seed", range(4))
def test_exact_completion_is_proven_at_the_threshold_of_recovery(seed):
    pairs, values, _ = simulate(50, 50, share=0.32, rank=3, noise=0, seed=seed)
    assert MatrixCompletion(0, False).fit(pairs, values).certificate_.status == "optimal"


def test_exact_completion_takes_equal_repeats_and_refuses_others():
    pairs = [("a", "x"), ("a", "y"), ("b", "x"), ("a", "y")]
    model = MatrixCompletion(0).fit(pairs, [1, 2, 3, 2])
    np.testing.assert_allclose(model.predict(pairs), [1, 2, 3, 2])
    with pytest.raises(InfeasibleError, match="User 'a' rates item 'y'") as raised:
        model.fit(pairs, [1, 2, 3, 4])
    assert raised.value.proof == ("a", "y")


def test_a_rank_that_is_too_low_is_local_and_stationary():
    pairs, values, _ = simulate(40, 30, rank=6)
    model = MatrixFactorization(2, 1.0, fit_effects=False, tol=1e-10).fit(pairs, values)
    R = as_matrix(pairs, values - model.predict(pairs), 0.0)
    P, Q = model.user_factors_, model.item_factors_
    assert model.certificate_.status == "local"
    assert max(np.abs(R @ Q - P).max(), np.abs(R.T @ P - Q).max()) < 1e-2
    convex = MatrixCompletion(1.0, fit_effects=False).fit(pairs, values).certificate_
    assert 0 < model.certificate_.bound <= 2 * convex.objective < model.certificate_.objective


@pytest.mark.parametrize("digits", [0, 12])
def test_the_economies_of_a_huge_factorization_keep_it_certified(digits, monkeypatch):
    pairs, values, _ = simulate(300, 200, share=0.2, rank=6)
    values = values.round(digits)
    plain = MatrixFactorization(4, 3.0).fit(pairs, values).certificate_
    for module in ("ratings", "regressor"):
        monkeypatch.setattr(f"tightfit.completion.{module}.HUGE", 1000)
    monkeypatch.setattr("tightfit.completion.entries.CHUNK", 256)
    monkeypatch.setattr("tightfit.completion.squared_method._CLOSED_UP_TO", (1000, 1000))
    model = MatrixFactorization(4, 3.0).fit(pairs, values)
    certificate = model.certificate_
    assert certificate.status == "local"
    assert certificate.objective == pytest.approx(objective(model, pairs, values), rel=1e-12)
    assert certificate.objective == pytest.approx(plain.objective, rel=1e-2)
    assert (
        0
        < certificate.bound
        <= MatrixFactorization(200, 3.0).fit(pairs, values).certificate_.objective
    )


def test_an_unpenalised_factorization_recovers_a_matrix_of_its_rank():
    pairs, values, truth = simulate(40, 30, noise=0)
    model = MatrixFactorization(2, 0, fit_effects=False).fit(pairs, values)
    np.testing.assert_allclose(model.complete(), truth, atol=1e-7)


def test_the_effects_solve_their_ridge_problem():
    pairs, values, _ = simulate(9, 14)
    model = MatrixCompletion(1.0, shrinkage=(2, 0.5)).fit(pairs, values)
    A = np.hstack([np.eye(9)[pairs[:, 0]], np.eye(14)[pairs[:, 1]]])
    ridge = np.diag([2] * 9 + [0.5] * 14)
    expected = np.linalg.solve(A.T @ A + ridge, A.T @ (values - values.mean()))
    np.testing.assert_allclose([*model.user_effects_, *model.item_effects_], expected, atol=1e-5)


@every_model
def test_an_audit_agrees_and_notices_a_spoiled_answer(model):
    pairs, values = data_for(model, 12, 9)
    model = clone(model).fit(pairs, values)
    audit = certify(model, as_matrix(pairs, values), None, None, None, None)
    assert audit.status == "optimal"
    assert audit.objective == pytest.approx(model.certificate_.objective, rel=1e-9)
    model.user_factors_ = model.user_factors_ * 0.8
    spoiled = certify(model, pairs, values, None, None, None)
    assert spoiled.status == "suboptimal"
    assert spoiled.bound <= audit.objective < spoiled.objective


def test_an_audit_keeps_a_local_fit_local_and_takes_no_weights():
    pairs, values, _ = simulate(40, 30, rank=6)
    model = MatrixFactorization(2, 1.0).fit(pairs, values)
    assert certify(model, pairs, values, None, None, None).status == "local"
    with pytest.raises(InputError, match="sample_weight"):
        certify(model, pairs, values, np.ones(len(values)), None, None)


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(
        st.tuples(st.integers(0, 5), st.integers(0, 4), st.sampled_from([-1, 0, 1, 2, 30])),
        min_size=1,
        max_size=25,
    ),
    st.sampled_from(MODELS),
)
def test_small_awkward_ratings_are_solved(rows, model):
    pairs, values = np.array(rows)[:, :2], np.array(rows)[:, 2]
    if is_classifier(model):
        values = np.where(values > 0, 1, -1)
    elif not model.alpha:
        pairs, first = np.unique(pairs, axis=0, return_index=True)
        values = values[first]
    model = clone(model).fit(pairs, values)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(objective(model, pairs, values), abs=1e-9)


def test_unused_factors_are_not_called_local():
    M = np.arange(12.0).reshape(3, 4)
    model = MatrixFactorization(2, 0.1, fit_effects=False).fit(M)
    model.user_factors_[:] = model.item_factors_[:] = 0
    assert certify(model, M, None, None, None, None).status == "suboptimal"


@pytest.mark.parametrize("C", [0.15, 3])
def test_splitting_and_sweeping_agree_on_the_hinge(C, monkeypatch):
    pairs, values, _ = simulate(50, 35)
    dense = MaxMarginFactorization(C).fit(pairs, np.sign(values)).certificate_
    monkeypatch.setattr("tightfit.completion.dense_hinge._MOST_CELLS", 0)
    swept = MaxMarginFactorization(C).fit(pairs, np.sign(values)).certificate_
    assert dense.status == swept.status == "optimal"
    assert max(dense.bound, swept.bound) <= min(dense.objective, swept.objective)


@pytest.mark.parametrize("alpha", [0.01, "auto"])
def test_ratings_that_nothing_links_to_the_rest_are_fitted(alpha):
    M = np.full((9, 7), np.nan)
    M[:8, :6], M[8, 6] = 1000 + np.arange(48).reshape(8, 6) % 5, 1000
    model = MatrixFactorization(1, alpha, fit_effects=False).fit(M)
    assert model.predict([(8, 6)]) == pytest.approx(1000 - model.alpha_, rel=1e-2)
    model.user_factors_[8] = model.item_factors_[6] = 0
    assert certify(model, M, None, None, None, None).status == "suboptimal"
