"""Checks of a plan that share no code with the solver."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.spatial.distance import cdist


def least_cost(supply, demand, cost, allow_surplus=False):
    """Return the optimum by HiGHS, or None if there is no plan."""
    rows, columns = np.nonzero(np.isfinite(cost))
    if not len(rows):
        return None if np.any(demand) else 0.0
    routes, ones = np.arange(len(rows)), np.ones(len(rows))
    sent = sparse.csr_array((ones, (rows, routes)), (len(supply), len(rows)))
    received = sparse.csr_array((ones, (columns, routes)), (len(demand), len(rows)))
    assert allow_surplus or np.sum(supply) == pytest.approx(np.sum(demand))
    found = linprog(cost[rows, columns], sent, supply, received, demand)
    return found.fun if found.status == 0 else None


def assert_feasible(result, supply, demand, cost):
    """Check the plan, its stated cost, and that the prices respect every route."""
    supply, demand, cost = (np.asarray(each, float) for each in (supply, demand, cost))
    plan = result.plan.tocoo()
    rounding = 1e-12 * demand.sum()
    assert (plan.data > 0).all()
    np.testing.assert_allclose(plan.sum(axis=0), demand, rtol=0, atol=rounding)
    np.testing.assert_allclose(plan.sum(axis=1) + result.surplus, supply, 1e-12, rounding)
    terms = plan.data * cost[plan.row, plan.col]
    assert abs(terms.sum() - result.cost) <= 1e-11 * np.abs(terms).sum()
    assert result.certificate.objective == result.cost
    u, v = np.asarray(result.supply_prices)[:, None], np.asarray(result.demand_prices)
    assert np.isfinite(u).all()
    assert np.isfinite(v).all()
    typical = np.abs(u[supply > 0]).max(initial=0) + np.abs(v[demand > 0]).max(initial=0)
    assert (u + v - cost <= 1e-12 * (np.abs(u) + np.abs(v) + typical) + 1e-290).all()


def assert_optimal(result, supply, demand, cost, allow_surplus=False):
    """Check that the prices prove the plan, by weak duality."""
    assert_feasible(result, supply, demand, cost)
    assert result.certificate.status == "optimal"
    assert result.plan.nnz < len(supply) + len(demand)
    if allow_surplus:
        assert (np.asarray(result.supply_prices) <= 0).all()
    else:
        assert not np.any(result.surplus)
    terms = np.append(supply * result.supply_prices, demand * result.demand_prices)
    slack = 1e-9 * abs(result.cost) + 1e-13 * np.abs(terms).sum() + 1e-280
    assert abs(terms.sum() - result.cost) <= slack


def as_routes(cost):
    """Return the finite entries as a sparse matrix, which takes the solver's other path."""
    cost = np.asarray(cost, float)
    kept = np.isfinite(cost)
    return sparse.coo_array((cost[kept], np.nonzero(kept)), cost.shape)


def clouds(n, m, seed=0, metric="sqeuclidean"):
    """Return uneven masses and the costs between random points."""
    rng = np.random.default_rng(seed)
    cost = cdist(rng.random((n, 2)), rng.random((m, 2)), metric)
    return rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(m)), cost


def haversine(x, z):
    (a, b), (c, d) = np.radians(x).T[:, :, None], np.radians(z).T
    square = np.sin((a - c) / 2) ** 2 + np.cos(a) * np.cos(c) * np.sin((b - d) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(square.clip(max=1)))
