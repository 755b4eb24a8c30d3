"""What the estimators of the regression engine share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse, special
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.cluster import lazy
from tightfit.core.columns import check_same_columns, remember_columns
from tightfit.core.errors import InputError
from tightfit.core.plots import draw_precision_recall
from tightfit.core.prediction import product
from tightfit.core.stopping import StoppingRule
from tightfit.regression import plots
from tightfit.regression.form import Form
from tightfit.regression.path import Path
from tightfit.regression.prediction import mean_response, warn_of_missing_offset
from tightfit.regression.sample import Sample, check_offset, check_sample
from tightfit.regression.setting import Setting, check_setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes


# As dataclasses, the estimators inherit their parameters in a form that scikit-learn can read.
@dataclass(repr=False, eq=False, kw_only=True)
class LinearModel(BaseEstimator):
    """A linear model that is one step of a path."""

    fit_intercept: bool = True
    standardize: bool = False
    penalty_factor: Any = None
    bounds: Any = None
    positive: bool = False
    tol: float = 1e-6
    max_iter: int | None = None
    time_limit: float | None = None
    n_jobs: int | None = None
    verbose: bool = False

    def _form(self) -> Form:
        """Return the loss and the penalty."""
        return Form()

    def _state(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Sample, Setting]:
        """Check the data and the options that state the problem."""
        form = self._form()
        sample = check_sample(X, y, sample_weight, offset, form)
        return sample, self._setting(sample, form)

    def _setting(self, sample: Sample, form: Form) -> Setting:
        shaping = self.standardize, self.penalty_factor, self.bounds, self.positive
        return check_setting(sample.rows, form, self.fit_intercept, *shaping)

    def _strength(self) -> tuple[float, float]:
        """Return the alpha and the ``l1_ratio`` of the fit."""
        raise NotImplementedError

    def _stated(self) -> "LinearModel":
        """Return an estimator whose parameters state the problem that was solved."""
        return self

    def _stopping_rule(self) -> StoppingRule:
        return StoppingRule(self.tol, self.max_iter, self.time_limit)

    def _store(self, X: Any, sample: Sample, path: Path, step: int) -> None:
        """Take one step as the fitted model. Nothing is stored before the fit has succeeded."""
        remember_columns(self, X, sample.X)
        coef, intercept = path.coef_at(step), path.intercepts[step]
        self.coef_: Any = np.ascontiguousarray(coef)
        self.intercept_: Any = intercept.copy() if intercept.ndim else float(intercept)
        self.certificate_ = path.certificates[step]
        self.n_iter_: Any = self.certificate_.iterations

    def _linear(self, X: Any, offset: Any = None) -> FloatArray:
        """Return ``X @ coef_.T + intercept_ + offset``."""
        matrix, names = check_same_columns(self, X)
        fitted = product(matrix, self.coef_, names)
        fitted += self.intercept_
        if offset is not None:
            table = fitted.reshape(len(fitted), -1)
            table += check_offset(offset, table.shape)
        elif getattr(self, "has_offset_", False):
            warn_of_missing_offset(stacklevel=4)
        return fitted

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        ax: "Axes | None" = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
    ) -> "Axes":
        """Draw the residuals on some rows, or for classes the precision against the recall.

        Without rows, as in ``plot()`` or ``plot(ax)``, draw the largest coefficients, or after
        cross-validation the held-out error against alpha. ``sample_weight`` weighs the classes.
        """
        check_is_fitted(self)
        if ax is None and hasattr(X, "xaxis") and y is None:
            X, ax = None, X
        if X is None and y is None:
            return self._plot_alone(ax)
        if X is None or y is None:
            raise InputError("Give both X and y, or neither.")
        fitted, family = self._linear(X, offset), getattr(self, "family_", "gaussian")
        if hasattr(self, "classes_"):
            scores = special.log_softmax(fitted, axis=1) if fitted[0].size > 1 else fitted
            return draw_precision_recall(scores, y, self.classes_, sample_weight, ax)
        y = checks.check_per_row("y", y, len(fitted), 2)
        if y.size != fitted.size:
            raise InputError(f"y must have the predictions' shape, {fitted.shape}, not {y.shape}.")
        means, y = mean_response(Form(family), fitted), y.reshape(fitted.shape)
        if family == "gaussian":
            return plots.plot_residuals(means, y - means, None, ax)
        return plots.plot_pearson_residuals(family, means, y, ax)

    def _plot_alone(self, ax: "Axes | None") -> "Axes":
        names, classes = (getattr(self, name, None) for name in ("feature_names_in_", "classes_"))
        return plots.plot_coefficients(self.coef_, names, classes, ax)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Regressor(MultiOutputMixin, RegressorMixin, LinearModel):
    """A model under squared loss, of one or several targets."""

    def _store(self, X: Any, sample: Sample, path: Path, step: int) -> None:
        super()._store(X, sample, path, step)
        if self.coef_.shape[:-1] == (1,):  # As in scikit-learn, one column of y gives a vector.
            self.coef_ = self.coef_[0]
        self.dual_gap_ = self.certificate_.gap

    @lazy.lazily
    def predict(self, X: Any) -> FloatArray:
        """Return ``X @ coef_.T + intercept_``."""
        return self._linear(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2, averaged over any targets."""
        if checks.is_partitioned(X):
            return lazy.r_squared(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    @property
    def sparse_coef_(self) -> Any:
        """The coefficients as a sparse matrix with one row for each target."""
        return sparse.csr_array(np.atleast_2d(self.coef_))
