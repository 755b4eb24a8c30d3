"""Proximal Newton steps from one factor of an earlier Hessian.

The gradient is always exact, so an old Hessian costs iterations and never accuracy. Its scale
follows the rows' mean curvature, and Anderson extrapolation makes up for much of the rest. A curved
penalty is replaced in each step by the elastic net that touches it from above.
"""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from tightfit.core import lapack
from tightfit.core.arrays import FloatArray
from tightfit.core.matrix.quadratic import Gram
from tightfit.regression.losses.corrected import LastStep
from tightfit.regression.penalties.base import AnyPenalty
from tightfit.regression.solver.active_set import ENTRANTS, SIZE, ActiveSet
from tightfit.regression.solver.anderson import History
from tightfit.regression.solver.newton import steps
from tightfit.regression.solver.newton.passes import Layout
from tightfit.regression.solver.newton.restriction import Point, Restriction

_DAMPING = 4e-9  # It keeps dependent columns admissible. A step along them runs to a breakpoint.
_ROUNDING = 2e-5  # What the diagonal needs for a float32 Hessian to stay positive definite.
_MOST_ROUGH_STEPS = 25
_WORTH_SAMPLING = 3e6
# The share of a last step's squared length that shows in the gap, at a distance of 1 in the
# logarithm of alpha from the Hessian's. It grows as the square of that distance.
_MISFIT, _LEAST_MISFIT, _MOST_MISFIT = 0.35, 0.07, 2.0


