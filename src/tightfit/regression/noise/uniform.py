"""Uniform noise: the least largest residual."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.errors import InfeasibleError
from tightfit.core.piecewise import generation, whitening
from tightfit.core.piecewise.conic import Conic
from tightfit.core.piecewise.polyhedron import Polyhedron, refuse_too_wide
from tightfit.core.piecewise.program import Answer, Program
from tightfit.core.stopping import StoppingRule
from tightfit.regression.noise.constraints import Constraints
from tightfit.regression.noise.problem import Likelihood, Solution

_LONG = 1e4  # Longer axes would lose, in rounding, the multipliers that break ties.


class Uniform(Likelihood):
    """The density is ``1 / (2 scale)`` where ``|r| <= scale``."""

    def loss(self, r: FloatArray) -> float:
        return float(max(r.max(), -r.min()))

    def rounds(self, start: FloatArray, stop: StoppingRule) -> Iterator[Answer]:
        refuse_too_wide(len(self.data.design.scale), "A fit with uniform noise")
        tube = (_ConvexTube if self.constraints.functions else _LinearTube)(
            self.constraints, start, stop
        )
        for answer in generation.rounds(tube, np.append(start, 0.0)):
            yield replace(answer, theta=answer.theta[:-1])

    def likeliest_scale(self, objective: float) -> float:
        return objective

    def mean_log_density(self, solution: Solution, scale: float) -> float:
        """Refuse a scale that is proven too narrow."""
        certificate = solution.certificate
        reach = scale + 1e-12 * scale + 1e-6 * self.floor(solution.intercept)
        if certificate.bound <= reach:
            fits = certificate.objective <= reach + 1e-9 * scale
            return -math.log(2 * scale) if fits else -math.inf
        dual = np.asarray(certificate.dual)
        rows = np.flatnonzero(np.abs(dual) > 1e-9)
        shown = ", ".join(map(str, rows[:12])) + (", ..." if len(rows) > 12 else "")
        least = f"{certificate.bound:.10g}"
        raise InfeasibleError(
            f"Uniform noise of half-width {scale:g} is too narrow for the data: any "
            f"{'allowed ' if self.constraints else ''}fit misses one of the rows {shown} (counted "
            f"from 0) by {least} or more. Raise the scale, or leave it out to have it estimated.",
            {"least_scale": certificate.bound, "rows": rows, "multipliers": dual},
        )


class _Tube:
    """Minimises t, which comes after theta, with ``|y - A theta| <= t`` on the rows so far."""

    def __init__(self, constraints: Constraints) -> None:
        self.design, self.y = constraints.data.design, constraints.data.y

    def shortfalls(self, point: FloatArray) -> FloatArray:
        r = self.design.residuals(self.y, point[:-1])
        r -= np.clip(r, -max(point[-1], 0.0), max(point[-1], 0.0))
        return r


class _LinearTube(_Tube):
    """The nearest point of a polyhedron, in a metric that charges for t and hardly for theta.

    A small enough charge changes nothing but which optimal theta is found.
    """

    def __init__(self, constraints: Constraints, start: FloatArray, stop: StoppingRule) -> None:
        super().__init__(constraints)
        self.basis, self.rank = np.eye(len(start)), len(start)
        if not whitening.is_well_conditioned(self.design):
            found = whitening.whiten(self.design)
            self.basis, self.rank = np.hstack([found.seen, found.unseen]), found.seen.shape[1]
        self.axes, self.stop = np.diag(np.append(np.full(len(start), _LONG), 1.0)), stop
        # From an origin far below, t pulls as hard when the residuals are tiny.
        self.depth = max(np.abs(self.y).max(), np.abs(start).max()) or 1.0
        self.polyhedron = self._around(np.zeros(len(start)))
        G, h = constraints.halfspaces()
        self.G = np.block([[G @ self.basis, np.zeros((len(h), 1))], [np.zeros(len(start)), 1.0]])
        self.h, self.first_row = np.append(h, 0.0), len(h) + 1

    def restrict(self, rows: IndexArray, sides: FloatArray) -> Answer:
        G = np.zeros((len(rows), len(self.axes)))
        G[:, : self.rank] = self.design.take(rows) @ self.basis[:, : self.rank] * sides[:, None]
        G[:, -1] = 1.0
        self.G, self.h = np.vstack([self.G, G]), np.append(self.h, sides * self.y[rows])
        for _ in range(20):
            known = len(self.polyhedron.h)
            found = self.polyhedron.restrict(self.G[known:], self.h[known:])
            x, u = found.theta, self.polyhedron.multipliers_of(self.axes[-1])
            if u is not None or not found.finished:
                break
            self.polyhedron = self._around(x[:-1])  # The charge for theta held t up.
        point = np.append(self.basis @ x[:-1], x[-1])
        if u is None:
            return Answer(point, np.zeros(len(self.h) - self.first_row), 0.0, found.finished)
        bound = float(x[-1] + u @ (self.h - self.G @ x))
        return Answer(point, u[self.first_row :], bound, found.finished)

    def _around(self, centre: FloatArray) -> Polyhedron:
        return Polyhedron(np.append(centre, -self.depth), self.axes, self.stop, consistent=True)


class _ConvexTube(_Tube):
    """A conic program for each set of rows."""

    def __init__(self, constraints: Constraints, start: FloatArray, stop: StoppingRule) -> None:
        super().__init__(constraints)
        self.solver = Conic(lambda point: constraints.terms(point[:-1]), stop)
        self.point = np.append(start, np.abs(self.design.residuals(self.y, start)).max())
        # The first row loses max(t, 0).
        self.program = Program(-np.eye(1, len(start) + 1, len(start)), *np.eye(3)[2, :, None])

    def restrict(self, rows: IndexArray, sides: FloatArray) -> Answer:
        G = np.column_stack([self.design.take_dense(rows) * sides[:, None], np.ones(len(rows))])
        slopes = np.zeros(len(rows)), np.full(len(rows), np.inf)
        self.program = self.program.then(Program(G, sides * self.y[rows], *slopes))
        answer = self.solver(self.program, self.point)
        self.point = answer.theta
        return replace(answer, dual=answer.dual[1:])
