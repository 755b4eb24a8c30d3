"""Plans are optimal, and their prices prove it."""

import pickle
from contextlib import nullcontext
from fractions import Fraction
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from reference import data_file
from tightfit import ConvergenceWarning, InfeasibleError, solve_transport, transport_points
from transport.oracle import (
    as_routes,
    assert_feasible,
    assert_optimal,
    clouds,
    haversine,
    least_cost,
)

FORMS = pytest.mark.parametrize("form", ["table", "routes"], indirect=True)
COSTS = {
    "near": lambda rng, cost: cost,
    "random": lambda rng, cost: rng.random(cost.shape),
    "ties": lambda rng, cost: rng.integers(0, 3, cost.shape).astype(float),
    "constant": lambda rng, cost: np.full(cost.shape, 7.0),
    "zero": lambda rng, cost: np.zeros(cost.shape),
    "negative": lambda rng, cost: cost - 0.4,
    "offset": lambda rng, cost: cost + 1e6,
    "tiny": lambda rng, cost: cost * 1e-12,
    "spread": lambda rng, cost: np.exp(8 * rng.normal(size=cost.shape)),
}


def in_rounds():
    """Send small problems to the solver for large ones."""
    return patch("tightfit.transport.solver.outer.try_small", return_value=None)


@pytest.fixture
def form(request):
    with in_rounds() if request.param == "routes" else nullcontext():
        yield {"table": np.asarray, "routes": as_routes}.get(request.param, request.param)


def test_three_places_on_a_line():
    cost = abs(np.arange(3)[:, None] - np.arange(3))
    result = solve_transport([1, 2, 4], [2, 3, 2], cost)
    assert result.cost == 3
    assert_optimal(result, np.array([1, 2, 4]), np.array([2, 3, 2]), cost)


def test_the_assignment_of_the_or_library():
    numbers = np.array(data_file("transport/orlib_assign100.txt").read_text().split(), float)
    assert solve_transport(np.ones(100), np.ones(100), numbers[1:].reshape(100, 100)).cost == 305


def test_the_warehouses_of_the_or_library():
    numbers = np.array(data_file("transport/orlib_cap41.txt").read_text().split(), float)
    customers = numbers[34:].reshape(50, 17)
    supply, demand = numbers[2:34:2], customers[:, 0]
    cost = customers[:, 1:].T / demand
    result = solve_transport(supply, demand, cost, allow_surplus=True)
    assert result.cost == pytest.approx(938_249.625, rel=1e-12)
    assert_optimal(result, supply, demand, cost, allow_surplus=True)


@pytest.mark.parametrize("kind", ["Shapes", "GRFsmooth", "WhiteNoise"])
def test_dotmark_images_get_a_whole_optimal_plan(kind):
    files = (data_file(f"transport/dotmark/{kind}/data32_100{k}.csv.gz") for k in (1, 2))
    a, b = (np.loadtxt(file, delimiter=",").ravel() for file in files)
    grid = np.indices((32, 32)).reshape(2, -1).T
    result = transport_points(grid, grid, a, b)
    assert_optimal(result, a, b, cdist(grid, grid, "sqeuclidean"))
    assert (result.plan.sum(axis=1) == a).all()


@pytest.mark.parametrize("kind", COSTS)
@pytest.mark.parametrize("shape", [(1, 1), (20, 20), (330, 290), (3, 1500), (1500, 3), (1, 2000)])
@pytest.mark.parametrize("surplus", [1, 1.3, 1e9])
def test_prices_prove_the_plan(kind, shape, surplus):
    supply, demand, cost = clouds(*shape)
    supply, cost = supply * surplus, COSTS[kind](np.random.default_rng(1), cost)
    result = solve_transport(supply, demand, cost, surplus > 1)
    assert_optimal(result, supply, demand, cost, surplus > 1)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.integers(0, 2**32), st.booleans(), st.sampled_from([np.asarray, as_routes]), st.booleans()
)
def test_awkward_problems_agree_with_a_linear_program(seed, surplus, form, large):
    with in_rounds() if large else nullcontext():
        check_awkward_problem(seed, surplus, form)


def check_awkward_problem(seed, surplus, form):
    rng = np.random.default_rng(seed)
    n, m = rng.integers(1, 9, 2)
    amounts = rng.integers(0, 4, (n, m)) * (rng.random((n, m)) < 0.4)
    supply, demand = amounts.sum(axis=1) + surplus * rng.integers(0, 3, n), amounts.sum(axis=0)
    cost = np.where(rng.random((n, m)) < rng.random() / 2, np.inf, rng.integers(-3, 6, (n, m)))
    best, mass, price = least_cost(supply, demand, cost, surplus), *rng.choice([1, 0.1, 1e12], 2)
    problem = supply * mass, demand * mass, cost * price
    if best is not None:
        result = solve_transport(*problem[:2], form(problem[2]), surplus)
        assert result.cost / (mass * price) == pytest.approx(best, abs=1e-9)
        assert_optimal(result, *problem, surplus)
        return
    with pytest.raises(InfeasibleError) as caught:
        solve_transport(*problem[:2], form(problem[2]), surplus)
    customers = caught.value.proof["customers"]
    reach = np.isfinite(cost[:, customers]).any(axis=1)
    shortfall = (demand[customers].sum() - supply[reach].sum()) * mass
    assert caught.value.proof["shortfall"] == pytest.approx(shortfall)
    assert shortfall > 0


