"""Noise whose negative log-density the user builds in CVXPY."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import integrate

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError, InputError, UnboundedError
from tightfit.core.piecewise import normal
from tightfit.core.piecewise.checked import Checked, solve_checked
from tightfit.core.piecewise.program import Answer, typical_size
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.constraints import Constraints
from tightfit.regression.noise.problem import Likelihood, Solution

_TAIL = 40.0  # The density is negligible where its logarithm has fallen this far.


class Custom(Likelihood):
    """The density is proportional to ``exp(-function(r / scale))``, with a scale of 1 by default.

    The function returns a loss for each residual, or their sum.
    """

    least = -math.inf

    def __init__(
        self, constraints: Constraints, scale: float | None, function: Callable[[Any], Any]
    ) -> None:
        super().__init__(constraints, scale or 1.0)
        self.function, self.scale = function, scale or 1.0

    def loss(self, r: FloatArray) -> float:
        import cvxpy

        return _value(self._mean(cvxpy.Variable(len(r), value=r)))

    def floor(self, intercept: float) -> float:
        """The conic solver's accuracy sets the floor."""
        null = abs(self.loss(self.data.y))
        return 1e-4 * null if 0 < null < math.inf else 1e-4

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        import cvxpy

        design, y = self.data.design, self.data.y
        A = design.take(np.arange(design.height))
        theta, centre, bound, T, whitened = start, start, -math.inf, np.eye(design.width), A
        if not self.constraints and isinstance(A, np.ndarray) and A.any():
            T = normal.basis(A, normal.rounding(A, design.coarseness)) * math.sqrt(len(y))
            whitened = A @ T
            centre = T @ (y @ whitened) / len(y)  # Least squares tells the size of the residuals.
        for _ in range(3):  # The units of one attempt come from the answer of the last.
            r = y - A @ centre
            unit = max(typical_size(r), 1e-6 * typical_size(y)) or self.scale
            size = abs(self.loss(np.clip(r, -10 * unit, 10 * unit)))
            size = (size if self.floor(0.0) * 1e-8 < size < math.inf else 1.0) / len(y)
            step, residuals = cvxpy.Variable(T.shape[1]), cvxpy.Variable(len(y))
            terms = self.constraints.terms(centre + unit * T @ step)[1]
            terms.append(residuals == r - unit * whitened @ step)
            checked = self._solve(self._mean(residuals) / size, terms, step, stop)
            if checked.feasible:
                theta = centre = centre + unit * T @ step.value
            bound = max(bound, size * checked.bound)
            yield Answer(theta, np.empty(0), bound, not stop.out_of_time())
            objective = self.loss(y - A @ theta)
            if objective - bound <= 1e-8 * max(abs(objective), self.floor(0.0)) < math.inf:
                return

    def likeliest_scale(self, objective: float) -> float:
        return self.scale

    def mean_log_density(self, solution: Solution, scale: float) -> float:
        """Normalise the density by quadrature. If the loss is not that of one, return NaN."""
        r = self.data.residuals(solution.coef, solution.intercept) / scale
        return -solution.certificate.objective - math.log(scale) - _log_integral(self.function, r)

    def _mean(self, r: Any) -> Any:
        import cvxpy

        made, weights = self.function(r / self.scale), self.data.weights
        if not isinstance(made, cvxpy.Expression) or made.size not in (1, len(weights)):
            raise InputError(
                "noise must take a CVXPY vector of residuals and return the loss of each, or their "
                "sum, as in lambda r: cvxpy.huber(r, 1.5)."
            )
        if made.size == len(weights):
            return np.array(weights) @ cvxpy.vec(made, order="C")
        if weights.min() < weights.max():
            raise InputError(
                "With sample_weight, noise must return the loss of each residual, not their sum."
            )
        return cvxpy.sum(made) / len(weights)

    def _solve(self, objective: Any, terms: list[Any], step: Any, stop: StoppingRule) -> Checked:
        try:
            return solve_checked(objective, terms, step, stop)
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


def _value(expression: Any) -> float:
    """Return an expression's value, which is infinite outside its domain."""
    with np.errstate(all="ignore"):
        value = float(np.sum(expression.value))
        inside = all(each.value(tolerance=1e-8) for each in expression.domain)
    return value if inside and not math.isnan(value) else math.inf


def _log_integral(function: Callable[[Any], Any], r: FloatArray) -> float:
    """Return the logarithm of the integral of ``exp(-function)``, whose mass is near r."""
    import cvxpy

    one, pair = cvxpy.Variable(1), np.quantile(r, [0.2, 0.9])
    try:
        single, double = function(one), function(cvxpy.Variable(2, value=pair))
    except (ValueError, IndexError):  # It holds something for each row.
        return math.nan

    def loss(t: float) -> float:
        one.value = np.array([t])
        return _value(single)

    low, centre = min((loss(t), t) for t in (0.0, float(np.median(r))))
    if not (low < math.inf and math.isclose(_value(double), sum(map(loss, pair)), abs_tol=1e-300)):
        return math.nan
    # Steps that grow find the ends, and give the quadrature a piece for each order of size.
    first = 1e-2 * min(float(np.std(r)) or 1.0, 1.0)
    points = {centre: low}
    for side in -1.0, 1.0:
        for power in range(200):
            point = centre + side * first * 4.0**power
            points[point] = loss(point)
            low = min(low, points[point])
            if points[point] > low + _TAIL:
                break
        else:
            return math.nan
    ends = min(points), max(points)
    breaks = [t for t in {0.0, *points} if ends[0] < t < ends[1]]
    limit = len(breaks) + 100
    area = integrate.quad(
        lambda t: math.exp(min(low - loss(t), 700.0)),
        *ends,
        points=breaks,
        limit=limit,
        epsabs=0,
        epsrel=1e-10,
        full_output=True,
    )[0]
    return math.log(area) - low if area > 0 else math.nan
