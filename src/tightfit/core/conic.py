"""The bridge to general conic solvers. Callers give it scaled data, and certify its answer."""

import warnings
from enum import Enum, auto
from typing import Any

from tightfit.core.errors import InputError


class Verdict(Enum):
    """What the solver believes. None of it is proven until the caller has checked it."""

    SOLVED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    FAILED = auto()


def solve(problem: Any, accuracy: float = 1e-10, seconds: float = float("inf")) -> Verdict:
    """Solve a CVXPY problem with Clarabel, which leaves the values and multipliers in it."""
    import cvxpy

    if not problem.is_dcp():
        raise InputError(
            "The loss or a constraint is not convex by CVXPY's rules of composition. "
            "Build it from CVXPY's convex functions."
        )
    limits = {"tol_gap_abs": accuracy, "tol_gap_rel": accuracy, "tol_feas": accuracy}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The certificate reports the accuracy.
        try:
            problem.solve(cvxpy.CLARABEL, time_limit=seconds, **limits)
        except cvxpy.SolverError:
            return Verdict.FAILED
    if problem.status.startswith("infeasible"):
        return Verdict.INFEASIBLE
    return Verdict.UNBOUNDED if problem.status.startswith("unbounded") else Verdict.SOLVED