@pytest.mark.parametrize("n", [10, 400])
def test_whole_stock_gives_a_whole_plan(n):
    rng = np.random.default_rng(0)
    supply = rng.integers(0, 10**12, n)
    demand = rng.permutation(supply)
    plan = solve_transport(supply, demand, rng.random((n, n))).plan
    assert (plan.data == plan.data.round()).all()
    assert (plan.sum(axis=1) == supply).all()
    assert (plan.sum(axis=0) == demand).all()


@FORMS
@pytest.mark.parametrize("huge", [1e20, 1e300, np.inf])
def test_huge_costs_do_not_spoil_the_other_routes(form, huge):
    result = solve_transport([1] * 3, [1] * 3, form([[8, 7, huge], [huge, 2, 1], [8, 1, 5]]))
    assert result.cost == 10
    assert result.plan.toarray().tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 0]]
    assert result.certificate.status == "optimal"


@FORMS
@pytest.mark.parametrize("n", [40, 300])
@pytest.mark.parametrize("share", [0.1, 0.8])
def test_huge_costs_equal_forbidden_routes(form, n, share):
    cost = clouds(n, n)[2] * 1e-12
    shut = (np.random.default_rng(1).random((n, n)) < share) & ~np.eye(n, dtype=bool)
    best = cost[linear_sum_assignment(np.where(shut, np.inf, cost))].sum() / n
    mass, cost = np.full(n, 1 / n), np.where(shut, 1e20, cost)
    result = solve_transport(mass, mass, form(cost))
    assert result.cost == pytest.approx(best, rel=1e-9, abs=0)
    assert_optimal(result, mass, mass, cost)


@FORMS
@pytest.mark.parametrize("n", [6, 300])
def test_a_huge_route_that_must_be_used_leaves_the_rest_optimal(form, n):
    cost = clouds(n, n)[2]
    best = cost[:, 1:][linear_sum_assignment(cost[:, 1:])].sum()
    cost[:, 0] = 1e20
    shipments = solve_transport(np.ones(n), np.ones(n), form(cost)).to_frame()
    assert shipments.query("destination > 0")["cost"].sum() == pytest.approx(best, rel=1e-9)


@FORMS
@pytest.mark.parametrize("huge", [1e20, np.inf])
@pytest.mark.parametrize("n", [5, 200])
def test_rounding_is_not_shipped_between_separate_regions(form, huge, n):
    first, second = clouds(n, n, 1), clouds(n, n, 2)
    best = solve_transport(*first).cost + solve_transport(*second).cost
    cost = np.full((2 * n, 2 * n), huge)
    cost[:n, :n], cost[n:, n:] = first[2], second[2]
    result = solve_transport(
        np.append(first[0], second[0]), np.append(first[1], second[1]), form(cost)
    )
    assert result.cost == pytest.approx(best, rel=1e-9)
    assert result.certificate.status == "optimal"


@FORMS
@pytest.mark.parametrize("cheap", [0, 2])
@pytest.mark.parametrize("n", [8, 300])
def test_huge_costs_as_the_only_alternative_leave_the_proof_tight(form, cheap, n):
    rng = np.random.default_rng(0)
    amounts = rng.random((n, n)) * (np.arange(n)[:, None] % 2 == np.arange(n) % 2)
    problem = amounts.sum(axis=1), amounts.sum(axis=0), np.where(amounts > 0, cheap, 1e20)
    result = solve_transport(*problem[:2], form(problem[2]))
    assert result.cost == pytest.approx(cheap * amounts.sum())
    assert result.certificate.bound == pytest.approx(result.cost)
    assert_optimal(result, *problem)


@FORMS
def test_a_small_unreachable_demand_is_not_taken_for_rounding(form):
    supply, demand = np.float32([1e6 + 0.5]), np.float32([1e6 + 0.5, 0.01])
    with pytest.raises(InfeasibleError, match="customer 1 "):
        solve_transport(supply, demand, form([[1, np.inf]]))


def test_integer_costs_keep_a_fractional_plan():
    result = solve_transport([0.25, 0.75], [0.5, 0.5], np.array([[1, 4], [3, 2]]))
    assert result.cost == 2
    assert result.plan.toarray().tolist() == [[0.25, 0], [0.25, 0.5]]


