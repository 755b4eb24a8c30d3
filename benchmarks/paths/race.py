"""Race a regression at equal accuracy. One function in plain NumPy scores every answer."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse, special

import tightfit
from benchmarks import problems
from benchmarks.harness import Figure, Ratio, least_time, peak_megabytes
from benchmarks.paths.exchange import write_problem
from benchmarks.paths.peers import GAMMA
from benchmarks.paths.tuning import ACCURACY, SECONDS, started, tune

OUT_OF_THE_RACE = 1.5  # A peer this many times slower than the best accurate one is cut off.
LONGEST = 30.0


@dataclass(frozen=True)
class Race:
    """A path down to ``depth`` times the largest alpha, or at a depth of 0 an unpenalised fit.

    The likely winner among the peers goes first, so that the others can be cut off early.
    """

    title: str
    load: Callable
    depth: float
    goal: float
    peers: list
    family: str = "gaussian"
    penalty: str = "l1"
    folds: int = 0
    standardize: bool = True
    memory: bool = False

    def fit(self, X, y):
        """Fit at tightfit's default accuracy."""
        options = {"eps": self.depth, "standardize": self.standardize}
        if self.depth == 0 and self.family == "gaussian":
            return tightfit.LinearRegression().fit(X, y)
        if self.depth == 0:
            return tightfit.LogisticRegression(C=np.inf).fit(X, y)
        if self.folds:
            return tightfit.LassoCV(cv=self.folds, **options).fit(X, y).path_
        return tightfit.fit_path(X, y, self.family, self.penalty, **options)

    def objectives(self, X, y, alphas, intercepts, coefs):
        """Score intercepts of shape steps x outputs, and coefs of steps x outputs x columns."""
        out = []
        for alpha, intercept, coef in zip(alphas, intercepts, coefs, strict=True):
            eta, sizes = X @ coef.T + intercept, np.abs(coef)
            if self.penalty == "mcp":
                sizes = np.minimum(sizes, GAMMA * alpha)
                sizes = sizes - sizes**2 / (2 * GAMMA * alpha)
            out.append(LOSSES[self.family](y, eta) + alpha * sizes.sum())
        return np.array(out)

    def __call__(self):
        """Give the peers prepared data in their own layout, and tightfit the raw data."""
        X, y = self.load()
        self.fit(X, y)
        seconds, fitted = least_time(lambda: self.fit(X, y), 2 * SECONDS)
        figures = []
        if self.memory:
            size = X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes
            peak = f"{peak_megabytes(lambda: self.fit(X, y))[0]:.0f} MB"
            figures = [Figure(f"extra memory, {self.title}", peak, f"input {size / 1e6:.0f} MB")]
        alphas, intercepts, coefs, proofs = _steps(fitted)
        if self.depth and self.standardize:
            intercepts = intercepts + (0 if sparse.issparse(X) else coefs @ X.mean(axis=0))
            X, scale = problems.standardized(X)
            coefs = coefs * scale
        if self.family == "gaussian":
            y = y - y.mean()
        best = self.objectives(X, y, alphas, intercepts, coefs)
        assert {each.status for each in proofs} <= {"optimal", "local"}
        if self.depth and self.penalty == "l1":
            assert (best - [each.bound for each in proofs] <= ACCURACY * best).all()

        entries = []
        with tempfile.TemporaryDirectory() as name:
            write_problem(folder := Path(name), X, y, alphas, self.folds)

            def excess():
                terms = np.fromfile(folder / "coefs").reshape(-1, coefs.shape[1], X.shape[1] + 1)
                if len(terms) < len(alphas):  # It gave up before the end of the path.
                    return np.inf
                theirs = self.objectives(X, y, alphas, terms[:, :, 0], terms[:, :, 1:])
                if self.penalty == "mcp":
                    return theirs.mean() / best.mean() - 1
                return np.nanmax(theirs / best - 1)

            for peer in self.peers:
                times = [OUT_OF_THE_RACE * each.seconds for each in entries if each.seconds]
                limit = min(times, default=LONGEST)
                with started(peer, folder, self.family, limit) as attempt:
                    entries.append(tune(peer, attempt, excess, limit))
        rival = min(entries, key=lambda each: each.seconds or np.inf)
        remarks = "; ".join(map(str, entries))
        if self.penalty == "mcp":
            remarks = "; ".join(
                f"{str(each).partition(' (')[0]}, mean objective {each.default_excess:+.2%}"
                for each in entries
            )
        theirs = rival.seconds or min(each.at_least for each in entries)
        return [Ratio(self.title, seconds, rival.name, theirs, self.goal, remarks), *figures]


def _steps(fitted):
    if isinstance(fitted, tightfit.Path):  # Cross-validation may have grown the grid.
        intercepts = fitted.intercepts[:100].reshape(len(fitted.alphas[:100]), -1)
        coefs = fitted.coefs[:100].reshape(*intercepts.shape, -1)
        return fitted.alphas[:100], intercepts, coefs, fitted.certificates[:100]
    coefs = fitted.coef_.reshape(1, 1, -1)
    return np.zeros(1), np.reshape(fitted.intercept_, (1, 1)), coefs, [fitted.certificate_]


LOSSES = {
    "gaussian": lambda y, eta: (y - eta[:, 0]).var() / 2,
    "binomial": lambda y, eta: np.mean(np.logaddexp(0, eta[:, 0]) - y * eta[:, 0]),
    "poisson": lambda y, eta: special.kl_div(y, np.exp(eta[:, 0])).mean(),
    "gamma": lambda y, eta: np.mean(y * np.exp(-eta[:, 0]) + eta[:, 0] - np.log(y) - 1),
    "multinomial": lambda y, eta: -special.log_softmax(eta, axis=1)[range(len(y)), y].mean(),
}
