"""Every loss with every penalty, as single fits, paths and cross-validated fits."""

import warnings

import numpy as np
from sklearn import linear_model

import tightfit
from campaign import tables
from campaign.linear import Linear
from campaign.trial import ROUNDING, Value, least

LIKELIHOODS = "binomial", "binomial", "multinomial", "poisson", "gamma"


def squared(trial):
    if trial.maybe(0.06):
        _several_targets(trial)
    else:
        _problem(trial, "gaussian", "l1")


def likelihood(trial):
    if trial.maybe(0.04):
        _firth(trial, trial.pick("binomial", "poisson"))
    else:
        _problem(trial, trial.pick(*LIKELIHOODS), "l1")


def curved(trial):
    family = trial.pick(*LIKELIHOODS) if trial.maybe(0.3) else "gaussian"
    _problem(trial, family, trial.pick("mcp", "scad", *["bridge"] * 2 * (family == "gaussian")))


def _problem(trial, family, penalty):
    plain = family == "gaussian"
    n, p = tables.shape(trial, 50, trial.pick(4, 20 if plain else 10), wide=200 if plain else 50)
    if trial.maybe(0.02):  # Large enough for float32 and sampled Hessians.
        n, p = trial.between(3000, 5000), trial.between(35, 50)
    X = tables.table(trial, n, p)
    y, weights = _responses(trial, X, family), tables.weights(trial, n)
    how = trial.pick("path", "single", "single", "single", *["cv"] * (n >= 20))
    named = trial.maybe(0.6) and (plain or (family.endswith("nomial") and penalty == "l1"))
    named = how != "path" and (penalty == "bridge" or (named and (plain or y.dtype == int)))
    how = "single" if how == "cv" and penalty == "bridge" else how
    unit, offset = (y.std() or 1.0) if plain else 1.0, None
    if not named and trial.maybe():
        offset = unit * trial.rng.standard_normal((n, 3) if family == "multinomial" else n)
    options = _options(trial, X, unit, penalty)
    oracle = Linear(X, y, weights, offset, family, penalty, options)
    data = tables.stored(trial, X), y, weights, *([] if named else [offset])
    if how == "path":
        _path(trial, oracle, data)
    elif how == "cv":
        _cross_validated(trial, oracle, data, named)
    else:
        _single(trial, oracle, data, named, _alpha(trial, oracle, unit))


def _responses(trial, X, family):
    rng = trial.rng
    if family == "gaussian":
        return tables.target(trial, X)
    if family == "binomial" and trial.maybe(0.15):
        return np.append([0.25, 0.5, 0.75], rng.integers(0, 5, len(X) - 3) / 4)
    if family.endswith("nomial"):
        return tables.classes(trial, X, 2 if family == "binomial" else 3, (0, 1, 1, 3, 100))
    mean = np.exp(trial.pick(0.3, 1) * tables.signal(trial, X)[0].clip(-5, 5))
    if family == "gamma":
        return rng.gamma(trial.pick(0.5, 3, 1000), mean) * trial.pick(1, 1, 1e-8, 1e8)
    return rng.poisson(mean * trial.pick(0.3, 1, 5, 1e4)) + (np.arange(len(X)) == 0) * 1.0


def _options(trial, X, unit, penalty):
    rng, p = trial.rng, X.shape[1]
    options = {"standardize": trial.maybe(0.5), "fit_intercept": trial.maybe(0.8)}
    if penalty == "bridge":
        options["power"] = trial.pick(0, 0.3, 0.5, 1, 1.1, 1.5, 2)
    else:
        options["l1_ratio"] = trial.pick(1, 1, 1, 0.5, 0.999, *[0, 0] * (penalty == "l1"))
    if penalty in ("mcp", "scad"):
        options["gamma"] = trial.pick(2.1, 3.7, 30)
    if trial.maybe(0.2):
        options["penalty_factor"] = rng.choice([0, 0.5, 1, 1, 1, 20], p)
    if trial.maybe(0.2):
        lower = rng.choice([-np.inf, -1, -0.1, 0, 0.2], p, p=[0.4, 0.2, 0.2, 0.15, 0.05])
        upper = np.maximum(lower, rng.choice([np.inf, np.inf, 1e3, 0.3, 0], p))
        sizes = unit / tables.positive(abs(X).max(axis=0))
        options["bounds"] = lower * sizes, upper * sizes
    elif trial.maybe(0.1):
        options["positive"] = True
    if "penalty_factor" in options and "bounds" not in options and trial.maybe():
        options["penalty_factor"][rng.integers(p)] = np.inf
    return options


