"""Plans against weak duality in extended precision, and distances against HiGHS."""

import numpy as np
from scipy.spatial.distance import cdist

import tightfit
from campaign import tables
from campaign.trial import INFEASIBLE, ROUNDING, Value
from transport.oracle import as_routes, haversine, least_cost

METRICS = "sqeuclidean", "euclidean", "manhattan", "great_circle"


def problem(trial):
    trial.pick(_table, _table, _table, _points, _points, _distance)(trial)


def _stock(trial, surplus):
    """Return whole masses with equal totals, or with supply to spare."""
    most = 250 if trial.maybe(0.08) else 12
    n, m = trial.between(1, most), trial.between(1, most)
    if trial.maybe(0.2):
        return np.full(n, m + surplus), np.full(m, n)
    total, evenness = trial.pick(n + m, 1000, 10**9), trial.pick(0.1, 1, 10)
    shares = (trial.rng.dirichlet(np.full(size, evenness)) for size in (n, m))
    supply, demand = (trial.rng.multinomial(total, each) for each in shares)
    return supply + surplus * trial.rng.integers(0, 1 + total // n, n), demand


def _table(trial):
    rng, surplus = trial.rng, trial.maybe()
    supply, demand = _stock(trial, surplus)
    cost = rng.random((len(supply), len(demand)))
    if trial.maybe(0.4):
        cost = np.round(cost * trial.pick(1, 3, 100))
    if trial.maybe(0.15):
        cost = np.multiply.outer(cost[:, 0], cost[0]) if trial.maybe(0.5) else cost[:, :1] + cost[0]
    if trial.maybe(0.15):
        cost *= 2.0 ** rng.integers(-20, 21, cost.shape)
    cost = (cost + trial.pick(0, 0, 0, -0.5, 1e6)) * (trial.power(-9, 9) if trial.maybe() else 1)
    if trial.maybe(0.4):
        cost[rng.random(cost.shape) < trial.pick(0.1, 0.6)] = trial.pick(np.inf, np.inf, 1e20)
    pattern = np.where(cost < np.inf, 0, cost)
    due = bool(pattern.any()) and least_cost(supply, demand, pattern, surplus) is None
    given = as_routes(cost) if trial.maybe() else tables.stored(trial, cost, allow_sparse=False)
    stock, errors = (
        _in_units(trial, supply, demand),
        {"refusal": tightfit.InfeasibleError, "due": due},
    )
    plan = trial.solve(
        tightfit.solve_transport, *stock, given, allow_surplus=surplus, **trial.limits, **errors
    )
    _judge(trial, plan, *stock, cost, surplus)


def _in_units(trial, supply, demand):
    unit = trial.pick(1, 1, 1 / demand.sum(), trial.power(-9, 9))
    return supply * unit, demand * unit


def _points(trial):
    surplus, metric = trial.maybe(), trial.pick(*METRICS)
    stock = _in_units(trial, *_stock(trial, surplus))
    n, m = map(len, stock)
    points = tables.table(trial, n + m, trial.pick(1, 2, 3, 10), octaves=10)
    if metric == "great_circle":
        points = np.round(trial.rng.uniform(-1, 1, (n + m, 2)) * [90, 180], trial.pick(-1, 3))
    x, z = points[:n], points[n:]
    given = (tables.stored(trial, each, allow_sparse=False) for each in (x, z))
    options = {"supply": stock[0], "demand": stock[1], "metric": metric, "allow_surplus": surplus}
    plan = trial.solve(tightfit.transport_points, *given, **options, **trial.limits)
    # An arcsine loses half the digits between opposite points.
    _judge(trial, plan, *stock, _costs(x, z, metric), surplus, 1e-4 * (metric == "great_circle"))


def _costs(x, z, metric):
    if metric == "great_circle":
        return haversine(x, z)
    return cdist(x, z, metric.replace("manhattan", "cityblock"))


def _judge(trial, result, supply, demand, cost, surplus, blur=0.0):
    plan, total = result.plan.tocoo(), demand.sum()
    short, over = plan.sum(axis=0) - demand, plan.sum(axis=1) - supply
    missed = max(abs(short).max(), over.max() if surplus else abs(over).max())
    terms = plan.data * cost[plan.row, plan.col]
    answer = Value(terms.sum(), ROUNDING * abs(terms).sum() + blur * total)
    if missed > 1e-13 * total or plan.data.min(initial=0) < 0:
        answer = INFEASIBLE
    # Whatever the suppliers' prices, these customers' prices make them feasible.
    u = np.asarray(result.supply_prices, np.longdouble)
    u = np.minimum(u, 0) if surplus else u
    v = (cost - u[:, None])[supply > 0].min(axis=0)
    prices = np.append(supply * u, (demand * v)[demand > 0])
    sizes = float(abs(prices).sum() + abs(terms).sum())
    proven = Value(float(prices.sum()), ROUNDING * sizes + blur * total)
    floor = 0.0 if answer.value else 1e-4 * sizes + 1e-290
    trial.judge(result.certificate, answer, proven, tol=1e-9, floor=floor)


def _distance(trial):
    rng, bins = trial.rng, trial.between(1, 14)
    H = np.round(rng.random((3, bins)) ** trial.pick(1, 5) * trial.pick(2, 1000))
    H[~H.any(axis=1), 0] = 1
    places = np.round(rng.random(bins) * trial.pick(5, 1000)) + trial.pick(0, -3, 1e6)
    ground, unit = trial.pick("line", "circle", "points", "cost"), 2.0 ** trial.between(-20, 20)
    cost, options = abs(np.subtract.outer(places, places)), {"positions": places * unit}
    if ground == "circle":
        period = trial.pick(7, 360, 1001)
        cost, options["period"] = np.minimum(cost % period, -cost % period), period * unit
    elif ground == "points":
        places = np.round(3 * rng.standard_normal((bins, 2)))
        options = {"positions": places * unit, "metric": trial.pick(*METRICS[:3])}
        cost = _costs(places, places, options["metric"])
        unit **= 1 + (options["metric"] == "sqeuclidean")
    elif ground == "cost":
        cost = rng.integers(0, 9, (bins, bins)).astype(float)
        options = {"cost": cost * unit}
    a, b = H[1:]
    best = least_cost(a * b.sum(), b * a.sum(), cost) / a.sum() / b.sum()
    H *= trial.pick(1, trial.power(-9, 9))
    single = trial.solve(tightfit.emd, a, b, **options)
    paired = trial.solve(tightfit.pairwise_emd, H, trial.pick(None, H), **options)[1, 2]
    for found in single / unit, paired / unit:
        close = abs(found - best) <= 1e-9 * best + 1e-13 * cost.max()
        trial.expect(close, "wrong objective", f"{ground}: {found!r}, and HiGHS has {best!r}")
