"""Solve a problem with a constraint for each row, by adding only the rows that turn out broken."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

import numpy as np

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.piecewise.program import Answer


class Relaxation(Protocol):
    """The problem with some of its rows. A row has two sides, 1 and -1."""

    def shortfalls(self, theta: FloatArray) -> FloatArray:
        """Return how far each row is from being met, times the side at fault: 0 if it is met."""

    def restrict(self, rows: IndexArray, sides: FloatArray) -> Answer:
        """Add rows and solve. The multipliers, or the proof, are for all rows added so far."""


def rounds(relaxation: Relaxation, start: FloatArray) -> Iterator[Answer]:
    """Yield answers with a multiplier for each row, times its side. The last is optimal.

    The proof of an ``InfeasibleError`` is such multipliers too.
    """
    short = relaxation.shortfalls(start)
    n, batch = len(short), 200 + 3 * len(start)
    # The start says little about which rows matter, so the first batch is a spread of them.
    rows = np.arange(n) if n <= 2 * batch else np.random.default_rng(0).choice(n, batch, False)
    taken, sides = np.empty(0, np.intp), np.empty(0)
    while len(rows):
        new_sides = np.where(short[rows] < 0, -1.0, 1.0)
        taken, sides = np.append(taken, rows), np.append(sides, new_sides)
        try:
            answer = relaxation.restrict(rows, new_sides)
        except InfeasibleError as error:
            error.proof = np.bincount(taken, sides * error.proof, n)
            raise
        yield replace(answer, dual=np.asarray(np.bincount(taken, sides * answer.dual, n), float))
        short = relaxation.shortfalls(answer.theta)
        # What the solver lets pass on the rows that it has is no reason to add others.
        noise = max((sides * short[taken]).max(), 16 * EPSILON * np.abs(answer.theta).sum())
        rows = np.flatnonzero((short > noise) | (short < -noise))
        if len(rows) > batch:
            rows = rows[np.argpartition(np.abs(short[rows]), -batch)[-batch:]]
        batch += batch // 4  # Copies of one row may fill a batch.
