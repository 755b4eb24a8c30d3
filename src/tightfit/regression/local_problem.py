"""A problem with a nonconvex penalty. It has no bound, only a measure of stationarity."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.regression.losses.base import Evaluation
from tightfit.regression.penalties.base import AnyPenalty, downhill, paid, proximal, value
from tightfit.regression.problem import Problem, Scores


class LocalProblem(Problem):
    """A candidate is scored by the most that changing one variable can gain.

    Under squared loss that is exact, and counts a jump to another valley. Under the other losses
    it is the gain of a Newton step at the rows' mean curvature.
    """

    def score(
        self,
        alphas: FloatArray,
        variables: IndexArray,
        coefs: FloatArray,
        evaluation: Evaluation,
        tol: float,
    ) -> Scores:
        objectives = evaluation.losses + paid(self.penalty, alphas, variables, coefs)
        candidates = alphas, variables, coefs, evaluation.correlations
        if len(self.loss.intercepts):
            gains = _steepest(self.penalty, *candidates) ** 2 / (2 * evaluation.curvatures)
        else:
            gains = _best_gains(self.penalty, self.entry.l1, *candidates)
        sizes = self.size(objectives)
        shares = (gains + evaluation.loss_slop) / np.maximum(sizes, 1e-300)
        return Scores(objectives, np.full(len(alphas), -np.inf), sizes, shares)


@kernel
def _best_gains(
    penalty: AnyPenalty,
    thresholds: FloatArray,
    alphas: FloatArray,
    variables: IndexArray,
    coefs: FloatArray,
    correlations: FloatArray,
) -> FloatArray:
    out, coef = np.zeros(len(alphas)), np.zeros(len(thresholds))
    for step in range(len(alphas)):
        alpha = alphas[step]
        for k in range(len(variables)):
            coef[variables[k]] = coefs[step, k]
        for j in range(len(coef)):
            w, c = coef[j], correlations[step, j]
            if w != 0 or abs(c) > alpha * thresholds[j]:
                v = proximal(penalty, j, alpha, w + c, 1.0)
                saved = value(penalty, j, alpha, w) - value(penalty, j, alpha, v)
                out[step] = max(out[step], (v - w) * (c - (v - w) / 2) + saved)
    return out


@kernel
def _steepest(
    penalty: AnyPenalty,
    alphas: FloatArray,
    variables: IndexArray,
    coefs: FloatArray,
    correlations: FloatArray,
) -> FloatArray:
    out, coef = np.zeros(len(alphas)), np.zeros(len(penalty.l1))
    for step in range(len(alphas)):
        for k in range(len(variables)):
            coef[variables[k]] = coefs[step, k]
        for j in range(len(coef)):
            fall = downhill(penalty, j, alphas[step], coef[j], correlations[step, j])
            out[step] = max(out[step], abs(fall))
    return out
