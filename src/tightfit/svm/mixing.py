"""The best convex mix of kernels, by Newton's method on the weights around warm solves.

With weights u, the machines' least objective J(u) is convex, and its slope in ``u_k`` is minus
half of ``q_k = coef' K_k coef``. Any feasible coefficients prove ``sum(alpha) - max(q) / 2``.
"""

import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from tightfit.core.arrays import FloatArray
from tightfit.core.certificate import Certificate
from tightfit.core.stopping import StoppingRule
from tightfit.svm.dual.block import Block, Part, factor
from tightfit.svm.dual.solver import judged
from tightfit.svm.gram.matrices import Gram, Mixed
from tightfit.svm.pairs import Machines, OneAgainstOne

_MOST_FACTORED = 2000
_PATIENCE = 8


@dataclass(frozen=True)
class Trial:
    """The machines for one choice of weights, with J's slopes there and what they prove."""

    weights: FloatArray
    machines: Machines
    slopes: FloatArray
    products: list[FloatArray]
    """For each pair, ``K_k @ coef`` on its support, with a row for each kernel."""
    objective: float
    bound: float


class Mixing:
    """The problem of one set of kernel matrices, which are to be divided by ``scales``."""

    def __init__(
        self, problems: OneAgainstOne, parts: Sequence[Gram], scales: FloatArray, C: float
    ) -> None:
        self.problems, self.parts, self.scales, self.C = problems, parts, scales, C

    def gram(self, weights: FloatArray) -> Gram:
        """Return the mixed matrix."""
        return Mixed(self.parts, weights / self.scales)

    def solve(
        self, stop: StoppingRule, weights: FloatArray, start: FloatArray | None = None
    ) -> tuple[Trial, FloatArray, Certificate]:
        """Return the best mix, the dual coefficients behind its bound, and its certificate."""
        began = time.perf_counter()
        # J has a slope only where every weight is positive. This floor costs a tenth of tol.
        floor = max(min(stop.tol, 1e-2), 1e-12) / (10 * len(weights))
        weights = np.maximum(weights, floor)
        trial = best = proof = self._try(weights / weights.sum(), start, stop, 1e-3)
        idle, gap = 0, math.inf
        for iteration in itertools.count(1):
            best = min(best, trial, key=lambda each: each.objective)
            proof = max(proof, trial, key=lambda each: each.bound)
            before, gap = gap, 1 - proof.bound / best.objective
            idle = 0 if gap < 0.97 * before else idle + 1
            limited = iteration >= stop.max_iter or stop.out_of_time()
            if 1 - trial.bound / trial.objective <= 0.8 * stop.tol:
                best = proof = trial
                break
            if idle == _PATIENCE or limited:
                break
            trial = self._step(trial, floor, stop, gap / 100 / 4**idle)
        idlers = (best.weights < 0.01) & (best.slopes > 0.9 * best.slopes.min())
        if not limited and (faint := idlers | (best.weights < 2 * floor)).any():
            weights = np.where(faint, 0, best.weights)
            clean = self._try(weights / weights.sum(), best.machines.dual, stop, stop.tol / 100)
            if 1 - proof.bound / clean.objective <= stop.tol:
                best = clean
                proof = clean if 1 - clean.bound / clean.objective <= stop.tol else proof
        work = iteration, time.perf_counter() - began
        definite = all(part.definite for part in self.parts)
        bound = min(proof.bound, best.objective)
        return best, proof.machines.dual, judged(stop, best.objective, bound, definite, *work)

    def _try(
        self, weights: FloatArray, start: FloatArray | None, stop: StoppingRule, tol: float
    ) -> Trial:
        inner = StoppingRule(min(max(tol, 1e-12), 1e-3))
        inner.deadline = stop.deadline
        gram = self.gram(weights)
        machines = self.problems.solve(gram, self.C, inner, start)
        squares, products, rounding = np.zeros(len(weights)), [], 0.0
        for pair in self.problems.pairs:
            problem = self.problems.problem(gram, pair, self.C)
            coef = machines.dual[self.problems.places(pair, problem)]
            rows, used = problem.rows[coef != 0], coef[coef != 0]
            each = np.array([part.times(rows, rows, used) for part in self.parts])
            products.append(each / self.scales[:, None])
            squares, rounding = squares + products[-1] @ used, rounding + problem.rounding(coef)
        objective = sum(each.objective for each in machines.certificates)
        bound = float(np.abs(machines.dual).sum() - squares.max() / 2 - rounding)
        return Trial(weights, machines, -squares / 2, products, objective, bound)

    def _step(self, trial: Trial, floor: float, stop: StoppingRule, tol: float) -> Trial:
        """Search along Newton's step by the slope, which stays accurate where J's changes drown."""
        size = np.abs(trial.slopes).max() or 1.0
        H = self._curvature(trial) / size + 1e-6 * np.eye(len(trial.weights))
        # A weight that fell too far would climb back slowly.
        lower = np.minimum(np.maximum(trial.weights / 10, floor), trial.weights)
        model = Part(trial.weights.copy(), -trial.slopes / size, lower, np.ones(len(lower)))
        Block(H).solve(model, 1e-12, stop)
        direction = model.coef - trial.weights
        descent = float(trial.slopes @ direction)
        ends, length, found = [(0.0, descent), (1.0, 0.0)], 1.0, trial
        for _ in range(8):
            found = self._try(trial.weights + length * direction, found.machines.dual, stop, tol)
            slope = float(found.slopes @ direction)
            fell = found.objective < trial.objective + 0.1 * length * descent
            if abs(slope) <= -descent / 2 or (length == 1 and (slope <= 0 or fell)):
                break
            ends[int(slope > 0)] = length, slope
            (low, falling), (high, rising) = ends
            if not falling < 0 < rising or stop.out_of_time():
                break
            length = low + (high - low) * min(max(falling / (falling - rising), 0.1), 0.9)
        return found

    def _curvature(self, trial: Trial) -> FloatArray:
        """Return J's Hessian, which comes from how the free coefficients answer a change."""
        gram, H = self.gram(trial.weights), np.zeros((len(self.parts), len(self.parts)))
        for pair, products in zip(self.problems.pairs, trial.products, strict=True):
            problem = self.problems.problem(gram, pair, self.C)
            alpha = np.abs(trial.machines.dual[self.problems.places(pair, problem)])
            free = (alpha < problem.costs)[alpha > 0].nonzero()[0]
            # Too many rows for one factor are taken in groups, as if those did not interact.
            for group in np.array_split(free, len(free) // _MOST_FACTORED + 1):
                rows = problem.rows[alpha > 0][group]
                if len(rows) < 2 or (R := factor(gram.block(rows, rows))) is None:
                    continue
                sides = products[:, group] - products[:, group].mean(axis=1, keepdims=True)
                solved = solve_triangular(R, np.vstack([sides, np.ones(len(rows))]).T, trans="T")
                ones = solved[:, -1] / np.linalg.norm(solved[:, -1])
                across = solved[:, :-1] - np.outer(ones, ones @ solved[:, :-1])
                H += across.T @ across
        return H
