"""Detectors of every goal, against their linear programs in HiGHS and closed forms."""

import numpy as np
from scipy import optimize, sparse

import tightfit
from campaign.trial import INFEASIBLE, ROUNDING, Value


def problem(trial):
    goal = trial.pick("minimax", "minimax", "weight", "limit", "cost", "curve")
    m = trial.pick(2, 3, 4, 7) if goal in ("minimax", "cost") else 2
    P, options = _distributions(trial, m), {}
    limit = trial.pick(0, 1e-9, 0.05, float(P[0, 0]), trial.rng.random(), 1)
    if goal == "curve":
        curve = trial.solve(tightfit.detector_tradeoff, *P)
        found, best = curve.at(limit), _least_misses(P, limit)
        trial.expect(abs(found - best) < 1e-12, "wrong objective", f"at({limit}): {found}, {best}")
    costs = 1 - np.eye(m)
    if goal == "weight":
        options["weight"] = costs[0, 1] = trial.pick(1.0, 2.0, trial.power(-9, 9))
    elif goal == "limit":
        options["max_false_positive"] = limit
    elif goal == "cost":
        options["prior"] = trial.rng.dirichlet(np.full(m, trial.pick(0.2, 5)))
        options["cost"] = trial.rng.integers(0, 5, (m, m)) * trial.pick(1, trial.power(-9, 9))
        costs = options["cost"] * options["prior"]
    rule = (
        curve.minimax if goal == "curve" else trial.solve(tightfit.optimal_detector, *P, **options)
    )
    T = np.asarray(rule.matrix, float)
    if goal == "limit":
        # A sum is only as fine as its rounding, so the oracle may spend that much less.
        holds = T[1] @ P[0] <= limit * (1 + ROUNDING)
        answer = Value(T[0] @ P[1], ROUNDING) if holds else INFEASIBLE
        best = _least_misses(P, limit)
        best = Value(best, ROUNDING + _least_misses(P, limit * (1 - ROUNDING)) - best)
    elif goal in ("weight", "cost"):
        values = (costs @ P * T).sum(), (costs @ P).min(axis=0).sum()
        answer, best = (Value(each, ROUNDING * each) for each in values)
    else:
        answer, best = (Value(_errors(each, P).max(), ROUNDING) for each in (T, _minimax(P)))
    if T.min() < 0 or abs(T.sum(axis=0) - 1).max() > ROUNDING:
        answer = INFEASIBLE
    trial.judge(rule.certificate, answer, best)


def _distributions(trial, m):
    rng, n = trial.rng, trial.between(100, 400) if trial.maybe(0.1) else trial.between(1, 15)
    P = rng.random((m, n)) ** trial.pick(1, 1, 10, 100)
    if trial.maybe(0.3):
        P = np.round(3 * P)
    if trial.maybe(0.3):
        P *= rng.random((m, n)) < 0.6
    if trial.maybe():
        P[:, rng.integers(n, size=n // 2)] = 2 * P[:, rng.integers(n, size=n // 2)]
    if trial.maybe(0.15):
        P[-1] = P[0] * (1 + trial.pick(0, 1e-12, 1e-6) * rng.random(n))
    P[~P.any(axis=1), 0] = 1
    return P / P.sum(axis=1, keepdims=True)


def _errors(T, P):
    return (P * ((1 - np.eye(len(T))) @ T)).sum(axis=1)


def _least_misses(P, limit):
    """Spend the false positives on the outcomes that favour the second hypothesis most."""
    p, q = P[:, P[0] > 0].astype(np.longdouble)
    order = np.argsort(-q / p)
    before = np.append(0, np.cumsum(p[order])[:-1])
    return float(q[order] @ (1 - np.clip((limit - before) / p[order], 0, 1)))


def _minimax(P):
    m, n = P.shape
    hits = sparse.hstack(
        [sparse.block_diag([sparse.csr_array(p[None]) for p in P]), np.ones((m, 1))]
    )
    totals = sparse.hstack([*[sparse.eye_array(n)] * m, np.zeros((n, 1))])
    costs = np.append(np.zeros(m * n), 1)
    x = optimize.linprog(costs, -hits, -np.ones(m), totals, np.ones(n)).x
    T = np.ones((m, n)) if x is None else np.maximum(x[:-1].reshape(m, n), 0)
    return T / T.sum(axis=0)
