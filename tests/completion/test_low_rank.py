import numpy as np
import pytest
from scipy import sparse

from tightfit import InputError, low_rank
from tightfit.completion import spectrum


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("shape", "rank", "most"),
    [((6, 9), 2, 5000), ((90, 60), 5, 5000), ((330, 400), 4, 5000), ((150, 120), 3, 100)],
    ids=["SVD", "Gram", "Lanczos", "no Gram"],
)
def test_it_is_the_truncated_svd(form, shape, rank, most, monkeypatch):
    monkeypatch.setattr(spectrum, "MOST_FOR_CHOLESKY", most)
    M = np.random.default_rng(0).standard_normal(shape)
    U, sizes, Vt = np.linalg.svd(M, full_matrices=False)
    best, tail = low_rank(form(M), rank), np.sum(sizes[rank:] ** 2)
    np.testing.assert_allclose(best, U[:, :rank] * sizes[:rank] @ Vt[:rank], atol=1e-8)
    np.testing.assert_allclose(best.singular_values, sizes[:rank])
    assert best.certificate.status == "optimal"
    assert best.certificate.objective == pytest.approx(tail)
    assert best.certificate.bound <= tail * (1 + 1e-12)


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
