"""Linear machines, kernel machines and kernel mixes, against the primal problem in Clarabel."""

import itertools
import warnings

import numpy as np
from scipy import linalg
from sklearn import svm

import tightfit
from campaign import tables
from campaign.conic import BALL, POSITIVE, minimise
from campaign.trial import ROUNDING, Value, least
from svm.machine_oracles import dense, kernel_matrix


def _labelled(trial, n, p, **flaws):
    """Return X, y, the weights, the class weights, and each row's product of the two."""
    X = tables.table(trial, n, p, **flaws)
    y = tables.classes(trial, X, 3 if n < 40 and trial.maybe(0.2) else 2)
    weights = tables.weights(trial, n)
    costs, by_class = tables.filled(weights, n), None
    if trial.maybe(0.1):
        totals, by_class = np.bincount(y, costs), "balanced"
        costs = costs * (totals.mean() / totals)[y]
    elif trial.maybe(0.1):
        costs, by_class = costs * np.where(y == 1, 20, 1), {1: 20}
    return X, y, weights, by_class, costs


def _hinges(margins, blur, costs, power=1):
    loss = costs @ np.maximum(1 - margins, 0) ** power
    return Value(loss, costs @ np.maximum(1 - margins + ROUNDING * (1 + blur), 0) ** power - loss)


def _optimum(groups, levels, signs, costs, power=1):
    """Minimise half the squared sum of the groups' norms, plus the loss. ``levels`` are free."""
    kept, ones = costs > 0, np.ones((costs > 0).sum())
    groups, costs = [(G * signs[:, None])[kept] for G in groups], costs[kept]
    levels = (levels * signs[:, None])[kept]
    units = [1 / np.maximum(abs(G).max(axis=0), 1) for G in groups]
    scaled = {k: G * unit for k, (G, unit) in enumerate(zip(groups, units, strict=True))}
    prices = {k: np.zeros(G.shape[1]) for k, G in (scaled | {"level": levels}).items()}
    prices["slack"] = costs * (power == 1)
    bends = {"slack": 2 * costs * (power == 2)}
    terms = [
        (POSITIVE, scaled | {"level": levels, "slack": ones}, -1),
        (POSITIVE, {"slack": ones}, 0),
    ]
    if len(groups) == 1:
        bends[0] = units[0] ** 2
    else:
        prices["norm"], bends["norm"] = np.zeros(len(groups)), np.ones((len(groups),) * 2)
        for k, unit in enumerate(units):
            top = np.outer(np.eye(len(unit) + 1)[0], np.eye(len(groups))[k])
            terms.append((BALL, {"norm": top, k: np.vstack([0 * unit, np.diag(unit)])}, 0))
    found = minimise(prices, terms, bends)
    norm = sum(np.linalg.norm(found[k] * unit) for k, unit in enumerate(units))
    margins = levels @ found["level"] + sum(G @ found[k] for k, G in scaled.items())
    blur = abs(levels) @ abs(found["level"]) + sum(
        abs(G) @ abs(found[k]) for k, G in scaled.items()
    )
    losses = {t: _hinges(t * margins, blur, costs, power) for t in (1, 1 + 1e-10, 1 + 1e-7)}
    return least(Value((t * norm) ** 2 / 2 + loss, error) for t, (loss, error) in losses.items())


def linear(trial):
    n, p = tables.shape(trial, 50, trial.pick(4, 20), tall=1000)
    X, y, weights, by_class, costs = _labelled(trial, n, p, octaves=10)
    C, power, intercept = trial.power(-4, 4), trial.pick(1, 2), trial.maybe(0.8)
    loss = "hinge" if power == 1 else "squared_hinge"
    options = {"C": C, "loss": loss, "fit_intercept": intercept, "class_weight": by_class}
    data = tables.stored(trial, X), y, weights
    model = trial.solve(tightfit.LinearSVC(**options, **trial.stopping()).fit, *data)
    Z = tables.centred(X, costs / costs.sum())[0] if intercept else X
    answer, best = np.zeros((2, 2))
    positives = [1] if y.max() == 1 else range(3)
    for positive, w, b in zip(positives, model.coef_, model.intercept_, strict=True):
        signs = np.where(y == positive, 1.0, -1.0)
        answer += _hinges(signs * (X @ w + b), abs(X) @ abs(w) + abs(b), C * costs, power)
        answer[0] += w @ w / 2 if intercept or not b else np.inf
        best += _optimum([Z], np.ones((n, int(intercept))), signs, C * costs, power)
    trial.judge_model(model, data, Value(*answer), Value(*best), tol=1e-4)


