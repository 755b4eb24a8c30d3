"""Constraints that are written in CVXPY.

Linear ones become rows of the region. With others, a conic solver finds the weights, and a plane
that touches the allowed set stands in for that set, so that the usual proof applies.
"""

import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from tightfit.core import conic
from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.stopping import StoppingRule
from tightfit.core.waiting import interruptibly
from tightfit.design.constraints import Rows
from tightfit.design.criteria import Determinant, WorstVariance
from tightfit.design.problem import Problem

Builder = Callable[[Any], list[Any]]
_MOST_MOMENTS = 20_000_000
_INSIDE = 1e-8


def split_constraints(
    function: Callable[[Any], Any], size: int
) -> tuple[list[Rows], Builder | None]:
    """Return the linear constraints as rows, and a function that gives all, if some are not."""

    def build(weights: Any) -> list[Any]:
        found = function(weights)
        found = list(found) if isinstance(found, list | tuple) else [found]
        for each in found:
            if not (isinstance(each, cp.Constraint) and each.is_dcp()):
                raise InputError(
                    f"constraints must return CVXPY constraints that are convex, not {each!r}."
                )
            if any(v.attributes["integer"] or v.attributes["boolean"] for v in each.variables()):
                raise InputError("constraints must be convex, so no variable can be an integer.")
        return found

    weights = cp.Variable(size, nonneg=True)
    weights.value = np.zeros(size)
    blocks, curved = [], False
    for each in build(weights):
        plain = isinstance(each, cp.constraints.Equality | cp.constraints.Inequality)
        if not (
            plain and each.expr.is_affine() and [v.id for v in each.variables()] == [weights.id]
        ):
            curved = True
            continue
        slopes = each.expr.grad[weights]
        matrix = sparse.csr_array(slopes if sparse.issparse(slopes) else np.atleast_2d(slopes)).T
        high = -np.ravel(each.expr.value, order="F")
        low = high if isinstance(each, cp.constraints.Equality) else np.full_like(high, -np.inf)
        blocks.append(Rows(sparse.csr_array(matrix), low, high))
    return blocks, build if curved else None


def _solve(problem: Any, seconds: float = np.inf) -> conic.Verdict:
    """Where Clarabel stalls, as it can on exponential cones, try again with shorter steps."""
    if (verdict := conic.solve(problem, seconds=seconds)) is not conic.Verdict.FAILED:
        return verdict
    with warnings.catch_warnings(), suppress(cp.SolverError):
        warnings.simplefilter("ignore")  # The certificate reports the accuracy.
        options = {"warm_start": False, "max_step_fraction": 0.7, "time_limit": seconds}
        interruptibly(lambda: problem.solve(cp.CLARABEL, **options))
        if problem.value is not None and np.isfinite(problem.value):
            return conic.Verdict.SOLVED
    return verdict


