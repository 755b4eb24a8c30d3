"""``ElasticNet`` and ``Lasso``: one certified fit."""

from dataclasses import dataclass, field
from typing import Any

from tightfit.core import checks
from tightfit.regression.base import Regressor
from tightfit.regression.single_fit import SingleFit


@dataclass(repr=False, eq=False, kw_only=True)
class ElasticNet(Regressor, SingleFit):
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
        Begin at the last fit's coefficients, if they have the right shape and beat the null model.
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

    alpha: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.5
    precompute: Any = False
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Any = None

    def _strength(self) -> tuple[float, float]:
        return checks.check_number("alpha", self.alpha, 0), self._form().check_ratio(self.l1_ratio)


@dataclass(repr=False, eq=False, kw_only=True)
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

    l1_ratio: float = field(default=1.0, init=False)
