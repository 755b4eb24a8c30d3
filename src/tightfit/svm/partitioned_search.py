"""The held-out classes of linear machines on partitioned rows."""

import functools
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.cluster import convoy
from tightfit.core.cluster.dealing import deal
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import starting_shift
from tightfit.core.matrix.partitioned import PartitionedRows
from tightfit.core.stopping import StoppingRule
from tightfit.svm.linear.partitioned import PartitionedProblem
from tightfit.svm.linear.solver import solve
from tightfit.svm.linear_svc import LinearSVC
from tightfit.svm.partitioned_labelled import check_partitions
from tightfit.svm.scores import Confusion


class PartitionedTrials:
    """Every fold, C and class is a solve, and several of them share each pass."""

    def __init__(self, model: LinearSVC, X: Any, y: Any, weights: Any, cv: Any, groups: Any):
        self._data = data = check_partitions(X, y, weights, model.class_weight)
        self._setting = model._setting()[1:]
        self.folds = deal(data.rows, cv, groups, data.census, products=False)
        self._centre = starting_shift(data.rows, model.fit_intercept)[:-1]
        moments = data.rows.surveyed(False)
        squares = moments.about(np.zeros_like(moments.shift)).second[:-1]
        self.unit = float(squares.sum() / moments.weight) or 1.0
        self.certificates: list[Certificate] = []

    def confusions(self, values: list[float], stop: StoppingRule) -> FloatArray:
        """Return the confusion matrix of each C, summed over the folds."""
        count, width = len(self._data.classes), len(self._centre)
        positives = range(count == 2, count)
        weights = functools.partial(_class_weights, count)
        held = convoy.together(lambda fold: fold.sum(weights), self.folds)
        planes = np.zeros((len(self.folds), len(values), count, width + 1))

        def fit(place: tuple[int, ...]) -> None:
            fold, step, positive = place
            seen = np.delete(held, fold, axis=0).sum(axis=0) > 0
            if not seen[positive] or seen.sum() < 2:  # The fold lacks a class.
                planes[place][-1] = 1e300 if seen[positive] else -1e300
                return
            terms = self.folds[fold].others(), self._centre, positive, values[step]
            plane, certificate = solve(PartitionedProblem(*terms, *self._setting), stop)
            planes[place] = plane.weights
            self.certificates.append(certificate)

        places = [(*both, k) for both in np.ndindex(planes.shape[:2]) for k in positives]
        convoy.together(fit, places, convoy.fitting(width))

        def judge(pair: tuple[PartitionedRows, FloatArray]) -> FloatArray:
            return pair[0].sum(functools.partial(_confusions, *terms, pair[1]))

        terms = self._centre, self._data.class_weights
        return np.sum(convoy.together(judge, list(zip(self.folds, planes, strict=True))), axis=0)


def _class_weights(count: int, block: Block) -> Any:
    return np.bincount(block.targets[:, 0].astype(np.intp), block.weights, count)


def _confusions(centre: FloatArray, factors: FloatArray, planes: FloatArray, block: Block) -> Any:
    truth, columns = block.targets[block.kept, 0].astype(np.intp), np.arange(len(centre))
    weights = block.weights[block.kept] / factors[truth]
    values = (block.apply(columns, centre, each[:, :-1]) + each[:, -1:] for each in planes)
    said = (each[:, block.kept].argmax(axis=0) for each in values)
    return np.array([Confusion.of(truth, each, weights, len(factors)).counts for each in said])
