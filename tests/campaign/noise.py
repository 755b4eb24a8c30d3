"""Noise models and quantiles, with bounds and constraints."""

import cvxpy as cp
import numpy as np
from scipy.optimize import LinearConstraint

import tightfit
from campaign import tables
from campaign.conic import BALL, POSITIVE, ZERO, minimise
from campaign.trial import EPSILON, INFEASIBLE, ROUNDING, Value, least


class Noise:
    """A loss of the residuals, with constraints that ``inside`` meets with room to spare."""

    def __init__(self, X, y, weights, law, intercept):
        shares = tables.filled(weights, len(y))
        self.X, self.y = X[shares > 0], y[shares > 0]
        self.shares, p = shares[shares > 0] / shares.sum(), X.shape[1]
        self.law, self.intercept, self.inside = law, intercept, np.zeros(p)
        self.quantile, self.scale, self.l1, self.radius = 0.5, 1.0, np.zeros(p), None
        self.bounds = np.full(p, -np.inf), np.full(p, np.inf)
        self.rows = np.zeros((0, p)), np.zeros(0), np.zeros(0)
        self.units = (y.std() or 1.0) / tables.positive(abs(X).max(axis=0))

    def loss(self, r):
        if self.law == "uniform":
            return abs(r).max()
        if self.law == "huber":
            r = abs(r) / self.scale
            return self.shares @ np.where(r < 1, r**2, 2 * r - 1)
        pinball = np.maximum(self.quantile * r, (self.quantile - 1) * r)
        return self.shares @ {"gaussian": r**2 / 2, "laplace": abs(r)}.get(self.law, pinball)

    def holds(self, coef, slack):
        (A, low, high), (lower, upper) = self.rows, self.bounds
        room = slack * (abs(A) @ (abs(coef) + self.units))
        within = not self.radius or np.linalg.norm(coef / self.units) <= self.radius * (1 + slack)
        linear = (A @ coef >= low - room).all() and (A @ coef <= high + room).all()
        return within and linear and ((lower <= coef) & (coef <= upper)).all()

    def score(self, coef, intercept, slack=1e-12):
        if not self.holds(coef, slack) or (intercept and not self.intercept):
            return INFEASIBLE
        r = self.y - self.X @ coef - intercept
        blur = ROUNDING * (abs(self.X) @ abs(coef) + abs(intercept) + abs(self.y))
        error = self.loss(r + np.copysign(blur, r)) - self.loss(r) + self.loss(blur)
        return Value(self.loss(r) + self.l1 @ abs(coef), error)

    def best(self, coef, intercept):
        """Solve for the step from any point, in units of its residuals."""
        Z, means = tables.centred(self.X, self.shares) if self.intercept else (self.X, 0 * coef)
        r = self.y - self.X @ coef - intercept
        size = (abs(r).max() if self.law == "uniform" else self.shares @ abs(r)) or self.scale
        unit = np.where(Z.any(axis=0), size / tables.positive(abs(Z).max(axis=0)), self.units)
        G = np.column_stack([Z * unit / size, np.full(len(r), float(self.intercept))])
        step = minimise(*self._program(G, r / size, size, coef, unit))["step"]
        found, values = coef + unit * step[:-1], [INFEASIBLE]
        level = (intercept + coef @ means + size * step[-1]) * self.intercept
        found[(self.l1 > 0) & (abs(found) < 1e-9 * unit)] = 0
        for share in 0, 1e-10, 1e-7, 1e-4:
            point = np.clip(found + share * (self.inside - found), *self.bounds)
            values.append(self.score(point, level - point @ means))
        return least(values)

    def _program(self, G, r, size, coef, unit):
        (n, width), ones = G.shape, np.ones(len(G))
        costs, bends = {"step": np.zeros(width)}, {}
        if self.law == "uniform":
            costs["most"] = np.ones(1)
            terms = [(POSITIVE, {"step": s * G, "most": ones[:, None]}, -s * r) for s in (1, -1)]
        elif self.law == "gaussian":
            costs["step"], bends["step"], terms = -(self.shares * r) @ G, G.T * self.shares @ G, []
        else:
            costs["over"] = self.quantile * self.shares
            costs["under"] = (1 - self.quantile) * self.shares
            parts = {"step": G, "over": ones, "under": -ones}
            if self.law == "huber":
                costs["small"], bends["small"] = np.zeros(n), self.shares * size / self.scale / 2
                parts["small"] = ones
            terms = [(ZERO, parts, -r), *[(POSITIVE, {s: ones}, 0) for s in ("over", "under")]]
        steps = np.eye(width)[:-1]
        if self.l1.any():
            costs["size"], paid = np.minimum(self.l1 * unit / size, 10), np.ones(width - 1)
            terms += [
                (POSITIVE, {"step": s * steps, "size": paid}, s * coef / unit) for s in (1, -1)
            ]
        for A, low, high in (np.eye(width - 1), *self.bounds), self.rows:
            lengths = tables.positive(np.linalg.norm(A * unit, axis=1))
            scaled = (A * unit / lengths[:, None]) @ steps
            below, above = (A @ coef - low) / lengths, (high - A @ coef) / lengths
            terms.append((ZERO, {"step": scaled[low == high]}, below[low == high]))
            for sign, room in (1, below), (-1, above):
                near = (room < 1e6) & (low < high)
                terms.append((POSITIVE, {"step": sign * scaled[near]}, room[near]))
        if self.radius:
            moves = np.vstack([np.zeros(width), steps * (unit / self.units)[:, None]])
            terms.append((BALL, {"step": moves}, np.append(self.radius, coef / self.units)))
        return costs, terms, bends

    def floor(self):
        """Return the documented floor: a share of the loss without columns, and y's rounding."""
        y = tables.centred(self.y, self.shares)[0] if self.intercept else self.y
        null = self.loss(y) or 1.0  # A constant y has no unit of its own.
        rounding = self.loss(np.full(len(self.y), EPSILON * abs(self.y).max()))
        return (1e-4 if self.law == "huber" or self.radius else 1e-7) * null + rounding


