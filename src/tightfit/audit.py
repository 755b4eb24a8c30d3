"""``certify``: hand a fitted model to its family's problem."""

from typing import Any

from sklearn import linear_model
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks
from tightfit.core.errors import InputError
from tightfit.regression import audit as regression
from tightfit.regression.base import PenalisedRegressor
from tightfit.regression.path import Path

# Exact classes, since scikit-learn's multi-task models inherit from these but differ in objective.
_FOREIGN = (
    linear_model.Lasso,
    linear_model.ElasticNet,
    linear_model.LassoCV,
    linear_model.ElasticNetCV,
)


def certify(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    offset: Any = None,
    *,
    tol: float | None = None,
) -> Any:
    """Prove how near a fitted model is to the optimum of its own objective on this data.

    The objective is computed afresh from the fitted attributes. The bound comes from solving on,
    so the gap is the model's true excess and not merely an upper limit on it. The model is not
    changed.

    Parameters
    ----------
    model : estimator or Path
        tightfit's or scikit-learn's ``Lasso``, ``ElasticNet``, ``LassoCV`` or ``ElasticNetCV``,
        or what ``fit_path`` returned.
    X, y, sample_weight, offset
        What the model was fitted to.
    tol : float, optional
        The relative gap that counts as optimal: a tightfit estimator's own, and otherwise 1e-6.

    Returns
    -------
    Certificate, or a list of them for a path
        The status is ``"optimal"`` or ``"suboptimal"``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Lasso
    >>> X, y = load_diabetes(return_X_y=True)
    >>> print(certify(Lasso(alpha=0.01, tol=0.1).fit(X, y), X, y).status)
    suboptimal
    """
    ours = isinstance(model, PenalisedRegressor)
    if tol is None:
        tol = model.tol if ours else 1e-6
    tol = checks.check_number("tol", tol, 0)
    if isinstance(model, Path):
        return regression.certify_path(model, X, y, sample_weight, offset, tol)
    if not (ours or type(model) in _FOREIGN):
        raise InputError(
            f"certify does not know the objective of {type(model).__name__}. It takes a path, or "
            "tightfit's or scikit-learn's Lasso, ElasticNet, LassoCV or ElasticNetCV. From a "
            "pipeline, pass the last step and the transformed X."
        )
    check_is_fitted(model)
    return regression.certify_estimator(model, X, y, sample_weight, offset, tol)
