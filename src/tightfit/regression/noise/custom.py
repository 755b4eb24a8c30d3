"""Noise whose negative log-density the user builds in CVXPY."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.conic import Checked, solve_checked
from tightfit.core.errors import InfeasibleError, InputError, UnboundedError
from tightfit.core.piecewise import normal
from tightfit.core.piecewise.program import Answer, typical_size
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise import secants
from tightfit.regression.noise.data import Data
from tightfit.regression.noise.density import log_integral, row_by_row, value_of
from tightfit.regression.noise.problem import Likelihood, Solution


class Custom(Likelihood):
    """The density is proportional to ``exp(-function(r / scale))``, with a scale of 1 by default.

    The function returns a loss for each residual, or their sum.
    """

    least = -math.inf

    def __init__(
        self,
        data: Data,
        bounds: Any,
        constraints: Any,
        scale: float | None,
        function: Callable[[Any], Any],
    ) -> None:
        super().__init__(data, bounds, constraints, scale or 1.0)
        self.function, self.scale = function, scale or 1.0

    def loss(self, r: FloatArray) -> float:
        residuals, mean, _ = self._expression
        residuals.save_value(r)
        return value_of(mean)

    def floor(self, intercept: float) -> float:
        """The conic solver's accuracy sets the floor."""
        return self._floor

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        design, y = self.data.design, self.data.y
        A = design.take(np.arange(design.height))
        best, T, whitened = Answer(start, np.empty(0), -math.inf), np.eye(design.width), A
        first = np.zeros(design.width)
        if not self.constraints and isinstance(A, np.ndarray) and A.any():
            T = normal.basis(A, normal.rounding(A, design.coarseness)) * math.sqrt(len(y))
            whitened = A @ T
            first = y @ whitened / len(y)  # Least squares tells the size of the residuals.
        residuals, _, made = self._expression
        if not self.constraints and not made.is_pwl() and (losses := row_by_row(made, residuals)):
            steps = secants.rounds(losses, whitened, y, self.data.weights, first, stop)
            while (found := _quietly(steps)) is not None:
                yield (best := replace(found, theta=T @ found.theta))
                if self._is_settled(y - A @ best.theta, best.bound):
                    return
        theta, centre, bound = best.theta, start + T @ first, best.bound
        for _ in range(3):  # The units of one attempt come from the answer of the last.
            step, checked = self._by_cones(centre, y - A @ centre, T, whitened, stop)
            if checked.feasible:
                theta = centre = centre + step
            bound = max(bound, checked.bound)
            yield Answer(theta, np.empty(0), bound, not stop.out_of_time())
            if self._is_settled(y - A @ theta, bound):
                return

    def likeliest_scale(self, objective: float) -> float:
        return self.scale

    def mean_log_density(self, solution: Solution, scale: float) -> float:
        """Normalise the density by quadrature. If the loss is not that of one, return NaN."""
        r = self.data.residuals(solution.coef, solution.intercept) / scale
        return -solution.certificate.objective - math.log(scale) - log_integral(self.function, r)

    def _is_settled(self, r: FloatArray, bound: float) -> bool:
        objective = self.loss(r)
        return objective - bound <= 1e-8 * max(abs(objective), self._floor) < math.inf

    @functools.cached_property
    def _floor(self) -> float:
        null = abs(self.loss(self.data.y))
        return 1e-4 * null if 0 < null < math.inf else 1e-4

    @functools.cached_property
    def _expression(self) -> tuple[Any, Any, Any]:
        """A variable for the residuals, their mean loss, and what the function made of them."""
        import cvxpy

        r, weights = cvxpy.Variable(len(self.data.y)), self.data.weights
        made = self.function(r if self.scale == 1 else r / self.scale)
        if not isinstance(made, cvxpy.Expression) or made.size not in (1, len(weights)):
            raise InputError(
                "noise must take a CVXPY vector of residuals and return the loss of each, or their "
                "sum, as in lambda r: cvxpy.huber(r, 1.5)."
            )
        if made.size == len(weights):
            return r, np.array(weights) @ cvxpy.vec(made, order="C"), made
        if weights.min() < weights.max():
            raise InputError(
                "With sample_weight, noise must return the loss of each residual, not their sum."
            )
        return r, cvxpy.sum(made) / len(weights), made

    def _by_cones(
        self, centre: FloatArray, r: FloatArray, T: FloatArray, whitened: Any, stop: StoppingRule
    ) -> tuple[FloatArray, Checked]:
        """Hand Clarabel the step from a point whose residuals are r, in units near to 1."""
        import cvxpy

        unit = max(typical_size(r), 1e-6 * typical_size(self.data.y)) or self.scale
        size = abs(self.loss(np.clip(r, -10 * unit, 10 * unit)))
        size = (size if self._floor * 1e-8 < size < math.inf else 1.0) / len(r)
        step, (residuals, mean, _) = cvxpy.Variable(T.shape[1]), self._expression
        terms = self.constraints.terms(centre + unit * T @ step)[1]
        terms.append(residuals == r - unit * whitened @ step)
        try:
            checked = solve_checked(mean / size, terms, step, stop)
        except InfeasibleError as error:
            raise InfeasibleError(
                "No fit keeps every residual where the noise has a density. Widen the noise, "
                "or loosen any constraints.",
                error.proof,
            ) from None
        except UnboundedError as error:
            raise UnboundedError(
                "The loss falls without limit, so it is not that of a density. "
                "It must grow in both directions.",
                error.proof,
            ) from None
        return unit * T @ step.value, replace(checked, bound=size * checked.bound)


def _quietly(steps: Iterator[Answer]) -> Answer | None:
    """Take the next round, in which values that are not finite only end the method."""
    with np.errstate(all="ignore"):
        return next(steps, None)
