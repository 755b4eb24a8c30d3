"""A block that is held in float32, where steps on pairs run about three times as fast.

That matrix only proposes coefficients. Their residuals come from the kernel in float64.
"""

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.svm import hinge
from tightfit.svm.dual import steps
from tightfit.svm.dual.block import Block, Part
from tightfit.svm.gram.matrices import CHEAP, Gram

_FEWEST_FREE = 200
_TILE = 256
_PADDING = 64  # The compiler's loops take this many values at a time.


def held_block(gram: Gram, rows: IndexArray, n_free: int) -> Block:
    """Return the block of some rows, on which many steps may be taken."""
    if n_free >= _FEWEST_FREE and _suits(gram, rows):
        return CoarseBlock(gram, rows)
    return Block(gram.block(rows, rows))


def shared_block(gram: Gram, rows: IndexArray) -> Block | None:
    """Return the block of all of a problem's rows, if other folds and values of C will use it."""
    if gram.blocks is None or not hinge.SMALL < len(rows) <= steps.MOST_ROWS:
        return None
    if (key := rows.tobytes()) not in gram.blocks:
        gram.blocks[key] = _rounded(gram, rows) if _suits(gram, rows) else None
    return None if gram.blocks[key] is None else CoarseBlock(gram, rows, gram.blocks[key])


def _suits(gram: Gram, rows: IndexArray) -> bool:
    diagonal = gram.diagonal[rows]
    return gram.cost < CHEAP and gram.definite and 1e-6 < diagonal.min() <= diagonal.max() < 1e6


def _rounded(gram: Gram, rows: IndexArray) -> AnyArray:
    """Return the matrix in float32, with rows that start on a cache line."""
    size, width = len(rows), -(-len(rows) // _PADDING) * _PADDING
    room = np.empty(size * width + 16, np.float32)
    K = room[-(room.ctypes.data // 4) % 16 :][: size * width].reshape(size, width)
    # Steps do not see a constant. Subtracting one keeps digits, and avoids subnormal numbers.
    K[:, size:], level = 0, gram.block(rows[:8], rows[:64]).mean()

    def fill(top: int) -> None:
        tile = gram.block(rows[top : top + _TILE], rows)
        np.subtract(tile, level, out=K[top : top + _TILE, :size], casting="same_kind")

    threads.run(fill, range(0, size, _TILE))
    return K


class CoarseBlock(Block):
    """It goes over to float64 once its steps gain nothing."""

    pace = 25

    def __init__(self, gram: Gram, rows: IndexArray, K: AnyArray | None = None) -> None:
        super().__init__(_rounded(gram, rows) if K is None else K)
        self.gram, self.rows = gram, rows

    def exchange(self, part: Part, accuracy: float, budget: int) -> bool:
        if self.K.dtype == np.float32:
            middle = part.residuals[part.coef < part.upper].max(initial=part.residuals.min())
            trial = Part(part.coef.copy(), part.residuals - middle, *part[2:])
            done = super().exchange(trial, accuracy, budget)
            if self.accept(part, trial.coef) or np.array_equal(trial.coef, part.coef):
                return done
            self.K = self.gram.block(self.rows, self.rows)
        return super().exchange(part, accuracy, budget)

    def among(self, chosen: IndexArray) -> FloatArray:
        return self.gram.block(self.rows[chosen], self.rows[chosen])

    def effect(self, moved: IndexArray, changes: FloatArray) -> FloatArray:
        return self.gram.times(self.rows, self.rows[moved], changes)
