"""Solve least squares or ridge by the cheapest factorisation, or a more careful one if it fails."""

import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.projection import MOST_ENTRIES, whitener
from tightfit.core.stopping import StoppingRule
from tightfit.regression.losses.gaussian import Gaussian
from tightfit.regression.problem import Problem
from tightfit.regression.solver.conjugate_gradient import conjugate_gradient
from tightfit.regression.solver.direct.least_squares import least_squares
from tightfit.regression.solver.direct.spectrum import spectrum
from tightfit.regression.solver.direct.system import System
from tightfit.regression.solver.inner import Inner
from tightfit.regression.solver.start import Start

_FEW_ALPHAS = 8  # More than this share one eigendecomposition.
_MOST_PRODUCTS = 5000

Method = Callable[[FloatArray], FloatArray | None]


class DirectSolver(Inner):
    """A method gives a row of coefficients for each alpha, or None to pass them on to the next."""

    takes_all = True

    def __init__(self, problem: Problem, start: Start, stop: StoppingRule, n_alphas: int) -> None:
        super().__init__(problem, start, stop)
        loss, penalty, data = problem.loss, problem.penalty, problem.data
        assert isinstance(loss, Gaussian)
        columns = np.flatnonzero(penalty.lower < penalty.upper)
        self.variables, self._target, self._n_alphas = loss.columns, loss.target, n_alphas
        self._l2 = penalty.l2[columns] * penalty.l2[columns].all()
        stretch = self._l2**-0.5 if self._l2.all() else data.scale[columns]
        self._system = System(data, columns, stretch)
        at_zero = start.correlations
        if start.coef.any():
            at_zero = loss.evaluate(columns[:0], np.zeros((1, 0))).correlations[0]
        self._at_zero = at_zero[columns]
        self._methods: list[Method] = []
        self._precision, self._excused = stop.tol / 10, data.has_gram

    def try_harder(self, afresh: bool) -> None:
        self._precision /= 100
        if len(self._methods) > 1 and not self._excused:
            del self._methods[0]
        self._excused = False  # The first failure may have been the Gram matrix's margin.

    def solve(
        self, chosen: IndexArray, correlations: FloatArray, alphas: FloatArray, roughly: bool
    ) -> FloatArray:
        out, strengths = np.zeros((len(alphas), len(self.coef))), alphas * self._l2.any()
        if len(self._system.columns):
            self._methods = self._methods or self._choose(strengths[0] > 0)
            while (found := self._methods[0](strengths)) is None:
                del self._methods[0]
            out[:, self._system.columns] = found
        self.coef = out[-1].copy()
        return out

    def _choose(self, ridge: bool) -> list[Method]:
        rows = self._system.data.rows
        side = self._system.side
        last: list[Method] = [functools.partial(self._by_gradients, most=_MOST_PRODUCTS)]
        if side**2 > MOST_ENTRIES:
            return last
        if not ridge:
            wide = self._system.is_wide
            return (
                [self._by_cholesky] * wide + [self._by_whitener] + [self._by_spectrum] * wide + last
            )
        direct: list[Method] = [
            self._by_spectrum,
            functools.partial(self._by_spectrum, careful=True),
        ]
        if self._n_alphas <= _FEW_ALPHAS:
            direct[0] = self._by_cholesky
        # Conjugate gradients get the products that a factorisation would cost, if those are many.
        products = (side**3 / 150 + side * rows.n_values / 20) / (3 * rows.n_values + 5e4)
        if rows.is_sparse and not rows.is_partitioned and products > 30 * self._n_alphas:
            most = int(products / self._n_alphas)
            direct.insert(0, functools.partial(self._by_gradients, most=most, may_pass=True))
        return direct + last

    def _by_cholesky(self, alphas: FloatArray) -> FloatArray | None:
        system, out = self._system, []
        right = system.weighted_target(self._target) if system.is_wide else self._at_zero
        for alpha in alphas.tolist():
            if (lower := self._factor(alpha)) is None:
                return None
            out.append(lapack.dpotrs(lower, right, lower=True)[0])
        return system.from_rows(np.array(out)) if system.is_wide else np.array(out)

    def _factor(self, alpha: float) -> FloatArray | None:
        """Return the Cholesky factor for an alpha. The latest is kept for the other targets."""
        system = self._system
        memo, key = system.data.memo, (alpha, system.columns.tobytes(), system.stretch.tobytes())
        if memo.get("factored") != key:
            gram = system.row_gram() if system.is_wide else system.data.gram_of(system.columns)
            diagonal = gram.diagonal() + (alpha if system.is_wide else alpha * self._l2)
            np.fill_diagonal(gram, diagonal)
            with threads.lend_to_blas(len(gram) ** 3 / 3):
                lower, failed = lapack.dpotrf(gram.T, lower=True, overwrite_a=True, clean=False)
            trusted = not failed and (lower.diagonal() ** 2 > 1e-9 * diagonal).all()
            memo["factored"], memo["factor"] = key, lower if trusted else None
        return memo["factor"]

    def _by_spectrum(self, alphas: FloatArray, careful: bool = False) -> FloatArray:
        return spectrum(self._system, careful).coefs(self._target, self._at_zero, alphas)

    def _by_whitener(self, alphas: FloatArray) -> FloatArray | None:
        data, columns = self._system.data, self._system.columns
        if (white := whitener(data, columns)) is None:
            return None
        return least_squares(data, self._target, columns, white, self._at_zero)[None]

    def _by_gradients(
        self, alphas: FloatArray, most: int, may_pass: bool = False
    ) -> FloatArray | None:
        data, columns, out = self._system.data, self._system.columns, []
        coef, null = self.coef[columns], self.problem.loss.null_loss
        for alpha in alphas.tolist():
            ridge = alpha * self._l2

            def product(vector: FloatArray, ridge: FloatArray = ridge) -> FloatArray:
                def of_block(block: Block) -> FloatArray:
                    fitted = data.predictors(block, columns, vector[None])
                    return data.pulls(block, columns, fitted * block.weights)[0]

                return data.rows.sum(of_block) / data.weight + ridge * vector

            def enough(
                step: FloatArray,
                left: FloatArray,
                start: FloatArray = coef,
                ridge: FloatArray = ridge,
            ) -> bool:
                objective = null - (start + step) @ (self._at_zero + left) / 2
                gap = left**2 @ (1 / ridge) / 2 if ridge.any() else left @ left / EPSILON
                return bool(gap <= self._precision * max(float(objective), EPSILON * null))

            right = self._at_zero - product(coef) if coef.any() else self._at_zero
            inverse = 1 / (ridge + 0.01)  # On wide data the ridge term is the better guide.
            step, count = conjugate_gradient(product, right, inverse, enough, most, self.stop)
            if may_pass and count == most:
                return None
            out.append(coef := coef + step)
        return np.array(out)
