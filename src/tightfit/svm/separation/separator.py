"""``Separator``."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from tightfit.core import checks, threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.columns import remember_columns
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.piecewise.design import Design
from tightfit.core.stopping import StoppingRule
from tightfit.svm.labelled import Labelled, check_cost, check_labelled, check_new_rows
from tightfit.svm.separation import basis, plots
from tightfit.svm.separation.bowl import Bowl, ellipsoid_of
from tightfit.svm.separation.problem import Problem
from tightfit.svm.separation.solver import solve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TILE = 1_000_000  # Lifted values that a prediction holds at a time.


class Separator(ClassifierMixin, BaseEstimator):
    """A surface between two classes, or the proof that there is none.

    With ``f(x) = a . lift(x) + b``, labels y of 1 for ``classes_[1]`` and -1 for the other class,
    and a slack of ``max(0, 1 - y_i f(x_i))`` for each row, it minimises::

        "margin"      ||a||_2, with no slack at all
        "slack"       sum_i s_i slack_i
        "tradeoff"    ||a||_2 + C sum_i s_i slack_i

    where s is ``sample_weight``. The norm is not squared, so this C is not that of ``SVC``.

    Parameters
    ----------
    goal : {"margin", "slack", "tradeoff"}, default "margin"
        On classes that can be separated, "slack" returns the widest margin too.
    basis : {"linear", "quadratic", "ellipsoid", "polynomial"}, function or list, default "linear"
        The monomials up to degree 1, 2, 2 or ``degree``. For an ellipsoid,
        ``f(x) = x'Px + q'x + b`` with ``P <= -I``, so ``classes_[1]`` is inside. A function takes
        X and returns one or more lifted columns; those of a list of functions are joined.
    degree : int, default 3
        Of the basis "polynomial".
    C : float, default 1.0
        Of the goal "tradeoff".
    standardize : bool, default False
        Measure the norm on columns of unit variance. Monomials are made of standardised columns.
    tol : float, optional
        The relative gap that counts as optimal: 1e-6 for "margin", and otherwise 1e-4.
    max_iter : int, optional
        The most rounds, each of which solves on some of the rows and checks them all.
    time_limit : float, optional
        Seconds after which the fit ends with the certificate that it has.
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    coef_ : ndarray of shape (1, lifted columns)
    intercept_ : ndarray of shape (1,)
    margin_ : float
        The full width ``2 / ||a||`` of the slab ``|f| <= 1``, in the lifted columns.
    closest_points_ : ndarray of shape (2, lifted columns), or None
        The nearest points of the convex hulls of ``classes_[0]`` and ``classes_[1]``, which are
        ``margin_`` apart. Only for the goal "margin", and not for an ellipsoid.
    slack_ : ndarray
        The slack of each row, or 0 where its weight is. Above 1, the row is on the wrong side.
    ellipsoid_ : Ellipsoid or None
        Where ``f >= 0``, for the basis "ellipsoid", unless that is nowhere.
    origin_, unit_ : ndarray
        Monomials are made of ``(X - origin_) / unit_``. They are 0 and 1 unless ``standardize`` is
        set, or a column lies so far from 0 that float64 would lose its powers.
    certificate_ : Certificate
        Its ``dual`` has a multiplier for each row.
    classes_ : ndarray
    n_iter_ : int

    Raises
    ------
    InfeasibleError
        If the goal is "margin" and there is none. ``proof["point"]`` lies in both hulls, and
        ``proof["weights"]`` averages the rows of either class to it.

    Examples
    --------
    >>> model = Separator().fit([[0, 0], [0, 2], [3, 1]], ["left", "left", "right"])
    >>> print(round(model.margin_, 6), model.closest_points_.round(6).tolist())
    3.0 [[0.0, 1.0], [3.0, 1.0]]
    """

    def __init__(
        self,
        goal: str = "margin",
        basis: Any = "linear",
        *,
        degree: int = 3,
        C: float = 1.0,
        standardize: bool = False,
        tol: float | None = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.goal = goal
        self.basis = basis
        self.degree = degree
        self.C = C
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the surface. A whole ``sample_weight`` equals repeating the row."""
        stop = StoppingRule(tolerance(self), self.max_iter, self.time_limit)
        degree = basis.degree_of(self.basis, self.degree)
        with threads.using(self.n_jobs):
            data = check_two_classes(X, y, sample_weight)
            basis.refuse_too_many(self.basis, degree, *data.X.shape)
            frame = basis.frame_of(data.X, data.weights, degree, bool(self.standardize))
            problem = problem_of(self, data, *frame)
            try:
                solution = solve(problem, stop, self.verbose)
            except InfeasibleError as error:
                raise overlap(problem, data, error.proof, *frame) from None
            slack = problem.design.on_all_rows(problem.slack(solution.theta))
        remember_columns(self, X, data.X)
        self.classes_ = data.classes
        self.origin_, self.unit_ = frame
        self.coef_, self.intercept_ = solution.coef[None], np.array([solution.intercept])
        norm, dual = problem.norm(solution.theta), np.asarray(solution.certificate.dual)
        self.margin_, self.slack_ = 2 / norm if norm else math.inf, slack
        self.closest_points_ = self.ellipsoid_ = None
        if problem.bowl is not None:
            names = checks.column_names(X)
            self.ellipsoid_ = ellipsoid_of(solution.coef, solution.intercept, *frame, names)
        elif self.goal == "margin" and dual.any():
            self.closest_points_ = _class_means(problem, dual)
        self.certificate_ = replace(solution.certificate, dual=problem.design.on_all_rows(dual))
        self.n_iter_ = self.certificate_.iterations
        stop.warn_if_stopped([self.certificate_])
        return self

    def lift(self, X: Any) -> Any:
        """Return the columns that ``coef_`` is for. Monomials come in scikit-learn's order."""
        return self._lift(check_new_rows(self, X))

    def decision_function(self, X: Any) -> FloatArray:
        """Return ``lift(X) @ coef_[0] + intercept_[0]``, which is positive for ``classes_[1]``."""
        X = check_new_rows(self, X)
        step = _TILE // self.coef_.size + 100 if isinstance(self.basis, str) else X.shape[0]
        tiles = (self._lift(X[top : top + step]) for top in range(0, X.shape[0], step))
        return np.concatenate([tile @ self.coef_[0] for tile in tiles]) + self.intercept_[0]

    def predict(self, X: Any) -> AnyArray:
        """Return the class on whose side each row lies."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(np.intp)]

    def plot(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the slab among rows of two columns, or for more columns the decision values."""
        return plots.plot_separator(self, X, y, ax)

    def _lift(self, X: Any) -> Any:
        degree = basis.degree_of(self.basis, self.degree)
        return basis.lift(X, self.basis, degree, self.origin_, self.unit_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.classifier_tags.multi_class = True, False
        return tags


def tolerance(model: Separator) -> float:
    """Return the relative gap that a model counts as optimal."""
    return (1e-6 if model.goal == "margin" else 1e-4) if model.tol is None else model.tol


def check_two_classes(X: Any, y: Any, sample_weight: Any) -> Labelled:
    """Check the data of a separator."""
    data = check_labelled(X, y, sample_weight, None)
    if len(data.classes) > 2:
        raise InputError(
            f"Only binary classification is supported. Separator takes two classes, and y has "
            f"{len(data.classes)}. Pick two, or wrap it in scikit-learn's OneVsOneClassifier."
        )
    return data


def problem_of(model: Separator, data: Labelled, origin: FloatArray, unit: FloatArray) -> Problem:
    """Return the problem that a model states for some data."""
    goal = checks.check_choice("goal", model.goal, ("margin", "slack", "tradeoff"))
    degree = basis.degree_of(model.basis, model.degree)
    standardize = checks.check_flag("standardize", model.standardize) and degree == 1
    kept = None if data.weights.all() else data.weights.nonzero()[0]
    weights, codes = (each if kept is None else each[kept] for each in (data.weights, data.codes))
    lifted = basis.lift(data.X, model.basis, degree, origin, unit)
    design = Design.of(lifted, kept, weights / weights.sum(), intercept=True)
    costs: AnyArray = weights * (check_cost("C", model.C) if goal == "tradeoff" else 1.0)
    units = np.ones(len(design.scale)) if standardize else 1 / design.scale
    bowl = Bowl(len(origin), design.scale) if model.basis == "ellipsoid" else None
    return Problem(goal, design, np.where(codes == 1, 1.0, -1.0), costs, units, bowl)


def _class_means(problem: Problem, weights: FloatArray) -> FloatArray:
    """Return each class's weighted mean of the lifted rows."""
    means = []
    for sign in -1, 1:
        own = problem.design.on_all_rows(weights * (problem.signs == sign))
        means.append(own[own > 0] / own.sum() @ problem.design.X[own.nonzero()[0]])
    return np.array(means)


def overlap(
    problem: Problem, data: Labelled, weights: FloatArray, origin: FloatArray, unit: FloatArray
) -> InfeasibleError:
    """Say that the classes cannot be separated, and why."""
    point, every = _class_means(problem, weights).mean(axis=0), problem.design.on_all_rows(weights)
    rows, (outer, inner) = np.flatnonzero(every > 1e-9), data.classes.tolist()
    if problem.bowl is not None:
        point = origin + unit * point[: len(origin)]
    where = f"The point ({_first(point, '.6g')}) lies in the convex hulls of both"
    if problem.bowl is None:
        claim = f"The classes {outer!r} and {inner!r} cannot be separated with this basis. {where}"
    else:
        claim = (
            f"No ellipsoid has the class {inner!r} inside and {outer!r} outside. {where}, and "
            "around it the inner class spreads at least as far in every direction"
        )
    return InfeasibleError(
        f"{claim}: see rows {_first(rows, 'd')} (counted from 0). Allow some slack with the goal "
        "'slack' or 'tradeoff', or use a richer basis.",
        {"point": point, "weights": every, "rows": rows},
    )


def _first(values: AnyArray, style: str) -> str:
    return ", ".join(format(each, style) for each in values[:8]) + ", ..." * (len(values) > 8)
