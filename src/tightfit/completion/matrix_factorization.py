"""``MatrixFactorization``: alternating least squares at a fixed rank."""

from typing import Any

import numpy as np

from tightfit.completion.factors import Factors
from tightfit.completion.ratings import Ratings
from tightfit.completion.regressor import RatingsRegressor
from tightfit.core.checks import check_integer
from tightfit.core.errors import InputError

_MOST_RANK = 10_000


class MatrixFactorization(RatingsRegressor):
    """Predict unknown ratings from a few factors of each user and each item.

    Minimises, over factors P and Q with ``rank`` columns and effects b and c::

        sum (r_ui - mean - b_u - c_i - p_u . q_i)^2
            + alpha (||P||^2 + ||Q||^2) + s ||b||^2 + t ||c||^2

    The sum is over the known ratings, and the mean is theirs. The problem is not convex. The
    certificate's bound holds for factors of any rank, and the status is ``"local"`` unless that
    bound closes the gap.

    Parameters
    ----------
    rank : int, default=64
        The number of factors.
    alpha : "auto" or float, default="auto"
        The penalty. ``"auto"`` chooses it on held-out ratings, and then fits them all.
    fit_effects : bool, default=True
        If False, the mean and the effects are zero.
    shrinkage : "auto", float or pair of floats, default="auto"
        The penalties s and t on the users' and the items' effects, in numbers of ratings.
        ``"auto"`` takes those that best predict ratings left out one at a time.
    tol : float, default=1e-4
        The relative gap that counts as optimal. A point is local once a sweep over all users
        and items gains less than this share of the objective.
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
        True where there is a rating. It is None after a fit to a Dask array or frame.
    rank_ : int
        The same as ``rank``. Factors that do not pay for their penalty are zero.
    mean_, user_effects_, item_effects_ : float, ndarray, ndarray
        The rest of a prediction.
    alpha_, shrinkage_ : float, pair of floats
        The penalties that were used.
    cv_results_ : DataFrame
        ``alpha``, ``rank`` and held-out ``rmse`` at each step of the search, if there was one.
    certificate_ : Certificate

    Examples
    --------
    >>> pairs = [("ann", "a"), ("ann", "b"), ("bo", "a"), ("bo", "b"), ("bo", "c"), ("cy", "d")]
    >>> model = MatrixFactorization(rank=2, alpha=1).fit(pairs, [5, 4, 5, 3, 5, 1])
    >>> model.recommend("ann", 2)["item"].tolist()
    ['c', 'd']
    """

    def __init__(
        self,
        rank: int = 64,
        alpha: float | str = "auto",
        fit_effects: bool = True,
        *,
        shrinkage: Any = "auto",
        tol: float = 1e-4,
        max_iter: int | None = None,
        time_limit: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.rank = rank
        self.alpha = alpha
        self.fit_effects = fit_effects
        self.shrinkage = shrinkage
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _rank(self) -> int:
        if check_integer("rank", self.rank, 1) > _MOST_RANK:
            raise InputError(
                f"rank must be at most {_MOST_RANK}, not {self.rank}. "
                "MatrixCompletion has no limit on the rank."
            )
        return int(self.rank)

    def _objective_unit(self, unit: float) -> float:
        return 2 * unit**2

    def _store(self, ratings: Ratings, factors: Factors) -> None:
        padding = (0, 0), (0, self._rank() - factors.rank)
        super()._store(ratings, Factors(np.pad(factors.P, padding), np.pad(factors.Q, padding)))
