"""MCP, SCAD and bridge fits are what their certificates say."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from likelihoods import FAMILIES, Likelihood, bent, simulate_family
from reference import simulate
from tightfit import (
    GLM,
    GLMCV,
    BridgeRegression,
    InputError,
    Lasso,
    MCPRegression,
    MCPRegressionCV,
    SCADRegression,
    SeparationError,
    certify,
    fit_path,
)

PENALTIES = {
    "mcp": (MCPRegression, 3.0, lambda t, a: bent("mcp", t, a, 3.0)),
    "scad": (SCADRegression, 3.7, lambda t, a: bent("scad", t, a, 3.7)),
    "root": (BridgeRegression, 0.5, lambda t, a: a * np.sqrt(t)),
    "count": (BridgeRegression, 0.0, lambda t, a: a * (t > 0)),
}


@pytest.mark.parametrize("name", PENALTIES)
@pytest.mark.parametrize("seed", range(6))
def test_no_single_coefficient_can_improve_the_answer(name, seed):
    (kind, shape, penalty), rng = PENALTIES[name], np.random.default_rng(seed)
    X, y = simulate(30, [8, 60][seed % 2], seed, density=0.7)
    X *= 10.0 ** rng.integers(-2, 2, X.shape[1])
    weights, alpha, standardize = rng.choice([0, 1, 2], 30), 0.1 * y.std(), seed > 3
    bounds = (-1.0, 3.0) if seed == 2 else (-np.inf, np.inf)
    model = kind(alpha, shape, standardize=standardize, bounds=bounds)
    model.fit(sparse.csr_array(X) if seed % 3 else X, y, weights)
    reference = Likelihood("gaussian", X, y, weights, standardize=standardize)
    loss, slopes, _ = reference.loss(model.coef_, model.intercept_)
    paid = penalty(abs(model.coef_) * reference.units, alpha)
    assert model.certificate_.status == certify(model, X, y, weights).status == "local"
    assert model.certificate_.bound == -np.inf
    assert model.certificate_.objective == pytest.approx(loss + paid.sum())
    grid = np.linspace(-4, 4, 8001)[:, None] * y.std() / reference.deviation
    trials = np.clip(np.vstack([grid, 0 * grid[:1]]), *bounds)
    moves = trials - model.coef_
    rises = slopes * moves + (moves * reference.deviation) ** 2 / 2
    rises += penalty(abs(trials) * reference.units, alpha) - paid
    assert rises.min() >= -1e-6 * model.certificate_.objective
    model.coef_ = 0.7 * model.coef_ + 0.1
    assert certify(model, X, y, weights).status == "suboptimal"


@pytest.mark.parametrize(("kind", "objective"), [(MCPRegression, 1.5), (SCADRegression, 2.35)])
def test_a_stationary_zero_is_left_for_a_better_valley(kind, objective):
    x = np.array([-0.1, 0.1, -0.1, 0.1])
    model = kind(1, standardize=False).fit(x[:, None], 50 * x)
    assert (model.coef_[0], model.certificate_.objective) == pytest.approx((50, objective))


@pytest.mark.parametrize("penalty", ["mcp", "scad", "bridge"])
def test_a_wide_path_starts_empty_and_finds_the_true_columns_unshrunk(penalty):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 900))
    y = X[:, :3] @ [3, -2, 2] + 0.3 * rng.standard_normal(100)
    path = fit_path(X, y, penalty=penalty, alphas=40)
    assert {each.status for each in path.certificates + certify(path, X, y)} == {"local"}
    counts = np.count_nonzero(path.coefs, axis=1)
    assert counts[0] == 0 < counts[1]
    assert path.coefs[counts == 3][-1, :3] == pytest.approx([3, -2, 2], abs=0.1)


def test_cross_validation_keeps_fewer_false_columns_than_the_lasso():
    X, y = simulate(150, 40, seed=1)
    model = MCPRegressionCV(rule="1se").fit(X, y)
    lasso = GLMCV(rule="1se").fit(X, y)
    assert np.count_nonzero(model.coef_) < np.count_nonzero(lasso.coef_)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("penalty", "gamma"), [("mcp", 3.0), ("scad", 3.7)])
def test_other_losses_reach_a_stationary_point(family, penalty, gamma):
    X, y = simulate_family(family, 200, 90, density=0.6)
    model = GLM(family, 0.06, penalty=penalty).fit(sparse.csr_array(X) if gamma > 3 else X, y)
    reference = Likelihood(family, X, y)
    loss, slopes, level = reference.loss(model.coef_, model.intercept_)
    sizes = abs(model.coef_) * reference.units
    rise = (bent(penalty, sizes + 1e-7, 0.06, gamma) - bent(penalty, sizes, 0.06, gamma)) / 1e-7
    slopes = (slopes - np.outer(level, reference.means)) / reference.units
    left = np.where(sizes > 0, abs(slopes + rise * np.sign(model.coef_)), abs(slopes) - rise)
    assert model.coef_.any()
    assert model.certificate_.status == "local"
    assert model.certificate_.objective == pytest.approx(
        loss + bent(penalty, sizes, 0.06, gamma).sum()
    )
    assert left.max() < 1e-3


def test_a_path_of_classes_ends_before_it_saturates():
    X, y = simulate_family("binomial", 50, 200, strength=3)
    path = fit_path(X, y, "binomial", "mcp")
    assert 1 < len(path.alphas) < 100
    assert {each.status for each in path.certificates} == {"local"}
    assert GLMCV("binomial", penalty="mcp").fit(X, y).alpha_ >= path.alphas[-1]
    with pytest.raises(SeparationError, match="Raise alpha"):
        GLM("binomial", path.alphas[-1] / 10, penalty="mcp").fit(X, y)


@pytest.mark.filterwarnings("ignore:Power atom")
@pytest.mark.parametrize("power", [1, 1.125, 1.5, 1.75, 2])
@pytest.mark.parametrize("shape", [(40, 6), (15, 30)])
def test_a_convex_bridge_is_proven_optimal(power, shape):
    X, y = simulate(*shape)
    w, b = cp.Variable(shape[1]), cp.Variable()
    paid = cp.sum(cp.power(cp.abs(cp.multiply(X.std(axis=0), w)), power))
    objective = cp.sum_squares(y - X @ w - b) / (2 * len(y)) + 0.2 * paid
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    best, model = objective.value, BridgeRegression(0.2, power).fit(X, y)
    w.value, b.value = model.coef_, model.intercept_
    assert model.certificate_.status == certify(model, X, y).status == "optimal"
    assert model.certificate_.objective == pytest.approx(objective.value)
    assert model.certificate_.bound <= best * (1 + 1e-12)


def test_a_large_gamma_gives_the_lasso():
    X, y = simulate(50, 10)
    lasso = Lasso(0.1, standardize=True).fit(X, y)
    assert MCPRegression(0.1, 1e9).fit(X, y).coef_ == pytest.approx(lasso.coef_, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MCPRegression(gamma=1), "gamma must be a finite number above 1"),
        (SCADRegression(gamma=2), "gamma must be a finite number above 2"),
        (BridgeRegression(power=2.5), "power must be"),
        (BridgeRegression(power=-1), "power must be"),
    ],
)
def test_an_invalid_shape_is_refused(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(*simulate(10, 2))


def test_a_convex_bridge_is_solved_on_columns_that_stall_descent():
    X = np.random.default_rng(0).normal(size=(16, 18))
    X[:, 0] = 0.05
    model = BridgeRegression(4e-4, 1.1, fit_intercept=False, standardize=False)
    coef = model.fit(X, y := X[:, 1] * 1e3 + 1e4).coef_
    assert model.certificate_.status == "optimal"
    slopes = 4e-4 * 1.1 * np.abs(coef) ** 0.1 * np.sign(coef)
    large = np.abs(coef) > 1
    np.testing.assert_allclose((X.T @ (y - X @ coef) / 16)[large], slopes[large], rtol=1e-2)
