"""The linear support vector classifier."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.arrays import AnyArray, BoolArray, FloatArray
from tightfit.core.certificate import total
from tightfit.core.cluster import convoy, lazy
from tightfit.core.columns import check_same_columns, remember_columns
from tightfit.core.errors import InputError
from tightfit.core.linear_classifier import LinearClassifier
from tightfit.core.prediction import product
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.svm import calibration
from tightfit.svm.base import MarginClassifier
from tightfit.svm.labelled import check_cost, check_labelled
from tightfit.svm.linear import wide
from tightfit.svm.linear.problem import Problem
from tightfit.svm.linear.rest import OneAgainstRest, uncentred
from tightfit.svm.linear.solver import Solution, solve
from tightfit.svm.points import dense


class LinearSVC(LinearClassifier, MarginClassifier):
    """A linear support vector machine, for dense or sparse rows.

    Minimises, over coefficients w and an unpenalised intercept b::

        |w|^2 / 2 + C sum_i s_i max(0, 1 - y_i (x_i . w + b))^p

    where y is 1 for ``classes_[1]`` and otherwise -1, s is the sample weight times the class
    weight, and p is 1 for the hinge and 2 for the squared hinge. With more classes, one machine
    sets each against the rest, and the certificate is for the sum of their objectives.

    Parameters
    ----------
    loss : {"squared_hinge", "hinge"}
    C : float
        The weight of the loss.
    fit_intercept : bool
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row by that of its own class.
    probability : bool
        Also fit five folds, whose held-out decision values calibrate ``predict_proba``.
    random_state : int, optional
        Deals the rows into those folds.
    tol, max_iter, time_limit, n_jobs, verbose
        The relative gap that counts as optimal, limits on the work, threads and a progress bar.
    penalty, multi_class
        Only ``"l2"`` and ``"ovr"``.
    dual, intercept_scaling
        Accepted as scikit-learn's are, without effect.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        A row and a number for each machine.
    support_ : ndarray
        The rows with a dual coefficient.
    support_vectors_ : ndarray or sparse matrix
        Those rows, taken from the training X when asked for. Pickles and model files leave X out.
    n_support_ : ndarray
        How many of them each class has.
    dual_coef_ : ndarray
        ``y_i alpha_i`` of those rows, for each machine.
    certificate_ : Certificate
        Its ``dual`` holds every row's alpha.

    Examples
    --------
    >>> model = LinearSVC(loss="hinge").fit([[100], [101], [103], [104]], [0, 0, 1, 1])
    >>> print(model.coef_.round(6), model.intercept_.round(6), model.certificate_.status)
    [[1.]] [-102.] optimal
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: Any = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        probability: bool = False,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.probability = probability
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the machines, and certify them."""
        stop, setting = self._stopping_rule(), self._setting()
        if checks.is_partitioned(X):
            return self._fit_partitions(X, y, sample_weight, stop)
        with threads.using(self.n_jobs):
            data = check_labelled(X, y, sample_weight, self.class_weight)
            machines, folds = OneAgainstRest(data, *setting), self._calibration_folds(data)
            narrow = wide.narrowed(machines.design)

            def fit_one(positive: int) -> tuple[Solution, tuple[float, float] | None]:
                problem, sigmoid = machines.problem(positive), None
                solution = wide.solve_through(narrow, problem, stop)

                def decide(held: BoolArray) -> FloatArray:
                    terms = problem.rows[~held], problem.signs[~held], problem.costs[~held]
                    fold = Problem(problem.design, *terms, problem.squared)
                    plane = wide.solve_through(narrow, fold, stop).plane
                    return problem.design.times(problem.rows, plane.weights)

                if folds is not None:
                    held_out = folds[problem.rows], problem.signs, data.weights[problem.rows]
                    sigmoid = calibration.calibrate(decide, *held_out)
                advance(1)
                return solution, sigmoid

            with progress("Fitting", len(machines.positives), bool(self.verbose)) as advance:
                solutions, sigmoids = zip(*threads.run(fit_one, machines.positives), strict=True)
        planes, certificates = zip(*solutions, strict=True)
        stop.warn_if_stopped(certificates)
        self.coef_, self.intercept_, dual = machines.to_user_units(planes)
        self.support_ = np.flatnonzero(dual.any(axis=0))
        self.dual_coef_ = dual[:, self.support_]
        self.n_support_ = np.bincount(data.codes[self.support_], minlength=len(data.classes))
        # Copying the support vectors of wide rows would take a large share of the fit's time.
        self._training: tuple[Any, AnyArray] | None = data.X, _glimpse(data.X)
        self._remember(X, data, certificates, dual, None if folds is None else np.array(sigmoids))
        return self

    def _fit_partitions(self, X: Any, y: Any, sample_weight: Any, stop: StoppingRule) -> Self:
        """Fit to a Dask array or frame. What has an entry for each row is not kept."""
        from tightfit.core.matrix.moments import starting_shift
        from tightfit.svm.linear.partitioned import PartitionedProblem
        from tightfit.svm.partitioned_labelled import check_partitions

        if self._wants_probabilities():
            raise InputError("probability=True cannot work on partitions. Use LogisticRegression.")
        data = check_partitions(X, y, sample_weight, self.class_weight)
        positives = range(len(data.classes) == 2, len(data.classes))
        with threads.using(self.n_jobs):
            centre = starting_shift(data.rows, self.fit_intercept)[:-1]
            setting = self._setting()
            problems = [PartitionedProblem(data.rows, centre, k, *setting) for k in positives]
            found = convoy.together(lambda p: solve(p, stop), problems, convoy.fitting(len(centre)))
        planes, certificates = zip(*found, strict=True)
        stop.warn_if_stopped(certificates, stacklevel=4)
        remember_columns(self, X, X)
        self.coef_, self.intercept_ = uncentred(planes, centre)
        self.support_, self.dual_coef_ = np.arange(0), np.zeros((len(planes), 0))
        self.n_support_ = np.zeros(len(data.classes), np.intp)
        self._training = None
        self.classes_, self.class_weight_, self.sigmoids_ = data.classes, data.class_weights, None
        self.certificate_ = total(certificates)
        self.n_iter_ = self.certificate_.iterations
        return self

    def _setting(self) -> tuple[float, bool, bool]:
        """Return C, whether the hinge is squared, and whether there is an intercept."""
        if self.penalty != "l2":
            raise InputError(
                f"LinearSVC solves only penalty='l2', not {self.penalty!r}. For sparse "
                "coefficients, use LogisticRegression with an l1 penalty."
            )
        checks.check_choice("multi_class", self.multi_class, ["ovr"])
        squared = checks.check_choice("loss", self.loss, ["squared_hinge", "hinge"]) != "hinge"
        intercept = checks.check_flag("fit_intercept", self.fit_intercept)
        return check_cost("C", self.C), squared, intercept

    @property
    def support_vectors_(self) -> Any:
        """The rows ``support_`` of the training X."""
        check_is_fitted(self)
        if (training := getattr(self, "_training", None)) is None:
            raise AttributeError(
                "A LinearSVC that was loaded, copied or fitted to partitions has no training "
                "rows. Its support vectors are X[model.support_]."
            )
        X, glimpse = training
        if not np.array_equal(_glimpse(X), glimpse):
            raise AttributeError("X has changed since the fit, so its support vectors are lost.")
        return X[self.support_].astype(np.float64, copy=False)

    def __getstate__(self) -> dict[str, Any]:
        return {key: part for key, part in super().__getstate__().items() if key != "_training"}

    @lazy.lazily
    def decision_function(self, X: Any) -> FloatArray:
        """Return ``X @ coef_.T + intercept_``, which is flat for two classes."""
        values = self._values(*check_same_columns(self, X))
        return values[:, 0] if values.shape[1] == 1 else values

    def sparsify(self) -> Self:
        """Store ``coef_`` as a sparse matrix."""
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as an array."""
        self.coef_ = dense(self.coef_)
        return self

    def _values(self, X: Any, names: list[str] | None = None) -> FloatArray:
        return product(X, dense(self.coef_), names) + self.intercept_

    def _probabilities(self, X: Any, sigmoids: FloatArray) -> FloatArray:
        found = calibration.chances(self._values(X), sigmoids)
        return found if found.shape[1] == 1 else found / found.sum(axis=1, keepdims=True)


def _glimpse(X: Any) -> AnyArray:
    """Return a few of X's values, which show if it is later scaled, shuffled or refilled."""
    values = X.data if sparse.issparse(X) else X
    return values.flat[:: values.size // 61 + 1]
