"""``basis_pursuit``: the least-l1 solution of a linear system, with its dual proof."""

import math
import re
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import result_html
from tightfit.core.errors import InputError
from tightfit.core.labels import aligned, labelled
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression.pursuit.plots import plot_coefficients
from tightfit.regression.pursuit.solver import solve
from tightfit.regression.pursuit.system import System

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Pursuit:
    """A solution with exact zeros. ``certificate.dual`` is a u with ``|A'u| <= 1``."""

    coef: FloatArray
    certificate: Certificate

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the coefficients that are not zero."""
        return plot_coefficients(self.coef, ax)

    def _repr_html_(self) -> str:
        used, header = self.coef.nonzero()[0], ["column", "coefficient"]
        facts = {"columns": len(self.coef), "not zero": len(used)}
        rows = zip(used, self.coef[used], strict=True)
        return result_html("Basis pursuit", facts, header, rows, len(used), self.certificate)


def basis_pursuit(
    A: Any,
    b: Any,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Pursuit:
    """Minimise ``|w|_1`` subject to ``A w = b``.

    The equations hold to 1e-9 of the length of b, with each scaled to a largest entry of 1. If
    A or b is float32 and the rows are redundant but for its rounding, they hold to that rounding.
    The bound is ``b'u`` for ``u = certificate.dual``.

    Parameters
    ----------
    A : array, sparse matrix or frame of shape (equations, unknowns)
    b : array of shape (equations,)
        A Series or dict is matched to the rows of a frame by label.
    tol : float
        The relative gap at which the answer counts as optimal. The solve is exact regardless.
    max_iter : int, optional
        The most steps, each of which lets one column enter.
    time_limit : float, optional
        Seconds after which the solver completes and certifies what it has.
    n_jobs : int, optional
        Threads to use. None means all the cores that the process may use.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Pursuit
        It has ``coef``, ``certificate`` and ``plot()``.

    Raises
    ------
    InfeasibleError
        If there is no solution. Its ``proof`` is a u with ``A'u = 0`` and ``b'u = 1``.

    Examples
    --------
    >>> result = basis_pursuit([[1, 0, 1], [0, 1, 1]], [2, 2])
    >>> print(result.coef.round(9), result.certificate.status)
    [0. 0. 2.] optimal
    """
    start, stop = time.perf_counter(), StoppingRule(tol, max_iter, time_limit)
    names, labels, A = checks.column_names(A), labelled(A)[1], _check_matrix(A)
    b, _ = aligned("b", b, labels, "A")
    given, b = b, checks.check_floats("b", b)
    kinds = A.dtype, np.asarray(given).dtype
    precision = max([EPSILON, *(float(np.finfo(kind).eps) for kind in kinds if kind.kind == "f")])
    if b.shape != A.shape[:1]:
        raise InputError(
            f"b must have one entry for each of the {A.shape[0]} rows of A, not shape {b.shape}."
        )
    checks.check_finite("b", b)
    with threads.using(n_jobs), progress("Adding columns", min(A.shape), verbose) as advance:
        with np.errstate(invalid="ignore"):
            system = System(A, b, precision, labels)
        if not system.is_finite:
            checks.check_finite("A", A, names)
        solution = solve(system, stop, advance)
        solved = system.is_solved_by(solution.coef)
    coef, dual = solution.coef * system.unit, solution.dual * system.row_factors
    norm = float(np.abs(coef).sum())
    objective = norm if solved else math.inf
    bound = min(float(b @ dual), objective)
    certificate = stop.assess(
        objective, bound, norm, solution.iterations, time.perf_counter() - start
    )
    stop.warn_if_stopped([certificate])
    return Pursuit(coef, replace(certificate, dual=dual))


def _check_matrix(A: Any) -> Any:
    try:
        return checks.check_matrix(A)
    except ValueError as error:
        cause = re.sub(r"^X |(?<= of )X ", "A ", str(error).splitlines()[0].rstrip(":"))
        raise InputError(f"A must be a matrix of real numbers. {cause}") from None