def _pairs(y):
    """Return the rows of each pair of classes, and their signs as scikit-learn has them."""
    pairs = [(1, 0)] if y.max() == 1 else itertools.combinations(range(y.max() + 1), 2)
    return {(i, j): (y == i) * 1.0 - (y == j) for i, j in pairs}


def _score(model, K, y, costs, blur):
    """``blur`` is what a kernel value's rounding is a share of."""
    total, owners = np.zeros(2), y[model.support_]
    for ((i, j), signs), b in zip(_pairs(y).items(), model.intercept_, strict=True):
        coef, layers = np.zeros(len(y)), dense(model.dual_coef_)
        for own, other in (i, j), (j, i):
            coef[model.support_[owners == own]] = layers[other - (other > own), owners == own]
        sizes = blur @ abs(coef)
        total += _hinges(signs * (K @ coef + b), sizes + abs(b), costs * abs(signs))
        total += coef @ K @ coef / 2, ROUNDING * abs(coef) @ sizes
    return Value(*total)


def _score_planes(model, X, y, costs):
    total = np.zeros(2)
    for signs, w, b in zip(_pairs(y).values(), dense(model.coef_), model.intercept_, strict=True):
        total += _hinges(signs * (X @ w + b), abs(X) @ abs(w) + abs(b), costs * abs(signs))
        total[0] += w @ w / 2
    return Value(*total)


def _kernel_optimum(features, y, costs):
    pairs = list(_pairs(y).values())
    groups = [linalg.block_diag(*(F[signs != 0] for signs in pairs)) for F in features]
    levels = linalg.block_diag(*(np.ones((np.count_nonzero(signs), 1)) for signs in pairs))
    rows = np.concatenate([signs.nonzero()[0] for signs in pairs])
    return _optimum(groups, levels, np.concatenate([s[s != 0] for s in pairs]), costs[rows])


def _features(name, X, K):
    if name == "linear":
        return X - X[0]
    # Less than every eigenvalue, so that rounding adds nothing to what the kernel can fit.
    values, vectors = np.linalg.eigh(K)
    values = np.maximum(values - ROUNDING * len(K) * abs(values).max(), 0)
    used = values >= max(values[-1] * 1e-13, min(values[-1], 1e-300))
    return vectors[:, used] * np.sqrt(values[used])


def _draw_kernel(trial, X, names):
    name = trial.pick(*names)
    gaps = abs(X - X[0]).sum(axis=1) if name == "laplacian" else np.square(X - X[0]).sum(axis=1)
    if name in ("rbf", "laplacian"):
        return name, {"gamma": trial.power(-2, 2) / (gaps.mean() or 1)}
    if name == "linear":
        return name, {}
    gamma = trial.power(-1, 0.5) / (np.square(X).sum(axis=1).mean() or 1)
    return name, {"gamma": gamma, "degree": trial.pick(2, 3), "coef0": trial.pick(0.0, 1.0, 1.0)}


def _blur(name, X, K, gamma=1.0, degree=3, coef0=0.0):
    if name in ("linear", "poly"):
        return kernel_matrix(name, abs(X), abs(X), gamma, degree, coef0)
    lengths = np.square(X - X.mean(axis=0)).sum(axis=1) * (name == "rbf")
    return (abs(K) + (name == "sigmoid")) * (1 + gamma * np.add.outer(lengths, lengths))


