"""Choose the penalty on held-out entries, along a path that starts each step from the last."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tightfit.completion.dense_hinge import DenseHinge
from tightfit.completion.entries import Entries
from tightfit.completion.hinge_method import HingeMethod
from tightfit.completion.problem import Answer
from tightfit.completion.solver import come_near
from tightfit.completion.squared_method import SquaredMethod
from tightfit.core.arrays import AnyArray, BoolArray, FloatArray
from tightfit.core.cluster.spreading import spread
from tightfit.core.progress import Advance
from tightfit.core.stopping import StoppingRule

STEPS, _PER_PENALTY = 100, 5  # What a search, and each of its penalties, reports to a progress bar.
_FOLDS, _LEAST_HELD, _MOST_HELD = 10, 1500, 1e6
_RATIO, _FAST_RATIO, _DEPTH = 0.75, 0.4, 1e-4


@dataclass(frozen=True)
class Fold:
    """A method on most of the entries, and the entries that it does not see."""

    method: SquaredMethod | HingeMethod | DenseHinge
    held: Entries


@dataclass(frozen=True)
class Choice:
    """The best penalty and a start for it. ``steps`` has rows of penalty, rank and mean loss."""

    alpha: float
    start: Answer | None
    steps: FloatArray


def draw(entries: Entries, seed: int, low: float, high: float) -> BoolArray:
    """Give each cell a number from 0 to 1, and choose the entries whose number is in a range.

    The number is a hash, so repeats of a cell stay together and their order does not matter.
    """
    chosen = np.empty(len(entries), bool)
    salt, *odd = np.random.default_rng(seed).integers(2**62, 2**64, 3, np.uint64) | np.uint64(1)
    for first, last, part in entries.chunks():
        mixed = (entries.rows(first, last).astype(np.uint64) << 32 | entries.columns[part]) + salt
        for multiplier in odd:
            mixed ^= mixed >> 31
            mixed *= multiplier
        mixed >>= 32
        chosen[part] = (mixed >= int(low * 2**32)) & (mixed < int(high * 2**32))
    return chosen


def split(entries: Entries, seed: int) -> Iterator[tuple[Entries, Entries]]:
    """Yield training and held-out entries: a tenth at a time, until enough have been held out."""
    share = min(1 / _FOLDS, _MOST_HELD / len(entries))
    for number in range(min(math.ceil(_LEAST_HELD / (share * len(entries))), _FOLDS)):
        low, high = number * share, (number + 1) * share
        if both := entries.divided(functools.partial(draw, seed=seed, low=low, high=high)):
            yield both


def choose(
    folds: list[Fold],
    loss: Callable[[list[tuple[Entries, AnyArray]]], float],
    least: float,
    stop: StoppingRule,
    advance: Advance,
) -> Choice:
    """Lower the penalty from where X is zero, but not below ``least``, while the loss falls."""
    for fold in folds:
        fold.method.inspect(1.0)
    alpha = max((fold.method.largest_alpha() for fold in folds), default=0.0)
    if not alpha:  # There is nothing to hold out, or nothing to explain.
        return Choice(1.0, None, np.zeros((0, 3)))
    count = sum(len(fold.held) for fold in folds)
    spreads = len(folds) > 1 and isinstance(folds[0].method.entries, Entries)
    least, steps, best, start = max(least, _DEPTH * alpha), [], 0, None
    while True:
        scores = [(fold.held, fold.method.predictions(fold.held)) for fold in folds]
        steps.append((alpha, folds[0].method.rank, loss(scores)))
        losses = [step[2] for step in steps]
        if losses[-1] < losses[best] * (1 - 1e-4):
            best, start = len(steps) - 1, folds[0].method.answer()
        advance(_PER_PENALTY * (_PER_PENALTY * len(steps) < STEPS))
        # Near the top the curve is flat and noisy, so one rise there does not end the search.
        patience = 1 if losses[best] < 0.99 * losses[0] and count > 5 * _LEAST_HELD else 3
        if len(steps) - best > patience or alpha <= least or stop.out_of_time():
            break
        fast = len(steps) > 1 and losses[-1] < 0.7 * losses[-2]
        alpha = max(alpha * (_FAST_RATIO if fast else _RATIO), least)
        lower = functools.partial(_lower, alpha, stop)
        folds = spread(lower, folds, serial=True) if spreads else list(map(lower, folds))
    advance(max(STEPS - _PER_PENALTY * len(steps), _PER_PENALTY))
    table = np.array(steps)
    # The noise that the penalty must hold back grows with the root of the number of entries.
    growth = math.sqrt(1 + len(folds[0].held) / len(folds[0].method.entries))
    return Choice(_lowest_point(table, best) * growth, start, table)


def _lower(alpha: float, stop: StoppingRule, fold: Fold) -> Fold:
    fold.method.aim(alpha)
    come_near(fold.method, stop)
    return fold


def _lowest_point(steps: FloatArray, best: int) -> float:
    """Interpolate between the best step and its neighbours."""
    if 0 < best < len(steps) - 1:
        logs = np.log(steps[best - 1 : best + 2, 0] / steps[best, 0])
        bend, slope, _ = np.polyfit(logs, steps[best - 1 : best + 2, 2], 2)
        if bend > 0:
            return float(steps[best, 0] * np.exp(np.clip(-slope / bend / 2, logs[2], logs[0])))
    return float(steps[best, 0])
