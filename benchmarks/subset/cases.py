"""The sweep of best subsets and basis pursuit.

A proven subset races leaps, which proves too, and an unproven one races abess.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import fft, optimize, sparse
from sklearn import datasets, linear_model

import tightfit
from benchmarks import problems
from benchmarks.contest import SECONDS, Contest, Timed
from benchmarks.harness import DATA, ENVIRONMENTS, ROOT
from benchmarks.noise.cases import FLOAT32, F, frame, plain, real
from benchmarks.paths.exchange import write_problem

PEERS = {
    "leaps": [ENVIRONMENTS / "leaps/bin/Rscript", Path(__file__).with_name("peers.R")],
    "abess": [ENVIRONMENTS / "subsets/bin/python", "-m", "benchmarks.subset.peers"],
}


def simulated(rows, columns, layout=np.asarray, **options):
    def source(seed):
        X, y = problems.simulate(rows, columns, seed, **options)
        return layout(X), y

    return source


def scattered(rows, columns, density):
    def source(seed):
        rng = np.random.default_rng(seed)
        X = sparse.random_array((rows, columns), density=density, format="csr", rng=rng)
        mean = X[:, :20] @ rng.standard_normal(20)
        return X, mean + mean.std() / 3 * rng.standard_normal(rows)

    return source


def hitters(_):
    table = pd.read_csv(DATA / "regression/hitters.csv.gz", index_col=0).dropna()
    return pd.get_dummies(table, drop_first=True, dtype=float).drop(columns="Salary"), table.Salary


def prostate(_):
    table = pd.read_csv(DATA / "regression/prostate.csv.gz")
    return table.drop(columns=["lpsa", "train"]).to_numpy(), table.lpsa.to_numpy()


def diabetes(_):
    return datasets.load_diabetes(return_X_y=True)


def ask(peer, X, y, k):
    """Return a peer's time and subset. Only abess takes a sparse X."""
    X = X.toarray() if sparse.issparse(X) and peer == "leaps" else plain(X)
    with tempfile.TemporaryDirectory() as name:
        write_problem(folder := Path(name), X, np.asarray(y), np.empty(0), 0)
        subprocess.run([*PEERS[peer], folder, str(k), str(SECONDS)], check=True, cwd=ROOT)
        answer = np.fromfile(folder / "answer")
    return Timed(answer[0], answer[1:] != 0)


def asked(*question):
    """Start the peer before its clock does."""
    answer = ask(*question)
    yield lambda: answer


def residual_squares(X, y, answer):
    """Score a model's columns, or a mask of them, by a fresh least-squares fit."""
    chosen = plain(X)[:, getattr(answer, "support_", answer).nonzero()[0]]
    A = np.column_stack([np.ones(len(y)), chosen.toarray() if sparse.issparse(X) else chosen])
    return ((y - A @ np.linalg.lstsq(A, y)[0]) ** 2).sum()


def subset(peer, k, source):
    """Where each side chooses a size, any answer counts."""

    def build(seed):
        X, y = source(seed)
        model = tightfit.BestSubset(k, all_sizes=peer == "leaps")
        objective = None if isinstance(k, str) else partial(residual_squares, X, y)
        return Contest(partial(model.fit, X, y), {peer: asked(peer, X, y, k)}, objective)

    return build


def prediction(seed):
    X, y = problems.simulate(2000, 3000, seed)
    ours, theirs = (
        tightfit.BestSubset(10),
        linear_model.OrthogonalMatchingPursuit(n_nonzero_coefs=10),
    )
    calls = [partial(each.fit(X[:200], y[:200]).predict, X) for each in (ours, theirs)]
    return Contest(calls[0], {"scikit-learn": calls[1:]})


def gaussian(rows, columns, layout=np.asarray):
    return lambda rng: layout(rng.standard_normal((rows, columns)))


def scattered_equations(rng):
    options = {"format": "csc", "rng": rng, "data_sampler": rng.standard_normal}
    return sparse.random_array((1000, 10_000), density=0.01, **options)


def spikes_and_cosines(_):
    return np.hstack([np.eye(512), fft.idct(np.eye(512), norm="ortho", axis=0)])


