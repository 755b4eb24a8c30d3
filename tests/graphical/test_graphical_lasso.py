import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import covariance as foreign
from sklearn.datasets import load_breast_cancer
from sklearn.utils import estimator_checks

import graphical_reference as ref
from graphical_reference import assert_fit_is_certified, chain
from tightfit import (
    ConvergenceWarning,
    GraphicalLasso,
    GraphicalLassoCV,
    InputError,
    SparseDiscriminant,
    UnboundedError,
)
from tightfit.graphical import audit


def blocks():
    """Two large components, many small ones and lone variables, shuffled."""
    rng = np.random.default_rng(0)
    parts = [chain(400, size, seed) for seed, size in enumerate([150, 130, *[4] * 10, *[1] * 20])]
    return ref.standardized(rng.permutation(np.hstack(parts), axis=1))


def one_factor():
    rng = np.random.default_rng(0)
    return rng.standard_normal((200, 1)) + 0.1 * rng.standard_normal((200, 90))


INPUTS = {
    "one column": (lambda: chain(9, 1), 0.1),
    "two rows": (lambda: chain(2, 30), 0.01),
    "wide, small alpha": (lambda: chain(10, 60), 1e-5),
    "raw units": (lambda: load_breast_cancer().data, 0.01),
    "repeated columns": (lambda: np.tile(chain(40, 6), 3), 1e-3),
    "nearly equal neighbours": (lambda: chain(100, 80, correlation=0.999), 0.05),
    "one factor": (one_factor, 0.05),
    "components": (blocks, 0.3),
    "long chain": (lambda: chain(300, 400), 0.25),
    "no penalty": (lambda: chain(50, 12), 0),
}


@pytest.mark.parametrize("shaping", [{}, {"standardize": True, "penalize_diagonal": True}])
@pytest.mark.parametrize("name", INPUTS)
def test_the_certificate_can_be_recomputed(name, shaping):
    load, alpha = INPUTS[name]
    assert_fit_is_certified(GraphicalLasso(alpha, **shaping).fit(X := load()), X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 2}, {"time_limit": 0}])
@pytest.mark.parametrize("name", INPUTS)
def test_an_early_end_leaves_a_definite_matrix_and_a_valid_bound(name, limit):
    load, alpha = INPUTS[name]
    assert_fit_is_certified(GraphicalLasso(alpha, **limit).fit(X := load()), X, tol=None)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.integers(2, 20), st.integers(1, 25), st.floats(-4, 0.3), st.integers(0, 999), st.booleans()
)
def test_small_awkward_tables_converge(rows, columns, exponent, seed, diagonal):
    rng = np.random.default_rng(seed)
    X = chain(rows, columns, seed, rng.choice([0, 0.9, 0.9999]))
    X = X[:, rng.integers(columns, size=columns)] * 10 ** rng.uniform(-30, 30, columns)
    model = GraphicalLasso(10**exponent, standardize=True, penalize_diagonal=diagonal)
    assert_fit_is_certified(model.fit(X), X)


def test_strong_correlations_do_not_break_the_solver():
    model = GraphicalLasso(0.01).fit(ref.breast_cancer())
    assert model.certificate_.objective == pytest.approx(-22.368536, abs=30e-6)
    assert np.linalg.eigvalsh(model.precision_)[0] == pytest.approx(0.0754, abs=1e-4)


@pytest.mark.parametrize("sweeps", [1, 2])
def test_no_iterates_bound_is_above_the_optimum(sweeps):
    with pytest.warns(ConvergenceWarning, match=f"max_iter={sweeps}"):
        certificate = GraphicalLasso(0.1, max_iter=sweeps, tol=1e-12).fit(ref.wine()).certificate_
    assert (certificate.status, certificate.iterations) == ("stopped", sweeps)
    assert certificate.bound <= 8.645434 <= certificate.objective + 1e-6


@pytest.mark.parametrize("diagonal", [False, True])
def test_unconnected_variables_have_a_closed_form(diagonal):
    variances = np.array([1, 4, 0.25])
    model = GraphicalLasso(0.1, covariance="precomputed", penalize_diagonal=diagonal)
    expected = np.diag(1 / (variances + 0.1 * diagonal))
    np.testing.assert_allclose(model.fit(np.diag(variances)).precision_, expected, rtol=1e-14)
    assert list(model.edges()) == ["source", "target", "partial_correlation"]
    assert model.edges().empty


def test_it_is_scikit_learns_model_with_the_same_zeros():
    X = ref.wine()
    theirs = foreign.GraphicalLasso(0.1, tol=1e-9, enet_tol=1e-12, max_iter=1000).fit(X)
    ours = GraphicalLasso(0.1, mode="lars", enet_tol=1).fit(X)
    assert ((ours.precision_ == 0) == (theirs.precision_ == 0)).all()
    np.testing.assert_allclose(ours.precision_, theirs.precision_, atol=1e-4)
    np.testing.assert_allclose(ours.covariance_, theirs.covariance_, atol=1e-4)
    np.testing.assert_allclose(ours.mahalanobis(X), theirs.mahalanobis(X), rtol=1e-4)


