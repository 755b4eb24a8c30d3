"""The graphical lasso, its paths and its discriminant."""

import numpy as np

import tightfit
from campaign import conic, tables
from campaign.trial import INFEASIBLE, ROUNDING, Value


class Graph:
    """S and the cost of each entry of P, held in units in which S has a diagonal near 1."""

    def __init__(self, S, costs, blur):
        roots = 2.0 ** np.round(np.log2(tables.positive(S.diagonal() + costs.diagonal())) / 2)
        self.units, self.shift, self.blur = np.outer(roots, roots), 2 * np.log(roots).sum(), blur
        self.S, self.costs = S / self.units, costs / self.units

    def score(self, P):
        if (P != P.T).any() or (values := np.linalg.eigvalsh(P))[0] <= 0:
            return INFEASIBLE
        value = (self.S * P).sum() - np.log(values).sum() + self.costs[P != 0] @ abs(P[P != 0])
        error = self.blur * abs(P).sum() + ROUNDING * (values[-1] / values[0] + abs(self.shift))
        return Value(value + self.shift, error) if value < np.inf else INFEASIBLE

    def best(self, P, W):
        """Return the optimum of a small problem, and the bound that W proves for a larger one."""
        d = len(P)
        if d > 10:
            W = np.clip(W / self.units, self.S - self.costs, self.S + self.costs)
            values = np.linalg.eigvalsh(W)
            bound = np.nan_to_num(np.log(values).sum(), nan=-np.inf, neginf=-np.inf)
            return Value(bound + d + self.shift, self.blur * d * abs(1 / values).sum())
        i, j = np.nonzero(np.triu(self.costs < np.inf))
        parts = np.zeros((len(i), d, d))
        parts[np.arange(len(i)), i, j] = parts[np.arange(len(i)), j, i] = 1

        def expand(x):
            W, flat = np.linalg.inv(np.tensordot(x, parts, 1)), parts.reshape(len(x), -1)
            return flat @ (self.S - W).ravel(), flat @ np.kron(W, W) @ flat.T

        start = P if self.score(P).value < np.inf else np.eye(d)
        l1 = self.costs[i, j] * (1 + (i != j))
        return conic.descend(
            lambda x: self.score(np.tensordot(x, parts, 1)),
            expand,
            start[i, j],
            l1,
            size=d,
            steps=15,
        )

    def values(self, P, certificate):
        return self.score(P * self.units), self.best(P * self.units, certificate.dual)


def problem(trial):
    how = trial.pick(*["single"] * 5, "path", "cv", "discriminant")
    d = trial.between(11, 90) if how == "single" and trial.maybe(0.15) else trial.between(2, 9)
    n = trial.between(12 if how == "cv" else 4, 60)
    X, weights = tables.table(trial, n, d, octaves=10, flaws=0.1), tables.weights(trial, n)
    shares = tables.filled(weights, n) / tables.filled(weights, n).sum()
    standardize, diagonal = trial.maybe(0.5), trial.maybe()
    options = {"standardize": standardize, "penalize_diagonal": diagonal, **trial.stopping()}
    y, Z = None, tables.centred(X, shares)[0]
    if how == "discriminant":
        y = tables.classes(trial, X)
        for rows in y == 0, y == 1:
            Z[rows] = tables.centred(X[rows], shares[rows] / shares[rows].sum())[0]
    elif trial.maybe(0.1):
        options["assume_centered"], Z = True, X
    S = Z.T * shares @ Z
    S, spreads = (S + S.T) / 2, np.sqrt(S.diagonal())
    units = tables.spread(X, shares) if how == "discriminant" else spreads
    scaling = np.outer(units, units) if standardize else np.ones((d, d))
    typical = 1 if standardize else trial.pick(*spreads) * trial.pick(*spreads) or 1
    alpha = typical * trial.power(-3, 0) * (how != "single" or trial.maybe(0.9))
    due = bool((spreads == 0).any() and (standardize or not diagonal or not alpha))
    basis, clear = tables.orthonormal(Z * np.sqrt(shares)[:, None])
    if not (alpha or due):
        due = basis.shape[1] < d if clear else None
    elif how == "single" and trial.maybe(0.2):
        pattern = np.triu(trial.rng.choice([1, 1, 5, np.inf, 0], (d, d)), 1)
        alpha = (alpha or 1) * (pattern + pattern.T + diagonal * np.eye(d))
        due = bool((spreads == 0).any() and (standardize or not diagonal))
        due = due or (False if clear and basis.shape[1] == d else None)
    data, errors = (tables.stored(trial, X), y, weights), {"refusal": tightfit.UnboundedError}

    def graph(alpha):
        costs = alpha * scaling
        np.fill_diagonal(costs, costs.diagonal() * diagonal)
        # A mean's rounding adds its square to a variance.
        offset = (abs(X[shares > 0]).max(axis=0) / np.where(spreads > 0, spreads, np.inf)).max()
        return Graph(S, costs, ROUNDING * (4 + ROUNDING * offset**2))

    if how == "path":
        options |= {"eps": trial.pick(0.1, 1e-3), "sample_weight": weights, "due": due, **errors}
        path = trial.solve(tightfit.graphical_lasso_path, data[0], 6, **options)
        alpha, P, certificate = path.alphas[-1], path.precisions[-1], path.certificates[-1]
        trial.judge(certificate, *graph(alpha).values(P.toarray(), certificate), size=d)
        return
    if how == "cv":
        model = tightfit.GraphicalLassoCV(alphas=4, criterion=trial.pick("cv", "ebic"), **options)
    elif how == "discriminant":
        if (spreads == 0).any():  # Such a column gets a variance that is no part of the problem.
            return
        model = tightfit.SparseDiscriminant("cv" if n > 40 and trial.maybe() else alpha, **options)
    elif trial.maybe(0.15) and "assume_centered" not in options:
        model, data = tightfit.GraphicalLasso(alpha, covariance="precomputed", **options), (S,)
    else:
        model = tightfit.GraphicalLasso(alpha, **options)
    model = trial.solve(model.fit, *data, due=due, **errors)
    values = graph(getattr(model, "alpha_", alpha)).values(model.precision_, model.certificate_)
    if d > 10:  # What the fit's own dual point proves is no limit on the bound of an audit.
        trial.judge(model.certificate_, *values, size=d)
    else:
        trial.judge_model(model, data, *values, size=d)
