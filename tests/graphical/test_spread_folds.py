"""The folds of graphs and ratings, through joblib's Dask back end on worker processes."""

import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client
from sklearn.datasets import load_wine

import tightfit as tf
from tightfit.core.cluster.connection import local_cluster

X, y = load_wine(return_X_y=True)
random = np.random.default_rng(0)
RATINGS = random.normal(size=(40, 2)) @ random.normal(size=(2, 30)) + random.normal(size=(40, 30))


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as cluster, Client(cluster) as connected:
        yield connected


def batches(dask_scheduler):
    groups = dask_scheduler.task_prefixes.items()
    return sum(each.state_counts["memory"] for name, each in groups if "batch" in name)


@pytest.mark.parametrize(
    ("model", "data", "column"),
    [
        (tf.GraphicalLassoCV(alphas=8, cv=3, standardize=True), [X], "mean_test_score"),
        (tf.GraphicalLassoCV(alphas=8, cv=3), [da.from_array(RATINGS, (10, 30))], "alphas"),
        (tf.SparseDiscriminant("cv", cv=3), [X, y], "brier_score"),
        (tf.MatrixCompletion(), [RATINGS], "rmse"),
    ],
    ids=["graph", "partitions", "discriminant", "ratings"],
)
def test_folds_on_a_cluster_choose_the_same_alpha(client, model, data, column):
    alpha, scores = model.fit(*data).alpha_, model.cv_results_[column]
    before = client.run_on_scheduler(batches)
    with joblib.parallel_config(backend="dask"):
        model.fit(*data)
    assert client.run_on_scheduler(batches) > before
    assert model.certificate_.status == "optimal"
    assert model.alpha_ == pytest.approx(alpha)
    np.testing.assert_allclose(model.cv_results_[column], scores, rtol=1e-4, atol=1e-5)
