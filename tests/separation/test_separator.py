"""Separators are optimal by CVXPY, and their proofs can be checked by hand."""

import json
import warnings

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import estimator_checks

from tightfit import ConvergenceWarning, InfeasibleError, InputError, Separator
from tightfit.cli.main import main
from tightfit.svm.separation import audit

GOALS = ["margin", "slack", "tradeoff"]


def halves(n, p, flipped=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) * rng.uniform(0.5, 2, p) + 1
    return X, (X.sum(axis=1) > p) ^ (rng.random(n) < flipped)


def disc(n, flipped=0.0):
    rng = np.random.default_rng(1)
    X = rng.uniform(-2, 2, (n, 2))
    return X + 0.5, (X**2 @ [1, 2] + X.prod(axis=1) < 2) ^ (rng.random(n) < flipped)


def optimum(model, X, y, weights):
    degree = {"linear": 1, "polynomial": model.degree}.get(model.basis, 2)
    lifted = PolynomialFeatures(degree, include_bias=False).fit_transform(X)[weights > 0]
    a, b = cp.Variable(lifted.shape[1]), cp.Variable()
    short = 1 - cp.multiply(2.0 * y[weights > 0] - 1, lifted @ a + b)
    slack, limits = weights[weights > 0] @ cp.pos(short), [short <= 0] * (model.goal == "margin")
    if model.basis == "ellipsoid":
        limits.append(cp.bmat([[a[2], a[3] / 2], [a[3] / 2, a[4]]]) << -np.eye(2))
    goals = {"margin": cp.norm(a), "slack": slack, "tradeoff": cp.norm(a) + model.C * slack}
    return cp.Problem(cp.Minimize(goals[model.goal]), limits).solve(cp.CLARABEL)


def objective(model, X, y, weights=1.0):
    slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0) * weights
    norm = np.linalg.norm(model.coef_)
    if model.goal == "margin":
        return norm if not slack.any() else np.inf
    return slack.sum() if model.goal == "slack" else norm + model.C * slack.sum()


def assert_in_both_hulls(proof, rows, y):
    weights = proof["weights"]
    assert weights.min() >= 0
    for label in np.unique(y):
        assert weights[y == label].sum() == pytest.approx(1)
        assert weights[y == label] @ rows[y == label] == pytest.approx(proof["point"], abs=1e-7)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("basis", ["linear", "quadratic", "ellipsoid", "polynomial"])
@pytest.mark.parametrize("n", [80, 2400])
def test_a_weighted_fit_matches_cvxpy(goal, basis, n):
    flipped = 0.0 if goal == "margin" else 0.15
    X, y = halves(n, 3, flipped) if basis == "linear" else disc(n, flipped)
    weights = np.random.default_rng(2).integers(0 if n < 100 else 1, 3, n)
    model = Separator(goal, basis, C=0.7).fit(X, y, weights)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(objective(model, X, y, weights), rel=1e-9)
    assert model.certificate_.objective == pytest.approx(optimum(model, X, y, weights), rel=1e-6)
    slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0) * (weights > 0)
    assert model.slack_ == pytest.approx(slack, abs=1e-9)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("kind", ["tall", "wide", "sparse wide", "sparse tall", "levels"])
def test_the_dual_proves_the_bound(goal, kind):
    flipped = 0.0 if goal == "margin" else 0.05
    X, y = halves(*{"wide": (30, 900), "sparse wide": (60, 9000)}.get(kind, (20_000, 5)), flipped)
    if kind == "sparse wide":
        X = sparse.csr_array(X * (X > 4))
    elif kind == "sparse tall":
        X = sparse.hstack([X, sparse.random_array((len(y), 25), density=0.02, rng=0)], "csr")
    elif kind == "levels":
        X = np.eye(4)[2 * (X.sum(axis=1) > 5) + (X[:, 0] > 1)]
    model = Separator(goal, C=0.05).fit(X, y)
    alpha = model.certificate_.dual
    u = alpha * (2 * y - 1)
    assert (
        0 <= alpha.min() <= alpha.max() <= {"slack": 1, "tradeoff": 0.05}.get(goal, np.inf) + 1e-12
    )
    assert abs(u.sum()) <= 1e-12 * alpha.sum()
    assert np.linalg.norm(u @ X) <= (goal != "slack") + 1e-9 * alpha.sum()
    assert objective(model, X, y) == pytest.approx(alpha.sum(), rel=1e-6)


