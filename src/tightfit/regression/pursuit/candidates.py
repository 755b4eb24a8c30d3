"""The columns that are likely to block the next steps, which alone are read during those."""

import math

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.matrix import strided
from tightfit.core.matrix.block import Scaling
from tightfit.regression.pursuit.kernels import ORTHOGONAL
from tightfit.regression.pursuit.system import System

_IN_CACHE = 100_000  # So many values are quicker to read than to choose among.


class Candidates:
    """``columns`` of A, as the first of ``storage``. Of a sparse or small A, they are all."""

    def __init__(self, system: System) -> None:
        (m, n), self.system, self.storage = system.shape, system, system.block.storage
        self.columns, self.is_whole = system.columns, True
        self._spare = max(n // 16, 48)
        if isinstance(self.storage, strided.Strided):
            self._copy = np.empty((0, m))
            if m * n > _IN_CACHE and n > 2 * self._spare:
                self.columns, self.is_whole = self.columns[:0], False
            elif self.storage.row_step > 1 and m * n <= _IN_CACHE:
                self._gather(self.columns)

    def renew(
        self, levels: FloatArray, slopes: FloatArray, residual: FloatArray, needed: IndexArray
    ) -> None:
        """Choose those that are ``needed``, the first to block, and those that may soon after."""
        lengths, length = self.system.column_lengths, math.sqrt(residual @ residual)
        speeds, rooms = np.abs(slopes), np.maximum(1 - levels * np.sign(slopes), 1e-14)
        moving = speeds > ORTHOGONAL * length * lengths
        moving[needed] = False
        first = np.argmax(moving * speeds / rooms)
        # The residual turns with each step, which changes a slope by about this much.
        doubt = lengths * (2 * length / math.sqrt(len(residual)))
        urgency = (np.maximum(slopes * np.sign(levels), 0.0) + doubt) / (1 + 1e-9 - np.abs(levels))
        np.maximum(urgency, (speeds + doubt) / rooms, out=urgency)
        urgency[needed] = urgency[first] = np.inf
        count = min(max(len(needed) + self._spare, len(self.columns)), len(levels))
        wanted = np.zeros(len(levels), bool)
        wanted[np.argpartition(urgency, -count)[-count:]] = True
        places = np.append(np.flatnonzero(~wanted[self.columns]), range(len(self.columns), count))
        wanted[self.columns] = False
        self.columns = np.resize(self.columns, count)
        self.columns[places := places.astype(np.intp)] = wanted.nonzero()[0]
        self._gather(places)

    def _gather(self, places: IndexArray) -> None:
        system, (m, n) = self.system, self.system.shape
        if len(self._copy) < len(self.columns):  # Room costs no memory until it is used.
            known, self._copy = self._copy, np.empty((min(2 * len(self.columns), n), m))
            self._copy[: len(known)] = known
            flat = self._copy.ravel()
            flat.flags.writeable = False  # As the kernels have it for any other array.
            self.storage = strided.Strided(flat, 1, m)
        plain, rows = Scaling(system.zeros, system.zeros, np.ones(n)), np.arange(m)
        where = system.block.storage, rows, places, self.columns
        strided.gather(*where, plain, np.ones(m), self._copy, 0, len(places))
