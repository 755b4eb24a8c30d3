"""The folder through which a problem reaches a peer in another process or language.

Every file is raw little-endian numbers, which R reads too. A peer is started as
``PEER FOLDER TOLERANCE SECONDS``. It calls its solver once to warm up and then for about
``SECONDS``, and writes its least time to ``seconds`` and its answer to ``coefs``.
"""

import time
from pathlib import Path

import numpy as np
from scipy import sparse


def write_problem(folder: Path, X, y, alphas, folds):
    """Write a problem, with X by columns, the layout that the peers prefer."""
    np.array([*X.shape, folds], "<i4").tofile(folder / "shape")
    y.tofile(folder / "y")
    alphas.tofile(folder / "alphas")
    if sparse.issparse(X):
        X = X.tocsc()
        X.data.tofile(folder / "values")
        X.indices.astype("<i4").tofile(folder / "indices")
        X.indptr.astype("<i4").tofile(folder / "indptr")
    else:
        np.ascontiguousarray(X.T).tofile(folder / "values")


def read_problem(folder: Path):
    """Return the X, y, alphas and folds that ``write_problem`` wrote."""
    rows, columns, folds = map(int, np.fromfile(folder / "shape", "<i4"))
    values = np.fromfile(folder / "values")
    if (folder / "indptr").exists():
        layout = [np.fromfile(folder / name, "<i4") for name in ("indices", "indptr")]
        X = sparse.csc_matrix((values, *layout), shape=(rows, columns))
    else:
        X = values.reshape(columns, rows).T
    return X, np.fromfile(folder / "y"), np.fromfile(folder / "alphas"), folds


def least_time(call, seconds):
    """Return the least time of the calls that fit in ``seconds``, and the last result."""
    times = []
    while sum(times) < seconds or not times:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result
