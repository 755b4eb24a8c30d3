"""The sums of a linear machine over partitioned rows.

The workers keep nothing between passes. A row's multiplier follows from the weights at which the
earlier rounds ended, so each pass carries those, and each block finds its multipliers again.
"""

from typing import Any, NamedTuple

import numpy as np

from tightfit.core.arrays import FloatArray
from tightfit.core.matrix.block import Block
from tightfit.core.matrix.partitioned import PartitionedRows, Sums
from tightfit.svm import hinge
from tightfit.svm.linear import systems
from tightfit.svm.linear.problem import Candidate, Plane, Terms, stretch_for
from tightfit.svm.linear.smoothed import Line, Rounding, Smoothed


class History(NamedTuple):
    """The share that all rows began with, and each round's rounding and last weights."""

    share: float
    roundings: tuple[Rounding, ...] = ()
    weights: tuple[FloatArray, ...] = ()

    def then(self, rounding: Rounding, weights: FloatArray) -> "History":
        """Return the history with one more round."""
        return History(self.share, (*self.roundings, rounding), (*self.weights, weights))


class _Replay(NamedTuple):
    """One block's values at the end of a history."""

    signs: FloatArray
    costs: FloatArray
    shortfalls: FloatArray
    shares: FloatArray

    @property
    def coef(self) -> FloatArray:
        return self.signs * self.costs * self.shares


class PartitionedProblem:
    """One class against the rest, on rows whose target is their class, less ``centre``."""

    def __init__(
        self,
        rows: PartitionedRows,
        centre: FloatArray,
        positive: int,
        C: float,
        squared: bool,
        intercept: bool,
    ) -> None:
        self.rows, self.centre, self.positive, self.C = rows, centre, positive, C
        self.size, self.width, self.squared = rows.n_rows, rows.n_columns, squared
        self.columns, self.one = np.arange(self.width), float(intercept)
        self.cap = np.inf if squared else 1.0

    def typical(self) -> tuple[float, float]:
        """Return the mean of the rows' costs, and that of their squared lengths."""
        moments = self.rows.surveyed(False)
        squares = moments.about(np.append(self.centre, 0.0)).second[:-1].sum()
        return self.C * moments.weight / self.size, squares / moments.weight

    def smoothed(self, weights: FloatArray, share: float) -> Smoothed:
        """Return the state at some weights, with one share for all rows."""
        return _Passes(self, weights, History(share))

    def visit(self, history: History) -> Sums:
        """Make a pass for both objectives, the gradient and the moments of the curved rows."""

        def of_block(block: Block) -> Sums:
            at = self._replay(block, history)
            sums = self._sums(block, at, at.coef)
            curved = block.reweighted(at.costs * ((at.shares > 0) & (at.shares < self.cap)))
            if len(curved.kept):
                ones = np.full((len(at.signs), 1), self.one)
                sums["moments"] = curved.products(self.columns, self.centre, ones)
            totals = np.bincount(self._kinds(at), at.coef, 4)
            return sums + Sums(totals=totals, worst=[at.shortfalls[block.kept].max()])

        return self.rows.sum(of_block)

    def terms(self, weights: FloatArray, sums: Sums) -> Terms:
        """Return both objectives from the sums of a pass."""
        curvature = sums["pull"][:-1] @ sums["pull"][:-1] + self.squared * sums["squares"] / 2
        objective = weights[:-1] @ weights[:-1] / 2 + sums["loss"]
        return Terms(float(objective), float(sums["linear"]), float(curvature))

    def score(self, plane: Plane, shortfalls: FloatArray | None = None) -> Candidate:
        """Return what the end of a round proves, in a pass with its multipliers balanced."""
        history, last = plane.coef
        kept, stretch = last["totals"].copy(), stretch_for(max(last["worst"])) or 1.0
        if self.one:
            hinge.balance(kept, np.array([0.0, np.inf, 0.0, np.inf]))
        kept /= np.where(last["totals"] != 0, last["totals"], 1.0)

        def of_block(block: Block) -> Sums:
            at = self._replay(block, history)
            stretched = at._replace(shortfalls=1 - stretch * (1 - at.shortfalls))
            return self._sums(block, stretched, at.coef * kept[self._kinds(at)])

        sums = self.rows.sum(of_block)
        options = (plane.weights, last["loss"]), (stretch * plane.weights, sums["loss"])
        found = [(self.terms(w, Sums(sums, loss=loss)), w) for w, loss in options]
        terms, weights = min(found, key=lambda each: each[0].objective)
        return Candidate(Plane(weights, None), terms.objective, terms.bound)

    def _replay(self, block: Block, history: History) -> _Replay:
        signs, W = 2.0 * (block.targets[:, 0] == self.positive) - 1, np.array(history.weights)
        shares: Any = history.share
        values = block.apply(self.columns, self.centre, W[:, :-1]) + W[:, -1:]
        for rounding, row in zip(history.roundings, values, strict=True):
            shortfalls = 1 - signs * row
            shares = rounding.levels(shares, shortfalls).clip(0.0, self.cap)
        return _Replay(signs, self.C * block.weights, shortfalls, shares)

    def _kinds(self, at: _Replay) -> Any:
        """Number the rows by their sign and by whether they are below their limit."""
        return 2 * (at.signs > 0) + (at.shares < self.cap)

    def _sums(self, block: Block, at: _Replay, coef: FloatArray) -> Sums:
        pull = block.apply_transposed(self.columns, self.centre, coef[None])[0]
        return Sums(
            loss=at.costs @ np.maximum(at.shortfalls, 0.0) ** (1 + self.squared),
            linear=coef @ at.signs,
            squares=coef[block.kept] @ (coef[block.kept] / at.costs[block.kept]),
            pull=np.append(pull, self.one * coef.sum()),
        )


class _Passes(Smoothed):
    """Each point of a line search takes one pass, which also serves the next step."""

    slack = 0.5

    def __init__(self, problem: PartitionedProblem, weights: FloatArray, past: History) -> None:
        super().__init__(weights, problem.squared)
        self.problem, self.past = problem, past

    def begin(self, rounding: Rounding) -> float:
        self.rounding = rounding
        self._settle(self._visit(self.weights))
        return self.problem.terms(self.weights, self.sums).objective

    def newton_step(self) -> FloatArray:
        if "moments" not in self.sums:
            return systems.flat_step(self.gradient(), self.problem.C)
        moments, slope = self.sums["moments"], self.rounding.slope
        return systems.step_by_moments(moments, slope, self.problem.one, self.gradient())

    def along(self, direction: FloatArray) -> Line:
        self._direction, self._tried = direction, (0.0, self.sums)

        def line(length: float) -> tuple[float, float, bool]:
            sums = self._visit(self.weights + length * direction)
            self._tried = length, sums
            bend = direction @ sums["moments"] @ direction if "moments" in sums else 0.0
            return (self.pull - sums["pull"]) @ direction, self.rounding.slope * bend, True

        return line

    def move(self, length: float) -> None:
        self.weights = self.weights + length * self._direction
        self._settle(self._tried[1] if self._tried[0] == length else self._visit(self.weights))

    def end(self) -> tuple[Plane, Terms]:
        self.past = self.past.then(self.rounding, self.weights)
        terms = self.problem.terms(self.weights, self.sums)
        return Plane(self.weights, (self.past, self.sums)), terms

    def _visit(self, weights: FloatArray) -> Sums:
        return self.problem.visit(self.past.then(self.rounding, weights))

    def _settle(self, sums: Sums) -> None:
        self.sums, self.pull = sums, sums["pull"]
