"""The set that the coefficients must lie in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from tightfit.core import checks
from tightfit.core.arrays import FloatArray
from tightfit.core.conic import solve_checked
from tightfit.core.errors import InfeasibleError, InputError
from tightfit.core.piecewise import normal, whitening
from tightfit.core.piecewise.polyhedron import Polyhedron, refuse_too_wide
from tightfit.core.piecewise.program import Program, typical_size
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.data import Data

_TOLERANCE = 1e-9  # A linear constraint holds to this share of its terms.
_CONVEX_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Constraints:
    """The bounds, ``low <= A theta <= high``, and what each of ``functions`` returns for coef.

    A is in the design's units. Its rows include the bounds, have been divided by ``lengths`` to
    have length 1, and are named in ``labels``.
    """

    data: Data
    lower: FloatArray
    upper: FloatArray
    A: FloatArray
    low: FloatArray
    high: FloatArray
    lengths: FloatArray
    labels: list[str]
    functions: list[Callable[[Any], Any]]

    def __bool__(self) -> bool:
        return bool(self.labels or self.functions)

    def halfspaces(self) -> tuple[FloatArray, FloatArray]:
        """Return the linear constraints as ``G theta >= h``."""
        above, below = self.low > -np.inf, self.high < np.inf
        G = np.vstack([self.A[above], -self.A[below]])
        return G, np.append(self.low[above], -self.high[below])

    def program(self) -> Program:
        """Return the linear constraints as rows with infinite slopes."""
        equal = self.low == self.high
        above, below = self.low > -np.inf, (self.high < np.inf) & ~equal
        return Program(
            np.vstack([self.A[above], self.A[below]]),
            np.append(self.low[above], self.high[below]),
            np.append(np.where(equal[above], -np.inf, 0.0), np.full(below.sum(), -np.inf)),
            np.append(np.full(above.sum(), np.inf), np.zeros(below.sum())),
        )

    def terms(self, theta: Any) -> tuple[float, list[Any]]:
        """Return no penalty and every constraint, for a CVXPY expression that holds theta."""
        import cvxpy

        scale, equal = self.data.design.scale, self.low == self.high
        above, below = (self.low > -np.inf) & ~equal, (self.high < np.inf) & ~equal
        found = [self.A[equal] @ theta == self.low[equal]] if equal.any() else []
        found += [self.A[above] @ theta >= self.low[above]] if above.any() else []
        found += [self.A[below] @ theta <= self.high[below]] if below.any() else []
        for function in self.functions:
            made = function(cvxpy.multiply(1 / scale, theta[: len(scale)]))
            made = list(made) if isinstance(made, list | tuple) else [made]
            if not all(isinstance(each, cvxpy.Constraint) for each in made):
                raise InputError(
                    "A function in constraints must return CVXPY constraints on its argument, "
                    "as in lambda coef: [cvxpy.norm(coef) <= 1]."
                )
            found += made
        return 0.0, found

    def nearest(self, theta: FloatArray) -> FloatArray:
        """Return the nearest theta that meets the constraints, or prove that there is none."""
        if self.labels:
            try:
                polyhedron = Polyhedron(theta, np.eye(len(theta)), StoppingRule())
                theta = polyhedron.restrict(*self.halfspaces()).theta
            except InfeasibleError as error:
                raise self._conflict(error.proof) from None
        return self._nearest_convex(theta) if self.functions else theta

    def shortest(self, theta: FloatArray) -> FloatArray:
        """Return the shortest theta that has the same fit, and meets the linear constraints.

        Where columns are dependent, interior points drift away from the limits at no cost.
        """
        design = self.data.design
        if self.functions or not self.labels or whitening.is_well_conditioned(design):
            return theta
        unseen = whitening.whiten(design).unseen
        if not unseen.size:
            return theta
        G, h = self.halfspaces()
        room, G = np.maximum(G @ theta - h, 0.0), G @ unseen
        moved = normal.squared_lengths(G, 1) > 1e-24
        moves = Polyhedron(-theta @ unseen, np.eye(G.shape[1]), StoppingRule(), consistent=True)
        shorter = theta + unseen @ moves.restrict(G[moved], -room[moved]).theta
        return shorter if self.hold_linearly(shorter) else theta

    def settled(self, coef: FloatArray) -> FloatArray:
        """Put the coefficients that are past a bound, or on it but for rounding, exactly there."""
        scale = self.data.design.scale
        near = 1e-13 * max(np.abs(coef * scale).max(), typical_size(self.data.y)) / scale
        coef = np.where(coef <= self.lower + near, self.lower, coef)
        return np.where(coef >= self.upper - near, self.upper, coef)

    def hold_linearly(self, theta: FloatArray, rounding: float = 0.0) -> bool:
        """Say whether theta meets the linear constraints, up to their rounding and any other."""
        p = len(self.lower)
        values = self.A[:, :p] @ theta[:p]
        size = np.abs(self.A[:, :p]) @ np.abs(theta[:p]) + 1e-5 * np.abs(theta).max(initial=0.0)
        allowed = _TOLERANCE * size + rounding
        return bool(((values >= self.low - allowed) & (values <= self.high + allowed)).all())

    def hold(self, theta: FloatArray) -> bool:
        """Say whether theta meets all the constraints, up to the accuracy of their solvers."""
        linearly = self.hold_linearly(theta, 1e-12 * self._unit(theta))  # ``settled`` moves it.
        if not (self.functions and linearly):
            return linearly
        # A function may bring variables of its own, so only a solve can tell.
        distance = np.abs(self._nearest_convex(theta) - theta).max()
        return bool(distance <= _CONVEX_TOLERANCE * self._unit(theta))

    def _unit(self, theta: FloatArray) -> float:
        return float(max(np.abs(theta).max(), self.data.mean(np.abs(self.data.y)))) or 1.0

    def _nearest_convex(self, theta: FloatArray) -> FloatArray:
        import cvxpy

        step, unit = cvxpy.Variable(len(theta)), self._unit(theta)
        try:
            terms = self.terms(theta + unit * step)[1]
            checked = solve_checked(cvxpy.norm(step), terms, step, StoppingRule())
        except InfeasibleError as error:
            message = "No coefficients meet all of the bounds and constraints. Loosen or drop one."
            raise InfeasibleError(message, error.proof) from None
        if not checked.feasible:
            raise InputError(
                "No coefficients were found that meet the constraints, and no proof that there "
                "are none. Loosen them, or write them in units nearer to 1."
            )
        return theta + unit * step.value

    def _conflict(self, proof: FloatArray) -> InfeasibleError:
        """Turn multipliers of the halfspaces into an error in the user's terms."""
        above, below = (self.low > -np.inf).nonzero()[0], (self.high < np.inf).nonzero()[0]
        rows, sides = np.append(above, below), np.repeat([1.0, -1.0], [len(above), len(below)])
        used = proof > 1e-12 * proof.max()
        G, h = (part[used] for part in self.halfspaces())
        rows, sides, lengths = rows[used], sides[used], self.lengths[rows[used]]
        labels = [
            f"the {'lower' if side > 0 else 'upper'} limit of {self.labels[row]}"
            for row, side in zip(rows, sides, strict=True)
        ]
        scale = self.data.design.scale
        rest = f"; and {len(labels) - 8:,} more" if len(labels) > 8 else ""
        return InfeasibleError(
            f"No coefficients meet all of: {'; '.join(labels[:8])}{rest}. Loosen or drop one.",
            {
                "constraints": labels,
                "A": G[:, : len(scale)] * scale * lengths[:, None],
                "b": h * lengths,
                "multipliers": proof[used] / lengths,
            },
        )