def test_the_margin_is_the_distance_between_the_hulls():
    X, y = halves(300, 4)
    model = Separator().fit(X, y)
    alpha, (near, far) = model.certificate_.dual, model.closest_points_
    assert near == pytest.approx(np.average(X[~y], 0, alpha[~y]))
    assert far == pytest.approx(np.average(X[y], 0, alpha[y]))
    assert np.linalg.norm(far - near) == pytest.approx(model.margin_)
    assert model.decision_function([near, far]) == pytest.approx([-1, 1])


def test_a_margin_far_thinner_than_the_columns_is_proven():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    model = Separator().fit(X, y)
    assert objective(model, X, y) == pytest.approx(2 / model.margin_)
    assert np.linalg.norm(np.subtract(*model.closest_points_)) == pytest.approx(model.margin_)
    assert model.margin_ < 1e-7 * X.max()


@pytest.mark.parametrize("kind", ["mixed", "twins", "wide twins", "touching"])
def test_an_overlap_comes_with_a_point_in_both_hulls(kind):
    X, y = halves(3000, 4, 0.001) if kind == "mixed" else halves(20, 600 if "wide" in kind else 3)
    if "twins" in kind:
        X, y = np.vstack([X, X[:1]]), np.append(y, ~y[0])
    elif kind == "touching":
        X, y = np.array([[0, 0], [0, 2], [-1, 1], [0, 1], [3, 1]]), np.array([0, 0, 0, 1, 1])
    with pytest.raises(InfeasibleError, match="convex hulls of both") as caught:
        Separator().fit(X, y)
    assert_in_both_hulls(caught.value.proof, X, y)
    assert Separator("slack").fit(X, y).certificate_.objective >= 2 - 1e-9


def test_an_ellipsoid_holds_the_positive_class_or_is_proven_impossible():
    X, y = disc(200)
    for standardize in False, True:
        model = Separator(basis="ellipsoid", standardize=standardize).fit(X, y)
        assert np.array_equal(model.ellipsoid_.contains(X), y)
        a = model.coef_[0]
        assert np.linalg.eigvalsh([[a[2], a[3] / 2], [a[3] / 2, a[4]]]).max() <= -1 + 1e-12
    with pytest.raises(InfeasibleError, match="No ellipsoid has the class True inside") as caught:
        Separator(basis="ellipsoid").fit(X, ~y)
    assert_in_both_hulls(caught.value.proof, X, y)
    signed = caught.value.proof["weights"] * (1 - 2 * y)
    assert np.linalg.eigvalsh(X.T * signed @ X).min() > -1e-7


def test_the_users_functions_equal_the_monomials_that_they_make():
    X, y = disc(100)
    squares = [lambda X: X, lambda X: X[:, :1] * X, lambda X: X[:, 1] ** 2]
    expected = Separator(basis="quadratic").fit(X, y)
    for basis in squares, PolynomialFeatures(2, include_bias=False).fit_transform:
        model = Separator(basis=basis).fit(X, y)
        assert model.coef_ == pytest.approx(expected.coef_)
        assert model.lift(X) == pytest.approx(expected.lift(X))


def test_least_slack_on_separable_classes_is_the_widest_margin():
    X, y = halves(100, 3)
    model = Separator("slack").fit(X, y)
    assert (model.certificate_.status, model.certificate_.objective) == ("optimal", 0)
    assert model.coef_ == pytest.approx(Separator().fit(X, y).coef_)


@pytest.mark.parametrize("basis", ["linear", "ellipsoid"])
def test_categories_of_one_class_do_not_send_the_coefficients_away(basis):
    rng = np.random.default_rng(0)
    levels = rng.choice(4, 3000, p=[0.5, 0.49, 0.005, 0.005])
    y = rng.random(3000) < np.array([0.3, 0.6, 0.0, 1.0])[levels]
    X = np.eye(4)[levels]
    if basis == "linear":  # Large enough to stay sparse.
        X = sparse.hstack([X, sparse.csr_array((3000, 200))], "csr")
    model = Separator("slack", basis).fit(X, y)
    minorities = y[levels == 0].sum() + (~y[levels == 1]).sum()
    assert model.certificate_.objective == pytest.approx(2 * minorities)
    assert np.abs(model.coef_).max() < 1e3


def test_cheap_slack_leaves_a_constant():
    X, y = halves(101, 3, 0.2)
    model = Separator("tradeoff", C=1e-4).fit(X, y)
    assert not model.coef_.any()
    assert model.certificate_.bound == pytest.approx(2e-4 * min(y.sum(), (~y).sum()))


