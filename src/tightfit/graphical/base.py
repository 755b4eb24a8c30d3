"""What the estimators with a sparse precision matrix share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.cluster.lazy import lazily, stand_in
from tightfit.core.columns import check_same_columns, remember_columns
from tightfit.graphical import plots
from tightfit.graphical.covariance import Sample
from tightfit.graphical.criteria import log_likelihood, mean_distance
from tightfit.graphical.distances import squared_distances
from tightfit.graphical.edges import default_names, edge_table
from tightfit.graphical.linear_algebra import Compressed, sparse_log_det
from tightfit.graphical.solver.components import Solution

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Network(BaseEstimator):
    """An estimator whose ``precision_`` is a graph."""

    def _store(self, X: Any, solution: Solution) -> None:
        """Take a solution as the fitted model. Nothing is stored before the fit has succeeded."""
        remember_columns(self, X, solution.W)
        self.precision_ = solution.precision.to_dense()
        self.covariance_ = solution.W
        self.certificate_ = replace(solution.certificate, dual=solution.W)
        self.n_iter_ = self.certificate_.iterations

    def _names(self) -> list[str]:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", None)
        return default_names(self.n_features_in_) if names is None else list(names)

    def edges(self) -> "pd.DataFrame":
        """Return the pairs that depend on each other directly, from the strongest.

        The columns are ``source``, ``target`` and ``partial_correlation``, which is
        ``-P[j, k] / sqrt(P[j, j] P[k, k])``. Edges have no direction, and each is listed once.
        """
        names = self._names()
        return edge_table(self.precision_, names)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        groups: Mapping[str, Any] | None = None,
        positions: Mapping[str, Any] | None = None,
        max_edges: int = 1000,
    ) -> "Axes":
        """Draw the ``max_edges`` strongest edges: positive in grey, and negative in red.

        ``groups`` maps a variable's name to what colours it, and ``positions`` to its x and y.
        """
        edges = self.edges().head(checks.check_integer("max_edges", max_edges, 0))
        return plots.plot_graph(edges, self._names(), ax, groups, positions)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "precision_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class GaussianNetwork(Network, EmpiricalCovariance):
    """A Gaussian distribution, with scikit-learn's ``mahalanobis`` and ``error_norm``."""

    store_precision = True

    def _store(self, X: Any, solution: Solution) -> None:
        super()._store(X, solution)
        self.costs_ = [(self.certificate_.objective, self.certificate_.gap)]

    @lazily
    def mahalanobis(self, X: Any) -> FloatArray:
        """Return each row's squared distance from ``location_``."""
        matrix, names = check_same_columns(self, X)
        with threads.using(self.n_jobs):
            distances = squared_distances(matrix, self.location_, self.precision_)
        if not np.isfinite(distances).all():
            checks.check_finite("X", matrix, names)
        return distances

    def score(self, X_test: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood of rows."""
        check_same_columns(self, stand_in(X_test))
        P = Compressed.of_dense(self.precision_)
        with threads.using(self.n_jobs):
            if checks.is_partitioned(X_test):
                sample = Sample.of(X_test, sample_weight)
                distance = mean_distance(sample.moments(sample.rows, True), self.location_, P)
            else:
                distances = self.mahalanobis(X_test)
                weights = checks.check_weights(sample_weight, len(distances))
                distance = float(np.average(distances, weights=weights / weights.max()))
            return log_likelihood(distance, sparse_log_det(P), len(self.location_))
