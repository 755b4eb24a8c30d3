"""From classes to kernel machines for each pair of them, and back.

The dual coefficients have scikit-learn's layout: a column for each row of X, and a row for each
class other than that row's own.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import BoolArray, FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.progress import Advance, ignore
from tightfit.core.stopping import StoppingRule
from tightfit.svm import calibration
from tightfit.svm.dual.problem import Problem
from tightfit.svm.dual.solver import solve
from tightfit.svm.gram.matrices import Gram
from tightfit.svm.labelled import Labelled

Pair = tuple[int, int]
"""The positive class and the negative one."""


def all_pairs(n_classes: int) -> list[Pair]:
    """Return the machines. Of two classes the second is positive, and of more the first."""
    return [(1, 0)] if n_classes == 2 else list(itertools.combinations(range(n_classes), 2))


@dataclass(frozen=True)
class Machines:
    """Every pair's solution. The intercepts go with the kernel matrix as it was centred."""

    dual: FloatArray
    intercepts: FloatArray
    certificates: list[Certificate]
    weights: Sequence[FloatArray | None]
    """Each pair's weights of the columns, where its dual coefficients could not hold them."""


class OneAgainstOne:
    """The problems of all pairs of classes."""

    def __init__(self, data: Labelled) -> None:
        self.data, self.pairs, self._costs = data, all_pairs(len(data.classes)), data.costs
        codes = np.where(self._costs > 0, data.codes, -1)
        self._members = [(codes == code).nonzero()[0] for code in range(len(data.classes))]

    def problem(self, gram: Gram, pair: Pair, C: float) -> Problem:
        """Return one pair's problem."""
        rows = np.sort(np.concatenate([self._members[code] for code in pair]))
        signs = 2.0 * (self.data.codes[rows] == pair[0]) - 1
        return Problem(gram, rows, signs, C * self._costs[rows])

    @staticmethod
    def places(pair: Pair, problem: Problem) -> tuple[IndexArray, IndexArray]:
        """Return the index of one pair's coefficients among those of all."""
        return np.where(problem.signs > 0, *layers(pair)), problem.rows

    def solve(
        self,
        gram: Gram,
        C: float,
        stop: StoppingRule,
        start: FloatArray | None = None,
        advance: Advance = ignore,
    ) -> Machines:
        """Solve every pair, from zero or from some dual coefficients."""
        dual = np.zeros((len(self._members) - 1, len(self._costs)))

        def solve_pair(pair: Pair) -> tuple[float, Certificate, FloatArray | None]:
            problem = self.problem(gram, pair, C)
            places = self.places(pair, problem)
            machine = solve(problem, stop, None if start is None else start[places])
            dual[places] = machine.coef
            advance(1)
            return machine.intercept, machine.certificate, machine.weights

        # A few large machines are better shared out inside.
        inside = len(self.pairs) < 4 * threads.available() and len(self._costs) > 8000
        solved = threads.run(solve_pair, self.pairs, inside)
        intercepts, certificates, weights = zip(*solved, strict=True)
        return Machines(dual, np.array(intercepts), list(certificates), weights)

    def to_user_units(self, gram: Gram, machines: Machines) -> tuple[FloatArray | None, FloatArray]:
        """Return all pairs' weights if any needs them, and the intercepts for uncentred rows."""
        has_weights = any(each is not None for each in machines.weights)
        if not (has_weights or gram.is_offset):
            return None, machines.intercepts
        problems = ((pair, self.problem(gram, pair, 1.0)) for pair in self.pairs)
        terms = [(p.rows, machines.dual[self.places(pair, p)]) for pair, p in problems]
        if not has_weights or (linear := gram.linear) is None:
            return None, machines.intercepts - [gram.offset(*each) for each in terms]
        weights = np.array(
            [
                linear.design.combine(*each)[:-1] if own is None else own
                for each, own in zip(terms, machines.weights, strict=True)
            ]
        )
        return weights, machines.intercepts - weights @ linear.centre

    def calibrate(
        self, gram: Gram, C: float, stop: StoppingRule, dual: FloatArray, folds: IndexArray
    ) -> FloatArray:
        """Return each pair's sigmoid."""

        def sigmoid(pair: Pair) -> tuple[float, float]:
            problem = self.problem(gram, pair, C)
            rows, coef = problem.rows, dual[self.places(pair, problem)]
            residuals = problem.signs - problem.fitted(coef)

            def decide(held: BoolArray) -> FloatArray:
                return solve(
                    problem.with_costs(problem.costs * ~held), stop, coef, residuals
                ).values

            return calibration.calibrate(
                decide, folds[rows], problem.signs, self.data.weights[rows]
            )

        return np.array(threads.run(sigmoid, self.pairs))


def layers(pair: Pair) -> tuple[int, int]:
    """Return the rows of the dual coefficients that hold a pair's positive and negative class."""
    positive, negative = pair
    return negative - (negative > positive), positive - (positive > negative)


def decision_values(
    gram: Gram, rows: IndexArray, dual_coef: FloatArray, counts: IndexArray
) -> FloatArray:
    """Return each pair's values without intercepts, for support vectors sorted by class."""
    every = np.arange(dual_coef.shape[1])
    if len(counts) == 2:
        return gram.times(rows, every, dual_coef[0].copy())[:, None]
    groups = np.split(every, np.cumsum(counts)[:-1])
    parts = np.array([gram.times(rows, group, dual_coef[:, group].T) for group in groups])
    first, second = np.triu_indices(len(counts), 1)
    return (parts[first, :, second - 1] + parts[second, :, first]).T


def tally(values: Iterable[FloatArray], n_classes: int) -> FloatArray:
    """Return each class's votes, plus under a third of one by its summed decision values.

    ``values`` gives an array for each pair, and the classes become a new last axis.
    """
    votes: list[Any] = [0] * n_classes
    sums = votes.copy()
    for (positive, negative), value in zip(all_pairs(n_classes), values, strict=True):
        won = value > 0
        votes[positive], votes[negative] = votes[positive] + won, votes[negative] + ~won
        sums[positive], sums[negative] = sums[positive] + value, sums[negative] - value
    leaning = np.stack(sums, axis=-1)
    return np.stack(votes, axis=-1) + leaning / (3 * (np.abs(leaning) + 1))


def winners(scores: FloatArray, break_ties: bool = False) -> IndexArray:
    """Return the class with the most votes. A tie goes to the first, unless it is broken."""
    return (scores if break_ties else scores.round()).argmax(axis=-1)
