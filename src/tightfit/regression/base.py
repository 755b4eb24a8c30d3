"""What the penalised least-squares estimators share."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.regression.path import Path
from tightfit.regression.prediction import product
from tightfit.regression.sample import Sample
from tightfit.regression.setting import Setting, check_setting


class PenalisedRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A linear model that is one step of a path."""

    fit_intercept: bool
    standardize: bool
    penalty_factor: Any
    bounds: Any
    positive: bool

    def _setting(self, sample: Sample) -> Setting:
        shaping = self.penalty_factor, self.bounds, self.positive
        return check_setting(sample.rows, self.fit_intercept, self.standardize, *shaping)

    def _store(self, X: Any, sample: Sample, path: Path, step: int) -> None:
        """Take one step as the fitted model. Nothing is stored before the fit has succeeded."""
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X if hasattr(X, "columns") else sample.X, skip_check_array=True)
        self.n_features_in_ = path.n_columns
        coef, intercept = path.coef_at(step), path.intercepts[step]
        # As in scikit-learn, a y of one column gives flat coefficients.
        self.coef_ = np.ascontiguousarray(coef[0] if coef.shape[:-1] == (1,) else coef)
        self.intercept_ = intercept.copy() if intercept.ndim else float(intercept)
        self.certificate_ = path.certificates[step]
        self.n_iter_ = self.certificate_.iterations
        self.dual_gap_ = self.certificate_.gap

    def predict(self, X: Any) -> FloatArray:
        """Return ``X @ coef_.T + intercept_``."""
        check_is_fitted(self)
        names, matrix = checks.column_names(X), checks.check_matrix(X)
        validate_data(
            self, X if hasattr(X, "columns") else matrix, reset=False, skip_check_array=True
        )
        return product(matrix, self.coef_, names) + self.intercept_

    @property
    def sparse_coef_(self) -> Any:
        """The coefficients as a sparse matrix with one row for each target."""
        return sparse.csr_array(np.atleast_2d(self.coef_))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
