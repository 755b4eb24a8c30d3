"""From the user's bounds, budget and constraints to a ``Region``."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray
from tightfit.core.checks import check_finite, check_floats
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.labels import Labels, aligned, is_numbered, labelled
from tightfit.design.region import Region


@dataclass(frozen=True)
class Rows:
    """``low <= matrix @ weights <= high``."""

    matrix: Any
    low: FloatArray
    high: FloatArray


@dataclass(frozen=True)
class Limits:
    """The runs that lower limits force, and the region for the others.

    ``curved`` gives the CVXPY constraints on the weights that the region leaves out.
    """

    lower: FloatArray
    region: Region
    curved: Callable[[Any], list[Any]] | None


def per_candidate(name: str, values: Any, size: int, labels: Labels) -> FloatArray:
    """Return a number for each candidate, from those or from one for all.

    A series is matched to the candidates' ``labels``.
    """
    values, own = labelled(values)
    if own is not None and labels is not None and not own.equals(labels):
        # Either the series was sorted, or V was built from a sorted table and numbered afresh.
        if is_numbered(labels) and len(own) == size and own.isin(labels).all():
            raise InputError(
                f"{name} numbers the candidates in another order than V. Call its sort_index() "
                "to match them by number, or its to_numpy() to match them by position."
            )
        values = aligned(name, values, labels, "V")[0]
    array = check_floats(name, values)
    if array.shape not in ((), (1,), (size,)):
        raise InputError(
            f"{name} must be one number, or one for each of the {size:,} candidates, "
            f"not shape {array.shape}."
        )
    array = np.full(size, array)
    if (bad := np.isnan(array)).any():
        raise InputError(f"{name} is NaN for candidate {np.argmax(bad)}.")
    return array


def read_limits(
    size: int, labels: Labels, runs: int, whole: bool, bounds: Any, constraints: Any
) -> Limits:
    """Bounds count ``runs``, which is 1 for plain weights. Constraints always act on weights."""
    lower, upper = _read_bounds(bounds, size, labels)
    curved = None
    if callable(constraints):
        from tightfit.design.convex import split_constraints

        blocks, curved = split_constraints(constraints, size)
    else:
        blocks = [] if constraints is None else _read_rows(constraints, size)
    blocks = [_absorb_bounds(block, runs, lower, upper) for block in blocks]
    if whole:
        lower, upper = np.ceil(lower - 1e-9) + 0.0, np.floor(upper + 1e-9)
    if (crossed := lower > upper + 1e-14 * runs).any():
        k = int(np.argmax(crossed))
        raise InfeasibleError(
            f"Candidate {k} must get at least {lower[k]:g} and at most {upper[k]:g}.", proof=k
        )
    if lower.sum() > runs * (1 + 1e-12):
        raise InfeasibleError(
            f"The lower bounds total {lower.sum():.12g}, but there is only {runs} to share out.",
            proof=lower.sum(),
        )
    if upper.sum() < runs * (1 - 1e-12):
        raise InfeasibleError(
            f"The upper bounds total {upper.sum():.12g}, and must total at least {runs}.",
            proof=upper.sum(),
        )
    if upper.sum() <= runs * (1 + 1e-12):
        lower = upper
    total = float(runs - lower.sum())
    total = total if total > 1e-12 * runs else 0.0
    region = Region.simplex(total, np.clip(upper - lower, 0, total))
    for block in blocks:
        used, equal = block.matrix @ lower, block.low == block.high
        for sign, side, kept, exact in (
            (1, block.high, equal, True),
            (1, block.high, ~equal & (block.high < np.inf), False),
            (-1, block.low, ~equal & (block.low > -np.inf), False),
        ):
            limits = sign * (side * runs - used)[kept]
            region = region.with_rows(sign * block.matrix[kept], limits, exact)
    return Limits(lower, region, curved)


def _read_bounds(bounds: Any, size: int, labels: Labels) -> tuple[FloatArray, FloatArray]:
    sides = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    if bounds is None:
        sides = (None, None)
    if not (isinstance(sides, tuple | list) and len(sides) == 2):
        raise InputError("bounds must be (lower, upper). Each is a number, an array or None.")
    lower = per_candidate("The lower bound", 0 if sides[0] is None else sides[0], size, labels)
    upper = per_candidate("The upper bound", np.inf if sides[1] is None else sides[1], size, labels)
    return np.maximum(lower, 0), upper


def _read_rows(constraints: Any, size: int) -> list[Rows]:
    blocks = []
    for each in constraints if isinstance(constraints, list | tuple) else [constraints]:
        if not all(hasattr(each, name) for name in ("A", "lb", "ub")):
            raise InputError(
                "constraints must be SciPy's LinearConstraint, a list of them, or a function "
                f"from the weights to CVXPY constraints, not {type(each).__name__}."
            )
        matrix = sparse.csr_array(each.A, dtype=np.float64, copy=True)
        if matrix.shape[1] != size:
            raise InputError(
                f"A constraint has {matrix.shape[1]} columns, but there are {size} candidates."
            )
        blocks.append(Rows(matrix, check_floats("lb", each.lb), check_floats("ub", each.ub)))
    return blocks


def _absorb_bounds(block: Rows, runs: int, lower: FloatArray, upper: FloatArray) -> Rows:
    """Move the rows that hold one weight into the bounds, and return the others."""
    check_finite("A constraint", block.matrix)
    if not ((block.low < np.inf) & (block.high > -np.inf)).all():
        raise InputError("A constraint's limit is NaN, or is infinite on the wrong side.")
    block.matrix.eliminate_zeros()
    lone = np.diff(block.matrix.indptr) == 1
    single = block.matrix[lone]
    sides = np.array([block.low[lone], block.high[lone]]) * runs / single.data
    sides = np.where(single.data > 0, sides, sides[::-1])
    np.maximum.at(lower, single.indices, sides[0])
    np.minimum.at(upper, single.indices, sides[1])
    return Rows(block.matrix[~lone], block.low[~lone], block.high[~lone])
