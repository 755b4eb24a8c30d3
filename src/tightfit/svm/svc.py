"""The kernel support vector classifier."""

from typing import Any, Self

from tightfit.core import threads
from tightfit.core.progress import progress
from tightfit.svm.gram.choice import check_kernel
from tightfit.svm.kernel_classifier import KernelClassifier
from tightfit.svm.labelled import check_cost, check_labelled
from tightfit.svm.pairs import OneAgainstOne


class SVC(KernelClassifier):
    """A support vector machine with a kernel.

    Minimises, over ``f(x) = sum_j a_j k(x_j, x) + b`` with an unpenalised intercept b::

        sum_ij a_i a_j k(x_i, x_j) / 2 + C sum_i s_i max(0, 1 - y_i f(x_i))

    where y is 1 for ``classes_[1]`` and otherwise -1, and s is the sample weight times the class
    weight. With more classes each pair has a machine, and the certificate is for the sum of their
    objectives. A kernel that is not positive semidefinite has no bound, and gives ``"local"``.

    Parameters
    ----------
    C : float
        The weight of the loss.
    kernel : {"rbf", "laplacian", "linear", "poly", "sigmoid", "precomputed"} or callable
        A callable takes two sets of rows, and returns the matrix of their values.
    gamma : float, "scale" or "auto"
        ``"scale"`` is 1 over the columns times the variance of X's entries, or for the Laplacian
        kernel their mean absolute deviation. ``"auto"`` is 1 over the columns.
    degree, coef0
        The polynomial kernel is ``(gamma x . z + coef0)^degree``.
    class_weight : dict or "balanced", optional
        Multiplies the weight of each row by that of its own class.
    probability : bool
        Also fit five folds, whose held-out decision values calibrate ``predict_proba``.
    random_state : int, optional
        Deals the rows into those folds.
    cache_size : float
        The megabytes that a kept kernel matrix may take. A larger one is computed as it is read.
    decision_function_shape, break_ties
        As in scikit-learn.
    tol, max_iter, time_limit, n_jobs, verbose
        The relative gap that counts as optimal, limits on the work, threads and a progress bar.
    shrinking
        Accepted as scikit-learn's is, without effect.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_
        As in scikit-learn, except that ``dual_coef_`` and ``coef_`` are always dense.
    primal_coef_ : ndarray or None
        A linear kernel's ``coef_``, if the columns' scales differ too much for float64 to give it
        from ``dual_coef_``. Predictions and the objective then come from it.
    kernel_ : Kernel
        The kernel with its settled ``gamma``.
    certificate_ : Certificate
        Its ``dual`` holds every row's alpha.

    Examples
    --------
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "odd", "odd"])
    >>> print(model.predict([[0.9, 0.1]]), model.certificate_.status)
    ['odd'] optimal
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: Any = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-4,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the machines, and certify them."""
        stop, C = self._stopping_rule(), check_cost("C", self.C)
        self._check_voting()
        with threads.using(self.n_jobs):
            data = check_labelled(X, y, sample_weight, self.class_weight)
            shape = self.gamma, self.degree, self.coef0
            kernel = check_kernel(self.kernel, *shape, data.X, data.weights)
            gram = kernel.within(data.X, self._megabytes(), self._wants_probabilities())
            problems = OneAgainstOne(data)
            with progress("Fitting", len(problems.pairs), bool(self.verbose)) as advance:
                machines = problems.solve(gram, C, stop, advance=advance)
            self._store(X, problems, kernel, gram, C, stop, machines)
        return self
