"""Move a matrix that nearly matches the entries by as little as will match them."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from tightfit.completion.entries import Entries
from tightfit.completion.factors import Factors
from tightfit.completion.problem import MATCH, Exact
from tightfit.core.arrays import FloatArray
from tightfit.core.stopping import StoppingRule

_NEWTON_STEPS, _MOST_PRODUCTS = 6, 1000


def match(problem: Exact, factors: Factors, stop: StoppingRule) -> Factors:
    """Take Gauss-Newton steps from balanced factors. Keep their rank, or failing that double it."""
    entries, rank, before, wider = problem.entries, factors.rank, np.inf, factors
    for _ in range(_NEWTON_STEPS):
        predictions = factors.at(entries)
        mismatch = problem.mismatch(predictions)
        if mismatch <= MATCH / 30 or not rank or stop.out_of_time():
            return factors
        if mismatch > before / 3:
            break
        before, wider = mismatch, _tangent_step(factors, entries.minus(predictions))
        factors = wider.leading(rank)
    return factors if problem.mismatch(factors.at(entries)) <= MATCH else wider


def _tangent_step(factors: Factors, residual: Entries) -> Factors:
    """Add the shortest ``AV' + UB'`` that best fits the residual, for X's singular vectors U, V."""
    (m, n), k, roots = residual.shape, factors.rank, np.sqrt(factors.sizes())
    U, V, R = factors.P / roots, factors.Q / roots, residual.to_sparse()
    scale = 1 / np.sqrt(np.append(residual.counts / n, residual.column_counts() / m))[:, None]

    def change(x: FloatArray) -> Factors:
        moves = x.reshape(m + n, k) * scale
        return Factors(np.hstack([moves[:m], U]), np.hstack([V, moves[m:]]))

    def adjoint(values: FloatArray) -> FloatArray:
        R.data = transposed.data = values
        return (np.vstack([R @ V, transposed @ U]) * scale).ravel()

    transposed, size = R.T, np.abs(residual.values).max()
    shape = len(residual), (m + n) * k
    operator = LinearOperator(shape, lambda x: change(x).at(residual), adjoint, dtype=float)
    x = lsqr(operator, residual.values / size, atol=1e-7, btol=1e-5, iter_lim=_MOST_PRODUCTS)[0]
    moved = change(x * size)
    moved.Q[:, k:] += factors.Q * roots
    return moved.balanced()
