"""scikit-learn's fitted linear models, restated as ours."""

from typing import Any

import numpy as np
from sklearn import linear_model as theirs

from tightfit.regression.base import LinearModel
from tightfit.regression.elastic_net import ElasticNet
from tightfit.regression.least_squares.ridge import Ridge
from tightfit.regression.logistic import LogisticRegression

FOREIGN = (
    theirs.LinearRegression,
    theirs.Ridge,
    theirs.RidgeCV,
    theirs.Lasso,
    theirs.LassoCV,
    theirs.ElasticNet,
    theirs.ElasticNetCV,
    theirs.LogisticRegression,
)


def restated(model: Any) -> LinearModel:
    """Return our estimator of the same problem, at the penalty that the model has chosen."""

    def chosen(name: str, default: float) -> Any:
        return getattr(model, f"{name}_", getattr(model, name, default))

    shared = {"fit_intercept": model.fit_intercept, "positive": getattr(model, "positive", False)}
    if isinstance(model, theirs.LogisticRegression):
        C = model.C  # Since scikit-learn 1.10, alpha counts unless C is given.
        if isinstance(C, str):
            C = 1 / model.alpha if model.alpha else np.inf
        shared |= {"l1_ratio": model.l1_ratio, "class_weight": model.class_weight}
        return LogisticRegression(getattr(model, "penalty", "deprecated"), C=C, **shared)
    if isinstance(model, theirs.Ridge | theirs.RidgeCV):
        return Ridge(np.asarray(chosen("alpha", 1.0)).tolist(), **shared)
    return ElasticNet(chosen("alpha", 0.0), l1_ratio=chosen("l1_ratio", 1.0), **shared)
