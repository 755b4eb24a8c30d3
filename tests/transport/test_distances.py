"""The earth mover's distance, against linear programs and closed forms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import wasserstein_distance
from sklearn.neighbors import KNeighborsClassifier

from tightfit import InputError, emd, pairwise_emd, solve_transport
from transport.oracle import as_routes, least_cost

RNG = np.random.default_rng(0)
POINTS, RANDOM = RNG.random((12, 2)), RNG.random((12, 12))
GROUNDS = {
    "metric": cdist(POINTS, POINTS),
    "one-way metric": cdist(POINTS, POINTS) + (POINTS[:, :1] - POINTS[:, 0]).clip(min=0),
    "squared": cdist(POINTS, POINTS, "sqeuclidean"),
    "lopsided": RANDOM,
    "negative": RANDOM - 0.5,
    "forbidden": np.where(np.eye(12, k=1), np.inf, RANDOM),
}


def histograms(count, bins, seed=0):
    rng = np.random.default_rng(seed)
    masses = rng.integers(0, 4, (count, bins)) + np.eye(bins)[rng.integers(bins, size=count)]
    return masses / masses.sum(axis=1, keepdims=True)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 19), st.booleans())
def test_the_circle_agrees_with_the_best_of_all_cuts(seed, bins, count, even):
    rng, H = np.random.default_rng(seed), histograms(count, bins, seed)
    positions = np.arange(bins) * 7 / bins if even else rng.integers(-20, 20, bins) / 2
    order = np.argsort(positions % 7)
    steps = np.diff((positions % 7)[order], append=(positions % 7).min() + 7)
    crossing = (H[:, None] - H)[..., order].cumsum(axis=2)
    best = (abs(crossing[..., None, :] - crossing[..., None]) @ steps).min(axis=2)
    ground = {"positions": None if even else positions, "period": 7}
    np.testing.assert_allclose(pairwise_emd(H, **ground), best, atol=1e-13)
    np.testing.assert_allclose(pairwise_emd(H[:3], H, **ground), best[:3], atol=1e-13)


def test_the_circle_agrees_with_a_linear_program():
    (a, b), positions = histograms(2, 15), np.random.default_rng(0).uniform(0, 360, 15)
    apart = abs(positions - positions[:, None])
    best = least_cost(a, b, np.minimum(apart, 360 - apart))
    assert emd(a, b, positions=positions, period=360) == pytest.approx(best, rel=1e-9)


def test_the_line_agrees_with_scipy():
    (a, b), positions = histograms(2, 500), np.random.default_rng(0).normal(size=500)
    best = wasserstein_distance(positions, positions, a, b)
    assert emd(1e300 * a, 1e-300 * b, positions=positions) == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("name", GROUNDS)
def test_any_ground_cost_agrees_with_a_linear_program(name):
    H, cost = histograms(4, 12), GROUNDS[name]
    best = np.array([[least_cost(a, b, cost) for b in H] for a in H])
    np.testing.assert_allclose(pairwise_emd(5 * H, cost=cost), best, atol=1e-10)
    np.testing.assert_allclose(pairwise_emd(H[:2], H, as_routes(cost)), best[:2], atol=1e-10)
    assert emd(H[0], H[1], cost) == pytest.approx(best[0, 1], abs=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize("bins", [30, 700])
def test_positions_equal_their_costs(metric, bins):
    H, points = histograms(3, bins), np.random.default_rng(0).random((bins, 2))
    cost = cdist(points, points, metric)
    best = [[solve_transport(a, b, cost).cost for b in H] for a in H]
    for ground in {"cost": cost}, {"positions": points, "metric": metric}:
        np.testing.assert_allclose(pairwise_emd(H, **ground, verbose=True), best, rtol=1e-9)
        assert emd(H[0], H[1], **ground) == pytest.approx(best[0][1], rel=1e-9)


def test_a_huge_ground_cost_carries_no_rounding():
    H = np.hstack([histograms(5, 6, 1), histograms(5, 6, 2)])
    apart = np.not_equal.outer(np.arange(12) < 6, np.arange(12) < 6)
    huge, shut = (np.where(apart, value, GROUNDS["metric"]) for value in (1e20, np.inf))
    best = [[least_cost(a / 2, b / 2, shut) for b in H] for a in H]
    np.testing.assert_allclose(pairwise_emd(H, cost=huge), best, atol=1e-10)


def test_the_two_sides_may_have_different_bins():
    assert emd([1, 1], [1, 1, 2], [[0, 1, 2], [2, 1, 0]]) == pytest.approx(0.25)


def test_labelled_bins_are_matched_by_name():
    a, b = pd.Series({"x": 1, "y": 0, "z": 0}), pd.Series({"y": 1, "z": 0, "x": 0})
    assert emd(a, b) == 1
    assert emd(a, b, positions={"z": 9, "y": 4, "x": 0}) == 4
    assert pairwise_emd(a.to_frame().T, b.to_frame().T).tolist() == [[1]]


@pytest.mark.parametrize("ground", [{}, {"period": 1}, {"cost": GROUNDS["squared"]}])
def test_the_table_feeds_scikit_learn(ground):
    H, y = np.unique(histograms(150, 12), axis=0), np.arange(150) % 3
    table = pairwise_emd(H, **ground)
    assert (table == table.T).all()
    assert not table.diagonal().any()
    assert (table == pairwise_emd(H, **ground, n_jobs=1)).all()
    model = KNeighborsClassifier(1, metric="precomputed").fit(table, y)
    assert (model.predict(pairwise_emd(H[:9], H, **ground)) == y[:9]).all()


@pytest.mark.parametrize("labels", [[2, 0, 1], [0, 1, 5]])
def test_numbered_bins_out_of_step_are_not_taken_for_neighbours(labels):
    a, b = pd.Series([1, 0, 0], labels), pd.Series([0, 0, 1], labels)
    with pytest.raises(InputError, match="even steps"):
        emd(a, b)
    with pytest.raises(InputError, match="even steps"):
        pairwise_emd(pd.DataFrame([a, b]))
    assert emd(a, b, positions=a.index) == abs(labels[0] - labels[2])


def test_counts_of_different_values_are_not_matched_by_position():
    with pytest.raises(InputError, match="lacks"):
        emd({0: 1, 1: 1, 2: 1}, {1: 1, 2: 1, 3: 1})


def test_squared_distances_on_a_line_equal_their_cost_table():
    rng = np.random.default_rng(0)
    x, H = rng.integers(0, 20, 15) / 3, rng.random((9, 15)) * (rng.random((9, 15)) < 0.7)
    expected = pairwise_emd(H, cost=(x[:, None] - x) ** 2)
    assert pairwise_emd(H, positions=x, metric="sqeuclidean") == pytest.approx(expected, 1e-9)
    found = pairwise_emd(H[:2], H, positions=x, metric="sqeuclidean")
    assert found == pytest.approx(expected[:2], 1e-9)


def test_a_few_of_very_many_bins_give_the_distances_of_those_few():
    rng = np.random.default_rng(0)
    x, H = rng.normal(size=(3000, 7)), np.zeros((4, 3000))
    H[:, ::200] = rng.random((4, 15))
    expected = pairwise_emd(H[:, ::200], positions=x[::200])
    assert pairwise_emd(H, positions=x) == pytest.approx(expected, 1e-9)
