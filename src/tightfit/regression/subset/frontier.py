"""The open nodes of several sizes' trees, searched in rounds from the lowest bounds."""

import functools
import heapq
import math

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.stopping import StoppingRule
from tightfit.regression.subset.problem import Problem
from tightfit.regression.subset.root import Harvest, Node, Root

_SHORTEST_SLICE = 2e7  # Multiplications, a few milliseconds.
_LONGEST_SLICE = 5e8
_SERIAL_COLUMNS = 25


class Frontier:
    """A heap of nodes for each size in ``enough``, whose search ends at that bound or a proof."""

    def __init__(
        self,
        problem: Problem,
        root: Root,
        losses: FloatArray,
        enough: dict[int, float],
        stop: StoppingRule,
    ) -> None:
        self.problem, self.root, self.enough, self.stop = problem, root, enough, stop
        self.losses = losses
        self.found: dict[int, IndexArray] = {}
        """The added columns of each size that improved on ``losses``."""
        self.work = 0.0
        self._heaps = {size: [root.node(size)] for size in enough}
        self._floors = dict.fromkeys(enough, math.inf)

    def live(self) -> list[int]:
        """Return the sizes that have a node left to search."""
        return [size for size in self._heaps if self._is_live(size)]

    def bound(self, size: int) -> float:
        """Return a loss that no subset of a size is below."""
        lowest = [node.bound for node in self._heaps[size][:1]]
        return min(self.losses[size], self._floors[size], *lowest) * (1 - self.root.slack)

    def search(self, lead: int, allowed: float) -> None:
        """Give some nodes a slice of work each, and about ``allowed`` in all at most."""
        rebuilding = 2 * self.root.matrix.size * len(self.root.matrix)
        room = int(min(allowed, 10 * _LONGEST_SLICE) / rebuilding)
        tasks = self._take(lead, max(room, threads.available()))
        # Longer slices leave fewer open nodes, and pay for rebuilding a large one.
        work = _SHORTEST_SLICE * (1 + sum(map(len, self._heaps.values())) / 50)
        work = min(
            max(min(work, allowed / len(tasks)), _SHORTEST_SLICE, rebuilding), _LONGEST_SLICE
        )
        explore = functools.partial(self._explore, work=work)
        harvests = threads.run(explore, tasks, serial=len(self.root.columns) <= _SERIAL_COLUMNS)
        for (size, _), harvest in zip(tasks, harvests, strict=True):
            if harvest.added is not None and harvest.loss < self.losses[size]:
                self.losses[size], self.found[size] = harvest.loss, harvest.added
            self._floors[size] = min(self._floors[size], harvest.floor)
            self.work += harvest.work
            for node in harvest.open:
                heapq.heappush(self._heaps[size], node)

    def _ceiling(self, size: int) -> float:
        loss = self.losses[size]
        return min(self.enough[size], loss - self.problem.margin(loss) / 2)

    def _is_live(self, size: int) -> bool:
        return bool(self._heaps[size] and self._heaps[size][0].bound < self._ceiling(size))

    def _take(self, lead: int, room: int) -> list[tuple[int, Node]]:
        """Take the lead's lowest nodes, and up to ``room`` of other sizes from the smallest."""
        count, others = max(8, 2 * threads.available()), [s for s in self.live() if s != lead]
        tasks = self._pop(lead, count if others else 2 * count)
        if not self.work:  # Most small trees end within their first slice.
            return tasks + [task for size in others[:room] for task in self._pop(size, 1)]
        end = len(tasks) + min(len(tasks) or 2 * count, room)
        for size in others:
            tasks += self._pop(size, end - len(tasks))
        return tasks

    def _pop(self, size: int, most: int) -> list[tuple[int, Node]]:
        tasks: list[tuple[int, Node]] = []
        while len(tasks) < most and size in self._heaps and self._is_live(size):
            tasks.append((size, heapq.heappop(self._heaps[size])))
        return tasks

    def _explore(self, task: tuple[int, Node], work: float) -> Harvest:
        size, node = task
        if self.stop.out_of_time():
            return Harvest(math.inf, None, math.inf, [node], 0.0)
        best, margin = self.losses[size], self.stop.tol / 2
        return self.root.search(node, size, best, self._ceiling(size), margin, work)
