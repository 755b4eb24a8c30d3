"""What the estimators of this package share."""

from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from tightfit.core.arrays import FloatArray
from tightfit.core.columns import check_same_columns, remember_columns
from tightfit.core.prediction import product
from tightfit.regression import plots
from tightfit.regression.noise.data import check_target
from tightfit.regression.noise.problem import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class NoiseRegressor(RegressorMixin, BaseEstimator):
    """A linear model of one target."""

    def _store(self, X: Any, solution: Solution) -> None:
        """Take a solution as the fitted model. Nothing is stored before the fit has succeeded."""
        remember_columns(self, X, solution.coef[None])
        self.coef_, self.intercept_ = solution.coef, solution.intercept
        self.certificate_ = solution.certificate
        self.n_iter_ = solution.certificate.iterations

    def predict(self, X: Any) -> FloatArray:
        """Return ``X @ coef_ + intercept_``."""
        matrix, names = check_same_columns(self, X)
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
