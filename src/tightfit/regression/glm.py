"""``GLM`` and ``GLMCV``: any family, with any penalty or none."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.cluster import lazy
from tightfit.core.errors import InputError
from tightfit.core.progress import Advance
from tightfit.core.stopping import StoppingRule
from tightfit.regression.base import LinearModel
from tightfit.regression.cross_validated import CrossValidated
from tightfit.regression.folds import Refill
from tightfit.regression.form import Form, check_form
from tightfit.regression.inference.methods import WithInference
from tightfit.regression.losses.families import family_names, family_of
from tightfit.regression.losses.family import differentiate
from tightfit.regression.losses.likelihood import Likelihood
from tightfit.regression.path import Path
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.penalties import CURVED
from tightfit.regression.prediction import mean_response
from tightfit.regression.sample import Sample
from tightfit.regression.setting import Setting
from tightfit.regression.solver.choice import is_unbounded
from tightfit.regression.solver.newton.firth import solve_firth


class _Generalised(RegressorMixin, LinearModel):
    """A model whose prediction is the mean of its family."""

    family: str
    penalty: str
    gamma: float | None

    def _form(self) -> Form:
        checks.check_choice(
            "penalty", self.penalty, ["l1", "l2", *sorted(CURVED.keys() - {"bridge"})]
        )
        return check_form(self.family, self.penalty, self.gamma)

    def _state(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Sample, Setting]:
        if y is not None and not checks.is_partitioned(X):
            y = checks.check_single_target(y)
        if getattr(y, "ndim", 1) > 1:
            raise InputError(f"y must have one entry for each row of X, not shape {y.shape}.")
        return super()._state(X, y, sample_weight, offset)

    def _store(self, X: Any, sample: Sample, path: Path, step: int) -> None:
        super()._store(X, sample, path, step)
        self.family_, self.has_offset_ = path.setting.form.family, sample.has_offset
        self.__dict__.pop("classes_", None)
        if sample.classes is not None:
            self.classes_ = sample.classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.family in family_names()[1:]:
            tags.target_tags.positive_only = not family_of(self.family).has_classes
        return tags

    @lazy.lazily
    def linear_predictor(self, X: Any, offset: Any = None) -> FloatArray:
        """Return ``X @ coef_.T + intercept_ + offset``."""
        return self._linear(X, offset)

    @lazy.lazily
    def predict(self, X: Any, offset: Any = None) -> FloatArray:
        """Return the mean: for two classes the second's probability, and for more, each one's."""
        predictors = self._linear(X, offset)
        return mean_response(Form(self.family_), predictors)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the share of the deviance about the mean that is explained: R^2, if Gaussian."""
        if checks.is_partitioned(X):
            from tightfit.regression.partitioned import explained_deviance

            return explained_deviance(self, X, y, sample_weight, offset)
        predictors = self._linear(X, offset)
        if (family := Form(self.family_).responses) is None:
            from sklearn.metrics import r2_score

            return float(r2_score(y, predictors, sample_weight=sample_weight))
        weights = checks.check_weights(sample_weight, len(predictors))
        y = checks.check_single_target(y)
        if hasattr(self, "classes_"):
            marks = checks.check_labels(y, len(weights)) == self.classes_[:, None]
            if not marks.any(axis=0).all():
                unseen = np.asarray(y)[~marks.any(axis=0)].tolist()[0]
                raise InputError(f"y has the unseen class {unseen!r}.")
            responses = 1.0 * marks[-predictors[0].size :]
        else:
            responses = np.array(family.read(y, weights)[0].T, order="C")
        with np.errstate(divide="ignore"):
            mean = np.clip(responses @ weights / weights.sum(), 1e-300, None)
            null = np.clip(family.link(mean), -700, 700)[:, None]
        both = np.array(np.broadcast_arrays(predictors.reshape(len(y), -1).T, null), order="C")
        rows = family(responses, np.array(weights), family.precompute(responses))
        fitted, about_mean = differentiate(rows, both, *np.empty((2, *both.shape)))[0]
        return float(1 - fitted / about_mean) if about_mean > 1e-200 else 0.0


