"""Oracles that share no code with tightfit, and the inputs that the tests run on."""

import contextlib
import os
import warnings
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("TIGHTFIT_DATA", ROOT.parent / "shared" / "data")).resolve()


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not under TIGHTFIT_DATA")
    return DATA / name


def simulate(rows, columns, seed=0, density=1.0, correlation=0.6, true_columns=5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    X = (X + 1) * rng.uniform(0.5, 2, columns) * (rng.random(X.shape) < density)
    chosen = rng.choice(columns, min(true_columns, columns), replace=False)
    mean = X[:, chosen] @ rng.standard_normal(len(chosen))
    return X, 3 + mean + 0.5 * mean.std() * rng.standard_normal(rows)


class Reference:
    """The documented elastic-net problem in plain NumPy."""

    def __init__(self, X, y, sample_weight=None, **options):
        self.X = np.asarray(X.toarray() if sparse.issparse(X) else X, float)
        self.y = np.asarray(y, float)
        n, p = self.X.shape
        weights = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
        self.weights = weights / weights.sum()
        self.fit_intercept = options.get("fit_intercept", True)
        shifted = self.X - self.X[self.weights.argmax()]
        self.centred = shifted - self.weights @ shifted
        self.deviation = np.sqrt(self.weights @ self.centred**2)
        units = self.deviation if options.get("standardize") else np.ones(p)
        factors = np.broadcast_to(options.get("penalty_factor", 1.0), p)
        ratio = options.get("l1_ratio", 1.0)
        self.l1, self.l2 = ratio * factors * units, (1 - ratio) * factors * units**2
        self.lower, self.upper = (
            np.full(p, b, float) for b in options.get("bounds", (-np.inf, np.inf))
        )
        if options.get("positive"):
            self.lower = np.maximum(self.lower, 0)

    def objective(self, alpha, coef, intercept):
        assert (coef >= self.lower).all()
        assert (coef <= self.upper).all()
        assert self.fit_intercept or intercept == 0
        residual = self.y - self.X @ coef - intercept
        return self.weights @ residual**2 / 2 + alpha * (
            self.l1 @ abs(coef) + self.l2 @ coef**2 / 2
        )

    def optimum(self, alpha):
        """Return the objective of a conic solver's answer, which no valid bound can exceed."""
        X = self.centred if self.fit_intercept else self.X
        y = self.y - self.fit_intercept * (self.weights @ self.y)
        scale = np.sqrt(self.weights @ X**2)
        scale[scale == 0] = 1
        size = np.sqrt(self.weights @ y**2) or 1.0
        v, unit = cp.Variable(X.shape[1]), size / scale
        loss = cp.sum_squares(cp.multiply(np.sqrt(self.weights), y / size - (X / scale) @ v)) / 2
        penalty = (self.l1 * unit) @ cp.abs(v) + (self.l2 * unit**2) @ cp.square(v) / 2
        low, high = abs(self.lower / unit) < 1e6, abs(self.upper / unit) < 1e6
        limits = [v[low] >= (self.lower / unit)[low]] if low.any() else []
        limits += [v[high] <= (self.upper / unit)[high]] if high.any() else []
        problem = cp.Problem(cp.Minimize(loss + alpha / size**2 * penalty), limits)
        # An inexact answer, or even none, still gives a feasible point and so an upper limit.
        with warnings.catch_warnings(), contextlib.suppress(cp.SolverError):
            warnings.simplefilter("ignore")
            problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-11)
        coef = np.clip((0 if v.value is None else v.value) * unit, self.lower, self.upper)
        intercept = self.fit_intercept * self.weights @ (self.y - self.X @ coef)
        return self.objective(alpha, coef, intercept) + self.rounding(coef, intercept)

    def rounding(self, coef, intercept):
        """Return how far float64 can misstate the objective at this point."""
        error = 1e-14 * (abs(self.X) @ abs(coef) + abs(self.y) + abs(intercept)).max()
        return error * (error + np.sqrt(self.weights @ (self.y - self.X @ coef - intercept) ** 2))

    def bound(self, alpha, coef, intercept):
        """Return the dual objective of the scaled residual, if all is penalised and unbounded."""
        residual = self.y - self.X @ coef - intercept
        residual = residual - self.fit_intercept * (self.weights @ residual)
        pulls = abs((self.weights * residual) @ (self.centred if self.fit_intercept else self.X))
        varies = pulls > 0
        pulls, l1, l2 = pulls[varies], alpha * self.l1[varies], alpha * self.l2[varies]
        if l2.any():
            conjugate = np.sum(np.maximum(pulls - l1, 0) ** 2 / (2 * l2))
        else:
            residual, conjugate = residual * (l1 / pulls).min(initial=1.0), 0.0
        return self.weights @ (residual * self.y - residual**2 / 2) - conjugate

    def check(self, alpha, coef, intercept, certificate, tol=1e-6, conic=True):
        """Assert that a certificate is true of an answer, and calls it optimal only if it is."""
        objective, rounding = self.objective(alpha, coef, intercept), self.rounding(coef, intercept)
        assert certificate.objective == pytest.approx(objective, rel=tol / 100, abs=rounding)
        assert certificate.bound <= certificate.objective
        assert (certificate.status == "optimal") == (certificate.relative_gap <= tol)
        if conic:
            assert certificate.bound <= self.optimum(alpha) * (1 + 1e-12) + rounding
        elif certificate.status == "optimal":
            assert objective - self.bound(alpha, coef, intercept) <= tol * objective * 1.001

    def check_optimal(self, model, **how):
        assert model.certificate_.status == "optimal"
        alpha = model.alpha_ if hasattr(model, "alpha_") else model.alpha
        self.check(alpha, model.coef_, model.intercept_, model.certificate_, **how)

    def check_path(self, path, **how):
        assert all(each.status == "optimal" for each in path.certificates)
        for step in zip(path.alphas, path.coefs, path.intercepts, path.certificates, strict=True):
            self.check(*step, **how)
