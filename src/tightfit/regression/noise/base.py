"""What the estimators of this package share."""

from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.regression import plots
from tightfit.regression.noise.data import check_target
from tightfit.regression.noise.problem import Solution
from tightfit.regression.prediction import product

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NoiseRegressor(RegressorMixin, BaseEstimator):
    """A linear model of one target."""

    def _store(self, X: Any, solution: Solution) -> None:
        """Take a solution as the fitted model. Nothing is stored before the fit has succeeded."""
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self.n_features_in_ = len(solution.coef)
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        self.certificate_ = solution.certificate
        self.n_iter_ = solution.certificate.iterations

    def predict(self, X: Any) -> FloatArray:
        """Return ``X @ coef_ + intercept_``."""
        check_is_fitted(self)
        names, matrix = checks.column_names(X), checks.check_matrix(X)
        validate_data(
            self, X if hasattr(X, "columns") else matrix, reset=False, skip_check_array=True
        )
        return product(matrix, self.coef_, names) + self.intercept_

    def plot(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the residuals on some rows against the predictions, with lines at any scale."""
        fitted = self.predict(X)
        residuals = check_target(y, len(fitted)) - fitted
        return plots.plot_residuals(fitted, residuals, getattr(self, "scale_", None), ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
