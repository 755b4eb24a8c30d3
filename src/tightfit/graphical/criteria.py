"""How a precision matrix is judged: by held-out rows, or by the extended BIC."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.matrix.moments import Moments, sums_about
from tightfit.core.splits import Split, check_splits
from tightfit.graphical.covariance import Covariance, Sample
from tightfit.graphical.linear_algebra import Compressed
from tightfit.graphical.search import Folds, Trial
from tightfit.graphical.solver.components import Solution
from tightfit.graphical.walk import Walk

_GAMMA = 0.5


def extended_bic(n: float, d: int) -> Callable[[Solution], float]:
    """Return ``n (tr(SP) - log det P) + edges (log n + 4 gamma log d)`` as a function."""
    per_edge = math.log(n) + 4 * _GAMMA * math.log(d)
    return lambda found: n * found.score.fit + per_edge * (len(found.precision.values) - d) / 2


def splits_of(sample: Sample, cv: Any, y: Any, groups: Any) -> list[Any]:
    """Return each fold's ``Split`` or, for partitioned rows, its held-out rows."""
    rows: Any = sample.rows
    if not rows.is_partitioned:
        return check_splits(cv, sample.X, y, groups, sample.weights)
    from tightfit.core.cluster.dealing import deal

    return deal(rows, cv, groups, None, products=True)


def held_out_folds(
    sample: Sample,
    total: Moments,
    splits: list[Any],
    centered: bool,
    walk_on: Callable[[Covariance], Walk],
) -> Folds:
    """Return the folds, whose loss is minus the mean log-likelihood of their held-out rows."""
    variances = total.second / total.weight - (centered * total.first / total.weight) ** 2

    def measure(split: Any) -> tuple[Moments, Moments]:
        if not isinstance(split, Split):
            return sample.moments(split.others(), centered), sums_about(split, total.shift, True)
        n = len(sample.weights)
        test = sums_about(sample.part(split.test_counts(n)), total.shift, products=True)
        train = total - test if split.train is None else None
        if train is None or train.cancelled(centered).any():
            train = sample.moments(sample.part(split.train_counts(n)), centered)
        return train, test

    def prepare(split: Any) -> Trial:
        train, test = measure(split)
        covariance = Covariance.of(train, centered, sample.labels)
        # A rare value can leave a column constant in a fold. It then has no edge at any alpha, so
        # any variance adds the same to every loss.
        own = covariance.matrix.diagonal()
        np.fill_diagonal(covariance.matrix, np.where(own > 0, own, variances))
        return Trial(walk_on(covariance), functools.partial(_loss, test, covariance.location))

    return Folds([functools.partial(prepare, split) for split in splits], sample.rows.n_values)


def _loss(test: Moments, location: FloatArray, solution: Solution) -> float:
    distance = mean_distance(test, location, solution.precision)
    return -log_likelihood(distance, solution.score.log_det, len(location))


def log_likelihood(distance: float, log_det: float, d: int) -> float:
    """Return the Gaussian log-density at a squared Mahalanobis distance."""
    return (log_det - distance - d * math.log(2 * math.pi)) / 2


def mean_distance(sums: Moments, location: FloatArray, P: Compressed) -> float:
    """Return the mean squared Mahalanobis distance of summed rows, for the precision P."""
    assert sums.products is not None
    mean, rows, columns = sums.first / sums.weight, P.rows(), P.indices
    off = (sums.shift - location) + mean
    scatter = sums.products[rows, columns] / sums.weight - mean[rows] * mean[columns]
    return float((scatter + off[rows] * off[columns]) @ P.values)
