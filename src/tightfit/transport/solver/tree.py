"""The spanning tree that holds a plan and its prices.

The nodes are the suppliers, then the customers, then a root. Each keeps the route to its parent,
which runs upward from a supplier and downward to a customer. A route to the root is a stand-in:
its flow is stock that is not shipped yet, and its cost is an estimated price plus a penalty.

Flows are integers, so no mass is lost to rounding. Only a supplier's route may be empty. That
makes the tree strongly feasible (Cunningham, 1976), and so ties cannot make the simplex cycle.
"""

from typing import NamedTuple

import numpy as np

from tightfit.core.arrays import AnyArray, BoolArray, FloatArray, IndexArray
from tightfit.core.jit import integer, kernel, subroutine

Node = np.uint32  # Unsigned, so that an index needs no test for wrapping round.


class Tree(NamedTuple):
    """One entry for each node. ``after`` and ``before`` link the nodes in a depth-first ring."""

    suppliers: int
    parent: AnyArray
    after: AnyArray
    before: AnyArray
    last: AnyArray  # The end of the node's subtree in the ring.
    size: AnyArray  # The number of nodes in that subtree.
    flow: AnyArray
    cost: FloatArray
    level: FloatArray  # A supplier's price, or minus a customer's.


@kernel
def plant(supply: AnyArray, demand: AnyArray, u: FloatArray, v: FloatArray, penalty: float) -> Tree:
    """Return the tree in which nothing is shipped. A place without stock is priced at -inf."""
    n = len(supply)
    root = n + len(demand)
    links, reals = np.empty((5, root + 1), Node), np.zeros((2, root + 1))
    flow = np.zeros(root + 1, np.int64)
    tree = Tree(n, links[0], links[1], links[2], links[3], links[4], flow, reals[0], reals[1])
    for node in range(root + 1):
        tree.parent[node], tree.last[node], tree.size[node] = root, node, 1
        tree.after[node] = node + 1 if node < root else 0
        tree.before[node] = node - 1 if node > 0 else root
    tree.last[root], tree.size[root] = root - 1, root + 1
    for node in range(root):
        flow[node] = supply[node] if node < n else demand[node - n]
        price = u[node] if node < n else v[node - n]
        tree.cost[node] = price + penalty if flow[node] else -np.inf
    return tree


@subroutine
def reprice(tree: Tree) -> float:
    """Compute the levels afresh from the routes' costs, and return the largest in size."""
    root = len(tree.parent) - 1
    tree.level[root] = largest = 0.0
    node = tree.after[root]
    for _ in range(root):
        step = tree.cost[node] if node < tree.suppliers else -tree.cost[node]
        tree.level[node] = level = tree.level[tree.parent[node]] + step
        if largest < abs(level) < np.inf:
            largest = abs(level)
        node = tree.after[node]
    return largest


@kernel
def raise_penalty(tree: Tree, rise: float) -> None:
    """Make it dearer to leave stock unshipped."""
    root = len(tree.parent) - 1
    for node in range(root):
        if tree.parent[node] == root:
            tree.cost[node] += rise


@kernel
def unshipped(tree: Tree) -> int:
    """Return the demand that is not met yet."""
    root = len(tree.parent) - 1
    total = 0
    for node in range(tree.suppliers, root):
        if tree.parent[node] == root:
            total += tree.flow[node]
    return total


@kernel
def short_side(tree: Tree) -> BoolArray:
    """Mark the places in the branches that hang from a customer whose demand is not met."""
    root = len(tree.parent) - 1
    short = np.zeros(root, np.bool_)
    node = tree.after[root]
    for _ in range(root):
        above = tree.parent[node]
        short[node] = (
            node >= tree.suppliers and tree.flow[node] > 0 if above == root else short[above]
        )
        node = tree.after[node]
    return short


@kernel
def lacks_only_rounding(tree: Tree, demand: AnyArray, rounding: float) -> bool:
    """Say whether the unmet demand is within the rounding of the customers who are short of it."""
    short, allowed = short_side(tree), 0.0
    for node in range(len(short) - 1):
        if short[node]:  # Counting in units moves each mass by up to two of them.
            allowed += (
                2.0 if node < tree.suppliers else 2 + rounding * demand[node - tree.suppliers]
            )
    return rounding > 0 and unshipped(tree) <= allowed


@kernel
def prices(tree: Tree) -> tuple[FloatArray, FloatArray]:
    """Return the suppliers' prices and the customers'."""
    n = tree.suppliers
    u, v = np.empty(n), np.empty(len(tree.level) - 1 - n)
    for i in range(n):
        u[i] = tree.level[i]
    for j in range(len(v)):
        v[j] = -tree.level[n + j]
    return u, v


@kernel
def used_routes(tree: Tree) -> tuple[IndexArray, IndexArray, AnyArray, FloatArray]:
    """Return the fields of the ``Shipments``, without the stand-ins."""
    n, root = tree.suppliers, len(tree.parent) - 1
    ends, flows, costs = np.empty((2, root), np.intp), np.empty(root, np.int64), np.empty(root)
    k = 0
    for node in range(root):
        above = integer(tree.parent[node])
        if above != root and tree.flow[node]:
            ends[0, k], ends[1, k] = min(node, above), max(node, above) - n
            flows[k], costs[k] = tree.flow[node], tree.cost[node]
            k += 1
    return ends[0, :k], ends[1, :k], flows[:k], costs[:k]
