"""The objective of a penalised regression, and the bound that any candidate proves."""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.projection import Whitener, whitener
from tightfit.regression.gaussian import Evaluation, Gaussian
from tightfit.regression.penalty import Penalty, dual_terms

_LOST_IN_ROUNDING = 1e-7  # A penalty below this share of the target's spread counts as none.


@dataclass(frozen=True)
class Scores:
    """For each candidate: its objective, the bound it proves, and the size that the gap is of."""

    objectives: FloatArray
    bounds: FloatArray
    sizes: FloatArray


class Problem:
    """Minimise ``loss(w) + alpha * penalty(w)`` over the coefficients w of the columns Z.

    A candidate lists the columns that may be other than zero. Its dual point is its residual,
    scaled until it is feasible. The gap is then the sum of the loss's and the penalty's
    Fenchel-Young gaps, which is exact and has no large terms that cancel.
    """

    def __init__(self, loss: Gaussian, penalty: Penalty) -> None:
        self.loss = loss
        self.penalty = penalty
        self.data = loss.data
        self._projected: tuple[bytes, Whitener | None] = (b"", None)

    def size(self, objectives: FloatArray) -> FloatArray:
        """Return what a gap is measured against."""
        return np.maximum(objectives, EPSILON * self.loss.null_loss)

    def score(
        self,
        alphas: FloatArray,
        columns: IndexArray,
        coefs: FloatArray,
        evaluation: Evaluation,
        tol: float,
    ) -> Scores:
        """Score one candidate for each alpha. A gap within ``tol`` is not tightened further."""
        correlations, slop = evaluation.correlations, evaluation.correlation_slop
        terms = dual_terms(self.penalty, alphas, columns, coefs, correlations, slop)
        objectives = evaluation.losses + terms[0]
        sizes = self.size(objectives)
        losses = evaluation.losses + evaluation.loss_slop
        gaps = (self.loss.gap(losses, terms[1:3], 0.0) + terms[3:]).min(axis=0)
        gaps = np.fmin(gaps + evaluation.loss_slop, objectives)  # Zero is always a bound.
        for i in (gaps > tol * sizes).nonzero()[0]:
            gap = self._projected_gap(
                alphas[i], columns, coefs[i], correlations[i], losses[i], slop[i]
            )
            gaps[i] = min(gaps[i], gap + evaluation.loss_slop[i])
        return Scores(objectives, objectives - np.maximum(gaps, 0.0), sizes)

    def _projected_gap(
        self,
        alpha: float,
        columns: IndexArray,
        coef: FloatArray,
        correlations: FloatArray,
        loss: float,
        slop: float,
    ) -> float:
        """Return the gap after the residual is first moved to suit the unpenalised columns.

        No scaling can do that, since their correlations must vanish. The move changes each other
        correlation by at most its length, which saves a second pass.
        """
        penalty, tiny = self.penalty, _LOST_IN_ROUNDING * self.loss.spread
        free = (alpha * penalty.l1 <= tiny) & (alpha * penalty.l2 <= _LOST_IN_ROUNDING)
        if not (free := free & (penalty.lower < penalty.upper)).any():
            return np.inf
        everywhere = np.zeros(len(free))
        everywhere[columns] = coef
        clearly = _LOST_IN_ROUNDING * np.sqrt(2 * loss) + slop
        free &= ~((everywhere == penalty.lower) & (correlations < -clearly))
        free &= ~((everywhere == penalty.upper) & (correlations > clearly))
        chosen = free.nonzero()[0]
        if not len(chosen) or (white := self._whitener(chosen)) is None:
            return np.inf
        kinks = alpha * penalty.l1[chosen] * white.independent
        wanted = np.clip(correlations[chosen], -kinks, kinks)
        moved = float(np.linalg.norm(white.matrix @ (correlations[chosen] - wanted)))
        moved += slop * float(np.linalg.norm(white.matrix))

        # The chosen columns now have exact correlations inside their kinks; the rest have slop.
        gaps = np.zeros(2)
        alphas, rest = np.array([alpha]), (~free).nonzero()[0]
        terms = dual_terms(
            penalty.restricted(rest),
            alphas,
            np.arange(len(rest)),
            everywhere[None, rest].copy(),
            correlations[None, rest].copy(),
            np.array([slop + moved]),
        )[:, 0]
        for choice, t in enumerate(terms[1:3]):
            exact = dual_terms(
                penalty.restricted(chosen),
                alphas,
                np.arange(len(chosen)),
                everywhere[None, chosen].copy(),
                t * wanted[None],
                np.zeros(1),
            )
            gaps[choice] = terms[3 + choice] + exact[3, 0]
        return float((gaps + self.loss.gap(np.array(loss), terms[1:3], moved)).min())

    def _whitener(self, columns: IndexArray) -> Whitener | None:
        if self._projected[0] != columns.tobytes():
            self._projected = columns.tobytes(), whitener(self.data, columns)
        return self._projected[1]