def kernel(trial):
    n = trial.between(60, 300) if trial.maybe(0.04) else trial.between(4, 40)
    X, y, weights, by_class, costs = _labelled(
        trial, n, trial.between(1, 8), octaves=6, offsets=(10, 1e3)
    )
    names = "rbf", "rbf", "rbf", "laplacian", "linear", "linear", "poly", "poly", "sigmoid"
    name, shape = _draw_kernel(trial, X, names)
    K, C = kernel_matrix(name, X, X, **shape), trial.power(-3, 4)
    options = {"kernel": name, "class_weight": by_class, **shape}
    data = tables.stored(trial, X), y, weights
    if trial.maybe(0.12) and np.bincount(y, costs > 0).min() >= 3 and name != "sigmoid":
        gammas = [options.pop("gamma", 1.0)]
        model = tightfit.SVCCV([C, 10 * C], gammas, 3, **options, **trial.stopping())
    else:
        if trial.maybe(0.15):
            data, options["kernel"] = ((K + K.T) / 2, y, weights), "precomputed"
        room = {"cache_size": 1e-3} if trial.maybe(0.2) else {}
        model = tightfit.SVC(C=C, **options, **trial.stopping(), **room)
    model = trial.solve(model.fit, *data)
    costs, blur = getattr(model, "C_", C) * costs, _blur(name, X, K, **shape)
    answer = _score(model, K, y, costs, blur)
    if getattr(model, "primal_coef_", None) is not None:  # It predicts by these instead.
        answer = _score_planes(model, X, y, costs)
    values = np.linalg.eigvalsh(K[np.ix_(costs > 0, costs > 0)])
    if values[0] < -1e-10 * abs(values).max():
        # One pair's rows may still have a definite matrix, and then a bound.
        bounded = model.certificate_.bound > -np.inf and y.max() == 1
        trial.expect(not bounded, "false bound", f"indefinite, yet {model.certificate_}")
    if name == "sigmoid":
        trial.judge(model.certificate_, answer, answer, tol=1e-4)
        return
    best = _kernel_optimum([_features(name, X, K)], y, costs)
    if options["kernel"] == "precomputed":  # It has only the rounded values.
        best = best._replace(error=best.error + answer.error)
    trial.judge_model(model, data, answer, best, tol=1e-4)
    if (
        trial.maybe(0.2)
        and y.max() == 1
        and options["kernel"] == name != "laplacian"
        and costs.all()
    ):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            twin = svm.SVC(kernel=name, **shape, max_iter=50).fit(X, y, costs)
        audit = trial.solve(tightfit.certify, twin, X, y, costs, tol=model.tol)
        trial.judge(audit, _score(twin, K, y, costs, blur), best, tol=1e-4, audit=True)


def mixing(trial):
    n, p = trial.between(4, 25), trial.between(1, 6)
    X, y, weights, by_class, costs = _labelled(trial, n, p, octaves=6, offsets=(10, 1e3))
    C = trial.power(-2, 3)
    shares = tables.filled(weights, n) / tables.filled(weights, n).sum()
    kernels, matrices, blurs, features = [], [], [], []
    for _ in range(trial.between(1, 4)):
        columns = np.unique(trial.rng.integers(p, size=p))
        Z = X[:, columns]
        names = ("rbf", "laplacian", *["linear", "poly"] * bool(Z[shares > 0].any()))
        name, shape = _draw_kernel(trial, Z, names)
        K = kernel_matrix(name, Z, Z, **shape)
        trace = shares @ K.diagonal()
        for _ in range(trial.pick(1, 1, 1, 2)):
            kernels.append(({"kernel": name, **shape}, columns.tolist()))
            matrices.append(K / trace)
            blurs.append(_blur(name, Z, K, **shape) / trace)
        features.append(_features(name, Z, K) / np.sqrt(trace))
    model = tightfit.MultipleKernelSVC(kernels, C, class_weight=by_class, **trial.stopping())
    data = tables.stored(trial, X), y, weights
    model = trial.solve(model.fit, *data)
    mix = model.kernel_weights_
    trial.expect(mix.min() >= 0 and abs(mix.sum() - 1) < 1e-12, "wrong objective", f"mix {mix}")
    K, blur = (np.tensordot(mix, each, 1) for each in (matrices, blurs))
    answer, best = _score(model, K, y, C * costs, blur), _kernel_optimum(features, y, C * costs)
    trial.judge_model(model, data, answer, best, tol=1e-4)