def pursuit(matrix, used):
    """HiGHS gets the split linear program ready made. LARS follows the lasso path to its end."""

    def build(seed):
        given = matrix(rng := np.random.default_rng(seed))
        A, (m, n) = plain(given), given.shape
        b = A[:, rng.choice(n, used, replace=False)] @ rng.standard_normal(used)

        def lars():  # It stops at an absolute penalty of 1e-7, which a large b makes negligible.
            options = {"method": "lasso", "max_iter": 100 * m, "return_path": False}
            return linear_model.lars_path(A, 1e6 * b, **options)[2] / 1e6

        def highs(method):
            split = sparse.hstack([sparse.csc_array(A), -sparse.csc_array(A)])
            # Presolve finds nothing in dense equations, and takes long to do so.
            options = {"method": method, "options": {"presolve": sparse.issparse(A)}}
            solve = partial(optimize.linprog, np.ones(2 * n), A_eq=split, b_eq=b, **options)
            yield lambda: np.subtract(*solve().x.reshape(2, n))

        def objective(answer):
            w = getattr(answer, "coef", answer)
            return (
                np.abs(w).sum() if np.linalg.norm(A @ w - b) <= 1e-6 * np.linalg.norm(b) else np.inf
            )

        peers = {} if sparse.issparse(A) else {"scikit-learn LARS": [lars]}
        if sparse.issparse(A) or A.size < 100_000:  # On larger arrays it is over ten times slower.
            peers |= {
                "HiGHS interior point": highs("highs-ipm"),
                "HiGHS simplex": highs("highs-ds"),
            }
        return Contest(partial(tightfit.basis_pursuit, given, b), peers, objective)

    return build


leaps, abess = partial(subset, "leaps"), partial(subset, "abess")
CASES = {
    "proven 5 of 100 x 10": leaps(5, simulated(100, 10)),
    "proven by BIC, diabetes": leaps("bic", diabetes),
    "proven 19 of hitters, frame": leaps(19, hitters),
    "proven by CV, prostate": leaps("cv", prostate),
    "proven 10 of 1,000 x 20, by columns": leaps(10, simulated(1000, 20, F)),
    "proven 15 of 200 x 30": leaps(15, simulated(200, 30)),
    "proven by CV, 20,000 x 15": leaps("cv", simulated(20_000, 15, true_columns=5)),
    "proven 10 of 100,000 x 30, float32": leaps(10, simulated(100_000, 30, FLOAT32)),
    "proven 8 of 500 x 40, mostly noise": leaps(8, simulated(500, 40, signal_to_noise=0.1)),
    "proven 6 of 5,000 x 40, sparse": leaps(6, scattered(5000, 40, 0.1)),
    "proven 6 of diabetes64": leaps(6, real("diabetes64", "y")),
    "unproven 10 of gasoline_nir": abess(10, real("gasoline_nir", "octane")),
    "unproven 10 of 100 x 500": abess(10, simulated(100, 500, true_columns=10)),
    "unproven 10 of riboflavin": abess(10, real("riboflavin", "y")),
    "unproven 10 of 200 x 2,000, frame": abess(
        10, simulated(200, 2000, frame, correlation=0.7, true_columns=10)
    ),
    "unproven 20 of 300 x 1,000, correlation 0.9": abess(20, simulated(300, 1000, correlation=0.9)),
    "unproven 10 of 600 x 10,000, by columns": abess(10, simulated(600, 10_000, F)),
    "unproven 100 of 600 x 10,000": abess(100, simulated(600, 10_000)),
    "unproven 100 of 2,000 x 5,000, float32": abess(
        100, simulated(2000, 5000, FLOAT32, true_columns=100)
    ),
    "unproven 20 of 1,000 x 5,000, sparse": abess(20, scattered(1000, 5000, 0.02)),
    "unproven by BIC, 200 x 2,000": abess("bic", simulated(200, 2000, true_columns=10)),
    "unproven by CV, riboflavin": abess("cv", real("riboflavin", "y")),
    "predict, 10 of 2,000 x 3,000": prediction,
    "pursuit, 3 of 10 x 30": pursuit(gaussian(10, 30), 3),
    "pursuit, 10 of 50 x 200, frame": pursuit(gaussian(50, 200, frame), 10),
    "pursuit, 30 of 200 x 2,000, float32": pursuit(gaussian(200, 2000, FLOAT32), 30),
    "pursuit, 50 of 500 x 5,000": pursuit(gaussian(500, 5000), 50),
    "pursuit, 150 of 500 x 5,000, by columns": pursuit(gaussian(500, 5000, F), 150),
    "pursuit, 100 of 1,000 x 20,000": pursuit(gaussian(1000, 20_000), 100),
    "pursuit, 60 of 512 spikes and 512 cosines": pursuit(spikes_and_cosines, 60),
    "pursuit, 40 of 5,000 x 200": pursuit(gaussian(5000, 200), 40),
    "pursuit, 60 of 1,000 x 10,000, sparse": pursuit(scattered_equations, 60),
}