def _alpha(trial, oracle, unit):
    """Return a penalty between none and one that keeps every column out."""
    if oracle.penalty == "l1" and trial.maybe():
        return 0.0
    sizes = np.sqrt(oracle.shares @ oracle.Z**2) / tables.positive(oracle.units)
    size = trial.pick(*sizes) or 1.0
    power = oracle.options.get("power", 1 if oracle.ratio else 2)
    return size**power * unit ** (2 - power) * trial.power(-4, 0.3)


def _separation(oracle, penalised=True, folds=False):
    """Return what ``Trial.solve`` needs to know of a ``SeparationError``."""
    due = oracle.separates(penalised)
    if due is False and folds and (oracle.factors * oracle.units == 0).any():
        due = None  # A fold may be separated on its own.
    if due is False and oracle.penalty != "l1" and oracle.ratio == 1:
        due = False if oracle.separates(False) is False and not folds else None
    certain = oracle.family in ("gaussian", "gamma")
    return {"refusal": tightfit.SeparationError, "due": False if certain else due}


def _values(oracle, alpha, coef, intercept, factor=1.0):
    coef = np.atleast_2d(coef)
    values = oracle.score(alpha, coef, intercept), oracle.best(alpha, coef, intercept)
    return [Value(factor * each.value, factor * each.error) for each in values]


def _path(trial, oracle, data):
    X, y, weights, offset = data
    options = oracle.options | trial.stopping() | _separation(oracle)
    options |= {"alphas": trial.pick(3, 8, 30), "sample_weight": weights, "offset": offset}
    path = trial.solve(tightfit.fit_path, X, y, oracle.family, oracle.penalty, **options)
    audits = trial.maybe(0.15)
    steps = {len(path.alphas) - 1, trial.between(0, len(path.alphas) - 1)}
    values = {i: _values(oracle, path.alphas[i], path.coefs[i], path.intercepts[i]) for i in steps}
    for i in steps:
        trial.judge(path.certificates[i], *values[i], floor=oracle.floor())
    if audits:
        certificates = trial.solve(tightfit.certify, path, *data, tol=options.get("tol"))
        for i in steps:
            trial.judge(certificates[i], *values[i], floor=oracle.floor(), audit=True)


def _single(trial, oracle, data, named, alpha):
    options, factor = oracle.options | trial.stopping(), 1.0
    if not named:
        model = tightfit.GLM(oracle.family, alpha, penalty=oracle.penalty, **options)
    elif oracle.family != "gaussian":
        C = 1 / (alpha * oracle.total) if alpha else np.inf
        model = tightfit.LogisticRegression(C=C, **options)
        factor = 1 / alpha if alpha else oracle.total
    elif oracle.penalty != "l1":
        model = getattr(tightfit, _CURVED[oracle.penalty])(alpha, **options)
    elif not alpha:
        model = tightfit.LinearRegression(**_without_ratio(options))
    elif oracle.ratio == 0:
        model = tightfit.Ridge(alpha * oracle.total, **_without_ratio(options))
        factor = 2 * oracle.total
    elif oracle.ratio == 1:
        model = tightfit.Lasso(alpha, **_without_ratio(options))
    else:
        model = tightfit.ElasticNet(alpha, **options)
    errors = _separation(oracle, alpha > 0)
    if trial.maybe(0.1) and errors["due"] is False:  # Start from the answer to another problem.
        model.set_params(warm_start=True)
        trial.solve(model.fit, data[0] * -3, *data[1:], **errors | {"due": None})
    model = trial.solve(model.fit, *data, **errors)
    values = _values(oracle, alpha, model.coef_, model.intercept_, factor)
    trial.judge_model(model, data, *values, floor=factor * oracle.floor())
    if named and set(oracle.options) == {"standardize", "fit_intercept", "l1_ratio"}:
        _audit_foreign(trial, oracle, model, alpha, factor)


def _several_targets(trial):
    X = tables.table(trial, *tables.shape(trial))
    Y = np.column_stack([tables.target(trial, X) for _ in range(3)])
    weights, options = tables.weights(trial, len(X)), _options(trial, X, Y.std() or 1.0, "l1")
    oracles = [Linear(X, y, weights, None, "gaussian", "l1", options) for y in Y.T]
    alpha, data = _alpha(trial, oracles[0], Y.std() or 1.0), (tables.stored(trial, X), Y, weights)
    model = trial.solve(tightfit.ElasticNet(alpha, **options, **trial.stopping()).fit, *data)
    fits = zip(oracles, model.coef_, np.broadcast_to(model.intercept_, 3), strict=True)
    totals = np.sum([_values(oracle, alpha, *fit) for oracle, *fit in fits], axis=0)
    floor = sum(oracle.floor() for oracle in oracles)
    trial.judge_model(model, data, Value(*totals[0]), Value(*totals[1]), floor=floor)


