import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import tightfit
from reference import simulate
from tightfit import GLM, Lasso

NAMES = """Lasso ElasticNet LassoCV ElasticNetCV LinearRegression Ridge RidgeCV GLM GLMCV
LogisticRegression LogisticRegressionCV MCPRegression SCADRegression MCPRegressionCV
SCADRegressionCV BridgeRegression"""
ESTIMATORS = [getattr(tightfit, name)() for name in NAMES.split()]
ESTIMATORS += [Lasso(0.01, standardize=True), GLM("poisson", 0.01, 0.5)]
for each in ESTIMATORS:  # A short grid keeps the checks quick.
    if each.get_params().get("alphas") == 100:
        each.set_params(alphas=12)


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency("tightfit", clone(estimator))


def test_a_search_over_a_pipeline_prefers_the_useful_penalty():
    X, y = simulate(60, 8)
    search = GridSearchCV(make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": [0.01, 100]})
    assert search.fit(pd.DataFrame(X), y).best_params_ == {"lasso__alpha": 0.01}
