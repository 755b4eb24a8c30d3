"""Cross-validation of a linear machine's C."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.progress import progress
from tightfit.svm import grid
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.labelled import Labelled, check_labelled, check_rows
from tightfit.svm.linear import wide
from tightfit.svm.linear.rest import OneAgainstRest
from tightfit.svm.linear_svc import LinearSVC
from tightfit.svm.scores import Confusion
from tightfit.svm.search import Refill


def choose_cost(
    model: LinearSVC,
    X: Any,
    y: Any,
    sample_weight: Any,
    folds: Sequence[tuple[IndexArray, IndexArray]],
    refill: Refill,
    Cs: Any,
    scoring: str,
) -> tuple[Confusion, int]:
    """Fit the model at its best C. Return how that did when held out, and how many were tried."""
    stop, (_, squared, intercept) = model._stopping_rule(), model._setting()
    data = check_labelled(X, y, sample_weight, model.class_weight)
    count = len(data.classes)
    counts: dict[float, Any] = {}
    certificates: list[Certificate] = []

    def held_out(values: list[float], train: IndexArray, test: IndexArray) -> Any:
        rows, test = check_rows(refill(train)), test[data.weights[test] > 0]
        weights = data.weights * np.bincount(train, minlength=len(data.codes))
        fold = Labelled(rows, data.classes, data.codes, weights, data.class_weights)
        machines = OneAgainstRest(fold, 1.0, squared, intercept)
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
                certificates.append(certificate)
        truth = data.codes[test]
        said = decisions.argmax(axis=2)
        return np.array(
            [Confusion.of(truth, each, data.weights[test], count).counts for each in said]
        )

    def score(values: list[float], _: list[float]) -> dict[grid.Setting, float]:
        def task(fold: tuple[IndexArray, IndexArray]) -> Any:
            found = held_out(values, *fold)
            advance(1)
            return found

        with progress("Cross-validating", len(folds), bool(model.verbose)) as advance:
            counts.update(zip(values, np.sum(threads.run(task, folds), axis=0), strict=True))
        return {(C, 1.0): Confusion(counts[C]).summary()[scoring] for C in values}

    with threads.using(model.n_jobs):
        unit = Kernel("linear").size(data.X, data.weights)
        axes = grid.check_axis("C", Cs, 1 / unit, 4), grid.Axis("gamma", [1.0])
        model.C = grid.explore(score, axes, stop.out_of_time)[0]
    stop.warn_if_stopped(certificates)
    if model.time_limit is not None:
        model.time_limit = max(stop.deadline - time.perf_counter(), 0.0)
    model.fit(X, y, sample_weight)
    return Confusion(counts[model.C]), len(counts)
