"""Mehrotra's predictor and corrector for a program, with a finish on the optimal face."""

import numpy as np

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.piecewise import kernels, normal
from tightfit.core.piecewise.program import Program, typical_size
from tightfit.core.stopping import StoppingRule

_MOST_STEPS = 200
_STEEP = 1e40  # An infinite slope, beside the finite ones.


class Path:
    """The iterate for a program whose constraints, the rows ``hard``, are one-sided.

    ``balanced`` is the best u so far with ``A'u = 0``, which proves a bound. The path starts at the
    mean loss without the largest, which may be a merged row's. If ``cautious`` it starts at their
    sum, which is slower but lets the fit travel as far as any outlier, and factors by QR.
    """

    def __init__(self, program: Program, hard: IndexArray, cautious: bool) -> None:
        self.program, self.hard, self.cautious = program, hard, cautious
        self.r, k = program.y.copy(), program.kinks
        self.theta = np.zeros(program.A.shape[1])
        self.balanced = np.zeros(len(self.r))
        self.lengths = np.sqrt(normal.squared_lengths(program.A[hard], 1))
        self.span = span = program.upper - program.lower
        span[hard] = 0.0
        losses, squares = span * np.abs(self.r[:k]), float(self.r[k:] @ self.r[k:])
        typical = typical_size(losses) + squares / max(k, 1)
        mu = max(typical, losses.sum() if cautious else (losses.sum() - losses.max()) / k)
        self.first_gap, self.typical_gap = 2 * k * mu, 2 * k * typical
        self.point, self.step = np.ones((4, k)), np.empty((2, k))
        self.weights, self.aims = np.ones(len(self.r)), np.empty(len(self.r))
        if mu > 0:
            kernels.center(self.r, span, mu, self.point)
        if mu > 0 and len(hard):
            self._place_constraints(mu, np.sqrt(span.sum() * typical_size(span) + squares))
        s, t = self.point[:2]
        self.u = np.append(np.where(s < t, program.lower + s, program.upper - t), self.r[k:])
        self.earlier = self.u

    def _place_constraints(self, mu: float, likely: float) -> None:
        """Start each constraint as if it had some room, which later steps take back.

        ``likely`` is a guess at the size of its multiplier.
        """
        near = mu / np.maximum(mu / likely, np.abs(self.r[self.hard]))
        above = self.program.upper[self.hard] == np.inf
        s, t = np.where(above, near, _STEEP * likely), np.where(above, _STEEP * likely, near)
        self.point[:, self.hard] = s, t, mu / s, mu / t

    def holds(self, r: FloatArray) -> bool:
        """Say whether residuals meet the constraints, up to the rounding of the way there."""
        if not len(self.hard):
            return True
        excess = np.where(self.program.upper[self.hard] == np.inf, 1, -1) * r[self.hard]
        return bool((excess <= 1e-13 * np.linalg.norm(self.theta) * self.lengths).all())

    def follow(self, stop: StoppingRule) -> bool:
        """Go as near the optimum as rounding allows. Return False if time ran out first."""
        k = self.program.kinks
        for _ in range(_MOST_STEPS):
            if (objective := self.program.loss(self.r)) == 0 and self.holds(self.r):
                return True
            gap = kernels.weigh(self.point, self.weights)
            self.aims[:] = self.r
            self.aims[k:] -= self.u[k:]
            enough = max(min(1e-14 * self.typical_gap, 1e-10 * objective), 1e-20 * self.typical_gap)
            if stop.out_of_time():
                self._offer(self.u)
                return False
            if not len(self.theta):  # Every column is zero, so each row takes its own slope.
                self.balanced = self._slopes(self.r)
                return True
            self.solve = normal.solver(self.program.A, self.weights, self.cautious)
            self.step[:] = 0.0
            _, _, du, dual, primal = self._direction(1.0)
            predicted = kernels.gap_after(self.point, du, self.step, dual, primal)
            near = gap <= 1e-3 * self.first_gap and (predicted <= 0.1 * gap or gap <= enough)
            if near and self._finish(du, enough):
                return True
            if gap >= 1e-9 * objective:
                self.earlier = self.u.copy()
            if not gap > enough:
                break
            share = min(predicted / gap, 1.0) ** 3
            mu = share * gap / (2 * k)
            kernels.correct(self.point, du, self.step, mu, min(dual, primal) ** 0.5, self.aims)
            # If A'u fell faster than the gap, theta would run away where the loss is flat.
            change, fall, du, dual, primal = self._direction(1 - share)
            if not (np.isfinite(change).all() and max(dual, primal) > 1e-9):
                break
            dual, primal = 0.9995 * dual, 0.9995 * primal
            kernels.advance(self.point, du, self.step, dual, primal)
            self.u += dual * du
            self.theta += primal * change
            self.r -= primal * fall
        self._offer(self.earlier)  # Among ties, the last steps can fill u with noise.
        self._offer(self.u)
        return True

    def _direction(self, balance: float) -> tuple[FloatArray, FloatArray, FloatArray, float, float]:
        """Return Newton's step for theta, the fit and u, and the lengths that stay in bounds.

        The step takes away the share ``balance`` of ``A'u``.
        """
        A = self.program.A
        change = self.solve((self.weights * self.aims + balance * self.u) @ A)
        fall = A @ change
        du = self.weights * (self.aims - fall)
        dual, primal = (1 / max(used, 1.0) for used in kernels.complete(self.point, du, self.step))
        if self.program.kinks < len(du):  # Squares tie the two sides together.
            dual = primal = min(dual, primal)
        return change, fall, du, dual, primal

    def _finish(self, du: FloatArray, enough: float) -> bool:
        """Jump to the optimal face that the predictor points at, if that proves to be right.

        Rows whose multiplier heads for a slope take it. The others get a zero residual, through
        the factor at hand, in which they outweigh the rest.
        """
        program, k = self.program, self.program.kinks
        low, high = du[:k] < -0.5 * self.point[0], du[:k] > 0.5 * self.point[1]
        u, r, theta, weights = self.u.copy(), self.r.copy(), self.theta.copy(), self.weights.copy()
        u[:k] = np.where(low, program.lower, np.where(high, program.upper, u[:k]))
        weights[:k][low | high] = 0.0
        gap = np.inf
        for _ in range(12):
            aims = np.append(r[:k], r[k:] - u[k:])
            change = self.solve((weights * aims + u) @ program.A)
            fall = program.A @ change
            u += weights * (aims - fall)
            theta += change
            r -= fall
            clipped = np.append(np.clip(u[:k], program.lower, program.upper), u[k:])
            excess = np.abs((self._slopes(r) - clipped)[:k] * r[:k])
            before, gap = gap, excess.sum() + np.square(r[k:] - u[k:]).sum() / 2
            if gap <= enough and self.holds(r):
                self._offer(clipped)
                if (1 - 1e-11) * program.loss(r) - self.bound(self.balanced, r) > enough:
                    break
                self.theta, self.r = theta, r
                return True
            if not gap < 0.1 * before:
                break
        return False

    def _slopes(self, r: FloatArray) -> FloatArray:
        k = self.program.kinks
        slopes = np.where(r[:k] > 0, self.program.upper, self.program.lower)
        slopes[self.hard] = 0.0
        return np.append(slopes, r[k:])

    def bound(self, u: FloatArray, r: FloatArray) -> float:
        """Return what balanced multipliers prove, from the residuals of any point."""
        squares = u[self.program.kinks :]
        return float(u @ r - squares @ squares / 2)

    def _offer(self, u: FloatArray) -> None:
        """Balance multipliers, each moving by its own room, and keep them if they prove more."""
        program, k = self.program, self.program.kinks
        for attempt in range(5):
            u = np.append(np.clip(u[:k], program.lower, program.upper), u[k:])
            if normal.is_balanced(u, program.A):
                if self.bound(u, self.r) > self.bound(self.balanced, self.r):
                    self.balanced = u
                return
            if not np.isfinite(u).all():
                return
            if attempt == 0:
                room = np.minimum(u[:k] - program.lower, program.upper - u[:k])
                weights = np.append(room**2, np.full(len(u) - k, program.loss(self.r)))
                solve = normal.solver(program.A, weights, by_qr=False)
            u -= weights * (program.A @ solve(u @ program.A))
