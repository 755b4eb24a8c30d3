"""Where a solve begins."""

from dataclasses import dataclass

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.regression.penalties.base import clip
from tightfit.regression.problem import Problem


@dataclass(frozen=True)
class Start:
    """Variables, their correlations, and the least alpha at which no other variable enters."""

    coef: FloatArray
    correlations: FloatArray
    alpha: float


def start_at(problem: Problem, coef: FloatArray) -> Start:
    """Begin at the feasible variables nearest to ``coef``."""
    entry = problem.entry
    coef = clip(entry, coef)
    used = coef.nonzero()[0]
    correlations = problem.loss.evaluate(used, coef[None, used]).correlations[0]
    pulls = np.maximum(correlations * (coef < entry.upper), -correlations * (coef > entry.lower))
    penalised = entry.l1 > 0
    return Start(coef, correlations, float((pulls[penalised] / entry.l1[penalised]).max(initial=0)))
