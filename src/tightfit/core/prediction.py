"""Linear predictions on new rows."""

from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import checks
from tightfit.core.arrays import FloatArray

_TILE = 100_000  # Values of X that are converted to float64 at a time.


def product(X: Any, coefs: FloatArray, names: list[str] | None) -> FloatArray:
    """Return ``X @ coefs.T`` in float64, and refuse values of X that are not finite."""
    with np.errstate(invalid="ignore"):
        if sparse.issparse(X) or X.dtype == np.float64:
            fitted = np.asarray(X @ coefs.T)
        else:
            height = _TILE // X.shape[1] + 1
            tiles = (X[top : top + height].astype(np.float64) for top in range(0, len(X), height))
            fitted = np.concatenate([tile @ coefs.T for tile in tiles])
    if not np.isfinite(fitted).all():  # Such a value spoils its row even at a zero coefficient.
        checks.check_finite("X", X, names)
    return fitted
