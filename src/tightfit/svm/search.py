"""Cross-validation of kernel machines, whose folds and values of C share a kernel matrix."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.cluster.spreading import cluster_cores, spread
from tightfit.core.errors import InputError
from tightfit.core.progress import Advance, progress
from tightfit.core.splits import Split
from tightfit.core.stopping import StoppingRule
from tightfit.svm import pairs
from tightfit.svm.dual.held_out import Fits, values_at
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.gram.matrices import Gram
from tightfit.svm.grid import Setting
from tightfit.svm.scores import Confusion, Replay

Refill = Callable[[IndexArray], Any]
"""Gives all rows as they are encoded when only some are trained on."""
Task = tuple[float, Split]
"""A width and a fold."""
Outcome = tuple[FloatArray, list[Certificate]]
"""The votes on the held-out rows, as Cs x rows x classes, and the fits that a limit ended."""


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
        tasks = list(itertools.product(gammas[::-1], self.splits))
        with progress("Cross-validating", len(tasks), self.verbose) as advance:
            if cluster_cores():
                alone = functools.partial(self._alone, Cs)
                done = list(zip(tasks, spread(alone, tasks), strict=True))
                advance(len(tasks))
            else:
                done = list(self._together(Cs, gammas, advance))
        tallies: dict[float, list[FloatArray]] = {gamma: [] for gamma in gammas}
        for (gamma, _), (tally, stopped) in done:
            tallies[gamma].append(tally)
            self.stopped += stopped
        found = {
            (C, gamma): self._rate([fold[k] for fold in tallies[gamma]])
            for gamma in gammas
            for k, C in enumerate(Cs)
        }
        self.ratings |= found
        return {setting: np.nan_to_num(each.score, nan=-np.inf) for setting, each in found.items()}

    def _together(
        self, Cs: list[float], gammas: list[float], advance: Advance
    ) -> Iterator[tuple[Task, Outcome]]:
        """Run the tasks in threads, where the folds of a width share its matrix."""

        def run(task: Task) -> tuple[Task, Outcome]:
            outcome = self._tally(grams[task[0]], Cs, task[1])
            finished.append(task[0])
            if finished.count(task[0]) == len(splits):  # The next matrix can use its memory.
                grams.pop(task[0], None)
            advance(1)
            return task, outcome

        for splits in [self.splits] if self.refill is None else [[each] for each in self.splits]:
            # Narrow kernels take longest, so they go first and the threads end together.
            for grams in self.kernel.at_widths(gammas[::-1], self._rows(splits[0]), self.megabytes):
                finished: list[float] = []
                yield from threads.run(run, list(itertools.product(grams, splits)))

    def _alone(self, Cs: list[float], task: Task) -> Outcome:
        """Run one task on a worker. Making its matrix there is cheaper than sending it."""
        kernel, split = replace(self.kernel, gamma=task[0]), task[1]
        return self._tally(kernel.within(self._rows(split), self.megabytes, reused=True), Cs, split)

    def _rows(self, split: Split) -> Any:
        if self.refill is None:
            return self.data.X
        return self.refill(split.train_counts(len(self.data.codes)).nonzero()[0])

    def _tally(self, gram: Gram, Cs: list[float], split: Split) -> Outcome:
        fits = Fits(self.stop)

        def values(pair: pairs.Pair) -> FloatArray:
            problem = self.problems.problem(gram, pair, 1.0)
            if self.one_out:
                counted, path = isinstance(self.scoring, str), fits.path(problem, Cs)
                return np.array([fits.one_out(*each, split.test, counted) for each in path])
            costs = problem.costs * split.train_counts(len(self.data.codes))[problem.rows]
            if len(sides := np.unique(problem.signs[costs > 0])) < 2:  # The fold lacks a class.
                return np.full((len(Cs), len(split.test)), sides.sum())
            path = fits.path(problem.with_costs(costs), Cs)
            return np.array([values_at(split.test, *each) for each in path])

        return pairs.tally(map(values, self.problems.pairs), len(self.data.classes)), fits.stopped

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
