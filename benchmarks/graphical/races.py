"""Race the graphical lasso against R's glassoFast at equal accuracy.

Both get the same correlation matrix, and one function scores both answers. The peer's threshold
falls from a loose one until its worst step is within ``ACCURACY`` per variable of tightfit's bound.
"""

import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.graphical import problems
from benchmarks.harness import (
    DATA,
    ENVIRONMENTS,
    Figure,
    Ratio,
    duration,
    least_time,
    peak_megabytes,
)
from tightfit import GraphicalLasso, GraphicalLassoCV, SparseDiscriminant
from tightfit.graphical.path import graphical_lasso_path

ACCURACY = 1e-6
SECONDS = 0.5  # Each contestant repeats for this long, and its least time counts.
LIMIT = 60  # The seconds after which one run of the peer is cut off.
THRESHOLDS = [10 ** (-k / 2) for k in range(17)]  # The peer's default is 1e-4.
PEER = [ENVIRONMENTS / "glassofast/bin/Rscript", Path(__file__).with_name("peers.R")]


def objective(S, P, alpha, diagonal):
    P = (P + P.T) / 2
    try:
        log_det = 2 * np.log(np.linalg.cholesky(P).diagonal()).sum()
    except np.linalg.LinAlgError:
        return np.inf
    paid = np.abs(P).sum() - (0 if diagonal else P.trace())
    return (S * P).sum() - log_det + alpha * paid


def excess(S, precisions, alphas, bounds, diagonal):
    """Return the worst step's distance from its bound, per variable."""
    steps = zip(precisions, alphas, bounds, strict=True)
    return np.max([objective(S, P, alpha, diagonal) - bound for P, alpha, bound in steps]) / len(S)


def glasso_fast(matrices, alphas, diagonal, start, threshold, seconds, timeout=None):
    """Return the least time for the paths of all the matrices, and the first one's precisions."""
    with tempfile.TemporaryDirectory() as name:
        folder, shape = Path(name), matrices[0].shape
        for file, values in ("S", matrices), ("alphas", alphas), ("size", shape[0]):
            np.array(values, float).tofile(folder / file)
        arguments = [folder, threshold, seconds, start, int(diagonal)]
        subprocess.run([*PEER, *map(str, arguments)], check=True, timeout=timeout)
        precisions = np.fromfile(folder / "precisions").reshape(-1, *shape)
        return np.fromfile(folder / "seconds")[0], precisions


def peer(S, alphas, bounds, diagonal, start, limit):
    """Return the time at the loosest accurate threshold and that threshold, or None if cut off."""
    for threshold in THRESHOLDS:
        try:
            seconds, precisions = glasso_fast(
                [S], alphas, diagonal, start, threshold, SECONDS / 2, limit + 2
            )
        except subprocess.TimeoutExpired:
            return None
        if excess(S, precisions, alphas, bounds, diagonal) <= ACCURACY:
            return seconds, threshold
    return None


def race(title, load, alphas, diagonal=False):
    S = problems.correlations(load())
    options = {"covariance": "precomputed", "penalize_diagonal": diagonal}
    if len(alphas) == 1:
        call = functools.partial(GraphicalLasso(alphas[0], **options).fit, S)
    else:
        call = functools.partial(graphical_lasso_path, S, alphas, **options)
    call()
    seconds, fit = least_time(call, SECONDS)
    precisions = [fit.precision_] if len(alphas) == 1 else [P.toarray() for P in fit.precisions]
    certificates = [fit.certificate_] if len(alphas) == 1 else fit.certificates
    bounds = [each.bound for each in certificates]
    assert excess(S, precisions, alphas, bounds, diagonal) <= ACCURACY
    remarks = [f"{np.count_nonzero(precisions[-1]) / len(S) - 1:.0f} neighbours per variable"]

    best = LIMIT, None
    for start in ["cold"] if len(alphas) == 1 else ["cold", "warm"]:
        limit = min(LIMIT, 1.5 * best[0] + 1)
        found = peer(S, alphas, bounds, diagonal, start, limit)
        result = (
            f"over {limit:.0f} s" if found is None else f"{duration(found[0])}, thr {found[1]:.0e}"
        )
        remarks.append(f"{start}: {result}")
        best = found if found is not None and found[0] < best[0] else best
    rival = "glassoFast" if best[1] else "glassoFast over"
    return [Ratio(title, seconds, rival, best[0], 3, "; ".join(remarks))]


