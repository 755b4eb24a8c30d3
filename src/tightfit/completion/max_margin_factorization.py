"""``MaxMarginFactorization``: the hinge loss with the nuclear norm, for likes and dislikes."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import optimize
from sklearn.base import ClassifierMixin

from tightfit.completion import search, solver
from tightfit.completion.base import RatingsModel, check_penalty
from tightfit.completion.dense_hinge import hinge_method
from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.ratings import check_ratings
from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.progress import Advance, progress
from tightfit.core.stopping import StoppingRule


class MaxMarginFactorization(ClassifierMixin, RatingsModel):
    """Predict likes and dislikes by the signs of a matrix of small nuclear norm.

    Minimises, over matrices X::

        ||X||_* + C sum max(0, 1 - m_ui X_ui)

    The sum is over the known ratings. m is +1 for ``classes_[1]`` and -1 for ``classes_[0]``,
    and ``||X||_*`` is the sum of X's singular values. There is no mean, and there are no effects.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The price of a missed margin. From 1 upwards, no margin is missed unless repeats of a pair
        disagree. ``"auto"`` chooses it on held-out ratings, and then fits them all.
    tol : float, default=1e-4
        The relative gap that counts as optimal.
    max_iter : int, optional
        The most rounds, each a change of rank and some sweeps over the ratings.
    time_limit : float, optional
        The seconds after which to stop, and certify what there is.
    random_state : int or None, default=0
        Picks the held-out ratings and the solver's starting vectors. A seed gives the same
        model whatever the number of threads.
    n_jobs : int, optional
        The number of threads. The default is every core.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    users_, items_ : pandas.Index
        The ids, in the order of the factors' rows. After ``fit(M)``, row and column numbers.
    user_factors_, item_factors_ : ndarray of shape (n_users, rank_) and (n_items, rank_)
        X is ``user_factors_ @ item_factors_.T``. Each is X's singular vectors times the roots
        of ``singular_values_``.
    rated_ : sparse matrix of shape (n_users, n_items)
        True where there is a rating.
    rank_ : int
        The rank of X.
    classes_ : ndarray of shape (2,)
        The dislike and the like: the two ratings, sorted.
    majority_ : label
        The commoner of the two, which is predicted where the score is zero.
    C_ : float
        The price that was used.
    cv_results_ : DataFrame
        ``C``, ``rank`` and held-out ``loss`` at each step of the search, if there was one. The
        loss is the mean squared difference between m and the best multiple of the scores.
    certificate_ : Certificate
        Its ``dual`` has a multiplier from 0 to C for each rating.

    Examples
    --------
    >>> M = [[1, 1, -1], [1, 1, -1], [-1, -1, 1], [1, np.nan, np.nan]]
    >>> model = MaxMarginFactorization(C=1).fit(M)
    >>> print(model.certificate_.status, model.predict([(3, 1), (3, 2)]))
    optimal [ 1. -1.]
    """

    def __init__(
        self,
        C: float | str = "auto",
        *,
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit pairs of user and item with their ratings, or one matrix of users by items.

        Parameters
        ----------
        X : table of shape (n_ratings, 2), or matrix
            With ``y``, the pairs: ids of any type. Without, an array or frame with NaN for
            unknown cells, or a sparse matrix whose stored entries are the known ones.
        y : array of shape (n_ratings,), optional
            Ratings of two values, such as -1 and +1. The greater is the like.
        """
        stop, seed = StoppingRule(self.tol, self.max_iter, self.time_limit), self._seed()
        C, classes = check_penalty("C", self.C, 1e-30), []

        def to_signs(labels: AnyArray) -> AnyArray:
            classes.append(_two_classes(labels))
            return signs(labels, classes[0])

        steps = solver.STEPS + (search.STEPS if C is None else 0)
        with threads.using(self.n_jobs), progress("Fitting", steps, self.verbose) as advance:
            ratings = check_ratings(X, y, ordered=True, convert=to_signs)
            entries, path = ratings.entries, np.zeros((0, 3))
            start = Factors.zero(entries.shape)
            if C is None:
                choice = _search(entries, seed, stop, advance)
                C, path = 1 / choice.alpha, choice.steps
                start = choice.start.factors if choice.start else start
            solution = solver.solve(hinge_method(entries, C, start, seed), stop, advance)
            self._store(ratings, solution.answer.factors)
        self._store_names(X, y)
        self.C_, self.classes_ = C, classes[0]
        self.majority_ = self.classes_.tolist()[int(entries.values.sum() >= 0)]
        self.cv_results_ = pd.DataFrame(
            {"C": 1 / path[:, 0], "rank": path[:, 1].astype(int), "loss": path[:, 2]}
        )
        dual = ratings.in_input_order(np.minimum(entries.values * solution.dual, C))
        self.certificate_ = replace(solution.certificate, dual=dual)
        stop.warn_if_stopped([self.certificate_])
        return self

    def decision_function(self, X: Any) -> FloatArray:
        """Return the score of each pair, which is zero if its user or its item is unknown."""
        return self._score(X)

    def predict(self, X: Any) -> AnyArray:
        """Return the sign of each pair's score, as one of ``classes_``."""
        scores = self._score(X)
        likes = scores >= 0 if self.majority_ == self.classes_[1] else scores > 0
        return self.classes_[likes.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_new(self, ratings: AnyArray, items: list[Any]) -> FloatArray:
        return signs(ratings, self.classes_).astype(float)

    def _fold_in(self, items: IndexArray, ratings: FloatArray) -> tuple[float, FloatArray]:
        """Solve the dual of ``|p|^2 / 2 + C sum(hinge)``, a small support vector machine."""
        signed = self.item_factors_[items] * ratings[:, None]

        def negated_dual(weights: FloatArray) -> tuple[float, FloatArray]:
            p = weights @ signed
            return p @ p / 2 - weights.sum(), signed @ p - 1

        start, box = np.zeros(len(items)), optimize.Bounds(0, self.C_)
        options = {"ftol": 1e-15, "gtol": 1e-9}
        found = optimize.minimize(negated_dual, start, jac=True, bounds=box, options=options)
        return 0.0, found.x @ signed


def signs(labels: AnyArray, classes: AnyArray) -> AnyArray:
    """Return -1 for the first of two classes and +1 for the second."""
    _refuse_missing(labels)
    likes = labels == classes[1]
    if (strange := ~likes & (labels != classes[0])).any():
        label = labels[strange].tolist()[0]
        raise InputError(f"The rating {label!r} is neither of {classes.tolist()}.")
    return 2 * likes.astype(np.int8) - 1


def _refuse_missing(labels: AnyArray) -> None:
    missing = pd.isna(labels) if labels.dtype.kind != "f" else ~np.isfinite(labels)
    if missing.any():
        raise InputError(f"Rating number {np.argmax(missing)} is NaN or infinity. Drop it.")


def _two_classes(labels: AnyArray) -> AnyArray:
    _refuse_missing(labels)
    try:
        classes = np.sort(pd.unique(labels))
    except TypeError:
        raise InputError("The ratings mix numbers and text. Use two values of one type.") from None
    if len(classes) == 1 and classes.dtype.kind in "if" and abs(classes[0]) == 1:
        return np.array([-1, 1], classes.dtype)
    if len(classes) == 1:
        raise InputError(
            f"Every rating is {classes.tolist()[0]!r}, which is one class. "
            "Use -1 for a dislike and +1 for a like."
        )
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported, but the ratings have {len(classes)} values, "
            f"such as {classes[:3].tolist()}. Turn them into likes and dislikes, as with "
            "ratings >= 4. In a matrix, an unknown cell is NaN."
        )
    return np.array(classes.tolist()) if classes.dtype == object else classes


def _search(entries: Entries, seed: int, stop: StoppingRule, advance: Advance) -> search.Choice:
    folds = [
        search.Fold(hinge_method(train, 1.0, Factors.zero(train.shape), seed), held)
        for train, held in search.split(entries, seed)
    ]
    return search.choose(folds, _scaled_error, 1.0, stop, advance)


def _scaled_error(folds: list[tuple[Entries, AnyArray]]) -> float:
    """Like the share of wrong signs this ignores the scores' scale, but it is far less noisy."""
    truth = np.concatenate([held.values for held, _ in folds])
    scores = np.concatenate([each for _, each in folds], dtype=float)
    return float(1 - max(float(truth @ scores), 0) ** 2 / (scores @ scores + 1e-300) / len(truth))
