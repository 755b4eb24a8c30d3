"""A problem with more columns than rows, restated in the span of its rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import linalg, sparse

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.piecewise.design import Design
from tightfit.svm.separation.problem import Problem

_TILE = 1_000_000


def reduce(problem: Problem) -> tuple[Problem, Callable[[FloatArray], FloatArray]]:
    """Return a problem with the same distances between rows, and the way back for its theta."""
    design, units, n = problem.design, problem.units, problem.design.height
    step = len(units) if sparse.issparse(design.X) else max(_TILE // n, n)
    gram = np.zeros((n, n))
    with threads.lend_to_blas(n * n * len(units)):
        for first in range(0, len(units), step):
            columns = np.arange(first, min(first + step, len(units)))
            tile = design.narrowed(columns).take(np.arange(n))[:, :-1] * (1 / units[columns])
            gram += tile @ tile.T
        values, vectors = linalg.eigh(gram, driver="evd", overwrite_a=True)
    kept = values > 8 * EPSILON * np.sqrt(n) * values[-1]
    kept[-1] = True
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept]
    small = Design.of(vectors * roots, None, np.full(n, 1 / n), intercept=True)

    def back(theta: FloatArray) -> FloatArray:
        coef, intercept = small.to_user(theta)
        mix = vectors @ (coef / np.where(roots > 0, roots, 1.0))
        return np.append(design.combine(mix)[:-1] / units**2, intercept)

    return replace(problem, design=small, units=1 / small.scale), back
