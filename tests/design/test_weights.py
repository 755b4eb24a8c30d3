"""Optimal weights, against known answers, CVXPY and proofs recomputed in NumPy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint
from scipy.stats import chi2, entropy

from tightfit import ConvergenceWarning, InfeasibleError, InputError, candidate_runs, optimal_design

X = np.linspace(-1, 1, 9)
QUADRATIC = np.vander(X, 3, increasing=True)
each_criterion = pytest.mark.parametrize("criterion", "DAEI")


def cloud(size, terms, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((size, terms)) * rng.uniform(0.5, 2, terms) + 0.3


def objective(V, weights, criterion, prior=0):
    C = np.linalg.inv((V.T * weights) @ V + prior)
    sizes = np.linalg.eigvalsh(C)
    mean = np.trace(C @ V.T @ V) / len(V)
    return {"D": np.log(sizes).sum(), "A": sizes.sum(), "E": sizes[-1], "I": mean}[criterion]


def optimum(V, criterion, rules=lambda w: [], prior=0):
    w, terms = cp.Variable(len(V), nonneg=True), V.shape[1]
    M = V.T @ cp.diag(w) @ V + prior
    root = np.linalg.cholesky(V.T @ V / len(V)) if criterion == "I" else np.eye(terms)
    loss = {"D": -cp.log_det(M), "E": -cp.lambda_min(M)}.get(criterion, cp.matrix_frac(root, M))
    value = cp.Problem(cp.Minimize(loss), [cp.sum(w) == 1, *rules(w)]).solve(cp.CLARABEL)
    return -1 / value if criterion == "E" else value


def assert_reaches(design, V, criterion, best, prior=0):
    proof = design.certificate
    assert proof.status == "optimal"
    assert design.weights.min() >= 0
    assert design.weights.sum() == pytest.approx(1, abs=1e-9)
    assert proof.objective == pytest.approx(objective(V, design.weights, criterion, prior), 1e-9)
    assert proof.objective == pytest.approx(best, abs=3e-6 * proof.size)
    assert proof.bound <= best + 1e-6 * proof.size


@pytest.mark.parametrize(
    ("criterion", "ends", "value"), [("D", 1 / 3, np.log(27 / 4)), ("A", 1 / 4, 8), ("E", 1 / 5, 5)]
)
@pytest.mark.parametrize("size", [9, 201])
def test_quadratic_regression_has_the_known_weights(criterion, ends, value, size):
    design = optimal_design(np.vander(np.linspace(-1, 1, size), 3), criterion)
    assert np.flatnonzero(design.weights).tolist() == [0, size // 2, size - 1]
    assert design.weights[design.weights > 0] == pytest.approx([ends, 1 - 2 * ends, ends], abs=1e-5)
    assert design.certificate.objective == pytest.approx(value, 1e-7)
    assert 1 - 1e-6 <= design.efficiency <= 1


@each_criterion
@pytest.mark.parametrize(
    "V",
    [cloud(3000, 8), cloud(9000, 3), candidate_runs(dict.fromkeys("abcd", (-1, 1))).matrix],
    ids=["cloud", "sampled", "grid"],
)
def test_the_bound_can_be_recomputed(criterion, V):
    design = optimal_design(V, criterion)
    proof, C = design.certificate, np.linalg.inv((V.T * design.weights) @ V)
    assert design.covariance == pytest.approx(C, abs=1e-9 * C.max())
    B = V.T @ V / len(V) if criterion == "I" else np.eye(len(C))
    Z = {"D": C, "E": proof.dual}.get(criterion, C @ B @ C)
    level = {"D": len(C), "E": np.trace(Z) / np.linalg.eigvalsh(C)[-1]}.get(
        criterion, np.sum(B * C)
    )
    assert np.linalg.eigvalsh(Z)[0] >= -1e-12
    assert level / ((V @ Z) * V).sum(axis=1).max() >= 1 - 1e-6
    most = ((V @ proof.dual) * V).sum(axis=1).max()
    assert proof.bound == pytest.approx(-len(C) * np.log(most) if criterion == "D" else 1 / most)


def cases(V):
    cost, group = 1 + np.square(V).sum(axis=1), (V[:, 0] > 0) * 1.0
    budget, share = np.quantile(cost, 0.3), LinearConstraint(group, 0.2, 0.2)
    return {
        "plain": ({}, lambda w: []),
        "budget": ({"cost": cost, "budget": budget}, lambda w: [cost @ w <= budget]),
        "bounds": ({"bounds": Bounds(0.002, 0.04)}, lambda w: [w >= 0.002, w <= 0.04]),
        "equation": ({"constraints": share}, lambda w: [group @ w == 0.2]),
        "linear": (None, lambda w: [group @ w >= 0.9, w[:50] <= 0.05, w[0] == w[1]]),
        "curved": (None, lambda w: [cp.sum_squares(w) <= 0.03]),
    }


@each_criterion
@pytest.mark.parametrize("case", cases(QUADRATIC))
def test_constrained_weights_match_cvxpy(criterion, case):
    V = cloud(100, 4)
    options, rules = cases(V)[case]
    design = optimal_design(
        V, criterion, **({"constraints": rules} if options is None else options)
    )
    assert_reaches(design, V, criterion, optimum(V, criterion, rules))
    weights = cp.Variable(len(V), value=design.weights)
    assert all(np.max(rule.violation()) <= 1e-8 for rule in rules(weights))


@each_criterion
def test_runs_already_made_add_their_information(criterion):
    V, made = cloud(100, 4), cloud(6, 4, 1)
    design = optimal_design(V, criterion, 5, existing=made, whole_runs=False)
    prior = made.T @ made / 5
    assert_reaches(design, V, criterion, optimum(V, criterion, prior=prior), prior)
    assert design.covariance == pytest.approx(np.linalg.inv((V.T * design.weights) @ V + prior) / 5)


def test_runs_already_made_can_identify_what_the_candidates_cannot():
    design = optimal_design([[1, 0], [2, 0]], n_runs=1, existing=[[0, 1]])
    assert design.counts.tolist() == [0, 1]


def test_prediction_points_steer_the_i_criterion():
    # Extrapolating a line to 3 weights the ends by their Lagrange polynomials there, 1 and 2.
    design = optimal_design(QUADRATIC[:, :2], "I", predict_at=[[1, 3]])
    assert design.weights[[0, -1]] == pytest.approx([1 / 3, 2 / 3], abs=1e-6)


def test_a_tight_limit_spreads_the_weight_over_many_candidates():
    V = cloud(4000, 4)
    design = optimal_design(V, bounds=(0, 1 / 800))
    scores = np.sort(((V @ design.covariance) * V).sum(axis=1))
    assert design.weights.max() <= 1 / 800
    assert scores[-800:].mean() <= 4 * (1 + 1e-6)


@each_criterion
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_the_bound_holds_when_a_limit_ends_the_solve(criterion, limit):
    V = cloud(40_000, 5)
    best = optimal_design(V, criterion).certificate
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        early = optimal_design(V, criterion, **limit)
    assert early.certificate.status == "stopped"
    assert early.certificate.bound <= best.objective
    assert early.certificate.objective == pytest.approx(objective(V, early.weights, criterion))


@pytest.mark.parametrize("criterion", "DI")
def test_raw_units_lose_no_accuracy(criterion):
    degrees = np.linspace(1000, 1200, 201)
    raw = optimal_design(np.vander(degrees, 4), criterion)
    coded = optimal_design(np.vander((degrees - 1100) / 100, 4), criterion)
    assert raw.certificate.status == "optimal"
    assert raw.weights == pytest.approx(coded.weights, abs=1e-6)
    assert raw.covariance[0, 0] == pytest.approx(coded.covariance[0, 0] / 100**6, 1e-6)


@pytest.mark.parametrize("criterion", "AE")
def test_a_sound_problem_in_raw_units_is_not_called_singular(criterion):
    V = np.vander(np.linspace(1000, 1200, 201), 4)
    assert optimal_design(V, criterion).certificate.status == "optimal"


@each_criterion
def test_order_repeats_scale_and_storage_change_nothing(criterion):
    V = np.round(cloud(150, 4) * 8)
    base = optimal_design(V, criterion).covariance
    frozen = np.asfortranarray(V)
    frozen.flags.writeable = False
    others = [V[::-1], np.vstack([V, V]), V.astype(int), V.astype(np.float32), frozen]
    for other in [*others, pd.DataFrame(V), sparse.csr_array(V)]:
        assert optimal_design(other, criterion).covariance == pytest.approx(
            base, abs=1e-3 * base.max()
        )
    assert optimal_design(V * 1e-30, criterion).covariance * 1e-60 == pytest.approx(
        base, abs=1e-3 * base.max()
    )


def test_the_confidence_ellipsoid_follows_from_the_covariance():
    design = optimal_design(QUADRATIC, n_runs=9)
    ellipsoid = design.confidence_ellipsoid(0.9, sigma=2, center=[1, 2, 3])
    expected = np.linalg.inv(design.covariance) / (4 * chi2.ppf(0.9, 3))
    assert ellipsoid.matrix == pytest.approx(expected)
    assert ellipsoid.contains([1, 2, 3])


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from("DAEI"), st.integers(1, 6), st.integers(0, 3))
def test_awkward_candidates_are_solved_or_refused(seed, criterion, terms, kind):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([terms, 12, 90, 400]))
    V = rng.integers(-1, 2, (size, terms)) * rng.lognormal(0, rng.choice([0, 1.5]), (size, 1))
    V *= 10.0 ** (rng.integers(-3, 4, terms) * rng.integers(2))
    cost = rng.integers(0, 5, size)
    options = [{}, {}, {"cost": cost, "budget": cost.mean()}, {"bounds": (0, 3 / size)}][kind]
    if np.linalg.matrix_rank(V) < terms:
        with pytest.raises(InfeasibleError, match="identify"):
            optimal_design(V, criterion, **options)
        return
    proof = optimal_design(V, criterion, **options).certificate
    assert proof.status == "optimal"
    assert proof.bound <= objective(V, np.full(size, 1 / size), criterion) + 1e-6 * proof.size


def test_dependent_terms_are_named():
    V = pd.DataFrame({"one": 1.0, "x": X, "celsius": X**2, "kelvin": X**2 + 273.15})
    with pytest.raises(InfeasibleError, match="apart one, celsius, kelvin") as caught:
        optimal_design(V)
    assert np.abs(V.to_numpy() @ caught.value.proof).max() < 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost": 2 + X, "budget": 0.5}, "more than 1"),
        ({"cost": 2 + X, "budget": 1}, "more than 1"),
        ({"bounds": (0, 0.1)}, "upper bounds total 0.9"),
        ({"bounds": (0.2, 1)}, "lower bounds total 1.8"),
        ({"bounds": (0, np.abs(X) == 1)}, "cannot identify"),
        ({"constraints": LinearConstraint(X, 2, 3)}, "No weights"),
        ({"constraints": LinearConstraint(X**2, 1, 1)}, "cannot identify"),
        ({"constraints": lambda w: [cp.norm(w) <= 0.1]}, "No weights"),
    ],
)
def test_limits_that_cannot_be_met_are_explained(options, message):
    with pytest.raises(InfeasibleError, match=message):
        optimal_design(QUADRATIC, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"V": [[1, np.nan], [1, 2]]}, "NaN at row 0"),
        ({"V": X}, "rows and columns"),
        ({"V": [["a"]]}, "numbers"),
        ({"V": np.zeros((2, 501))}, "limit is 500"),
        ({"criterion": "G"}, "criterion"),
        ({"n_runs": 2.5}, "whole number"),
        ({"budget": 3}, "needs the cost"),
        ({"cost": X, "budget": 3}, "negative"),
        ({"cost": [1, 2], "budget": 3}, "9 candidates"),
        ({"existing": QUADRATIC}, "needs n_runs"),
        ({"existing": [[1, 2]], "n_runs": 4}, "3 columns"),
        ({"predict_at": QUADRATIC}, "only for"),
        ({"constraints": "w <= 1"}, "LinearConstraint"),
        ({"constraints": lambda w: [cp.norm(w) >= 1]}, "convex"),
        ({"random_state": "x"}, "random_state"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        optimal_design(**{"V": QUADRATIC} | options)


@each_criterion
def test_candidates_that_all_tie_are_ordinary(criterion):
    design = optimal_design(np.ones((200, 1)), criterion, 3, existing=[[1]], whole_runs=False)
    assert design.covariance[0, 0] == pytest.approx(1 / 4)


def test_an_entropy_constraint_holds():
    design = optimal_design(cloud(200, 4), constraints=lambda w: cp.sum(cp.entr(w)) >= 4)
    assert design.certificate.status == "optimal"
    assert entropy(design.weights) == pytest.approx(4, abs=1e-6)


def test_labelled_costs_and_bounds_are_matched_to_the_candidates():
    V = pd.DataFrame(np.vander(np.linspace(-1, 1, 5), 3), list("abcde"))
    cost, most = pd.Series([1, 2, 3, 5, 9], V.index), pd.Series([0.3, 1, 1, 1, 1], V.index)
    wanted = optimal_design(V.to_numpy(), "D", None, list(cost), 3, bounds=(0, list(most)))
    found = optimal_design(V, "D", None, cost[::-1], 3, bounds=(0, most[::-1]))
    np.testing.assert_allclose(found.weights, wanted.weights)
    with pytest.raises(InputError, match="another order"):
        optimal_design(V.reset_index(drop=True), cost=pd.Series(list(cost))[::-1], budget=3)


def test_factors_in_place_of_candidates_get_the_way_out():
    with pytest.raises(InputError, match="candidate_runs"):
        optimal_design({"temp": (20, 80)})


@pytest.mark.parametrize("criterion", "DAI")
@pytest.mark.parametrize(
    "V", [cloud(1500, 40), candidate_runs(dict.fromkeys("abcdefg", (-1, 1)), levels=3).matrix]
)
@pytest.mark.parametrize("made", [0, 20])
def test_designs_of_many_terms_meet_the_equivalence_theorem(criterion, V, made):
    design = optimal_design(V, criterion, 50, existing=V[:made], whole_runs=False)
    C = np.linalg.inv((V.T * design.weights) @ V + V[:made].T @ V[:made] / 50)
    Z = {"D": C, "A": C @ C, "I": C @ V.T @ V @ C}[criterion]
    scores = ((V @ Z) * V).sum(axis=1)
    assert design.certificate.status == "optimal"
    assert scores.max() <= (scores @ design.weights) * (1 + 2e-6)


def test_a_start_at_the_bounds_identifies_the_model_with_real_weight():
    V, upper = np.repeat(np.diag([3.0, 1]), [7, 9], axis=0), np.full(16, 1 / 7)
    V[:7, 0] *= np.arange(1, 8) ** 0.01
    with pytest.warns(ConvergenceWarning):
        design = optimal_design(V, bounds=(0, upper), time_limit=0)
    assert design.weights[7:].sum() > 1e-3


def test_free_weight_on_rows_of_zeros_is_harmless():
    design = optimal_design([[2], [0], [0]], "E", bounds=([0.25, 0, 0], [0.25, 0.5, 0.5]))
    assert design.certificate.objective == pytest.approx(1)


@pytest.mark.parametrize("cap", [0.02, 0.004])
def test_upper_bounds_hold_for_many_terms(cap):
    design = optimal_design(cloud(700, 30), bounds=(0, cap))
    assert design.certificate.status == "optimal"
    assert design.weights.max() <= cap