def check_constraints(data: Data, bounds: Any = None, constraints: Any = None) -> Constraints:
    """Check bounds and constraints, and express them in the design's units."""
    p = len(data.design.scale)
    lower, upper = checks.check_bounds(bounds, p, data.names)
    given = constraints if isinstance(constraints, list | tuple) else [constraints]
    blocks, labels, functions = [], [], []
    for place, each in enumerate(given):
        name = f"constraints[{place}]" if given is constraints else "constraints"
        if all(hasattr(each, field) for field in ("A", "lb", "ub")):
            blocks.append(_linear(name, each, p))
            labels += [f"row {row} of {name}" for row in range(len(blocks[-1][0]))]
        elif callable(each):
            functions.append(each)
        elif each is not None:
            raise InputError(
                f"{name} must be a scipy.optimize.LinearConstraint, or a function that takes the "
                f"coefficients and returns CVXPY constraints, not {type(each).__name__}."
            )
    bounded = np.flatnonzero((lower != -np.inf) | (upper != np.inf))
    labels += [f"the coefficient of column {data.label(j)}" for j in bounded.tolist()]
    if labels or functions:
        refuse_too_wide(p, "A fit with bounds or constraints")
    blocks.append((1.0 * (bounded[:, None] == np.arange(p)), lower[bounded], upper[bounded]))
    matrix, low, high = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    if (empty := (low > high) | (low == np.inf) | (high == -np.inf)).any():
        i = int(np.argmax(empty))
        raise InfeasibleError(
            f"No coefficients can make {labels[i]} at least {low[i]:g} and at most {high[i]:g}. "
            "Correct its limits.",
            {"constraints": [labels[i]], "lower": low[i], "upper": high[i]},
        )
    A = np.zeros((len(matrix), data.design.width))
    A[:, :p] = matrix / data.design.scale
    lengths = np.sqrt(normal.squared_lengths(A, 1))
    lengths[lengths == 0] = 1.0
    linear = A / lengths[:, None], low / lengths, high / lengths
    return Constraints(data, lower, upper, *linear, lengths, labels, functions)


def _linear(name: str, constraint: Any, columns: int) -> tuple[FloatArray, FloatArray, FloatArray]:
    A = constraint.A.toarray() if sparse.issparse(constraint.A) else constraint.A
    A = np.atleast_2d(checks.check_floats(name, A))
    if A.shape[1:] != (columns,):
        raise InputError(
            f"{name} has {A.shape[1]} columns but X has {columns}. "
            "Constraints act on the coefficients, without the intercept."
        )
    checks.check_finite(name, A)
    low, high = (np.broadcast_to(side, len(A)) for side in (constraint.lb, constraint.ub))
    if np.isnan(low).any() or np.isnan(high).any():
        raise InputError(f"A limit of {name} is NaN. Use an infinity for no limit.")
    return A, low.astype(np.float64), high.astype(np.float64)
