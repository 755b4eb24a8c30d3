"""Best subsets against enumeration, and basis pursuit against HiGHS."""

import itertools

import numpy as np
from scipy import optimize

import tightfit
from campaign import tables
from campaign.linear import Linear
from campaign.trial import INFEASIBLE, Value, least


def best_subset(trial):
    n, p = tables.shape(trial, 40, 10, tall=300, wide=25)
    X = tables.table(trial, n, p, octaves=30)
    y, weights = tables.target(trial, X), tables.weights(trial, n)
    keep = np.flatnonzero(trial.rng.random(p) < 2 / p).tolist() if trial.maybe(0.2) else []
    k = trial.between(len(keep), p if p <= 10 else len(keep) + 2)
    k = trial.pick("bic", *["cv"] * (n >= 20)) if p <= 10 and trial.maybe() else k
    intercept = trial.maybe(0.8)
    options = {"fit_intercept": intercept, "standardize": False}
    oracle = Linear(X, y, weights, None, "gaussian", "l1", options)
    model = tightfit.BestSubset(k, keep=keep or None, fit_intercept=intercept, **trial.stopping())
    data = tables.stored(trial, X), y, weights
    model = trial.solve(model.fit, *data)

    def values(size, coef, intercept):
        allowed = len({*coef.nonzero()[0], *keep}) <= size
        answer = oracle.score(0, coef[None], intercept) if allowed else INFEASIBLE
        return answer, _enumerate(oracle, min(size, p), keep)

    size = trial.pick(*model.subsets_)
    other, floor = model.subsets_[size], oracle.floor()
    coef = np.zeros(p)
    coef[list(other.columns)] = other.coef
    trial.judge(other.certificate, *values(size, coef, other.intercept), floor=floor)
    trial.judge_model(model, data, *values(model.k_, model.coef_, model.intercept_), floor=floor)


def _enumerate(oracle, size, keep):
    p, roots = oracle.X.shape[1], np.sqrt(oracle.shares)
    y, level = tables.centred(oracle.y, oracle.shares) if oracle.intercept else (oracle.y, 0.0)
    lengths = tables.positive(np.linalg.norm(oracle.Z * roots[:, None], axis=0))
    R = np.linalg.qr(np.column_stack([oracle.Z / lengths, y]) * roots[:, None], mode="r")
    others = itertools.combinations(sorted(set(range(p)) - set(keep)), size - len(keep))
    subsets = np.array([[*keep, *each] for each in others], int)
    stacked = R.T[subsets].transpose(0, 2, 1)
    fits = np.linalg.pinv(stacked, 1e-9) @ R[:, -1]
    losses = np.square(R[:, -1] - np.einsum("sij,sj->si", stacked, fits)).sum(axis=1)
    values = []
    for i in losses.argsort()[:3]:
        coef = np.bincount(subsets[i], fits[i], p) / lengths
        values.append(oracle.score(0, coef[None], level - coef @ oracle.means))
    return least(values)


def basis_pursuit(trial):
    rng, m, n = trial.rng, trial.between(1, 20), trial.between(1, 50)
    plain = tables.table(trial, m, n, octaves=6, offsets=(10,))
    truth = rng.standard_normal(n) * (rng.random(n) < trial.pick(0.05, 0.2, 1))
    b = plain @ (np.round(truth) if trial.maybe() else truth)
    if conflict := m > 2 and trial.maybe(0.15):
        plain[0] = plain[1] - 2 * plain[2]
        b[0] = b[1] - 2 * b[2] + trial.pick(1e-3, 1) * (abs(b).max() + abs(plain).max() or 1)
    # Rows and b in other units state the same problem, so the oracle keeps the plain one.
    rows = 2.0 ** (rng.integers(-20, 21, m) * trial.maybe())
    unit = 2.0 ** (trial.between(-30, 30) * trial.maybe())
    system = tables.stored(trial, plain * rows[:, None]), b * rows * unit
    errors = {"refusal": tightfit.InfeasibleError, "due": conflict}
    result = trial.solve(tightfit.basis_pursuit, *system, **trial.stopping(), **errors)
    largest = tables.positive(abs(plain).max(axis=1))
    A, b = plain / largest[:, None], b / largest

    def score(w, slack):
        holds = np.linalg.norm(A @ w - b) <= slack * np.linalg.norm(b)
        return Value(unit * abs(w).sum(), 1e-11 * unit * abs(w).sum()) if holds else INFEASIBLE

    found = optimize.linprog(np.ones(2 * n), A_eq=np.hstack([A, -A]), b_eq=b).x
    w = np.zeros(n) if found is None else found[:n] - found[n:]
    w += np.linalg.lstsq(A, b - A @ w, 1e-9)[0]
    best = score(w, 1e-13)
    best = best._replace(
        error=best.error + unit * 1e-14 * abs(np.linalg.pinv(A)).clip(0, 1e9).sum()
    )
    trial.judge(result.certificate, score(result.coef / unit, 1e-9), best)
