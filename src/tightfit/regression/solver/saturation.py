"""Where a path with a penalty that flattens must end, because its columns separate the classes."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import SeparationError
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.problem import Problem
from tightfit.regression.solver.newton.separation import separation

_SATURATED = 0.01  # The share of the null model's loss below which separation is looked for.


class End(NamedTuple):
    """The first candidate whose coefficients can run away, and the proof."""

    place: int
    error: SeparationError


def may_saturate(problem: Problem, loss: float) -> bool:
    """Say whether a fit with this loss may be running away."""
    model, penalty = problem.loss, problem.penalty
    if penalty.is_convex or not isinstance(model, Likelihood) or not model.family.has_classes:
        return False
    return loss < _SATURATED * model.null_loss and not penalty.l2.any()


def first_saturated(
    problem: Problem,
    alphas: FloatArray,
    variables: IndexArray,
    coefs: FloatArray,
    losses: FloatArray,
) -> End | None:
    """Return where the fits of a batch begin to saturate, if they do."""
    if not may_saturate(problem, losses.min()):
        return None
    assert isinstance(problem.loss, Likelihood)
    lower, upper = problem.penalty.lower[variables], problem.penalty.upper[variables]
    for place in range(len(alphas)):
        moving = variables[(coefs[place] != 0) & np.isinf(np.where(coefs[place] > 0, upper, lower))]
        if may_saturate(problem, losses[place]) and (error := separation(problem.loss, moving)):
            message = (
                f"{error.args[0].partition(', so ')[0]}, and at alpha={alphas[place]:.4g} the "
                "penalty is too flat to hold their coefficients. Raise alpha, or set l1_ratio "
                "below 1 to add a ridge term."
            )
            return End(place, SeparationError(message, error.proof))
    return None
