"""The three estimators of ratings against ADMM on the whole matrix, and the truncated SVD."""

import numpy as np
from scipy import sparse

import tightfit
from campaign import tables
from campaign.trial import EPSILON, INFEASIBLE, ROUNDING, Value, least


def problem(trial):
    (_low_rank if trial.maybe(0.12) else _completion)(trial)


def _completion(trial):
    kind = trial.pick("squared", "squared", "exact", "factors", "factors", "hinge", "hinge")
    pairs, ratings = _ratings(trial, repeats=kind != "exact")
    size, effects = float(ratings.std() or 1.0), trial.maybe(0.5)
    alpha = "auto" if trial.maybe(0.08) and len(pairs) > 20 else size * trial.power(-2, 1)
    options = trial.stopping() | {"random_state": trial.between(0, 99)}
    shaping = {"fit_effects": effects, "shrinkage": trial.pick("auto", (1.0, 5.0)), **options}
    due = False
    if kind == "hinge":
        ratings = np.append([1.0, -1.0], np.where(ratings[2:] > np.median(ratings), 1, -1))
        model = tightfit.MaxMarginFactorization(
            alpha if alpha == "auto" else size / alpha, **options
        )
    elif kind == "factors":
        model = tightfit.MatrixFactorization(trial.pick(1, 2, 12), alpha, **shaping)
    else:
        model = tightfit.MatrixCompletion(0 if kind == "exact" else alpha, **shaping)
    if kind == "exact" and trial.maybe(0.2):
        due = trial.maybe(0.5)
        again = ratings[0] + due * 1e-3 * (abs(ratings).max() or 1)
        pairs, ratings = np.vstack([pairs, pairs[0]]), np.append(ratings, again)
    data = (pairs, ratings)
    if len(np.unique(pairs, axis=0)) == len(pairs) and trial.maybe(0.4):
        M = np.full(pairs.max(axis=0) + 1, np.nan)
        M[tuple(pairs.T)] = ratings
        data = (trial.pick(M, sparse.coo_array((ratings, tuple(pairs.T)))),)
    model = trial.solve(model.fit, *data, refusal=tightfit.InfeasibleError, due=due)
    # The model may list its ids in any order, and ours are the numbers of rows and columns.
    users, items = (np.argsort(np.asarray(ids, int)) for ids in (model.users_, model.items_))
    P, Q = model.user_factors_[users].astype(float), model.item_factors_[items].astype(float)
    cells, X, floor, nearby = tuple(pairs.T), P @ Q.T, 0.0, None
    if kind == "hinge":
        answer, best = _hinge(X, cells, ratings, model.C_)
    else:
        b, c = model.user_effects_[users], model.item_effects_[items]
        left = ratings - model.mean_ - b[cells[0]] - c[cells[1]]
        blur = ROUNDING * (abs(ratings).max() + abs(X).max())
        floor = EPSILON * ratings @ ratings
        if kind == "exact":
            answer, best = _exact(X, cells, left, 1e-9 * abs(ratings).max(), blur)
            floor = 0.0
        elif kind == "squared":
            answer, best = _squared(X, cells, left, np.eye(len(left)), model.alpha_, blur)
        else:
            answer, best = _factors(model, P, Q, b, c, cells, ratings, blur)
            # The claim is of the last sweep's gain, and the next one may gain some times that.
            nearby = Value(answer.value - _next_gain(model, P, Q, cells, left - X[cells]) / 10)
    trial.judge_model(model, data, answer, best, tol=1e-4, floor=floor, nearby=nearby)


def _ratings(trial, repeats):
    rng, most = trial.rng, 20 if trial.maybe(0.05) else 8
    m, n, rank = trial.between(1, most), trial.between(2, most), trial.between(1, 3)
    M = rng.standard_normal((m, rank)) @ rng.standard_normal((rank, n))
    M += trial.pick(0, 0.3, 1) * rng.standard_normal((m, n))
    if trial.maybe():
        M = np.round(M * trial.pick(0.3, 1))
    if trial.maybe(0.15):
        M *= 2.0 ** rng.integers(-6, 7, n)
    if trial.maybe():
        M[rng.integers(m)] = M[rng.integers(m)]
    M = (M + trial.pick(0, 0, 3, 1e3)) * (trial.power(-9, 9) if trial.maybe() else 1)
    known, steps = rng.random((m, n)) < trial.pick(0.1, 0.5, 0.8, 1), np.arange(max(m, n))
    known[steps % m, steps % n] = True
    pairs = rng.permutation(np.argwhere(known))
    ratings = M[tuple(pairs.T)]
    if repeats and trial.maybe():
        pairs = np.vstack([pairs, pairs[rng.integers(len(pairs), size=3)]])
        ratings = np.append(ratings, rng.choice(ratings, 3))
    return pairs, ratings


def _nuclear(X):
    return np.linalg.svd(X, compute_uv=False).sum()


