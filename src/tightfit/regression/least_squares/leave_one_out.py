"""Ridge's exact leave-one-out errors, from one decomposition."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.regression.path_solver import PathSolver
from tightfit.regression.solver.choice import is_unbounded
from tightfit.regression.solver.direct.spectrum import spectrum
from tightfit.regression.solver.direct.system import System


class LeaveOneOut:
    """Each row is left out whole, whatever its weight. The penalty stays as it is."""

    def __init__(self, solver: PathSolver) -> None:
        problem, self._data = solver.problems[0], solver.data
        columns = np.flatnonzero(problem.entry.lower < problem.entry.upper)
        if not (is_unbounded(problem) and problem.entry.l2[columns].all()):
            raise InputError(
                "Leaving one row out has no closed form with bounds or unpenalised columns. "
                "Cross-validate in folds, such as cv=5."
            )
        if self._data.rows.n_rows < 2:
            raise InputError("Leaving one row out needs at least 2 rows, but there is 1 sample.")
        self._spectrum = spectrum(System(self._data, columns, problem.entry.l2[columns] ** -0.5))
        at_zero = columns[:0], np.zeros((1, 0))
        self._correlations = np.array(
            [each.loss.evaluate(*at_zero).correlations[0, columns] for each in solver.problems]
        )

    def grid(self, count: int) -> FloatArray:
        """Return alphas from where the fit is next to nothing to where the penalty is."""
        values = self._spectrum.values[self._spectrum.values > 0]
        values = values if len(values) else np.ones(1)
        return np.geomspace(1e3 * values.max(), 1e-4 * values.min(), count)

    def errors(self, alphas: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the mean squared errors and their standard errors, as alphas x targets.

        With several targets, a last column holds the same for their mean.
        """
        data = self._data

        def moments(block: Block, rows: IndexArray, residuals: FloatArray) -> FloatArray:
            squares, weights = np.square(residuals, out=residuals), block.weights[rows]
            if len(squares) > 1:
                squares = np.concatenate([squares, squares.mean(axis=0, keepdims=True)])
            return np.array([weights @ squares, weights @ np.square(squares)])

        first, second = self._spectrum.leave_one_out(self._correlations, alphas, moments)
        means, count = first.T / data.weight, data.rows.n_rows - 1
        return means, np.sqrt(np.maximum(second.T / data.weight - means**2, 0.0) / count)

    def residuals(self, alphas: FloatArray) -> FloatArray:
        """Return the residuals of the rows that have weight, as rows x targets x alphas."""
        parts = self._spectrum.leave_one_out(self._correlations, alphas, lambda *how: [how[2]])
        return np.concatenate(parts, axis=1).transpose(1, 0, 2)
