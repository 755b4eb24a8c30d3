"""What must not change the answer. Each fact is checked on tall, wide and sparse data."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, sparse

from reference import simulate
from tightfit import Lasso, LassoCV, fit_path


@pytest.fixture(params=[(200, 10, 1.0), (40, 1500, 1.0), (200, 10, 0.4), (100, 2500, 0.3)], ids=str)
def case(request):
    rows, columns, density = request.param
    X, y = simulate(rows, columns, density=density)
    return X, y, np.asarray if density == 1 else sparse.csr_array


def path_of(X, y, **options):
    return fit_path(X, y, **{"alphas": 12, "eps": 0.02, "tol": 1e-9, **options})


def assert_same(a, b):
    np.testing.assert_allclose(a, b, rtol=0, atol=1e-6 * np.abs(b).max())


@pytest.mark.parametrize("unit", [1e-9, 1e9, 1e-80, 1e80])
def test_rescaling_y_rescales_the_answer(case, unit):
    X, y, form = case
    plain, scaled = path_of(form(X), y), path_of(form(X), unit * y)
    assert_same(scaled.alphas / unit, plain.alphas)
    assert_same(scaled.coefs / unit, plain.coefs)


def test_standardised_columns_may_have_any_unit(case):
    X, y, form = case
    units = 10.0 ** np.random.default_rng(0).integers(-60, 60, X.shape[1])
    assert_same(path_of(form(X * units), y).coefs * units, path_of(form(X), y).coefs)


@pytest.mark.parametrize("offset", [1e7, 1.7e9])
def test_shifting_columns_and_y_moves_only_the_intercept(case, offset):
    X, y, form = case
    shifted, raised = X.copy(), y + offset
    used = path_of(X, y).columns[:3]
    shifted[:, used] += offset
    rounded = shifted.copy()
    rounded[:, used] -= offset
    plain, moved = path_of(form(rounded), raised - offset), path_of(form(shifted), raised)
    assert_same(moved.coefs, plain.coefs)
    np.testing.assert_allclose(moved.predict(shifted) - offset, plain.predict(rounded), atol=1e-4)


def test_row_order_does_not_matter(case):
    X, y, form = case
    assert_same(path_of(form(X[::-1]), y[::-1]).coefs, path_of(form(X), y).coefs)


def test_duplicated_rows_equal_weights(case):
    X, y, form = case
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = path_of(form(X), y, sample_weight=counts)
    repeated = path_of(form(X.repeat(counts, axis=0)), y.repeat(counts))
    assert_same(weighted.alphas, repeated.alphas)
    assert_same(weighted.predict(X[counts > 0]), repeated.predict(X[counts > 0]))


def test_a_wild_row_of_zero_weight_changes_nothing(case):
    X, y, form = case
    wild = np.vstack([np.full(X.shape[1], 1e30), X]), np.r_[-1e30, y]
    weighted = path_of(form(wild[0]), wild[1], sample_weight=np.arange(len(y) + 1) > 0)
    assert_same(weighted.coefs, path_of(form(X), y).coefs)


def test_constant_and_duplicated_columns_are_ordinary(case):
    X, y, form = case
    plain = path_of(form(X), y)
    j = plain.columns[0]
    more = path_of(form(np.c_[X, X[:, j], np.full(len(y), 0.1)]), y)
    assert not more.coefs[:, -1].any()
    assert_same(more.coefs[:, j] + more.coefs[:, -2], plain.coefs[:, j])


def test_an_offset_is_subtracted_from_y(case):
    X, y, form = case
    offset = np.sin(np.arange(len(y)))
    with_offset, plain = path_of(form(X), y + offset, offset=offset), path_of(form(X), y)
    assert_same(with_offset.predict(X, offset=offset), plain.predict(X) + offset[:, None])


def test_several_targets_are_fitted_separately(case):
    X, y, form = case
    Y = np.c_[y, 2 * y[::-1]]
    both = path_of(form(X), Y)
    alone = [path_of(form(X), column, alphas=both.alphas) for column in Y.T]
    assert_same(both.coefs, np.stack([each.coefs for each in alone], axis=1))
    assert_same(both.predict(X), np.stack([each.predict(X) for each in alone], axis=2))
    objectives = [each.certificates[-1].objective for each in alone]
    assert both.certificates[-1].objective == pytest.approx(sum(objectives))


def test_a_warm_start_gives_the_same_answer_at_once(case):
    X, y, form = case
    warm = Lasso(0.5, warm_start=True).fit(form(X), y).set_params(alpha=0.02).fit(form(X), y)
    assert_same(warm.coef_, Lasso(0.02).fit(form(X), y).coef_)
    assert warm.fit(form(X), y).n_iter_ == 1
    assert warm.fit(form(X[:, :4]), y).coef_.shape == (4,)


def test_an_infinite_penalty_factor_leaves_the_column_out(case):
    X, y, form = case
    factors = np.ones(X.shape[1])
    factors[j := path_of(X, y).columns[0]] = np.inf
    without = path_of(form(np.delete(X, j, axis=1)), y)
    assert_same(
        path_of(form(X), y, penalty_factor=factors).coefs, np.insert(without.coefs, j, 0, 1)
    )


def test_a_coefficient_at_its_bound_equals_it_exactly(case):
    X, y, form = case
    coefs = path_of(form(X), y, bounds=optimize.Bounds(-0.013, 0.017)).coefs
    assert (coefs.min(), coefs.max()) == (-0.013, 0.017)


def with_duplicate_entries(X):
    half = sparse.csc_array(X / 2)
    parts = half.data.repeat(2), half.indices.repeat(2), 2 * half.indptr
    return sparse.csc_array(parts, X.shape)


FORMS = {
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "float32 fortran": lambda X: X.astype(np.float32, order="F"),
    "int8": lambda X: X.astype(np.int8),
    "float16": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "lists": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo of integers": lambda X: sparse.coo_array(X.astype(int)),
    "duplicate entries": with_duplicate_entries,
}


@pytest.mark.parametrize("shape", [(60, 9001), (26_000, 21)], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_x_does_not_matter(form, shape):
    X, y = simulate(*shape)
    X = np.round(4 * X)
    given = FORMS[form](X)
    path, expected = path_of(given, y), path_of(X, y)
    assert_same(path.coefs, expected.coefs)
    assert_same(path.predict(given), expected.predict(X))


def test_a_large_boolean_matrix_is_read_as_zeros_and_ones():
    X, y = simulate(60, 9001)
    assert_same(path_of(X > 1, y).predict(X > 1), path_of(1.0 * (X > 1), y).predict(X > 1))


def test_input_is_never_modified(tmp_path):
    X, y = simulate(30, 2000, density=0.5)
    np.save(tmp_path / "X.npy", X)
    unsorted = with_duplicate_entries(X)
    before = unsorted.data.copy(), y.copy(), X.copy()
    for given in (np.load(tmp_path / "X.npy", mmap_mode="r"), unsorted, X):
        LassoCV(alphas=5, cv=2).fit(given, y)
    for now, then in zip((unsorted.data, y, X), before, strict=True):
        np.testing.assert_array_equal(now, then)
        assert now.flags.writeable


def test_labelled_factors_and_bounds_are_matched_by_name():
    X, y = simulate(40, 3)
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    plain = Lasso(0.5, penalty_factor=[0, 1, 9], bounds=(None, [0.1, 5, 7])).fit(X, y)
    factors, upper = pd.Series({"c": 9, "a": 0, "b": 1}), {"b": 5, "c": 7, "a": 0.1}
    named = Lasso(0.5, penalty_factor=factors, bounds=(None, upper)).fit(X, y)
    np.testing.assert_array_equal(named.coef_, plain.coef_)
