"""``optimal_detector``: which rule to decide by."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_finite, check_flag, check_floats, check_number
from tightfit.core.errors import InputError
from tightfit.core.labels import aligned, aligned_square, is_pandas, labelled
from tightfit.core.stopping import StoppingRule
from tightfit.detection.distributions import Distributions, check_distribution, check_distributions
from tightfit.detection.minimax import MOST_HYPOTHESES, solve_minimax
from tightfit.detection.problem import (
    blocks,
    detection_probabilities,
    error_rates,
    least_weighted_error,
)
from tightfit.detection.result import Detector
from tightfit.detection.threshold import level_rule, weighted_rule


@dataclass(frozen=True)
class _Answer:
    goal: str
    matrix: FloatArray
    detection: FloatArray
    objective: float
    bound: float
    dual: FloatArray | None = None
    threshold: float | None = None
    floor: float = 0.0  # The least size by which the gap is divided.
    iterations: int = 1


def optimal_detector(
    p: Any,
    q: Any,
    *more: Any,
    weight: float | None = None,
    max_false_positive: float | None = None,
    prior: Any = None,
    cost: Any = None,
    time_limit: float | None = None,
    verbose: bool = False,
) -> Detector:
    """Return the best rule for deciding, from one outcome, which distribution it came from.

    By default it minimises the largest probability of error under any hypothesis.

    Parameters
    ----------
    p, q, *more : array, series or dict
        The probability of each outcome under each hypothesis. Each totals 1.
    weight : float, optional
        Minimise ``false_positive + weight * false_negative``: the likelihood-ratio test.
    max_false_positive : float, optional
        Minimise ``false_negative`` with ``false_positive`` at most this: Neyman and Pearson's test.
    prior, cost : array, optional
        Minimise the expected cost, where ``cost[i, j]`` is that of deciding i when j is true and
        ``prior[j]`` is the probability of j. If only one is given, every error costs 1, or the
        hypotheses are equally likely. Labels are matched to the hypotheses' names, or numbers.
    time_limit, verbose
        For minimax among more than two hypotheses: the seconds after which no further linear
        program is begun, and a progress bar.

    Returns
    -------
    Detector

    Examples
    --------
    >>> detector = optimal_detector([0.70, 0.20, 0.05, 0.05], [0.10, 0.10, 0.70, 0.10])
    >>> detector.matrix[1].round(4).tolist(), detector.errors.round(4).tolist()
    ([0.0, 0.3333, 1.0, 1.0], [0.1667, 0.1667])
    """
    started, given = time.perf_counter(), check_distributions([p, q, *more])
    stop, verbose = StoppingRule(time_limit=time_limit), check_flag("verbose", verbose)
    priced = prior is not None or cost is not None
    if (weight is not None) + (max_false_positive is not None) + priced > 1:
        raise InputError("Give only one of weight, max_false_positive, and prior with cost.")
    if more and (weight is not None or max_false_positive is not None):
        raise InputError(
            "weight and max_false_positive are for two hypotheses. For more, give a prior and a "
            "cost, or neither for the minimax rule."
        )
    with threads.using(1):
        if priced:
            answer = _least_cost(given.rows, _check_stakes(prior, cost, given))
        elif weight is not None:
            answer = _weighted(given.rows, check_number("weight", weight, 0, 1e300))
        elif max_false_positive is not None:
            level = check_number("max_false_positive", max_false_positive, 0, 1)
            answer = _neyman_pearson(given.rows, level)
        else:
            answer = _minimax(given.rows, stop, verbose)
    return _detector(answer, given, stop, time.perf_counter() - started)


def _detector(
    answer: _Answer, given: Distributions, stop: StoppingRule, seconds: float
) -> Detector:
    size = max(abs(answer.objective), answer.floor, 1e-300)
    bound = min(answer.bound, answer.objective)
    certificate = stop.assess(answer.objective, bound, size, answer.iterations, seconds)
    stop.warn_if_stopped([certificate], stacklevel=4)
    return Detector(
        goal=answer.goal,
        matrix=answer.matrix,
        detection_probabilities=answer.detection,
        threshold=answer.threshold,
        certificate=replace(certificate, dual=answer.dual),
        hypotheses=given.hypotheses,
        outcomes=None if given.outcomes is None else given.outcomes.tolist(),
    )


def _weighted(rows: list[FloatArray], weight: float) -> _Answer:
    rule, weights = weighted_rule(rows[0], rows[1], weight), np.array([1, weight])
    detection = detection_probabilities(rule.matrix, rows)
    objective, bound = float(weights @ error_rates(detection)), least_weighted_error(rows, weights)
    return _Answer("weighted", rule.matrix, detection, objective, bound, weights, rule.threshold)


def _neyman_pearson(rows: list[FloatArray], level: float) -> _Answer:
    rule = level_rule(rows[0], rows[1], level)
    detection = detection_probabilities(rule.matrix, rows)
    missed = float(detection[0, 1])
    # The threshold is the price of a false positive, unless the limit on them does not bind.
    price = rule.threshold if missed else 0.0
    weights = np.array([price, 1.0])
    if level == 0 or price == np.inf:
        bound, paid = float(rows[1] @ (rows[0] > 0)), 0.0
    else:
        bound, paid = least_weighted_error(rows, weights), price * level
    found = (missed, max(bound - paid, 0.0), weights, rule.threshold)
    return _Answer("neyman-pearson", rule.matrix, detection, *found, floor=1e-6 * paid)


def _minimax(rows: list[FloatArray], stop: StoppingRule, verbose: bool) -> _Answer:
    threshold, rounds = None, 1
    if len(rows) == 2:
        rule = level_rule(rows[0], rows[1], None)
        matrix, threshold = rule.matrix, rule.threshold
        prior = np.array([threshold, 1]) / (1 + threshold) if threshold < np.inf else np.eye(2)[0]
    elif len(rows) <= MOST_HYPOTHESES:
        solution = solve_minimax(rows, stop, verbose)
        matrix, prior, rounds = solution.matrix, solution.prior, solution.rounds
    else:
        raise InputError(
            f"The minimax rule takes at most {MOST_HYPOTHESES} hypotheses, not {len(rows):,}. "
            "Give a prior, for the rule of least expected cost."
        )
    detection = detection_probabilities(matrix, rows)
    worst, bound = float(error_rates(detection).max()), least_weighted_error(rows, prior)
    return _Answer("minimax", matrix, detection, worst, bound, prior, threshold, iterations=rounds)


def _check_stakes(prior: Any, cost: Any, given: Distributions) -> FloatArray:
    """Return the cost of each decision under each hypothesis, times that hypothesis's prior."""
    count = len(given.rows)
    if (own := labelled(prior)[1]) is not None:
        prior = aligned("prior", prior, given.labels_beside(own), "the list of hypotheses")[0]
    if is_pandas(cost) and cost.ndim == 2:
        labels = given.labels_beside(cost.columns)
        cost = aligned_square("cost", cost, labels, "the list of hypotheses")
    chances = np.full(count, 1 / count) if prior is None else check_distribution("prior", prior)
    if len(chances) != count:
        raise InputError(f"prior must have {count} entries, one a hypothesis, not {len(chances)}.")
    costs = 1 - np.eye(count) if cost is None else check_floats("cost", cost)
    if costs.shape != (count, count):
        raise InputError(
            f"cost must be {count} x {count}, with a row for each decision and a column for each "
            f"hypothesis, not of shape {costs.shape}."
        )
    check_finite("cost", costs)
    return costs * chances


def _least_cost(rows: list[FloatArray], stakes: FloatArray) -> _Answer:
    """The expected cost is a sum over the outcomes, so each takes its own cheapest decision."""
    matrix, bound = np.empty((len(rows), len(rows[0]))), 0.0
    for block in blocks(len(rows[0])):
        risks = stakes @ np.array([row[block] for row in rows])
        least, undecided = risks.min(axis=0), np.ones(risks.shape[1], bool)
        for i, risk in enumerate(risks):
            matrix[i, block] = chosen = undecided & (risk == least)
            undecided &= ~chosen
        bound += float(least.sum())
    detection = detection_probabilities(matrix, rows)
    terms = stakes * detection
    floor = 1e-6 * float(np.abs(terms).sum())  # Rewards may cancel the costs.
    return _Answer("least-cost", matrix, detection, float(terms.sum()), bound, floor=floor)
