"""``certify``: hand a fitted model to its family's problem."""

from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from tightfit.core import checks
from tightfit.core.errors import InputError

# Each has ``certify``, and ``MODELS``: exact classes, since a subclass may differ in objective.
_FAMILIES = (
    "regression",
    "regression.subset",
    "graphical",
    "completion",
    "svm",
    "regression.noise",
    "svm.separation",
)


def certify(
    model: Any,
    X: Any,
    y: Any = None,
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
        One of tightfit's, or scikit-learn's ``LinearRegression``, ``Ridge``, ``Lasso``,
        ``ElasticNet``, ``LogisticRegression``, binary ``SVC`` or ``GraphicalLasso``.
    X, y, sample_weight, offset
        What the model was fitted to.
    tol : float, optional
        The relative gap that counts as optimal: a tightfit estimator's own, and otherwise 1e-6.

    Returns
    -------
    Certificate, or a list of them for a path
        The status is ``"optimal"`` or ``"suboptimal"``, or for a nonconvex problem ``"local"``.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Lasso
    >>> X, y = load_diabetes(return_X_y=True)
    >>> print(certify(Lasso(alpha=0.01, tol=0.1).fit(X, y), X, y).status)
    suboptimal
    """
    tol = None if tol is None else checks.check_number("tol", tol, 0)
    for name in _FAMILIES:
        family = import_module(f"tightfit.{name}.audit")
        if type(model) in family.MODELS:
            if isinstance(model, BaseEstimator):
                check_is_fitted(model)
            return family.certify(model, X, y, sample_weight, offset, tol)
    raise InputError(
        f"certify does not know the objective of {type(model).__name__}. It takes tightfit's "
        "models, and scikit-learn's LinearRegression, Ridge, Lasso, ElasticNet, "
        "LogisticRegression, binary SVC and GraphicalLasso. From a pipeline, pass the last step "
        "and the transformed X."
    )