def large():
    X = problems.chain(1000, 10_000)
    model = GraphicalLasso(0.15, standardize=True)
    model.fit(X[:, :300])
    began = time.perf_counter()
    megabytes, _ = peak_megabytes(lambda: model.fit(X))
    seconds = time.perf_counter() - began
    measured = f"{duration(seconds)}, {megabytes / 1000:.1f} GB, {len(model.edges()):,} edges"
    title = "10,000 variables from 1,000 rows, alpha 0.15"
    return [Figure(title, f"{measured}, {model.certificate_.status}", "8 GB")]


def discriminant():
    table = pd.read_csv(DATA / "classification" / "golub.csv.gz")
    y, X = table.pop("class"), table.to_numpy()
    SparseDiscriminant().fit(X[:, :300], y)
    figures = []
    for alpha, columns in ("cv", 1000), (0.1, X.shape[1]):
        model = SparseDiscriminant(alpha)
        seconds, _ = least_time(functools.partial(model.fit, X[:, :columns], y), 0)
        title = f"discriminant on {columns:,} of Golub's columns, alpha {alpha}"
        figures.append(Figure(title, f"{duration(seconds)}, {len(model.edges()):,} edges"))
    return figures


def choosing():
    figures = []
    for title, X in ("chain", problems.chain(500, 1000)), ("stocks", problems.stock_returns()):
        for criterion in "ebic", "cv":
            model = GraphicalLassoCV(criterion=criterion, standardize=True)
            model.fit(X[:, :300])
            seconds, _ = least_time(functools.partial(model.fit, X), 0)
            megabytes, _ = peak_megabytes(functools.partial(model.fit, X))
            measured = f"{duration(seconds)}, {megabytes:.0f} MB, {len(model.path_.alphas)} alphas"
            figures.append(Figure(f"choosing alpha by {criterion}, {title}", measured))
    return figures


def small():
    from sklearn import covariance

    X = problems.chain(100, 10)
    ours, theirs = GraphicalLasso(0.1).fit(X), covariance.GraphicalLasso(0.1)
    seconds, rival = (least_time(functools.partial(m.fit, X), SECONDS)[0] for m in (ours, theirs))
    return [Ratio("100 x 10, from rows", seconds, "scikit-learn", rival, 1, "at its defaults")]


def compiling():
    code = (
        "import time, numpy; from tightfit import GraphicalLasso as G; t = time.perf_counter(); "
        "G(0.3).fit(numpy.random.default_rng(0).standard_normal((99, 300)).cumsum(1) / 9); "
        "print(time.perf_counter() - t)"
    )
    with tempfile.TemporaryDirectory() as empty:
        command = ["env", f"NUMBA_CACHE_DIR={empty}", sys.executable, "-c", code]
        seconds = float(subprocess.run(command, check=True, capture_output=True).stdout)
    return [Figure("the first fit, which compiles", duration(seconds), "20 s")]


_CHAIN = functools.partial(problems.chain, 500, 1000)
_RANDOM = functools.partial(problems.random_graph, 500, 1000)
_FACTORS = functools.partial(problems.factors, 500, 1000)
_STOCKS = problems.stock_returns
_PATH = np.geomspace(0.6, 0.1, 10).tolist()
RACES = {
    "chain": lambda: race("chain of 1,000, alpha 0.1", _CHAIN, [0.1]),
    "chain-sparse": lambda: race("chain of 1,000, alpha 0.3", _CHAIN, [0.3]),
    "chain-diagonal": lambda: race("chain of 1,000, alpha 0.1 with diagonal", _CHAIN, [0.1], True),
    "random": lambda: race("random graph of 1,000, alpha 0.1", _RANDOM, [0.1]),
    "factors": lambda: race("five factors in 1,000, alpha 0.3", _FACTORS, [0.3]),
    "stocks": lambda: race("452 stocks, alpha 0.1", _STOCKS, [0.1]),
    "stocks-sparse": lambda: race("452 stocks, alpha 0.4", _STOCKS, [0.4]),
    "stocks-dense": lambda: race("452 stocks, alpha 0.02", _STOCKS, [0.02]),
    "chain-path": lambda: race("chain of 1,000, path", _CHAIN, _PATH),
    "stocks-path": lambda: race("452 stocks, path", _STOCKS, _PATH),
    "small": small,
    "choosing": choosing,
    "discriminant": discriminant,
    "large": large,
    "compiling": compiling,
}
