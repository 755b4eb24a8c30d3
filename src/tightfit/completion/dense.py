"""A complete matrix, with the products that ``Entries`` has for a sparse one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.jit import kernel
from tightfit.core.lanes import LANES, load, multiply_add, padded, spread, store
from tightfit.core.matrix.moments import sums_about
from tightfit.core.matrix.rows import Rows

Result = TypeVar("Result")
_TILE = 200_000  # Values in a copy, which should stay in cache.


@dataclass(frozen=True)
class Dense:
    """An array R of any type and layout. Its products are in float64, and never copy it whole."""

    matrix: AnyArray

    def _over_tiles(self, function: Callable[[Iterator[FloatArray]], Result]) -> list[Result]:
        """Give each task its rows, a few at a time."""
        m, n = self.matrix.shape
        height = max(_TILE // n // 4, 4) * 4
        parts = np.array_split(tops := np.arange(0, m, height), min(len(tops), 8))
        tiles = [(np.asarray(self.matrix[i : i + height], float) for i in part) for part in parts]
        return threads.run(function, tiles)

    def squares(self) -> float:
        """Return the sum of the squared values."""
        return sum(self._over_tiles(lambda tiles: sum(float(np.vdot(x, x)) for x in tiles)))

    def times(self, block: FloatArray) -> FloatArray:
        """Return ``R @ block``."""
        return np.vstack(self._over_tiles(lambda tiles: np.vstack([x @ block for x in tiles])))

    def normal_times(self, block: FloatArray) -> FloatArray:
        """Return ``R.T @ R @ block``, from one read of R."""
        V = padded(block)

        def part(tiles: Iterator[FloatArray]) -> FloatArray:
            total = np.zeros_like(V)
            for tile in tiles:
                whole = np.pad(tile, ((0, -len(tile) % 4), (0, 0))) if len(tile) % 4 else tile
                _add_normal_product(np.require(whole, float, ["C", "W"]), V, total)
            return total

        return np.sum(self._over_tiles(part), axis=0)[:, : block.shape[1]]

    def gram(self) -> FloatArray:
        """Return ``R.T @ R``."""
        m, n = self.matrix.shape
        rows = Rows.of(self.matrix, np.empty((m, 0)), np.ones(m), None)
        return np.ascontiguousarray(sums_about(rows, np.zeros(n), True).products)


@kernel
def _add_normal_product(R: FloatArray, V: FloatArray, out: FloatArray) -> None:
    """Add ``R'RV`` to ``out``, four rows at a time. BLAS is slow for so few columns of V."""
    for i in range(0, len(R), 4):
        a, b, c, d = R[i], R[i + 1], R[i + 2], R[i + 3]
        for lane in range(0, V.shape[1], LANES):
            s0 = s1 = s2 = s3 = spread(0.0)
            for j in range(len(a)):
                v = load(V, (j, lane))
                s0, s1 = multiply_add(a[j], v, s0), multiply_add(b[j], v, s1)
                s2, s3 = multiply_add(c[j], v, s2), multiply_add(d[j], v, s3)
            for j in range(len(a)):
                total = multiply_add(a[j], s0, multiply_add(b[j], s1, load(out, (j, lane))))
                store(out, (j, lane), multiply_add(c[j], s2, multiply_add(d[j], s3, total)))
