"""The folder through which a regression reaches a peer in another process or language.

Every file is raw little-endian numbers, which R reads too. A peer is started as
``PEER FOLDER FAMILY``, warms up, and prints a line. For each line ``TOLERANCE SECONDS`` that it
then reads, it calls its solver for about that long and prints its least time. It writes its answer
to ``coefs``, as steps x outputs x terms, with the intercept first.
"""

from pathlib import Path

import numpy as np
from scipy import sparse


def write_problem(folder: Path, X, y, alphas, folds):
    """Write a problem, with X by columns, the layout that most peers prefer."""
    np.array([*X.shape, folds], "<i4").tofile(folder / "shape")
    y.astype(float).tofile(folder / "y")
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
