"""The penalty on each entry of the precision matrix."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tightfit.core import checks
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.jit import subroutine
from tightfit.core.labels import aligned_square


class Penalty(NamedTuple):
    """Off the diagonal, entry j, k costs ``levels[j, k] * units[j] * units[k]`` times its size.

    ``levels`` has a single row if all its rows are equal, so that one alpha needs no matrix.
    """

    levels: FloatArray
    units: FloatArray
    diagonal: FloatArray

    @classmethod
    def of(cls, alpha: Any, units: FloatArray, penalize_diagonal: bool) -> "Penalty":
        """Take what ``check_alpha`` returned."""
        levels = alpha if isinstance(alpha, np.ndarray) else np.full((1, len(units)), float(alpha))
        diagonal = levels.diagonal() if penalize_diagonal else 0.0
        return cls(levels, units, diagonal * units**2)

    def restricted(self, members: IndexArray) -> "Penalty":
        """Return the penalty among some of the variables."""
        rows = members if len(self.levels) > 1 else np.zeros(1, np.intp)
        levels = self.levels[np.ix_(rows, members)]
        return Penalty(levels, self.units[members], self.diagonal[members])

    def is_free(self) -> bool:
        """Say whether nothing off the diagonal is penalised."""
        own = np.count_nonzero(self.levels.diagonal()) if len(self.levels) > 1 else 0
        return not self.levels[0, -1] and np.count_nonzero(self.levels) == own


@subroutine
def levels_of(penalty: Penalty, j: int) -> FloatArray:
    """Return row j of the levels."""
    return penalty.levels[min(j, len(penalty.levels) - 1)]


def check_alpha(alpha: Any, X: Any, d: int, penalize_diagonal: bool) -> float | FloatArray:
    """Return one penalty, or a symmetric matrix of them in which ``inf`` forbids an edge.

    A frame of them is matched to the columns of X by name.
    """
    if isinstance(alpha, Real | str | None):
        return checks.check_number("alpha", alpha, 0)
    alpha = aligned_square("alpha", alpha, getattr(X, "columns", None), "X")
    matrix = checks.check_floats("alpha", alpha)
    if matrix.ndim == 0:
        return checks.check_number("alpha", float(matrix), 0)
    if matrix.shape != (d, d):
        raise InputError(f"alpha must be a number or a {d} x {d} matrix, not shape {matrix.shape}.")
    for wrong, rule in (
        (~(matrix >= 0), "must not be negative or NaN"),
        (~np.isclose(matrix, matrix.T, rtol=1e-9, atol=0), "must be symmetric"),
        (np.diag(np.isinf(matrix.diagonal()) & penalize_diagonal), "must have a finite diagonal"),
    ):
        if wrong.any():
            j, k = np.argwhere(wrong)[0]
            raise InputError(f"alpha {rule}, but entry ({j}, {k}) is {matrix[j, k]:g}.")
    return np.ascontiguousarray(np.maximum(matrix, matrix.T))
