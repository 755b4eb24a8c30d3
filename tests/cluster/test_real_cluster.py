"""Fits on a cluster of worker processes, which these tests start on loopback."""

import json
import os
import signal
import socket
import sys
from contextlib import nullcontext

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client
from pyarrow import parquet
from scipy import special
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV

import tightfit as tf
from tightfit.cli.main import main
from tightfit.core.cluster import connection
from tightfit.core.cluster.partitions import Partitions

random = np.random.default_rng(0)
X = random.normal(size=(3000, 6))
NUMBERS = X[:, 0] - X[:, 1] + random.normal(size=len(X))
CLASSES = (random.random(len(X)) < special.expit(X[:, 0] - X[:, 1])) * 1
RATINGS = X[:40, :2] @ X[40:70, :2].T + random.normal(size=(40, 30))
WINE = load_wine(return_X_y=True)


@pytest.fixture(scope="module")
def cluster():
    with connection.local_cluster(2) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        yield connected


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Write one table whole, and as uneven parts of which one is empty."""
    folder = tmp_path_factory.mktemp("rows")
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=NUMBERS, same=1.5)
    frame["kind"] = np.where(
        np.arange(len(X)) < 100, "rare", random.choice(["x", "X", "z"], len(X))
    )
    frame["label"], frame["w"] = np.array(["no", "yes"])[CLASSES], random.integers(1, 4, len(X))
    frame.loc[[5, 2000], "y"] = np.nan
    frame.loc[::7, "a"], frame.loc[2600::9, "kind"], frame.loc[9, "w"] = np.nan, None, np.nan
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)) % 50, "D")
    frame["id"], frame["name"] = np.arange(len(X)), [f"n{k}" for k in range(len(X))]
    frame["late"] = np.where(np.arange(len(X)) < 100, np.nan, random.exponential(size=len(X)))
    frame["fine"] = pd.Series(X[:, 2] > 1, dtype=object).mask(frame.index == 2700)
    frame.to_parquet(folder / "whole.parquet")
    frame.to_csv(folder / "whole.csv", index=False)
    schema = parquet.read_schema(folder / "whole.parquet")
    for k, rows in enumerate([slice(100), slice(0), slice(100, 2500), slice(2500, None)]):
        frame.iloc[rows].to_parquet(folder / f"part{k}.parquet", schema=schema)
        if k != 1:
            frame.iloc[rows].to_csv(folder / f"part{k}.csv", index=False)
    for k, cells in enumerate([[1.5, 2.5], ["tall", "short"]]):
        pd.DataFrame({"x": cells, "y": [1, 3]}).to_csv(folder / f"mixed{k}.csv", index=False)
        coded = frame[["b", "c"]].iloc[50 * k : 50 * k + 50]
        coded.mask(coded > 1.5 + k, -999).to_csv(folder / f"coded{k}.csv", index=False)
        coded.iloc[:, : k + 1].to_csv(folder / f"odd{k}.csv", index=False)
    return folder


def run(*arguments):
    return CliRunner().invoke(main, ["fit", *map(str, arguments)])


def finished(client, prefix):
    def count(dask_scheduler):
        groups = dask_scheduler.task_prefixes.items()
        return sum(each.state_counts["memory"] for name, each in groups if prefix in name)

    return client.run_on_scheduler(count)


def test_a_local_cluster_listens_on_loopback_alone(cluster):
    processes = [psutil.Process(), *psutil.Process().children()]
    sockets = [each for process in processes for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("model", "y"),
    [(tf.LassoCV, NUMBERS), (tf.LinearSVC, CLASSES), (tf.GraphicalLasso, None)],
    ids=["lasso", "machine", "graph"],
)
def test_the_objective_is_the_one_in_memory(client, model, y):
    found = model().fit(da.from_array(X, chunks=(700, 6)).persist(), y)
    wanted = model().fit(X, y).certificate_.objective
    assert found.certificate_.status == "optimal"
    assert found.certificate_.objective == pytest.approx(wanted, rel=found.tol)


def test_ratings_are_factorized(client):
    table = pd.DataFrame(random.integers(0, 30, (2000, 2)), columns=["user", "item"])
    table["rating"] = np.sin(table["user"]) * np.cos(table["item"])
    parts, pair = dd.from_pandas(table, npartitions=2), ["user", "item"]
    found = tf.MatrixFactorization(1, 1.0).fit(parts[pair], parts["rating"]).certificate_
    wanted = tf.MatrixFactorization(1, 1.0).fit(table[pair], table["rating"]).certificate_
    assert found.objective == pytest.approx(wanted.objective, rel=1e-4)


def test_joblib_spreads_folds_grids_and_distances(client):
    H = random.random((9, 5))
    costs, subsets = random.random((5, 5)), tf.BestSubset("cv", cv=3, verbose=True)

    def results():
        search = GridSearchCV(tf.Lasso(), {"alpha": [0.01, 1]}, cv=2, n_jobs=jobs).fit(X, NUMBERS)
        yield search.cv_results_["mean_test_score"]
        yield tf.LassoCV(alphas=20, cv=3, time_limit=1e4).fit(X, NUMBERS).mse_path_
        machine = tf.SVCCV([1, 10], [0.1, 1], cv=2, verbose=True).fit(X[:200], CLASSES[:200])
        yield machine.cv_results_["mean_test_score"]
        yield subsets.fit(X, NUMBERS, refill=lambda train: X).selection_["mean_mse"]
        yield tf.SVCCV([1.0], [0.1, 1.0], cv=3).fit(X[:200], CLASSES[:200]).confusion_matrix_
        yield tf.pairwise_emd(H)
        yield tf.pairwise_emd(H, cost=costs)
        yield tf.pairwise_emd(H, H[:1], cost=costs + costs.T)

    jobs = 1
    wanted, jobs = list(results()), -1
    with joblib.parallel_config(backend="dask"):
        before = finished(client, "batch")
        for found, theirs in zip(results(), wanted, strict=True):
            np.testing.assert_allclose(found, theirs, rtol=1e-9, atol=1e-15)
            assert before < (before := finished(client, "batch"))


@pytest.mark.parametrize(
    ("model", "data", "column"),
    [
        (tf.GraphicalLassoCV(alphas=8, cv=3, standardize=True), WINE[:1], "mean_test_score"),
        (tf.GraphicalLassoCV(alphas=8, cv=3), [da.from_array(RATINGS, (10, 30))], "alphas"),
        (tf.SparseDiscriminant("cv", cv=3), WINE, "brier_score"),
        (tf.MatrixCompletion(), [RATINGS], "rmse"),
    ],
    ids=["graph", "partitions", "discriminant", "ratings"],
)
def test_folds_on_a_cluster_choose_the_same_alpha(client, model, data, column):
    alpha, scores = model.fit(*data).alpha_, model.cv_results_[column]
    before = finished(client, "batch")
    with joblib.parallel_config(backend="dask"):
        model.fit(*data)
    assert finished(client, "batch") > before
    assert model.certificate_.status == "optimal"
    assert model.alpha_ == pytest.approx(alpha)
    np.testing.assert_allclose(model.cv_results_[column], scores, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("parquet", "--target y --model ols --drop label --weight w"),
        ("parquet", "--target y --alpha 0.01 --offset f --na 2"),
        ("parquet", "--target label --model linear-svm -C 0.01 --folds 2 --weight w --tol 1e-9"),
        ("csv", "--target y --model ridge --alpha 0.1"),
        ("csv", "--target label --model logistic --drop y"),
    ],
)
def test_the_command_gives_the_fit_of_one_file(cluster, files, kind, options):
    def fitted(name, *more):
        done = run(files / name, *options.split(), *more, "--json", "-o", files / "model")
        assert done.exit_code == 0, done.output
        new = pd.read_parquet(files / "part2.parquet").assign(b=np.nan)
        return json.loads(done.stdout), tf.load(files / "model").predict(new)

    found, ours = fitted(f"part*.{kind}", "--scheduler", cluster.scheduler_address)
    wanted, theirs = fitted(f"whole.{kind}")
    assert found["rows_used"] == wanted["rows_used"]
    assert [line for line in found["notes"] if "other folds" not in line] == wanted["notes"]
    assert found["coefficients"] == pytest.approx(wanted["coefficients"], abs=1e-4)
    assert found["certificate"]["objective"] == pytest.approx(wanted["certificate"]["objective"])
    assert found.get("accuracy") == pytest.approx(wanted.get("accuracy"), abs=0.02)
    assert list(ours) == pytest.approx(list(theirs), abs=1e-4)


def test_the_command_writes_a_report(cluster, files):
    where = "--scheduler", cluster.scheduler_address, "--report", files / "fit.html"
    done = run(files / "coded*.csv", *where, "--target", "b", "--na", "-999", "--alpha", "0.01")
    assert done.exit_code == 0, done.output
    assert "Coefficients" in (files / "fit.html").read_text()


@pytest.mark.parametrize("options", ["", "--group w"])
def test_the_command_starts_a_local_cluster(cluster, files, options, monkeypatch):

    monkeypatch.setattr(connection, "local_cluster", lambda: nullcontext(cluster))
    done = run(files / "part*.parquet", "--scheduler", "local", "--target", "y", *options.split())
    assert done.exit_code == 0, done.output
    assert "2,998 rows" in done.stdout
    assert "optimal" in done.stdout
    assert "other folds" in done.stderr
    assert "Dropped 2 rows without a target" in done.stderr


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("none*.parquet", "--target y", "No file matches"),
        ("mixed*.csv", "--target y", "mixed0.csv but text in "),
        ("odd*.csv", "--target b", "odd1.csv: Its columns differ from the first file's in c"),
        ("coded*.csv", "--target b", "--na -999"),
        ("part*.parquet", "--target absent", "no column 'absent'"),
        ("part*.parquet", "--target same", "constant"),
        ("part*.parquet", "--target y --weight kind", "numbers are needed"),
        ("part*.parquet", "--target y --weight b", "'b' is negative"),
        ("part*.parquet", "--target y --model subset", "cannot work on partitions"),
        ("part*.parquet", "--target label --model linear-svm --text name", "--text cannot"),
    ],
)
def test_the_command_names_bad_input(cluster, files, data, options, message):
    done = run(files / data, "--scheduler", cluster.scheduler_address, *options.split())
    assert done.exit_code == 2
    assert message in done.stderr


def test_an_unreachable_scheduler_is_named(files):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
    with dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        done = run(files / "part*.parquet", "--scheduler", address)
    assert done.exit_code == 2
    assert f"No Dask scheduler answers at {address}" in done.stderr


def test_without_dask_the_error_gives_the_install_command(files, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = run(files / "part*.parquet", "--scheduler", "local")
    assert done.exit_code == 2
    assert "pip install 'tightfit[dask]'" in done.stderr


def test_a_worker_killed_in_mid_fit_changes_nothing(client, monkeypatch):
    rows = da.from_array(X, chunks=(500, 6)).persist(), da.from_array(CLASSES, chunks=500).persist()
    wanted = tf.LogisticRegression().fit(*rows)
    in_memory = tf.LogisticRegression().fit(X, CLASSES).certificate_.objective
    held, plain, calls = client.has_what(), Partitions.sum, []
    victim = client.run(os.getpid)[max(held, key=lambda worker: len(held[worker]))]
    assert victim in [child.pid for child in psutil.Process().children()]

    def with_a_kill(*arguments, **named):
        calls.append(None)
        if len(calls) == 4:
            os.kill(victim, signal.SIGKILL)
        return plain(*arguments, **named)

    monkeypatch.setattr(Partitions, "sum", with_a_kill)
    found = tf.LogisticRegression().fit(*rows)
    assert len(calls) > 4
    assert np.array_equal(found.coef_, wanted.coef_)
    assert found.certificate_.objective == pytest.approx(in_memory, rel=found.tol)
