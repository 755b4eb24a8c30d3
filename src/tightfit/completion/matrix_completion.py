"""``MatrixCompletion``: the convex problem, with the nuclear norm."""

from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.completion import solver
from tightfit.completion.effects import Effects
from tightfit.completion.exact_method import ExactMethod
from tightfit.completion.factors import Factors
from tightfit.completion.ratings import Ratings, first_of_repeats
from tightfit.completion.regressor import RatingsRegressor
from tightfit.completion.solver import Solution
from tightfit.core.progress import Advance
from tightfit.core.stopping import StoppingRule


class MatrixCompletion(RatingsRegressor):
    """Predict unknown ratings by a matrix of small nuclear norm, whose rank the solver finds.

    Minimises, over matrices X::

        sum (r_ui - mean - b_u - c_i - X_ui)^2 / 2 + alpha ||X||_*

    The sum is over the known ratings, and ``||X||_*`` is the sum of X's singular values. With
    ``alpha=0`` it minimises ``||X||_*`` among the matrices that match every rating exactly.

    The mean is that of the ratings. The effects are fitted first, and then held fixed: they
    minimise ``sum (r_ui - mean - b_u - c_i)^2 + s ||b||^2 + t ||c||^2``. With
    ``alpha="auto"`` they are fitted beside a rough X instead, which predicts slightly better.

    Parameters
    ----------
    alpha : "auto" or float, default="auto"
        The penalty. ``"auto"`` chooses it on held-out ratings, and then fits them all.
    fit_effects : bool, default=True
        If False, the mean and the effects are zero.
    shrinkage : "auto", float or pair of floats, default="auto"
        The penalties s and t on the users' and the items' effects, in numbers of ratings.
        ``"auto"`` takes those that best predict ratings left out one at a time.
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
    mean_, user_effects_, item_effects_ : float, ndarray, ndarray
        The rest of a prediction.
    alpha_, shrinkage_ : float, pair of floats
        The penalties that were used.
    cv_results_ : DataFrame
        ``alpha``, ``rank`` and held-out ``rmse`` at each step of the search, if there was one.
    certificate_ : Certificate
        Its ``dual`` has a multiplier for each rating, or is None if the residual gives them.

    Examples
    --------
    >>> M = [[1, 2, 3], [2, 4, 6], [3, 6, 9], [np.nan, 2, 3]]
    >>> model = MatrixCompletion(alpha=0, fit_effects=False).fit(M)
    >>> print(model.certificate_.status, model.rank_, model.predict([(3, 0)]).round(6))
    optimal 1 [1.]
    """

    def __init__(
        self,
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
        self.alpha = alpha
        self.fit_effects = fit_effects
        self.shrinkage = shrinkage
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _rank(self) -> None:
        return None

    def _objective_unit(self, unit: float) -> float:
        return unit**2 if self.alpha_ else unit

    def _solve(
        self,
        ratings: Ratings,
        effects: Effects | None,
        alpha: float,
        start: Factors,
        seed: int,
        stop: StoppingRule,
        advance: Advance,
    ) -> Solution:
        if alpha:
            return super()._solve(ratings, effects, alpha, start, seed, stop, advance)
        first = first_of_repeats(ratings)
        entries = ratings.entries.select(first)
        if effects is not None:
            effects.take_from(entries)
        solution = solver.solve(ExactMethod(entries, start, seed), stop, advance)
        dual = np.zeros(len(first))
        dual[first] = solution.dual
        return replace(solution, dual=dual)
