"""``LinearRegression``: ordinary and weighted least squares."""

from dataclasses import dataclass

from tightfit.regression.base import Regressor
from tightfit.regression.inference.methods import WithInference


@dataclass(repr=False, eq=False, kw_only=True)
class LinearRegression(Regressor, WithInference):
    """Least squares, with standard errors, tests and intervals.

    Minimises, over coefficients w and an intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i)

    where s is ``sample_weight``. If columns depend on each other, w is the shortest best one.

    Parameters
    ----------
    robust : bool
        Prepare robust standard errors on data of any size. Where rows times columns squared is
        under 3e8, the fit does so anyway.
    fit_intercept, positive, bounds, tol, max_iter, time_limit, n_jobs, verbose, copy_X, warm_start
        As for :class:`ElasticNet`.
    standardize, penalty_factor
        There is no penalty to shape, but a factor of ``inf`` leaves a column out.

    Attributes
    ----------
    coef_, intercept_, certificate_
        As for :class:`ElasticNet`.
    scale_ : float
        The residual standard deviation, on the residual degrees of freedom.
    deviance_, null_deviance_ : float
        The weighted sums of squares about the fit, and about the model without columns.
    log_likelihood_, aic_, bic_ : float
        Under Gaussian noise. The criteria count ``rank_`` parameters, as statsmodels does.
    rank_ : int
        The number of independent terms, with the intercept.

    Examples
    --------
    >>> model = LinearRegression().fit([[1], [2], [3], [4], [5]], [2, 1, 4, 3, 5])
    >>> print(model.summary().round(3))
               coef  std_err  statistic  p_value  lower  upper
    Intercept   0.6    1.149      0.522    0.638 -3.056  4.256
    x0          0.8    0.346      2.309    0.104 -0.302  1.902
    """

    copy_X: bool = True

    def _strength(self) -> tuple[float, float]:
        return 0.0, 1.0