def problem(trial):
    n, p = tables.shape(trial, 40, trial.pick(4, 12), wide=60)
    X = tables.table(trial, n, p)
    y, weights = tables.target(trial, X), tables.weights(trial, n)
    laws = ["gaussian", "laplace", "uniform", "quantile"] * 3 + ["huber"] * (n < 100)
    oracle = Noise(X, y, weights, trial.pick(*laws), trial.maybe(0.8))
    options, due = trial.stopping() | {"fit_intercept": oracle.intercept}, False
    if oracle.law == "quantile":
        oracle.quantile, standardize = trial.pick(0.01, 0.25, 0.5, 0.9), trial.maybe()
        spreads = tables.spread(oracle.X, oracle.shares)
        alpha = trial.pick(0, trial.power(-4, 0)) * (1 if standardize else trial.pick(*spreads))
        oracle.l1 = alpha * (spreads if standardize else np.ones(p))
        options |= {"alpha": alpha, "standardize": standardize}
        model = tightfit.QuantileRegressor(oracle.quantile, **options)
    else:
        due = _constrain(trial, oracle, options)
        if oracle.law == "huber":
            options["scale"] = oracle.scale = float(y.std() or 1.0) * trial.pick(0.1, 1)
        noise = cp.huber if oracle.law == "huber" else oracle.law
        model = tightfit.MaximumLikelihoodRegressor(noise, **options)
    data = tables.stored(trial, X), y, weights
    model = trial.solve(model.fit, *data, refusal=tightfit.InfeasibleError, due=due)
    coef, intercept = model.coef_, model.intercept_
    answer = oracle.score(coef, intercept, 1e-7 if oracle.radius else 1e-9)
    best = oracle.best(coef, intercept)
    trial.judge_model(model, data, answer, best, floor=oracle.floor())
    if oracle.law == "uniform" and not trial.limits and best.value > 1e3 * oracle.floor():
        narrow = trial.maybe(0.5) and model.certificate_.relative_gap < 1e-6
        model.set_params(
            scale=answer.value * (0.99 if narrow else 1.01) + (not narrow) * best.error
        )
        trial.solve(model.fit, *data, refusal=tightfit.InfeasibleError, due=narrow)


def _constrain(trial, oracle, options):
    """Add constraints around a point, and return whether they were made to conflict."""
    rng, units, p = trial.rng, oracle.units, len(oracle.units)
    oracle.inside = inside = units * rng.standard_normal(p) * trial.pick(0, 1)
    constraints, conflict = [], False
    if trial.maybe(0.3):
        below, above = rng.choice([np.inf, np.inf, 1, 0.1, 0], (2, p)) * units
        options["bounds"] = oracle.bounds = inside - below, inside + above
    if trial.maybe(0.3):
        A = rng.integers(-2, 3, (trial.between(1, 4), p)) / units
        A[0, 0] = 1 / units[0]
        A[-1] = A[0] if trial.maybe() else A[-1]
        below, above = rng.choice([np.inf, 1, 0.1], (2, len(A))) * (rng.random(len(A)) < 0.7)
        below, above = np.nan_to_num([below, above], posinf=np.inf)
        oracle.rows = A, A @ inside - below, A @ inside + above
        constraints.append(LinearConstraint(*oracle.rows))
        if conflict := trial.maybe(0.2) and above[0] < np.inf:
            beyond = oracle.rows[2][0] + trial.pick(1e-3, 1)
            constraints.append(LinearConstraint(3 * A[:1], 3 * beyond, np.inf))
    if trial.maybe(0.06):
        oracle.radius = radius = np.linalg.norm(inside / units) + 0.5
        constraints.append(lambda coef: [cp.norm(cp.multiply(coef, 1 / units)) <= radius])
    if constraints:
        options["constraints"] = constraints
    return bool(conflict)
