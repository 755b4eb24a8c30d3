from importlib import import_module

import numpy as np
import pytest
from scipy import sparse

from tightfit import InputError, low_rank


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("shape", "rank"), [((6, 9), 2), ((90, 60), 5), ((330, 400), 4)], ids=["SVD", "Gram", "Lanczos"]
)
def test_it_is_the_truncated_svd(form, shape, rank):
    M = np.random.default_rng(0).standard_normal(shape)
    U, sizes, Vt = np.linalg.svd(M, full_matrices=False)
    best, tail = low_rank(form(M), rank), np.sum(sizes[rank:] ** 2)
    np.testing.assert_allclose(best, U[:, :rank] * sizes[:rank] @ Vt[:rank], atol=1e-8)
    np.testing.assert_allclose(best.singular_values, sizes[:rank])
    assert best.certificate.status == "optimal"
    assert best.certificate.objective == pytest.approx(tail)
    assert best.certificate.bound <= tail * (1 + 1e-12)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("sizes", "rank"),
    [
        (np.linspace(1, 0.5, 200), 5),
        (np.r_[[2.0] * 15, np.linspace(1, 0, 185)], 12),
        (np.ones(200), 3),
        (np.r_[1e3, 1, 0.5 ** np.arange(198)], 4),
        (np.r_[3, 2, 1, np.zeros(197)], 2),
    ],
    ids=["crowded", "repeated", "all equal", "fading", "rank three"],
)
def test_without_a_gram_matrix_the_bound_still_closes(form, sizes, rank, monkeypatch):
    monkeypatch.setattr(import_module("tightfit.completion.low_rank"), "_NARROW", 0)
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.standard_normal((n, 200)))[0] for n in (230, 200))
    M, tail = U * sizes @ V.T, np.sum(sizes[rank:] ** 2)
    best, rounding = low_rank(form(M), rank), 1e-14 * np.sum(sizes**2)
    assert best.certificate.status == "optimal"
    assert best.certificate.objective == pytest.approx(np.sum((M - best.matrix) ** 2), abs=rounding)
    assert best.certificate.bound <= tail + rounding


@pytest.mark.parametrize("unit", [1e-200, 1, 1e120])
def test_faint_components_survive_in_any_unit(unit):
    rng, sizes = np.random.default_rng(0), 0.01 ** np.arange(40)
    U, V = (np.linalg.qr(rng.standard_normal((n, 40)))[0] for n in (50, 40))
    best = low_rank(U * sizes @ V.T * unit, 6)
    np.testing.assert_allclose(best.singular_values / unit, sizes[:6], rtol=1e-5)


def test_repeated_singular_values_are_all_found():
    best = low_rank(sparse.diags_array(np.r_[[2.0] * 5, np.linspace(1, 0, 400)]), 5)
    np.testing.assert_allclose(best.singular_values, 2)


@pytest.mark.parametrize("M", [np.zeros((40, 50)), np.arange(6).reshape(2, 3)])
def test_a_rank_beyond_the_matrix_returns_it(M):
    np.testing.assert_allclose(low_rank(M, 7).matrix, M, atol=1e-12)


def test_bad_input_is_named():
    with pytest.raises(InputError, match=r"NaN at row 0, column 1.*MatrixCompletion"):
        low_rank([[1, np.nan]], 1)
    with pytest.raises(InputError, match="rank"):
        low_rank([[1]], 0)
