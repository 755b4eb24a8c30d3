"""The minimax rule for more than two hypotheses, by linear programs on groups of outcomes.

A rule for the groups is a rule for the outcomes. The program's multipliers are a prior, which gives
a bound and shows which outcomes are close calls. The next round tells those apart more finely,
and lets each group decide only among the hypotheses that are likeliest under that prior.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.core.waiting import interruptibly
from tightfit.detection.problem import detection_probabilities, error_rates, least_weighted_error

MOST_HYPOTHESES = 100
_DIRECT = 1000  # A program with so few variables needs no grouping.
_DIGITS = 9
_EXACT = 10.0**-_DIGITS
_LIKELIEST = 3
_MOST_ROUNDS = 200
_HIGHS = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


@dataclass(frozen=True)
class Solution:
    matrix: FloatArray
    prior: FloatArray
    rounds: int


def solve_minimax(rows: list[FloatArray], stop: StoppingRule, verbose: bool) -> Solution:
    """Return the rule with the least worst error, and the least favourable prior."""
    shown = 0
    with progress(
        "Balancing errors", _DIGITS, verbose and len(rows) * len(rows[0]) > _DIRECT
    ) as advance:

        def report(gap: float) -> None:
            nonlocal shown
            digits = int(-math.log10(max(gap, _EXACT / 2)))
            advance(max(digits - shown, 0))
            shown = max(digits, shown)

        solution = _in_rounds(rows, stop, report)
        report(0.0)
    return solution


def _in_rounds(
    rows: list[FloatArray], stop: StoppingRule, report: Callable[[float], None]
) -> Solution:
    table, count = np.array(rows), len(rows)
    prior = best_prior = np.full(count, 1 / count)
    groups, shares = table.argmax(axis=0), np.eye(count)
    masses = _add_up(table, groups, count)
    value, bound = _worst(shares, masses), least_weighted_error(rows, prior)
    best, kept, rounds, stalled = (groups, shares), groups, 0, False
    allowed = shares > 0
    while value - bound > _EXACT * value and rounds < _MOST_ROUNDS and not stop.out_of_time():
        report(1 - bound / value)
        rounds += 1
        labels = np.arange(len(groups))
        if table.size > _DIRECT:
            labels = kept * (count * count * 64) + _closeness(table, prior)
        parents, (distinct, groups) = groups, np.unique(labels, return_inverse=True)
        parent = np.empty(len(distinct), np.intp)
        parent[groups] = parents
        masses, before = _add_up(table, groups, len(distinct)), np.count_nonzero(allowed)
        allowed = (allowed if stalled else shares > 0)[:, parent] | (table.size <= _DIRECT)
        allowed |= _likeliest(masses, prior) | _likeliest(masses, best_prior)
        if stalled and np.count_nonzero(allowed) == before:
            break  # The same program would follow.
        if (found := _program(masses, allowed, value)) is None:
            break
        shares, prior = found
        # While the value stands still the programs only grow, so the rounds cannot cycle.
        kept, worst = groups, _worst(shares, masses)
        if not (stalled := worst >= value * (1 - _EXACT / 10)):
            mixed = shares.max(axis=0) < 1
            kept = np.where(mixed, count + np.cumsum(mixed), shares.argmax(axis=0))[groups]
        if worst < value:
            best, value = (groups, shares), worst
        # A multiplier below the solver's resolution comes back as 0, which can void the bound.
        for least in (0.0, 2e-9) if prior.min() < 2e-9 else (0.0,):
            raised = np.maximum(prior, least) / np.maximum(prior, least).sum()
            if (proven := least_weighted_error(rows, raised)) > bound:
                best_prior, bound = raised, proven
        if table.size <= _DIRECT:
            break
    return Solution(_admissible(best[1][:, best[0]], table), best_prior, max(rounds, 1))


def _add_up(table: FloatArray, groups: IndexArray, count: int) -> FloatArray:
    return np.array([np.bincount(groups, row, count) for row in table])


def _worst(shares: FloatArray, masses: FloatArray) -> float:
    return float(error_rates(detection_probabilities(shares, list(masses))).max())


def _closeness(table: FloatArray, prior: FloatArray) -> IndexArray:
    """Label each outcome by its two likeliest hypotheses, and by how close they are."""
    scores, everywhere = table * np.maximum(prior, 1e-30)[:, None], np.arange(table.shape[1])
    first = scores.argmax(axis=0)
    lead = scores[first, everywhere]
    scores[first, everywhere] = -1
    second = scores.argmax(axis=0)
    with np.errstate(all="ignore"):
        margin = np.log(lead / scores[second, everywhere])
        scale = np.nan_to_num(np.log2(margin), nan=10)
    return (first * len(table) + second) * 64 + np.clip(scale + 50, 0, 63).astype(np.intp)


def _likeliest(masses: FloatArray, prior: FloatArray) -> BoolArray:
    """Mark each group's few likeliest hypotheses."""
    scores, marks = masses * np.maximum(prior, 1e-30)[:, None], np.zeros(masses.shape, bool)
    np.put_along_axis(marks, scores.argpartition(-_LIKELIEST, axis=0)[-_LIKELIEST:], True, axis=0)
    return marks


def _program(
    masses: FloatArray, allowed: BoolArray, unit: float
) -> tuple[FloatArray, FloatArray] | None:
    """Minimise the worst error, in a ``unit`` near it. Return the rule and the multipliers.

    A variable is the share of a group that an ``allowed`` hypothesis is denied. For a group heavier
    than the unit it is that share's mass, so that no coefficient is above 1 however small the
    errors are.
    """
    from scipy.optimize import linprog

    (count, groups), (hypothesis, group) = masses.shape, allowed.nonzero()
    heavy, size = masses[allowed] / unit, len(group)
    scales, variables = np.maximum(heavy, 1), np.arange(size)
    places = np.append(hypothesis, np.arange(count)), np.append(variables, np.full(count, size))
    solve = partial(
        linprog,
        np.append(np.zeros(size), 1.0),
        # HiGHS drops tiny entries.
        A_ub=sparse.coo_array((100 * np.append(heavy / scales, -np.ones(count)), places)),
        b_ub=-100 * (masses.sum(axis=1, where=~allowed) / unit),
        A_eq=sparse.coo_array((1 / scales, (group, variables)), (groups, size + 1)),
        b_eq=allowed.sum(axis=0) - 1.0,
        bounds=np.column_stack([np.zeros(size + 1), np.append(np.minimum(scales, 2), 2)]),
        method="highs-ds",
        options=_HIGHS,
    )
    found = interruptibly(solve) if size > _DIRECT else solve()
    if found.x is None:
        return None
    shares = np.zeros(masses.shape)
    shares[allowed] = 1 - found.x[:-1] / scales
    shares[shares < 1e-13] = 0
    prior = np.maximum(-found.ineqlin.marginals, 0)
    prior = prior / prior.sum() if prior.any() else np.full(count, 1 / count)
    return shares / shares.sum(axis=0), prior


def _admissible(matrix: FloatArray, table: FloatArray) -> FloatArray:
    """Never decide a hypothesis that the outcome rules out. That lowers errors, and raises none."""
    wasted = (matrix > 0) & (table == 0)
    places = np.flatnonzero(wasted.any(axis=0))
    spare = np.where(wasted[:, places], matrix[:, places], 0).sum(axis=0)
    matrix[wasted] = 0
    matrix[table[:, places].argmax(axis=0), places] += spare
    matrix[:, places] /= matrix[:, places].sum(axis=0)
    return matrix
