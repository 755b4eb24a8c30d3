"""Solve a penalised likelihood on a working set by proximal Newton steps."""

import math
from typing import NamedTuple, Self

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses import corrected
from tightfit.regression.losses.base import Evaluation
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.choice import is_unbounded
from tightfit.regression.solver.inner import Walker
from tightfit.regression.solver.newton.costs import costs, has_cheap_hessian
from tightfit.regression.solver.newton.factored import Factored
from tightfit.regression.solver.newton.maximum import CHEAP
from tightfit.regression.solver.newton.restriction import Point, Restriction
from tightfit.regression.solver.newton.secant import Secant
from tightfit.regression.solver.newton.steps import measure, ridge_gap
from tightfit.regression.solver.newton.truncated import Truncated
from tightfit.regression.solver.start import Start

_MOST_SINGLE_STEPS = 60
_PATIENCE = 12  # Steps without progress that rounding must explain.
_NEAR = 0.88
_MOST_LENIENT, _MOST_LENIENT_IF_SMALL = 30, 4
_SINGLE_NOISE = 5e-8  # What float32 does to a row's term in a correlation.
_MOST_RUNS = 6
_SLICE = 3e7  # Values per pass, times alphas, that one call of a kernel may take on.
_MOST_STEPS = 2000


class _Judged(NamedTuple):
    point: Point
    objective: float
    violation: float
    """The worst violation of optimality, as a multiple of what is allowed."""


