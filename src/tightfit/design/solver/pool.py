"""Some candidates, laid out once for many searches among them."""

from typing import Any

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import Variance, WorstVariance, inverse_root
from tightfit.design.problem import Problem
from tightfit.design.solver import exchange

MOVABLE = 192  # One search moves at most this many runs.
_WORK = 1e9  # One search reads at most this many values, so that Ctrl-C gets through.
_LINE = 64  # The bytes in a cache line, and in the widest vector.


class Pool:
    """The candidates at some ``places``. Counts have one entry for each of them."""

    def __init__(self, problem: Problem, places: IndexArray) -> None:
        self.part = problem.restrict(places)
        region, criterion = self.part.region, problem.criterion
        self.contrasts = criterion.contrasts if isinstance(criterion, Variance) else None
        loads = region.matrix.T.toarray() if region.has_rows else np.zeros((len(places), 0))
        self.loads = np.ascontiguousarray(np.hstack([loads, -loads[:, region.equal]]))
        self.limits = np.append(region.limits, -region.limits[region.equal]) + 1e-13 * region.total
        self._columns: dict[Any, AnyArray] = {}

    def value(self, counts: FloatArray) -> float:
        return self.part.criterion.value(self._information(counts))

    def descend(
        self, counts: FloatArray, rng: np.random.Generator, stop: StoppingRule
    ) -> FloatArray:
        """Swap while that helps.

        The least eigenvalue has no formula for a swap. So E lowers the trace criterion of
        ``N - t B``, which that eigenvalue rules as t nears it.
        """
        contrasts, value = self.contrasts, self.value(counts)
        worst = isinstance(self.part.criterion, WorstVariance)
        weighting = 0.0 if contrasts is None else contrasts @ contrasts.T
        for level in (0.5, 0.8, 0.95, 0.999) if worst else (0.0,):
            while not stop.out_of_time():
                found = self.search(counts, rng, contrasts, -level * value * weighting)
                if not (better := self.value(found)) > value * (1 + 1e-12):
                    break
                counts, value = found, better
        return counts

    def search(
        self,
        counts: FloatArray,
        rng: np.random.Generator,
        contrasts: FloatArray | None,
        shift: FloatArray | float = 0.0,
        kicks: int = 0,
        tenure: int = 0,
        tolls: FloatArray | None = None,
    ) -> FloatArray:
        """Search on the information plus ``shift``: for a trace, or without contrasts for D."""
        root, rows = inverse_root(self._information(counts) + shift), self.part.rows
        if root is None:
            return counts
        forms = [root @ root.T]
        if contrasts is not None:
            turned = root.T @ contrasts
            spread = root @ turned
            forms.append(spread @ spread.T / np.vdot(turned, turned))
        tolls = np.zeros(len(rows)) if tolls is None else tolls
        tolls = tolls * (len(root) if contrasts is None else 1)
        runs = _movable(counts, rows, forms[-1], tolls)
        # A search that wanders needs few digits, and float32 doubles its speed.
        columns = self._turned(np.float32 if tenure else np.float64)
        width = columns.shape[1]
        state = exchange.State(
            rows=rows,
            columns=columns,
            forms=np.array(forms),
            own=np.empty((len(forms), width), columns.dtype),
            cross=_aligned(len(forms) * len(runs), width, columns.dtype).reshape(
                len(forms), -1, width
            ),
            runs=runs.copy(),
            room=self.part.region.upper - counts,
            loads=self.loads,
            spare=self.limits - counts @ self.loads,
            tolls=tolls,
        )
        steps = min(8 * len(runs) + 20, int(_WORK / (state.cross.size + columns.size)) + 5)
        kicks, best = min(kicks, steps), runs.copy()
        exchange.search(state, rng.random((kicks + steps, 2)), kicks, tenure, best)
        return counts + np.bincount(best, None, len(rows)) - np.bincount(runs, None, len(rows))

    def _information(self, counts: FloatArray) -> FloatArray:
        used = counts.nonzero()[0]
        rows = self.part.rows[used]
        return self.part.prior + (rows.T * counts[used]) @ rows

    def _turned(self, kind: Any) -> AnyArray:
        if kind not in self._columns:
            count, terms = self.part.rows.shape
            columns = _aligned(terms + -terms % 4, count + -count % 16, kind)
            columns[:terms, :count] = self.part.rows.T
            columns[terms:] = columns[:, count:] = 0
            self._columns[kind] = columns
        return self._columns[kind]


def _aligned(rows: int, width: int, kind: Any) -> AnyArray:
    """Return an empty table whose vectors do not straddle cache lines."""
    size = rows * width * np.dtype(kind).itemsize
    memory = np.empty(size + _LINE, np.uint8)
    start = -memory.ctypes.data % _LINE
    return memory[start : start + size].view(kind).reshape(rows, width)


def _movable(
    counts: FloatArray, rows: FloatArray, form: FloatArray, tolls: FloatArray
) -> IndexArray:
    """List the runs. Of too many, keep those that add least, and few copies of each."""
    used = counts.nonzero()[0]
    copies = counts[used].astype(np.intp)
    if copies.sum() <= MOVABLE:
        return used.repeat(copies)
    order = np.argsort((rows[used] @ form * rows[used]).sum(axis=1) - tolls[used], kind="stable")
    return used[order].repeat(np.minimum(copies[order], max(MOVABLE // len(used), 1)))[:MOVABLE]
