"""The support vector classifier that learns a mix of kernels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.progress import progress
from tightfit.svm.gram.mixture import check_mixture
from tightfit.svm.kernel_classifier import KernelClassifier
from tightfit.svm.labelled import check_cost, check_labelled
from tightfit.svm.mixing import Mixing
from tightfit.svm.pairs import OneAgainstOne


class MultipleKernelSVC(KernelClassifier):
    """A support vector machine with the best convex mix of kernels on different columns.

    Minimises the objective of ``SVC`` over its coefficients and over the weights u of::

        k(x, z) = sum_k u_k k_k(x[columns_k], z[columns_k]) / t_k,    u >= 0,  sum(u) = 1

    where ``t_k`` is the weighted mean of ``k_k(x_i, x_i)`` over the training rows. With more
    classes, all pairs share one mix. The certificate's bound holds for every mix.

    Parameters
    ----------
    kernels : list of (kernel, columns), optional
        A kernel is what ``SVC`` takes, or a dict of its ``kernel``, ``gamma``, ``degree`` and
        ``coef0``. Columns are positions, names, a mask, a slice, or None for all. The default is
        the linear, the Gaussian and the Laplacian kernel on all columns.
    C : float
        The weight of the loss.
    class_weight, probability, random_state, cache_size, tol, max_iter, time_limit, n_jobs, verbose
        As for ``SVC``. The kernels share ``cache_size`` evenly.

    Attributes
    ----------
    kernel_weights_ : ndarray
        The weights u.
    kernel_ : Mixture
        The settled kernels, their columns and their ``scales`` t.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, certificate_
        As for ``SVC``.

    Examples
    --------
    >>> X = [[-1, 1], [-1, -1], [1, 1], [1, -1]]
    >>> model = MultipleKernelSVC([("linear", [0]), ("linear", [1])]).fit(X, [0, 0, 1, 1])
    >>> print(model.kernel_weights_.round(2), model.certificate_.status)
    [1. 0.] optimal
    """

    def __init__(
        self,
        kernels: Any = None,
        C: float = 1.0,
        *,
        class_weight: Any = None,
        probability: bool = False,
        random_state: Any = None,
        cache_size: float = 200,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.kernels = kernels
        self.C = C
        self.class_weight = class_weight
        self.probability = probability
        self.random_state = random_state
        self.cache_size = cache_size
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the mix and its machines, and certify them together."""
        stop, C = self._stopping_rule(), check_cost("C", self.C)
        with threads.using(self.n_jobs), progress("Mixing", 1, bool(self.verbose)) as advance:
            data = check_labelled(X, y, sample_weight, self.class_weight)
            rows = data.X, checks.column_names(X), data.weights
            even, parts = check_mixture(self.kernels, *rows, self._megabytes())
            mixing = Mixing(OneAgainstOne(data), parts, even.scales, C)
            best, proof, certificate = mixing.solve(stop, even.weights)
            kernel, gram = replace(even, weights=best.weights), mixing.gram(best.weights)
            machines = replace(best.machines, certificates=[certificate])
            self._store(X, mixing.problems, kernel, gram, C, stop, machines)
            advance(1)
        self.kernel_weights_ = best.weights
        self.certificate_ = replace(
            certificate, dual=np.abs(proof[0] if len(proof) == 1 else proof)
        )
        return self
