"""The mean half deviance of a family, as a function of coefficients and intercepts.

Variable ``k * (p + 1) + j`` is output k's coefficient on column j, or its intercept if j is p.

The dual point is the residual after a Newton step on the variables that nothing penalises. If that
step moves no predictor by more than a half, the point is feasible, and the loss's share of the gap
is at most the squared Newton decrement, since a divergence is at most its chi-squared. That share
is convex in the scale t of the dual point, and is the loss itself at 0. Near 1 the chi-squared
of the scaling is the tighter bound, since it is of second order in 1 - t.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.lanes import LANES
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.standardized import DataMatrix
from tightfit.regression.losses import hessian
from tightfit.regression.losses.base import Evaluation, Loss, Output, Projection
from tightfit.regression.losses.family import Family, differentiate, pearson

LONGEST_MOVE = 0.5
_MANY_ROWS, _MANY_COLUMNS = 4000, 20_000  # Of a sparse product that is worth threads.


class RowValues(NamedTuple):
    """One block's weighted values, as steps x outputs x rows, and three sums for each step."""

    predictors: FloatArray
    residuals: FloatArray
    curvatures: FloatArray
    losses: FloatArray
    bends: FloatArray
    squares: FloatArray


@dataclass(frozen=True)
class Expansion:
    """The loss at one point, and its derivatives in some of the variables."""

    loss: float
    correlations: FloatArray
    curvature: float
    hessian: FloatArray
    steepest: float
    """The largest curvature of a row of weight 1."""

    def __add__(self, other: Self) -> "Expansion":
        return Expansion(
            self.loss + other.loss,
            self.correlations + other.correlations,
            self.curvature + other.curvature,
            self.hessian + other.hessian,
            max(self.steepest, other.steepest),
        )


