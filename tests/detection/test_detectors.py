"""Detectors, against linear programs and a plain sort."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats
from scipy.optimize import linprog

from tightfit import ConvergenceWarning, InputError, detector_tradeoff, optimal_detector

P, Q = [0.70, 0.20, 0.05, 0.05], [0.10, 0.10, 0.70, 0.10]
SEEDED = settings(derandomize=True, max_examples=80, deadline=None)


def normalised(masses):
    masses = np.array(masses, float)
    return masses / masses.sum(axis=1, keepdims=True)


def small_counts(hypotheses):
    def tables(size):
        row = st.lists(st.integers(0, 4), min_size=size, max_size=size).filter(any)
        return st.lists(row, min_size=hypotheses, max_size=hypotheses)

    return st.integers(1, 7).flatmap(tables).map(normalised)


def least_worst_error(table):
    m, n = table.shape
    hits = np.eye(m)[:, :, None] * table[:, None]
    return linprog(
        np.append(np.zeros(m * n), 1),
        np.column_stack([-hits.reshape(m, -1), -np.ones(m)]),
        -np.ones(m),
        np.column_stack([np.tile(np.eye(n), m), np.zeros(n)]),
        np.ones(n),
    ).fun


def assert_sound(detector, table):
    T = detector.matrix
    assert T.min() >= 0
    assert np.abs(T.sum(axis=0) - 1).max() <= 1e-15 * len(T)
    assert np.allclose(detector.detection_probabilities, T @ table.T, rtol=1e-11, atol=0)
    assert detector.certificate.status == "optimal"
    assert 0 <= detector.certificate.relative_gap <= (1e-9 if len(T) == 2 else 1e-7)


def test_the_known_minimax_rule():
    detector = optimal_detector(P, Q)
    assert detector.matrix == pytest.approx(np.array([[1, 2 / 3, 0, 0], [0, 1 / 3, 1, 1]]))
    assert (detector.false_positive, detector.false_negative) == pytest.approx((1 / 6, 1 / 6))
    assert detector.certificate.dual == pytest.approx([1 / 3, 2 / 3])


@SEEDED
@given(small_counts(2), st.sampled_from([0, 0.05, 0.25, 1 / 3, 0.5, 1]))
def test_two_hypotheses_with_zeros_and_ties(table, level):
    p, q = table
    minimax, limited = optimal_detector(p, q), optimal_detector(p, q, max_false_positive=level)
    weighted, curve = optimal_detector(p, q, weight=4 * level), detector_tradeoff(p, q)
    for detector in (minimax, limited, weighted):
        assert_sound(detector, table)
        assert detector.randomised.sum() <= 1
    assert minimax.errors == pytest.approx(least_worst_error(table))
    best = 1 + linprog(-q, [p], [level], bounds=(0, 1)).fun
    assert (limited.false_negative, curve.at(level)) == pytest.approx((best, best))
    assert limited.false_positive <= level * (1 + 1e-14)
    assert not limited.matrix[1, q == 0].any()
    assert weighted.matrix[0].tolist() == (p >= 4 * level * q).tolist()

    rules = np.array(list(product([0, 1], repeat=len(p))))
    reached = np.column_stack([rules @ p, (1 - rules) @ q])
    frame = curve.to_frame()
    for point in frame[frame.deterministic].to_numpy()[:, :2]:
        assert np.abs(reached - point).max(axis=1).min() < 1e-12
    assert (curve.at(reached[:, 0].clip(0, 1)) <= reached[:, 1] + 1e-12).all()
    assert frame[frame.minimax].false_negative.tolist() == pytest.approx([minimax.errors[1]])
    assert (np.diff(frame.false_positive) >= -1e-15).all()
    assert (np.diff(curve.false_positive) - np.diff(curve.false_negative) > 0).all()


def large_tables():
    rng, x = np.random.default_rng(0), np.linspace(-39, 60, 70_000)
    close = 1 + 1e-9 * rng.random((2, 70_000))
    close[0, :9] = close[1, 9:20] = 0
    return {
        "uniform": rng.random((2, 70_000)),
        "heavy": rng.lognormal(0, 12, (2, 70_000)),
        "counts": rng.poisson(1, (2, 70_000)),
        "equal": np.ones((2, 9000)),
        "close": close,
        "disjoint": np.kron(np.eye(2), np.ones(5000)),
        "far": [stats.norm.pdf(x), stats.norm.pdf(x, 20)],
    }


@pytest.mark.parametrize("masses", large_tables().values(), ids=large_tables())
def test_many_outcomes_agree_with_a_sort(masses):
    p, q = table = normalised(masses)
    with np.errstate(all="ignore"):
        order = np.argsort(np.log(p) - np.log(q))
    taken, left = np.append(0, np.cumsum(p[order])), np.append(np.cumsum(q[order][::-1])[::-1], 0)
    minimax = optimal_detector(p, q)
    assert_sound(minimax, table)
    assert np.allclose(minimax.errors, np.interp(0, taken - left, taken), rtol=1e-9, atol=0)
    assert minimax.randomised.sum() <= 1
    for level in (0, 1e-30, 0.01, 0.7, 1):
        detector = optimal_detector(p, q, max_false_positive=level)
        assert_sound(detector, table)
        assert detector.false_positive <= level * (1 + 1e-11)
        assert detector.false_negative == pytest.approx(np.interp(level, taken, left), abs=1e-11)


def test_rounding_is_no_reason_to_randomise():
    detector = optimal_detector([0.1, 0.2, 0.7], [0.5, 0.4, 0.1], max_false_positive=0.3)
    assert detector.matrix[1].tolist() == [1, 1, 0]


@SEEDED
@given(st.integers(3, 4).flatmap(small_counts))
def test_minimax_among_more_hypotheses_matches_the_linear_program(table):
    detector = optimal_detector(*table)
    assert_sound(detector, table)
    assert detector.errors.max() == pytest.approx(least_worst_error(table), abs=1e-9)
    assert not detector.matrix[:, table.any(axis=0)][table[:, table.any(axis=0)] == 0].any()


@pytest.mark.parametrize("size", [10, 20_000])
@pytest.mark.parametrize("apart", [0.5, 15])
def test_the_least_favourable_prior_proves_the_minimax_rule(size, apart):
    x = np.linspace(-15, 45, size)
    table = normalised([stats.norm.pdf(x, apart * j) for j in range(3)])
    detector = optimal_detector(*table)
    assert_sound(detector, table)
    bound = np.sort(detector.certificate.dual[:, None] * table, axis=0)[:-1].sum()
    assert detector.errors.max() <= bound * (1 + 1e-7)


def test_the_least_expected_cost_is_the_best_of_all_rules():
    rng = np.random.default_rng(0)
    table, prior, cost = normalised(rng.random((3, 5))), [0.6, 0.3, 0.1], rng.uniform(-1, 9, (3, 3))
    costs = [(cost[list(rule)] * prior * table.T).sum() for rule in product(range(3), repeat=5)]
    detector = optimal_detector(*table, prior=prior, cost=cost)
    assert detector.certificate.objective == pytest.approx(min(costs))
    assert detector.certificate.status == "optimal"


def test_decisions_are_seeded_and_follow_the_matrix():
    detector, seen = optimal_detector(P, Q), np.tile(np.arange(4), (30_000, 1))
    decided = detector.decide(seen, 0)
    assert decided.mean(axis=0) == pytest.approx(detector.matrix[1], abs=0.01)
    assert (decided == detector.decide(seen, 0)).all()
    assert detector.decide(2) == 1
    for bad in (-1, 4, 0.5, "a"):
        with pytest.raises(InputError, match="from 0 to 3"):
            detector.decide([bad])


def test_labelled_outcomes_are_matched_by_label():
    well = pd.Series(P, list("abcd"), name=r"$\well$")
    detector = optimal_detector(well, pd.Series(Q, list("abcd"), name="ill")[::-1])
    assert detector.to_frame().loc["b", "ill"] == pytest.approx(1 / 3)
    assert detector.decide(["d", "a"]).tolist() == [1, 0]
    detector.plot(Figure().subplots()).figure.draw_without_rendering()
    with pytest.raises(InputError, match="'e' is none"):
        detector.decide(["e"])


def test_the_curve_has_the_area_of_the_rank_statistic():
    assert detector_tradeoff([0.8, 0.2], [0.3, 0.7]).area == pytest.approx(0.56 + (0.24 + 0.14) / 2)


def test_float32_and_negative_zero_are_ordinary():
    assert optimal_detector(np.float32(P), np.float32(Q)).errors == pytest.approx(1 / 6)
    assert optimal_detector([1, -0.0], [-0.0, 1]).errors.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([0.5, 0.6], [0.5, 0.5]), {}, "p totals 1.1"),
        (([0.5, 0.5], [1.5, -0.5]), {}, r"q is negative \(-0.5\) at position 1"),
        (([np.nan, 1], [0.5, 0.5]), {}, "NaN at position 0"),
        ((P, Q, [1]), {}, "hypothesis 2 has 1"),
        (([], []), {}, "list of probabilities"),
        (({"a": 1}, {"b": 1}), {}, "not listed under every"),
        ((P, Q), {"weight": -1}, "weight"),
        ((P, Q), {"max_false_positive": 5}, "from 0 to 1"),
        ((P, Q), {"weight": 1, "max_false_positive": 0.1}, "only one"),
        ((P, Q, P), {"weight": 1}, "two hypotheses"),
        ((P, Q), {"prior": [1]}, "2 entries"),
        ((P, Q), {"cost": [1, 2]}, "2 x 2"),
        ([P] * 101, {}, "at most 100"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        optimal_detector(*arguments, **options)


def test_a_labelled_prior_and_cost_are_matched_to_the_hypotheses():
    p, q = pd.Series([0.7, 0.2, 0.1], name="well"), pd.Series([0.1, 0.2, 0.7], name="ill")
    cost = pd.DataFrame([[0, 9], [1, 0]], ["well", "ill"], ["well", "ill"])
    wanted = optimal_detector(p, q, prior=[0.8, 0.2], cost=cost.to_numpy()).certificate.objective
    for found in (
        optimal_detector(p, q, prior={"ill": 0.2, "well": 0.8}, cost=cost.iloc[::-1]),
        optimal_detector(p, q, prior=pd.Series([0.8, 0.2]), cost=cost.iloc[:, ::-1]),
        optimal_detector(list(p), list(q), prior=pd.Series([0.2, 0.8], [1, 0]), cost=cost),
    ):
        assert found.certificate.objective == wanted
    with pytest.raises(InputError, match="'sick'"):
        optimal_detector(p, q, prior={"sick": 0.2, "well": 0.8})


def test_a_tiny_chance_of_the_first_decision_keeps_its_digits():
    p, q = [1 - 5e-17, 5e-17, 0], [0, 1e-3, 1 - 1e-3]
    detector = optimal_detector(p, q)
    assert detector.certificate.status == "optimal"
    assert detector.errors == pytest.approx([5e-17, 5e-17], rel=1e-9, abs=0)


def test_many_hypotheses_show_progress_and_keep_a_time_limit(capsys):
    rows = np.random.default_rng(0).lognormal(0, np.linspace(0.2, 3, 12)[:, None], (12, 200))
    rows /= rows.sum(axis=1, keepdims=True)
    best = optimal_detector(*rows, verbose=True).certificate
    assert "100%" in capsys.readouterr().err
    weighted = best.dual[:, None] * rows
    assert best.objective == pytest.approx(weighted.sum() - weighted.max(axis=0).sum(), rel=1e-8)
    with pytest.warns(ConvergenceWarning, match="time_limit"):
        early = optimal_detector(*rows, time_limit=0).certificate
    assert early.bound <= best.objective < early.objective
