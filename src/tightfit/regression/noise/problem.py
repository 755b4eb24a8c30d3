"""A loss on the residuals, minimised within the constraints, and the certificate of an answer."""

import functools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.piecewise.program import Answer, last_round
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.constraints import Constraints, check_constraints
from tightfit.regression.noise.data import Data


@dataclass(frozen=True)
class Solution:
    coef: FloatArray
    intercept: float
    certificate: Certificate


class Problem(ABC):
    """What the noise models share. Each is a subclass with its own loss and method."""

    least = 0.0
    """The bound that holds without any proof."""

    def __init__(self, data: Data, bounds: Any = None, constraints: Any = None) -> None:
        self.data, self.bounds, self.others = data, bounds, constraints

    @functools.cached_property
    def constraints(self) -> Constraints:
        return check_constraints(self.data, self.bounds, self.others)

    @abstractmethod
    def loss(self, r: FloatArray) -> float:
        """Return the loss of the residuals."""

    @abstractmethod
    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        """Yield ever better answers, from a start that meets the constraints.

        Their multipliers begin with one for each row, or there are none.
        """

    def objective(self, coef: FloatArray, intercept: float) -> float:
        """Return the objective of a model that meets the constraints."""
        return self.loss(self.data.residuals(coef, intercept))

    @functools.cached_property
    def start(self) -> FloatArray:
        """The least theta that meets the constraints."""
        return self.constraints.nearest(np.zeros(self.data.design.width))

    @functools.cached_property
    def null(self) -> float:
        """The loss without columns, of a y widened by any terms that the constraints force in."""
        forced = np.abs(self.start).sum()
        return self.loss(np.abs(self.data.y) + forced if forced else self.data.y)

    def floor(self, intercept: float) -> float:
        """Return the least size that a gap is measured against, so that exact fits can be proven.

        Residuals are rounded in proportion to the spread of y, and to the intercept.
        """
        return 1e-7 * self.null + min(1e-9 * abs(intercept), self.null)

    def finish(self, theta: FloatArray) -> tuple[FloatArray, float, float]:
        """Return the coefficients, intercept and objective that a solver's answer stands for."""
        # A conic solver judges feasibility in its own units, which may be far from the answer's.
        limits = self.constraints
        if limits and not (limits.hold_linearly(theta) and limits.hold(theta)):
            theta = limits.nearest(theta)
        coef, intercept = self.data.to_user(self.constraints.shortest(theta))
        if self.constraints:
            design, settled = self.data.design, self.constraints.settled(coef)
            intercept += float((design.shift + design.center) @ (coef - settled))
            coef = settled
        return coef, intercept, self.objective(coef, intercept)

    def solve(self, stop: StoppingRule, verbose: bool = False) -> Solution:
        """Minimise, and certify the answer as it is returned."""
        began, design = time.perf_counter(), self.data.design
        answer, count = last_round(self.rounds(self.start, stop), stop, verbose)
        coef, intercept, objective = self.finish(answer.theta)
        bound = min(max(answer.bound, self.least), objective)
        size = max(abs(objective), self.floor(intercept)) if math.isfinite(objective) else 1.0
        certificate = stop.assess(objective, bound, size, count, time.perf_counter() - began)
        dual = design.on_all_rows(answer.dual[: design.height]) if len(answer.dual) else None
        return Solution(coef, intercept, replace(certificate, dual=dual))


class Likelihood(Problem):
    """A problem whose minimum is a maximum of the likelihood."""

    def __init__(self, data: Data, bounds: Any, constraints: Any, scale: float | None) -> None:
        super().__init__(data, bounds, constraints)
        self.given_scale = scale

    @abstractmethod
    def likeliest_scale(self, objective: float) -> float:
        """Return the scale that maximises the likelihood of a fit."""

    @abstractmethod
    def mean_log_density(self, solution: Solution, scale: float) -> float:
        """Return the weighted mean log-density of the residuals, for a positive scale."""

    def describe(self, solution: Solution) -> tuple[float, float]:
        """Return the scale and the log-likelihood, which is infinite for a perfect fit."""
        scale = self.given_scale or self.likeliest_scale(solution.certificate.objective)
        if scale == 0:
            return 0.0, math.inf
        return scale, self.data.count * self.mean_log_density(solution, scale)
