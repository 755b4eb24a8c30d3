"""The values of a user's CVXPY loss, and the constant that makes it a density."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tightfit.core.arrays import FloatArray

Losses = Callable[[FloatArray], FloatArray]

_TAIL = 40.0  # The density is negligible where its logarithm has fallen this far.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_BATCH = 400


def value_of(expression: Any) -> float:
    """Return an expression's total, which is infinite outside its domain."""
    with np.errstate(all="ignore"):
        value = float(np.sum(expression.value))
        inside = all(each.value(tolerance=1e-8) for each in expression.domain)
    return value if inside and not math.isnan(value) else math.inf


def row_by_row(made: Any, r: Any) -> Losses | None:
    """Return the loss of each entry of the variable r, if ``made`` is such losses or their sum.

    They must be convex and defined everywhere.
    """
    import cvxpy
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression, multiply
    from cvxpy.atoms.affine.sum import Sum
    from cvxpy.atoms.affine.unary_operators import NegExpression
    from cvxpy.atoms.elementwise.elementwise import Elementwise

    def is_separate(node: Any) -> bool:
        if node is r or (not node.variables() and node.value is not None):
            return True
        kinds = Elementwise, AddExpression, NegExpression, multiply, DivExpression
        return (
            isinstance(node, kinds) and node.shape == r.shape and all(map(is_separate, node.args))
        )

    def losses(at: FloatArray) -> FloatArray:
        r.save_value(at)
        with np.errstate(all="ignore"):
            return np.asarray(made.value, float)

    made = made.args[0] if isinstance(made, Sum) else made
    usable = isinstance(made, cvxpy.Expression) and made.shape == r.shape and is_separate(made)
    return losses if usable and made.is_convex() and not made.domain else None


def log_integral(function: Callable[[Any], Any], r: FloatArray) -> float:
    """Return the logarithm of the integral of ``exp(-function)``, whose mass is near r.

    It is NaN unless the function is a sum of one loss of each residual, with a finite integral.
    """
    ordered = np.sort(r)
    if (losses := _of_one_residual(function, ordered[[len(r) // 5, len(r) * 9 // 10]])) is None:
        return math.nan
    centres = np.array([0.0, ordered[len(r) // 2]])
    centre, low = centres[(values := losses(centres)).argmin()], values.min()
    # Steps that grow find the ends, and give the quadrature a piece for each order of size.
    steps = 1e-2 * min(float(np.std(r)) or 1.0, 1.0) * 4.0 ** np.arange(200).reshape(-1, 20)
    edges = [centre]
    for side in -1.0, 1.0:
        for points in centre + side * steps:
            low = min(low, (values := losses(points)).min())
            edges += list(points[: np.argmax(np.append(values > low + _TAIL, True)) + 1])
            if values[-1] > low + _TAIL:
                break
        else:
            return math.nan
    edges += [0.0] * bool(min(edges) < 0 < max(edges))
    area = _area(lambda t: np.exp(np.minimum(low - losses(t), 700.0)), np.unique(edges))
    return math.log(area) - low if area > 0 else math.nan


def _of_one_residual(function: Callable[[Any], Any], pair: FloatArray) -> Losses | None:
    """Return the loss of each of any numbers alone, or None if the function has no such thing."""
    import cvxpy

    batch, one = cvxpy.Variable(_BATCH), cvxpy.Variable(1)
    try:
        single, fast = function(one), row_by_row(function(batch), batch)
        double = 0.0 if fast else value_of(function(cvxpy.Variable(2, value=pair)))
    except (ValueError, IndexError):  # It holds something for each row.
        return None

    def singly(t: float) -> float:
        one.value = np.array([t])
        return value_of(single)

    def losses(at: FloatArray) -> FloatArray:
        if fast is None:
            return np.array([singly(t) for t in at])
        padded = np.append(at, np.zeros(-len(at) % _BATCH)).reshape(-1, _BATCH)
        values = np.concatenate([fast(part) for part in padded])[: len(at)]
        return np.where(np.isnan(values), np.inf, values)

    return losses if fast or math.isclose(double, losses(pair).sum(), abs_tol=1e-300) else None


def _area(heights: Losses, edges: FloatArray) -> float:
    """Integrate by Gauss's rule, and halve each piece until that changes nothing."""

    def rule(lefts: FloatArray, widths: FloatArray) -> FloatArray:
        points = lefts[:, None] + widths[:, None] * (1 + _NODES) / 2
        return heights(points.ravel()).reshape(points.shape) @ _WEIGHTS * widths / 2

    lefts, widths, settled = edges[:-1], np.diff(edges), 0.0
    areas = rule(lefts, widths)
    for _ in range(50):
        lefts, widths = np.append(lefts, lefts + widths / 2), np.tile(widths / 2, 2)
        halves = rule(lefts, widths)
        change = np.abs(halves.reshape(2, -1).sum(axis=0) - areas)
        rough = np.tile(change > 1e-11 * (settled + halves.sum()), 2)
        settled += halves[~rough].sum()
        lefts, widths, areas = lefts[rough], widths[rough], halves[rough]
        if not 0 < len(areas) < 1000:
            break
    return float(settled + areas.sum())