class Factored:
    """Proposes points, and renews the Hessian once the old one has wasted what that costs.

    With ``corrects``, ``coast`` ends each alpha early, on a step that gives a better dual point.
    """

    def __init__(
        self, part: Restriction, penalty: AnyPenalty, price: float, corrects: bool = False
    ) -> None:
        self._part, self._penalty, self.corrects = part, penalty, corrects
        self._price, self._has_ridge = price, penalty.l2.any()
        self._wasted, self._taken, self._scale, self._ridge = math.inf, 0, 0.0, 0.0
        self._single = part.may_be_single
        self._sampled = part.may_be_rough and part.dense_cost > _WORTH_SAMPLING and not corrects
        self._free, self._refusals, nothing = 0, 0, np.empty(0)
        history = History.empty(len(part.variables))
        self._model = steps.Model(Gram(nothing, nothing), nothing, ActiveSet.empty(0), history)

    def copy(self) -> Self:
        """Return a twin that shares the Hessian."""
        twin, active = copy.copy(self), self._model.active
        own = active.resized(active.counters[SIZE], len(active.members))
        own.members[:] = active.members
        twin._model = self._model._replace(active=own, history=History.empty(len(self._model[1])))
        return twin

    def is_worn(self, alpha: float, at: Point) -> bool:
        """Say whether the Hessian has wasted what a new one costs, or has the wrong ridge term."""
        ridge = alpha / max(at.curvature, 1e-200)
        drifted = self._has_ridge and not self._ridge / 2 <= ridge <= 2 * self._ridge
        return drifted or self._wasted > self._price

    def begin(self) -> None:
        """Turn to another alpha."""
        self._model.history.taken[0], self._scale = 0, 0.0
        self._free, self._taken = steps.FREE_STEPS, 0

    def refresh(self, coef: FloatArray, alpha: float, members: FloatArray | None = None) -> None:
        """Take the Hessian at ``coef``, and factor it for what floats in ``members``."""
        penalty, loss, history = self._penalty, self._part.loss, self._model.history
        del self._model  # The old Hessian goes before the new one is made.
        gram, curvature = self._part.hessian(coef, self._single, self._sampled)
        if loss.n_outputs > 1:  # Moving all intercepts together needs a curvature of its own.
            intercepts = np.searchsorted(self._part.variables, loss.intercepts)
            gram[np.ix_(intercepts, intercepts)] += 1 / loss.n_outputs
        self._ridge, self._anchor = alpha / curvature, (coef.copy(), curvature, alpha)
        diagonal = np.maximum(gram.diagonal(), 0.0, dtype=np.float64)
        damping = _ROUNDING if self._single else _DAMPING
        padding = diagonal * damping + self._ridge * penalty.l2 + 1e-13
        np.fill_diagonal(gram, diagonal + padding)
        padding = gram.diagonal() - diagonal  # As it was rounded.
        at = coef if members is None else members
        floating = (penalty.lower < at) & (at < penalty.upper) & ((at != 0) | (penalty.l1 == 0))
        chosen = floating.nonzero()[0]
        # Small coefficients are the ones that drop out, which costs least at the factor's end.
        chosen = chosen[np.argsort(-np.abs(coef[chosen]), kind="stable")]
        active, size = ActiveSet.empty(len(gram) + ENTRANTS, gram.dtype), len(chosen)
        steps.take_upper(gram, chosen, active.factor)
        # If that fails, they enter one by one.
        if size and lapack.factor_in_place(active.factor[:size, :size]):
            active.members[:size], active.signs[:size], active.counters[SIZE] = chosen, 1.0, size
        self._model = steps.Model(Gram(gram, np.empty(0)), padding, active, history)
        self._wasted, self._free, self._scale, history.taken[0] = 0.0, steps.FREE_STEPS, 0.0, 0

    def coast(
        self,
        layout: Layout,
        here: Point,
        alphas: FloatArray,
        allowed: FloatArray,
        precision: float,
        rounding: float,
        out: FloatArray,
    ) -> tuple[list[LastStep], Point]:
        """Solve near alphas into ``out`` for as long as full steps on this Hessian do so.

        ``allowed`` is for the first alpha. Return each answer's last step, and the last point.
        """
        coef, sums = here.coef.copy(), np.append(here.correlations, (here.loss, here.curvature))
        budget, ridge = self._price - self._wasted, self._ridge * self._has_ridge
        anchor, curvature, own_alpha = self._anchor
        decrement = 0.0
        if self.corrects and alphas[-1] > 0:
            distance = np.abs(np.log(alphas[[0, -1]] / own_alpha)).max()
            decrement = precision / min(max(_MISFIT * distance**2, _LEAST_MISFIT), _MOST_MISFIT)
        terms = steps.Terms(budget, ridge, rounding, float(decrement))
        run = steps.Run(out, np.empty((len(alphas), len(coef))), np.empty(len(alphas)))
        count, left = steps.coast(
            layout, self._model, self._penalty, alphas, allowed, terms, coef, sums, run
        )
        self._wasted = self._price - left
        last = [LastStep(run.bases[i], anchor, run.scales[i] / curvature) for i in range(count)]
        return last, Point(coef, sums[-2], sums[:-2], sums[-1])

    def trials(self, here: Point, alpha: float, allowed: FloatArray) -> Iterator[FloatArray]:
        """Yield ever more cautious points, for as long as they are refused."""
        curvature, taken = max(here.curvature, 1e-200), self._model.history.taken
        self._taken += 1
        if self._taken == _MOST_ROUGH_STEPS and (self._sampled or self._single > self._part.single):
            self._wasted, self._single, self._sampled = math.inf, self._part.single, False
        if self.is_worn(alpha, here):
            self.refresh(here.coef, alpha)
            self._free = 1
        if not curvature / 1.5 < self._scale < 1.5 * curvature:
            taken[0], self._scale = 0, curvature
        self._free -= 1
        self._wasted += self._free < 0
        ends, at = np.empty((2, len(allowed))), (here.coef, here.correlations)
        if steps.step(self._model, self._penalty, alpha, self._scale, allowed, *at, ends):
            yield ends[1]
            taken[0] = 0
            self._wasted += 1
        yield ends[0]
        taken[0] = 0
        self._refusals += 1
        self._sampled &= self._refusals < 3  # It may have missed the rows that a column rests on.
        for length in 0.35 ** np.arange(1, 40):
            self._wasted += 3
            yield here.coef + length * (ends[0] - here.coef)
