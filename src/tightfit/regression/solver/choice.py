"""The one place where a problem gets its inner solver."""

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.gaussian import Gaussian
from tightfit.regression.penalties.elastic_net import Penalty
from tightfit.regression.problem import Problem
from tightfit.regression.solver.inner import Inner
from tightfit.regression.solver.start import Start


def inner_solver(problem: Problem, alphas: FloatArray, start: Start, stop: StoppingRule) -> Inner:
    """Return the solver that suits the loss and the penalty. Only that one is imported."""
    if not isinstance(problem.loss, Gaussian):
        from tightfit.regression.solver.newton.proximal import NewtonSolver

        return NewtonSolver(problem, start, stop, alone=len(alphas) == 1)
    if _is_linear(problem, alphas):
        from tightfit.regression.solver.direct.solver import DirectSolver

        return DirectSolver(problem, start, stop, len(alphas))
    from tightfit.regression.solver.squared import SquaredSolver

    return SquaredSolver(problem, start, stop)


def is_unbounded(problem: Problem) -> bool:
    """Say whether every variable is either free of bounds or held at zero."""
    lower, upper = problem.penalty.lower, problem.penalty.upper
    return bool(np.where(lower < upper, np.isinf(lower) & np.isinf(upper), lower == 0).all())


def _is_linear(problem: Problem, alphas: FloatArray) -> bool:
    """Say whether this is plain least squares or ridge."""
    penalty = problem.penalty
    if not isinstance(penalty, Penalty) or (alphas[0] > 0 and penalty.l1.any()):
        return False
    ridge = penalty.l2[penalty.lower < penalty.upper]
    return is_unbounded(problem) and bool(ridge.all() or not alphas[0] * ridge.any())
