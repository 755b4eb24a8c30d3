"""The objective of a penalised regression, and the bound that any candidate proves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, BoolArray, FloatArray, IndexArray
from tightfit.regression.losses.base import Evaluation, Loss
from tightfit.regression.penalties.base import AnyPenalty, restricted
from tightfit.regression.penalties.elastic_net import Penalty

# A penalty below some share of the target's spread is lost in the rounding of the correlations.
# Which share depends on the problem, so these are tried in turn.
_NEGLIGIBLE = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6)


@dataclass(frozen=True)
class Scores:
    """For each candidate: its objective, the bound it proves, and the size that the gap is of."""

    objectives: FloatArray
    bounds: FloatArray
    sizes: FloatArray
    stationarity: FloatArray | None = None


class _Candidate(NamedTuple):
    alpha: float
    coef: FloatArray
    correlations: FloatArray
    loss: float
    slop: float


class Problem:
    """Minimise ``loss(w) + penalty(alpha, w)`` over the variables w.

    A candidate lists the variables that may be other than zero. Its dual point is its residual,
    scaled until it is feasible. The gap is then the sum of the loss's and the penalty's
    Fenchel-Young gaps, which is exact and has no large terms that cancel.
    """

    def __init__(self, loss: Loss, penalty: AnyPenalty) -> None:
        self.loss = loss
        self.penalty = penalty
        self.data = loss.data
        self.entry = Penalty(*penalty[:4])
        """The elastic net under which the same variables would leave zero."""
        if not isinstance(penalty, Penalty) and not len(loss.intercepts):
            self.entry = self.entry._replace(l1=penalty.thresholds())
        # The loss balances the residual itself, which takes the intercepts out of the dual.
        self._without_intercepts = penalty
        if len(loss.intercepts):
            lower, upper = penalty.lower.copy(), penalty.upper.copy()
            lower[loss.intercepts] = upper[loss.intercepts] = 0.0
            self._without_intercepts = penalty._replace(lower=lower, upper=upper)

    def size(self, objectives: FloatArray) -> FloatArray:
        """Return what a gap is measured against."""
        return np.maximum(objectives, EPSILON * self.loss.null_loss)

    def score(
        self,
        alphas: FloatArray,
        variables: IndexArray,
        coefs: FloatArray,
        evaluation: Evaluation,
        tol: float,
    ) -> Scores:
        """Score one candidate for each alpha. A gap within ``tol`` is not tightened further."""
        correlations, slop = evaluation.correlations, evaluation.correlation_slop
        slopes = coefs
        if len(self.loss.intercepts):
            slopes = coefs * (self.loss.columns[variables] < self.data.n_columns)
        terms = self._without_intercepts.dual_terms(alphas, variables, slopes, correlations, slop)
        objectives = evaluation.losses + terms[0]
        sizes = self.size(objectives)
        losses = evaluation.losses + evaluation.loss_slop
        gaps = np.fmin(*(self.loss.gaps(evaluation, terms[1:3]) + terms[3:]))
        gaps = np.fmin(gaps, objectives) + evaluation.loss_slop  # Zero is always a bound.
        for i in ((gaps > tol * sizes) & evaluation.of_residual).nonzero()[0]:
            coef = np.zeros(len(self.loss.columns))
            coef[variables] = coefs[i]
            rounding = 0.0 if evaluation.moved[i] else slop[i]  # A projection moves afresh.
            candidate = _Candidate(alphas[i], coef, correlations[i], losses[i], rounding)
            for free in self._unpenalised(candidate):
                gap = self._projected_gap(candidate, free) + evaluation.loss_slop[i]
                gaps[i] = np.fmin(gaps[i], gap)
                if gaps[i] <= tol * sizes[i]:
                    break
        return Scores(objectives, objectives - np.maximum(gaps, 0.0), sizes)

    def _unpenalised(self, at: _Candidate) -> Iterator[BoolArray]:
        """Yield growing sets of variables that are as good as unpenalised and held by no bound."""
        penalty, count = self.penalty, len(self.loss.intercepts) * self.data.centered
        spread = self.loss.spread or 1.0
        curvature = spread**2 / (2 * self.loss.null_loss or 1.0)
        strength = at.alpha * np.maximum(penalty.l1 / spread, penalty.l2 / max(curvature, 1.0))
        if strength.min() > _NEGLIGIBLE[-1]:
            return
        clearly = 1e-7 * np.sqrt(2 * at.loss) + at.slop
        held = (at.coef == penalty.lower) & (at.correlations < -clearly)
        held |= (at.coef == penalty.upper) & (at.correlations > clearly)
        held |= penalty.lower == penalty.upper
        for level in _NEGLIGIBLE:
            free = (strength <= level) & ~held
            if free.sum() > count:
                count = free.sum()
                yield free

    def _projected_gap(self, at: _Candidate, free: BoolArray) -> float:
        """Return the gap after the residual is first moved to suit the ``free`` variables.

        No scaling can do that, since their correlations must vanish. The move's length bounds its
        effect on each other correlation, which saves a second pass.
        """
        chosen, rest = free.nonzero()[0], (~free).nonzero()[0]
        if (projection := self.loss.projection(chosen, at.coef)) is None:
            return np.inf
        white, wanted = projection.whitener, np.zeros(len(chosen))
        if white.independent:  # Then the small penalties need not be given away.
            ridge, kinks = at.alpha * self.entry.l2 * at.coef, at.alpha * self.entry.l1
            wanted = np.clip(at.correlations, ridge - kinks, ridge + kinks)
            wanted = np.where(at.coef != 0, ridge + kinks * np.sign(at.coef), wanted)[chosen]
        moved = float(np.linalg.norm(white.matrix @ (at.correlations[chosen] - wanted)))
        moved += at.slop * float(np.linalg.norm(white.matrix))
        if moved > projection.longest:
            return np.inf

        def terms(variables: IndexArray, correlations: FloatArray, slop: float) -> FloatArray:
            if not len(variables):
                return np.array([0.0, 1.0, 1.0, 0.0, 0.0])
            one_step = at.coef[variables][None], correlations[None], np.array([slop])
            penalty, places = restricted(self.penalty, variables), np.arange(len(variables))
            return penalty.dual_terms(np.array([at.alpha]), places, *one_step)[:, 0]

        of_rest = terms(rest, at.correlations[rest], at.slop + moved * projection.spill)
        scales = of_rest[1:3]
        gaps = self.loss.gap(np.array(at.loss), scales, moved) + of_rest[3:]
        gaps += [terms(chosen, t * wanted, 0.0)[3] for t in scales]
        return float(np.fmin(*gaps))
