"""``emd`` and ``pairwise_emd``: the earth mover's distance between histograms."""

import math
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.checks import check_choice, check_number
from tightfit.core.cluster.spreading import cluster_cores, spread
from tightfit.core.errors import InputError
from tightfit.core.labels import Labels, labelled, listing
from tightfit.core.progress import ignore, progress
from tightfit.transport.costs import METRICS
from tightfit.transport.ground import Line, Network
from tightfit.transport.histograms import Histograms, check_histograms
from tightfit.transport.inputs import check_costs, table_labels
from tightfit.transport.planning import threads_for
from tightfit.transport.points import check_points, distances_between


def emd(
    a: Any,
    b: Any,
    cost: Any = None,
    positions: Any = None,
    period: float | None = None,
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
) -> float:
    """Return the least cost of turning one histogram into another, each scaled to total 1.

    Parameters
    ----------
    a, b : array, Series or dict
        The mass in each bin. Labelled bins are matched by name.
    cost : array, DataFrame, sparse matrix or route list, optional
        The cost of moving unit mass from a bin of ``a`` to a bin of ``b``, as in `solve_transport`.
    positions : array, optional
        In place of ``cost``: a number for each bin, in any order, or a row of coordinates. With
        neither, the bins are one step apart on a line, and labels that are numbers must be in
        even steps.
    period : float, optional
        The line is a circle of this length. Without ``positions`` the bins divide it evenly.
    metric : {"euclidean", "sqeuclidean", "manhattan", "great_circle"}
        The cost between ``positions``, as in `transport_points`.
    n_jobs : int or None
        Threads. None means all cores.

    Examples
    --------
    >>> emd([1, 0, 0, 0], [0, 0, 0, 5])
    3.0
    >>> emd([1, 0, 0, 0], [0, 0, 0, 5], period=360)
    90.0
    """
    first, second = _check_both(("a", "b"), a, b, 1, cost, positions)
    ground = _check_ground(first, second, cost, positions, period, metric)
    shape = (1, 1) if isinstance(ground, Line) else (first.values.size, second.values.size)
    with threads_for(*shape, n_jobs):
        return float(ground.distances(first, second, ignore)[0, 0])


def pairwise_emd(
    H: Any,
    G: Any = None,
    cost: Any = None,
    positions: Any = None,
    period: float | None = None,
    *,
    metric: str = "euclidean",
    n_jobs: int | None = None,
    verbose: bool = False,
) -> FloatArray:
    """Return the `emd` from each row of ``H`` to each row of ``G``.

    The result suits scikit-learn's ``metric="precomputed"``: without ``G``, a symmetric cost gives
    an exactly symmetric table.

    Parameters
    ----------
    H, G : array or DataFrame
        One histogram in each row. ``G`` defaults to ``H``.
    cost, positions, period, metric, n_jobs
        As in `emd`.
    verbose : bool
        Show a progress bar.

    Examples
    --------
    >>> pairwise_emd([[1, 0, 0], [0, 1, 1]], positions=[0, 1, 5])
    array([[0., 3.],
           [3., 0.]])
    """
    first, second = _check_both(("H", "G"), H, H if G is None else G, 2, cost, positions)
    ground = _check_ground(first, second, cost, positions, period, metric)
    pairs = len(first.values) * len(second.values)
    with threads.using(n_jobs), progress("Comparing", pairs, verbose) as advance:
        if cores := cluster_cores():
            return _in_tiles(ground, first, second, 4 * cores)
        return ground.distances(first, second, advance)


def _in_tiles(ground: Line | Network, H: Histograms, G: Histograms, tasks: int) -> FloatArray:
    """Spread about so many parts of the table over a cluster."""
    mirrored = G is H and ground.is_symmetric()
    count = math.isqrt(tasks * (1 + mirrored))
    rows, columns = (
        np.array_split(np.arange(len(x.values)), min(count, len(x.values))) for x in (H, G)
    )
    tiles = [(i, j) for i in rows for j in columns if not mirrored or i[0] <= j[0]]

    def fill(tile: tuple[IndexArray, IndexArray]) -> FloatArray:
        first, second = (
            x._replace(values=x.values[own]) for x, own in zip((H, G), tile, strict=True)
        )
        return ground.distances(
            first, first if mirrored and tile[0][0] == tile[1][0] else second, ignore
        )

    out = np.empty((len(H.values), len(G.values)))
    for (i, j), part in zip(tiles, spread(fill, tiles), strict=True):
        out[np.ix_(i, j)] = part
        if mirrored:
            out[np.ix_(j, i)] = part.T
    return out


def _check_both(
    names: tuple[str, str], a: Any, b: Any, dimensions: int, cost: Any, positions: Any
) -> tuple[Histograms, Histograms]:
    """Return both sides, as one object if they are the same."""
    rows, columns = table_labels(cost)
    if rows is None:
        first = check_histograms(names[0], a, dimensions, labelled(positions)[1], "positions")
        if b is a:
            return first, first
        # Under a cost, the two sides may have different bins. Shared names still go together.
        own = b.columns if dimensions == 2 and hasattr(b, "columns") else labelled(b)[1]
        shared = cost is None or (
            own is not None and first.bins is not None and set(own) == set(first.bins)
        )
        bins = first.bins if shared else None
        return first, check_histograms(names[1], b, dimensions, bins, names[0])
    first = check_histograms(names[0], a, dimensions, rows, "the index of cost")
    if b is a and rows.equals(columns):
        return first, first
    return first, check_histograms(names[1], b, dimensions, columns, "the columns of cost")


def _check_ground(
    first: Histograms, second: Histograms, cost: Any, positions: Any, period: Any, metric: str
) -> Line | Network:
    n, m = first.values.shape[1], second.values.shape[1]
    check_choice("metric", metric, METRICS)
    if cost is not None:
        if positions is not None or period is not None or metric != "euclidean":
            raise InputError("Give either cost, or positions with a period or metric, not both.")
        return Network(check_costs(cost, (n, m), first.bins, second.bins))
    if n != m:
        raise InputError(
            f"The histograms have {n} and {m} bins. Give them the same bins, or pass cost."
        )
    if period is not None and check_number("period", period, 0, 1e70) == 0:
        raise InputError("period must be above 0.")
    if positions is None:
        _check_steps(second.bins)
        positions = np.arange(float(n)) if period is None else np.arange(n) * (period / n)
    points = check_points("positions", labelled(positions)[0], metric)
    if len(points) != n:
        raise InputError(f"positions has {len(points)} entries for {n} bins.")
    squared = metric == "sqeuclidean"
    if points.shape[1] == 1 and not (squared and period):
        return Line(points[:, 0], None if period is None else float(period), squared)
    if period is not None:
        raise InputError(
            "period needs one position for each bin, and a metric that is not squared."
        )
    return Network(distances_between(points, points, metric), not squared)


def _check_steps(bins: Labels) -> None:
    """Refuse to take bins for neighbours if their labels say that they are not."""
    if bins is None or bins.dtype.kind not in "fiu" or len(bins) < 3:
        return
    steps = np.diff(bins.to_numpy(np.float64))
    # Labels are often rounded, as the centres of bins are.
    if not (np.abs(steps - steps.mean()) < 0.2 * abs(steps.mean())).all():
        raise InputError(
            f"The bins {listing(bins)} are not in even steps. Pass their labels as positions, or "
            "pass plain arrays for bins that are one step apart in this order."
        )
