"""``Ridge``: least squares with a squared penalty, in scikit-learn's scaling."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tightfit.core import checks
from tightfit.core.errors import InputError
from tightfit.regression.base import Regressor
from tightfit.regression.form import Form
from tightfit.regression.sample import Sample
from tightfit.regression.setting import Setting
from tightfit.regression.single_fit import SingleFit

RIDGE = Form(penalty="l2", summed=True)


@dataclass(repr=False, eq=False, kw_only=True)
class Ridge(Regressor, SingleFit):
    """Least squares with a penalty on the squared coefficients.

    Minimises, over coefficients w and an unpenalised intercept b::

        sum_i s_i (y_i - x_i . w - b)^2 + alpha sum_j f_j (d_j w_j)^2

    Parameters
    ----------
    alpha : float, at least 0, or one for each target
    fit_intercept, standardize, penalty_factor, bounds, positive, warm_start, tol, max_iter,
    time_limit, n_jobs, verbose
        As for :class:`ElasticNet`, which see for s, f, d and the attributes.
    solver, copy_X, random_state
        Accepted as in scikit-learn, without effect.

    Examples
    --------
    >>> model = Ridge(alpha=2).fit([[0.0], [1.0], [2.0]], [0.0, 2.0, 4.0])
    >>> print(model.coef_.round(4), model.certificate_.status)
    [1.] optimal
    """

    alpha: Any = field(default=1.0, kw_only=False)
    solver: str = "auto"
    copy_X: bool = True
    random_state: Any = None

    def _form(self) -> Form:
        return RIDGE

    def _setting(self, sample: Sample, form: Form) -> Setting:
        return for_each_target(super()._setting(sample, form), self.alpha, sample)

    def _strength(self) -> tuple[float, float]:
        # Alphas of the targets' own are factors in the setting.
        return 1.0 if np.ndim(self.alpha) else checks.check_number("alpha", self.alpha, 0), 0.0


def for_each_target(setting: Setting, alpha: Any, sample: Sample) -> Setting:
    """Put the targets' own alphas, if they have any, into the setting."""
    if not np.ndim(alpha):
        return setting
    factors = [checks.check_number("alpha", each, 0) for each in np.ravel(alpha).tolist()]
    if len(factors) not in (1, targets := sample.rows.n_targets):
        raise InputError(f"alpha has {len(factors)} values, but y has {targets} targets.")
    return replace(setting, target_factor=np.full(targets, factors))
