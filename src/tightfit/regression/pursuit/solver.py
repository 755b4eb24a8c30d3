"""Raise the dual objective along the residual, and let each column that blocks the way enter."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import lsmr

from tightfit.core.arrays import EPSILON, AnyArray, FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.labels import listing, names_at
from tightfit.core.progress import Advance
from tightfit.core.stopping import StoppingRule
from tightfit.regression.pursuit.candidates import Candidates
from tightfit.regression.pursuit.kernels import Active, run
from tightfit.regression.pursuit.system import ACCURACY, System

_EXACT = 1e-13
_SLICE = 200_000_000  # Multiplications between two looks at the clock.
_MOST_VALUES = 200_000_000  # In the orthogonal basis of the active columns.


@dataclass(frozen=True)
class Solution:
    """A solution of the scaled system, unless a limit came first, and a feasible dual point."""

    coef: FloatArray
    dual: FloatArray
    iterations: int


def solve(system: System, stop: StoppingRule, advance: Advance) -> Solution:
    """Keep ``|A'u| <= 1`` and fit b by the columns where that is tight, until the fit is exact.

    A batch of steps looks at likely columns alone. It is taken back if it passed over another.
    """
    (m, n), lengths = system.shape, system.column_lengths
    active, size, dual = _with_room(None, system, 0), 0, np.zeros(m)
    candidates, missed = Candidates(system), system.columns[:0]
    levels, slopes = system.transpose_times(np.array([dual, system.b]))
    steps, batch, least, stalls, most = 0, 16, math.inf, 0, 0
    rough = None  # The first answer within the rounding of a coarse type.
    while (square := float(active.residual @ active.residual)) > _EXACT**2 and size < m:
        pause = _EXACT if rough or system.precision == EPSILON else 200 * system.precision
        if (
            square < pause**2
            and square <= system.rounding(coef := _coef(system, active, size)) ** 2
        ):
            rough = Solution(coef, system.feasible_dual(dual, levels), steps)
        # In exact arithmetic every step shortens the residual, so no set of columns comes twice.
        least, stalls = (square, 0) if square < least else (least, stalls + 1)
        if steps >= stop.max_iter or stop.out_of_time() or stalls > 100:
            completed = _completed(system, active, size)
            return rough or Solution(completed, system.feasible_dual(dual, levels), steps)
        if size == len(active.z):
            active = _with_room(active, system, size)
        before = None
        if not candidates.is_whole:
            candidates.renew(
                levels, slopes, active.residual, np.append(active.columns[:size], missed)
            )
            before = size, dual.copy(), [part.copy() for part in _in_use(active, size)]
        each = m * size + system.block.n_values * len(candidates.columns) // n
        allowed = min(_SLICE // (each + 1) + 1, stop.max_iter - steps, batch if before else 4 * m)
        chosen = candidates.storage, candidates.columns, system.row_factors, lengths, levels
        size, taken = run(active, size, dual, *chosen, int(allowed), pause**2)
        found = system.transpose_times(np.array([dual, active.residual]))
        if before and len(broken := _broken(found[0], candidates.columns)):
            size, dual[:], batch, missed = (
                *before[:2],
                max(taken // 2, 1),
                np.union1d(missed, broken),
            )
            for part, known in zip(_in_use(active, size), before[2], strict=True):
                part[:] = known
            continue
        (levels, slopes), missed, batch = found, missed[:0], batch + batch // 2 + 1
        if not taken and square <= ACCURACY**2:
            break
        # To fit the rounding of redundant rows is impossible, or lets it decide the answer.
        if rough and (not taken or system.cancels(dual, levels)):
            return rough
        if not taken:
            raise _inconsistent(system, active.residual)
        advance(max(size - most, 0))
        steps, most = steps + taken, max(most, size)
    coef = _coef(system, active, size)
    coef[np.abs(coef) * lengths < _EXACT] = 0.0
    return Solution(coef, system.feasible_dual(dual, levels), steps)


def _broken(levels: FloatArray, candidates: IndexArray) -> IndexArray:
    """Return the other columns that should have blocked the way."""
    broken = np.abs(levels) > 1 + 1e-11
    broken[candidates] = False
    return broken.nonzero()[0]


def _in_use(a: Active, size: int) -> list[AnyArray]:
    return [a.Q[:size], a.R[:size, :size], a.residual, *(x[:size] for x in (a.z, *a[-3:]))]


def _with_room(old: Active | None, system: System, size: int) -> Active:
    """Return room for more active columns, with the first ``size`` of ``old``."""
    m, n = system.shape
    room = min(max(2 * size, 500_000 // m, 8), m, n + 1, _MOST_VALUES // m)
    if room <= size:
        raise InputError(
            f"The solution needs over {size:,} columns of {m:,} equations, which is more than "
            "basis_pursuit holds. Use a sparse linear programming solver."
        )
    residual = system.b.copy() if old is None else old.residual
    factors = np.empty((room, m)), np.empty((room, room)), np.empty(room)
    new = Active(*factors, residual, np.empty(room, np.intp), np.empty(room), np.empty(room))
    if old is not None:
        for part, known in zip(new, old, strict=True):
            part[tuple(map(slice, known.shape))] = known
    return new


def _coef(system: System, active: Active, size: int) -> FloatArray:
    coef = np.zeros(system.shape[1])
    coef[active.columns[:size]] = active.signs[:size] * active.weights[:size]
    return coef


def _completed(system: System, active: Active, size: int) -> FloatArray:
    """Add the shortest correction that meets the equations, as far as 200 passes find it."""
    correction = lsmr(system.operator(), active.residual, atol=0, btol=1e-12, conlim=0, maxiter=100)
    return _coef(system, active, size) + correction[0]


def _inconsistent(system: System, residual: FloatArray) -> InfeasibleError:
    """The residual is orthogonal to every column but not to b, which is Farkas's proof."""
    shares = np.abs(residual) / np.abs(residual).max()
    rows = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares > 1e-6)]
    named = listing(names_at(system.labels, np.append(np.sort(rows[:8]), rows[8:])))
    fault = f"rows {named} contradict each other"
    if len(rows) == 1:
        fault = f"row {named} of A is zero where b is not"
    proof = residual * system.row_factors
    return InfeasibleError(
        f"A w = b has no solution: {fault}. The nearest w misses by {np.linalg.norm(residual):.1e} "
        "of the length of b. Check those equations, or use Lasso if b is noisy.",
        proof=proof / (residual @ system.b * system.unit),
    )