def _admm(X, prox, score, size):
    """Minimise the nuclear norm and a loss, whose proximal map for a step is ``prox``."""
    U, step, best = np.zeros_like(X), size or 1.0, score(X)
    for count in range(1, 301):
        left, values, right = np.linalg.svd(X - U, full_matrices=False)
        low = left * np.maximum(values - step, 0) @ right
        before, X = X, prox(low + U, step)
        U += low - X
        if count % 10 == 0:
            best = least([best, score(X), score(low)])
            apart = np.linalg.norm(low - X) / (np.linalg.norm(X) or 1)
            moved = np.linalg.norm(X - before) / step
            if max(apart, moved) < 1e-7:
                break
            change = np.clip(np.sqrt((moved + 1e-9) / (apart + 1e-9)), 0.2, 5)
            step, U = step * change, U * change
    return best


def _squared(X, cells, ratings, metric, alpha, blur):
    """The loss is half the residuals' quadratic form in ``metric``."""
    places, owners = np.unique(np.ravel_multi_index(cells, X.shape), return_inverse=True)
    reads = np.eye(len(places))[owners]
    bends, axes = np.linalg.eigh(reads.T @ metric @ reads / alpha)
    pulls = reads.T @ metric @ ratings / alpha

    def prox(V, step):
        V.flat[places] = axes @ ((V.flat[places] + step * pulls) @ axes / (1 + step * bends))
        return V

    def score(X):
        r = ratings - X[cells]
        return Value(r @ metric @ r / 2 + alpha * _nuclear(X), blur * (abs(r) + blur).sum())

    return score(X), _admm(X, prox, score, alpha)


def _factors(model, P, Q, b, c, cells, ratings, blur):
    """The best at any rank is twice a completion's, once the best effects are put in."""
    X, centred, metric = P @ Q.T, ratings - model.mean_, np.eye(len(ratings))
    r = centred - b[cells[0]] - c[cells[1]] - X[cells]
    value = r @ r + model.alpha_ * (np.sum(P**2) + np.sum(Q**2))
    if model.fit_effects:
        s, t = model.shrinkage_
        value += s * b @ b + t * c @ c
        users, items = (np.equal.outer(ids, ids) for ids in cells)
        metric = np.linalg.inv(metric + users / s + items / t)
    best = _squared(X, cells, centred, metric, model.alpha_, blur)[1]
    return Value(value, 2 * blur * (abs(r) + blur).sum()), Value(2 * best.value, 2 * best.error)


def _next_gain(model, P, Q, cells, r):
    """Return what refitting the users gains, or one more factor if the rank leaves room."""
    R, alpha, gain = np.zeros((len(P), len(Q))), model.alpha_, 0.0
    np.add.at(R, cells, r)
    for user, pull in enumerate(R @ Q - alpha * P):
        rated = Q[cells[1][cells[0] == user]]
        gain += pull @ np.linalg.lstsq(rated.T @ rated + alpha * np.eye(len(pull)), pull)[0]
    if np.count_nonzero(P.any(axis=0)) < model.rank:
        left, values, right = np.linalg.svd(R)
        reads = left[cells[0], 0] * right[0, cells[1]]
        gain = max(gain, max(values[0] - alpha, 0) ** 2 / (reads @ reads or 1))
    return gain


def _exact(X, cells, ratings, slack, blur):
    def prox(V, step):
        V[cells] = ratings
        return V

    def score(X, slack=0.0):
        holds = abs(X[cells] - ratings).max() <= slack
        return Value(_nuclear(X), blur * len(ratings)) if holds else INFEASIBLE

    return score(X, slack + blur), _admm(X, prox, score, abs(ratings).max())


def _hinge(X, cells, marks, C):
    likes, dislikes = np.zeros((2, *X.shape))
    np.add.at(likes, cells, C * (marks > 0))
    np.add.at(dislikes, cells, C * (marks < 0))

    def prox(V, step):
        between = np.clip(V + step * (likes - dislikes), -1, 1)
        return np.clip(between, V - step * dislikes, V + step * likes)

    def score(X):
        value = _nuclear(X) + C * np.maximum(1 - marks * X[cells], 0).sum()
        return Value(value, ROUNDING * C * len(marks))

    return score(X), _admm(X, prox, score, 1.0)


def _low_rank(trial):
    M = tables.table(trial, trial.between(1, 70), trial.between(1, 70))
    rank = trial.between(1, 6)
    result = trial.solve(tightfit.low_rank, tables.stored(trial, M), rank)
    total, left = np.sum(M**2), np.sum((M - result.matrix) ** 2)
    blur = 4 * ROUNDING * np.sqrt(total)
    error = blur * (np.sqrt(left) + blur)
    tail = np.sum(np.linalg.svd(M, compute_uv=False)[rank:] ** 2)
    trial.judge(result.certificate, Value(left, error), Value(tail, error), floor=EPSILON * total)
