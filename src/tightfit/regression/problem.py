"""The objective of a penalised regression, and the bound that any candidate proves."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import EPSILON, BoolArray, FloatArray, IndexArray
from tightfit.core.matrix.projection import Whitener, whitener
from tightfit.regression.gaussian import Evaluation, Gaussian
from tightfit.regression.penalty import Penalty, dual_terms

# A penalty below some share of the target's spread is lost in the rounding of the correlations.
# Which share depends on the problem, so these are tried in turn.
_NEGLIGIBLE = (0.0, 1e-14, 1e-12, 1e-10, 1e-8, 1e-6)


@dataclass(frozen=True)
class Scores:
    """For each candidate: its objective, the bound it proves, and the size that the gap is of."""

    objectives: FloatArray
    bounds: FloatArray
    sizes: FloatArray


class _Candidate(NamedTuple):
    alpha: float
    coef: FloatArray
    correlations: FloatArray
    loss: float
    slop: float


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
        self._whiteners: dict[bytes, Whitener | None] = {}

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
        gaps = np.fmin(*(self.loss.gap(losses, terms[1:3], 0.0) + terms[3:]))
        gaps = np.fmin(gaps, objectives) + evaluation.loss_slop  # Zero is always a bound.
        for i in (gaps > tol * sizes).nonzero()[0]:
            coef = np.zeros(self.data.n_columns)
            coef[columns] = coefs[i]
            candidate = _Candidate(alphas[i], coef, correlations[i], losses[i], slop[i])
            for free in self._unpenalised(candidate):
                gap = self._projected_gap(candidate, free) + evaluation.loss_slop[i]
                gaps[i] = np.fmin(gaps[i], gap)
                if gaps[i] <= tol * sizes[i]:
                    break
        return Scores(objectives, objectives - np.maximum(gaps, 0.0), sizes)

    def _unpenalised(self, at: _Candidate) -> Iterator[BoolArray]:
        """Yield growing sets of columns that are as good as unpenalised and not held by a bound."""
        penalty, count = self.penalty, 0
        strength = at.alpha * np.maximum(penalty.l1 / (self.loss.spread or 1.0), penalty.l2)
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
        """Return the gap after the residual is first moved to suit the ``free`` columns.

        No scaling can do that, since their correlations must vanish. The move changes each other
        correlation by at most its length, which saves a second pass.
        """
        chosen, rest = free.nonzero()[0], (~free).nonzero()[0]
        if (white := self._whitener(chosen)) is None:
            return np.inf
        wanted = np.zeros(len(chosen))
        if white.independent:  # Then the small penalties need not be given away.
            ridge, kinks = at.alpha * self.penalty.l2 * at.coef, at.alpha * self.penalty.l1
            wanted = np.clip(at.correlations, ridge - kinks, ridge + kinks)[chosen]
        moved = float(np.linalg.norm(white.matrix @ (at.correlations[chosen] - wanted)))
        moved += at.slop * float(np.linalg.norm(white.matrix))

        def terms(columns: IndexArray, correlations: FloatArray, slop: float) -> FloatArray:
            penalty, places = self.penalty.restricted(columns), np.arange(len(columns))
            one_step = at.coef[columns][None], correlations[None], np.array([slop])
            return dual_terms(penalty, np.array([at.alpha]), places, *one_step)[:, 0]

        of_rest = terms(rest, at.correlations[rest], at.slop + moved)
        scales = of_rest[1:3]
        gaps = self.loss.gap(np.array(at.loss), scales, moved) + of_rest[3:]
        gaps += [terms(chosen, t * wanted, 0.0)[3] for t in scales]
        return float(np.fmin(*gaps))

    def _whitener(self, columns: IndexArray) -> Whitener | None:
        if (key := columns.tobytes()) not in self._whiteners:
            if len(self._whiteners) >= len(_NEGLIGIBLE):
                self._whiteners.clear()
            self._whiteners[key] = whitener(self.data, columns)
        return self._whiteners[key]
