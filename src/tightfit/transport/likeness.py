"""What a table of distances says: groups, the vote of neighbours, and a place on a map."""

import math

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.transport.points import transport_points

_MOST_GROUPS = 10
_CLEAR = 0.7  # A mean silhouette from here up shows groups that stand well apart.
_ROOM = 1.6  # Cells of the map for each item.


def find_groups(distances: FloatArray, count: int | None = None) -> IndexArray:
    """Number the items' groups from 0, largest first, by Ward's linkage.

    Without ``count``, take the number of groups, up to ten, that has the best mean silhouette.
    Where none is clear, prefer even sizes, or a few outliers would be the only group to split off.
    """
    n = len(distances)
    if not distances.any():
        return np.zeros(n, np.intp)
    tree = hierarchy.linkage(squareform(distances, checks=False), "ward")
    counts = [count] if count else range(2, min(_MOST_GROUPS, max(n - 1, 2)) + 1)
    cuts = [hierarchy.fcluster(tree, each, "maxclust") - 1 for each in counts]

    def score(cut: IndexArray) -> float:
        if not 0 < cut.max() < n - 1:
            return -1.0
        silhouette = mean_silhouette(distances, cut)
        evenness = min(2 * (1 - np.bincount(cut).max() / n), 1.0)
        return silhouette if silhouette >= _CLEAR else silhouette * evenness

    groups = cuts[0] if count else max(cuts, key=score)
    return np.argsort(np.argsort(-np.bincount(groups), kind="stable"))[groups]


def mean_silhouette(distances: FloatArray, groups: IndexArray) -> float:
    """Say how much nearer items are to their own group than to the next, from -1 to 1."""
    members = groups[:, None] == np.arange(groups.max() + 1)
    totals, sizes = distances @ members, members.sum(axis=0)
    own = totals[members] / np.maximum(sizes[groups] - 1, 1)
    other = np.where(members, np.inf, totals / sizes).min(axis=1)
    counted = (sizes[groups] > 1) & (np.maximum(own, other) > 0)
    own, other = own[counted], other[counted]
    return float(((other - own) / np.maximum(own, other)).sum() / len(groups))


def vote(
    distances: FloatArray, classes: IndexArray, neighbours: int
) -> tuple[IndexArray, FloatArray]:
    """Return each row's class by its nearest columns, and that class's share of their votes.

    A vote weighs the inverse of its distance, so that an exact match decides alone.
    """
    nearest = distances.argsort(axis=1, kind="stable")[:, :neighbours]
    near = np.take_along_axis(distances, nearest, axis=1)
    weights = np.divide(near[:, :1], near, out=np.ones_like(near), where=near > 0)
    votes = np.zeros((len(distances), classes.max() + 1))
    np.add.at(votes, (np.arange(len(distances))[:, None], classes[nearest]), weights)
    return votes.argmax(axis=1), votes.max(axis=1) / votes.sum(axis=1)


def map_cells(distances: FloatArray) -> IndexArray:
    """Give each item its own row and column on a grid, near the items that are like it.

    Classical scaling places the items, and the cheapest transport moves them into cells.
    """
    places = _scale_classically(distances)
    places -= places.min(axis=0)
    width = math.ceil(math.sqrt(1.4 * _ROOM * len(places)))
    shape = np.array([math.ceil(_ROOM * len(places) / width), width])
    extent = places.max(axis=0)
    places *= (shape - 1) / np.where(extent > 0, extent, 1.0)
    cells = np.indices(tuple(shape)).reshape(2, -1).T
    plan = transport_points(
        cells, places, np.ones(len(cells)), np.ones(len(places)), allow_surplus=True
    )
    chosen = cells[plan.rows[plan.columns.argsort()]]
    return chosen - chosen.min(axis=0)


def _scale_classically(distances: FloatArray) -> FloatArray:
    """Return two coordinates for each item, of which the second varies more."""
    n = len(distances)
    if n < 2 or not distances.any():
        return np.zeros((n, 2))
    products = -((distances / distances.max()) ** 2)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    if n < 200:
        values, vectors = np.linalg.eigh(products)
    else:
        from scipy.sparse.linalg import eigsh

        values, vectors = eigsh(products, 2, which="LA", v0=np.random.default_rng(0).random(n))
    return vectors[:, -2:] * (values[-2:] > 1e-9 * values[-1])
