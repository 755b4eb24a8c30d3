"""The documented objective of every penalised linear model, and the search for a better point."""

import numpy as np
from scipy import optimize, special

from campaign import conic
from campaign.tables import centred, filled, positive
from campaign.trial import EPSILON, INFEASIBLE, ROUNDING, Value, least
from likelihoods import bent, half_deviances


class Linear:
    """``options`` are those of ``fit_path``. Coefficients are outputs x columns."""

    def __init__(self, X, y, weights, offset, family, penalty, options):
        n, p = X.shape
        self.total = filled(weights, n).sum()
        shares = filled(weights, n) / self.total
        kept = shares > 0
        self.X, self.y, self.shares = X[kept], y[kept], shares[kept]
        self.offset = 0.0 if offset is None else offset.reshape(n, -1)[kept]
        self.family, self.penalty, self.options = family, penalty, options
        self.outputs = len(set(self.y)) if family == "multinomial" else 1
        self.intercept = options["fit_intercept"]
        Z, means = centred(self.X, self.shares)
        self.units = np.sqrt(self.shares @ Z**2) if options["standardize"] else np.ones(p)
        self.Z, self.means = (Z, means) if self.intercept else (self.X, np.zeros(p))
        factors = options.get("penalty_factor", np.ones(p))
        self.factors, self.ratio = np.nan_to_num(factors, posinf=1), options.get("l1_ratio", 1.0)
        lower, upper = options.get("bounds", (np.full(p, -np.inf), np.full(p, np.inf)))
        lower = np.maximum(lower, 0) if options.get("positive") else lower
        self.lower, self.upper = (np.where(factors < np.inf, side, 0) for side in (lower, upper))

    def paid(self, alpha, coef):
        """Return the penalty on each coefficient."""
        t, a = abs(coef) * self.units, alpha * self.factors
        if self.penalty == "bridge":
            return a * np.where(t > 0, t ** self.options["power"], 0)
        ridge = a * (1 - self.ratio) * t**2 / 2
        if self.penalty == "l1":
            return a * self.ratio * t + ridge
        return bent(self.penalty, t, a * self.ratio, self.options["gamma"]) + ridge

    def score(self, alpha, coef, intercept):
        inside = ((self.lower <= coef) & (coef <= self.upper)).all()
        if not inside or (not self.intercept and np.any(intercept)):
            return INFEASIBLE
        eta = self.X @ coef.T + intercept + self.offset
        losses, slopes = half_deviances(self.family, self.y, eta)
        blur = abs(self.X) @ abs(coef.T) + abs(intercept) + abs(self.offset)
        if self.family == "gaussian":
            blur = ROUNDING * (blur + abs(self.y)[:, None])
            errors = blur * (abs(slopes) + blur)
        else:
            terms = (1 + abs(eta)) * (1 + self.y[:, None] * (self.family == "poisson"))
            errors = ROUNDING * (blur * abs(slopes) + terms)
            errors += (ROUNDING * blur) ** 2 * self.curvatures(eta)
        value = self.shares @ losses + self.paid(alpha, coef).sum()
        return Value(value, (self.shares @ errors).sum())

    def curvatures(self, eta):
        if self.family in ("binomial", "multinomial"):
            chances = special.expit(eta) if self.outputs == 1 else special.softmax(eta, axis=1)
            return chances * (1 - chances)
        if self.family == "gamma":
            return self.y[:, None] * np.exp(-eta)
        return np.exp(eta) if self.family == "poisson" else np.ones_like(eta)

    def floor(self):
        """Return the least size that a gap is measured against."""
        if self.family != "gaussian":
            return 0.0  # The allowance for rounding is more.
        y = self.y - np.ravel(self.offset)
        return EPSILON * self.shares @ (centred(y, self.shares)[0] if self.intercept else y) ** 2

    def is_convex(self, alpha):
        return self.penalty == "l1" or self.options.get("power", 0) >= 1 or not alpha

    def best(self, alpha, coef, intercept):
        """Return the optimum, or without convexity the best that one coefficient can reach."""
        coef = np.clip(np.nan_to_num(coef), self.lower, self.upper)
        intercept = np.nan_to_num(intercept) * self.intercept + np.zeros(self.outputs)
        search = self._optimum if self.is_convex(alpha) else self._best_neighbour
        return search(alpha, coef, intercept)

    def _optimum(self, alpha, coef, intercept):
        K, Z = self.outputs, np.column_stack([self.Z, np.ones(len(self.Z))])
        power = self.options.get("power", 2) if self.penalty == "bridge" else 2
        ratio = float(power == 1) if self.penalty == "bridge" else self.ratio
        smooth = alpha * self.factors * (1 - ratio) * self.units**power
        smooth = np.append(smooth * (power if self.penalty == "bridge" else 1), 0)

        def score(x):
            theta = x.reshape(K, -1)
            return self.score(alpha, theta[:, :-1], theta[:, -1] - theta[:, :-1] @ self.means)

        def expand(x):
            theta = x.reshape(K, -1)
            eta = Z @ theta.T + self.offset
            slopes = half_deviances(self.family, self.y, eta)[1] * self.shares[:, None]
            bends = self.curvatures(eta)[:, :, None]
            if K > 1:
                chances = special.softmax(eta, axis=1)
                bends = chances[:, :, None] * (np.eye(K) - chances[:, None])
            bends = bends * self.shares[:, None, None]
            hessian = np.block([[Z.T * bends[:, k, m] @ Z for m in range(K)] for k in range(K)])
            # A parabola through the penalty's slope, which is exact for a ridge.
            own = smooth * np.maximum(abs(theta), 1e-30) ** (power - 2)
            return (slopes.T @ Z + own * theta).ravel(), hessian + np.diag(own.ravel())

        free = np.inf if self.intercept else 0.0
        l1 = alpha * self.factors * ratio * self.units
        sides = (l1, 0), (self.lower, -free), (self.upper, free)
        start = np.column_stack([coef, intercept + coef @ self.means]).ravel()
        return conic.descend(score, expand, start, *(np.tile(np.append(*s), K) for s in sides))

    def _best_neighbour(self, alpha, coef, intercept):
        here, eta = self.score(alpha, coef, intercept), self.X @ coef.T + intercept + self.offset
        slopes = half_deviances(self.family, self.y, eta)[1]
        pulls = (slopes.T * self.shares) @ self.Z
        bends = positive((self.shares @ self.curvatures(eta)).mean() * self.shares @ self.Z**2)
        if self.family != "gaussian":  # The claim is of a Newton step on the penalty's tangent.
            nudge = 1e-7 * np.where(coef, abs(coef), alpha * 1e-3 / positive(self.units))
            slope = (self.paid(alpha, abs(coef) + nudge) - self.paid(alpha, coef)) / nudge
            bends += alpha * self.factors * (1 - self.ratio) * self.units**2
            goal = coef - pulls / bends
            goal = np.sign(goal) * np.maximum(abs(goal) - slope / bends, 0)
            move = np.clip(goal, self.lower, self.upper) - coef
            change = pulls * move + bends * move**2 / 2 + slope * (abs(coef + move) - abs(coef))
            return Value(here.value + change.min(), here.error)
        # The best value lies between 0 and the unpenalised one.
        tried = np.linspace(0, 1, 200)[:, None, None] * (coef - pulls / bends)
        tried = np.clip(np.concatenate([tried, coef * (1 + _NUDGES)]), self.lower, self.upper)
        moves = tried - coef
        changes = pulls * moves + bends * moves**2 / 2 + self.paid(alpha, tried)
        changes -= self.paid(alpha, coef)
        at, k, j = np.unravel_index(changes.argmin(), changes.shape)
        coef, intercept = coef.copy(), intercept.copy()
        coef[k, j] = tried[at, k, j]
        intercept[k] -= moves[at, k, j] * self.means[j]
        return least([here, self.score(alpha, coef, intercept)])

    def separates(self, penalised):
        """Say whether the free columns can fit some rows ever better, and none worse."""
        if self.family in ("gaussian", "gamma"):
            return False
        free = (self.factors * self.units == 0) | (not penalised)
        Z = (self.Z / positive(np.sqrt(self.shares @ self.Z**2)))[:, free]
        sides = np.where(np.isinf([self.lower, self.upper]), [[-np.inf], [np.inf]], 0)[:, free]
        Z = np.column_stack([Z, np.full(len(Z), float(self.intercept))])
        sides = np.tile(np.column_stack([sides, [-np.inf, np.inf]]), self.outputs)
        if self.family == "multinomial":
            rivals = np.eye(self.outputs)[self.y][:, None] - np.eye(self.outputs)
            gains = (rivals[..., None] * Z[:, None, None]).reshape(-1, sides.shape[1])
            room = np.ones(len(gains))
        else:
            top = (self.y == 1) & (self.family == "binomial")
            gains, room = np.where(top, 1, -1)[:, None] * Z, 1.0 * (top | (self.y == 0))
        # Any such direction can be stretched until one row gains 1.
        rows = optimize.LinearConstraint(gains, 0, room)
        found = optimize.milp(-gains.sum(axis=0), constraints=rows, bounds=optimize.Bounds(*sides))
        if found.status or abs(found.x).max() > 1e6:
            return None
        return bool(found.fun < -0.5)


_NUDGES = np.outer([1, -1], 10.0 ** np.arange(-6, -1.4, 0.5)).reshape(-1, 1, 1)