class Likelihood(Loss):
    """The loss of a family other than the Gaussian."""

    has_free_hessians = False
    """Whether a Hessian comes with every pass."""

    def __init__(self, data: DataMatrix, family: type[Family]) -> None:
        self.data, self.family = data, family
        p, self.n_outputs = data.n_columns, data.rows.n_targets
        self.columns = np.tile(np.arange(p + 1), self.n_outputs)
        self.intercepts = np.arange(p, len(self.columns), p + 1)
        self.origin = np.zeros(len(self.columns))
        self._prepared: WeakKeyDictionary[Block, Family] = WeakKeyDictionary()

    def find_origin(self) -> Self:
        """Set ``origin``, ``null_loss`` and ``spread``, which a solve needs."""
        data = self.data
        if data.centered:
            targets, offsets = data.rows.totals()
            level = self.family.link(targets / data.weight)
            self.origin[self.intercepts] = level - offsets / data.weight
        null = self.expand(self.intercepts, self.origin[self.intercepts])
        self.null_loss = max(null.loss, 0.0)
        self.spread = math.sqrt(2 * self.null_loss * null.curvature)
        return self

    def responses(self, block: Block) -> Family:
        """Return a block's rows as the kernels take them."""
        if block not in self._prepared:
            y = np.array(block.targets.T, order="C")
            weights = block.weights / self.data.weight
            self._prepared[block] = self.family(y, weights, self.family.precompute(y))
        return self._prepared[block]

    def predictors(self, block: Block, variables: IndexArray, coefs: FloatArray) -> FloatArray:
        """Return a block's predictors without their offsets, as steps x outputs x rows."""
        columns, places = self.distinct(variables)
        table = np.zeros((len(coefs), self.n_outputs * (len(columns) + 1)))
        table[:, places] = coefs
        if not len(columns):
            return table[:, :, None].repeat(len(block.weights), axis=2)
        table = table.reshape(-1, len(columns) + 1)
        slopes, cuts = table[:, :-1], [slice(None)]
        if self.data.rows.is_sparse and len(columns) > _MANY_COLUMNS and len(table) < LANES:
            cuts = [slice(len(columns) // 2), slice(len(columns) // 2, None)]
        parts = threads.run(lambda c: self.data.predictors(block, columns[c], slopes[:, c]), cuts)
        out = sum(parts[1:], parts[0])
        out += table[:, -1:]
        return out.reshape(len(coefs), self.n_outputs, -1)

    def pulls(self, block: Block, variables: IndexArray, vectors: FloatArray) -> FloatArray:
        """Return the products of some variables' columns with one vector for each output."""
        columns, places = self.distinct(variables)
        return self._pulls(block, columns, vectors).ravel()[places]

    def _pulls(self, block: Block, columns: IndexArray, vectors: FloatArray) -> FloatArray:
        out = np.empty((len(vectors), len(columns) + 1))
        out[:, -1] = vectors.sum(axis=1)
        if len(columns):
            out[:, :-1] = self.data.pulls(block, columns, vectors)
        return out

    def distinct(self, variables: IndexArray) -> tuple[IndexArray, IndexArray]:
        """Return the columns of sorted variables, and their places in a table of just those."""
        p = self.data.n_columns
        if self.n_outputs == 1:
            return variables[variables < p], np.arange(len(variables))
        outputs, own = np.divmod(variables, p + 1)
        used = np.zeros(p + 1, bool)
        used[own] = used[p] = True
        places = used.cumsum() - 1
        return used[:p].nonzero()[0], outputs * (places[p] + 1) + places[own]

    def row_values(self, block: Block, variables: IndexArray, coefs: FloatArray) -> RowValues:
        """Differentiate a block's rows at each step."""
        predictors = self.predictors(block, variables, coefs)
        if block.offsets is not None:
            predictors += block.offsets.T
        residuals, curvatures = np.empty_like(predictors), np.empty_like(predictors)
        sums = differentiate(self.responses(block), predictors, residuals, curvatures)
        return RowValues(predictors, residuals, curvatures, *sums)

    def expand(
        self,
        variables: IndexArray,
        coef: FloatArray,
        curved: IndexArray | None = None,
        basis: hessian.Basis | None = None,
    ) -> Expansion:
        """Make one pass at ``coef``, with the Hessian of the variables ``curved`` if given."""

        def of_block(block: Block) -> Expansion:
            values = self.row_values(block, variables, coef[None])
            return self.expand_block(block, values, variables, curved, basis)

        return self.data.rows.sum(of_block)

    def expand_block(
        self,
        block: Block,
        values: RowValues,
        variables: IndexArray,
        curved: IndexArray | None,
        basis: hessian.Basis | None,
    ) -> Expansion:
        """Return one block's part of ``expand``."""
        curvature, weights = values.curvatures[0], self.responses(block).weights
        second, steepest = np.zeros((0, 0)), 0.0
        if curved is not None:
            second = hessian.of_block(self.data, block, curved, curvature, weights, basis)
            steepest = (curvature / np.maximum(weights, 1e-300)).max()
        first = self.pulls(block, variables, values.residuals[0])
        return Expansion(values.losses[0], first, values.bends[0], second, steepest)

    def sums(self, variables: IndexArray, coefs: FloatArray) -> "Sums":
        """Make one pass for what ``evaluate`` needs."""
        rows = self.data.rows

        def of_steps(some: FloatArray) -> Sums:
            return rows.sum(
                lambda block: self.sum_block(block, self.row_values(block, variables, some))
            )

        tall = rows.is_sparse and rows.n_rows >= max(_MANY_ROWS, rows.n_columns)
        if not tall or rows.is_partitioned or len(coefs) <= LANES:
            return of_steps(coefs)
        # Threads cannot share sparse rows, but they can share the steps.
        groups = [coefs[first : first + LANES] for first in range(0, len(coefs), LANES)]
        return Sums(*map(np.concatenate, zip(*threads.run(of_steps, groups), strict=True)))

    def sum_block(self, block: Block, values: RowValues) -> "Sums":
        """Return one block's part of ``sums``."""
        c, weights = values.curvatures, self.responses(block).weights
        (steps, outputs, _), every = c.shape, np.arange(self.data.n_columns)
        pulls = self._pulls(block, every, values.residuals.reshape(steps * outputs, -1))
        second, squares = values.bends[:, None, None], values.squares[:, None]
        if outputs > 1:
            second, squares = _between_classes(c, weights)
        return Sums(
            values.losses, pulls.reshape(steps, -1), second, squares, pearson(values.residuals, c)
        )

    def evaluate(
        self, variables: IndexArray, coefs: FloatArray, by_rows: bool = False
    ) -> Evaluation:
        return self.balance(self.sums(variables, coefs), LONGEST_MOVE)

    def balance(self, sums: "Sums", room: float) -> Evaluation:
        """Move each dual point to sum to zero, by a step on the intercepts of at most ``room``."""
        losses, correlations, second, squares, misfits = sums
        steps, outputs = len(losses), self.n_outputs
        curvatures = np.maximum(np.trace(second, axis1=1, axis2=2) / outputs, 1e-300)
        slop = moved = np.zeros(steps)
        if self.data.centered:
            pulls = correlations[:, self.intercepts]
            step = _intercept_steps(second, curvatures, pulls)
            longest = np.abs(step).max(axis=1)
            # No entry of a row's Hessian exceeds the diagonal one in its column.
            slop = (np.abs(step) * np.sqrt(squares)).sum(axis=1)
            moved = np.where(longest <= room, np.sqrt(np.abs(step * pulls).sum(axis=1)), np.inf)
        return Evaluation(
            losses, correlations, np.zeros(steps), slop, moved, curvatures, np.sqrt(misfits)
        )

    def saturated(self, scale: float) -> float:
        """Return the log-likelihood of means that equal the responses."""
        return self.data.rows.sum(lambda block: self.saturated_block(block, scale))

    def saturated_block(self, block: Block, scale: float) -> float:
        """Return one block's part of ``saturated``."""
        weights = block.weights * self.data.rows.unit
        return self.family.saturated_log_likelihood(block.targets.T, weights, scale)

    def gap(self, losses: FloatArray, t: FloatArray, moved: FloatArray | float) -> FloatArray:
        return (1 - t) * losses + np.square(moved)

    def gaps(self, evaluation: Evaluation, t: FloatArray) -> FloatArray:
        with np.errstate(invalid="ignore", over="ignore"):
            squared = np.square((1 - t) * evaluation.lengths + evaluation.moved)
        return np.fmin(super().gaps(evaluation, t), squared)

    def projection(self, free: IndexArray, coef: FloatArray) -> Projection | None:
        used = coef.nonzero()[0]
        found = hessian.whiten(self.data, free, lambda *how: self.expand(used, coef[used], *how))
        if found is None:
            return None
        white, at = found
        # No value of a column exceeds the root of the total weight over that of its row.
        lightest = self.data.rows.lightest()
        reach = np.linalg.norm(white.matrix, axis=0).sum() * math.sqrt(self.data.weight / lightest)
        return Projection(white, math.sqrt(at.steepest), LONGEST_MOVE / max(reach, 1e-300))

    def outputs(self, variables: IndexArray, coefs: FloatArray) -> list[Output]:
        p = self.data.n_columns
        owners, columns = np.divmod(variables, p + 1)
        levels = np.zeros((self.n_outputs, len(coefs)))
        levels[owners[columns == p]] = coefs[:, columns == p].T
        masks = [(owners == k) & (columns < p) for k in range(self.n_outputs)]
        return [Output(columns[m], coefs[:, m], levels[k]) for k, m in enumerate(masks)]

    def variables(self, outputs: list[Output]) -> tuple[IndexArray, FloatArray]:
        p = self.data.n_columns
        variables = [np.append(each.columns, p) + k * (p + 1) for k, each in enumerate(outputs)]
        parts = [part for each in outputs for part in (each.coefs, each.levels)]
        return np.concatenate(variables), np.column_stack(parts)

    def losses(self, outputs: list[Output]) -> FloatArray:
        variables, coefs = self.variables(outputs)
        return self.data.rows.sum(lambda block: self.row_values(block, variables, coefs).losses)


class Sums(NamedTuple):
    """Sums over rows for each step. ``second`` is the Hessian in the intercepts."""

    losses: FloatArray
    correlations: FloatArray
    second: FloatArray
    squares: FloatArray
    pearson: FloatArray

    def __add__(self, other: Self) -> "Sums":  # type: ignore[override]
        return Sums(*(a + b for a, b in zip(self, other, strict=True)))


def _between_classes(c: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the Hessian in the intercepts, and each class's sum of ``diagonal^2 / weight``."""
    inverse, eye = 1 / np.maximum(weights, 1e-300), np.eye(c.shape[1])
    across = ((c * inverse) @ c.transpose(0, 2, 1)) * (1 - eye)
    squares = np.array([np.square(hessian.diagonals(each, weights)) @ inverse for each in c])
    return across.sum(axis=2)[:, :, None] * eye - across, squares


def _intercept_steps(second: FloatArray, curvatures: FloatArray, pulls: FloatArray) -> FloatArray:
    """Return the Newton step on the intercepts alone, for each step of a path."""
    if pulls.shape[1] == 1:
        return pulls / curvatures[:, None]
    # Moving all intercepts together changes nothing, so the most curved is held still. The others'
    # rounding then cannot leak into the long step of a class that is all but separated.
    eye, diagonal = np.eye(pulls.shape[1]), np.diagonal(second, axis1=1, axis2=2)
    moving = 1 - eye[diagonal.argmax(axis=1)]
    system = second * moving[:, :, None] * moving[:, None, :]
    system += (1 - moving + 4 * EPSILON * diagonal + 1e-300)[:, :, None] * eye
    return np.asarray(np.linalg.solve(system, (pulls * moving)[:, :, None])[:, :, 0], np.float64)
