"""Whole runs, against the enumeration of every design."""

from itertools import combinations_with_replacement

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint

from tightfit import InfeasibleError, InputError, candidate_runs, optimal_design

QUADRATIC = np.vander(np.linspace(-1, 1, 9), 3)


def every_design(V, runs, criterion, made=None):
    """Return all the counts, and their objectives."""
    picks = np.array(list(combinations_with_replacement(range(len(V)), runs)))
    counts = (picks[:, :, None] == np.arange(len(V))).sum(axis=1)
    M = (np.einsum("nk,ka,kb->nab", counts, V, V) + (0 if made is None else made.T @ made)) / runs
    sizes = np.linalg.eigvalsh(M)
    regular = sizes[:, 0] > 1e-9
    counts, M, sizes = counts[regular], M[regular], sizes[regular]
    return counts, {
        "D": -np.log(sizes).sum(axis=1),
        "A": (1 / sizes).sum(axis=1),
        "E": 1 / sizes[:, 0],
        "I": np.sum(np.linalg.inv(M) * (V.T @ V), axis=(1, 2)) / len(V),
    }[criterion]


def test_runs_are_replicated():
    V = np.vander(np.arange(11), 2)
    design = optimal_design(V, n_runs=6)
    assert design.counts.tolist() == [3, *[0] * 9, 3]
    assert 1 / np.linalg.det(design.covariance) == pytest.approx(900)
    assert design.certificate.status == "optimal"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from("DAEI"), st.integers(3, 6), st.integers(0, 4))
def test_small_designs_are_the_best_of_all(seed, criterion, runs, kind):
    rng = np.random.default_rng(seed)
    V, cost, group = rng.standard_normal((8, 3)), rng.integers(1, 9, 8), np.arange(8) < 3
    made = rng.standard_normal((2, 3)) if kind == 4 else None
    counts, values = every_design(V, runs, criterion, made)
    budget = np.quantile(counts @ cost, 0.2)
    options, allowed = [
        ({}, values < np.inf),
        ({"cost": cost, "budget": budget}, counts @ cost <= budget),
        ({"bounds": (np.arange(8) == 0, 1)}, (counts.max(axis=1) == 1) & (counts[:, 0] == 1)),
        ({"constraints": LinearConstraint(group, 2 / runs, 2 / runs)}, counts @ group == 2),
        ({"existing": made}, values < np.inf),
    ][kind]
    design = optimal_design(V, criterion, runs, **options)
    proof, best = design.certificate, values[allowed].min()
    (found,) = np.flatnonzero((counts == design.counts).all(axis=1))
    assert allowed[found]
    assert proof.objective == pytest.approx(values[found])
    assert proof.bound <= best + 1e-9
    assert proof.status == ("optimal" if proof.relative_gap <= 1e-6 else "bounded")
    assert proof.objective == pytest.approx(best)


def test_a_curved_constraint_holds_for_whole_runs():
    design = optimal_design(QUADRATIC, n_runs=6, constraints=lambda w: cp.sum_squares(w) <= 0.23)
    counts, values = every_design(QUADRATIC, 6, "D")
    assert np.square(design.weights).sum() <= 0.23
    assert design.certificate.objective == pytest.approx(values[(counts**2).sum(axis=1) <= 8].min())


def test_an_orthogonal_screening_design_is_found():
    candidates = candidate_runs(dict.fromkeys("abcdefghijk", [-1, 1]), "linear")  # noqa: RUF024
    design = optimal_design(candidates, n_runs=12)
    assert design.covariance == pytest.approx(np.eye(12) / 12)
    assert design.certificate.status == "optimal"


def test_no_swap_with_any_candidate_helps():
    V = np.random.default_rng(0).standard_normal((9000, 6))
    design = optimal_design(V, n_runs=9, restarts=0)
    used, C = V[design.counts > 0], design.covariance
    stay, enter = 1 - ((used @ C) * used).sum(axis=1), 1 + ((V @ C) * V).sum(axis=1)
    assert (np.outer(stay, enter) + (used @ C @ V.T) ** 2).max() <= 1 + 1e-5


def test_a_seed_gives_one_design_and_one_order_on_any_number_of_threads():
    candidates = candidate_runs(dict.fromkeys("abc", (0, 10)))
    one, two = (optimal_design(candidates, "I", 14, n_jobs=n) for n in (1, 2))
    assert one.run_sheet(3).equals(two.run_sheet(3))
    assert not one.run_sheet(3).equals(one.run_sheet(4))
    assert one.run_sheet().run.tolist() == list(range(1, 15))
    assert one.to_frame()["count"].sum() == 14


def test_very_many_runs_reach_the_bound():
    design = optimal_design(QUADRATIC, "A", 10**6 + 1)
    assert design.counts.sum() == 10**6 + 1
    assert design.certificate.status == "optimal"


def test_too_few_runs_names_the_least():
    with pytest.raises(InfeasibleError, match="at least 3 runs, not 2"):
        optimal_design(QUADRATIC, n_runs=2)
    with pytest.raises(InfeasibleError, match="at least 2 new runs, not 1"):
        optimal_design(QUADRATIC, n_runs=1, existing=QUADRATIC[[0, 0]])


def test_the_least_budget_that_is_named_is_enough():
    cost = np.arange(1.0, 10)
    with pytest.raises(InfeasibleError, match="at least 8"):
        optimal_design(QUADRATIC, n_runs=5, cost=cost, budget=7.9)
    design = optimal_design(QUADRATIC, n_runs=5, cost=cost, budget=8)
    assert (design.counts[:3].tolist(), design.cost) == ([3, 1, 1], 8)


def test_a_share_that_no_whole_runs_give_is_refused():
    with pytest.raises(InfeasibleError, match="no whole runs"):
        optimal_design(
            QUADRATIC, n_runs=5, constraints=LinearConstraint(np.arange(9) < 4, 0.5, 0.5)
        )


def test_weights_have_no_run_sheet():
    with pytest.raises(InputError, match="n_runs"):
        optimal_design(QUADRATIC).run_sheet()


def test_weights_that_all_but_vanish_do_not_hide_whole_runs():
    signs = "+--+---000-0-+-0++0+0+-000+--00-+--++--++++0-+0+-0"
    signs += "00++--00+-++-----+-000-++-+0+-+-+-+00-+-0--++--+-"
    most = "20011100011111000110011110001100010110000000011101"
    most += "1100100010010111011111011010100000112011100011012"
    row = np.array([1.5] + ["-0+".index(each) - 1 for each in signs[1:]])
    limits = {"bounds": (0, list(map(int, most))), "constraints": LinearConstraint(row, 0.3, 0.3)}
    design = optimal_design(np.vander(np.linspace(0, 1, 99), 3, True), n_runs=5, **limits)
    assert (design.counts.sum(), row @ design.counts) == (5, 1.5)
