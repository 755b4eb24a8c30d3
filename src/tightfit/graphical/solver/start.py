"""A dual matrix to begin with: within its limits, and positive definite."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.errors import UnboundedError
from tightfit.core.jit import kernel
from tightfit.core.stopping import StoppingRule
from tightfit.graphical.covariance import involved
from tightfit.graphical.linear_algebra import Compressed, is_definite, least_eigenpair
from tightfit.graphical.problem import Problem
from tightfit.graphical.solver.ascent import Ascent, regressions

_SAFE_SHARE = 1e-3  # This much of the diagonal outweighs any rounding in S.


@dataclass(frozen=True)
class Warm:
    """The answer at a penalty that was larger by the factor ``1 / ratio``."""

    precision: Compressed
    W: FloatArray
    ratio: float

    def restricted(self, members: IndexArray) -> "Warm":
        """Return the part on some of the variables."""
        precision = Compressed.of(self.precision.to_csr()[members][:, members])
        return Warm(precision, self.W[np.ix_(members, members)], self.ratio)


def warm_start(problem: Problem, components: IndexArray, warm: Warm) -> Ascent:
    """Move the earlier W, in place, toward S. Entries that were on their limits stay on them."""
    W = warm.W
    _blend(problem.S, components, np.full(len(W), (1 - warm.ratio) ** 0.5), warm.ratio, W)
    np.fill_diagonal(W, problem.variances)
    return Ascent(problem, W, *regressions(warm.precision))


def cold_start(
    problem: Problem, components: IndexArray, stop: StoppingRule, careful: bool = False
) -> Ascent:
    """Shrink each variable's covariances by as large a share as all its limits allow."""
    S, variances = problem.S, problem.variances
    shares = 1 / np.maximum(problem.entry_points(), 1.0)
    W = np.empty_like(S)
    _blend(S, components, np.sqrt(1 - shares), 0.0, W)
    np.fill_diagonal(W, variances)
    verify = careful or shares.min() < _SAFE_SHARE
    if verify and not is_definite(W, -_resolution(problem) * variances):
        return _restore(problem, W, stop)
    # A variable's variance given the others is at least what was added to the diagonal.
    added = np.maximum(shares, _SAFE_SHARE) * S.diagonal() + problem.penalty.diagonal
    # That is far too little where alpha is small, and would make the first sweep needlessly exact.
    return Ascent(problem, W, 1 / (added if careful else np.sqrt(added * variances)), None)


def _resolution(problem: Problem) -> float:
    """Return the eigenvalue of a correlation matrix that rounding cannot tell from zero."""
    return 64 * EPSILON * len(problem.S)


def _restore(problem: Problem, W: FloatArray, stop: StoppingRule) -> Ascent:
    """Make W definite where the penalty leaves entries no room, or prove that it cannot be.

    A ridge makes it so. Sweeps then raise its least eigenvalue, part of which pays off the ridge.
    """
    variances, ridge = problem.variances, 1.0
    if problem.penalty.is_free():
        _refuse(problem, least_eigenpair(W, variances)[1], "with alpha 0")
    np.fill_diagonal(W, 2 * variances)
    ascent = Ascent(problem, W, 1 / variances, None)
    while ridge > 0 and not stop.out_of_time():
        ascent.sweep(1e-4, 0.0, stop)
        ascent.sweep(1e-4, 0.0, stop)
        least, direction = least_eigenpair(W, variances)
        if least <= _resolution(problem):
            _refuse(problem, direction, "with so little penalty among them")
        ridge = max(ridge - 0.7 * least, 0.0)
        np.fill_diagonal(W, (1 + ridge) * variances)
        ascent.dual.scale[:] = W.diagonal() ** -0.5
    return ascent


def _refuse(problem: Problem, direction: FloatArray, why: str) -> NoReturn:
    weights = direction / np.sqrt(problem.variances)
    raise UnboundedError(
        f"The covariance is singular: a combination of {involved(problem.labels, direction)} has "
        f"no variance, so {why} the precision is infinite. That happens with dependent columns, "
        "or with no more rows than columns. Raise alpha.",
        proof={"columns": problem.labels, "combination": weights / np.abs(weights).max()},
    )


@kernel
def _blend(
    S: FloatArray, components: IndexArray, shrink: FloatArray, keep: float, W: FloatArray
) -> None:
    """Set W to ``shrink S shrink + keep W`` inside each component, and to zero between them."""
    for j in range(len(S)):
        target, row, own, component = S[j], W[j], shrink[j], components[j]
        for i in range(len(S)):
            value = target[i] * (shrink[i] * own) + (keep * row[i] if keep else 0.0)
            row[i] = value if components[i] == component else 0.0
