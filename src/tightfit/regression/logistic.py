"""``LogisticRegression`` and its CV twin, in scikit-learn's terms."""

import functools
import math
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import special

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.cluster import lazy
from tightfit.core.errors import InputError
from tightfit.core.linear_classifier import LinearClassifier
from tightfit.regression import grid
from tightfit.regression.base import LinearModel
from tightfit.regression.cross_validated import CrossValidated, check_ratios
from tightfit.regression.form import Form
from tightfit.regression.inference.methods import WithInference
from tightfit.regression.losses import labels
from tightfit.regression.path import Path
from tightfit.regression.sample import Sample, check_weightless_rows, of_responses
from tightfit.regression.scoring import by_scorer
from tightfit.regression.search import Scorer, Search, warn_at_edge
from tightfit.regression.setting import Setting

_RATIOS = {"l1": 1.0, "l2": 0.0}


@dataclass(repr=False, eq=False, kw_only=True)
class _Logistic(LinearClassifier, LinearModel):
    """Two classes have one predictor. More have one each, and the softmax."""

    class_weight: Any = None
    dual: bool = False
    intercept_scaling: float = 1
    solver: str = "lbfgs"
    random_state: Any = None

    def _state(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Sample, Setting]:
        if checks.is_partitioned(X):
            from tightfit.regression.partitioned import check_partitions

            weigh = functools.partial(checks.check_class_weights, self.class_weight)
            given: Any = None if self.class_weight is None else weigh
            sample = check_partitions(X, y, sample_weight, offset, None, given)
            form = Form("binomial" if sample.flat else "multinomial", summed=True)
            return sample, self._setting(sample, form)
        if y is None:
            raise InputError("This fit requires y to be passed, but the target y is None.")
        names, X, y = checks.column_names(X), checks.check_matrix(X), checks.check_single_target(y)
        weights = plain = checks.check_weights(sample_weight, X.shape[0])
        codes, classes = labels.encode(y, weights)
        if self.class_weight is not None:
            totals = np.bincount(codes, plain).astype(float)
            weights = plain * checks.check_class_weights(self.class_weight, classes, totals)[codes]
            codes, classes = labels.weighted(codes, classes, weights)
        form = Form("binomial" if len(classes) == 2 else "multinomial", summed=True)
        if sample_weight is not None or self.class_weight is not None:
            check_weightless_rows(X, weights, names)
        targets = labels.marks(codes, 1 if len(classes) == 2 else len(classes))
        sample = of_responses(X, y, weights, offset, names, targets, classes, plain)
        return sample, self._setting(sample, form)

    def _store(self, X: Any, sample: Sample, path: Path, step: int) -> None:
        super()._store(X, sample, path, step)
        self.coef_, self.intercept_ = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        self.classes_, self.n_iter_ = np.asarray(sample.classes), np.array([self.n_iter_])

    @lazy.lazily
    def decision_function(self, X: Any) -> FloatArray:
        """Return the log odds of ``classes_[1]``, or each class's predictor if there are more."""
        scores = self._linear(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @lazy.lazily
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each class's probability."""
        if (scores := self.decision_function(X)).ndim == 1:
            return special.expit(np.column_stack([-scores, scores]))
        return special.softmax(scores, axis=1)

    @lazy.lazily
    def predict_log_proba(self, X: Any) -> FloatArray:
        """Return the probabilities' logarithms, which stay finite."""
        if (scores := self.decision_function(X)).ndim == 1:
            return special.log_expit(np.column_stack([-scores, scores]))
        return special.log_softmax(scores, axis=1)


def _alpha(C: Any) -> float:
    if not (isinstance(C, Real) and float(C) > 0):
        raise InputError(f"C must be a number above 0, or inf for no penalty, not {C!r}.")
    return 1 / float(C)


def _ratios(penalty: Any, given: Any) -> Any:
    """Return the l1 ratio or ratios. The older ``penalty``, if given, overrides them."""
    if penalty is not None:
        checks.check_choice("penalty", penalty, ["deprecated", "l1", "l2", "elasticnet"])
    if given is None and penalty == "elasticnet":
        raise InputError("penalty='elasticnet' needs an l1 ratio.")
    return _RATIOS.get(penalty, 0.0 if given is None else given)


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticRegression(_Logistic, WithInference):
    """Logistic regression for two or more classes.

    Minimises, over coefficients w and unpenalised intercepts::

        C sum_i s_i logloss_i + sum_j f_j (l1_ratio |d_j w_j| + (1 - l1_ratio) (d_j w_j)^2 / 2)

    where s is ``sample_weight`` times the class's weight, and f and d are as for
    :class:`ElasticNet`. With ``C=inf`` it minimises the summed log loss alone, and has the
    statistics and methods of an unpenalised :class:`GLM`.

    Parameters
    ----------
    C : float above 0
    alpha : float, optional
        ``1 / C``, as scikit-learn names it from version 1.10. Give only one of the two.
    l1_ratio : float from 0 to 1
    penalty : {"l1", "l2", "elasticnet", None}, optional
        scikit-learn's older way to set ``l1_ratio``, or with None, ``C=inf``.
    class_weight : dict or "balanced", optional
    fit_intercept, standardize, penalty_factor, bounds, positive, warm_start, tol, max_iter,
    time_limit, n_jobs, verbose
        As for :class:`ElasticNet`.
    solver, dual, intercept_scaling, random_state
        Accepted as in scikit-learn, without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (1, columns) for two classes, else (classes, columns)
    intercept_ : ndarray of shape (1,) or (classes,)
    classes_ : ndarray
    certificate_ : Certificate

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> model = LogisticRegression().fit(*load_breast_cancer(return_X_y=True))
    >>> print(round(model.certificate_.objective, 6), model.certificate_.status)
    53.794611 optimal
    """

    penalty: str | None = field(default="deprecated", kw_only=False)
    C: float = 1.0
    alpha: float | None = None
    l1_ratio: float | None = 0.0

    def _strength(self) -> tuple[float, float]:
        ratio = Form().check_ratio(_ratios(self.penalty, self.l1_ratio))
        if self.alpha is None or self.penalty is None:
            return _alpha(math.inf if self.penalty is None else self.C), ratio
        if self.C != 1:
            raise InputError("alpha is 1 / C, so give only one of them.")
        return checks.check_number("alpha", self.alpha, 0), ratio


@dataclass(repr=False, eq=False, kw_only=True)
class LogisticRegressionCV(_Logistic, CrossValidated):
    """:class:`LogisticRegression` with the C and ``l1_ratio`` of best held-out score.

    Parameters
    ----------
    Cs : int or array
        A number of values from the data, on a grid that grows while the best may lie beyond it; or
        the values themselves, which are sorted from the smallest.
    alphas : int or array, optional
        ``1 / Cs``, as scikit-learn names them from version 1.10. Give only one of the two.
    l1_ratios : list of floats, optional
    scoring : str or callable, optional
        As in scikit-learn, where the default is accuracy. A tie goes to the smaller C.
    cv : int, splitter or iterable of (train, test), optional
        The default is five stratified folds.
    rule : {"min", "1se"}
        Keep the best C, or the smallest within one standard error of it.
    use_legacy_attributes : bool
        As in scikit-learn: give ``C_`` and ``l1_ratio_`` once per class, and ``scores_`` by class.
    refit : True
        The model is always fitted to all rows, since an average of folds has no certificate.
    penalty, class_weight
        These and the rest are as for :class:`LogisticRegression`.

    Attributes
    ----------
    C_, l1_ratio_, Cs_, l1_ratios_, scores_
        As in scikit-learn. With several ratios, each has its own row of a data-made ``Cs_``.
    alpha_, alphas_, alpha_1se_, path_, cv_results_
        As for :class:`ElasticNetCV`, where alpha is ``1 / C``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> print(LogisticRegressionCV().fit(*load_iris(return_X_y=True)).certificate_.status)
    optimal
    """

    Cs: Any = 10
    l1_ratios: Any = None
    penalty: str = "deprecated"
    scoring: Any = None
    refit: bool = True
    use_legacy_attributes: bool = True
    l1_ratio: Any = field(default=0.0, init=False)
    alphas: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:  # type: ignore[override]
        """Cross-validate, and keep the chosen fit to all rows. ``groups`` goes to the splitter."""
        if not checks.check_flag("refit", self.refit):
            raise InputError(
                "refit=False averages the folds' fits, which solves no stated problem."
            )
        return self._fit(X, y, sample_weight, None, groups, None)

    def _candidates(self, form: Form, sample: Sample) -> tuple[list[float], Any, float]:
        ratios = check_ratios(form, _ratios(self.penalty, self.l1_ratios))
        alphas: Any = self.Cs
        if self.alphas is not None:
            if not (isinstance(alphas, Integral) and alphas == 10):
                raise InputError("alphas are 1 / Cs, so give only one of them.")
            alphas = self.alphas
        elif not isinstance(alphas, Integral):
            alphas = [_alpha(C) for C in np.ravel(self.Cs).tolist()]
        return ratios, grid.check_alphas(alphas), grid.check_depth(self.eps, sample.rows, ratios)

    def _scorer(self, X: Any, sample: Sample) -> Scorer:
        return by_scorer(self.scoring or "accuracy", sample, LogisticRegression)

    def _strength(self) -> tuple[float, float]:
        return self.alpha_, self.path_.l1_ratio

    def _report(self, search: Search) -> None:
        several = len(search.ratios) > 1
        with np.errstate(divide="ignore"):
            Cs, chosen, best = (
                1 / np.asarray(a) for a in (search.alphas, self.alpha_, self.alpha_min_)
            )
        self.Cs_, self.l1_ratios_ = (
            Cs if several and not search.given else Cs[0],
            np.array(search.ratios),
        )
        self.alphas_ = search.alphas if self.Cs_.ndim > 1 else search.alphas[0]
        self.cv_results_ = search.results("mean_score", -1)
        self.C_: Any = float(chosen)
        self.scores_: Any = -search.errors.transpose(2, 0, 1)
        if self.use_legacy_attributes:
            owners = self.classes_[-len(self.coef_) :].tolist()
            scores = self.scores_.transpose(0, 2, 1)
            self.scores_ = dict.fromkeys(
                owners, scores[..., 0] if self.l1_ratios is None else scores
            )
            self.C_, self.l1_ratio_ = np.full((2, len(owners)), [[chosen], [self.l1_ratio_]])
        opposite = {"smallest": "largest", "largest": "smallest"}
        warn_at_edge("C", float(best), opposite.get(search.edge() or ""), stacklevel=4)
