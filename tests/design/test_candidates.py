"""Grids and model matrices."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure

from tightfit import InfeasibleError, InputError, candidate_runs, optimal_design

FACTORS = {"temp": (20, 80), "time": [1, 2, 4], "catalyst": ["A", "B", "C"]}


def assert_spans(candidates, columns):
    expected = np.column_stack(columns).astype(float)
    rank = np.linalg.matrix_rank
    assert candidates.shape[1] == rank(candidates.matrix) == rank(expected)
    assert rank(np.hstack([candidates.matrix, expected])) == rank(expected)


@pytest.mark.parametrize("coded", [True, False])
def test_each_model_spans_its_terms(coded):
    temp, time, catalyst = candidate_runs(FACTORS).runs.to_numpy().T
    levels = [catalyst == level for level in "ABC"]
    slopes = [x * level for x in (temp, time) for level in levels]
    for model, intercept, columns in [
        ("linear", True, [temp, time, *levels]),
        ("linear", False, [temp, time, *levels]),
        ("interaction", True, [*levels, *slopes, temp * time]),
        ("quadratic", True, [*levels, *slopes, temp * time, temp**2, time**2]),
        (["temp^2"], True, [temp**0, temp**2]),
        (["temp", "temp^2"], False, [temp, temp**2]),
        (["temp*catalyst"], True, [temp**0, *slopes[:3]]),
        (["catalyst", "temp*catalyst"], True, [*levels, *slopes[:3]]),
    ]:
        assert_spans(candidate_runs(FACTORS, model, intercept=intercept, coded=coded), columns)


def test_two_categories_without_an_intercept_are_identified():
    candidates = candidate_runs({"a": list("xyz"), "b": list("uv")}, "interaction", intercept=False)
    assert_spans(candidates, np.eye(6))


@pytest.mark.parametrize("criterion", "DAEI")
def test_the_order_of_levels_does_not_matter(criterion):
    values = [
        optimal_design(candidate_runs({"x": (0, 1), "c": list(levels)}), criterion).certificate
        for levels in ("ABC", "CAB")
    ]
    assert values[0].objective == pytest.approx(values[1].objective, 1e-6)


def test_forbidden_runs_are_left_out():
    rules = [{"temp": (60, 80), "catalyst": ["B", "C"]}, lambda runs: runs.time * runs.temp < 30]
    runs = candidate_runs(FACTORS, forbid=rules).runs
    assert len(runs) == 45 - 12 - 3
    assert runs.query("temp >= 60 and catalyst != 'A' or time * temp < 30").empty


def test_a_cubic_in_raw_degrees_has_the_known_design():
    design = optimal_design(candidate_runs({"heat": (1000, 1200)}, "cubic", levels=201), n_runs=8)
    assert design.to_frame().heat.tolist() == [1000, 1055, 1145, 1200]  # At 1 / sqrt(5).


def test_levels_are_as_a_person_would_write_them():
    assert candidate_runs({"x": (0, 0.4)}).runs.x.tolist() == [0, 0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_candidates_and_runs_already_made(frame):
    candidates = candidate_runs(frame({"x": [0, 1, 2], "c": ["a", "b", "a"]}), "linear")
    design = optimal_design(candidates, n_runs=1, existing=frame({"c": ["a", "b"], "x": [0, 1]}))
    assert design.counts.tolist() == [0, 0, 1]


def test_too_few_levels_name_the_terms():
    with pytest.raises(InfeasibleError, match=r"Intercept, x\^2"):
        optimal_design(candidate_runs({"x": [0, 1], "z": (0, 1)}))


def test_names_stay_text_in_a_picture():
    design = optimal_design(candidate_runs({r"$\x$": (0, 1), "c": [r"$\y$", "b"]}), n_runs=6)
    for columns in (None, "c"):
        design.plot(Figure().subplots(), columns).figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        ({}, {}, "empty"),
        ({"x": (2, 1)}, {}, "must rise"),
        ({"x": 3}, {}, "tuple or a list"),
        ({"x": [1, np.nan]}, {}, "missing"),
        (FACTORS, {"model": "quartic"}, "model must be"),
        (FACTORS, {"model": ["heat"]}, "names 'heat'"),
        (FACTORS, {"model": ["catalyst^2"]}, "categorical"),
        (FACTORS, {"forbid": {"catalyst": "D"}}, "none of the levels"),
        (dict.fromkeys(map(str, range(30)), (0, 1)), {}, "limit"),
    ],
)
def test_bad_factors_are_named(factors, options, message):
    with pytest.raises(InputError, match=message):
        candidate_runs(factors, **options)
