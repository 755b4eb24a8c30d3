"""What the kernel classifiers share: support vectors, votes and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.svm import calibration, pairs
from tightfit.svm.base import MarginClassifier
from tightfit.svm.gram.choice import Kernel
from tightfit.svm.gram.matrices import Gram
from tightfit.svm.gram.mixture import Mixture
from tightfit.svm.labelled import check_new_rows
from tightfit.svm.pairs import Machines, OneAgainstOne

_VALUES_AT_ONCE = 2_000_000


class KernelClassifier(MarginClassifier):
    """One kernel machine for each pair of classes."""

    n_jobs: int | None
    cache_size: float
    decision_function_shape = "ovr"
    break_ties = False

    def _megabytes(self) -> float:
        return checks.check_number("cache_size", self.cache_size, 0)

    def _store(
        self,
        X: Any,
        problems: OneAgainstOne,
        kernel: Kernel | Mixture,
        gram: Gram,
        C: float,
        stop: StoppingRule,
        machines: Machines,
    ) -> None:
        data, folds, sigmoids = problems.data, self._calibration_folds(problems.data), None
        if folds is not None:
            sigmoids = problems.calibrate(gram, C, stop, machines.dual, folds)
        stop.warn_if_stopped(machines.certificates, stacklevel=4)
        support = np.flatnonzero(machines.dual.any(axis=0))
        self.support_ = support[np.argsort(data.codes[support], kind="stable")]
        self.n_support_ = np.bincount(data.codes[support], minlength=len(data.classes))
        self.support_vectors_ = np.empty((0, 0))
        if not (isinstance(kernel, Kernel) and kernel.name == "precomputed"):
            self.support_vectors_ = data.X[self.support_].astype(np.float64, copy=False)
        self.dual_coef_ = machines.dual[:, self.support_]
        self.primal_coef_, self.intercept_ = problems.to_user_units(gram, machines)
        self.kernel_, self.shape_fit_ = kernel, data.X.shape
        self.fit_status_ = int(any(each.status == "stopped" for each in machines.certificates))
        self._remember(X, data, machines.certificates, machines.dual, sigmoids)

    @property
    def coef_(self) -> FloatArray:
        """Each pair's coefficients of the columns, for the linear kernel only."""
        check_is_fitted(self)
        if not (isinstance(self.kernel_, Kernel) and self.kernel_.name == "linear"):
            raise AttributeError("coef_ is only available when using a linear kernel")
        identity = sparse.eye_array(self.n_features_in_, format="csr")
        return self._reduce(identity, lambda values: values, intercept=False).T

    def decision_function(self, X: Any) -> FloatArray:
        """Return one value for two classes. For more, return each class's votes or each pair's."""
        X = check_new_rows(self, X)
        if len(self.classes_) == 2:
            return self._reduce(X, lambda values: values[:, 0])
        if self.decision_function_shape == "ovo":
            return self._reduce(X, lambda values: values)
        return self._reduce(X, self._tally)

    def predict(self, X: Any) -> AnyArray:
        """Return the class that wins the most pairs."""
        X, break_ties = check_new_rows(self, X), self._check_voting()
        if len(self.classes_) == 2:
            return self.classes_[self._reduce(X, lambda values: (values[:, 0] > 0) * 1)]
        return self.classes_[pairs.winners(self._reduce(X, self._tally), break_ties)]

    def _check_voting(self) -> bool:
        """Return ``break_ties``."""
        shape = checks.check_choice(
            "decision_function_shape", self.decision_function_shape, ["ovr", "ovo"]
        )
        if checks.check_flag("break_ties", self.break_ties) and shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        return self.break_ties

    def _tally(self, values: FloatArray) -> FloatArray:
        return pairs.tally(values.T, len(self.classes_))

    def _probabilities(self, X: Any, sigmoids: FloatArray) -> FloatArray:
        def finish(values: FloatArray) -> FloatArray:
            found = calibration.chances(values, sigmoids)
            return found if len(sigmoids) == 1 else calibration.couple(found, len(self.classes_))

        return self._reduce(X, finish)

    def _reduce(
        self, X: Any, finish: Callable[[FloatArray], AnyArray], intercept: bool = True
    ) -> AnyArray:
        """Return ``finish`` of all pairs' decision values, which are held a few rows at a time."""
        every, results = np.arange(X.shape[0]), []
        if (weights := getattr(self, "primal_coef_", None)) is not None:
            return finish(X @ weights.T + self.intercept_ * intercept)
        if not len(self.support_):  # The time limit left no support vector.
            return finish(np.tile(self.intercept_ * intercept, (len(every), 1)))
        step = max(_VALUES_AT_ONCE // len(self.intercept_), 1)
        with threads.using(self.n_jobs):
            gram = self.kernel_.between(X, self.support_, self.support_vectors_)
            for top in range(0, len(every), step):
                rows = every[top : top + step]
                values = pairs.decision_values(gram, rows, self.dual_coef_, self.n_support_)
                results.append(finish(values + self.intercept_ * intercept))
        return np.concatenate(results)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = getattr(self, "kernel", None) == "precomputed"
        return tags
