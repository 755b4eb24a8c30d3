"""Where a solve begins."""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.regression.problem import Problem


@dataclass(frozen=True)
class Start:
    """Coefficients, their correlations, and the least alpha at which no other column enters."""

    coef: FloatArray
    correlations: FloatArray
    alpha: float


def start_at(problem: Problem, coef: FloatArray | float = 0.0) -> Start:
    """Begin at the feasible coefficients nearest to ``coef``."""
    penalty = problem.penalty
    coef = penalty.clip(coef)
    columns = coef.nonzero()[0]
    correlations = problem.loss.evaluate(columns, coef[None, columns]).correlations[0]
    pulls = np.maximum(
        correlations * (coef < penalty.upper), -correlations * (coef > penalty.lower)
    )
    penalised = penalty.l1 > 0
    return Start(
        coef, correlations, float((pulls[penalised] / penalty.l1[penalised]).max(initial=0))
    )
