"""``ridge_bias_variance``: what a ridge penalty trades."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tightfit.core import checks, threads
from tightfit.core.errors import InputError
from tightfit.core.matrix.projection import MOST_ENTRIES
from tightfit.regression import grid
from tightfit.regression.least_squares.ridge import RIDGE
from tightfit.regression.sample import check_sample
from tightfit.regression.setting import check_setting
from tightfit.regression.solver.direct.spectrum import ColumnSpectrum, spectrum
from tightfit.regression.solver.direct.system import System

if TYPE_CHECKING:
    import pandas as pd


def ridge_bias_variance(
    X: Any, coef: Any, sigma: float, alphas: Any, *, fit_intercept: bool = True
) -> "pd.DataFrame":
    """Return the exact errors of :class:`Ridge`'s coefficients, where the truth is known.

    The responses are ``X @ coef`` plus independent noise of standard deviation ``sigma``.

    Parameters
    ----------
    X : array, sparse matrix or frame of shape (rows, columns)
    coef : array of shape (columns,)
        The true coefficients.
    sigma : float, at least 0
    alphas : array
        Penalties in the scaling of :class:`Ridge`.
    fit_intercept : bool

    Returns
    -------
    DataFrame
        One row for each alpha, in the order given. ``bias_squared`` is the squared distance from
        the mean estimate to ``coef``, ``variance`` is the sum of the estimates' variances, and
        ``mse`` is the two together.

    Examples
    --------
    >>> errors = ridge_bias_variance([[-1.0], [1.0]], [1.0], sigma=2, alphas=[0, 2])
    >>> print(errors.round(2).to_dict("list"))
    {'bias_squared': [0.0, 0.25], 'variance': [2.0, 0.5], 'mse': [2.0, 0.75]}
    """
    import pandas as pd

    X = checks.check_matrix(X)
    sample, (n, p) = check_sample(X, np.zeros(X.shape[0])), X.shape
    coef, sigma = checks.check_per_column("coef", coef, p), checks.check_number("sigma", sigma, 0)
    checks.check_finite("coef", coef)
    grid.check_alphas(alphas := np.atleast_1d(checks.check_floats("alphas", alphas)))
    if p * min(n, p) > MOST_ENTRIES:
        raise InputError(f"X is too large: its singular vectors exceed {MOST_ENTRIES:,} values.")
    setting = check_setting(sample.rows, RIDGE, fit_intercept, False, None, None, False)
    with threads.using(None):
        data = sample.matrix(setting, 1)
        columns = np.flatnonzero(data.varies)
        found = spectrum(System(data, columns, data.scale[columns]), carefully=True)
    assert isinstance(found, ColumnSpectrum)
    squares, seen, unseen = n * found.values, coef[columns] @ found.directions, coef.copy()
    unseen[columns] -= found.directions @ seen
    inverses = 1 / (squares + alphas[:, None])
    bias = np.square(alphas[:, None] * inverses * seen).sum(axis=1) + unseen @ unseen
    variance = sigma**2 * np.square(inverses) @ squares
    table = {"bias_squared": bias, "variance": variance, "mse": bias + variance}
    return pd.DataFrame(table, index=pd.Index(alphas, name="alpha"))
