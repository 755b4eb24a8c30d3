"""Designs of every criterion under costs and constraints, and enclosing ellipsoids."""

import cvxpy as cp
import numpy as np
from scipy import linalg
from scipy.optimize import LinearConstraint

import tightfit
from campaign import conic, tables
from campaign.trial import INFEASIBLE, ROUNDING, Value, least


class Design:
    """The criteria in orthonormal coordinates, where ``V = U R``."""

    def __init__(self, V, criterion, existing, limits):
        self.criterion, (self.lower, self.upper, *self.rows) = criterion, limits
        self.U, R = np.linalg.qr(V)
        self.back = linalg.solve_triangular(R, np.eye(len(R)))
        self.prior = (existing @ self.back).T @ (existing @ self.back)
        self.shift = 2 * np.log(abs(R.diagonal())).sum()
        self.blur = ROUNDING * np.linalg.cond(R / np.linalg.norm(R, axis=0))
        self.target = np.eye(len(R)) / len(V) if criterion == "I" else self.back.T @ self.back

    def moments(self, w):
        return self.U.T * w @ self.U + self.prior

    def score(self, w, slack=1e-10):
        A, low, high = self.rows
        room = slack * abs(A).max(axis=1)
        holds = (A @ w >= low - room).all() and (A @ w <= high + room).all()
        holds &= (
            w.min() >= 0 and (w >= self.lower - slack).all() and (w <= self.upper + slack).all()
        )
        values, axes = np.linalg.eigh(self.moments(w))
        if not holds or values[0] <= 1e-15 * values[-1]:
            return INFEASIBLE
        ratio = values[-1] / values[0]
        error = self.blur * np.sqrt(ratio) + ROUNDING * ratio + 1e-9
        if self.criterion == "D":
            return Value(-np.log(values).sum() - self.shift, len(values) * error)
        root = axes / np.sqrt(values)
        variances = np.linalg.eigvalsh(root.T @ self.target @ root)
        value = variances[-1] if self.criterion == "E" else variances.sum()
        return Value(value, value * error)

    def best(self, w):
        if self.criterion == "E":
            return self._best_eigenvalue(w)

        def expand(w):
            images = np.linalg.solve(self.moments(w), self.U.T)
            G = self.U @ images
            if self.criterion == "D":
                return -G.diagonal(), G**2
            H = images.T @ self.target @ images
            return -H.diagonal(), 2 * G * H

        if self.score(w) is INFEASIBLE:
            return INFEASIBLE
        size = len(self.prior) if self.criterion == "D" else None
        return conic.descend(self.score, expand, w, 0, self.lower, self.upper, self.rows, size, 12)

    def _best_eigenvalue(self, w):
        A, low, high = self.rows
        size, ones = np.nan_to_num(self.score(w).value, posinf=self.target.max()), np.ones(len(w))
        parts = conic.packed(len(w) * self.U[:, :, None] * self.U[:, None]).T
        floor = conic.packed(len(w) * self.target / size)[:, None]
        terms = [
            (conic.semidefinite, {"w": parts, "t": -floor}, conic.packed(len(w) * self.prior)),
            (conic.POSITIVE, {"w": ones}, -self.lower),
            (conic.POSITIVE, {"w": -ones}, np.minimum(self.upper, 2)),
            (conic.ZERO, {"w": A[low == high]}, -low[low == high]),
            (conic.POSITIVE, {"w": -A[low < high]}, high[low < high]),
        ]
        found = conic.minimise({"w": 0 * w, "t": -np.ones(1)}, terms)["w"]
        found = np.clip(found, self.lower, self.upper)
        return least([self.score(w), self.score(found / found.sum())])


