"""A dual point whose gap is of second order in the error, as the objective's own is.

Let a proximal Newton step lead from ``base`` to the answer, under any curvatures W of the rows.
The residual at the base, less ``W Z step``, then meets the answer's conditions of optimality
exactly, so the penalty has no share in its gap. The loss's share is at most its chi-squared
distance from the answer's own residual. That is measured on all rows, so the bound rests on nothing
that the solver claims: a wrong base or W only makes it loose.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.jit import kernel
from tightfit.core.matrix.block import Block
from tightfit.regression.losses.base import Evaluation
from tightfit.regression.losses.likelihood import LONGEST_MOVE, Likelihood, RowValues, Sums

_ROOM = LONGEST_MOVE / 2  # The step on the intercepts has the other half.
_MOST_VALUES = 500_000  # Rows times steps in one pass.


class LastStep(NamedTuple):
    """A step from ``base``, under ``ratio`` times the rows' curvatures at ``anchor``."""

    base: FloatArray
    anchor: FloatArray
    ratio: float


class _Corrected(Evaluation):
    of_residual = False


class _Sums(NamedTuple):
    sums: Sums
    distances: FloatArray

    def __add__(self, other: "_Sums") -> "_Sums":  # type: ignore[override]
        return _Sums(self.sums + other.sums, self.distances + other.distances)


def evaluate(
    loss: Likelihood, variables: IndexArray, coefs: FloatArray, steps: Sequence[LastStep]
) -> Evaluation:
    """Evaluate each row of ``coefs``, with the dual point of the step that led to it."""
    length = max(_MOST_VALUES // (loss.data.rows.n_rows * loss.n_outputs), 7)
    cuts = [slice(first, first + length) for first in range(0, len(steps), length)]
    sums, distances = zip(*(_sum(loss, variables, coefs[c], steps[c]) for c in cuts), strict=True)
    whole = Sums(*map(np.concatenate, zip(*sums, strict=True))) if sums[1:] else sums[0]
    found = loss.balance(whole, _ROOM)
    moved = found.moved + np.sqrt(np.concatenate(distances))
    return _Corrected(**(vars(found) | {"moved": moved}))


def _sum(
    loss: Likelihood, variables: IndexArray, coefs: FloatArray, steps: Sequence[LastStep]
) -> _Sums:
    count, anchors = len(steps), {id(step.anchor): step.anchor for step in steps}
    owners = 2 * count + np.array([list(anchors).index(id(step.anchor)) for step in steps])
    points = np.vstack([coefs, *(step.base for step in steps), *anchors.values()])
    used, ratios = np.flatnonzero(points.any(axis=0)), np.array([step.ratio for step in steps])

    def of_block(block: Block) -> _Sums:
        values = loss.row_values(block, variables[used], points[:, used])
        distances = _correct(*values[:3], loss.responses(block).weights, owners, ratios)
        return _Sums(loss.sum_block(block, RowValues(*(a[:count] for a in values))), distances)

    return loss.data.rows.sum(of_block)


@kernel
def _correct(
    predictors: FloatArray,
    residuals: FloatArray,
    curvatures: FloatArray,
    weights: FloatArray,
    anchors: IndexArray,
    ratios: FloatArray,
) -> FloatArray:
    """Turn the answers' residuals into dual points, and return their chi-squared distances.

    The answers come first, and then their bases. A row that would move too far for the dual to be
    feasible stays where it is.
    """
    count, (_, outputs, n) = len(ratios), predictors.shape
    out, means, fits = np.empty(count), np.empty(n), np.empty(n)
    for s in range(count):
        old, c, moves = curvatures[anchors[s]], curvatures[s], residuals[count + s]
        end, base, residual, ratio = predictors[s], predictors[count + s], residuals[s], ratios[s]
        for i in range(n):
            means[i], fits[i] = 0.0, 1.0
        for k in range(outputs if outputs > 1 else 0):
            for i in range(n):
                means[i] += old[k, i] * (end[k, i] - base[k, i]) / max(weights[i], 1e-300)
        for k in range(outputs):
            for i in range(n):
                move = moves[k, i] - residual[k, i]
                move -= ratio * old[k, i] * (end[k, i] - base[k, i] - means[i])
                moves[k, i], fits[i] = move, fits[i] if abs(move) <= _ROOM * c[k, i] else 0.0
        total = 0.0
        for k in range(outputs):
            for i in range(n):
                move = moves[k, i] if fits[i] > 0 else 0.0
                residual[k, i] += move
                total += move * move / max(c[k, i], 1e-300)
        out[s] = total
    return out
