"""Decide by a linear program whether the likelihood rises for ever along some direction."""

import functools

import numpy as np
from scipy import optimize

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import SeparationError
from tightfit.core.matrix.block import Block
from tightfit.core.waiting import interruptibly
from tightfit.regression.losses.likelihood import Likelihood

_NAMED = 8
_QUICK = 10_000  # Values of a linear program that ends before anybody could interrupt it.
_ROUNDING = 1e-9


def separation(
    loss: Likelihood, variables: IndexArray, signs: FloatArray | None = None
) -> SeparationError | None:
    """Return the error for a direction that no row's loss rises along, if some row's falls.

    ``signs`` keeps a variable's change at least 0 where it is 1, and at most 0 where it is -1. The
    direction has the least l1 norm, so it names few columns. Rows enter as they are violated.
    """
    data, m = loss.data, len(variables)
    signs = np.zeros(m) if signs is None else signs

    def total(block: Block) -> FloatArray:
        sides = loss.family.margins(block.targets).sum(axis=1) * (block.weights > 0)[:, None]
        return loss.pulls(block, variables, np.ascontiguousarray(sides.T))

    if not m or not (gain := data.rows.sum(total)).any():
        return None
    costs = np.tile(np.where(loss.columns[variables] < data.n_columns, 1.0, 1e-6), 2)
    tops = np.where(np.concatenate([signs < 0, signs > 0]), 0.0, np.inf)
    limits, rows = np.column_stack([np.zeros(2 * m), tops]), gain[None] / np.abs(gain).max()
    while True:
        threads.checkpoint()
        floors = np.eye(1, len(rows))[0]
        tight = {"primal_feasibility_tolerance": _ROUNDING / 10}
        program = costs, np.hstack([-rows, rows]), -floors
        solve = functools.partial(optimize.linprog, *program, bounds=limits, options=tight)
        found = interruptibly(solve) if rows.size > _QUICK else solve()
        if found.status != 0:
            return None
        direction = found.x[:m] - found.x[m:]
        violated = _violated(loss, variables, direction)
        if not len(violated):
            return _error(loss, variables, direction)
        if (violated[0] == rows).all(axis=1).any():  # Rounding keeps this row from holding.
            return None
        rows = np.vstack([rows, violated])


def _violated(loss: Likelihood, variables: IndexArray, direction: FloatArray) -> FloatArray:
    """Return the constraints of some rows whose loss rises along the direction."""
    data, allowed = loss.data, -_ROUNDING * np.abs(direction).sum()
    outputs, own = np.divmod(variables, data.n_columns + 1)
    columns, places = np.unique(np.append(own, data.n_columns), return_inverse=True)

    def of_block(block: Block) -> list[FloatArray]:
        sides = loss.family.margins(block.targets[block.kept])
        moves = loss.predictors(block, variables, direction[None])[0][:, block.kept]
        margins = np.einsum("isk,ki->is", sides, moves)
        worst = np.argsort(margins, axis=None)[: 2 * len(variables) + 20]
        rows, side = np.divmod(worst[margins.ravel()[worst] < allowed], margins.shape[1])
        if not len(rows):
            return []
        tile = block.dense(block.kept[rows], columns[:-1], data.scaling.shift)
        tile = (tile - data.remainder[columns[:-1]]) * data.factor[columns[:-1]]
        values = np.column_stack([tile, np.ones(len(rows))])[:, places[:-1]]
        return [values * sides[rows, side][:, outputs]]

    return np.vstack([np.empty((0, len(variables))), *data.rows.sum(of_block)])


def _error(loss: Likelihood, variables: IndexArray, direction: FloatArray) -> SeparationError:
    data, table = loss.data, np.zeros((loss.n_outputs, loss.data.n_columns + 1))
    table.ravel()[variables] = direction * (np.abs(direction) > 1e-10 * np.abs(direction).max())
    sizes = np.abs(table[:, :-1]).max(axis=0)
    used = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    slopes = table[:, :-1] / data.scale
    intercept = table[:, -1] - slopes @ data.means[: data.n_columns]
    unit = np.abs(slopes).max() or 1.0
    slopes, intercept = slopes / unit, intercept / unit
    names = [data.rows.name(j) for j in used]
    listed = ", ".join(map(repr, names[:_NAMED])) + (", ..." if len(names) > _NAMED else "")
    subject = f"Columns {listed} separate" if len(names) > 1 else f"Column {listed} separates"
    what = "the classes" if loss.family.has_classes else "some counts of zero from the rest"
    along = ""
    if loss.n_outputs == 1:
        slopes, intercept = slopes[0], intercept[0]
        if len(names) <= _NAMED:
            terms = [f"{slopes[j]:+.4g}*{name}" for j, name in zip(used, names, strict=True)]
            along = f" along {' '.join(terms)} {intercept:+.4g}"
    firth = ", use Firth's correction (firth=True)" if loss.n_outputs == 1 else ""
    return SeparationError(
        f"{subject} {what}, so the likelihood has no maximum: it keeps rising{along}. "
        f"Add a penalty{firth}, or drop or merge what separates.",
        proof={"columns": names, "direction": slopes, "intercept": intercept},
    )