@pytest.mark.parametrize(("kind", "rounding"), [(np.float64, 1e-12), (np.float32, 1e-6)])
def test_rounding_in_the_totals_is_balanced(kind, rounding):
    cost = abs(np.arange(3)[:, None] - np.arange(7))
    result = solve_transport(np.full(3, 1e9 / 3, kind), np.full(7, 1e9 / 7, kind), cost)
    assert result.cost == pytest.approx(2e9, rel=rounding)


@FORMS
def test_an_iteration_limit_loses_no_mass(form):
    mass, cost = np.full(30, 1 / 30), (np.arange(30)[:, None] + np.arange(30) - 29.5) ** 2
    result = solve_transport(mass, mass, form(cost), max_iter=20)
    assert result.cost == pytest.approx(0.25, rel=1e-9)
    assert_optimal(result, mass, mass, cost)


@FORMS
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
@pytest.mark.parametrize("surplus", [1, 1.01])
def test_a_stopped_solve_has_a_complete_plan_and_a_valid_bound(form, limit, surplus):
    supply, demand, cost = clouds(400, 400)
    supply = supply * surplus
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        early = solve_transport(supply, demand, form(cost), surplus > 1, **limit)
    assert early.certificate.status == "stopped"
    assert early.certificate.bound <= solve_transport(supply, demand, cost, True).cost < early.cost
    assert_feasible(early, supply, demand, cost)


@FORMS
@pytest.mark.parametrize("n", [10, 350])
def test_places_without_stock_get_valid_prices(form, n):
    supply, demand, cost = clouds(n, n)
    supply[::3], demand[1::2] = 0, 0
    supply, demand = supply / supply.sum(), demand / demand.sum()
    cost[0], cost[:, 1] = np.inf, np.inf
    assert_optimal(solve_transport(supply, demand, form(cost)), supply, demand, cost)


def test_without_demand_nothing_moves():
    result = solve_transport([2, 0], [0, 0, 0], -np.ones((2, 3)), allow_surplus=True)
    assert (result.cost, result.plan.nnz, result.surplus.tolist()) == (0, 0, [2, 0])


def test_order_layout_and_threads_do_not_change_the_cost():
    supply, demand, cost = clouds(700, 650)
    best, order = (
        solve_transport(supply, demand, cost).cost,
        np.random.default_rng(0).permutation(700),
    )
    kept = cost.copy()
    for other in (
        solve_transport(supply[order], demand, cost[order]),
        solve_transport(demand, supply, cost.T),
        solve_transport(supply, demand, cost, n_jobs=1, verbose=True),
    ):
        assert other.cost == pytest.approx(best, rel=1e-9)
    assert cost.flags.writeable
    assert (cost == kept).all()


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan", "great_circle"])
@pytest.mark.parametrize("shape", [(9, 7), (500, 420)])
def test_points_equal_their_cost_matrix(metric, shape):
    rng = np.random.default_rng(0)
    x, z = (rng.uniform([-90, -180], [90, 180], (n, 2)) for n in shape)
    supply, demand, _ = clouds(*shape)
    supply[0], demand[0] = 0, 0
    supply, demand = 2 * supply / supply.sum(), demand / demand.sum()
    names = {"manhattan": "cityblock"}
    cost = haversine(x, z) if metric == "great_circle" else cdist(x, z, names.get(metric, metric))
    result = transport_points(x, z, supply, demand, metric, allow_surplus=True)
    assert_optimal(result, supply, demand, cost, allow_surplus=True)


@pytest.mark.parametrize("dimensions", [1, 3, 20])
def test_points_far_from_the_origin_lose_no_digits(dimensions):
    x, z = np.random.default_rng(0).integers(0, 64, (2, 300, dimensions)) / 64
    cost = cdist(x, z, "sqeuclidean")
    best = cost[linear_sum_assignment(cost)].mean()
    assert transport_points(x + 1e9, z + 1e9).cost == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("n", [5, 400])
def test_a_cloud_is_at_no_distance_from_itself(n):
    x = np.random.default_rng(0).random((n, 2))
    result = transport_points(x, x[::-1])
    assert (result.cost, result.certificate.status) == (0, "optimal")


@pytest.mark.parametrize(
    ("x", "z", "degrees"),
    [
        ((0, 179), (0, -179), 2),
        ((10, 20), (-10, -160), 180),
        ((90, 0), (0, 55), 90),
        ((0, 0), (1e-6, 0), 1e-6),
    ],
)
def test_great_circles_are_in_kilometres(x, z, degrees):
    cost = transport_points([x], [z], metric="great_circle").cost
    assert cost == pytest.approx(6371.0088 * np.radians(degrees), rel=1e-12)


