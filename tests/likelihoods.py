"""The documented GLM objectives in plain NumPy, and an optimiser that shares no code with ours."""

import numpy as np
from scipy import optimize, sparse, special

from reference import simulate

FAMILIES = ["binomial", "multinomial", "poisson", "gamma"]


def simulate_family(family, rows, columns, seed=0, density=1.0, strength=1.0):
    X, y = simulate(rows, columns, seed, density)
    rng, eta = np.random.default_rng(seed), strength * (y - y.mean()) / y.std()
    if family == "binomial":
        return X, (rng.random(rows) < special.expit(eta)).astype(int)
    if family == "multinomial":
        return X, (np.outer(eta, [1, 0, -1]) + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    if family == "poisson":
        return X, rng.poisson(np.exp(0.6 * eta))
    return X, rng.gamma(3, np.exp(0.6 * eta) / 3)


def half_deviances(family, y, eta):
    """Return each row's loss and its derivative, for predictors of shape rows x outputs."""
    if family == "multinomial":
        marks = y[:, None] == np.unique(y)
        return -special.log_softmax(eta, axis=1)[marks], special.softmax(eta, axis=1) - marks
    y = np.asarray(y, float)[:, None]
    if family == "binomial":
        loss = np.logaddexp(0, eta) - y * eta - special.entr(y) - special.entr(1 - y)
        return loss[:, 0], special.expit(eta) - y
    if family == "gaussian":
        return ((eta - y) ** 2 / 2)[:, 0], eta - y
    mean = np.exp(np.clip(eta, -300, 300))
    if family == "poisson":
        return special.kl_div(y, mean)[:, 0], mean - y
    return (y / mean - 1 - np.log(y / mean))[:, 0], 1 - y / mean


def bent(penalty, t, a, gamma):
    """Return MCP or SCAD of the sizes t."""
    if penalty == "mcp":
        return np.where(t < gamma * a, a * t - t**2 / (2 * gamma), gamma * a**2 / 2)
    middle = (2 * gamma * a * t - t**2 - a**2) / (2 * (gamma - 1))
    return np.where(t <= a, a * t, np.where(t < gamma * a, middle, a**2 * (gamma + 1) / 2))


class Likelihood:
    def __init__(self, family, X, y, sample_weight=None, offset=None, **options):
        self.family, self.y = family, np.asarray(y)
        self.X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
        n, p = self.X.shape
        weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
        self.weights = weights / weights.sum()
        self.offset = 0 if offset is None else np.reshape(offset, (n, -1))
        self.outputs = len(np.unique(y)) if family == "multinomial" else 1
        self.fit_intercept = options.get("fit_intercept", True)
        self.means = self.weights @ self.X
        self.deviation = np.sqrt(self.weights @ (self.X - self.means) ** 2)
        self.units = self.deviation if options.get("standardize", True) else np.ones(p)
        factors, ratio = options.get("penalty_factor", 1.0), options.get("l1_ratio", 1.0)
        self.l1, self.l2 = ratio * factors * self.units, (1 - ratio) * factors * self.units**2
        self.lower, self.upper = (np.full(p, b) for b in options.get("bounds", (-np.inf, np.inf)))

    def loss(self, coef, intercept):
        """Return the mean loss, and its gradients in the coefficients and the intercepts."""
        eta = self.X @ np.atleast_2d(coef).T + intercept + self.offset
        losses, slopes = half_deviances(self.family, self.y, eta)
        slopes = slopes * self.weights[:, None]
        return self.weights @ losses, slopes.T @ self.X, slopes.sum(axis=0)

    def objective(self, alpha, coef, intercept):
        assert ((self.lower <= coef) & (coef <= self.upper)).all()
        paid = (self.l1 * abs(coef) + self.l2 * coef**2 / 2).sum()
        return self.loss(coef, intercept)[0] + alpha * paid

    def optimum(self, alpha):
        """Return the objective that L-BFGS-B reaches, with each coefficient split by sign."""
        K, p = self.outputs, self.X.shape[1]
        scale = np.where(self.deviation > 1e-12, self.deviation, 1.0)
        centre = self.means * self.fit_intercept

        def split(v):
            up, down = v[: 2 * K * p].reshape(2, K, p) / scale
            return up, down, v[2 * K * p :] * self.fit_intercept - (up - down) @ centre

        def function(v):
            up, down, intercept = split(v)
            loss, slope, level = self.loss(up - down, intercept)
            slope = slope - np.outer(level, centre) + alpha * self.l2 * (up - down)
            paid = (self.l1 * (up + down) + self.l2 * (up - down) ** 2 / 2).sum()
            slopes = [(alpha * self.l1 + sign * slope) / scale for sign in (1, -1)]
            return loss + alpha * paid, np.append(slopes, level * self.fit_intercept)

        def both(up, down):
            return np.append(np.tile(np.maximum(up, 0) * scale, K), np.tile(down * scale, K))

        low = np.append(both(self.lower, np.maximum(-self.upper, 0)), np.full(K, -np.inf))
        high = np.append(both(self.upper, np.maximum(-self.lower, 0)), np.full(K, np.inf))
        limits, options = (
            optimize.Bounds(low, high),
            {"ftol": 1e-15, "gtol": 1e-11, "maxiter": 3000},
        )
        start = np.clip(0.0, low, high)
        return optimize.minimize(function, start, jac=True, bounds=limits, options=options).fun

    def check(self, alpha, coef, intercept, certificate, tol=1e-6):
        objective, optimum = self.objective(alpha, coef, intercept), self.optimum(alpha)
        assert abs(certificate.objective - objective) <= 1e-9 * objective + 1e-14
        assert certificate.bound <= optimum * (1 + 1e-11) + 1e-14
        assert (certificate.status == "optimal") == (certificate.relative_gap <= tol)

    def check_optimal(self, model):
        assert model.certificate_.status == "optimal"
        alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
        self.check(alpha, model.coef_, model.intercept_, model.certificate_)
