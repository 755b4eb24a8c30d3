"""``ElasticNet`` and ``Lasso``: one certified fit."""

from typing import Any, Self

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.progress import progress
from tightfit.core.stopping import StoppingRule
from tightfit.regression.base import PenalisedRegressor
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.sample import check_sample


class ElasticNet(PenalisedRegressor):
    """Least squares with a mix of l1 and l2 penalties.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i)
            + alpha sum_j f_j (l1_ratio |d_j w_j| + (1 - l1_ratio) (d_j w_j)^2 / 2)

    where s is ``sample_weight``, f is ``penalty_factor``, and d_j is column j's weighted
    population standard deviation if ``standardize``, and 1 otherwise. ``certificate_.gap`` bounds
    how far the returned objective is above the minimum.

    Parameters
    ----------
    alpha : float, at least 0
    l1_ratio : float from 0 to 1
    fit_intercept : bool
    standardize : bool
        Penalise as if each column had unit variance. Coefficients stay in the user's units.
    penalty_factor : array of shape (columns,), optional
        Used as given, without rescaling. 0 leaves a column unpenalised and ``inf`` leaves it out.
    bounds : (lower, upper) or scipy.optimize.Bounds, optional
        Limits on the coefficients in the user's units. Each is a number, an array or None.
    positive : bool
        Also keep every coefficient at least 0.
    warm_start : bool
        Begin at the last fit's coefficients, if they have the right shape.
    tol : float
        The relative gap at which the answer counts as optimal.
    max_iter : int, optional
        The most certified outer steps.
    time_limit : float, optional
        Seconds after which the solver certifies what it has and returns.
    n_jobs : int, optional
        Threads to use. None means all the cores that the process may use.
    verbose : bool
        Show a progress bar.
    precompute, copy_X, selection, random_state
        Accepted as in scikit-learn, without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,) or (targets, columns)
    intercept_ : float or ndarray of shape (targets,)
    certificate_ : Certificate
        With several targets, it is for the sum of their objectives.
    n_iter_, dual_gap_
        ``certificate_.iterations`` and ``certificate_.gap``.

    Examples
    --------
    >>> model = ElasticNet(alpha=0.5).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [1.1818] optimal
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        positive: bool = False,
        warm_start: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.positive = positive
        self.warm_start = warm_start
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.precompute = precompute
        self.copy_X = copy_X
        self.selection = selection
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, an array, sparse matrix or frame, and y, with one or several targets."""
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        alpha = checks.check_number("alpha", self.alpha, 0)
        l1_ratio = checks.check_number("l1_ratio", self.l1_ratio, 0, 1)
        warm = checks.check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")
        sample = check_sample(X, y, sample_weight)
        setting, targets = self._setting(sample), sample.rows.n_targets
        with threads.using(self.n_jobs), progress("Fitting", targets, self.verbose) as advance:
            solver = PathSolver(setting, sample.matrix(setting, targets), l1_ratio)
            if warm and np.atleast_2d(self.coef_).shape == (targets, sample.rows.n_columns):
                solver.warm_start(checks.check_floats("coef_", self.coef_))
            path = solver.solve(np.array([alpha]), stop, sample.flat, advance)
        self._store(X, sample, path, 0)
        stop.warn_if_stopped(path.certificates)
        return self


class Lasso(ElasticNet):
    """Least squares with an l1 penalty, which sets some coefficients to zero.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i) + alpha sum_j f_j |d_j w_j|

    It is :class:`ElasticNet` with ``l1_ratio=1``, which see for s, f, d and the parameters.

    Examples
    --------
    >>> model = Lasso(alpha=0.5).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [1.25] optimal
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_factor: Any = None,
        bounds: Any = None,
        positive: bool = False,
        warm_start: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        precompute: Any = False,
        copy_X: bool = True,
        selection: str = "cyclic",
        random_state: Any = None,
    ) -> None:
        super().__init__(
            alpha=alpha,
            fit_intercept=fit_intercept,
            standardize=standardize,
            penalty_factor=penalty_factor,
            bounds=bounds,
            positive=positive,
            warm_start=warm_start,
            tol=tol,
            max_iter=max_iter,
            time_limit=time_limit,
            n_jobs=n_jobs,
            verbose=verbose,
            precompute=precompute,
            copy_X=copy_X,
            selection=selection,
            random_state=random_state,
            l1_ratio=1.0,
        )
