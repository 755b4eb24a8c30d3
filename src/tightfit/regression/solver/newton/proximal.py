"""Solve a penalised likelihood on a working set by proximal Newton steps."""

import math
from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.inner import Walker
from tightfit.regression.solver.newton.factored import Factored, measure
from tightfit.regression.solver.newton.maximum import CHEAP
from tightfit.regression.solver.newton.restriction import Point, Restriction
from tightfit.regression.solver.newton.truncated import Truncated
from tightfit.regression.solver.start import Start

_LARGEST_FACTOR = 6000
_MOST_SINGLE_STEPS = 60
_PATIENCE = 12  # Steps without progress that rounding must explain.
_NEAR = 0.88
_SLICE = 3e7  # Values per pass, times alphas, that one call of a kernel may take on.
_MOST_STEPS = 2000


class _Judged(NamedTuple):
    point: Point
    objective: float
    violation: float
    """The worst violation of optimality, as a multiple of what is allowed."""


class NewtonSolver(Walker):
    """Steps come from a factor of the Hessian, or from conjugate gradients where that is cheaper.

    As with descent under squared loss, conjugate gradients hand over once they have spent a few
    times what the factor would cost.
    """

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule, alone: bool) -> None:
        super().__init__(problem, start, stop)
        self._precision /= 2
        self._alone, self._failed = alone, False
        self._exact = stop.tol < 1e-7
        self._noise = 64 * EPSILON  # The share of a residual's size that a correlation may be off.
        # What conjugate gradients last needed for one alpha.
        self._passes = 250.0 if problem.penalty.l1.any() else 60.0
        self._rounding = 1e-14 + min(problem.data.rows.n_rows, 1e5) * EPSILON / 8
        self._stepper: Factored | Truncated | None = None
        self._point: Point | None = None

    def try_harder(self, afresh: bool) -> None:
        self._precision /= 10
        self._noise = max(self._noise / 8, EPSILON / 16)
        if afresh or (self._part.single and self._failed):
            self._exact, self.variables = True, np.arange(0)
        self._failed = True

    def _pace(self, earlier: float, later: float) -> float:
        return math.log(earlier / later)

    def _gather(self, chosen: IndexArray, correlations: FloatArray) -> int:
        assert isinstance(self.problem.loss, Likelihood)
        if not np.array_equal(chosen, self.variables):
            self._stepper = self._point = None
            vars(self).pop("_part", None)  # The old copy goes before the new one is made.
            self.variables, self._part = chosen, Restriction(self.problem.loss, chosen, self._exact)
        return self._part.n_values + 8 * self.problem.data.rows.n_rows

    def _prepare(self, alphas: FloatArray) -> None:
        if self._stepper is not None:
            return
        self._price, self._worth = _costs(self._part, len(alphas))
        if self._worth > self._passes:
            self._stepper = Truncated(self._part, self.penalty, self.stop)
            return
        # A Hessian from the middle of the batch is never far from the one that a step wants.
        coef, middle = self.coef[self.variables], alphas[min(len(alphas) // 2, 5)]
        self._stepper = Factored(self._part, self.penalty, self._price)
        self._stepper.refresh(self._predict(coef, middle), middle, coef)

    def _copy(self) -> Self:
        twin = super()._copy()
        twin._stepper = self._stepper and self._stepper.copy()
        return twin

    def _advance(self, coef: FloatArray, alphas: FloatArray, out: FloatArray) -> int:
        # From a near alpha, a Newton step predicts as well as the line through the last two.
        near = self._solved and self._solved[-1].alpha * _NEAR < alphas[0] < self._solved[-1].alpha
        near = near and isinstance(self._stepper, Factored) and alphas[0] not in self._attempts
        if near and (count := self._coast(coef, alphas, out)):
            return count
        alpha, guess = alphas[0], coef if near else self._predict(coef, alphas[0])
        point = self._point or self._part.at(coef.copy())
        allowed = self._allowed(alpha, point._replace(coef=guess))
        here = self._judge(point, alpha, allowed)
        if guess is not coef:
            there = self._judge(self._part.at(guess), alpha, allowed)
            here = there if there.objective < here.objective else here
        assert self._stepper is not None
        self._stepper.begin()
        least, idle = here.violation, 0
        for count in range(_MOST_STEPS):
            if here.violation <= 1 or idle > _PATIENCE or self.stop.out_of_time():
                break
            there = self._step(here, alpha, allowed)
            fell = there.objective < here.objective - self._slack(here)
            idle = 0 if fell or there.violation < 0.9 * least else idle + 1 + 3 * (there is here)
            here, least = there, min(least, there.violation)
            if (
                count > _MOST_SINGLE_STEPS and self._part.single
            ):  # The certificate will ask for more.
                self._failed = True
                break
            if not near and (count in (1, 4, 10) or here.violation <= 1):  # It follows the fit.
                allowed = self._allowed(alpha, here.point)
                here = self._judge(here.point, alpha, allowed)
        if isinstance(self._stepper, Truncated):
            self._passes = max(self._stepper.passes, 0.7 * self._passes)
        self._point = here.point
        out[0] = coef[:] = here.point.coef
        return 1

    def _coast(self, coef: FloatArray, alphas: FloatArray, out: FloatArray) -> int:
        """Solve a run of near alphas in one call of a kernel, if it can. Return how many."""
        part, stepper = self._part, self._stepper
        if not (part.is_compact and isinstance(stepper, Factored)) or self._roughly:
            return 0
        layout = part.layout(part.loss.data.rows.whole)
        if layout is None or not isinstance(self.penalty, Penalty):
            return 0
        alphas = alphas[: min(int(_SLICE / (part.n_values + len(coef) ** 2)) + 1, 16)]
        alphas = alphas[: np.append(alphas[1:] <= _NEAR * alphas[:-1], True).argmax() + 1]
        here = self._point or part.at(coef.copy())
        if stepper.is_worn:
            ahead = alphas[min(len(alphas) - 1, 2)]
            stepper.refresh(self._predict(coef, ahead), ahead, here.coef)
        allowed = self._allowed(alphas[0], here)
        count, self._point = stepper.coast(layout, here, alphas, allowed, self._rounding, out)
        coef[:] = out[count - 1] if count else coef
        return count

    def _step(self, here: _Judged, alpha: float, allowed: FloatArray) -> _Judged:
        """Return the first of the stepper's points that is no worse."""
        assert self._stepper is not None
        if isinstance(self._stepper, Truncated) and self._stepper.passes > 2 * self._worth:
            self._passes = self._stepper.passes
            self._stepper = Factored(self._part, self.penalty, self._price)
        for trial in self._stepper.trials(here.point, alpha, allowed):
            there = self._judge(self._part.at(trial), alpha, allowed)
            solved = there.violation <= 1 and math.isfinite(there.objective)
            if solved or there.objective <= here.objective + self._slack(here):
                return there
            if self.stop.out_of_time():
                break
        return here

    def _judge(self, point: Point, alpha: float, allowed: FloatArray) -> _Judged:
        cost, worst = measure(self.penalty, alpha, allowed, point.coef, point.correlations)
        if isinstance(self._stepper, Truncated) and self._part.n_values >= CHEAP and alpha > 0:
            allowance = self.precision * (point.loss + cost) + 1e-300
            worst = min(worst, math.sqrt(self._ridge_gap(point, alpha) / allowance))
        return _Judged(point, point.loss + cost, worst)

    def _ridge_gap(self, point: Point, alpha: float) -> float:
        """Estimate the gap under a ridge penalty alone, or return infinity under any other.

        It is a sum over the variables, which is met long before each meets an equal share of it.
        """
        ridge, loss = alpha * self.penalty.l2, self._part.loss
        free = ridge == 0
        if self.penalty.l1.any() or np.count_nonzero(free) > loss.n_outputs:
            return math.inf
        pulls = np.abs(point.correlations - ridge * point.coef)
        spill = 3 * pulls[free].sum() * loss.data.centered
        return float(np.square(pulls[~free] + spill) @ (0.5 / ridge[~free]))

    def _slack(self, here: _Judged) -> float:
        """Return the change of the objective that rounding may hide."""
        # A deviance of classes is a sum of positive terms, each of which keeps its digits.
        cancelled = 0.0 if self._part.loss.family.has_classes else self.problem.loss.null_loss
        return self._rounding * here.objective + 1e-16 * cancelled

    def _allowed(self, alpha: float, at: Point) -> FloatArray:
        precision = self.precision
        if self._alone and not self._roughly and self._part.n_values < CHEAP:
            precision = min(precision, 1e-20)
        allowed = self.penalty.allowance(alpha, at.coef, precision)
        # A free variable's violation spills into the others' correlations.
        free = allowed == 0
        spread = self.problem.loss.spread
        allowed[free] = precision * spread if free.all() else allowed[~free].min() / 8
        if self._part.loss.family.has_classes:  # Near separation the residuals are far smaller.
            spread = min(spread, math.sqrt(2 * at.loss * at.curvature))
        return allowed + (self._noise * spread + 1e-300)


def _costs(part: Restriction, n_alphas: int) -> tuple[float, float]:
    """Return a new factor's cost in steps, and the factored method's cost per alpha in passes.

    The constants are nanoseconds on a recent core. Only their ratios matter.
    """
    if part.loss.has_free_hessians:
        return -1.0, 0.0
    rows, m = part.loss.data.rows, len(part.variables)
    one_pass = 25e3 + part.n_values * (1.5 if rows.is_sparse else 0.15 if part.single else 0.25)
    one_pass += 3 * rows.n_rows * part.loss.n_outputs
    if rows.is_partitioned:  # A pass waits for the scheduler, and may read every column afresh.
        one_pass += 5e7 + rows.n_values
    if rows.is_sparse and part.loss.n_outputs == 1:
        factor = part.n_values * (10 + part.n_values / rows.n_rows)
    else:
        factor = rows.n_rows * m * (m / (100 if part.single else 50) + 2)
    factor += 2e5 + m * m * (m / 150 + 8)
    step = one_pass + 0.3 * m * m - 2e4 * (part.is_compact and n_alphas > 1)
    worth = (factor * max(1 / min(n_alphas, 12), 3 * (n_alphas == 1)) + 8 * step) / (one_pass + 5e4)
    return min(
        factor / step * (1.5 if n_alphas > 1 else 1), 40.0
    ), worth if m <= _LARGEST_FACTOR else math.inf
