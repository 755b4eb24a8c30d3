"""Bad input gets an error that names the cause."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from tightfit import (
    InfeasibleError,
    InputError,
    emd,
    pairwise_emd,
    solve_transport,
    transport_points,
)
from transport.oracle import as_routes, clouds

ONES, COST = [1, 1], np.ones((2, 2))
TABLE = pd.DataFrame(COST, ["p", "q"], ["a", "b"])
TWICE = sparse.coo_array(([1.0, 2.0], ([0, 0], [0, 0])), (2, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve_transport([2, 1], ONES, COST), "allow_surplus=True"),
        (lambda: solve_transport([1e12 + 1, 1], [1e12, 1], COST), "allow_surplus=True"),
        (lambda: solve_transport([3, -1], ONES, TABLE), r"negative \(-1\) at 'q'"),
        (lambda: solve_transport(ONES, [np.nan, 1], COST), "demand is NaN at position 0"),
        (lambda: solve_transport([np.inf, 1], ONES, COST, True), "supply is infinite"),
        (lambda: solve_transport([], [], np.ones((0, 0))), "one number for each place"),
        (
            lambda: solve_transport(ONES, ONES, TABLE.where([[True, False]] * 2)),
            "NaN from 'p' to 'b'",
        ),
        (lambda: solve_transport(ONES, ONES, -COST * np.inf), "-inf from"),
        (lambda: solve_transport(ONES, [2], [[1, 1]]), "Transpose"),
        (lambda: solve_transport(ONES, ONES, [["a", "b"]] * 2), "must hold numbers"),
        (lambda: solve_transport(ONES, ONES, TWICE), "twice"),
        (lambda: solve_transport({"p": 1, "r": 1}, ONES, TABLE), "'r'"),
        (lambda: solve_transport({"p": 1}, {"a": 1}, {("p", "b"): 1}), "'b', which demand lacks"),
        (lambda: solve_transport(ONES, ONES, COST, "no"), "True or False"),
        (lambda: solve_transport([1e100], [1e100], [[1e250]]), "overflows"),
        (lambda: solve_transport([1], [1], [[1e300]]), "over 1e290"),
        (lambda: transport_points([[0, 0]], [[0]]), "2 coordinates"),
        (lambda: transport_points([[0, np.nan]], [[0, 0]]), "NaN at row 0"),
        (lambda: transport_points([0, 1], [0], [1]), "1 entries for 2 points"),
        (lambda: transport_points([0], [0], metric="cosine"), "metric must be"),
        (lambda: transport_points([[120, 0]], [[0, 0]], metric="great_circle"), "latitude first"),
        (lambda: emd([0, 0], ONES), "a is zero everywhere"),
        (lambda: emd(ONES, [1, -1]), "b is negative"),
        (lambda: emd(ONES, [1, 1, 1]), "2 and 3 bins"),
        (lambda: emd(COST, COST), "one mass for each bin"),
        (lambda: emd(ONES, ONES, COST, [0, 1]), "either cost"),
        (lambda: emd(ONES, ONES, positions=[0]), "1 entries for 2 bins"),
        (lambda: emd(ONES, ONES, period=0), "above 0"),
        (lambda: emd(ONES, ONES, positions=COST, period=1), "period needs"),
        (lambda: pairwise_emd([[1, 1], [1, np.nan]]), "Row 1 of H is NaN"),
        (lambda: pairwise_emd(ONES), "one histogram in each row"),
    ],
)
def test_the_cause_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_demand_above_supply_has_no_solution():
    with pytest.raises(InfeasibleError, match="1 above the supply of 2") as caught:
        solve_transport(ONES, [2, 1], TABLE, allow_surplus=True)
    assert caught.value.proof["customers"].tolist() == ["a", "b"]


def test_unreachable_places_are_named():
    table = pd.DataFrame([[1, 1], [1, np.inf]], ["p", "q"], ["a", "b"])
    with pytest.raises(InfeasibleError, match=r"customer 'b'.*\('p'\) have 1"):
        solve_transport([1, 5], [1, 2], table, allow_surplus=True)
    with pytest.raises(InfeasibleError, match="customer 'b'"):
        emd([0, 1], ONES, table)


@pytest.mark.parametrize("form", [np.asarray, as_routes])
def test_a_bottleneck_in_a_large_problem_is_found(form):
    cost = clouds(400, 400)[2]
    cost[19:, :20] = np.inf
    with pytest.raises(InfeasibleError) as caught:
        solve_transport(np.ones(400), np.ones(400), form(cost))
    proof = caught.value.proof
    assert (proof["customers"].tolist(), proof["shortfall"]) == (list(range(20)), 1)
    assert proof["suppliers"].tolist() == list(range(19))
