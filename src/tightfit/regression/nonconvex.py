"""Least squares with the penalties that shrink large coefficients less than the lasso does."""

from dataclasses import dataclass, field

from tightfit.core import checks
from tightfit.regression.base import Regressor
from tightfit.regression.cross_validated import CrossValidated
from tightfit.regression.form import Form, check_form
from tightfit.regression.single_fit import SingleFit


@dataclass(repr=False, eq=False, kw_only=True)
class MCPRegression(Regressor, SingleFit):
    """Least squares with the minimax concave penalty, which leaves large coefficients unshrunk.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i)
            + sum_j (P(|d_j w_j|, alpha f_j l1_ratio) + alpha f_j (1 - l1_ratio) (d_j w_j)^2 / 2)

    where ``P(t, a) = a t - t^2 / (2 gamma)`` up to ``t = gamma a``, and is flat beyond. The problem
    is not convex. The fit follows the path down from the largest useful alpha, and its status is
    ``"local"``: no change of one coefficient lowers the objective by more than the share ``tol``.

    Parameters
    ----------
    alpha : float, at least 0
    gamma : float above 1
        A large gamma approaches the lasso.
    l1_ratio : float from 0 to 1
    standardize : bool
    fit_intercept, penalty_factor, bounds, positive, warm_start, tol, max_iter, time_limit, n_jobs,
    verbose
        As for :class:`ElasticNet`, which see for s, f, d and the attributes.

    Examples
    --------
    >>> model = MCPRegression(alpha=0.5).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [2.] local
    """

    alpha: float = field(default=0.1, kw_only=False)
    gamma: float = field(default=3.0, kw_only=False)
    l1_ratio: float = 1.0
    standardize: bool = True

    def _form(self) -> Form:
        return check_form("gaussian", "mcp", self.gamma)

    def _strength(self) -> tuple[float, float]:
        return checks.check_number("alpha", self.alpha, 0), self._form().check_ratio(self.l1_ratio)


@dataclass(repr=False, eq=False, kw_only=True)
class SCADRegression(MCPRegression):
    """Least squares with the smoothly clipped absolute deviation.

    It is :class:`MCPRegression` with another P: ``a t`` up to ``t = a``, then
    ``a t - (t - a)^2 / (2 (gamma - 1))`` up to ``t = gamma a``, and flat beyond. ``gamma`` must be
    above 2.

    Examples
    --------
    >>> model = SCADRegression(alpha=0.4).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [2.] local
    """

    gamma: float = field(default=3.7, kw_only=False)

    def _form(self) -> Form:
        return check_form("gaussian", "scad", self.gamma)


@dataclass(repr=False, eq=False, kw_only=True)
class MCPRegressionCV(Regressor, CrossValidated):
    """:class:`MCPRegression` with the alpha of least held-out squared error.

    It takes ``gamma``, and the parameters and attributes of :class:`ElasticNetCV`. By default it
    standardises, and its grid first falls to 1e-4 of the largest alpha, or 1e-2 on wide data.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> print(MCPRegressionCV().fit(*load_diabetes(return_X_y=True)).certificate_.status)
    local
    """

    gamma: float = 3.0
    standardize: bool = True

    def _form(self) -> Form:
        return check_form("gaussian", "mcp", self.gamma)


@dataclass(repr=False, eq=False, kw_only=True)
class SCADRegressionCV(MCPRegressionCV):
    """:class:`SCADRegression` with alpha chosen as by :class:`MCPRegressionCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> print(SCADRegressionCV().fit(*load_diabetes(return_X_y=True)).certificate_.status)
    local
    """

    gamma: float = 3.7

    def _form(self) -> Form:
        return check_form("gaussian", "scad", self.gamma)


@dataclass(repr=False, eq=False, kw_only=True)
class BridgeRegression(Regressor, SingleFit):
    """Least squares with a power of the coefficients' sizes as the penalty.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 / (2 sum_i s_i) + alpha sum_j f_j |d_j w_j|^power

    A power of 2 is ridge, 1 is the lasso, and 0 counts the columns used. From 1 up the problem is
    convex, and the fit is proven ``"optimal"``. Below 1 it is ``"local"``, as for
    :class:`MCPRegression`; :class:`BestSubset` gives a proof for the count.

    Parameters
    ----------
    alpha : float, at least 0
    power : float from 0 to 2
    standardize : bool
    fit_intercept, penalty_factor, bounds, positive, warm_start, tol, max_iter, time_limit, n_jobs,
    verbose
        As for :class:`ElasticNet`, which see for s, f, d and the attributes.

    Examples
    --------
    >>> model = BridgeRegression(alpha=0.5, power=2).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [1.] optimal
    """

    alpha: float = field(default=0.1, kw_only=False)
    power: float = field(default=0.5, kw_only=False)
    standardize: bool = True

    def _form(self) -> Form:
        form = check_form("gaussian", "bridge", power=self.power)
        return Form() if form.shape == 2 else form

    def _strength(self) -> tuple[float, float]:
        alpha = checks.check_number("alpha", self.alpha, 0)
        return (2 * alpha, 0.0) if self.power == 2 else (alpha, 1.0)