@dataclass(repr=False, eq=False, kw_only=True)
class GLM(_Generalised, WithInference):
    """A generalised linear model, by maximum likelihood or with a penalty.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i loss(y_i, o_i + x_i . w + b) / sum_i s_i
            + alpha sum_j f_j (l1_ratio |d_j w_j| + (1 - l1_ratio) (d_j w_j)^2 / 2)

    where the loss is half the deviance, o is ``offset``, and s, f and d are as for
    :class:`ElasticNet`. If the columns separate the responses, so that no best fit exists, it
    raises :class:`SeparationError`.

    Parameters
    ----------
    family : {"gaussian", "binomial", "multinomial", "poisson", "gamma"}
        Binomial y holds two classes, or shares with their trials as weights; its link is the logit.
        Multinomial y holds classes, and each gets its own w and b. The last two have the log link.
    alpha : float, at least 0
    l1_ratio : float from 0 to 1
    penalty : {"l1", "l2", "mcp", "scad"}
        ``"l2"`` is ``l1_ratio=0``. The last two replace the l1 term as in :class:`MCPRegression`
        and :class:`SCADRegression`, and give the status ``"local"``.
    gamma : float, optional
        The shape of MCP (3 by default) or SCAD (3.7).
    firth : bool
        Take ``log det(information) / (2 sum_i s_i)`` off an unpenalised binomial or Poisson
        objective. That removes the leading bias, and keeps the estimate finite under separation.
        The status is ``"local"``.
    robust : bool
        As for :class:`LinearRegression`.
    standardize, fit_intercept, penalty_factor, bounds, positive, warm_start, tol, max_iter,
    time_limit, n_jobs, verbose
        As for :class:`ElasticNet`.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,), or (classes, columns) if multinomial
    intercept_ : float, or ndarray of shape (classes,)
    classes_ : ndarray
        The labels, if y held classes.
    has_offset_ : bool
        Whether it was fitted with an offset. If so, predicting or scoring without one warns.
    certificate_ : Certificate
    deviance_, null_deviance_, log_likelihood_, aic_, bic_, rank_
        As for :class:`LinearRegression` if ``alpha`` is 0, and otherwise None.
    scale_ : float
        The Gaussian's residual standard deviation, the gamma's Pearson dispersion, and otherwise 1.

    Examples
    --------
    >>> model = GLM("poisson").fit([[0], [0], [0], [1], [1], [1]], [0, 1, 2, 0, 4, 8])
    >>> print(model.predict([[0], [1]]).round(6), model.certificate_.status)
    [1. 4.] optimal
    """

    family: str = field(default="gaussian", kw_only=False)
    alpha: float = field(default=0.0, kw_only=False)
    l1_ratio: float = field(default=1.0, kw_only=False)
    penalty: str = field(default="l1", kw_only=False)
    gamma: float | None = None
    firth: bool = False
    standardize: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit to X and y. ``offset`` is a known term, such as the log of an exposure."""
        return self._fit(X, y, sample_weight, offset)

    def _strength(self) -> tuple[float, float]:
        return checks.check_number("alpha", self.alpha, 0), self._form().check_ratio(self.l1_ratio)

    def _solve(
        self, solver: PathSolver, alpha: float, stop: StoppingRule, sample: Sample, advance: Advance
    ) -> Path:
        if not checks.check_flag("firth", self.firth):
            return super()._solve(solver, alpha, stop, sample, advance)
        problem = solver.problems[0]
        loss, free = problem.loss, np.flatnonzero(problem.entry.lower < problem.entry.upper)
        offered = isinstance(loss, Likelihood) and loss.family.skewness(np.ones(1)) is not None
        if alpha or not (offered and is_unbounded(problem)):
            raise InputError("firth needs the binomial or Poisson family, alpha=0 and no bounds.")
        assert isinstance(loss, Likelihood)
        return solver.path(np.zeros(1), [solve_firth(loss, free, stop)], sample)


@dataclass(repr=False, eq=False, kw_only=True)
class GLMCV(_Generalised, CrossValidated):
    """:class:`GLM` with the alpha and ``l1_ratio`` of least held-out deviance.

    It takes ``family``, ``penalty`` and ``gamma``, and the parameters and attributes of
    :class:`ElasticNetCV`, with ``deviance_path_`` and ``mean_deviance`` for the squared errors. By
    default it standardises, keeps the classes' shares even across five folds, and begins with a
    grid down to 1e-4 of the largest alpha, or 1e-2 on wide data. A class that a fold's training
    rows would lack is not held out of that fold.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> model = GLMCV("multinomial", rule="1se").fit(*load_wine(return_X_y=True))
    >>> print(model.coef_.shape, model.certificate_.status)
    (3, 13) optimal
    """

    family: str = field(default="gaussian", kw_only=False)
    penalty: str = "l1"
    gamma: float | None = None
    standardize: bool = True

    _error = "deviance"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        groups: Any = None,
        refill: Refill | None = None,
    ) -> Self:
        """Cross-validate as :meth:`ElasticNetCV.fit` does, with an offset if given."""
        return self._fit(X, y, sample_weight, offset, groups, refill)
