"""The stages of a solve: weights, then whole runs, each within any curved constraints."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.stopping import StoppingRule
from tightfit.design.problem import Dual, Problem, Proof
from tightfit.design.region import FEASIBLE
from tightfit.design.solver.weights import Solution, solve_weights

if TYPE_CHECKING:
    from tightfit.design.convex import CurvedSet
    from tightfit.design.solver.runs import Effort

_MOST_CUTS = 60


def best_weights(
    problem: Problem, curved: "CurvedSet | None", stop: StoppingRule
) -> tuple[Problem, Solution]:
    """Return the optimal allocation, and the problem with any plane that its proof uses."""
    if not problem.region.total:
        return problem, _only_choice(problem, curved)
    if curved is None:
        return problem, solve_weights(problem, stop)
    x, normal = curved.optimum(stop)
    problem = curved.cut(problem, normal)
    relaxed = solve_weights(problem, stop)
    if curved.contains(relaxed.x):
        return problem, relaxed
    x[x < 1e-9 * x.max()] = 0
    x *= problem.region.total / x.sum()
    if (blind_spots := problem.blind_spots(np.flatnonzero(x))).size:
        raise problem.space.unidentified(blind_spots, "The runs that the constraints allow")
    return problem, replace(relaxed, x=x, value=problem.value(x))


def best_runs(
    problem: Problem,
    curved: "CurvedSet | None",
    relaxed: Solution,
    cheapest: FloatArray | None,
    effort: "Effort",
    stop: StoppingRule,
) -> Solution:
    """Return whole runs, with the proof of the ``relaxed`` problem."""
    from tightfit.design.solver.runs import solve_runs

    guide = relaxed
    for _ in range(_MOST_CUTS):
        counts = solve_runs(problem, guide, cheapest, effort, stop)
        if counts is None:
            break
        if curved is None or (normal := curved.outward(counts)) is None:
            return replace(relaxed, x=counts, value=problem.value(counts))
        problem = curved.cut(problem, normal)
        dual = relaxed.proof.dual
        prices = np.pad(dual.prices, (0, len(problem.region.limits) - len(dual.prices)))
        guide = replace(relaxed, proof=replace(relaxed.proof, dual=Dual(dual.factor, prices)))
        effort = replace(
            effort,
            restarts=min(8 if effort.restarts is None else effort.restarts, 8),
            verbose=False,
        )
    raise InfeasibleError(
        "The search found no whole runs that meet the constraints and identify the model, though "
        "some may exist. Loosen a constraint, add runs, or ask for weights with whole_runs=False."
    )


def _only_choice(problem: Problem, curved: "CurvedSet | None") -> Solution:
    """Check the one design that the bounds leave."""
    x = np.zeros(problem.space.size)
    if problem.region.violation(x) > FEASIBLE or (curved and not curved.contains(x)):
        raise InfeasibleError("The bounds leave one design, and it breaks a constraint.")
    if (blind_spots := problem.blind_spots(np.flatnonzero(x))).size:
        raise problem.space.unidentified(blind_spots, "The runs that the bounds allow")
    value, nothing = problem.value(x), Dual(np.zeros((len(problem.prior), 0)), np.zeros(0))
    return Solution(x, value, Proof(value, nothing, x), 1)
