"""A linear machine on partitioned rows, by Newton steps on a rounded hinge.

The solver in memory keeps a multiplier for each row, and the workers keep nothing between passes.
So here a row's multiplier follows from its shortfall alone, and the rounding narrows until the
gap closes. The squared hinge needs none.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.checks import check_class_weights
from tightfit.core.cluster.classes import Census, codes_of
from tightfit.core.cluster.partitions import Partitions
from tightfit.core.errors import InputError
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.moments import starting_shift
from tightfit.core.matrix.partitioned import PartitionedRows, Sums
from tightfit.core.stopping import StoppingRule

_MOST_COLUMNS = 5000
_FIRST_WIDTH = 4.0  # At zero weights, this makes every row curved.
_PATIENCE = 40  # Steps in which the gap must halve.


@dataclass(frozen=True)
class PartitionedLabelled:
    """Rows whose target is the place of their class, and whose weight includes the class's."""

    rows: PartitionedRows
    classes: AnyArray
    class_weights: FloatArray


def check_partitions(X: Any, y: Any, sample_weight: Any, class_weight: Any) -> PartitionedLabelled:
    """Find the classes, in a pass that does not read X."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    partitions = Partitions(X=X, y=y, sample_weight=sample_weight)
    if (width := PartitionedRows(partitions).n_columns) > _MOST_COLUMNS:
        raise InputError(
            f"X has {width:,} columns, and on partitions LinearSVC takes {_MOST_COLUMNS:,}. "
            "LogisticRegression takes any number."
        )
    census = Census.of(partitions)
    assert census is not None
    labels = census.labels
    factors = check_class_weights(class_weight, labels, census.weights)
    present = census.present(factors)
    places = np.searchsorted(present, np.arange(len(labels))).astype(float)

    def read(values: dict[str, Any], weights: FloatArray) -> tuple[FloatArray, FloatArray, None]:
        codes = codes_of(values["y"], labels)
        return places[codes, None], weights * factors[codes], None

    rows = PartitionedRows(partitions, read, 1)
    return PartitionedLabelled(rows, labels[present], factors[present])


class Machine:
    """One class against the rest. Weights end with the intercept, for the shifted columns."""

    def __init__(
        self, rows: PartitionedRows, positive: int, C: float, squared: bool, intercept: bool
    ) -> None:
        self.rows, self.positive, self.C, self.squared = rows, positive, C, squared
        self.columns, self.one = np.arange(rows.n_columns), float(intercept)
        self.shift, self.width = starting_shift(rows, intercept)[:-1], _FIRST_WIDTH

    def solve(self, stop: StoppingRule) -> tuple[FloatArray, float, Certificate]:
        """Return the coefficients, the intercept and their certificate."""
        began, weights = time.perf_counter(), np.zeros(len(self.columns) + 1)
        at, least, bound, best = self._visit(weights), np.inf, 0.0, weights
        steps, halved, record = 0, 0, np.inf
        while True:
            objective, own = weights[:-1] @ weights[:-1] / 2 + at["loss"], self._bound(at)
            if objective < least:
                least, best = objective, weights
            bound = min(max(bound, own), least)
            if least - bound < record / 2:
                halved, record = steps, least - bound
            ended = steps >= min(stop.max_iter, halved + _PATIENCE) or stop.out_of_time()
            if least - bound <= stop.tol * least or ended:
                break
            if not self.squared and at["rounding"] > (objective - own) / 2:
                self.width *= np.clip(np.sqrt(stop.tol * least / 4 / at["rounding"]), 0.2, 0.5)
                at = self._visit(weights)
            (weights, at), steps = self._step(weights, at), steps + 1
        work = max(steps, 1), time.perf_counter() - began
        certificate = stop.assess(float(least), float(bound), float(least), *work)
        return best[:-1], float(best[-1] - best[:-1] @ self.shift), certificate

    def _margins(self, block: Block, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the signs, and their products with the decision values of rows of weights."""
        signs = np.where(block.targets[:, 0] == self.positive, 1.0, -1.0)
        values = block.apply(self.columns, self.shift, weights[:, :-1]) + weights[:, -1:]
        return signs, signs * values

    def _shares(self, shortfalls: FloatArray) -> FloatArray:
        """Return the slopes of the rounded loss, which are the multipliers over the costs."""
        if self.squared:
            return 2 * np.maximum(shortfalls, 0.0)
        return (shortfalls / self.width + 0.5).clip(0.0, 1.0)

    def _visit(self, weights: FloatArray) -> Sums:
        """Make a pass for the objective, the bound and the next step."""

        def of_block(block: Block) -> Sums:
            signs, (margins,) = self._margins(block, weights[None])
            costs, shortfalls = self.C * block.weights, 1 - margins
            hinges, shares = np.maximum(shortfalls, 0.0), self._shares(shortfalls)
            alphas = costs * shares * np.array([signs > 0, signs < 0])
            curved = (shares > 0) & (self.squared | (shares < 1))
            bends = block.reweighted(costs * curved * (2 if self.squared else 1 / self.width))
            hessian: Any = np.zeros((len(weights),) * 2)
            if len(bends.kept):
                hessian = bends.products(
                    self.columns, self.shift, np.full((len(signs), 1), self.one)
                )
            return Sums(
                loss=costs @ (hinges**2 if self.squared else hinges),
                rounding=costs @ (hinges - shares * shortfalls),
                totals=alphas.sum(axis=1),
                squares=alphas @ shares,
                pulls=block.apply_transposed(self.columns, self.shift, alphas),
                hessian=hessian,
            )

        return self.rows.sum(of_block)

    def _bound(self, at: Sums) -> float:
        """Return the dual objective, once the heavier class's multipliers shrink to the other's."""
        totals = at["totals"]
        if not (totals.min() if self.one else totals.max()) > 0:
            return 0.0
        kept = totals.min() / totals if self.one else np.ones(2)
        linear, combined = kept @ totals, (kept * [1, -1]) @ at["pulls"]
        curvature = combined @ combined + self.squared * (kept**2 @ at["squares"]) / 2
        share = linear / curvature if curvature > linear else 1.0
        return float(share * (linear - share * curvature / 2))

    def _gradient(self, weights: FloatArray, at: Sums) -> FloatArray:
        pulls, totals = at["pulls"], at["totals"]
        return np.append(weights[:-1] - pulls[0] + pulls[1], self.one * (totals[1] - totals[0]))

    def _step(self, weights: FloatArray, at: Sums) -> tuple[FloatArray, Sums]:
        """Take Newton's step whole if it ends near the least value on its line."""
        gradient, matrix = self._gradient(weights, at), at["hessian"].copy()
        diagonal = matrix.diagonal() * (1 + 1e-13) + 1.0
        diagonal[-1] = matrix[-1, -1] * (1 + 1e-13) or self.C * self.rows.weight
        np.fill_diagonal(matrix, diagonal)
        step = -np.linalg.solve(matrix, gradient)
        descent, there = float(gradient @ step), self._visit(weights + step)
        if (
            not descent < 0
            or 0.5 * descent <= self._gradient(weights + step, there) @ step <= -0.2 * descent
        ):
            return weights + step, there
        weights = weights + self._search(weights, step, descent) * step
        return weights, self._visit(weights)

    def _search(self, weights: FloatArray, step: FloatArray, descent: float) -> float:
        """Return about the root of the derivative along a step. One pass tries many lengths."""
        lengths = np.append(0.0, 2.0 ** np.array([-20, -15, -11, *range(-8, 2), 3, 6, 12]))

        def of_block(block: Block) -> FloatArray:
            margins, rates = self._margins(block, np.array([weights, step]))[1]
            pulls = self.C * block.weights * rates
            return np.array([pulls @ self._shares(1 - margins - t * rates) for t in lengths])

        for _ in range(4):
            slopes = (weights[:-1] + lengths[:, None] * step[:-1]) @ step[:-1]
            slopes -= self.rows.sum(of_block)
            if slopes[-1] <= 0:
                return float(lengths[-1])
            ends = slice(first := max(int(np.argmax(slopes > 0)) - 1, 0), first + 2)
            root = float(np.interp(0.0, slopes[ends], lengths[ends]))
            if slopes[ends][1] < -2 * descent:
                break
            lengths = np.linspace(lengths[ends][0], lengths[ends][1], 17)
        return root
