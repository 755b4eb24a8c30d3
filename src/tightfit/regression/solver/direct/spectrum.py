"""One decomposition that gives the ridge fit and its leave-one-out residuals at every alpha."""

import functools
import operator
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import MOST_ENTRIES, whitener
from tightfit.regression.solver.direct.system import System

Part = TypeVar("Part")
# Takes a block, some of its rows and their residuals as targets x rows x alphas.
Use = Callable[[Block, IndexArray, FloatArray], Part]


class ColumnSpectrum:
    """The eigenvalues of ``M'M`` that are not zero, and their directions, one to a column."""

    def __init__(self, system: System, values: FloatArray, directions: FloatArray) -> None:
        self.system, self.values, self.directions = system, values, directions
        self._basis = directions * system.stretch[:, None]

    def coefs(self, target: int, correlations: FloatArray, alphas: FloatArray) -> FloatArray:
        """Return a row of coefficients on Z for each alpha, given the correlations at zero."""
        return (correlations @ self._basis / (self.values + alphas[:, None])) @ self._basis.T

    def leave_one_out(self, correlations: FloatArray, alphas: FloatArray, use: Use[Part]) -> Part:
        """Add up ``use`` of each few rows' residuals, given each target's correlations at zero."""
        data, inverses = self.system.data, 1 / (self.values[:, None] + alphas)
        fits = (correlations @ self._basis)[:, :, None] * inverses
        height = max(400_000 // (len(self._basis) + len(fits) * len(alphas)), 64)

        def of_block(block: Block) -> Part:
            targets = np.array([data.target(block, t) for t in range(len(fits))])
            parts = []
            for rows, tile in data.tiles(block, self.system.columns, height):
                threads.checkpoint()
                turned = tile @ self._basis
                residuals = targets[:, rows, None] - turned @ fits
                leverages = np.square(turned, out=turned) @ inverses + data.centered
                leverages *= block.weights[rows, None] / data.weight
                residuals /= np.maximum(1 - leverages, EPSILON)
                parts.append(use(block, rows, residuals))
            return functools.reduce(operator.iadd, parts)

        return data.rows.sum(of_block)


class RowSpectrum:
    """The same for wide data, from ``M M'``. The eigenvalues may include zeros."""

    def __init__(self, system: System, values: FloatArray, directions: FloatArray) -> None:
        self.system, self.values, self._directions = system, values, directions

    def coefs(self, target: int, correlations: FloatArray, alphas: FloatArray) -> FloatArray:
        """Return a row of coefficients on Z for each alpha."""
        turned = self.system.weighted_target(target) @ self._directions * (self.values > 0)
        inverses = 1 / np.maximum(self.values + alphas[:, None], 1e-300)
        return self.system.from_rows((turned * inverses) @ self._directions.T)

    def leave_one_out(self, correlations: FloatArray, alphas: FloatArray, use: Use[Part]) -> Part:
        """Return ``use`` of all rows' residuals."""
        system, directions = self.system, self._directions
        floor = EPSILON * self.values.max(initial=1.0)
        inverses = 1 / np.maximum(self.values[:, None] + alphas, floor)
        targets = np.array([system.weighted_target(t) for t in range(len(correlations))])
        residuals = directions @ ((targets @ directions)[:, :, None] * inverses)
        residuals /= np.square(directions) @ inverses * system.roots[:, None]
        return use(system.data.rows.whole, system.data.rows.whole.kept, residuals)


def spectrum(system: System, carefully: bool = False) -> ColumnSpectrum | RowSpectrum:
    """Decompose a system, once. ``carefully`` keeps the digits of its smallest eigenvalues."""
    key = "spectrum", system.columns.tobytes(), system.stretch.tobytes(), carefully
    if key not in system.data.memo:
        system.data.memo[key] = _decompose(system, carefully)
    return system.data.memo[key]


def _decompose(system: System, carefully: bool) -> ColumnSpectrum | RowSpectrum:
    data, stretch = system.data, system.stretch
    if (side := system.side) ** 2 > MOST_ENTRIES:
        raise InputError(
            f"X has at least {side:,} rows and columns, and a decomposition takes at most "
            f"{int(MOST_ENTRIES**0.5):,} of the fewer. Cross-validate in folds, such as cv=5."
        )
    with threads.lend_to_blas(side**3):
        if (carefully or system.is_graded) and (white := whitener(data, system.columns)):
            return ColumnSpectrum(system, *_graded(white.root() * stretch))
    gram = system.row_gram() if system.is_wide else data.gram_of(system.columns)
    if not system.is_wide:
        gram *= stretch * stretch[:, None]
    with threads.lend_to_blas(side**3):
        values, directions = linalg.eigh(gram.T, overwrite_a=True, check_finite=False, driver="evd")
    real = values > 32 * EPSILON * values.max(initial=0.0)
    if not system.is_wide:
        return ColumnSpectrum(system, values[real], directions[:, real])
    count = len(values) - data.centered
    return RowSpectrum(system, (values * real)[:count], directions[:, :count])


def _graded(root: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Decompose ``root'root`` by Jacobi's method, which no scaling of the columns disturbs."""
    if not root.size:
        return np.zeros(0), root.T
    wide = len(root) < root.shape[1]
    sizes, left, right, scaling, _, _ = lapack.dgejsv(root.T if wide else root, joba=2, jobp=0)
    return (sizes * (scaling[0] / scaling[1])) ** 2, left if wide else right
