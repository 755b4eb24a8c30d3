"""Cross-validation of kernel machines, whose folds and values of C share a kernel matrix."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.errors import InputError
from tightfit.core.progress import Advance, progress
from tightfit.core.splits import Split
from tightfit.core.stopping import StoppingRule
from tightfit.svm import pairs
from tightfit.svm.dual.problem import Machine, Problem
from tightfit.svm.dual.solver import solve
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.gram.matrices import Gram
from tightfit.svm.grid import Setting
from tightfit.svm.scores import Confusion, Replay

Refill = Callable[[IndexArray], Any]
"""Gives all rows as they are encoded when only some are trained on."""


@dataclass(frozen=True)
class Rating:
    """How one setting did on the held-out rows."""

    score: float
    deviation: float
    confusion: Confusion


class Search:
    """Rates settings on fixed folds. ``splits`` is None for leave-one-out."""

    def __init__(
        self,
        problems: pairs.OneAgainstOne,
        kernel: Kernel,
        splits: list[Split] | None,
        scoring: Any,
        stop: StoppingRule,
        megabytes: float,
        verbose: bool = False,
        refill: Refill | None = None,
    ) -> None:
        self.problems, self.data, self.kernel = problems, problems.data, kernel
        self.scoring, self.stop, self.megabytes = scoring, stop, megabytes
        self.verbose, self.refill, self.one_out = verbose, refill, splits is None
        weighty = self.data.weights > 0
        splits = [Split(weighty.nonzero()[0], None)] if splits is None else splits
        self.splits = [Split(np.sort(each.test[weighty[each.test]]), each.train) for each in splits]
        self.ratings: dict[Setting, Rating] = {}
        self.stopped: list[Certificate] = []

    def score(self, Cs: list[float], gammas: list[float]) -> dict[Setting, float]:
        """Rate every combination, and return their scores."""
        tallies: dict[float, list[FloatArray]] = {gamma: [] for gamma in gammas}
        with progress("Cross-validating", len(gammas) * len(self.splits), self.verbose) as advance:
            for X, splits in self._encodings():
                # Narrow kernels take longest, so they go first and the threads end together.
                for grams in self.kernel.at_widths(gammas[::-1], X, self.megabytes):
                    tasks = list(itertools.product(grams, splits))
                    run = functools.partial(self._tally, grams, Cs, advance)
                    for (gamma, _), tally in zip(tasks, threads.run(run, tasks), strict=True):
                        tallies[gamma].append(tally)
                    grams.clear()  # This frees the matrices before the next are made.
        found = {
            (C, gamma): self._rate([fold[k] for fold in tallies[gamma]])
            for gamma in gammas
            for k, C in enumerate(Cs)
        }
        self.ratings |= found
        return {setting: np.nan_to_num(each.score, nan=-np.inf) for setting, each in found.items()}

    def _encodings(self) -> Iterator[tuple[Any, list[Split]]]:
        if self.refill is None:
            yield self.data.X, self.splits
            return
        for split in self.splits:
            yield self.refill(split.train_counts(len(self.data.codes)).nonzero()[0]), [split]

    def _tally(
        self, grams: dict[float, Gram], Cs: list[float], advance: Advance, task: tuple[float, Split]
    ) -> FloatArray:
        """Return the votes on the held-out rows, as Cs x rows x classes."""
        gram, split = grams[task[0]], task[1]

        def values(pair: pairs.Pair) -> FloatArray:
            problem = self.problems.problem(gram, pair, 1.0)
            if self.one_out:
                return np.array(
                    [self._one_out(*each, split.test) for each in self._path(problem, Cs)]
                )
            costs = problem.costs * split.train_counts(len(self.data.codes))[problem.rows]
            if len(sides := np.unique(problem.signs[costs > 0])) < 2:  # The fold lacks a class.
                return np.full((len(Cs), len(split.test)), sides.sum())
            path = self._path(problem.with_costs(costs), Cs)
            return np.array([_values_at(split.test, *each) for each in path])

        found = pairs.tally(map(values, self.problems.pairs), len(self.data.classes))
        advance(1)
        return found

    def _path(self, unit: Problem, Cs: Sequence[float]) -> Iterator[tuple[Problem, Machine]]:
        """Solve for rising C, each from the last."""
        machine, last = None, 0.0
        for C in Cs:
            problem = unit.with_costs(C * unit.costs)
            if machine is None:
                machine = self._solve(problem)
            else:
                machine = self._solve(problem, *_warm_start(problem, machine, C / last))
            last = C
            yield problem, machine

    def _solve(self, problem: Problem, *start: Any) -> Machine:
        machine = solve(problem, self.stop, *start)
        if machine.certificate.status == "stopped":
            self.stopped.append(machine.certificate)
        return machine

    def _one_out(self, problem: Problem, whole: Machine, test: IndexArray) -> FloatArray:
        """Return each row's value from a machine without it. Only support vectors need a fit."""
        doubtful = whole.coef != 0
        if isinstance(self.scoring, str):  # A row that is missed when trained on stays missed.
            doubtful &= problem.signs * whole.values > 0

        def without(place: int) -> float:
            costs = problem.costs.copy()
            costs[place] = 0
            if not costs[problem.signs == problem.signs[place]].any():
                return -problem.signs[place]
            return self._solve(problem.with_costs(costs), whole.coef, whole.residuals).values[place]

        values = whole.values.copy()
        values[doubtful] = [without(place) for place in doubtful.nonzero()[0]]
        return _values_at(test, problem, replace(whole, values=values))

    def _rate(self, tallies: list[FloatArray]) -> Rating:
        data, scores, counts = self.data, [], np.zeros((len(self.data.classes),) * 2)
        for split, tally in zip(self.splits, tallies, strict=True):
            truth, weights = data.codes[split.test], data.weights[split.test]
            if not len(truth):
                continue
            confusion = Confusion.of(truth, pairs.winners(tally), weights, len(data.classes))
            counts += confusion.counts
            if isinstance(self.scoring, str):
                scores.append(confusion.summary()[self.scoring])
            else:
                weighted = {} if (weights == 1).all() else {"sample_weight": weights}
                scores.append(
                    self.scoring(Replay(data.classes), tally, data.classes[truth], **weighted)
                )
        if not scores:
            raise InputError("cv holds out no row with a positive weight.")
        return Rating(float(np.mean(scores)), float(np.std(scores)), Confusion(counts))


def _warm_start(problem: Problem, last: Machine, growth: float) -> tuple[FloatArray, FloatArray]:
    """Scale the last machine with C if nearly all its rows are at their bounds, where they stay.

    Otherwise scale it to the highest dual objective.
    """
    fitted, alpha = problem.signs - last.residuals, np.abs(last.coef)
    bounded = np.count_nonzero(alpha * growth > problem.costs * (1 - 1e-12))
    if bounded < 0.85 * np.count_nonzero(alpha) and (square := last.coef @ fitted) > 0:
        growth = min(max(alpha.sum() / square, 1.0), growth)
    return growth * last.coef, problem.signs - growth * fitted


def _values_at(test: IndexArray, problem: Problem, machine: Machine) -> FloatArray:
    """Return the decision values of rows, which need not be of the problem's two classes."""
    places = np.minimum(problem.rows.searchsorted(test), len(problem.rows) - 1)
    values, outside = machine.values[places], problem.rows[places] != test
    if outside.any():
        support = machine.coef.nonzero()[0]
        fitted = problem.gram.times(test[outside], problem.rows[support], machine.coef[support])
        values[outside] = fitted + machine.intercept
    return values