class NewtonSolver(Walker):
    """Steps come from a factor of the Hessian, or where that is dear from gradients alone.

    As with descent under squared loss, the latter hand over once they have spent somewhat more than
    the factor would cost.
    """

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule, alone: bool) -> None:
        super().__init__(problem, start, stop)
        self._precision /= 2
        self._alone, self._failed, self._top = alone, False, start.alpha
        self._exact = stop.tol < 1e-7
        self._noise = 64 * EPSILON  # The share of a residual's size that a correlation may be off.
        penalty, loss, rows = problem.penalty, problem.loss, problem.data.rows
        assert isinstance(loss, Likelihood)
        # The dual point has its own ways with unpenalised columns.
        shrunk = np.count_nonzero(penalty.l1 + penalty.l2) == len(penalty.l1) - len(loss.intercepts)
        self._smooth = bool(shrunk and not penalty.l1.any() and is_unbounded(problem))
        self._passes = 40.0 if self._smooth else 250.0  # What one alpha takes without a factor.
        # On sparse rows, the corrected dual point costs as much as the steps that it saves.
        self._corrects = bool(shrunk and not (alone or rows.is_sparse))
        self._last_steps: dict[float, corrected.LastStep] = {}
        # One fit gains nothing from working sets, if a Hessian costs only a few passes.
        self.takes_all = alone and has_cheap_hessian(loss)
        self._rounding = 1e-14 + min(problem.data.rows.n_rows, 1e5) * EPSILON / 8
        self._stepper: Factored | Secant | Truncated | None = None
        self._point: Point | None = None

    def try_harder(self, afresh: bool) -> None:
        self._precision /= 10
        self._noise = max(self._noise / 8, EPSILON / 16)
        if afresh or (self._part.single and self._failed):
            self._exact, self.variables = True, np.arange(0)
        if self._corrects and self._failed:
            self._corrects, self._stepper = False, None
        self._failed = True

    def evaluate(self, variables: IndexArray, coefs: FloatArray, by_rows: bool) -> Evaluation:
        if not self._last_steps:
            return super().evaluate(variables, coefs, by_rows)
        assert isinstance(self.problem.loss, Likelihood)
        answers, anchor = self._answers, next(iter(self._last_steps.values())).anchor
        steps = [
            self._last_steps.get(alpha) or corrected.LastStep(answer, anchor, 0.0)
            for alpha, answer in zip(self._alphas, answers, strict=True)
        ]
        return corrected.evaluate(self.problem.loss, self.variables, answers, steps)

    def solve(
        self, chosen: IndexArray, correlations: FloatArray, alphas: FloatArray, roughly: bool
    ) -> FloatArray:
        self._last_steps, self._alphas, self._answers = {}, alphas, np.empty((0, 0))
        self._answers = super().solve(chosen, correlations, alphas, roughly)
        return self._answers

    def _pace(self, earlier: float, later: float) -> float:
        return math.log(earlier / later)

    def _gather(self, chosen: IndexArray, correlations: FloatArray) -> int:
        loss, penalty = self.problem.loss, self.problem.entry
        assert isinstance(loss, Likelihood)
        # A kink must be met more closely than a copy in float32 would blur its correlation.
        kinks = penalty.l1[chosen][penalty.l2[chosen] == 0]
        least = self.stop.tol * float(self._alphas[-1] * kinks[kinks > 0].min(initial=1e100))
        blurs = least < _SINGLE_NOISE * loss.spread / math.sqrt(loss.data.rows.n_rows)
        if not np.array_equal(chosen, self.variables) or (blurs and self._part.single):
            self._stepper = self._point = None
            vars(self).pop("_part", None)  # The old copy goes before the new one is made.
            self.variables = chosen
            self._part: Restriction = Restriction(loss, chosen, self._exact, may_round=not blurs)
        return self._part.n_values + 8 * self.problem.data.rows.n_rows

    def _prepare(self, alphas: FloatArray) -> None:
        if self._stepper is not None:
            return
        coasts = self._coasts and (self._is_small or not self._alone)
        self._price, self._worth = costs(self._part, alphas, self._alone, coasts)
        if self._worth > self._passes:
            terms = self._part, self.penalty
            smooth = self._smooth and alphas[-1] > 0
            self._stepper = Secant(*terms) if smooth else Truncated(*terms, self.stop)
            return
        # A Hessian from the middle of the batch is never far from the one that a step wants.
        coef, middle = self.coef[self.variables], alphas[min(len(alphas) // 2, 5)]
        corrects = self._corrects and self._part.may_be_rough and alphas[-1] > 0 and coasts
        self._stepper = Factored(self._part, self.penalty, self._price, corrects)
        self._stepper.refresh(self._predict(coef, middle), middle, coef)

    def _copy(self) -> Self:
        twin = super()._copy()
        twin._stepper = self._stepper and self._stepper.copy()
        return twin

    def _advance(self, coef: FloatArray, alphas: FloatArray, out: FloatArray) -> int:
        # From a near alpha, a Newton step predicts as well as the line through the last two.
        near = self._solved and self._solved[-1].alpha * _NEAR < alphas[0] < self._solved[-1].alpha
        near = near and isinstance(self._stepper, Factored) and alphas[0] not in self._attempts
        alpha, guess = alphas[0], coef if near else self._predict(coef, alphas[0])
        point = self._point or self._part.at(coef.copy())
        sized = guess  # A ridge term's allowance grows with the coefficients, which begin at zero.
        if self._alone and self._is_small and self._smooth and not self._solved:
            sized = guess + point.correlations / (
                point.curvature + alpha * self.penalty.l2 + 1e-200
            )
        allowed = self._allowed(alpha, point._replace(coef=sized))
        if guess is not coef:
            both = (self._judge(each, alpha, allowed) for each in (point, self._part.at(guess)))
            point = min(both, key=lambda each: each.objective).point
        self._point = point
        if not self._alone and (count := self._coast(coef, alphas, allowed, out)):
            return count
        for _ in range(_MOST_RUNS if self._alone and self._is_small else 0):
            if self._coast(coef, alphas, allowed, out) or not self._is_worn(alpha):
                break
        if self._point is not point:
            allowed = self._allowed(alpha, self._point)
        here = self._judge(self._point, alpha, allowed)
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
            if count > _MOST_SINGLE_STEPS and self._part.single:
                self._failed = True  # The certificate will ask for float64.
                break
            if not near and (count in (1, 4, 10) or here.violation <= 1):  # It follows the fit.
                allowed = self._allowed(alpha, here.point)
                here = self._judge(here.point, alpha, allowed)
        if not isinstance(self._stepper, Factored):
            self._passes = max(self._stepper.passes, 0.7 * self._passes)
        self._point = here.point
        out[0] = coef[:] = here.point.coef
        return 1

    @property
    def _is_small(self) -> bool:
        return self._part.n_values < CHEAP

    def _is_worn(self, alpha: float) -> bool:
        stepper, at = self._stepper, self._point
        return isinstance(stepper, Factored) and at is not None and stepper.is_worn(alpha, at)

    @property
    def _coasts(self) -> bool:
        """Whether a kernel can read all rows, and return soon enough."""
        part, rows = self._part, self._part.loss.data.rows
        if rows.is_partitioned or part.n_values > _SLICE or not isinstance(self.penalty, Penalty):
            return False
        return part.layout(rows.whole) is not None

    def _coast(
        self, coef: FloatArray, alphas: FloatArray, allowed: FloatArray, out: FloatArray
    ) -> int:
        """Solve a run of near alphas in one call of a kernel, if it can. Return how many."""
        part, stepper, here = self._part, self._stepper, self._point
        if not (isinstance(stepper, Factored) and self._coasts) or self._roughly:
            return 0
        layout = part.layout(part.loss.data.rows.whole)
        assert layout is not None
        assert here is not None
        alphas = alphas[: min(int(_SLICE / (part.n_values + len(coef) ** 2)) + 1, 40)]
        alphas = alphas[: np.append(alphas[1:] <= _NEAR * alphas[:-1], True).argmax() + 1]
        if stepper.is_worn(alphas[0], here):
            ahead = alphas[min(len(alphas) - 1, 2)]
            at = self._predict(coef, ahead) if ahead < alphas[0] else here.coef
            stepper.refresh(at, ahead, here.coef)
        limits = allowed, self.precision, self._rounding
        steps, self._point = stepper.coast(layout, here, alphas, *limits, out)
        if stepper.corrects:
            self._last_steps.update(zip(alphas, steps, strict=False))
        coef[:] = out[len(steps) - 1] if steps else coef
        return len(steps)

    def _step(self, here: _Judged, alpha: float, allowed: FloatArray) -> _Judged:
        """Return the first of the stepper's points that is no worse."""
        assert self._stepper is not None
        stepper = self._stepper
        if not isinstance(stepper, Factored) and stepper.is_slower(here.violation, self._worth):
            self._passes = max(stepper.passes, 1.5 * self._worth)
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
        cost, worst, at = 0.0, math.inf, (point.coef, point.correlations)
        by_gap = self._smooth and not self._is_small and alpha > 0
        if not (by_gap and isinstance(self._stepper, Secant)):
            cost, worst = measure(self.penalty, alpha, allowed, *at)
        if by_gap:  # It is a sum over variables, which is met long before each meets its share.
            intercepts = point.correlations[self.problem.loss.intercepts]
            spill = 3 * np.abs(intercepts).sum() * self.problem.data.centered
            cost, gap = ridge_gap(self.penalty.l2, alpha, spill, *at)
            gap += spill**2 / max(point.curvature, 1e-200)
            worst = min(worst, math.sqrt(gap / (self.precision * (point.loss + cost) + 1e-300)))
        return _Judged(point, point.loss + cost, worst)

    def _slack(self, here: _Judged) -> float:
        """Return the change of the objective that rounding may hide."""
        # A deviance of classes is a sum of positive terms, each of which keeps its digits.
        cancelled = 0.0 if self._part.loss.family.has_classes else self.problem.loss.null_loss
        return self._rounding * here.objective + 1e-16 * cancelled

    @property
    def _is_lenient(self) -> bool:
        lasso = isinstance(self.penalty, Penalty) and not self.penalty.l2.any()
        return lasso and not (self._failed or self._roughly)

    def _allowed(self, alpha: float, at: Point) -> FloatArray:
        precision = self.precision
        if self._alone and not self._roughly and self._is_small:
            precision = min(precision, 1e-20)
        elif self._is_lenient and alpha > 0:
            # A violation costs in proportion to the l1 term, and the loss only at second order.
            paid = alpha * (self.penalty.l1 @ np.abs(at.coef))
            if not self._alone:  # Near the top of a path, that term is about to grow.
                paid = max(paid, at.loss * min(0.3, 3 * alpha / max(self._top, alpha)))
            most = _MOST_LENIENT_IF_SMALL if self._is_small else _MOST_LENIENT
            precision *= 1 + at.loss / (paid + at.loss / most + 1e-300)
        allowed = self.penalty.allowance(alpha, at.coef, precision)
        # A free variable's violation spills into the others' correlations.
        free = allowed == 0
        spread = self.problem.loss.spread
        allowed[free] = precision * spread if free.all() else allowed[~free].min() / 8
        if self._part.loss.family.has_classes:  # Near separation the residuals are far smaller.
            spread = min(spread, math.sqrt(2 * at.loss * at.curvature))
        return allowed + (self._noise * spread + 1e-300)
