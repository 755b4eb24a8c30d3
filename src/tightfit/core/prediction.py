"""Linear predictions on new rows."""

from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import checks, threads
from tightfit.core.arrays import FloatArray
from tightfit.core.matrix.dense import DenseBlock, readable


def product(X: Any, coefs: FloatArray, names: list[str] | None) -> FloatArray:
    """Return ``X @ coefs.T`` in float64, and refuse values of X that are not finite."""
    if sparse.issparse(X) or (X := readable(X)).dtype == np.float64:
        with np.errstate(invalid="ignore"):
            fitted = np.asarray(X @ coefs.T)
    else:  # NumPy would first copy all of X into float64.
        block, width = DenseBlock(X, np.empty((len(X), 0)), np.ones(len(X))), X.shape[1]
        with threads.using(None):
            fitted = block.apply(np.arange(width), np.zeros(width), np.atleast_2d(coefs)).T
        fitted = fitted.reshape(len(X), *coefs.shape[:-1])
        if not (X.flags.c_contiguous or coefs.all()):  # Unused columns were not read.
            checks.check_finite("X", X, names)
    if not np.isfinite(fitted).all():  # Such a value spoils its row even at a zero coefficient.
        checks.check_finite("X", X, names)
    return fitted
