import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import linalg, sparse

from subset.oracles import awkward_system, least_l1
from tightfit import ConvergenceWarning, InfeasibleError, InputError, basis_pursuit
from tightfit.regression.pursuit import candidates


def system(rows, columns, used, seed=0):
    rng = np.random.default_rng(seed)
    A, w = rng.standard_normal((rows, columns)), np.zeros(columns)
    w[rng.choice(columns, used, replace=False)] = rng.standard_normal(used)
    return A, A @ w, w


def assert_is_proven(A, b, result):
    proof, norm = result.certificate, np.abs(result.coef).sum()
    assert proof.status == "optimal"
    assert np.linalg.norm(A @ result.coef - b) <= 1e-9 * np.linalg.norm(b)
    assert np.abs(A.T @ proof.dual).max() <= 1 + 1e-12
    assert [b @ proof.dual, proof.bound, proof.objective] == pytest.approx([norm] * 3, rel=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, sparse.csr_array])
def test_awkward_systems_are_proven_and_agree_with_highs(layout):
    for seed in range(150):
        A, b = awkward_system(seed)
        assert_is_proven(A, b, result := basis_pursuit(layout(A), b))
        if seed < 40:
            assert result.certificate.objective == pytest.approx(least_l1(A, b), rel=1e-6)


def test_steps_on_a_few_columns_give_the_answer_of_all(monkeypatch):
    A, b, _ = system(40, 700, 20)
    tied = np.hstack([np.eye(64), linalg.hadamard(64) / 8] * 2)
    monkeypatch.setattr(candidates, "_IN_CACHE", 0)
    for given, right in (A, b), (np.asfortranarray(A), b), (tied, tied[:, 50:80].sum(axis=1)):
        assert_is_proven(given, right, basis_pursuit(given, right))
    A[9], b[9] = A[2] - 2 * A[5], 1
    with pytest.raises(InfeasibleError, match="rows 2, 5, 9 contradict"):
        basis_pursuit(A, b)


def test_a_sparse_vector_is_recovered_with_exact_zeros():
    A, b, w = system(80, 400, 10)
    coef = basis_pursuit(A, b).coef
    assert coef == pytest.approx(w, abs=1e-10)
    assert np.array_equal(coef != 0, w != 0)


def test_past_the_edge_of_recovery_the_answer_has_a_smaller_norm_than_the_truth():
    A, b, w = system(80, 400, 50)
    assert_is_proven(A, b, result := basis_pursuit(A, b))
    assert result.certificate.objective < 0.99 * np.abs(w).sum()


def test_ties_and_nearly_parallel_columns_are_solved():
    rng = np.random.default_rng(0)
    tied = np.hstack([np.eye(64), linalg.hadamard(64) / 8])
    parallel = np.cos(np.outer(rng.random(48), np.arange(600)) / 8)
    for A in tied, parallel:
        b = A[:, rng.choice(A.shape[1], 20)].sum(axis=1)
        assert_is_proven(A, b, basis_pursuit(A, b))


@pytest.mark.parametrize("unit", [1e-150, 1e-8, 1e150])
def test_units_do_not_matter(unit):
    A, b, _ = system(20, 60, 15)
    coef, rows = basis_pursuit(A, b).coef, 10.0 ** np.arange(-10, 10)
    assert basis_pursuit(A, unit * b).coef / unit == pytest.approx(coef)
    assert basis_pursuit(unit * A * rows[:, None], b * rows).coef * unit == pytest.approx(coef)


def test_a_large_array_of_another_type_and_a_frame_are_read():
    rng = np.random.default_rng(0)
    A = rng.integers(-3, 4, (3000, 1700), np.int8)
    w = np.zeros(1700)
    w[:180] = rng.standard_normal(180)  # More than the active columns first have room for.
    assert basis_pursuit(A, A @ w).coef == pytest.approx(w, abs=1e-9)
    assert basis_pursuit(pd.DataFrame({"a": [1], "b": [4]}), [2]).coef.tolist() == [0, 0.5]