def _firth(trial, family):
    """Firth's fit always exists, and is stationary for the likelihood times Jeffreys' prior."""
    X = tables.table(trial, trial.between(8, 40), trial.between(1, 4), offsets=(10,), flaws=0)
    y, options = _responses(trial, X, family), {"fit_intercept": True, "standardize": False}
    oracle, Z = Linear(X, y, None, None, family, "l1", options), np.column_stack([X, 0 * y + 1])
    model = tightfit.GLM(family, firth=True, **trial.stopping())
    data = tables.stored(trial, X), y
    model = trial.solve(model.fit, *data)
    basis, clear = tables.orthonormal(Z)
    if not clear or basis.shape != Z.shape:  # The determinant then depends on a convention.
        return
    Q, R = np.linalg.qr(Z)

    def score(theta):
        loss = oracle.score(0, theta[None, :-1], theta[-1])
        values = np.linalg.eigvalsh(Q.T * oracle.curvatures(Z @ theta[:, None])[:, 0] @ Q)
        prior = np.log(values).sum() / 2 + np.log(abs(R.diagonal())).sum()
        return Value(loss.value - prior / len(y), loss.error + ROUNDING * values[-1] / values[0])

    theta = np.append(model.coef_, model.intercept_)
    steps = np.outer([1e-2, -1e-2, 1e-3, -1e-3], np.linalg.inv(R).T).reshape(-1, len(theta))
    best, floor = least(score(theta + step) for step in steps), 1 + y.mean()
    trial.judge_model(model, data, score(theta), best, floor=floor)


def _audit_foreign(trial, oracle, ours, alpha, factor):
    """Audit scikit-learn's twin of a model, which is often far from its optimum."""
    twin = getattr(linear_model, type(ours).__name__, None)
    if twin is None or ours.standardize:
        return
    strength = "C" if hasattr(ours, "C") else "alpha"
    stated = {strength, "l1_ratio", "fit_intercept"} & set(ours.get_params())
    twin = twin(**{name: getattr(ours, name) for name in stated})
    if hasattr(twin, "C"):
        twin.set_params(solver="saga" if twin.l1_ratio else "lbfgs", max_iter=10, random_state=0)
    data = oracle.X, oracle.y, oracle.shares * oracle.total
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        twin.fit(*data)
    values = _values(oracle, alpha, twin.coef_, twin.intercept_, factor)
    audit = trial.solve(tightfit.certify, twin, *data, tol=ours.tol)
    trial.judge(audit, *values, floor=factor * oracle.floor(), audit=True)


def _cross_validated(trial, oracle, data, named):
    options = oracle.options | trial.stopping() | {"cv": 3}
    if not named:
        model = tightfit.GLMCV(oracle.family, penalty=oracle.penalty, alphas=6, **options)
    elif oracle.family != "gaussian":
        options = _without_ratio(options)
        model = tightfit.LogisticRegressionCV(Cs=5, l1_ratios=[oracle.ratio], **options)
    elif oracle.penalty != "l1":
        model = getattr(tightfit, _CURVED[oracle.penalty] + "CV")(alphas=8, **options)
    elif oracle.ratio == 0:
        restricted = {"bounds", "positive", "penalty_factor"} & set(options)
        restricted = restricted or not oracle.units.all()
        options["cv"] = 3 if restricted else trial.pick(None, 3)
        model = tightfit.RidgeCV(8, **_without_ratio(options))
    elif oracle.ratio == 1:
        model = tightfit.LassoCV(alphas=8, **_without_ratio(options))
    else:
        model = tightfit.ElasticNetCV(alphas=8, **options)
    model = trial.solve(model.fit, *data, **_separation(oracle, folds=True))
    if isinstance(model, tightfit.LogisticRegressionCV):
        factor = float(np.ravel(model.C_)[0]) * oracle.total
        alpha = 1 / factor
    elif isinstance(model, tightfit.RidgeCV):
        alpha, factor = model.alpha_ / oracle.total, 2 * oracle.total
    else:
        alpha, factor = model.alpha_, 1.0
    values = _values(oracle, alpha, model.coef_, model.intercept_, factor)
    trial.judge_model(model, data, *values, floor=factor * oracle.floor())


def _without_ratio(options):
    return {name: value for name, value in options.items() if name != "l1_ratio"}


_CURVED = {"mcp": "MCPRegression", "scad": "SCADRegression", "bridge": "BridgeRegression"}
