"""Pivots of the network simplex, on a list of routes."""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, FloatArray
from tightfit.core.jit import integer, kernel, subroutine
from tightfit.transport.solver.tree import Node, Tree, reprice

# A saving below this share of the largest price is rounding, summed along a path of the tree.
NOISE = 2.0**-45
_SEARCH = 1.5  # Routes to search for each node that a pivot visits.


class Shortlist(NamedTuple):
    """Routes, by the nodes at their ends."""

    supplier: AnyArray
    customer: AnyArray
    cost: FloatArray


@kernel
def improve(tree: Tree, routes: Shortlist, budget: int) -> tuple[bool, float]:
    """Pivot until no listed route saves anything, or ``budget`` nodes and routes are visited.

    Return whether the plan is the best on this list, and the saving that counts as none.
    """
    noise = NOISE * reprice(tree)
    suppliers, customers, costs, level = routes.supplier, routes.customer, routes.cost, tree.level
    count = len(costs)
    least_block, effort = 8 + int(0.4 * np.sqrt(count)), 0.0
    start = fruitless = 0
    while fruitless < count and budget > 0:
        # The dearer pivots have lately been, the more it pays to search for a good one.
        stop = min(start + least_block + int(_SEARCH * effort), count)
        best, chosen = -noise, 0
        for k in range(np.uint64(start), np.uint64(stop)):
            reduced = costs[k] - level[suppliers[k]] + level[customers[k]]
            if reduced < best:
                best, chosen = reduced, integer(k)
        fruitless += stop - start
        budget -= stop - start
        start = stop if stop < count else 0
        if best < -noise:
            work = _pivot(tree, suppliers[chosen], customers[chosen], costs[chosen], best)
            budget -= work
            effort += (work - effort) / 32
            fruitless = 0
    return fruitless >= count, max(noise, NOISE * reprice(tree))


@subroutine
def _pivot(tree: Tree, supplier: Node, customer: Node, cost: float, reduced: float) -> int:
    """Ship all that can be shipped round the cycle that a route closes. Return the work done."""
    n, parent, size, flow = tree.suppliers, tree.parent, tree.size, tree.flow
    # Climb from both ends to where they meet. Flow falls on the suppliers' routes on one side and
    # on the customers' on the other. Of the routes that empty, the last round the cycle leaves.
    left, right, left_top, right_top = supplier, customer, supplier, customer
    left_room = right_room = np.iinfo(np.int64).max
    steps = 0
    while left != right:
        steps += 1
        if size[left] < size[right]:
            if left < n and flow[left] < left_room:
                left_room, left_top = flow[left], left
            left = parent[left]
        else:
            if right >= n and flow[right] <= right_room:
                right_room, right_top = flow[right], right
            right = parent[right]
    if left_room < right_room:
        inner, outer, top, amount, shift = supplier, customer, left_top, left_room, reduced
    else:
        inner, outer, top, amount, shift = customer, supplier, right_top, right_room, -reduced

    moved, push = size[top], amount if inner < n else -amount
    node, beyond = inner, False
    while node != left:
        flow[node] += -push if node < n else push
        size[node] -= moved if beyond else Node(0)
        beyond |= node == top
        node = parent[node]
    node = outer
    while node != left:
        flow[node] += push if node < n else -push
        size[node] += moved
        node = parent[node]

    _cut(tree, top)
    _graft(tree, inner, outer, top, amount, cost)
    return steps + _shift_levels(tree, inner, shift)


@subroutine
def _cut(tree: Tree, top: Node) -> None:
    """Take a subtree out of the ring."""
    end, previous = tree.last[top], tree.before[top]
    following = tree.after[end]
    tree.after[previous], tree.before[following] = following, previous
    node = tree.parent[top]
    while tree.last[node] == end:
        tree.last[node] = previous
        node = tree.parent[node]


@subroutine
def _graft(tree: Tree, inner: Node, outer: Node, top: Node, amount: int, cost: float) -> None:
    """Hang the subtree of ``top`` from ``outer`` by ``inner``, reversing the path between them."""
    parent, after, before, last, size = tree.parent, tree.after, tree.before, tree.last, tree.size
    moved = size[top]
    node, above, below = inner, outer, Node(0)
    tail = end = last[inner]
    previous, following = before[inner], after[end]
    while True:
        old_parent = parent[node]
        parent[node] = above
        tree.flow[node], amount = amount, tree.flow[node]
        tree.cost[node], cost = cost, tree.cost[node]
        size[node], below = moved - below, size[node]
        if node == top:
            break
        # The old parent follows in the ring, with what it held before and after this branch.
        above, node = node, old_parent
        earlier = before[node]
        after[tail], before[node] = node, tail
        tail, previous = previous, earlier
        if last[node] != end:
            after[tail], before[following] = following, tail
            tail = end = last[node]
            following = after[end]
    while node != outer:
        last[node] = tail
        node = parent[node]
    following = after[outer]
    after[outer], before[inner] = inner, outer
    after[tail], before[following] = following, tail
    while last[node] == outer:
        last[node] = tail
        node = parent[node]


@subroutine
def _shift_levels(tree: Tree, top: Node, shift: float) -> int:
    """Raise the levels in a subtree or, if that is less work, lower all the others."""
    after, before, level = tree.after, tree.before, tree.level
    first, final, count = top, tree.last[top], integer(tree.size[top])
    if 2 * count > len(level):
        first, final, count, shift = after[final], before[first], len(level) - count, -shift
    # Two walks, one from each end, wait for memory at the same time.
    for _ in range(count // 2):
        level[first] += shift
        level[final] += shift
        first, final = after[first], before[final]
    if count % 2:
        level[first] += shift
    return count
