"""Optimal weights: solve on a working set, score every candidate, renew the set, and repeat."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.design.problem import Problem, Proof
from tightfit.design.region import FEASIBLE, largest
from tightfit.design.solver.descent import Descent, suits
from tightfit.design.solver.guess import guess_weights
from tightfit.design.solver.interior import InteriorPoint, Point
from tightfit.design.solver.start import allowed_start

_ROUGH = 1e-3  # The gap at which a working set is first tested against all candidates.


@dataclass(frozen=True)
class Solution:
    x: FloatArray
    value: float
    proof: Proof
    iterations: int


def solve_weights(problem: Problem, stop: StoppingRule) -> Solution:
    """Return the best allocation, whole or not, and its proof."""
    guess = guess_weights(problem)
    x = allowed_start(problem, guess.chosen)
    value, anchors = problem.value(x), np.flatnonzero(x)
    chosen = np.union1d(guess.chosen, anchors)
    warm = None if guess.weights is None else _spread(problem, guess.chosen, guess.weights)
    fine, descending = _fine(stop), True
    best: Proof | None = None
    for iteration in count(1):
        part, start = problem.restrict(chosen), None if warm is None else warm[chosen]
        method: Descent | InteriorPoint
        if descending and start is not None and suits(part, start):
            method, ladder = Descent(part, start), [10 * _ROUGH, _ROUGH / 2, _ROUGH / 100, fine]
        else:
            method, ladder = InteriorPoint(part, start), [_ROUGH, np.sqrt(_ROUGH * fine), fine]
        for accuracy in ladder:
            point = method.advance(accuracy, stop)
            proof = problem.prove(point.dual)
            if 1 - point.value / proof.ceiling > max(5 * point.gap, 5 * accuracy, stop.tol / 2):
                break
        improved = point.value > value * (1 + max(point.gap, 0))
        if np.isfinite(point.gap) and point.value > value * (1 - fine):
            x, value = _spread(problem, chosen, point.x), point.value
        if best is None or proof.ceiling < best.ceiling:
            best = proof
        if accuracy == fine and value >= best.ceiling * (1 - stop.tol):
            polish = np.inf if method.frugal else 100 * fine
            x = _tidy(problem, chosen, point, best.ceiling * (1 - stop.tol), stop, polish, x)
            break
        if iteration >= stop.max_iter or stop.out_of_time():
            break
        newcomers = _newcomers(problem, proof, chosen, point)
        if isinstance(method, Descent):  # Where it fails, Newton's method takes over.
            descending = newcomers.size > 0 and not (method.stalled and accuracy == fine)
        elif not newcomers.size:
            break
        warm = _spread(problem, chosen, point.x)
        # A set that only grows while the value stands still cannot cycle.
        kept = chosen[point.room_below > 1e-3 / len(chosen)] if improved else chosen
        chosen = np.unique(np.concatenate([anchors, kept, newcomers]))
    assert best is not None
    return Solution(x, problem.value(x), best, iteration)


def _fine(stop: StoppingRule) -> float:
    """Return the gap to aim at. The extra digits are cheap, and show which weights are zero."""
    return max(min(stop.tol, 1e-6) * 1e-4, 1e-14)


def _shortlist(scores: FloatArray, size: int, promising: int) -> IndexArray:
    """Return the highest scores, and a thinning sample of the rest of the ``promising`` best.

    On a fine grid the highest scores are all neighbours, and the sample finds the other peaks.
    """
    order = largest(scores, max(size, promising))
    if len(order) <= size:
        return order
    ranks = np.geomspace(size // 2, len(order) - 1, size - size // 2).astype(np.intp)
    return order[np.union1d(np.arange(size // 2), ranks)]


def _newcomers(problem: Problem, proof: Proof, chosen: IndexArray, point: Point) -> IndexArray:
    """Return candidates to add, or none if no outsider beats the working set's marginal score."""
    margin = proof.scores[chosen[problem.region.restrict(chosen).fill(proof.scores[chosen])[0][-1]]]
    scores = np.where(problem.region.upper > 0, proof.scores, -np.inf)
    scores[chosen] = -np.inf
    better = int(np.count_nonzero(scores > margin))
    if not better:
        return chosen[:0]
    support = int(np.count_nonzero(point.room_below > 1 / len(chosen)))
    found = _shortlist(scores, min(max(support * 2 // 3, 60), 2 * better + 20), better)
    return found[np.isfinite(scores[found])]


def _tidy(
    problem: Problem,
    chosen: IndexArray,
    point: Point,
    enough: float,
    stop: StoppingRule,
    polish: float,
    fallback: FloatArray,
) -> FloatArray:
    """Put weights that are at a limit exactly on it, if the value then stays ``enough``.

    If that moves them by more than ``polish``, the others are solved for again.
    """
    region = problem.region
    for _ in range(3):
        used, full = point.room_below > 1, point.room_above < 1
        if not (used | full).any():  # So many tie that none stands out.
            break
        x = np.where(full, region.upper[chosen], np.where(used, point.x, 0.0))
        if (free := used & ~full).any():
            x[free] *= max(region.total - x[full].sum(), 0) / x[free].sum()
        whole = _spread(problem, chosen, x)
        if region.violation(whole) <= FEASIBLE and problem.value(whole) >= enough:
            fallback = whole
            if np.abs(x - point.x).sum() <= polish * region.total:
                break
        chosen = chosen[used | full]
        if len(chosen) == len(used) or problem.blind_spots(chosen).size:
            break
        point = InteriorPoint(problem.restrict(chosen), point.x[used | full]).advance(
            _fine(stop), stop
        )
    return fallback


def _spread(problem: Problem, chosen: IndexArray, amounts: FloatArray) -> FloatArray:
    x = np.zeros(problem.space.size)
    x[chosen] = np.minimum(amounts, problem.region.upper[chosen])
    return x