@pytest.mark.parametrize("goal", GOALS)
def test_the_intercept_is_free_and_rows_without_weight_keep_their_places(goal):
    model = Separator(goal, C=9).fit(
        [[109], [100], [101], [103], [104]], [0, 0, 0, 1, 1], [0, 1, 1, 1, 1]
    )
    assert np.append(model.coef_, model.intercept_) == pytest.approx([1, -102])
    assert model.certificate_.dual.nonzero()[0].tolist() == ([] if goal == "slack" else [2, 3])


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("shift", [1e4, 1e8])
def test_a_shift_changes_nothing(goal, shift):
    X, y = datasets.load_iris(return_X_y=True)
    X, y = (X[:100], y[:100]) if goal == "margin" else (X[50:], y[50:])
    assert Separator(goal).fit(X + shift, y).coef_ == pytest.approx(
        Separator(goal).fit(X, y).coef_, rel=1e-4
    )


@pytest.mark.parametrize("basis", ["quadratic", "ellipsoid", "polynomial"])
def test_a_shift_leaves_the_curves_that_can_be_drawn(basis):
    X, y = disc(150)
    assert np.array_equal(Separator(basis=basis, degree=4).fit(X + 1e4, y).predict(X + 1e4), y)
    X, y = disc(150, 0.1)
    near, far = (Separator("slack", basis, degree=4).fit(Z, y).slack_.sum() for Z in (X, X + 1e4))
    assert far == pytest.approx(near, rel=1e-6)


@pytest.mark.parametrize("basis", ["linear", "quadratic"])
def test_standardising_equals_scaling_the_columns(basis):
    X, y = halves(80, 2, 0.1)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    model = Separator("tradeoff", basis, standardize=True).fit(X * [1e-6, 1e9], y)
    plain = Separator("tradeoff", basis).fit(Z, y)
    assert model.margin_ == pytest.approx(plain.margin_, rel=1e-4)
    assert model.decision_function(X * [1e-6, 1e9]) == pytest.approx(
        plain.decision_function(Z), abs=1e-3
    )


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("basis", ["quadratic", "ellipsoid"])
def test_the_bound_holds_however_early_the_fit_ends(goal, basis, limit):
    X, y = disc(2400, 0.0 if goal == "margin" else 0.05)
    best = Separator(goal, basis).fit(X, y).certificate_
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = Separator(goal, basis, **limit).fit(X, y)
    early = model.certificate_
    assert early.bound <= best.objective * (1 + 1e-9)
    assert early.objective == pytest.approx(objective(model, X, y))
    assert [each.category for each in caught] == [ConvergenceWarning] * (early.status == "stopped")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.integers(2, 14), st.integers(1, 6), st.sampled_from(GOALS))
def test_small_tied_problems_are_solved(seed, n, p, goal):
    X, y = np.random.default_rng(seed).integers(0, 3, (n, p)), np.arange(n) % 2
    model = Separator(goal)
    if (best := optimum(model, X, y, np.ones(n))) == np.inf:
        with pytest.raises(InfeasibleError) as caught:
            model.fit(X, y)
        assert_in_both_hulls(caught.value.proof, X, y)
    else:
        assert model.fit(X, y).certificate_.objective == pytest.approx(best, abs=1e-6)


# The default goal rightly refuses the checks' overlapping classes.
@estimator_checks.parametrize_with_checks([Separator("slack"), Separator("tradeoff")])
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Separator("widest"), "goal must be"),
        (Separator(basis="cubic"), "basis must be"),
        (Separator(basis="polynomial", degree=0), "degree must be"),
        (Separator(basis="polynomial", degree=10**9), "Lower the degree"),
        (Separator(basis="ellipsoid"), "up to 30 columns"),
        (Separator(basis=lambda X: X[:3]), "a row for each"),
        (Separator(basis=lambda X: X * np.nan), "What basis returns contains NaN"),
        (Separator("tradeoff", C=0), "C must be"),
    ],
)
def test_a_bad_parameter_is_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*halves(10, 31))


