"""``MaximumLikelihoodRegressor``."""

import math
from collections.abc import Callable
from typing import Any, Self

from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks, threads
from tightfit.core.ellipsoid import Ellipsoid
from tightfit.core.errors import InputError
from tightfit.core.stopping import StoppingRule
from tightfit.regression.least_squares.linear_regression import LinearRegression
from tightfit.regression.noise.base import NoiseRegressor
from tightfit.regression.noise.custom import Custom
from tightfit.regression.noise.data import check_data, check_target
from tightfit.regression.noise.gaussian import Gaussian, log_density
from tightfit.regression.noise.laplace import Laplace
from tightfit.regression.noise.problem import Likelihood, Solution
from tightfit.regression.noise.uniform import Uniform

_NOISES: dict[str, Callable[..., Likelihood]] = {
    "gaussian": Gaussian,
    "laplace": Laplace,
    "uniform": Uniform,
}


class MaximumLikelihoodRegressor(NoiseRegressor):
    """The likeliest linear model under a law of the noise, within convex constraints.

    With ``r_i = y_i - x_i . w - b``, it minimises over the allowed w and a free intercept b::

        "gaussian"    the mean of r_i^2 / 2
        "laplace"     the mean of |r_i|
        "uniform"     the largest |r_i|
        a function    the mean of noise(r_i / scale)

    where the means are weighted by ``sample_weight``.

    Parameters
    ----------
    noise : {"gaussian", "laplace", "uniform"} or callable, default "gaussian"
        A function takes a CVXPY vector of residuals, and returns the negative log-density of each
        up to a constant, as in ``lambda r: cvxpy.huber(r, 1.5) / 2``. Without weights it may
        return their sum.
    scale : float, optional
        The known standard deviation, mean absolute value or half-width of the noise. By default it
        is estimated; for a function it is 1.
    bounds : (lower, upper) or scipy.optimize.Bounds, optional
        On ``coef_``. Each side is a number, an array or None.
    constraints : scipy.optimize.LinearConstraint, callable, or a list of them, optional
        On ``coef_``. A function takes the coefficients as a CVXPY vector, and returns constraints.
    fit_intercept : bool, default True
    tol : float, default 1e-6
        The relative gap that counts as optimal.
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
    coef_ : ndarray
    intercept_ : float
    scale_ : float
        ``scale`` if given, and otherwise its maximum-likelihood estimate.
    log_likelihood_ : float
        The sum over the rows, each counted ``sample_weight`` times, with all constants.
    certificate_ : Certificate
    n_iter_ : int
    least_squares_ : LinearRegression or None
        The fit behind Gaussian noise without bounds or constraints. Its standard errors come from
        the residuals, whatever ``scale`` is.

    Raises
    ------
    InfeasibleError
        If the constraints cannot hold, or uniform noise of the given scale is too narrow.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3]], [0, 2, 2, 4]
    >>> model = MaximumLikelihoodRegressor("uniform").fit(X, y)
    >>> print(model.coef_.round(6), round(model.scale_, 6), model.certificate_.status)
    [1.] 0.5 optimal
    """

    def __init__(
        self,
        noise: str | Callable[[Any], Any] = "gaussian",
        *,
        scale: float | None = None,
        bounds: Any = None,
        constraints: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.noise = noise
        self.scale = scale
        self.bounds = bounds
        self.constraints = constraints
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A whole ``sample_weight`` equals repeating the row."""
        stop = StoppingRule(self.tol, self.max_iter, self.time_limit)
        unconstrained = self.bounds is None and self.constraints is None
        if isinstance(self.noise, str) and self.noise == "gaussian" and unconstrained:
            return self._fit_least_squares(X, y, sample_weight)
        with threads.using(self.n_jobs):
            problem = problem_of(self, X, y, sample_weight)
            solution = problem.solve(stop, self.verbose)
            self.scale_, self.log_likelihood_ = problem.describe(solution)
        self.least_squares_: LinearRegression | None = None
        self._store(X, solution)
        stop.warn_if_stopped([solution.certificate])
        return self

    def summary(self, *arguments: Any, **options: Any) -> Any:
        """Return ``LinearRegression.summary``, for Gaussian noise without constraints."""
        return self._least_squares().summary(*arguments, **options)

    def confidence_ellipsoid(self, *arguments: Any, **options: Any) -> Ellipsoid:
        """Return that of ``LinearRegression``, for Gaussian noise without constraints."""
        return self._least_squares().confidence_ellipsoid(*arguments, **options)

    def _fit_least_squares(self, X: Any, y: Any, sample_weight: Any) -> Self:
        scale, rows = _check_scale(self.scale), checks.check_matrix(X).shape[0]
        shared = ("fit_intercept", "tol", "max_iter", "time_limit", "n_jobs", "verbose")
        fitted = LinearRegression(**{name: getattr(self, name) for name in shared})
        fitted.fit(X, check_target(y, rows), sample_weight)
        count = rows if sample_weight is None else checks.check_weights(sample_weight, rows).sum()
        objective = fitted.certificate_.objective
        self.scale_ = scale or math.sqrt(2 * objective)
        density = log_density(objective, self.scale_) if self.scale_ else math.inf
        self.log_likelihood_, self.least_squares_ = float(count * density), fitted
        self._store(X, Solution(fitted.coef_, fitted.intercept_, fitted.certificate_))
        return self

    def _least_squares(self) -> LinearRegression:
        check_is_fitted(self)
        if self.least_squares_ is None:
            raise InputError(
                "Standard errors are for Gaussian noise without bounds or constraints. "
                "For other fits, resample the rows."
            )
        return self.least_squares_


def problem_of(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> Likelihood:
    """Return the problem that the estimator states for some data."""
    noise, scale = model.noise, _check_scale(model.scale)
    if not (callable(noise) or (isinstance(noise, str) and noise in _NOISES)):
        raise InputError(
            "noise must be 'gaussian', 'laplace', 'uniform' or a function that builds a CVXPY "
            f"loss, not {noise!r}."
        )
    data = check_data(X, y, sample_weight, model.fit_intercept, offset)
    terms = data, model.bounds, model.constraints, scale
    return Custom(*terms, noise) if callable(noise) else _NOISES[noise](*terms)


def _check_scale(scale: Any) -> float | None:
    if scale is not None and checks.check_number("scale", scale, 0) == 0:
        raise InputError("scale must be positive, or None to have it estimated.")
    return None if scale is None else float(scale)
