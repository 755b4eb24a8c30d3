"""The kernel support vector classifier that chooses its own C and width."""

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.model_selection import LeaveOneOut, StratifiedKFold
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.splits import Split, check_splits
from tightfit.svm import grid, plots
from tightfit.svm.gram.choice import Kernel, check_kernel
from tightfit.svm.kernel_classifier import KernelClassifier
from tightfit.svm.labelled import Labelled, check_labelled
from tightfit.svm.pairs import OneAgainstOne
from tightfit.svm.scores import COUNTED, check_scoring
from tightfit.svm.search import Refill, Search

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SVCCV(KernelClassifier):
    """``SVC`` with C and gamma chosen together by cross-validation, and then fitted to all rows.

    Every fold's machine is certified to ``tol``. Of equally good settings, that with the least C
    and then the least gamma is chosen.

    Parameters
    ----------
    Cs, gammas : int or list of float
        The values to try, or how many. Five values of C run from 0.1 to 1,000 for a kernel whose
        diagonal is 1, and five of gamma from 1/64 to 4 times ``"scale"``. A counted grid grows
        while its best value is at an edge. A kernel without a width ignores ``gammas``.
    cv : int, "loo", splitter or list of (train, test)
        A number gives stratified folds, or with ``groups`` folds that keep each group together.
        ``"loo"`` and ``LeaveOneOut()`` refit only for support vectors.
    scoring : str or scorer
        ``"accuracy"``, ``"balanced_accuracy"``, ``"precision"``, ``"recall"``, ``"f1"``, or one of
        scikit-learn's scorers that needs no probabilities. Higher is better.
    kernel, degree, coef0, class_weight, probability, random_state, cache_size
        As for ``SVC``.
    tol, max_iter, time_limit, n_jobs, verbose
        As for ``SVC``. The time limit covers the whole search.

    Attributes
    ----------
    C_, gamma_, best_score_ : float
        The chosen setting and its score. ``gamma_`` is None for a kernel without a width.
    best_index_ : int
        Its place in ``cv_results_``.
    cv_results_ : dict of ndarray
        For each setting: ``C``, ``gamma``, the ``mean_test_score`` and ``std_test_score`` of the
        folds, and the ``accuracy``, ``balanced_accuracy``, ``precision``, ``recall`` and ``f1`` of
        all held-out rows together. The last three are those of ``classes_[1]``, or with more
        classes their means.
    confusion_matrix_ : ndarray
        The held-out weight of each true class (down) that got each class, at the chosen setting.
    support_, support_vectors_, n_support_, dual_coef_, intercept_, kernel_, certificate_
        As for ``SVC``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = SVCCV().fit(*load_iris(return_X_y=True))
    >>> print(model.best_score_ > 0.95, model.certificate_.status)
    True optimal
    """

    def __init__(
        self,
        Cs: Any = 5,
        gammas: Any = 5,
        cv: Any = 5,
        scoring: Any = "accuracy",
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Any = None,
        probability: bool = False,
        random_state: Any = None,
        cache_size: float = 200,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.gammas = gammas
        self.cv = cv
        self.scoring = scoring
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.probability = probability
        self.random_state = random_state
        self.cache_size = cache_size
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        refill: Refill | None = None,
    ) -> Self:
        """Rate every setting on held-out rows, and fit the best to all.

        If X was scaled or filled from the rows themselves, ``refill(train)`` can return it as it
        would be had only the rows ``train`` been seen. Each fold then has its own kernel values.
        """
        stop, scoring = self._stopping_rule(), check_scoring(self.scoring)
        with threads.using(self.n_jobs):
            data = check_labelled(X, y, sample_weight, self.class_weight)
            kernel = check_kernel(
                self.kernel, "scale", self.degree, self.coef0, data.X, data.weights
            )
            problems, splits = OneAgainstOne(data), self._splits(data, groups, refill is not None)
            work = stop, self._megabytes(), bool(self.verbose), refill
            search = Search(problems, kernel, splits, scoring, *work)
            C, gamma = grid.explore(search.score, self._axes(kernel, data), stop.out_of_time)
            stop.warn_if_stopped(search.stopped)
            kernel = replace(kernel, gamma=gamma)
            gram = kernel.within(data.X, self._megabytes(), self._wants_probabilities())
            self._store(X, problems, kernel, gram, C, stop, problems.solve(gram, C, stop))
        self._report(search, (C, gamma))
        return self

    def _splits(self, data: Labelled, groups: Any, refilled: bool) -> list[Split] | None:
        cv = 5 if self.cv is None else self.cv
        if isinstance(cv, str):
            checks.check_choice("cv", cv, ["loo"])
            cv = LeaveOneOut()
        if type(cv) is LeaveOneOut and not refilled:
            return None
        if isinstance(cv, Integral) and groups is None:
            cv = StratifiedKFold(checks.check_integer("cv", cv, 2))
        return check_splits(cv, data.X, data.codes, groups, data.weights)

    def _axes(self, kernel: Kernel, data: Labelled) -> tuple[grid.Axis, grid.Axis]:
        gammas = grid.Axis("gamma", [kernel.gamma])
        if kernel.has_width:
            gammas = grid.check_axis("gamma", self.gammas, kernel.gamma / 4, 4)
        size = kernel.size(data.X, data.weights) if isinstance(self.Cs, Integral) else 1.0
        return grid.check_axis("C", self.Cs, 10 / size, 10), gammas

    def _report(self, search: Search, best: grid.Setting) -> None:
        settings = sorted(search.ratings)
        ratings = [search.ratings[setting] for setting in settings]
        summaries = [rating.confusion.summary() for rating in ratings]
        (Cs, gammas), has_width = np.array(settings).T, search.kernel.has_width
        self.cv_results_ = {
            "C": Cs,
            "gamma": gammas if has_width else np.full(len(Cs), np.nan),
            "mean_test_score": np.array([rating.score for rating in ratings]),
            "std_test_score": np.array([rating.deviation for rating in ratings]),
            **{name: np.array([each[name] for each in summaries]) for name in COUNTED},
        }
        self.C_, self.gamma_ = best[0], best[1] if has_width else None
        self.best_index_, self.best_score_ = settings.index(best), search.ratings[best].score
        self.confusion_matrix_ = search.ratings[best].confusion.counts

    def plot(self, X: Any = None, y: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the held-out score of each setting. Given rows, draw the machine as ``SVC`` does."""
        check_is_fitted(self)
        if X is not None:
            return super().plot(X, y, ax)
        return plots.plot_search(self.cv_results_, self.best_index_, ax)
