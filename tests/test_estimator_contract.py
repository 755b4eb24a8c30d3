import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from reference import simulate
from tightfit import ElasticNet, ElasticNetCV, Lasso, LassoCV

ESTIMATORS = [Lasso(), ElasticNet(), LassoCV(), ElasticNetCV(), Lasso(0.01, standardize=True)]


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check_passes(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS[:4])
def test_column_names_are_checked(estimator):
    estimator_checks.check_dataframe_column_names_consistency("tightfit", clone(estimator))


def test_a_search_over_a_pipeline_prefers_the_useful_penalty():
    X, y = simulate(60, 8)
    search = GridSearchCV(make_pipeline(StandardScaler(), Lasso()), {"lasso__alpha": [0.01, 100]})
    assert search.fit(pd.DataFrame(X), y).best_params_ == {"lasso__alpha": 0.01}
