"""The pinball loss of a quantile, with an l1 penalty."""

import functools
import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.piecewise import merging
from tightfit.core.piecewise.exact import Exact
from tightfit.core.piecewise.program import Answer, Program, typical_size
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise import small
from tightfit.regression.noise.data import Data
from tightfit.regression.noise.problem import Problem, Solution

_FEW_COLUMNS = 60  # Up to this many are all solved for at once.
_LEAST_ADDED = 60


class Pinball(Problem):
    """The mean of ``max(quantile r, (quantile - 1) r)``, plus ``prices @ |theta|``."""

    def __init__(self, data: Data, quantile: float, alpha: float, standardize: bool) -> None:
        super().__init__(data)
        self.quantile, self.alpha, self.standardize = quantile, alpha, standardize

    @functools.cached_property
    def prices(self) -> FloatArray:
        design = self.data.design
        return self.alpha * (design.matrix.deviations() if self.standardize else 1) / design.scale

    def solve(self, stop: StoppingRule, verbose: bool = False) -> Solution:
        slopes = self.quantile - 1, self.quantile
        found = small.pinball(self.data, slopes, self.alpha, self.standardize, stop)
        return found or super().solve(stop, verbose)

    def loss(self, r: FloatArray) -> float:
        above, below = self.data.mean(np.maximum(r, 0.0)), self.data.mean(np.minimum(r, 0.0))
        return self.quantile * above + (self.quantile - 1) * below

    def objective(self, coef: FloatArray, intercept: float) -> float:
        penalty = float(self.prices @ np.abs(coef * self.data.design.scale))
        return super().objective(coef, intercept) + penalty

    def finish(self, theta: FloatArray) -> tuple[FloatArray, float, float]:
        """Also make exact the zeros that the penalty asks for."""
        found, p = super().finish(theta), len(self.prices)
        tiny = np.abs(theta[:p]) <= 1e-10 * typical_size(self.data.y)
        if not theta[:p][tiny & (self.prices > 0)].any():
            return found
        cleaned = super().finish(np.append(np.where(tiny, 0.0, theta[:p]), theta[p:]))
        allowed = 1e-9 * max(found[2], self.floor(found[1]))
        return cleaned if cleaned[2] <= found[2] + allowed else found

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        """Solve on some columns, and add those that the multipliers say are worth their price."""
        design, n, p = self.data.design, self.data.design.height, len(self.prices)
        # No multipliers can correlate more than this with a column of variance 1.
        useful = self.prices < max(self.quantile, 1 - self.quantile)
        useful &= design.matrix.varies
        paid = useful & (self.prices > 0)
        together = useful.sum() <= _FEW_COLUMNS
        columns, theta = np.flatnonzero(useful & (together | ~paid)), start
        least, known = 1e-10 * typical_size(self.data.y), -math.inf
        while True:
            places = np.append(columns, np.arange(p, design.width))
            outside = useful.copy()
            outside[columns] = False
            for answer in self._rounds_on(columns, theta[places], stop):
                theta, u, pulls = np.zeros(len(start)), answer.dual[:n], np.zeros(p)
                theta[places] = answer.theta
                if outside.any():
                    np.divide(np.abs(design.combine(u)[:p]), self.prices, pulls, where=paid)
                excess = pulls[outside].max(initial=1.0)
                yield Answer(theta, u / excess, answer.bound / excess, answer.finished)
            if excess <= 1 + 1e-9:
                return
            staying = ~outside & useful
            # At most n columns are in use. While the loss falls, no set of them comes twice.
            if len(columns) > n and answer.bound < known * (1 - 1e-9):
                staying &= ~paid | (pulls > 0.9) | (np.abs(theta[:p]) > least)
            # Columns that are nearly worth their price save a later round.
            likely = np.flatnonzero(outside & (pulls > 0.7))
            count = max(min(staying.sum(), 5 * np.count_nonzero(pulls[likely] > 1)), _LEAST_ADDED)
            staying[likely[np.argsort(-pulls[likely])[:count]]] = True
            columns, known = staying.nonzero()[0], answer.bound

    def _rounds_on(
        self, columns: IndexArray, start: FloatArray, stop: StoppingRule
    ) -> Iterator[Answer]:
        data, prices = self.data, self.prices[columns]
        design, extra = data.design.narrowed(columns), Program.empty(len(start))
        if len(paid := prices.nonzero()[0]):  # The penalty on one is the loss of one more row.
            eye = (
                sparse.eye_array(len(start), format="csr")
                if sparse.issparse(design.X)
                else np.eye(len(start))
            )
            extra = Program(eye[paid], np.zeros(len(paid)), -prices[paid], prices[paid])
        slopes = data.weighted(self.quantile - 1), data.weighted(self.quantile)
        fit = merging.Fit(design, data.y, *slopes, extra)
        return merging.rounds(fit, start, Exact(design.coarseness, stop))