def design(trial):
    rng, d = trial.rng, trial.between(1, 6)
    n = trial.between(70, 120) if trial.maybe(0.03) else trial.between(d, 25)
    V = tables.table(trial, n, d, octaves=8, offsets=(10, 1e3), flaws=0.04)
    if trial.maybe():
        V = np.vander(np.linspace(*trial.pick((-1, 1), (0, 1), (20, 80)), n), min(d, 4), True)
    d, criterion, options = V.shape[1], trial.pick("D", "A", "E", "I"), trial.stopping()
    basis, clear = tables.orthonormal(V)
    # Every limit leaves room for these runs, which tell the terms apart if any can.
    runs = d + trial.between(0, 6)
    chosen = linalg.qr(basis.T, pivoting=True)[2][:d] if basis.size else np.zeros(d, int)
    counts = np.bincount(np.append(chosen, rng.integers(n, size=runs - d)), minlength=n)
    whole, inside, existing = trial.maybe(0.3), counts / runs, np.zeros((0, d))
    total, lower, upper = runs if whole else 1, np.zeros(n), np.full(n, np.inf)
    rows, due = [(np.ones(n), 1.0, 1.0)], basis.shape[1] < d if clear else None
    if whole:
        options |= {"n_runs": runs, "restarts": 2}
        if trial.maybe() and due is False:
            options["existing"] = V[rng.integers(n, size=3)]
            existing = options["existing"] / np.sqrt(runs)
    if trial.maybe(0.3):
        cost, unit = rng.integers(1, 6, n) ** trial.pick(1, 3), 2.0 ** trial.pick(0, -20, 20)
        budget = cost @ inside * trial.pick(1, 1.2, 5)
        if trial.maybe(0.1):
            budget, due = 0.9 * cost.min(), True
        options |= {"cost": unit * cost, "budget": unit * budget * total}
        rows.append((cost / cost.max(), -np.inf, budget / cost.max()))
    if trial.maybe(0.2):
        least_runs = counts * (rng.random(n) < 0.2)
        most_runs = counts + rng.integers(0, 2, n)
        lower, upper = least_runs / runs, most_runs / runs
        options["bounds"] = (least_runs, most_runs) if whole else (lower, upper)
    if trial.maybe(0.2):
        a, equal = rng.integers(-1, 2, n) + np.eye(n)[0] / 2, trial.maybe()
        high = a @ inside + (not equal) * trial.pick(0, 0.1)
        rows.append((a, high if equal else -np.inf, high))
        options["constraints"] = LinearConstraint(*rows[-1])
        if not (whole or equal) and trial.maybe():
            options["constraints"] = lambda w: [cp.pos(a @ w - high) <= 0]
        due = None if whole and not due else due  # The search may miss whole runs, and says so.
    given = tables.stored(trial, V, allow_sparse=False)
    errors = {"refusal": tightfit.InfeasibleError, "due": due}
    result = trial.solve(tightfit.optimal_design, given, criterion, **options, **errors)
    if basis.shape[1] < d:
        return
    oracle = Design(V, criterion, existing, (lower, upper, *map(np.array, zip(*rows, strict=True))))
    w = np.asarray(result.counts) / runs if whole else np.asarray(result.weights)
    answer = oracle.score(w, 1e-7 if callable(options.get("constraints")) else 1e-9)
    best = oracle.best(w if oracle.score(w) is not INFEASIBLE else inside)
    trial.judge(result.certificate, answer, best, size=d if criterion == "D" else None)
    reach = np.exp((best.most - answer.value) / d) if criterion == "D" else best.most / answer.value
    honest = result.efficiency <= reach * (1 + 1e-7) or answer is INFEASIBLE
    trial.expect(honest, "false bound", f"efficiency {result.efficiency}, but at most {reach}")


def ellipsoid(trial):
    n, d = tables.shape(trial, 40, 6, tall=3000, wide=8)
    n, d = (1200, 32) if trial.maybe(0.02) else (n, d)
    X, centered = tables.table(trial, n, d, flaws=0.05), trial.maybe(0.3)
    if trial.maybe(0.15):  # Every point is on the surface.
        X = X / tables.positive(np.linalg.norm(X, axis=1))[:, None]
    basis, clear = tables.orthonormal(X if centered else X - X[0])
    # Flat to the rounding of the points themselves, which an offset makes coarser.
    coarse = tables.orthonormal(X if centered else np.column_stack([X, np.ones(n)]))
    clear &= basis.shape[1] == d or coarse[1]
    errors = {"refusal": tightfit.UnboundedError, "due": basis.shape[1] < d if clear else None}
    if errors["due"] is False and coarse[0].shape[1] < d + (not centered):
        errors["due"] = None
    points = tables.stored(trial, X, allow_sparse=False)
    result = trial.solve(
        tightfit.enclosing_ellipsoid, points, centered, **trial.stopping(), **errors
    )
    # For any weights, d times the points' covariance has a determinant that no ellipsoid is under.
    w = np.maximum(result.certificate.dual, 0) / np.maximum(result.certificate.dual, 0).sum()
    Z = X if centered else tables.centred(X, w)[0]
    R = np.linalg.qr(Z * np.sqrt(d * w)[:, None], mode="r")
    error = d * ROUNDING * (np.linalg.cond(R / tables.positive(np.linalg.norm(R, axis=0))) + 30)
    reach = np.square((X - result.center) @ result.root.T).sum(axis=1).max()
    holds = (
        reach <= 1 + error and result.contains(X).all() and not (centered and result.center.any())
    )
    answer = Value(-2 * np.linalg.slogdet(result.root)[1], error) if holds else INFEASIBLE
    trial.judge(
        result.certificate, answer, Value(2 * np.log(abs(R.diagonal())).sum(), error), size=d
    )
