"""Cross-validation of a linear machine's C."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.svm import grid
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.labelled import Labelled, check_labelled, check_rows
from tightfit.svm.linear import wide
from tightfit.svm.linear.rest import OneAgainstRest
from tightfit.svm.linear_svc import LinearSVC
from tightfit.svm.scores import Confusion
from tightfit.svm.search import Refill


class Trials:
    """The folds of rows in memory. ``unit`` is the mean squared length of a row."""

    def __init__(
        self,
        model: LinearSVC,
        X: Any,
        y: Any,
        sample_weight: Any,
        folds: Sequence[tuple[IndexArray, IndexArray]],
        refill: Refill,
    ) -> None:
        self._model, self.folds, self._refill = model, folds, refill
        self._data = data = check_labelled(X, y, sample_weight, model.class_weight)
        self.unit = Kernel("linear").size(data.X, data.weights)
        self.certificates: list[Certificate] = []

    def confusions(self, values: list[float], stop: StoppingRule) -> FloatArray:
        """Return the confusion matrix of each C, summed over the folds."""

        def task(fold: tuple[IndexArray, IndexArray]) -> Any:
            found = self._held_out(values, stop, *fold)
            advance(1)
            return found

        with progress("Cross-validating", len(self.folds), bool(self._model.verbose)) as advance:
            return np.sum(threads.run(task, self.folds), axis=0)

    def _held_out(
        self, values: list[float], stop: StoppingRule, train: IndexArray, test: IndexArray
    ) -> Any:
        data, count = self._data, len(self._data.classes)
        rows, test = check_rows(self._refill(train)), test[data.weights[test] > 0]
        weights = data.weights * np.bincount(train, minlength=len(data.codes))
        fold = Labelled(rows, data.classes, data.codes, weights, data.class_weights)
        machines = OneAgainstRest(fold, 1.0, *self._model._setting()[1:])
        narrow = wide.narrowed(machines.design)
        decisions = np.zeros((len(values), len(test), count))
        for positive in machines.positives:
            unit = machines.problem(positive)
            if len(sides := np.unique(unit.signs)) < 2:  # The fold lacks a class.
                decisions[..., positive] = 1e300 * sides.sum()
                continue
            for k, C in enumerate(values):
                plane, certificate = wide.solve_through(narrow, unit.scaled(C), stop)
                decisions[k, :, positive] = machines.design.times(test, plane.weights)
                self.certificates.append(certificate)
        truth = data.codes[test]
        said = decisions.argmax(axis=2)
        return np.array(
            [Confusion.of(truth, each, data.weights[test], count).counts for each in said]
        )


def choose_cost(model: LinearSVC, trials: Any, Cs: Any, scoring: str) -> tuple[Confusion, int]:
    """Give the model its best C, and the time that is left. ``trials`` is like ``Trials``.

    Return how that C did when held out, and how many were tried.
    """
    stop = model._stopping_rule()
    counts: dict[float, Any] = {}

    def score(values: list[float], _: list[float]) -> dict[grid.Setting, float]:
        counts.update(zip(values, trials.confusions(values, stop), strict=True))
        return {(C, 1.0): Confusion(counts[C]).summary()[scoring] for C in values}

    with threads.using(model.n_jobs):
        axes = grid.check_axis("C", Cs, 1 / trials.unit, 4), grid.Axis("gamma", [1.0])
        model.C = grid.explore(score, axes, stop.out_of_time)[0]
    stop.warn_if_stopped(trials.certificates)
    if model.time_limit is not None:
        model.time_limit = max(stop.deadline - time.perf_counter(), 0.0)
    return Confusion(counts[model.C]), len(counts)