@dataclass(frozen=True)
class CurvedSet:
    """The allocations whose weights, ``(lower + x) / runs``, meet the user's constraints."""

    problem: Problem
    build: Builder
    lower: FloatArray
    runs: int

    def _variable(self) -> tuple[Any, list[Any]]:
        """Return a variable for ``x / runs``, and all the constraints on it."""
        region = self.problem.region
        weights = cp.Variable(len(self.lower), nonneg=True)
        shares = weights - self.lower / self.runs
        rules = [*self.build(weights), cp.sum(weights) == 1]
        rules += [shares >= 0] if self.lower.any() else []
        if region.upper.min() < region.total:
            rules.append(shares <= region.upper / self.runs)
        if region.has_rows:
            rules.append(region.matrix @ shares <= region.limits / self.runs)
        return shares, rules

    def optimum(self, stop: StoppingRule) -> tuple[FloatArray, FloatArray]:
        """Return the conic solver's best allocation, and the set's normal there."""
        problem, criterion = self.problem, self.problem.criterion
        size, dimension = problem.space.size, problem.space.dimension
        if size * dimension**2 > _MOST_MOMENTS:
            raise InputError(
                f"Constraints that are not linear take at most {_MOST_MOMENTS // dimension**2:,} "
                f"candidates for {dimension} terms, not {size:,}. Use a coarser grid."
            )
        shares, rules = self._variable()
        copy, information = cp.Variable(size), cp.Variable((dimension, dimension), symmetric=True)
        link = copy == shares
        rows, (a, b) = problem.space.rows(np.arange(size)), np.triu_indices(dimension)
        moments = (rows[:, a] * rows[:, b]).T @ copy + problem.prior[a, b] / self.runs
        rules += [link, information[a, b] == moments]
        if isinstance(criterion, Determinant):
            loss = -cp.log_det(information) / dimension
        elif isinstance(criterion, WorstVariance):
            level = cp.Variable()
            loss, weighting = -level, criterion.contrasts @ criterion.contrasts.T
            rules.append(information >> level * weighting / np.linalg.norm(weighting, 2))
        else:
            loss = cp.matrix_frac(criterion.contrasts, information)
        seconds = max(stop.deadline - time.perf_counter(), 0)
        _solve(cp.Problem(cp.Minimize(loss), rules), seconds)
        found = np.zeros(size) if shares.value is None else shares.value
        x = self._nearest(found * self.runs)
        return x, np.ones(size) if link.dual_value is None else link.dual_value

    def _obeys(self, x: FloatArray) -> bool | None:
        """Try x in the constraints. None means that they have further variables."""
        rules = self._variable()[1]
        if len(variables := cp.Problem(cp.Minimize(0), rules).variables()) > 1:
            return None
        variables[0].value = np.maximum(self.lower + x, 0) / self.runs
        with np.errstate(all="ignore"):
            return all(np.max(rule.violation()) <= _INSIDE / 10 for rule in rules)

    def contains(self, x: FloatArray) -> bool:
        return self.outward(x) is None if (obeys := self._obeys(x)) is None else obeys

    def _nearest(self, x: FloatArray) -> FloatArray:
        if self._obeys(x):
            return np.clip(x, 0, self.problem.region.upper)
        shares, rules = self._variable()
        distance = cp.Problem(cp.Minimize(cp.norm(shares - x / self.runs)), rules)
        if (verdict := _solve(distance)) is conic.Verdict.INFEASIBLE:
            raise InfeasibleError("No weights meet all of the constraints. Loosen one of them.")
        if verdict is not conic.Verdict.SOLVED:
            raise InputError(
                "The conic solver failed on the constraints. Scale them so that their terms are "
                "near 1, or write them in another form."
            )
        found = x if distance.value < _INSIDE else shares.value * self.runs
        return np.clip(found, 0, self.problem.region.upper)

    def outward(self, x: FloatArray) -> FloatArray | None:
        """Return the direction from the set to x, or None if x is in it."""
        away = x - self._nearest(x)
        return away if np.linalg.norm(away) > _INSIDE * self.runs else None

    def cut(self, problem: Problem, normal: FloatArray) -> Problem:
        """Add to the problem the plane with this normal that leaves the whole set on one side."""
        normal = normal - np.median(normal)
        if not normal.any():
            return problem
        normal = normal / np.abs(normal).max()
        shares, rules = self._variable()
        reach = cp.Problem(cp.Minimize(-normal @ (shares + self.lower / self.runs)), rules)
        data, chain, _ = reach.get_problem_data(cp.CLARABEL, solver_opts={})
        limits = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
        found = chain.solve_via_data(reach, data, solver_opts=limits)
        # By weak duality c'v >= -b'z + (c + A'z)'v for each feasible v, as z is in the dual cone.
        z, sizes = np.array(found.z), np.abs(found.x)
        leftover = np.abs(data["c"] + data["A"].T @ z)
        most = data["b"] @ z + leftover.max() * 2 * max(sizes.sum(), 1)
        limit = np.array([most * self.runs - normal @ self.lower])
        if not np.isfinite(limit[0]):
            return problem
        return replace(problem, region=problem.region.with_rows(normal[None], limit))