def test_labels_are_matched_by_name_in_every_form():
    table = pd.DataFrame([[1, 4, np.inf], [3, 2, 0]], ["p", "q"], ["a", "b", "c"])
    routes = table.stack().loc[lambda cost: cost < np.inf]
    frame = routes.rename_axis(["source", "destination"]).reset_index(name="cost")
    supply, demand = pd.Series({"q": 5, "p": 4}), {"c": 1, "a": 3, "b": 4}
    for cost in table, routes, routes.to_dict(), frame:
        result = pickle.loads(pickle.dumps(solve_transport(supply, demand, cost, True)))
        shipped = result.to_frame().set_index(["source", "destination"])["amount"]
        assert shipped.to_dict() == {("p", "a"): 3, ("q", "b"): 4, ("q", "c"): 1}
        assert result.surplus.to_dict() == {"p": 1, "q": 0}
        assert result.supply_prices["q"] + result.demand_prices["b"] == 2


def test_coordinates_are_matched_by_name():
    x = pd.DataFrame({"lon": [0.0], "lat": [60.0]}, ["here"])
    z = pd.DataFrame({"lat": [61.0], "lon": [0.0]}, ["there"])
    shipment = transport_points(x, z, metric="great_circle").to_frame().iloc[0]
    assert (shipment["source"], shipment["destination"]) == ("here", "there")
    assert shipment["cost"] == pytest.approx(6371.0088 * np.radians(1))


@pytest.mark.parametrize("huge", [1e9, 1e13, 1e20])
def test_a_reward_that_cancels_a_huge_cost_leaves_the_small_costs_in_the_total(huge):
    cost = np.random.default_rng(0).random((12, 12))
    rest = cost[2:, 2:][linear_sum_assignment(cost[2:, 2:])].sum()
    cost[0, 0], cost[1], cost[1, 1] = -huge, np.inf, huge
    result = solve_transport(np.ones(12), np.ones(12), cost[::-1])
    assert result.cost == pytest.approx(rest, rel=1e-12)
    assert rest * (1 - 1e-9) <= result.certificate.bound <= result.cost


def exact_cost_on_a_line(x, a, b, power):
    """Pair off the stock in order, in rational numbers."""
    a, b, j, total = list(map(int, a)), list(map(int, b)), 0, Fraction(0)
    for i in range(len(a)):
        while a[i]:
            amount = min(a[i], b[j])
            total += amount * abs(Fraction(x[i]) - Fraction(x[j])) ** power
            a[i], b[j] = a[i] - amount, b[j] - amount
            j += not b[j]
    return float(total)


@pytest.mark.parametrize("form", ["table", "routes", "points"], indirect=True)
@pytest.mark.parametrize("n", [12, 300])
@pytest.mark.parametrize("power", [1, 2])
def test_nearly_equal_stock_is_proven_to_the_digits_of_its_tiny_cost(form, n, power):
    rng = np.random.default_rng(0)
    x, a = np.sort(rng.random(n)), rng.integers(10**12, 10**13, n)
    change = rng.integers(0, 9, n)
    a, b = a + change, a + rng.permutation(change)
    best = exact_cost_on_a_line(x, a, b, power)
    if form == "points":
        flat = np.column_stack([x, np.zeros(n)])
        result = transport_points(flat, flat, a, b, ["euclidean", "sqeuclidean"][power - 1])
    else:
        result = solve_transport(a, b, form(np.abs(x[:, None] - x) ** power))
    assert result.certificate.status == "optimal"
    assert best * (1 - 1e-9) <= result.certificate.bound <= best * (1 + 1e-14)
    assert result.cost == pytest.approx(best, rel=1e-12)


@pytest.mark.parametrize("huge", [1e25, 1e40, 1e200])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_prices_beyond_all_digits_give_no_false_proof(huge):
    cost = np.random.default_rng(0).random((12, 12))
    rest = cost[2:, 2:][linear_sum_assignment(cost[2:, 2:])].sum()
    cost[0, 0], cost[1], cost[1, 1] = -huge, np.inf, huge
    proof = solve_transport(np.ones(12), np.ones(12), cost[::-1]).certificate
    assert proof.bound <= rest * (1 + 1e-14)
    assert proof.status == "stopped" or proof.objective - proof.bound <= 1e-9 * rest


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan"])
@pytest.mark.parametrize("seed", range(6))
def test_points_on_a_line_with_ties_and_empty_places_get_a_proven_plan(metric, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.integers(0, 30, 25) / 7, rng.normal(2, 2, 18)
    supply, demand = (rng.integers(1, 4, len(p)) * (rng.random(len(p)) < 0.6) for p in (x, z))
    supply, demand = supply / supply.sum(), demand / demand.sum()
    cost = np.abs(x[:, None] - z) ** (2 if metric == "sqeuclidean" else 1)
    assert_optimal(transport_points(x, z, supply, demand, metric), supply, demand, cost)