def test_the_score_is_the_mean_log_density():
    X, new = chain(40, 5) + 1e6, chain(7, 5, seed=1) + 1e6
    model = GraphicalLasso(0.1).fit(X)
    density = stats.multivariate_normal(X.mean(axis=0), np.linalg.inv(model.precision_))
    assert model.score(new) == pytest.approx(density.logpdf(new).mean(), rel=1e-8)


@pytest.mark.parametrize("elsewhere", [0.2, np.inf])
def test_a_matrix_of_penalties_frees_and_forbids_edges_on_singular_data(elsewhere):
    X, apart = chain(8, 20), np.abs(np.subtract.outer(range(20), range(20)))
    model = GraphicalLasso(np.where(apart <= 2, 0, elsewhere)).fit(X)
    assert_fit_is_certified(model, X)
    assert model.precision_[apart <= 2].all()
    assert np.isfinite(elsewhere) or not model.precision_[apart > 2].any()


def test_edges_are_named_partial_correlations_from_the_strongest():
    frame = pd.DataFrame(chain(60, 3), columns=["a", "b", "c"])
    edges = GraphicalLasso(0).fit(frame).edges()
    assert len(edges) == 3
    assert edges["partial_correlation"].abs().is_monotonic_decreasing
    for source, target, value in edges.itertuples(index=False):
        other = frame.drop(columns=[source, target]).squeeze()
        rests = [frame[n] - np.polyfit(other, frame[n], 1)[0] * other for n in (source, target)]
        assert value == pytest.approx(np.corrcoef(rests)[0, 1])


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        np.float32,
        np.int64,
        read_only,
        sparse.csr_array,
        sparse.coo_matrix,
        pd.DataFrame,
        pl.DataFrame,
        lambda X: X[::-1],
        lambda X: X + 1e12,
    ],
)
def test_storage_order_and_offset_change_nothing(form):
    X = np.round(4 * chain(50, 8)).clip(0)
    model, expected = GraphicalLasso(0.5).fit(form(X)), GraphicalLasso(0.5).fit(X)
    np.testing.assert_allclose(model.precision_, expected.precision_, atol=1e-6)


def test_weights_are_repeated_rows_and_a_covariance_is_its_rows():
    X, weights = chain(30, 6), np.arange(30) % 4
    repeated = X.repeat(weights, axis=0)
    given = GraphicalLasso(0.1, covariance="precomputed").fit(ref.covariance(repeated))
    weighted = GraphicalLasso(0.1).fit(X, sample_weight=weights)
    np.testing.assert_allclose(weighted.precision_, given.precision_, atol=1e-6)
    np.testing.assert_allclose(weighted.location_, repeated.mean(axis=0))
    about_zero = GraphicalLasso(0, assume_centered=True).fit(X)
    np.testing.assert_allclose(about_zero.covariance_, X.T @ X / 30)


def test_units_only_rescale_the_answer():
    X, units = ref.wine(), np.logspace(-9, 9, 13)
    P = GraphicalLasso(0.1).fit(X).precision_
    mixed = GraphicalLasso(0.1, standardize=True).fit(X * units).precision_
    np.testing.assert_allclose(mixed * np.outer(units, units), P, atol=1e-6)
    np.testing.assert_allclose(GraphicalLasso(1e-17).fit(X * 1e-8).precision_ / 1e16, P, atol=1e-6)


def test_threads_and_a_progress_bar_change_nothing(two_threads, capsys):
    S = ref.covariance(blocks())
    one = GraphicalLasso(0.3, covariance="precomputed", n_jobs=1).fit(S)
    two = GraphicalLasso(0.3, covariance="precomputed", verbose=True).fit(S)
    assert (one.precision_ == two.precision_).all()
    assert "100%" in capsys.readouterr().err


def test_memory_is_a_few_square_arrays():
    X = chain(100, 1200)
    GraphicalLasso(0.5, standardize=True).fit(X[:, :300])
    tracemalloc.start()
    GraphicalLasso(0.4, standardize=True).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * 8 * 1200**2


@pytest.mark.parametrize("model", [GraphicalLasso(standardize=True), GraphicalLassoCV()])
def test_a_constant_column_is_named(model):
    frame = pd.DataFrame(chain(20, 2), columns=["a", "b"]).assign(dose=0.1)
    with pytest.raises(UnboundedError, match=r"constant.*'dose'"):
        model.fit(frame)
    assert not hasattr(model, "precision_")
    assert GraphicalLasso(0.5, penalize_diagonal=True).fit(frame).precision_[2, 2] == pytest.approx(
        2
    )


