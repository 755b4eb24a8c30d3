"""What the support vector classifiers share."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate, total
from tightfit.core.columns import remember_columns
from tightfit.core.stopping import StoppingRule
from tightfit.svm import calibration, plots
from tightfit.svm.labelled import Labelled, check_new_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _has_probabilities(model: "MarginClassifier") -> bool:
    if not model._wants_probabilities():
        raise AttributeError("Probabilities need probability=True.")
    return True


class MarginClassifier(ClassifierMixin, BaseEstimator):
    """A classifier made of two-class machines."""

    tol: float
    max_iter: int | None
    time_limit: float | None
    probability: Any
    random_state: Any

    def _stopping_rule(self) -> StoppingRule:
        unlimited = isinstance(self.max_iter, Integral) and self.max_iter == -1
        return StoppingRule(self.tol, None if unlimited else self.max_iter, self.time_limit)

    def _wants_probabilities(self) -> bool:
        # Copying the parameters of scikit-learn's SVC brings its default along.
        unset = isinstance(self.probability, str) and self.probability == "deprecated"
        return not unset and bool(self.probability)

    def _calibration_folds(self, data: Labelled) -> IndexArray | None:
        if self._wants_probabilities() and checks.check_flag("probability", self.probability):
            return calibration.deal(data.codes, self.random_state)
        return None

    def _remember(
        self,
        X: Any,
        data: Labelled,
        certificates: Sequence[Certificate],
        dual: FloatArray,
        sigmoids: FloatArray | None,
    ) -> None:
        """Store what every fit has. Nothing is stored before the fit has succeeded."""
        remember_columns(self, X, data.X)
        self.classes_, self.class_weight_ = data.classes, data.class_weights
        self.sigmoids_ = sigmoids
        alpha = np.abs(dual[0] if len(dual) == 1 else dual)
        self.certificate_ = replace(total(certificates), dual=alpha)
        self.n_iter_ = self.certificate_.iterations

    def _probabilities(self, X: Any, sigmoids: FloatArray) -> FloatArray:
        raise NotImplementedError

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probability of each class. Near the boundary it may disagree with predict."""
        X = check_new_rows(self, X)
        if self.sigmoids_ is None:
            raise NotFittedError("This model was fitted without probability=True. Fit it again.")
        found = self._probabilities(X, self.sigmoids_)
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the logarithm of ``predict_proba``."""
        return np.log(self.predict_proba(X))

    def plot(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the boundary among rows of two columns, or else the classes' decision values."""
        return plots.plot_machine(self, X, y, ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
