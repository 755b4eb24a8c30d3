"""``enclosing_ellipsoid``: the smallest ellipsoid around points, which is the D design's dual."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from tightfit.core import threads
from tightfit.core.arrays import EPSILON, FloatArray
from tightfit.core.checks import check_finite, check_flag, column_names
from tightfit.core.ellipsoid import Ellipsoid
from tightfit.core.errors import InfeasibleError, UnboundedError
from tightfit.core.stopping import StoppingRule
from tightfit.design.criteria import make_criterion
from tightfit.design.problem import Problem
from tightfit.design.region import Region
from tightfit.design.result import numbered_terms
from tightfit.design.solver.weights import Solution, solve_weights
from tightfit.design.space import Space, check_rows, squared_lengths, triangular_root

_BLOCK = 8192


def enclosing_ellipsoid(
    points: Any,
    centered: bool = False,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> Ellipsoid:
    """Return the ellipsoid of least volume that contains every row of ``points``.

    Minimises, over a centre and a positive definite matrix::

        -log det matrix    where    (x - center)' matrix (x - center) <= 1 for each point x

    Parameters
    ----------
    points : array or DataFrame
        One row for each point.
    centered : bool
        Hold the centre at the origin.
    tol, max_iter, time_limit, n_jobs
        As in `optimal_design`.

    Returns
    -------
    Ellipsoid
        Its certificate's ``dual`` has a weight for each point. Only those on the surface have any.

    Raises
    ------
    UnboundedError
        If the points lie in a plane, so that an ellipsoid can be as thin as one likes.

    Examples
    --------
    >>> ellipsoid = enclosing_ellipsoid([[0, 0], [2, 0], [0, 2], [2, 2]])
    >>> ellipsoid.center.round(6).tolist(), round(ellipsoid.volume / np.pi, 6)
    ([1.0, 1.0], 2.0)
    """
    started, stop = time.perf_counter(), StoppingRule(tol, max_iter, time_limit)
    rows, names = check_rows("points", points), column_names(points)
    check_finite("points", rows, names)
    dimension = rows.shape[1]
    with threads.using(n_jobs):
        solution = _solve_dual(rows, check_flag("centered", centered), names, stop)
    used = np.flatnonzero(solution.x)
    weights, support = solution.x[used], rows[used].astype(np.float64)
    origin = np.zeros(dimension) if centered else support[0]
    shift = np.zeros(dimension) if centered else weights @ (support - origin)
    # For any weights, d times their covariance has a determinant that no ellipsoid's is below.
    shape = triangular_root((support - origin - shift) * np.sqrt(dimension * weights)[:, None])
    bound = 2 * float(np.log(np.abs(shape.diagonal())).sum())
    center, root = origin + shift, np.linalg.inv(shape).T.astype(np.float64)
    radius = _reach(rows, center, root)
    objective = bound + 2 * dimension * float(np.log(radius))
    seconds = time.perf_counter() - started
    certificate = stop.assess(objective, bound, dimension, solution.iterations, seconds)
    stop.warn_if_stopped([certificate])
    return Ellipsoid(center, root / radius, replace(certificate, dual=solution.x), names)


def _solve_dual(rows: Any, centered: bool, names: list[str] | None, stop: StoppingRule) -> Solution:
    size, dimension = rows.shape
    names = names or numbered_terms(dimension)
    if not centered:  # A free centre is a further coordinate of 1.
        lifted = np.ones((size, dimension + 1))
        np.subtract(rows, rows[0], out=lifted[:, :-1], dtype=np.float64)
        rows = lifted
    nothing = np.zeros((0, rows.shape[1]))
    try:
        space = Space(rows, nothing, names if centered else [*names, "1"], "points")
    except InfeasibleError as error:
        normals = error.proof[:dimension]
        sizes = np.abs(normals).max(axis=1) * np.maximum(
            np.abs(rows).max(axis=0)[:dimension], 1e-100
        )
        flat = [
            name
            for name, part, column in zip(names, sizes, rows.T, strict=False)
            if part > 1e-6 * sizes.max() or not column.any()
        ]
        raise UnboundedError(
            f"The points lie in a plane, along {', '.join(flat)}, so no ellipsoid around them is "
            f"the smallest. Drop {normals.shape[1]} of these coordinates, or add points.",
            proof=normals,
        ) from None
    problem = Problem(
        space, nothing, make_criterion("D", space), Region.simplex(1.0, np.ones(size))
    )
    inner = StoppingRule(stop.tol / 4)
    inner.max_iter, inner.deadline = stop.max_iter, stop.deadline
    return solve_weights(problem, inner)


def _reach(rows: Any, center: FloatArray, root: FloatArray) -> float:
    """Return the radius that holds every point, however its distance is rounded."""
    radius, rounding = 0.0, 2 * (len(center) + 2) * EPSILON
    for start in range(0, len(rows), _BLOCK):
        offsets = rows[start : start + _BLOCK] - center
        error = rounding * np.linalg.norm(np.abs(root) @ np.abs(offsets).max(axis=0))
        radius = max(radius, np.sqrt(squared_lengths(offsets @ root.T).max()) + error)
    return float(radius)