def test_alpha_0_on_singular_data_names_the_dependent_columns_and_proves_it():
    frame = pd.DataFrame(chain(20, 3), columns=["a", "b", "c"]).eval("total = a + b")
    with pytest.raises(UnboundedError, match=r"singular.*'total'.*alpha 0") as caught:
        GraphicalLasso(0).fit(frame)
    assert "'c'" not in str(caught.value)
    assert (frame @ caught.value.proof["combination"]).std() < 1e-9
    with pytest.raises(UnboundedError, match="singular"):
        GraphicalLasso(0).fit(chain(5, 9))


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("alpha", [0, 0.01, 2])
def test_an_indefinite_covariance_is_refused_at_any_alpha(size, alpha, two_threads):
    S = np.eye(size)
    S[:3, :3] = [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]
    with pytest.raises(InputError, match=r"indefinite.*column 0, column 1, column 2 has"):
        GraphicalLasso(alpha, covariance="precomputed").fit(S)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"covariance": "precomputed"}, [[1, 0.5], [0.4, 1]], "not symmetric.*0.5.*0.4"),
        ({"covariance": "precomputed"}, [[1, 0], [0, -1]], "column 1 is -1"),
        ({"covariance": "precomputed"}, [[1, np.nan], [np.nan, 1]], "NaN at row 0, column 1"),
        ({"covariance": "precomputed"}, np.ones((2, 3)), "square"),
        ({"covariance": np.eye(2)}, np.eye(2), "Pass the matrix itself"),
        ({"alpha": -1}, np.eye(2), "alpha must be"),
        ({"alpha": np.ones((3, 3))}, np.eye(2), "2 x 2"),
        ({"alpha": [[0, 1], [2, 0]]}, np.eye(2), "symmetric"),
        ({"standardize": "no"}, np.eye(2), "True or False"),
        ({}, [[1, 2], [np.inf, 3]], "infinity at row 1, column 0"),
        ({}, [[1, 2]], "at least 2 rows"),
        ({}, np.ones((2, 30_001)), "limit is 30,000"),
    ],
)
def test_bad_input_names_its_cause(options, X, message):
    with pytest.raises(InputError, match=message):
        GraphicalLasso(**options).fit(X)


def certify(model, X, y=None):
    assert type(model) in audit.MODELS
    return audit.certify(model, X, y, None, None, None)


def test_an_audit_finds_scikit_learns_true_excess():
    X = ref.wine()
    with pytest.warns(ConvergenceWarning):
        loose = foreign.GraphicalLasso(0.1, max_iter=1).fit(X)
    certificate, S = certify(loose, X), ref.covariance(X)
    assert certificate.status == "suboptimal"
    assert certificate.bound == pytest.approx(8.645434, abs=1e-6)
    assert certificate.objective == pytest.approx(
        ref.objective(S, loose.precision_, ref.costs(S, 0.1))
    )
    tight = foreign.GraphicalLasso(0.1, covariance="precomputed", tol=1e-8, enet_tol=1e-10).fit(S)
    assert certify(tight, S).status == "optimal"


@pytest.mark.parametrize(
    "model",
    [
        GraphicalLasso(0.1, standardize=True, penalize_diagonal=True),
        GraphicalLassoCV(),
        SparseDiscriminant(),
    ],
)
def test_a_spoiled_answer_loses_its_status(model):
    X, y = pd.DataFrame(chain(40, 4), columns=list("abcd")), np.arange(40) % 2
    assert certify(model.fit(X, y), X, y).status == "optimal"
    with pytest.raises(InputError, match="'d', but the model has 'a'"):
        certify(model, X[list("dbca")], y)
    model.precision_ *= 1.05
    assert certify(model, X, y).status == "suboptimal"
    model.precision_ *= -1
    assert certify(model, X, y).objective == np.inf


ESTIMATORS = [GraphicalLasso(), GraphicalLassoCV(), SparseDiscriminant()]


@pytest.mark.filterwarnings("ignore::tightfit.GridEdgeWarning")
@pytest.mark.filterwarnings("ignore:A column that is constant inside each class")
@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency("tightfit", estimator)


def test_a_frame_of_penalties_is_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcd"))
    alpha = pd.DataFrame(0.01, X.columns, X.columns)
    alpha.loc["a"] = alpha["a"] = np.inf
    wanted = GraphicalLasso(alpha.to_numpy()).fit(X).precision_
    turned = alpha.iloc[::-1, ::-1]
    for frame in turned, alpha.iloc[::-1], turned.reset_index(drop=True):
        model = GraphicalLasso(frame).fit(X)
        np.testing.assert_array_equal(model.precision_, wanted)
        assert audit.certify(model, X, None, None, None, None).status == "optimal"
    with pytest.raises(InputError, match="'z'"):
        GraphicalLasso(alpha.rename(columns={"a": "z"})).fit(X)
