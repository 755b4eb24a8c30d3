"""Solve a program as exactly as rounding allows, by the method that suits its shape."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from tightfit.core.arrays import EPSILON, FloatArray, IndexArray
from tightfit.core.piecewise import interior, normal, simplex
from tightfit.core.piecewise.program import Answer, Program, typical_size
from tightfit.core.stopping import StoppingRule


@dataclass(frozen=True)
class Exact:
    """A ``Solver``. ``coarseness`` is the design's, and decides which columns are dependent."""

    coarseness: FloatArray
    stop: StoppingRule

    def __call__(self, program: Program, start: FloatArray) -> Answer:
        noise = normal.rounding(program.A, self.coarseness)
        equal = np.flatnonzero((program.lower == -np.inf) & (program.upper == np.inf))
        if len(equal):
            return self._within_equalities(program, start, noise, equal)
        return self._solve(program, start, noise)

    def _solve(self, program: Program, start: FloatArray, noise: FloatArray) -> Answer:
        T = normal.basis(program.A, noise)
        A = program.A @ T if sparse.issparse(T) else (T.T @ program.A.T).T
        r = program.y - program.A @ start
        hard = np.flatnonzero(np.isinf(program.upper - program.lower))
        if not program.kinks:  # Only squares are left, and these come dense.
            u = r - A @ (r @ A)
            return Answer(start + T @ (r @ A), u, float(u @ u / 2))
        plain = not (len(hard) or program.kinks < len(r) or sparse.issparse(A))
        if plain and suits_simplex(*A.shape) and (found := _by_simplex(program, A, r)):
            return replace(found, theta=start + T @ found.theta)
        sides = np.where(program.upper[hard] == np.inf, 1.0, -1.0)
        best, loss = Answer(start, np.zeros(len(r)), 0.0), program.loss(r)
        for cautious in False, True, True:
            # Rounding must not leave the constraints without a common point.
            r[hard] = sides * np.minimum(sides * r[hard], 0.0)
            path = interior.Path(Program(A, r, program.lower, program.upper), hard, cautious)
            with np.errstate(all="ignore"):  # A step that is not finite ends the path.
                finished = path.follow(self.stop)
            u, theta = path.balanced, best.theta + T @ path.theta
            if (bound := path.bound(u, path.r)) > best.bound:
                best = replace(best, dual=u, bound=bound)
            moved = program.y - program.A @ theta
            if path.holds(path.r) and program.loss(moved) <= loss + 1e-13 * loss:
                best, r, loss = replace(best, theta=theta), moved, program.loss(moved)
            rounding = EPSILON * path.span.sum() * np.abs(best.theta).sum()
            if not finished or loss - best.bound <= 1e-10 * loss + rounding:
                break
        return replace(best, finished=finished)

    def _within_equalities(
        self, program: Program, start: FloatArray, noise: FloatArray, equal: IndexArray
    ) -> Answer:
        """Solve in the directions that keep the equalities, and then find their multipliers."""
        E = program.A[equal].toarray() if sparse.issparse(program.A) else program.A[equal]
        Z, r = linalg.null_space(E), program.y - program.A @ start
        A, hard = program.A @ Z, np.flatnonzero(np.isinf(program.upper - program.lower))
        # What is left of a constraint that the equalities decide is rounding, which would bind.
        lengths = [normal.squared_lengths(part[hard], 1) for part in (A, program.A)]
        decided = np.union1d(equal, hard[lengths[0] <= 1e-24 * lengths[1]])
        others = np.delete(np.arange(len(r)), decided)
        slopes = np.delete(program.lower, decided), np.delete(program.upper, decided)
        reduced = Program(A[others], r[others], *slopes)
        found = self._solve(reduced, np.zeros(Z.shape[1]), noise @ np.abs(Z))
        dual = np.zeros(len(r))
        dual[others] = found.dual
        dual[equal] = linalg.lstsq(E.T, -(dual @ program.A))[0]
        return replace(found, theta=start + Z @ found.theta, dual=dual)


def suits_simplex(rows: int, columns: int) -> bool:
    """Its pivots grow in number with the columns. It cannot be interrupted, so it must be brief."""
    most = 2e6 * columns if columns <= 32 else 2e7 if columns <= 64 else 3e6
    return columns > 0 and rows * columns**2 <= most


def _by_simplex(program: Program, A: FloatArray, r: FloatArray) -> Answer | None:
    """Return the step to a vertex in the orthonormal columns A, if that proves to be optimal."""
    step, u = np.empty(A.shape[1]), np.empty(len(r))
    rows = np.ascontiguousarray(A.T), r, np.array(program.lower), np.array(program.upper)
    bound = simplex.descend(*rows, typical_size(r), step, u, simplex.room(*A.shape))
    return Answer(step, u, bound) if bound >= 0 else None
