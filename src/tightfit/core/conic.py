"""The bridge to Clarabel through CVXPY. An answer is checked here or by the caller, never trusted.

The conic form of a problem is: minimise ``x'Px / 2 + c'x`` with ``b - Ax`` in a cone. Multipliers z
in the dual cone with ``Px + c + A'z = 0`` prove a bound, which is charged for that equation's
error. So a bound needs no knowledge of the convex functions that a user chose.
"""

import time
import warnings
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError, InputError, UnboundedError
from tightfit.core.stopping import StoppingRule
from tightfit.core.waiting import interruptibly

_RESIDUAL = 1e-7  # An equation counts as met at this share of its terms.


class Verdict(Enum):
    """What the solver believes. None of it is proven until the caller has checked it."""

    SOLVED = auto()
    INFEASIBLE = auto()
    UNBOUNDED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Checked:
    """What a conic solver's answer proves. ``bound`` is ``-inf`` if its multipliers fail."""

    feasible: bool
    bound: float


def solve(problem: Any, accuracy: float = 1e-10, seconds: float = float("inf")) -> Verdict:
    """Solve a problem that the caller has scaled, and leave the values and multipliers in it."""
    import cvxpy

    _check_convex(problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The certificate reports the accuracy.
        try:
            interruptibly(partial(problem.solve, cvxpy.CLARABEL, **_limits(accuracy, seconds)))
        except cvxpy.SolverError:
            return Verdict.FAILED
    if problem.status.startswith("infeasible"):
        return Verdict.INFEASIBLE
    return Verdict.UNBOUNDED if problem.status.startswith("unbounded") else Verdict.SOLVED


def solve_checked(
    objective: Any, constraints: list[Any], anchor: Any, stop: StoppingRule
) -> Checked:
    """Minimise, and leave the values and multipliers in the variables and constraints.

    ``anchor`` is a variable of the order of 1. The units of all others are worked out from it.
    """
    import cvxpy

    problem = cvxpy.Problem(cvxpy.Minimize(objective), constraints)
    _check_convex(problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The certificate reports the accuracy.
        data, chain, inverse = problem.get_problem_data(cvxpy.CLARABEL, solver_opts={})
        first = data["param_prob"].var_id_to_col.get(anchor.id, 0)
        anchored = np.arange(first, first + anchor.size)
        split, stretch = _balancing(data, _units(data, anchored)[1])
        data = data | {key: split @ (stretch @ (split @ data[key])) for key in "Ab"}
        row_units, units = _units(data, anchored)
        data = _rescaled(data, row_units, units)
        # Clarabel can overshoot into noise, or break down on dependent columns.
        for accuracy, ridge in (1e-11, 1e-8), (1e-9, 1e-6), (1e-9, 1e-4), (1e-8, 1e-8):
            options = _limits(accuracy, max(stop.deadline - time.perf_counter(), 1e-9))
            options["static_regularization_constant"] = ridge
            raw = interruptibly(partial(chain.solve_via_data, problem, data, solver_opts=options))
            checked = _check(data, raw)
            if (checked.feasible and checked.bound > -np.inf) or stop.out_of_time():
                break
        # Whatever Clarabel thinks of its last iterate, the checks decide.
        x, z = (
            np.nan_to_num(raw.x) * units,
            np.nan_to_num(raw.z) / row_units @ split @ stretch @ split,
        )
        last = SimpleNamespace(status="Solved", x=x, z=z, obj_val=0.0, solve_time=0.0, iterations=0)
        problem.unpack_results(last, chain, inverse)
    return Checked(checked.feasible, checked.bound + float(problem.solution.opt_val))


def _check_convex(problem: Any) -> None:
    if not problem.is_dcp() or problem.is_mixed_integer():
        raise InputError(
            "The loss or a constraint is not convex by CVXPY's rules of composition. "
            "Build it from CVXPY's convex functions."
        )


def _limits(accuracy: float, seconds: float) -> dict[str, float]:
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy)
    return tolerances | {"time_limit": seconds}


def _units(data: dict[str, Any], anchored: IndexArray) -> tuple[FloatArray, FloatArray]:
    """Return a size for each row and variable, spread outwards from the anchored variables.

    A user's terms may be in any units, and Clarabel's own scaling does not look at b.
    """
    dims, A = data["dims"], sparse.coo_array(data["A"])
    A.eliminate_zeros()
    lengths = [1] * (dims.zero + dims.nonneg) + list(dims.soc)
    lengths += [k * (k + 1) // 2 for k in dims.psd] + [3] * (dims.exp + len(dims.p3d))
    lengths.append(A.shape[0] - sum(lengths))
    cone = np.repeat(np.arange(len(lengths)), lengths)  # The rows of a cone share one size.
    limits, units = np.zeros(len(lengths)), np.zeros(A.shape[1])
    np.maximum.at(limits, cone, np.where(np.isfinite(data["b"]), np.abs(data["b"]), 0.0))
    units[anchored], entries, owners = 1.0, np.abs(A.data), cone[A.row]
    while True:
        reached = np.zeros(len(lengths))
        np.maximum.at(reached, owners, entries * units[A.col])
        sizes = np.maximum(reached, limits)
        if not (new := (units[A.col] == 0) & (reached[owners] > 0)).any():
            return np.where(sizes > 0, sizes, 1.0)[cone], np.where(units > 0, units, 1.0)
        units[A.col[new]] = np.inf
        np.minimum.at(units, A.col[new], sizes[owners[new]] / entries[new])


def _balancing(data: dict[str, Any], units: FloatArray) -> tuple[Any, Any]:
    """Return S and D such that ``S D S`` keeps the cones, and suits each square to its own size.

    CVXPY writes ``|v|^2 <= t`` as the cone ``(1 + t, 1 - t, 2 v)``, which loses a t far from 1.
    ``(k + t / k, k - t / k, 2 v)`` says the same, and is accurate if k is the size of v.
    """
    dims, A, b = data["dims"], sparse.csr_array(data["A"]), data["b"]
    lengths = np.array(dims.soc, np.intp)
    tops = dims.zero + dims.nonneg + np.cumsum(lengths) - lengths
    sizes = np.zeros(len(b) + 1)
    sizes[:-1] = abs(A) @ units + np.abs(b)
    sizes[tops] = sizes[tops + (lengths > 1)] = sizes[dims.zero + dims.nonneg + lengths.sum() :] = 0
    rest = np.maximum.reduceat(sizes, tops)[lengths > 2]
    tops = tops[lengths > 2]
    constant = b[tops] + b[tops + 1]
    squares = (abs(A[tops] + A[tops + 1]).sum(axis=1) == 0) & (constant > 0) & (rest > 0)
    tops, k = tops[squares], rest[squares] / constant[squares]
    # The sum and the difference are formed first, so that what should cancel does so exactly.
    places = np.append(tops, tops + 1), np.append(tops + 1, tops)
    split = sparse.coo_array((np.ones(2 * len(tops)), places), (len(b), len(b)))
    signs, factors = np.ones(len(b)), np.ones(len(b))
    signs[tops + 1], factors[tops], factors[tops + 1] = -1.0, k / 2, 1 / k / 2
    return sparse.csr_array(split + sparse.diags_array(signs)), sparse.diags_array(factors)


def _rescaled(data: dict[str, Any], row_units: FloatArray, units: FloatArray) -> dict[str, Any]:
    D = sparse.diags_array(units)
    A = sparse.csc_array(sparse.diags_array(1 / row_units) @ data["A"] @ D)
    data = data | {"A": A, "b": data["b"] / row_units, "c": data["c"] * units}
    return data | {"P": sparse.csc_array(D @ data["P"] @ D)} if "P" in data else data


def _check(data: dict[str, Any], raw: Any) -> Checked:
    A, c, status = data["A"], data["c"], str(raw.status)
    x, z, s = np.array(raw.x), np.array(raw.z), np.array(raw.s)
    real = np.isfinite(data["b"])  # Clarabel leaves out a row without a limit.
    b, s, z = np.where(real, data["b"], 0.0), np.where(real, s, -(A @ x)), z * real
    if "PrimalInfeasible" in status and np.abs(z @ A).sum() <= -1e-5 * (b @ z):
        raise InfeasibleError(
            "No answer meets the constraints.", {"A": A, "b": b, "multipliers": z}
        )
    if "DualInfeasible" in status:
        raise UnboundedError("The objective falls without limit.", {"A": A, "c": c, "ray": x})
    if "Infeasible" in status or not all(np.isfinite(each).all() for each in (x, z, s)):
        return Checked(False, -np.inf)
    curved = data["P"] @ x if "P" in data else np.zeros(len(x))
    sizes = 1 + np.abs(x)
    feasible = bool((np.abs(A @ x + s - b) <= _RESIDUAL * (1 + abs(A) @ np.abs(x))).all())
    error = np.abs(curved + c + z @ A) @ sizes
    if error > _RESIDUAL * ((np.abs(curved) + np.abs(c) + np.abs(z) @ abs(A)) @ sizes):
        return Checked(feasible, -np.inf)
    return Checked(feasible, float(-b @ z - x @ curved / 2 - error))
