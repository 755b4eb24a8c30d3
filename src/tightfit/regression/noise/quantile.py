"""``QuantileRegressor``."""

from typing import Any, Self

from sklearn.utils import Tags

from tightfit.core import checks, threads
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.base import NoiseRegressor
from tightfit.regression.noise.data import check_data
from tightfit.regression.noise.pinball import Pinball


class QuantileRegressor(NoiseRegressor):
    """A linear model of a conditional quantile, with an l1 penalty.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i max(q r_i, (q - 1) r_i) / sum_i s_i + alpha ||w||_1

    where ``r_i = y_i - x_i . w - b``, q is ``quantile`` and s is ``sample_weight``.

    Parameters
    ----------
    quantile : float, default 0.5
        Strictly between 0 and 1.
    alpha : float, default 1.0
        As in scikit-learn. Pass 0 for plain quantile regression.
    fit_intercept : bool, default True
    solver, solver_options
        Accepted for scikit-learn's sake, without effect.
    standardize : bool, default False
        Penalise the coefficients of columns of unit variance. ``coef_`` stays in your units.
    tol : float, default 1e-6
        The relative gap that counts as optimal.
    max_iter : int, optional
        The most rounds, each of which solves on some of the rows and columns and checks them all.
    time_limit : float, optional
        Seconds after which the fit ends with the certificate that it has.
    n_jobs : int, optional
        Threads. The default is every core that the process may use.
    verbose : bool, default False
        Show a progress bar.

    Attributes
    ----------
    coef_ : ndarray
    intercept_ : float
    certificate_ : Certificate
        Its ``dual`` has a multiplier u for each row, and its bound is ``u @ y``.
    n_iter_ : int

    Examples
    --------
    >>> X, y = [[1], [2], [3], [4], [5], [6], [7]], [1, 3, 2, 5, 4, 7, 30]
    >>> model = QuantileRegressor(alpha=0).fit(X, y)
    >>> print(model.coef_.round(6), model.certificate_.status)
    [1.2] optimal
    """

    def __init__(
        self,
        quantile: float = 0.5,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: dict[str, Any] | None = None,
        standardize: bool = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options
        self.standardize = standardize
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A whole ``sample_weight`` equals repeating the row."""
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        with threads.using(self.n_jobs):
            solution = problem_of(self, X, y, sample_weight).solve(stop, self.verbose)
        self._store(X, solution)
        stop.warn_if_stopped([solution.certificate])
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # The default penalty leaves only the intercept.
        return tags


def problem_of(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Pinball:
    """Return the problem that our estimator, or scikit-learn's, states for some data."""
    quantile = checks.check_number("quantile", model.quantile, 0, 1)
    if quantile in (0, 1):
        raise InputError(f"quantile must be strictly between 0 and 1, not {model.quantile!r}.")
    alpha = checks.check_number("alpha", model.alpha, 0)
    standardize = checks.check_flag("standardize", getattr(model, "standardize", False))
    data = check_data(X, y, sample_weight, model.fit_intercept, offset)
    return Pinball(data, quantile, alpha, standardize)
