"""Separators of every goal and basis, against their conic programs in Clarabel."""

import numpy as np
from sklearn.preprocessing import PolynomialFeatures

import tightfit
from campaign import tables
from campaign.conic import BALL, POSITIVE, minimise, packed, semidefinite
from campaign.trial import INFEASIBLE, ROUNDING, Value, least


class Surface:
    """``bowl`` has, for each lifted column of an ellipsoid, its part of the matrix P."""

    def __init__(self, goal, lifted, signs, costs, units, bowl):
        self.goal, self.lifted, self.signs, self.costs = goal, lifted, signs, costs
        self.units, self.bowl = units, bowl

    def curvature(self, coef):
        """Return the least eigenvalue of -P, and its rounding."""
        if self.bowl is None:
            return 1.0, 0.0
        values = np.linalg.eigvalsh(-np.tensordot(coef, self.bowl, 1))
        return values[0], ROUNDING * abs(values).max()

    def score(self, coef, intercept, slack=0.0):
        short = 1 - self.signs * (self.lifted @ coef + intercept)
        blur = ROUNDING * (abs(self.lifted) @ abs(coef) + abs(intercept) + 1)
        norm = np.linalg.norm(self.units * coef) * (self.goal != "slack")
        curvature, rounding = self.curvature(coef)
        if curvature < 1 - slack - rounding * np.sign(slack):
            return INFEASIBLE
        if self.goal == "margin":
            return Value(norm, norm * blur.max()) if (short <= slack + blur).all() else INFEASIBLE
        loss = self.costs @ np.maximum(short, 0)
        return Value(norm + loss, self.costs @ np.maximum(short + blur, 0) - loss)

    def best(self, size):
        """``size`` is a guess at the objective, for the scaling."""
        Z, means = tables.centred(self.lifted, self.costs / self.costs.sum())
        unit, ones = 1 / tables.positive(abs(Z).max(axis=0)), np.ones(len(Z))
        costs = {"coef": 0 * unit, "level": np.zeros(1)}
        margins = {"coef": Z * unit * self.signs[:, None], "level": self.signs[:, None]}
        terms = [(POSITIVE, margins, -1)]
        if self.goal != "margin":
            costs["slack"], margins["slack"] = self.costs / size, ones
            terms.append((POSITIVE, {"slack": ones}, 0))
        if self.goal != "slack":
            costs["norm"] = np.ones(1)
            lengths = np.vstack([0 * unit, np.diag(self.units * unit / size)])
            terms.append((BALL, {"norm": np.eye(len(lengths), 1), "coef": lengths}, 0))
        if self.bowl is not None:
            parts = self.bowl * unit[:, None, None]
            roots = parts.max(axis=0).diagonal() ** -0.5
            parts, floor = packed(parts * np.outer(roots, roots)), packed(np.diag(roots**2))
            terms.append((semidefinite, {"coef": -parts.T}, -floor))
        found = minimise(costs, terms)
        coef = found["coef"] * unit
        intercept, curvature = found["level"][0] - means @ coef, self.curvature(coef)[0]
        reach = min((self.signs * (self.lifted @ coef + intercept)).min(), curvature)
        stretches = (1, (1 + 1e-12) / curvature, (1 + 1e-12) / reach)
        return least([INFEASIBLE, *(self.score(t * coef, t * intercept) for t in stretches)])


def problem(trial):
    basis = trial.pick(
        "linear", "linear", "linear", "linear", "quadratic", "polynomial", "ellipsoid"
    )
    n, p = tables.shape(trial, 30, 10, 800, 60) if basis == "linear" else (trial.between(4, 30), 0)
    X = tables.table(trial, n, p or trial.between(1, 3), octaves=12 if p else 3)
    y, weights = tables.classes(trial, X, strengths=(1, 3, 100, 1e6)), tables.weights(trial, n)
    if not p and trial.maybe(0.5):
        radii = np.square((X - X[0]) / tables.positive(X.std(axis=0))).sum(axis=1)
        y = np.append([1, 0], radii[2:] < np.median(radii)).astype(int)
    goal, C = trial.pick("margin", "margin", "slack", "tradeoff"), trial.power(-2, 3)
    model = tightfit.Separator(goal, basis, C=C, standardize=trial.maybe(0.4), **trial.stopping())
    costs = tables.filled(weights, n)
    rows, signs, costs = X[costs > 0], 2.0 * y[costs > 0] - 1, costs[costs > 0]
    spreads = tables.spread(rows, costs / costs.sum())
    monomials = PolynomialFeatures({"linear": 1, "polynomial": 3}.get(basis, 2), include_bias=False)
    plain = monomials.fit_transform((rows - rows[0]) / tables.positive(spreads))
    bowl = _bowl(monomials.powers_) if basis == "ellipsoid" else None
    due = goal == "margin" and _overlap(plain, signs, bowl)
    data = tables.stored(trial, X), y, weights
    model = trial.solve(model.fit, *data, refusal=tightfit.InfeasibleError, due=due)
    lifted = monomials.transform((rows - model.origin_) / model.unit_)
    units = tables.positive(spreads) if p and model.standardize else np.ones(lifted.shape[1])
    surface = Surface(goal, lifted, signs, costs * (C if goal == "tradeoff" else 1), units, bowl)
    answer = surface.score(model.coef_[0], model.intercept_[0], 1e-9)
    best = surface.best(answer.value if goal != "slack" and 0 < answer.value < np.inf else 1.0)
    tol, floor = 1e-6 if goal == "margin" else 1e-4, 1e-10 * costs.sum() * (goal == "slack")
    trial.judge_model(model, data, answer, best, tol=tol, floor=floor)


def _bowl(powers):
    pairs = powers[:, :, None] * powers[:, None] * (1 - np.eye(powers.shape[1])) / 2
    return pairs + (powers == 2)[:, :, None] * np.eye(powers.shape[1])


def _overlap(lifted, signs, bowl):
    """Say if no surface separates. The least total slack is then 2 or more, and otherwise 0."""
    basis, clear = tables.orthonormal(np.column_stack([lifted, np.ones(len(signs))]))
    columns = basis if bowl is None else lifted
    ones = np.ones(len(signs))
    slack = Surface("slack", columns, signs, ones, np.ones(columns.shape[1]), bowl).best(1.0)
    if slack.most < 1 and slack.error < 1e-7:
        return False if clear else None
    # A strictly curved ellipsoid is an open condition, which a solver cannot rule out.
    return True if clear and 1.9 < slack.value < np.inf and bowl is None else None