def test_other_than_two_classes_or_too_much_data_are_refused():
    with pytest.raises(InputError, match="one class"):
        Separator().fit(np.eye(3), [1, 1, 0], [1, 1, 0])
    with pytest.raises(InputError, match="two classes, and y has 3"):
        Separator().fit(np.eye(3), [0, 1, 2])
    with pytest.raises(InputError, match="Use LinearSVC"):
        Separator().fit(sparse.eye_array(4001), np.arange(4001) % 2)


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("basis", ["quadratic", "ellipsoid"])
def test_an_audit_passes_a_fit_and_fails_a_spoiled_one(goal, basis):
    X, y = disc(60, 0.0 if goal == "margin" else 0.2)
    model = Separator(goal, basis).fit(X, y)
    assert audit.certify(model, X, y, None, None, None).status == "optimal"
    model.intercept_ += 0.5
    spoiled = audit.certify(model, X, y, None, None, None)
    assert spoiled.status == "suboptimal"
    assert spoiled.objective == pytest.approx(objective(model, X, y))
    assert spoiled.bound == pytest.approx(model.certificate_.bound)


def test_a_plot_joins_the_closest_points():
    X, y = halves(30, 2)
    model = Separator().fit(X, y)
    assert model.plot(X, y, Figure().subplots()).lines[-1].get_xydata() == pytest.approx(
        model.closest_points_
    )


def run(X, y, *arguments):
    frame = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "kind": np.where(y, "yes", "no")})
    command = ["fit", "-", "--target", "kind", "--model", "separator", *arguments]
    return CliRunner().invoke(main, command, input=frame.to_csv(index=False))


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ([], Separator(standardize=True)),
        (["--file-units"], Separator()),
        (["--goal", "tradeoff", "--C", "0.1"], Separator("tradeoff", C=0.1, standardize=True)),
        (
            ["--basis", "polynomial", "--degree", "4"],
            Separator("margin", "polynomial", degree=4, standardize=True),
        ),
    ],
)
def test_the_command_matches_python(arguments, model):
    X, y = halves(50, 2)
    result, model = json.loads(run(X, y, "--json", *arguments).stdout), clone(model).fit(X, y)
    assert result["margin"] == pytest.approx(model.margin_)
    assert list(result["coefficients"].values()) == pytest.approx(model.coef_[0])
    assert f"margin {model.margin_:.6g}" in run(X, y, *arguments).stdout


def test_the_command_proves_that_there_is_no_margin():
    X, y = disc(50)
    done = run(X, y, "--json")
    assert done.exit_code == 3
    assert "lies in both convex hulls" in done.stderr
    proof, weights = json.loads(done.stdout)["proof"], np.zeros(50)
    weights[np.subtract(proof["data_rows"], 1)] = proof["weights"]
    assert_in_both_hulls({"point": list(proof["point"].values()), "weights": weights}, X, y)
    assert run(X, y, "--C", "2").exit_code == run(X, np.arange(50) < 0).exit_code == 2


def test_the_command_says_which_class_an_ellipsoid_would_hold():
    text = "x,place\n-3,outside\n0,inside\n1,inside\n4,outside\n"
    command = "fit - --target place --model separator --basis ellipsoid"
    done = CliRunner().invoke(main, command.split(), input=text)
    assert done.exit_code == 3
    assert "to enclose inside, rename it" in done.stderr


@pytest.mark.parametrize("goal", ["margin", "slack", "tradeoff"])
@pytest.mark.parametrize("scales", [[1e-3, 1, 1e3], [1e-4, 1, 1], [1e4] * 3], ids=str)
def test_an_ellipsoid_is_proven_on_very_unequal_scales(goal, scales):
    X = np.random.default_rng(1).standard_normal((60, 3))
    y = np.linalg.norm(X, axis=1) < 1.5
    X = (X * np.where(y, 0.95, 1.05)[:, None] + 1) * scales
    y[:4] ^= goal != "margin"
    model = Separator(goal, "ellipsoid").fit(X, y)
    slack = np.maximum(1 - (2 * y - 1) * model.decision_function(X), 0).sum()
    objective = slack + (goal != "slack") * np.linalg.norm(model.coef_)
    assert model.certificate_.status == "optimal"
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-7)
    assert goal != "margin" or slack == 0


@pytest.mark.parametrize("scale", [0.1, 30.0])
def test_an_ellipsoid_among_many_rows_is_that_of_the_rows_that_hold_it(scale):
    X = np.random.default_rng(2).standard_normal((1500, 2))
    y = np.linalg.norm(X * [1, 0.3], axis=1) < 1
    X = X * np.where(y, 0.9, 1.1)[:, None] * scale
    model = Separator(basis="ellipsoid").fit(X, y)
    assert model.certificate_.status == "optimal"
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1 - 1e-9
    held = np.argsort(model.certificate_.dual)[-100:]
    fewer = Separator(basis="ellipsoid").fit(X[held], y[held]).certificate_
    assert model.certificate_.objective == pytest.approx(fewer.objective, rel=2e-6)