def test_a_zero_right_side_gives_zero():
    for A in np.ones((2, 3)), np.zeros((2, 3)):
        result = basis_pursuit(A, [0, 0])
        assert (result.certificate.status, result.coef.tolist()) == ("optimal", [0, 0, 0])


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_iter": 20}, {"time_limit": 0}])
def test_an_early_end_meets_the_equations_and_has_a_valid_bound(limit):
    A, b, _ = system(30, 90, 20)
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        result = basis_pursuit(A, b, **limit)
    assert result.certificate.status == "stopped"
    assert A @ result.coef == pytest.approx(b)
    assert result.certificate.bound <= least_l1(A, b) <= result.certificate.objective


@pytest.mark.parametrize("miss", [1, 1e-6])
def test_contradicting_equations_are_named_with_a_proof(miss):
    A, b, _ = system(12, 40, 4)
    A[9], b[9] = A[2] - 2 * A[5], b[2] - 2 * b[5] + miss
    with pytest.raises(InfeasibleError, match="rows 2, 5, 9 contradict") as caught:
        basis_pursuit(A, b)
    proof = caught.value.proof
    assert b @ proof == pytest.approx(1)
    assert np.abs(A.T @ proof).max() <= 1e-11 * np.linalg.norm(proof)


@pytest.mark.parametrize("shape", [(40, 120), (60, 20)])
@pytest.mark.parametrize("kinds", ["ff", "fd", "df"])
def test_redundant_rows_need_hold_only_to_the_precision_of_their_type(shape, kinds):
    for seed in range(10):
        A, _, w = system(*shape, 4, seed)
        A[-5:] = np.random.default_rng(seed).standard_normal((5, 10)) @ A[:10]
        given, b = A.astype(kinds[0]), (A @ w).astype(kinds[1])
        result = basis_pursuit(given, b)
        assert result.certificate.status == "optimal"
        assert result.coef == pytest.approx(w, abs=1e-3)
        assert np.linalg.norm(given @ result.coef - b) <= 1e-6 * np.linalg.norm(b)
    b[-1] += 1e-3
    if shape[0] > shape[1]:
        with pytest.raises(InfeasibleError):
            basis_pursuit(given, b)


def test_independent_float32_rows_hold_to_nine_digits():
    A, b = (part.astype(np.float32) for part in system(30, 90, 4)[:2])
    assert_is_proven(A.astype(float), b.astype(float), basis_pursuit(A, b))
    A[0] = A[1] + 1e-4 * A[0]
    b = A.astype(float) @ np.random.default_rng(0).standard_normal(90)
    assert_is_proven(A.astype(float), b, basis_pursuit(A, b))


def test_the_right_side_is_matched_to_a_frame_by_label():
    A = pd.DataFrame([[1.0, 0], [0, 1], [1, 1]], index=["a", "b", "sum"])
    for b in {"sum": 3, "b": 2, "a": 1}, pd.Series({"b": 2, "sum": 3, "a": 1}), [1, 2, 3]:
        assert basis_pursuit(A, b).coef == pytest.approx([1, 2])
    with pytest.raises(InputError, match="b has 'c', which A lacks"):
        basis_pursuit(A, pd.Series({"a": 1, "b": 2, "c": 3}))
    with pytest.raises(InfeasibleError, match="rows 'a', 'b', 'sum' contradict"):
        basis_pursuit(A, [1, 2, 4])


def test_an_empty_equation_is_named():
    with pytest.raises(InfeasibleError, match="row 1 of A is zero"):
        basis_pursuit([[1, 2], [0, 0]], [1, 1])


@pytest.mark.parametrize(
    ("A", "b", "message"),
    [
        ([[1, np.nan]], [1], "A contains NaN at row 0, column 1"),
        (sparse.csr_array([[1, np.inf]]), [1], "A contains infinity"),
        ([[1, 2]], [np.inf], "b contains infinity"),
        ([[1, 2]], [1, 2], "one entry for each of the 1 rows"),
        ([1, 2], [1], "A must be a matrix"),
        (np.array([[1j, 2]]), [1], "A must be a matrix of real numbers"),
        (pd.DataFrame({"a": ["x"]}), [1], "Column 'a' of A"),
    ],
)
def test_bad_input_is_named(A, b, message):
    with pytest.raises(InputError, match=message):
        basis_pursuit(A, b)


def test_the_plot_marks_the_columns_in_use():
    A, b, w = system(30, 60, 3)
    marks = basis_pursuit(A, b).plot(Figure().subplots()).lines[-1]
    assert np.array_equal(marks.get_xdata(), w.nonzero()[0])
