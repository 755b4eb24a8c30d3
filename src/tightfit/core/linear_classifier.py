"""What follows from a classifier's decision values, in memory or on partitions."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from tightfit.core import checks
from tightfit.core.arrays import AnyArray
from tightfit.core.cluster import lazy


class LinearClassifier(ClassifierMixin):
    """Needs a ``decision_function`` with one value for two classes, or one for each of more."""

    @lazy.lazily
    def predict(self, X: Any) -> AnyArray:
        """Return the class with the highest decision value."""
        values = self.decision_function(X)
        return self.classes_[(values > 0).astype(np.intp) if values.ndim == 1 else values.argmax(1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the weighted share of rows whose class is predicted."""
        if checks.is_partitioned(X):
            return lazy.accuracy(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)
