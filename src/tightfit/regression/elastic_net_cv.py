"""``ElasticNetCV`` and ``LassoCV``: the penalty chosen by cross-validation."""

from dataclasses import dataclass, field
from typing import Any

from tightfit.regression.base import Regressor
from tightfit.regression.cross_validated import CrossValidated


@dataclass(repr=False, eq=False, kw_only=True)
class ElasticNetCV(Regressor, CrossValidated):
    """:class:`ElasticNet` with the alpha and ``l1_ratio`` of least held-out squared error.

    Each fold is centred and standardised by its own training rows. Several targets share one
    alpha, chosen by their mean error.

    Parameters
    ----------
    l1_ratio : float or list of floats
    alphas : int or array
        A number of alphas, even on a log scale from the least that uses no penalised column down
        to ``eps`` times that. This grid grows downward while the best alpha may lie beyond it.
        Given alphas are used as they are, and a best one at their edge gives a warning.
    eps : float
    cv : int, splitter or iterable of (train, test), optional
        Anything that scikit-learn takes. The default is five unshuffled folds.
    rule : {"min", "1se"}
        Keep the alpha of least error, or the largest within one standard error of that.
    fit_intercept, standardize, penalty_factor, bounds, positive, tol, max_iter, time_limit, n_jobs,
    verbose, precompute, copy_X, selection, random_state
        As for :class:`ElasticNet`.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice, at which ``coef_``, ``intercept_`` and ``certificate_`` are fitted to all rows.
    alpha_min_, alpha_1se_ : float
        What each rule chooses.
    alpha_at_edge_ : bool
        Whether ``alpha_min_`` is the first or last of the grid. On the default grid that means
        that no column helps, or that the error has levelled off and no penalty helps.
    path_ : Path
        The fits to all rows at every alpha, for ``l1_ratio_``.
    alphas_ : ndarray of shape (alphas,), or (ratios, alphas) for several data-made grids
    mse_path_ : ndarray of shape (alphas, folds) or (ratios, alphas, folds)
    cv_results_ : dict of arrays
        ``l1_ratio``, ``alpha``, ``mean_mse``, ``standard_error`` and ``n_nonzero`` for every
        candidate.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(*load_diabetes(return_X_y=True))
    >>> print(model.l1_ratio_, model.certificate_.status)
    1.0 optimal
    """

    l1_ratio: Any = 0.5
    eps: float | None = 1e-3
    precompute: Any = "auto"
    copy_X: bool = True
    selection: str = "cyclic"
    random_state: Any = None


@dataclass(repr=False, eq=False, kw_only=True)
class LassoCV(ElasticNetCV):
    """:class:`Lasso` with the alpha of least held-out squared error.

    It is :class:`ElasticNetCV` with ``l1_ratio=1``, which see for parameters and attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> model = LassoCV(rule="1se").fit(*load_diabetes(return_X_y=True))
    >>> print(model.alpha_ > model.alpha_min_, model.certificate_.status)
    True optimal
    """

    l1_ratio: Any = field(default=1.0, init=False)
